/* From the enclosures that items finish to stored outputs and a list of doubts. */
#ifndef AXF_OPENMP_OUTLET_H
#define AXF_OPENMP_OUTLET_H

#include "backends/openmp/queue.h"

/* Where finished enclosures go. */
typedef struct omp_outlet {
    enum { OMP_KEEP_PART, OMP_MERGE, OMP_SETTLE } use;
    double *enclosures;
    axf_result result; /* its number of outputs counts for every use */
    int64_t *doubts;
    int64_t doubt_count;
    int64_t skipped;
} omp_outlet;

#pragma omp declare target

AXF_INLINE void omp_emit(omp_outlet *out, int64_t output, int64_t part, axf_enclosure e) {
    int64_t outputs = out->result.outputs;
    if (out->use != OMP_SETTLE) {
        double *fields = out->enclosures + part * AXF_ENCLOSURE_FIELDS * outputs;
        if (out->use == OMP_MERGE) {
            e = axf_merge(axf_get_enclosure(fields, outputs, output), e);
        }
        axf_put_enclosure(fields, outputs, output, e);
        return;
    }
    if (e.skipped != 0.0) {
        __atomic_fetch_add(&out->skipped, (int64_t)e.skipped, __ATOMIC_RELAXED);
    }
    if (!axf_settle(&out->result, output, e)) {
        int64_t place = __atomic_fetch_add(&out->doubt_count, 1, __ATOMIC_RELAXED);
        if (place < axf_doubt_capacity(outputs)) {
            out->doubts[place] = output;
        }
    }
}

#pragma omp end declare target

axfold_status omp_open_outlet(axf_queue *queue, const axf_result *result, omp_outlet *out,
                              axfold_error *error);
void omp_close_outlet(const omp_outlet *out, axf_doubts *doubts);

/* Where each output comes from several items, `own` keeps their parts; otherwise it is `out`. */
axfold_status omp_open_parts(axf_queue *queue, int64_t parts, const omp_outlet *out,
                             omp_outlet *own, axfold_error *error);
/* Passes on what the items gave it. */
axfold_status omp_close_parts(axf_queue *queue, int64_t parts, const omp_outlet *own,
                              omp_outlet *out, axfold_error *error);

#endif
