/* What lets C, OpenMP offload and nvcc compile the same arithmetic. */
#ifndef AXF_COMMON_PORTABLE_H
#define AXF_COMMON_PORTABLE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Axfold's sums are wrong under -ffast-math"
#endif
#if defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2
#error "Axfold needs doubles to be rounded as doubles, which the x87 does not do"
#endif

/* Always inlined, so that an argument which is a constant specialises the body as a template
 * parameter would. Without optimisation that would only make the build slow. */
#ifdef __CUDACC__
#define AXF_INLINE static __host__ __device__ __forceinline__
#elif defined(__OPTIMIZE__)
#define AXF_INLINE static inline __attribute__((always_inline))
#else
#define AXF_INLINE static inline
#endif

AXF_INLINE uint64_t axf_double_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

AXF_INLINE double axf_bits_double(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

AXF_INLINE uint32_t axf_float_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

AXF_INLINE float axf_bits_float(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

AXF_INLINE bool axf_finite(double x) {
    return fabs(x) <= DBL_MAX;
}

AXF_INLINE int64_t axf_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

AXF_INLINE int64_t axf_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

AXF_INLINE int64_t axf_clamp(int64_t x, int64_t low, int64_t high) {
    return axf_max(low, axf_min(x, high));
}

/* a / b, rounded up. */
AXF_INLINE int64_t axf_pieces(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

#endif
