#include "backends/openmp/outlet.h"

/* Item (group, output) merges the parts group, group + groups, ... of its output. */
typedef struct merging {
    const double *parts;
    int64_t count;
    int64_t groups;
    omp_outlet out;
} merging;

#pragma omp declare target

AXF_INLINE void merge_item(merging *job, int64_t item) {
    int64_t outputs = job->out.result.outputs;
    int64_t output = item % outputs;
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    for (int64_t part = item / outputs; part < job->count; part += job->groups) {
        const double *fields = job->parts + part * AXF_ENCLOSURE_FIELDS * outputs;
        e = axf_merge(e, axf_get_enclosure(fields, outputs, output));
    }
    omp_emit(&job->out, output, item / outputs, e);
}

#pragma omp end declare target

OMP_KERNEL(launch_merge, merging, merge_item)

static axfold_status run_merge(axf_queue *queue, const double *parts, int64_t count, int64_t groups,
                               omp_outlet *out, axfold_error *error) {
    merging job = {parts, count, groups, *out};
    AXF_TRY(launch_merge(queue, &job, groups * out->result.outputs, error));
    *out = job.out;
    return AXFOLD_OK;
}

static axfold_status merge_parts(axf_queue *queue, double *parts, int64_t count, omp_outlet *out,
                                 axfold_error *error) {
    /* Many parts are first merged among themselves, in place, rather than all by one item. */
    if (count > 128) {
        omp_outlet fewer = {.use = OMP_KEEP_PART, .enclosures = parts, .result = out->result};
        int64_t groups = (int64_t)sqrt((double)count);
        AXF_TRY(run_merge(queue, parts, count, groups, &fewer, error));
        count = groups;
    }
    return run_merge(queue, parts, count, 1, out, error);
}

axfold_status omp_open_parts(axf_queue *queue, int64_t parts, const omp_outlet *out,
                             omp_outlet *own, axfold_error *error) {
    *own = *out;
    if (parts > 1) {
        size_t bytes = (size_t)(parts * out->result.outputs) * sizeof(axf_enclosure);
        AXF_TRY(omp_reserve(queue, &queue->partials, bytes, error));
        own->use = OMP_KEEP_PART;
        own->enclosures = queue->partials.data;
    }
    return AXFOLD_OK;
}

axfold_status omp_close_parts(axf_queue *queue, int64_t parts, const omp_outlet *own,
                              omp_outlet *out, axfold_error *error) {
    if (parts > 1) {
        return merge_parts(queue, own->enclosures, parts, out, error);
    }
    *out = *own;
    return AXFOLD_OK;
}

axfold_status omp_open_outlet(axf_queue *queue, const axf_result *result, omp_outlet *out,
                              axfold_error *error) {
    size_t bytes = (size_t)axf_doubt_capacity(result->outputs) * sizeof(int64_t);
    AXF_TRY(omp_reserve(queue, &queue->doubts, bytes, error));
    *out = (omp_outlet){.use = OMP_SETTLE, .result = *result, .doubts = queue->doubts.data};
    return AXFOLD_OK;
}

void omp_close_outlet(const omp_outlet *out, axf_doubts *doubts) {
    doubts->picks = axf_doubt_picks(out->doubts, out->doubt_count, out->result.outputs);
    doubts->skipped = out->skipped;
}

axfold_status omp_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error) {
    omp_outlet out;
    AXF_TRY(omp_open_outlet(queue, result, &out, error));
    AXF_TRY(merge_parts(queue, enclosures, parts, &out, error));
    omp_close_outlet(&out, doubts);
    return AXFOLD_OK;
}
