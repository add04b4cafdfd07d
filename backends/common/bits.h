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

/* A tally for the lowest index with some fault starts at this. */
#define AXF_NONE_FOUND INT64_MAX

AXF_INLINE void axf_atomic_min(int64_t *shared, int64_t x) {
#ifdef __CUDA_ARCH__
    if (x < *(volatile int64_t *)shared) {
        atomicMin((long long *)shared, (long long)x);
    }
#else
    int64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
    while (x < seen && !__atomic_compare_exchange_n(shared, &seen, x, false, __ATOMIC_RELAXED,
                                                    __ATOMIC_RELAXED)) {
    }
#endif
}

AXF_INLINE void axf_note_first(int64_t *tally, int64_t index) {
    if (index != AXF_NONE_FOUND) {
        axf_atomic_min(tally, index);
    }
}

/* Returns what was there before. */
AXF_INLINE int64_t axf_atomic_add(int64_t *shared, int64_t x) {
#ifdef __CUDA_ARCH__
    return (int64_t)atomicAdd((unsigned long long *)shared, (unsigned long long)x);
#else
    return __atomic_fetch_add(shared, x, __ATOMIC_RELAXED);
#endif
}

/* How many bits the numbers below a bound take. */
AXF_INLINE int axf_bits_below(int64_t bound) {
    int bits = 0;
    while (bits < 63 && (int64_t)1 << bits < bound) {
        bits++;
    }
    return bits;
}

#endif
