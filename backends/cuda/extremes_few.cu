// min, max, argmin and argmax of a few terms each, which a thread meets in logical order.
#include "backends/cuda/contest.cuh"
#include "backends/cuda/few.cuh"

namespace {

struct short_search {
    few_terms terms; // in logical order
    int64_t first_index;
    walker logical;
    axf_contest contest;
};

template <int SIZE, bool INDEXED>
__global__ __launch_bounds__(SHORT_THREADS, RESIDENT_THREADS / SHORT_THREADS) void short_kernel(
    const __grid_constant__ short_search job) {
    constexpr int OUTPUTS = outputs_at_once(SIZE);
    using key = keys<SIZE>;
    using word = typename key::word;
    const axf_ranking &r = job.contest.ranking;
    int64_t first = (int64_t)blockIdx.x * (OUTPUTS * SHORT_THREADS) + threadIdx.x;
    int left = (int)axf_min(job.contest.outputs - first, OUTPUTS * SHORT_THREADS);
    int64_t starts[OUTPUTS];
    job.terms.kept.offsets<OUTPUTS>(first, SHORT_THREADS, starts);
    word best[OUTPUTS];
    unsigned numbers[OUTPUTS];
    unsigned skipped = 0;
#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        best[o] = key::narrowed(r.floor);
        numbers[o] = 0;
    }

#pragma unroll 1
    for (int from = 0; from < job.terms.count; from += SHORT_TERMS) {
        pack<WHOLE<SIZE>, 1> got[SHORT_TERMS][OUTPUTS];
        job.terms.load(starts, left, from, got);
#pragma unroll
        for (int t = 0; t < SHORT_TERMS; t++) {
            if (t > 0 && from + t >= job.terms.count) {
                break;
            }
#pragma unroll
            for (int o = 0; o < OUTPUTS; o++) {
                word own = min(key::of(r, got[t][o].elements[0]), key::narrowed(r.ceiling));
                numbers[o] = INDEXED && own > best[o] ? from + t : numbers[o];
                best[o] = max(best[o], own);
                // The zero that stands for an absent element is no NaN.
                skipped += own <= key::narrowed(r.floor);
            }
        }
    }

#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        if (o * SHORT_THREADS < left) {
            int64_t index = INDEXED ? job.first_index + job.logical.offset(numbers[o]) : 0;
            submit_quickly<SIZE, INDEXED>(job.contest, first + o * SHORT_THREADS, 0,
                                          {key::widened(best[o]), index});
        }
    }
    count_skipped(job.contest, skipped);
}

template <int SIZE> void launch(axf_queue *queue, const axf_extremes_job &job) {
    short_search s = {make_few_terms(job.data, job.kept, job.rows.memory, job.rows.count),
                      job.rows.first, walker_of(job.rows.logical, 1), job.contest};
    int64_t blocks = axf_pieces(job.contest.outputs, outputs_at_once(SIZE) * SHORT_THREADS);
    auto kernel = job.contest.indexed ? short_kernel<SIZE, true> : short_kernel<SIZE, false>;
    kernel<<<(unsigned)blocks, SHORT_THREADS, 0, queue->stream>>>(s);
}

} // namespace

bool cuda_extremes_of_few(axf_queue *queue, const axf_extremes_job &job) {
    if (job.rows.count > FEW_TERMS) {
        return false;
    }
    int size = job.contest.ranking.size;
    auto sized = size == 1 ? launch<1> : size == 2 ? launch<2> : size == 4 ? launch<4> : launch<8>;
    sized(queue, job);
    return true;
}
