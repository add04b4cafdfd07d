// What the kernels of min, max, argmin and argmax share.
#pragma once

#include "backends/common/extremes.h"
#include "backends/cuda/queue.cuh"
#include "backends/cuda/sum_tiling.cuh"

// Launches a job whose outputs have only a few terms each, or returns false.
bool cuda_extremes_of_few(axf_queue *queue, const axf_extremes_job &job);

template <int SIZE>
constexpr axf_type WHOLE = SIZE == 1   ? AXF_U8
                           : SIZE == 2 ? AXF_U16
                           : SIZE == 4 ? AXF_U32
                                       : AXF_U64;

// Keys in the narrowest register that holds them.
template <int SIZE> struct keys {
    using word = std::conditional_t<SIZE == 8, int64_t, int32_t>;
    static constexpr int UNUSED = SIZE == 8 ? 0 : 32;

    __device__ __forceinline__ static word narrowed(int64_t key) {
        return (word)(key >> UNUSED);
    }
    __device__ __forceinline__ static int64_t widened(word key) {
        return (int64_t)((uint64_t)key << UNUSED);
    }
    template <typename Bits>
    __device__ __forceinline__ static word of(const axf_ranking &r, Bits x) {
        if constexpr (SIZE == 8) {
            return axf_key(&r, x);
        } else {
            return axf_narrow_key(&r, (uint32_t)x << (32 - 8 * SIZE));
        }
    }
};

// Not inlined: it runs once an output, and would take registers from the loops.
static __device__ __noinline__ void submit(const axf_contest &to, int64_t output, int64_t split,
                                           axf_candidate c) {
    axf_submit(&to, output, split, c);
}

template <int SIZE, bool INDEXED>
__device__ __forceinline__ void submit_quickly(const axf_contest &to, int64_t output, int64_t split,
                                               axf_candidate c) {
    int64_t at = output * to.place.stride[0];
    if (to.use != AXF_KEEP_RESULT || to.place.rank > 1 || (INDEXED && c.key == to.ranking.floor)) {
        submit(to, output, split, c);
    } else if (INDEXED) {
        ((int64_t *)to.results)[at] = c.index;
    } else {
        axf_store_bits(SIZE, to.results, at, axf_bits_of_key(&to.ranking, SIZE, c.key));
    }
}

// For all threads of a block together, since many atomics on one address are slow.
__device__ __forceinline__ void count_skipped(const axf_contest &to, unsigned mine) {
    __shared__ unsigned total;
    if (!to.ranking.skips) {
        return;
    }
    if (threadIdx.x == 0) {
        total = 0;
    }
    __syncthreads();
    if (mine > 0) {
        atomicAdd(&total, mine);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        axf_count_skipped(&to, blockIdx.x, total);
    }
}

inline walker walker_of(axf_dims dims, int pack) {
    axf_merge_alone(&dims);
    return make_walker(dims, pack);
}
