/* A sine and cosine with the same bits on every backend, within 2 ulp for every finite argument.
 *
 * The argument is reduced to x = n * pi/2 + r with |r| <= pi/4, and two polynomials in r * r do the
 * rest: 19 operations in all. Their coefficients come from the Remez exchange in 300-bit
 * arithmetic, on a range 2^-20 wider than pi/4. The lowest was rounded to a double and the others
 * fitted again, and so on upwards. The sine's relative error is 0.04 * 2^-53, and the cosine's
 * absolute error 0.47 * 2^-53. */
#ifndef AXF_COMMON_SINCOS_H
#define AXF_COMMON_SINCOS_H

#include "backends/common/portable.h"

/* Up to this magnitude n is 0 and r is x, so a caller may skip the reduction. */
#define AXF_SINCOS_SMALL 0.785
/* Below this one, three doubles of pi/2 reduce the argument. */
#define AXF_SINCOS_NEAR 0x1p30

/* pi/2, each part rounded down: with all three positive, -0 reduces to -0. */
#define AXF_HALF_PI_1 0x1.921fb54442d18p+0
#define AXF_HALF_PI_2 0x1.1a62633145c06p-54
#define AXF_HALF_PI_3 0x1.c1cd129024e08p-107

/* In these macros T is a double or a SIMD vector, FMA its fused multiply-add, and K makes a T of a
 * constant. The two lowest bits of `turns` are n modulo 4. */
#define AXF_SINCOS_REDUCE(T, FMA, K, x, turns, r)                                                  \
    do {                                                                                           \
        (turns) = FMA(x, K(0x1.45f306dc9c883p-1), K(0x1.8p52));                                    \
        T n_ = (turns)-K(0x1.8p52);                                                                \
        (r) = FMA(n_, K(-AXF_HALF_PI_1), x);                                                       \
        (r) = FMA(n_, K(-AXF_HALF_PI_2), r);                                                       \
        (r) = FMA(n_, K(-AXF_HALF_PI_3), r);                                                       \
    } while (0)

/* With z = r * r, sin(r) / r = 1 + z * odd and cos(r) = 1 + z * even. */
#define AXF_SINCOS_TAILS(FMA, K, z, odd, even)                                                     \
    do {                                                                                           \
        (odd) = FMA(z, K(0x1.5d8e83ff29251p-33), K(-0x1.ae5e55774b5cbp-26));                       \
        (odd) = FMA(z, odd, K(0x1.71de35603d1e8p-19));                                             \
        (odd) = FMA(z, odd, K(-0x1.a01a019bf35dap-13));                                            \
        (odd) = FMA(z, odd, K(0x1.111111110f764p-7));                                              \
        (odd) = FMA(z, odd, K(-0x1.5555555555548p-3));                                             \
        (even) = FMA(z, K(0x1.1b9628e374e89p-29), K(-0x1.27df6cabe9c6bp-22));                      \
        (even) = FMA(z, even, K(0x1.a019f886047d0p-16));                                           \
        (even) = FMA(z, even, K(-0x1.6c16c1648d412p-10));                                          \
        (even) = FMA(z, even, K(0x1.555555554f988p-5));                                            \
        (even) = FMA(z, even, K(-0x1.fffffffffffa3p-2));                                           \
    } while (0)

/* Adding 0 to z * odd keeps the sign of a zero r. */
#define AXF_SINCOS_REDUCED(T, FMA, K, r, sine, cosine)                                             \
    do {                                                                                           \
        T z_ = (r) * (r);                                                                          \
        T odd_;                                                                                    \
        T even_;                                                                                   \
        AXF_SINCOS_TAILS(FMA, K, z_, odd_, even_);                                                 \
        (cosine) = FMA(z_, even_, K(1.0));                                                         \
        (sine) = FMA(r, FMA(z_, odd_, K(0.0)), r);                                                 \
    } while (0)

#define AXF_SCALAR(x) (x)

#ifdef __CUDACC__
#define AXF_OUT_OF_LINE [[maybe_unused]] static __host__ __device__ __noinline__
#else
#define AXF_OUT_OF_LINE static __attribute__((noinline, unused))
#endif

