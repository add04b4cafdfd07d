/* The check that a square matrix in sorted rows is finite and exactly Hermitian. */
#ifndef AXF_COMMON_SYMMETRY_H
#define AXF_COMMON_SYMMETRY_H

#include "backends/common/bits.h"
#include "backends/common/entries.h"

enum {
    AXF_SYMMETRY_LARGEST,    /* the bits of the largest magnitude of any part, as a double */
    AXF_SYMMETRY_NOT_FINITE, /* the first entry that is not */
    AXF_SYMMETRY_UNMATCHED,  /* the first that is not the conjugate of its mirror image */
    AXF_SYMMETRY_TALLIES
};

/* An item is an entry. */
typedef struct axf_symmetry_check_job {
    axf_entries entries;
    int64_t *tallies;
} axf_symmetry_check_job;

AXF_INLINE int64_t axf_column_at(const axf_entries *entries, int64_t entry) {
    return entries->minor.type == AXF_I32 ? ((const int32_t *)entries->minor.data)[entry]
                                          : ((const int64_t *)entries->minor.data)[entry];
}

/* The entry at a place, or -1. */
AXF_INLINE int64_t axf_find_entry(const axf_entries *entries, int64_t row, int64_t column) {
    int64_t low = entries->lines.pointers[row];
    int64_t count = entries->lines.pointers[row + 1] - low;
    while (count > 1) {
        int64_t half = count >> 1;
        low += axf_column_at(entries, low + half) <= column ? half : 0;
        count -= half;
    }
    return count == 1 && axf_column_at(entries, low) == column ? low : -1;
}

AXF_INLINE void axf_symmetry_check(const axf_symmetry_check_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    axf_type type = entries->type;
    int64_t largest = 0;
    int64_t row = -1;
    for (int64_t entry = begin; entry < end; entry++) {
        row = axf_next_line(&entries->lines, row, entry);
        int64_t image = axf_find_entry(entries, axf_column_at(entries, entry), row);
        for (int part = 0; part < entries->parts; part++) {
            double x = axf_load_rounded(type, entries->values, entry * entries->parts + part);
            double y = image < 0
                           ? 0.0
                           : axf_load_rounded(type, entries->values, image * entries->parts + part);
            bool matched = x == (part ? -y : y);
            if (image >= 0 && (type == AXF_I64 || type == AXF_U64)) {
                const int64_t *integers = (const int64_t *)entries->values;
                matched = integers[entry] == integers[image];
            }
            if (!axf_finite(x)) {
                axf_atomic_min(&job->tallies[AXF_SYMMETRY_NOT_FINITE], entry);
            } else if (!matched) {
                axf_atomic_min(&job->tallies[AXF_SYMMETRY_UNMATCHED], entry);
            }
            largest = axf_max(largest, (int64_t)axf_double_bits(fabs(x)));
        }
    }
    axf_atomic_max(&job->tallies[AXF_SYMMETRY_LARGEST], largest);
}

#endif
