// From the enclosures that threads finish to stored outputs and a list of doubts.
#pragma once

#include "backends/cuda/queue.cuh"
#include "backends/cuda/sum_tiling.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

// Where finished enclosures go.
struct outlet {
    enum { KEEP_PART, MERGE, SETTLE } use;
    double *enclosures;
    axf_result result; // its number of outputs counts for every use
    int64_t *doubts;
    tallies *tally;
    volatile int *tallied;
};

// Adds up what the threads that are here together bring. Returns the tally before this thread's.
static __device__ unsigned long long tally_up(const outlet &out, unsigned long long *tally,
                                              unsigned long long amount) {
    cg::coalesced_group here = cg::coalesced_threads();
    unsigned long long total = cg::reduce(here, amount, cg::plus<unsigned long long>());
    unsigned long long before = 0;
    if (here.thread_rank() == 0) {
        before = atomicAdd(tally, total);
        if (before == 0) {
            *out.tallied = 1;
        }
    }
    return here.shfl(before, 0) + here.thread_rank();
}

// Not inlined: it runs once an output, and would take registers from the loops.
static __device__ __noinline__ void emit(const outlet &out, int64_t output, int64_t split,
                                         axf_enclosure e) {
    int64_t outputs = out.result.outputs;
    if (out.use != outlet::SETTLE) {
        double *fields = out.enclosures + split * AXF_ENCLOSURE_FIELDS * outputs;
        if (out.use == outlet::MERGE) {
            e = axf_merge(axf_get_enclosure(fields, outputs, output), e);
        }
        axf_put_enclosure(fields, outputs, output, e);
        return;
    }
    if (e.skipped != 0.0) {
        tally_up(out, &out.tally->skipped, (unsigned long long)e.skipped);
    }
    if (!axf_settle(&out.result, output, e)) {
        int64_t place = (int64_t)tally_up(out, &out.tally->doubts, 1);
        if (place < axf_doubt_capacity(outputs)) {
            out.doubts[place] = output;
        }
    }
}

// Merges the enclosures of each column's y threads into that of the first.
static __device__ __forceinline__ axf_enclosure merge_column(const tiling &t, int y,
                                                             axf_enclosure e) {
    __shared__ double fields[AXF_ENCLOSURE_FIELDS * MAX_THREADS];
    fold_column(
        t, y, [&] { axf_put_enclosure(fields, MAX_THREADS, threadIdx.x, e); },
        [&](unsigned other) { e = axf_merge(e, axf_get_enclosure(fields, MAX_THREADS, other)); });
    return e;
}

axfold_status open_outlet(axf_queue *queue, const axf_result &result, outlet *out,
                          axfold_error *error);
// Waits for the kernels.
axfold_status close_outlet(axf_queue *queue, const outlet &out, axf_doubts *doubts,
                           axfold_error *error);
// One that merges into an array of enclosures.
outlet merging_outlet(double *enclosures, int64_t outputs);

// Where several blocks share each output, `own` keeps their parts; otherwise it is `out`.
axfold_status open_splits(axf_queue *queue, int64_t splits, const outlet &out, outlet *own,
                          axfold_error *error);
// Launches their merge.
void close_splits(axf_queue *queue, int64_t splits, const outlet &own, const outlet &out);
