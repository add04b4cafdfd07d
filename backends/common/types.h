/* Element types as kernels see them. A complex array is a real one with one more axis. */
#ifndef AXF_COMMON_TYPES_H
#define AXF_COMMON_TYPES_H

#include "backends/common/portable.h"

/* X(name) for each type, to turn a type known at run time into a constant. */
#define AXF_EACH_INTEGER(X)                                                                        \
    X(AXF_BOOL)                                                                                    \
    X(AXF_I8) X(AXF_I16) X(AXF_I32) X(AXF_I64) X(AXF_U8) X(AXF_U16) X(AXF_U32) X(AXF_U64)
#define AXF_EACH_FLOAT(X) X(AXF_F16) X(AXF_F32) X(AXF_F64)
#define AXF_EACH_TYPE(X) AXF_EACH_INTEGER(X) AXF_EACH_FLOAT(X)

typedef enum axf_type {
    AXF_BOOL,
    AXF_I8,
    AXF_I16,
    AXF_I32,
    AXF_I64,
    AXF_U8,
    AXF_U16,
    AXF_U32,
    AXF_U64,
    AXF_F16,
    AXF_F32,
    AXF_F64
} axf_type;

#define AXF_TYPE_SIZE(type)                                                                        \
    ((type) == AXF_I64 || (type) == AXF_U64 || (type) == AXF_F64   ? 8                             \
     : (type) == AXF_I32 || (type) == AXF_U32 || (type) == AXF_F32 ? 4                             \
     : (type) == AXF_I16 || (type) == AXF_U16 || (type) == AXF_F16 ? 2                             \
                                                                   : 1)

AXF_INLINE int axf_size(axf_type type) {
    return AXF_TYPE_SIZE(type);
}

AXF_INLINE bool axf_is_float(axf_type type) {
    return type >= AXF_F16;
}

AXF_INLINE bool axf_is_signed(axf_type type) {
    return type >= AXF_I8 && type <= AXF_I64;
}

AXF_INLINE const void *axf_element(axf_type type, const void *data, int64_t at) {
    return (const char *)data + at * axf_size(type);
}

AXF_INLINE float axf_half_to_float(uint16_t half) {
#ifdef __CUDA_ARCH__
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
    return x;
#else
    uint32_t shifted = (uint32_t)(half & 0x7fff) << 13;
    /* Normal numbers only need their exponent moved. A subnormal gets a leading one that the
     * subtraction takes off again, which keeps slow subnormal floats out of the arithmetic. */
    float magnitude = shifted < 0x00800000   ? axf_bits_float(shifted + 0x38800000) - 0x1p-14F
                      : shifted < 0x0f800000 ? axf_bits_float(shifted + 0x38000000)
                                             : axf_bits_float(shifted | 0x7f800000);
    return axf_bits_float(axf_float_bits(magnitude) | (uint32_t)(half & 0x8000) << 16);
#endif
}

/* For float16 and float32. */
AXF_INLINE float axf_load_narrow(axf_type type, const void *data, int64_t at) {
    return type == AXF_F16 ? axf_half_to_float(((const uint16_t *)data)[at])
                           : ((const float *)data)[at];
}

AXF_INLINE double axf_load_float(axf_type type, const void *data, int64_t at) {
    return type == AXF_F64 ? ((const double *)data)[at] : (double)axf_load_narrow(type, data, at);
}

/* A uint64 comes back with its bits unchanged. */
AXF_INLINE int64_t axf_load_integer(axf_type type, const void *data, int64_t at) {
    switch (type) {
    case AXF_BOOL:
        return ((const uint8_t *)data)[at] != 0;
    case AXF_I8:
        return ((const int8_t *)data)[at];
    case AXF_I16:
        return ((const int16_t *)data)[at];
    case AXF_I32:
        return ((const int32_t *)data)[at];
    case AXF_U8:
        return ((const uint8_t *)data)[at];
    case AXF_U16:
        return ((const uint16_t *)data)[at];
    case AXF_U32:
        return ((const uint32_t *)data)[at];
    default:
        return ((const int64_t *)data)[at];
    }
}

/* A number of any type, as the nearest double. */
AXF_INLINE double axf_load_rounded(axf_type type, const void *data, int64_t at) {
    return axf_is_float(type) ? axf_load_float(type, data, at)
           : type == AXF_U64  ? (double)((const uint64_t *)data)[at]
                              : (double)axf_load_integer(type, data, at);
}

/* An integer is high * 2^32 + low. Sums of the halves cannot overflow within 2^31 terms. */
AXF_INLINE int64_t axf_low_half(int64_t x) {
    return x & 0xffffffff;
}

AXF_INLINE int64_t axf_high_half(axf_type type, int64_t x) {
    return type == AXF_U64 ? (int64_t)((uint64_t)x >> 32) : x >> 32;
}

/* Whether a number is left out as NaN. partner is the distance to the other part of a complex
 * number, which goes with it, or 0. */
AXF_INLINE bool axf_is_nan(axf_type type, const void *data, int64_t at, int partner) {
    double x = axf_load_float(type, data, at);
    double other = partner ? axf_load_float(type, data, at + partner) : 0.0;
    return x != x || other != other;
}

AXF_INLINE void axf_store_bits(int size, void *data, int64_t at, uint64_t bits) {
    switch (size) {
    case 1:
        ((uint8_t *)data)[at] = (uint8_t)bits;
        break;
    case 2:
        ((uint16_t *)data)[at] = (uint16_t)bits;
        break;
    case 4:
        ((uint32_t *)data)[at] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)data)[at] = bits;
    }
}

AXF_INLINE uint64_t axf_load_bits(int size, const void *data, int64_t at) {
    switch (size) {
    case 1:
        return ((const uint8_t *)data)[at];
    case 2:
        return ((const uint16_t *)data)[at];
    case 4:
        return ((const uint32_t *)data)[at];
    default:
        return ((const uint64_t *)data)[at];
    }
}

/* The same where the size is 4 or 8. */
AXF_INLINE uint64_t axf_load_word(int size, const void *data, int64_t at) {
    return size == 4 ? ((const uint32_t *)data)[at] : ((const uint64_t *)data)[at];
}

AXF_INLINE void axf_store_word(int size, void *data, int64_t at, uint64_t word) {
    if (size == 4) {
        ((uint32_t *)data)[at] = (uint32_t)word;
    } else {
        ((uint64_t *)data)[at] = word;
    }
}

/* Copies a real or complex value. from counts real numbers, and to whole values. flip is for the
 * bits of an imaginary part. */
AXF_INLINE void axf_copy_value(int size, int parts, const void *source, int64_t from, void *target,
                               int64_t to, uint64_t flip) {
    axf_store_bits(size, target, to * parts, axf_load_bits(size, source, from));
    if (parts == 2) {
        axf_store_bits(size, target, 2 * to + 1, axf_load_bits(size, source, from + 1) ^ flip);
    }
}

/* The largest value of an integer type. The smallest of a signed one is -largest - 1. */
AXF_INLINE uint64_t axf_largest(axf_type type) {
    return UINT64_MAX >> (64 - 8 * axf_size(type) + axf_is_signed(type));
}

#endif
