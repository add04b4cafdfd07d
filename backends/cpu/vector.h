/* What the files that are compiled for each instruction set share: vectors of doubles and of int64,
 * and widening loads. */
#ifndef AXF_CPU_VECTOR_H
#define AXF_CPU_VECTOR_H

#include "backends/cpu/lanes.h"

#if defined(CPU_PATH_avx512)
#include <immintrin.h>
#define PATH_NAME "avx512"
#define FOR_PATH(name) name##_avx512
#define WIDTH 8
#define X86(name) _mm512_##name
#elif defined(CPU_PATH_avx2)
#include <immintrin.h>
#define PATH_NAME "avx2"
#define FOR_PATH(name) name##_avx2
#define WIDTH 4
#define X86(name) _mm256_##name
#else
#define PATH_NAME "portable"
#define FOR_PATH(name) name##_portable
#define WIDTH 2
#endif

/* Vectors in flight, so that one add need not wait for the last. */
enum { UNROLL = 2, STEP = UNROLL * WIDTH };

/* Where running sums keep their state:
 *             SUM             REST                    SLACK    PROBE
 *   float64   the cascade of enclosure.h                       the scaled sum
 *   narrower  rounded down    minus the sum, so that
 *                             rounding down gives the
 *                             upper end too
 *   integers  low halves      high halves                               */
enum { SUM, REST, SLACK, SKIPPED, PROBE, FIELDS };

typedef enum access { CONSECUTIVE, STRIDED, PARTIAL } access;

cpu_adder FOR_PATH(cpu_adder)(axf_type type, bool skip_nan);
void FOR_PATH(cpu_items)(axf_kernel kernel, const void *job, int64_t begin, int64_t end);
struct cpu_patch;
void FOR_PATH(cpu_add_patch)(const struct cpu_dot_block *block, const struct cpu_patch *p,
                             double *lanes);
void FOR_PATH(cpu_add_products)(const struct cpu_dot_block *block, double *lanes);
void FOR_PATH(cpu_enclose_lanes)(const struct cpu_dot_block *block, double *lanes, int64_t count,
                                 double *joined);

typedef double reals __attribute__((vector_size(8 * WIDTH)));
typedef long long integers __attribute__((vector_size(8 * WIDTH)));
typedef unsigned long long naturals __attribute__((vector_size(8 * WIDTH)));

AXF_INLINE reals load_reals(const void *from) {
    reals x;
    memcpy(&x, from, sizeof x);
    return x;
}

AXF_INLINE void store_reals(void *to, reals x) {
    memcpy(to, &x, sizeof x);
}

AXF_INLINE void store_floats(float *to, reals x) {
    typedef float floats __attribute__((vector_size(4 * WIDTH)));
    floats narrowed = __builtin_convertvector(x, floats);
    memcpy(to, &narrowed, sizeof narrowed);
}

AXF_INLINE reals broadcast(double x) {
    return x - (reals){0};
}

/* The one in even lanes, the other in odd ones. */
AXF_INLINE reals in_turn(double even, double odd) {
    reals x;
#pragma GCC unroll 8
    for (int i = 0; i < WIDTH; i++) {
        x[i] = i % 2 ? odd : even;
    }
    return x;
}

AXF_INLINE reals magnitude(reals x) {
    return (reals)((integers)x & INT64_MAX);
}

/* a * b + c. Callers do not depend on whether it is fused. */
AXF_INLINE reals multiply_add(reals a, reals b, reals c) {
#ifdef X86
    return X86(fmadd_pd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* The same with one rounding. */
AXF_INLINE reals fused(reals a, reals b, reals c) {
#ifdef X86
    return X86(fmadd_pd)(a, b, c);
#else
    return (reals){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
}

/* The first `count` lanes from strided elements, the others zero. Integers keep their bits. */
AXF_INLINE reals gather(axf_type type, const void *data, int64_t stride, int count) {
    reals x = {0};
    integers whole = {0};
#pragma GCC unroll 8
    for (int i = 0; i < WIDTH; i++) {
        if (axf_is_float(type)) {
            x[i] = i < count ? axf_load_float(type, data, i * stride) : 0.0;
        } else {
            whole[i] = i < count ? axf_load_integer(type, data, i * stride) : 0;
        }
    }
    return axf_is_float(type) ? x : (reals)whole;
}

#ifdef X86
AXF_INLINE __m128i load_bytes(const void *data, int count) {
    int32_t word = 0;
    memcpy(&word, data, sizeof word);
    return count == 4   ? _mm_cvtsi32_si128(word)
           : count == 8 ? _mm_loadl_epi64(data)
                        : _mm_loadu_si128(data);
}

#if WIDTH == 8
#define LOAD_WORDS(data) _mm256_loadu_si256(data)
#define LOAD_FLOATS(data) _mm256_loadu_ps(data)
#define HALVES_TO_FLOATS(x) _mm256_cvtph_ps(x)
#define GATHER_FLOATS(p, s)                                                                        \
    _mm256_setr_ps((p)[0], (p)[s], (p)[2 * (s)], (p)[3 * (s)], (p)[4 * (s)], (p)[5 * (s)],         \
                   (p)[6 * (s)], (p)[7 * (s)])
#else
#define LOAD_WORDS(data) _mm_loadu_si128(data)
#define LOAD_FLOATS(data) _mm_loadu_ps(data)
#define HALVES_TO_FLOATS(x) _mm_cvtph_ps(x)
#define GATHER_FLOATS(p, s) _mm_setr_ps((p)[0], (p)[s], (p)[2 * (s)], (p)[3 * (s)])
#endif
#endif

/* A whole vector from strided elements. */
AXF_INLINE reals load_strided(axf_type type, const void *data, int64_t stride) {
#ifdef X86
    if (type == AXF_F32) {
        return X86(cvtps_pd)(GATHER_FLOATS((const float *)data, stride));
    }
#endif
    return gather(type, data, stride, WIDTH);
}

/* A whole vector from consecutive elements. */
AXF_INLINE reals load_widened(axf_type type, const void *data) {
    if (axf_size(type) == 8) {
        return load_reals(data);
    }
#ifdef X86
    switch (type) {
    case AXF_BOOL:
        return (reals)X86(cvtepu8_epi64)(_mm_min_epu8(load_bytes(data, WIDTH), _mm_set1_epi8(1)));
    case AXF_I8:
        return (reals)X86(cvtepi8_epi64)(load_bytes(data, WIDTH));
    case AXF_U8:
        return (reals)X86(cvtepu8_epi64)(load_bytes(data, WIDTH));
    case AXF_I16:
        return (reals)X86(cvtepi16_epi64)(load_bytes(data, 2 * WIDTH));
    case AXF_U16:
        return (reals)X86(cvtepu16_epi64)(load_bytes(data, 2 * WIDTH));
    case AXF_I32:
        return (reals)X86(cvtepi32_epi64)(LOAD_WORDS(data));
    case AXF_U32:
        return (reals)X86(cvtepu32_epi64)(LOAD_WORDS(data));
    case AXF_F16:
        return X86(cvtps_pd)(HALVES_TO_FLOATS(load_bytes(data, 2 * WIDTH)));
    default:
        return X86(cvtps_pd)(LOAD_FLOATS(data));
    }
#else
    return gather(type, data, 1, WIDTH);
#endif
}

#endif
