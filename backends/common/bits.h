/* Bit counting and atomics, under one name for every compiler. */
#ifndef AXF_COMMON_BITS_H
#define AXF_COMMON_BITS_H

#include "backends/common/portable.h"

AXF_INLINE int axf_count_bits(uint64_t x) {
#ifdef __CUDA_ARCH__
    return __popcll(x);
#else
    return __builtin_popcountll(x);
#endif
}

/* x is not zero. */
AXF_INLINE int axf_lowest_bit(uint64_t x) {
    return axf_count_bits(~x & (x - 1));
}

/* Reads first, since most callers find nothing to change. */
AXF_INLINE void axf_atomic_max(int64_t *shared, int64_t x) {
#ifdef __CUDA_ARCH__
    if (x > *(volatile int64_t *)shared) {
        atomicMax((long long *)shared, (long long)x);
    }
#else
    int64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
    while (x > seen && !__atomic_compare_exchange_n(shared, &seen, x, false, __ATOMIC_RELAXED,
                                                    __ATOMIC_RELAXED)) {
    }
#endif
}

#endif
