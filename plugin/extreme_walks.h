/* Laying a tile of min, max, argmin or argmax onto a backend's lanes. */
#ifndef AXF_EXTREME_WALKS_H
#define AXF_EXTREME_WALKS_H

#include "backends/common/extremes.h"

typedef struct axf_walkers {
    enum {
        AXF_CPU_THREADS,
        AXF_HOST_LANES,
        AXF_DEVICE_LANES,
        AXF_CUDA_BLOCKS /* which share out the terms by themselves */
    } kind;
    int threads;        /* on the host */
    int64_t most_parts; /* for all outputs together, if there are several for each */
} axf_walkers;

/* Completes a job that has its data, outputs and contest, and its rows in the order of memory.
 * Returns its items. *parts is how many candidates they submit for each output. */
int64_t axf_plan_extremes_walk(const axf_walkers *walkers, axf_extremes_job *job, int64_t *parts);

#endif
