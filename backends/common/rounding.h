/* Rounding an exact value to a floating-point format, in integer arithmetic. */
#ifndef AXF_COMMON_ROUNDING_H
#define AXF_COMMON_ROUNDING_H

#include "backends/common/types.h"

AXF_INLINE int axf_fraction_bits(axf_type type) {
    return type == AXF_F16 ? 10 : type == AXF_F32 ? 23 : 52;
}

/* The smallest subnormal is 2 to this power. */
AXF_INLINE int axf_least_exponent(axf_type type) {
    return type == AXF_F16 ? -24 : type == AXF_F32 ? -149 : -1074;
}

AXF_INLINE uint64_t axf_sign_bit(axf_type type) {
    return (uint64_t)1 << (8 * axf_size(type) - 1);
}

AXF_INLINE uint64_t axf_infinity_bits(axf_type type) {
    return axf_sign_bit(type) - ((uint64_t)1 << axf_fraction_bits(type));
}

/* The one NaN that a result may be: positive and quiet, with no payload. */
AXF_INLINE uint64_t axf_nan_bits(axf_type type) {
    return axf_infinity_bits(type) | (uint64_t)1 << (axf_fraction_bits(type) - 1);
}

/* Rounds digits * 2^exponent to nearest, ties to even. digits has bit 62 set, and bit 0 too if
 * anything that is not zero was cut off below it. */
AXF_INLINE uint64_t axf_round_digits(axf_type type, bool negative, uint64_t digits, int exponent) {
    int fraction = axf_fraction_bits(type);
    uint64_t sign = negative ? axf_sign_bit(type) : 0;
    /* The exponent field less one: the leading bit of a normal number adds that one back. */
    int field = exponent + 62 - fraction - axf_least_exponent(type);
    int cut = 62 - fraction - (field < 0 ? field : 0);
    if (cut > 63) {
        return sign;
    }
    if (field >= (int)(axf_infinity_bits(type) >> fraction) - 1) {
        return sign | axf_infinity_bits(type);
    }
    uint64_t half = (uint64_t)1 << (cut - 1);
    uint64_t rounded = (digits + half - 1 + (digits >> cut & 1)) >> cut;
    return sign | (((uint64_t)(field < 0 ? 0 : field) << fraction) + rounded);
}

/* A double rounded once to the type. */
AXF_INLINE uint64_t axf_round_double(axf_type type, double x) {
    if (type == AXF_F16) {
        uint64_t bits = axf_double_bits(x);
        /* Zeros and subnormal doubles pass for tiny normal ones here: all round to zero. */
        uint64_t digits = (bits << 12 >> 2) | (uint64_t)1 << 62;
        int exponent = (int)(bits >> 52 & 0x7ff) - 1023 - 62;
        return x != x ? axf_nan_bits(type) : axf_round_digits(type, bits >> 63, digits, exponent);
    }
    uint64_t bits = type == AXF_F32 ? axf_float_bits((float)x) : axf_double_bits(x);
    return x != x ? axf_nan_bits(type) : bits;
}

#endif