/* The upper half of a product. */
AXF_INLINE uint64_t axf_upper_product(uint64_t a, uint64_t b) {
    uint64_t first = (a >> 32) * (uint32_t)b + ((a & UINT32_MAX) * (uint32_t)b >> 32);
    uint64_t second = (a & UINT32_MAX) * (b >> 32) + (uint32_t)first;
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/* The bits of 2/pi after the point. They are code and not a table, which each device would need a
 * copy of. */
/* clang-format off */
#define AXF_EACH_WORD_OF_2_OVER_PI(X) \
    X(0xa2f9836e4e441529) X(0xfc2757d1f534ddc0) X(0xdb6295993c439041) X(0xfe5163abdebbc561) \
    X(0xb7246e3a424dd2e0) X(0x06492eea09d1921c) X(0xfe1deb1cb129a73e) X(0xe88235f52ebb4484) \
    X(0xe99c7026b45f7e41) X(0x3991d639835339f4) X(0x9c845f8bbdf9283b) X(0x1ff897ffde05980f) \
    X(0xef2f118b5a0a6d1f) X(0x6d367ecf27cb09b7) X(0x4f463f669e5fea2d) X(0x7527bac7ebe5f17b) \
    X(0x3d0739f78a5292ea) X(0x6bfb5fb11f8d5d08) X(0x56033046fc7b6bab)
/* clang-format on */

/* Payne and Hanek's reduction, for |x| >= AXF_SINCOS_NEAR. No double is closer than 2^-62 to a
 * multiple of pi/2, so bits 60 and 61 of r are always set. It returns n in their place, as one word
 * needs no stack. */
AXF_OUT_OF_LINE uint64_t axf_reduce_far(uint64_t bits) {
    uint64_t mantissa = (bits & UINT64_MAX >> 12) | (uint64_t)1 << 52;
    /* Earlier bits of 2/pi only add multiples of 4 to n. The count starts a word before the point.
     */
    int skipped = (int)(bits >> 52 & 0x7ff) - 1075 + 62;
    int wanted = skipped / 64 + 3;
    uint64_t w0 = 0;
    uint64_t w1 = 0;
    uint64_t w2 = 0;
    uint64_t w3 = 0;
    uint64_t moving;
    /* With branches, gcc would copy the rest of the function for each word. */
#define AXF_SHIFT_IN(word)                                                                         \
    moving = 0 - (uint64_t)(wanted-- > 0);                                                         \
    w0 ^= (w0 ^ w1) & moving;                                                                      \
    w1 ^= (w1 ^ w2) & moving;                                                                      \
    w2 ^= (w2 ^ w3) & moving;                                                                      \
    w3 ^= (w3 ^ (word)) & moving;
    AXF_EACH_WORD_OF_2_OVER_PI(AXF_SHIFT_IN)
#undef AXF_SHIFT_IN
    int shift = skipped % 64;
    w0 = w0 << shift | w1 >> 1 >> (63 - shift);
    w1 = w1 << shift | w2 >> 1 >> (63 - shift);
    w2 = w2 << shift | w3 >> 1 >> (63 - shift);

    /* |x| * 2/pi modulo 4, with 126 bits after the point. */
    uint64_t carried = axf_upper_product(mantissa, w2);
    uint64_t low = mantissa * w1 + carried;
    uint64_t high = mantissa * w0 + axf_upper_product(mantissa, w1) + (low < carried);
    uint64_t n = (high + ((uint64_t)1 << 61)) >> 62;

    /* These products are exact, so a compiler may fuse them with the sums. */
    double first = (double)((int64_t)(high << 2) >> 11) * 0x1p-53;
    double second = (double)(int64_t)((high & 0x1ff) << 44 | low >> 20) * 0x1p-106;
    double third = (double)(int64_t)(low & 0xfffff) * 0x1p-126;
    double fraction = first + second;
    double rest = second - (fraction - first) + third;
    double r = fma(fraction, AXF_HALF_PI_1, fma(fraction, AXF_HALF_PI_2, rest * AXF_HALF_PI_1));

    uint64_t sign = bits & (uint64_t)1 << 63;
    n = sign ? (4 - n) & 3 : n;
    return ((axf_double_bits(r) ^ sign) & ~((uint64_t)3 << 60)) | n << 60;
}

/* For |x| <= AXF_SINCOS_SMALL. */
AXF_INLINE void axf_sincos_small(double x, double *sine, double *cosine) {
    AXF_SINCOS_REDUCED(double, fma, AXF_SCALAR, x, *sine, *cosine);
}

/* Signs change by integer operations, which leave a GPU's double units free. */
AXF_INLINE void axf_sincos_turned(double r, uint32_t n, double *sine, double *cosine) {
    double s;
    double c;
    AXF_SINCOS_REDUCED(double, fma, AXF_SCALAR, r, s, c);
    *sine = axf_bits_double(axf_double_bits(n & 1 ? c : s) ^ (uint64_t)(n & 2) << 62);
    *cosine = axf_bits_double(axf_double_bits(n & 1 ? s : c) ^ (uint64_t)((n + 1) & 2) << 62);
}

/* For |x| < AXF_SINCOS_NEAR. It has no branch, and gives NaN for NaN and the infinities too. */
AXF_INLINE void axf_sincos_near(double x, double *sine, double *cosine) {
    double turns;
    double r;
    AXF_SINCOS_REDUCE(double, fma, AXF_SCALAR, x, turns, r);
    axf_sincos_turned(r, (uint32_t)axf_double_bits(turns), sine, cosine);
}

/* Whether x is finite and at least AXF_SINCOS_NEAR in magnitude. */
AXF_INLINE bool axf_is_far(double x) {
    uint32_t upper = (uint32_t)(axf_double_bits(x) >> 32) & INT32_MAX;
    return upper - 0x41d00000 < 0x7ff00000 - 0x41d00000;
}

/* NaN and the infinities give some NaN, which need not be the same on every backend. */
AXF_INLINE void axf_sincos(double x, double *sine, double *cosine) {
    double turns;
    double r;
    AXF_SINCOS_REDUCE(double, fma, AXF_SCALAR, x, turns, r);
    uint32_t n = (uint32_t)axf_double_bits(turns);
    if (axf_is_far(x)) {
        uint64_t both = axf_reduce_far(axf_double_bits(x));
        n = (uint32_t)(both >> 60);
        r = axf_bits_double(both | (uint64_t)3 << 60);
    }
    axf_sincos_turned(r, n, sine, cosine);
}

#endif
