#include "backends/cuda/outlet.cuh"

namespace {

__global__ __launch_bounds__(MAX_THREADS) void merge_kernel(const double *parts,
                                                            const __grid_constant__ tiling threads,
                                                            const __grid_constant__ outlet out) {
    share mine(threads);
    int64_t outputs = threads.columns;
    axf_enclosure e = {};
#pragma unroll 4
    for (int64_t part = mine.begin; part < mine.end; part += threads.y) {
        const double *fields = parts + part * AXF_ENCLOSURE_FIELDS * outputs;
        e = axf_merge(e, axf_get_enclosure(fields, outputs, mine.column));
    }
    e = merge_column(threads, mine.y, e);
    if (mine.y == 0 && mine.column < outputs) {
        emit(out, mine.column, 0, e);
    }
}

void launch_merge(axf_queue *queue, const double *parts, int64_t count, const outlet &out) {
    tiling t = {};
    t.columns = out.result.outputs;
    t.length = count;
    t.x = (int)axf_min(t.columns, 16);
    t.y = power_of_two_below(axf_min(count / 2, MAX_THREADS / t.x));
    t.z = (int)axf_max(1, 256 / (t.x * t.y));
    t.split(1, 1, count);
    merge_kernel<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(parts, t, out);
}

} // namespace

axfold_status open_outlet(axf_queue *queue, const axf_result &result, outlet *out,
                          axfold_error *error) {
    size_t bytes = axf_doubt_capacity(result.outputs) * sizeof(int64_t);
    AXF_TRY(cuda_reserve(queue, &queue->doubts, bytes, error));
    *out = {outlet::SETTLE, nullptr,       result, (int64_t *)queue->doubts.data,
            queue->tally,   queue->tallied};
    return AXFOLD_OK;
}

axfold_status close_outlet(axf_queue *queue, const outlet &out, axf_doubts *doubts,
                           axfold_error *error) {
    tallies taken;
    AXF_TRY(cuda_collect(queue, &taken, error));
    doubts->picks = axf_doubt_picks(out.doubts, (int64_t)taken.doubts, out.result.outputs);
    doubts->skipped = (int64_t)taken.skipped;
    return AXFOLD_OK;
}

outlet merging_outlet(double *enclosures, int64_t outputs) {
    outlet out = {};
    out.use = outlet::MERGE;
    out.enclosures = enclosures;
    out.result.outputs = outputs;
    return out;
}

axfold_status open_splits(axf_queue *queue, int64_t splits, const outlet &out, outlet *own,
                          axfold_error *error) {
    *own = out;
    if (splits > 1) {
        size_t bytes = splits * out.result.outputs * sizeof(axf_enclosure);
        AXF_TRY(cuda_reserve(queue, &queue->partials, bytes, error));
        own->use = outlet::KEEP_PART;
        own->enclosures = (double *)queue->partials.data;
    }
    return AXFOLD_OK;
}

void close_splits(axf_queue *queue, int64_t splits, const outlet &own, const outlet &out) {
    if (splits > 1) {
        launch_merge(queue, own.enclosures, splits, out);
    }
}

axfold_status cuda_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                          axf_doubts *doubts, axfold_error *error) {
    on_device scope(queue->device);
    outlet out;
    AXF_TRY(open_outlet(queue, *result, &out, error));
    launch_merge(queue, enclosures, parts, out);
    return close_outlet(queue, out, doubts, error);
}
