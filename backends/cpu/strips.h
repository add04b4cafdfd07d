/* The loop behind the cpu backend's sums, whatever their terms: threads walk strips of lanes, as
 * walk.h lays them out, and fold them into outputs. */
#ifndef AXF_CPU_STRIPS_H
#define AXF_CPU_STRIPS_H

#include "backends/cpu/queue.h"
#include "backends/cpu/walk.h"

typedef struct cpu_strip {
    int64_t number;
    int64_t group; /* its first */
    int64_t groups;
    int64_t lanes;
    int64_t first; /* output */
    int64_t outputs;
} cpu_strip;

/* The first member of a struct that also says where the terms are. */
typedef struct cpu_strips cpu_strips;
struct cpu_strips {
    const cpu_simd *simd;
    cpu_walk walk;
    int64_t outputs;
    int64_t bytes;
    int64_t run; /* the rows that a lane takes before it becomes an enclosure */
    bool skips;
    /* Gives each lane the enclosure of rows [begin, end). It may use as much room at `spare`. */
    void (*enclose)(const cpu_strips *what, const cpu_strip *strip, int64_t begin, int64_t end,
                    double *lanes, double *spare);
    /* A short cut from all rows to the stored outputs, which may decline; or NULL. */
    bool (*at_once)(const cpu_strips *what, const cpu_strip *strip, cpu_outlet *outlet);
};

/* As the kernel table's sum and enclose. */
axfold_status cpu_sum_strips(axf_queue *queue, const cpu_strips *what, const axf_result *result,
                             axf_doubts *doubts, axfold_error *error);
axfold_status cpu_enclose_strips(axf_queue *queue, const cpu_strips *what, double *enclosures,
                                 axfold_error *error);

#endif
