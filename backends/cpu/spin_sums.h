/* For a recurrence's own walk on the cpu backend: see common/spin_sums.h.
 *
 * The walk keeps a group's state in local arrays, which stay in the first cache. At each turn it
 * fills a row of terms for each sum, a vector at a time, and hands the row to cpu_take_spin_terms.
 * Include cpu/vector.h first, which has the file compiled for each instruction set. */
#ifndef AXF_CPU_SPIN_SUMS_H
#define AXF_CPU_SPIN_SUMS_H

#include "backends/common/spin_sums.h"
#include "backends/cpu/vector.h"

/* A double for each spin of a group. */
typedef struct cpu_spin_row {
    reals at[AXF_CPU_SPIN_GROUP / WIDTH];
} cpu_spin_row;

typedef struct cpu_spin_group {
    int64_t item;
    int64_t first; /* spin */
    int count;
    int vectors; /* that hold them, rounded up to a multiple of UNROLL */
} cpu_spin_group;

AXF_INLINE cpu_spin_group cpu_spin_group_of(const axf_spin_pass *pass, int64_t item) {
    int count = (int)axf_min(pass->group, pass->spins - item * pass->group);
    return (cpu_spin_group){item, item * pass->group, count, UNROLL * (int)axf_pieces(count, STEP)};
}

AXF_INLINE void cpu_pad_spins(cpu_spin_row *row, const cpu_spin_group *group) {
    for (int j = group->count; j < group->vectors * WIDTH; j++) {
        row->at[j / WIDTH][j % WIDTH] = 0.0;
    }
}

/* From a plane of the inputs or a word of the state. Lanes beyond the last spin are zero. */
AXF_INLINE void cpu_load_spins(cpu_spin_row *row, const cpu_spin_group *group,
                               const double *plane) {
    memcpy(row, plane + group->first, (size_t)group->count * sizeof *plane);
    cpu_pad_spins(row, group);
}

AXF_INLINE void cpu_store_spins(const cpu_spin_row *row, const cpu_spin_group *group,
                                double *plane) {
    memcpy(plane + group->first, row, (size_t)group->count * sizeof *plane);
}

/* Takes term k of a turn, for the whole group. Zeroes the lanes beyond its last spin. */
void FOR_PATH(cpu_take_spin_terms)(const axf_spin_pass *pass, const cpu_spin_group *group,
                                   int64_t turn, int64_t k, cpu_spin_row *terms);

#endif
