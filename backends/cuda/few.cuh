// Outputs of only a few terms each. A thread takes several, to have enough loads in flight.
#pragma once

#include "backends/cuda/walk.cuh"

constexpr int FEW_TERMS = 15;
constexpr int SHORT_THREADS = 256;
// The terms of each output that are loaded at once.
constexpr int SHORT_TERMS = 4;

__host__ __device__ constexpr int outputs_at_once(int size) {
    return size == 8 ? 2 : 4;
}

struct few_terms {
    const void *data;
    int count;
    int64_t offsets[FEW_TERMS + 1]; // in whole batches
    walker kept;

    // The batch that begins at term `from`, of outputs that lie SHORT_THREADS apart. Those that are
    // not within `left` of the first, and terms past the last, are zeros.
    template <typename Pack, int OUTPUTS>
    __device__ __forceinline__ void load(const int64_t (&starts)[OUTPUTS], int left, int from,
                                         Pack (&got)[SHORT_TERMS][OUTPUTS]) const {
#pragma unroll
        for (int t = 0; t < SHORT_TERMS; t++) {
#pragma unroll
            for (int o = 0; o < OUTPUTS; o++) {
                got[t][o] = Pack::at(data, starts[o] + offsets[from + t],
                                     from + t < count && o * SHORT_THREADS < left);
            }
        }
    }
};

inline few_terms make_few_terms(const void *data, const axf_dims &kept, const axf_dims &reduced,
                                int64_t count) {
    few_terms terms = {data, (int)count, {}, make_walker(kept, 1)};
    for (int t = 0; t < terms.count; t++) {
        terms.offsets[t] = axf_offset(&reduced, t);
    }
    return terms;
}
