/* The keys of common/ranking.h in vectors. A lane is as wide as an element, and `size` is always a
 * constant. */
#ifndef AXF_CPU_KEYS_H
#define AXF_CPU_KEYS_H

#include "backends/common/extremes.h"
#include "backends/cpu/vector.h"

enum {
    VECTOR = 8 * WIDTH,
    /* How far along a stream to prefetch. */
    AHEAD = 1024
};

typedef int8_t lanes_1 __attribute__((vector_size(VECTOR)));
typedef int16_t lanes_2 __attribute__((vector_size(VECTOR)));
typedef int32_t lanes_4 __attribute__((vector_size(VECTOR)));
typedef uint8_t wrapping_1 __attribute__((vector_size(VECTOR)));
typedef uint16_t wrapping_2 __attribute__((vector_size(VECTOR)));
typedef uint32_t wrapping_4 __attribute__((vector_size(VECTOR)));

/* NOLINTBEGIN(bugprone-macro-parentheses): an operator cannot have them */
#define LANEWISE(kind, widest, a, op, b)                                                           \
    (size == 1   ? (integers)((kind##_1)(a)op(kind##_1)(b))                                        \
     : size == 2 ? (integers)((kind##_2)(a)op(kind##_2)(b))                                        \
     : size == 4 ? (integers)((kind##_4)(a)op(kind##_4)(b))                                        \
                 : (integers)((widest)(a)op(widest)(b)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Calls function(size, ...) with a constant. */
#define WITH_SIZE(size, function, ...)                                                             \
    ((size) == 4   ? function(4, __VA_ARGS__)                                                      \
     : (size) == 8 ? function(8, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
                   : function(1, __VA_ARGS__))

AXF_INLINE integers load_lanes(const void *from) {
    return (integers)load_reals(from);
}

AXF_INLINE void store_lanes(void *to, integers x) {
    memcpy(to, &x, sizeof x);
}

/* Every lane has the low end of this word. */
AXF_INLINE integers all_lanes(int size, int64_t x) {
    return size == 1   ? (integers)((lanes_1){0} + (int8_t)x)
           : size == 2 ? (integers)((lanes_2){0} + (int16_t)x)
           : size == 4 ? (integers)((lanes_4){0} + (int32_t)x)
                       : (integers){0} + x;
}

/* From the top of a word to a lane, and from a lane in memory to the top of a word. */
AXF_INLINE integers spread(int size, uint64_t x) {
    return all_lanes(size, (int64_t)(x >> (64 - 8 * size)));
}

AXF_INLINE int64_t lane_on_top(int size, const void *lanes, int64_t at) {
    uint64_t x = 0;
    memcpy(&x, (const char *)lanes + at * size, (size_t)size);
    return (int64_t)(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? x : x << (64 - 8 * size));
}

AXF_INLINE integers above(int size, integers a, integers b) {
    return LANEWISE(lanes, integers, a, >, b);
}

AXF_INLINE integers choose(integers mask, integers yes, integers no) {
#if defined(X86) && WIDTH == 4
    return _mm256_blendv_epi8(no, yes, mask);
#else
    return (mask & yes) | (~mask & no);
#endif
}

#ifdef X86
#define NATIVE(name, a, b)                                                                         \
    (size == 1   ? X86(name##_epi8)(a, b)                                                          \
     : size == 2 ? X86(name##_epi16)(a, b)                                                         \
                 : X86(name##_epi32)(a, b))
#endif

AXF_INLINE integers larger(int size, integers a, integers b) {
#ifdef X86
    if (size < 8) {
        return NATIVE(max, a, b);
    }
#endif
#if WIDTH == 8
    return _mm512_max_epi64(a, b);
#else
    return choose(above(size, a, b), a, b);
#endif
}

AXF_INLINE integers smaller(int size, integers a, integers b) {
#ifdef X86
    if (size < 8) {
        return NATIVE(min, a, b);
    }
#endif
#if WIDTH == 8
    return _mm512_min_epi64(a, b);
#else
    return choose(above(size, a, b), b, a);
#endif
}

/* A bit for each byte of a mask. */
AXF_INLINE uint64_t byte_bits(integers mask) {
#if WIDTH == 8
    return _mm512_movepi8_mask(mask);
#elif WIDTH == 4
    return (uint32_t)_mm256_movemask_epi8(mask);
#else
    uint64_t bits = 0;
    for (int i = 0; (mask[0] | mask[1]) && i < VECTOR; i++) {
        bits |= (uint64_t)(((lanes_1)mask)[i] & 1) << i;
    }
    return bits;
#endif
}

typedef struct ranks {
    integers fold;
    integers flip;
    integers turn;
    integers floor;
    integers ceiling;
} ranks;

AXF_INLINE ranks ranks_of(int size, const axf_ranking *r) {
    return (ranks){spread(size, r->fold), spread(size, r->flip), spread(size, r->turn),
                   spread(size, (uint64_t)r->floor), spread(size, (uint64_t)r->ceiling)};
}

AXF_INLINE integers folded(int size, const ranks *r, integers x) {
    return AXF_FOLDED(x, above(size, (integers){0}, x), r->fold);
}

AXF_INLINE integers load_keys(int size, const ranks *r, const char *from) {
    integers x = folded(size, r, load_lanes(from)) ^ r->flip;
    return LANEWISE(wrapping, naturals, x, +, r->turn);
}

AXF_INLINE integers elements_of(int size, const ranks *r, integers keys) {
    return folded(size, r, LANEWISE(wrapping, naturals, keys, -, r->turn) ^ r->flip);
}

/* The keys at or below the floor among consecutive elements. Fewer than fill a vector must be
 * padded to one with such keys, which are not counted. */
AXF_INLINE int64_t count_low(int size, const ranks *r, const char *data, int64_t count) {
    int64_t bytes = count * size;
    int64_t high = 0;
    int64_t at = 0;
    for (; at + VECTOR <= bytes; at += VECTOR) {
        high += axf_count_bits(byte_bits(above(size, load_keys(size, r, data + at), r->floor)));
    }
    if (at < bytes) {
        int64_t last = axf_max(bytes - VECTOR, 0);
        uint64_t bits = byte_bits(above(size, load_keys(size, r, data + last), r->floor));
        high += axf_count_bits(bits >> (at - last));
    }
    return count - high / size;
}

AXF_INLINE void copy_spaced(int size, char *restrict to, const char *restrict from, int64_t stride,
                            int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + i * stride * size, (size_t)size);
    }
}

/* Brings evenly spaced elements together. The compiler shuffles vectors for a stride it knows. */
AXF_INLINE void gather_spaced(int size, char *to, const char *from, int64_t stride, int64_t count) {
    if (stride == -1) {
        copy_spaced(size, to, from, -1, count);
    } else if (stride == 2) {
        copy_spaced(size, to, from, 2, count);
    } else if (stride == 3) {
        copy_spaced(size, to, from, 3, count);
    } else if (stride == 4) {
        copy_spaced(size, to, from, 4, count);
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++) {
            memcpy(to + i * size, from + i * stride * size, (size_t)size);
        }
    }
}

/* Steps through the offsets of a map without dividing, but at the ends of its first axis. */
AXF_INLINE void list_offsets(const axf_dims *dims, int64_t first, int64_t count, int64_t *offsets) {
    int64_t within = first % dims->extent[0];
    for (int64_t i = 0; i < count; within = 0) {
        int64_t at = axf_offset(dims, first + i);
        int64_t end = axf_min(count, i + dims->extent[0] - within);
        for (; i < end; i++, at += dims->stride[0]) {
            offsets[i] = at;
        }
    }
}

/* The part of a job that one call of a walk takes. */
typedef struct cpu_strip {
    int64_t output;
    int64_t outputs;
    int64_t split;
    int64_t row;
    int64_t end;
} cpu_strip;

/* Both submit the strip's candidates, and return the number of keys skipped. */
int64_t FOR_PATH(cpu_extremes_in_lanes)(const axf_extremes_job *job, const cpu_strip *strip);
int64_t FOR_PATH(cpu_extremes_in_runs)(const axf_extremes_job *job, const cpu_strip *strip);

#endif
