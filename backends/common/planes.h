/* Widening an input to planes of doubles, one for each real number of an item. */
#ifndef AXF_COMMON_PLANES_H
#define AXF_COMMON_PLANES_H

#include "backends/common/types.h"

/* Strides count real numbers. */
typedef struct axf_fill_planes_job {
    const void *data; /* NULL makes every real part `otherwise` */
    axf_type type;
    bool paired; /* the data is complex */
    double otherwise;
    int64_t item_stride;
    int64_t column_stride;
    int64_t columns;
    int parts;
    double *planes;
    int64_t pitch;
} axf_fill_planes_job;

AXF_INLINE void axf_fill_planes(const axf_fill_planes_job *job, int64_t begin, int64_t end) {
    for (int64_t column = 0; column < job->columns; column++) {
        double *plane = job->planes + column * job->parts * job->pitch;
        for (int64_t i = begin; i < end; i++) {
            int64_t at = i * job->item_stride + column * job->column_stride;
            plane[i] = job->data ? axf_load_rounded(job->type, job->data, at) : job->otherwise;
            if (job->parts == 2) {
                plane[job->pitch + i] =
                    job->data && job->paired ? axf_load_rounded(job->type, job->data, at + 1) : 0.0;
            }
        }
    }
}

#endif
