/* The exact fallback: a fixed-point accumulator over the whole range of a type.
 *
 * It is a row of int64 words. The first are limbs, 32 bits apart, whose upper halves hold carries
 * that are still to be passed on; then come three counts. Adding two accumulators is adding their
 * words, so threads can share one through atomic adds, in any order. All zeros is the empty sum. */
#ifndef AXF_COMMON_FIXED_H
#define AXF_COMMON_FIXED_H

#include "backends/common/layout.h"
#include "backends/common/rounding.h"

/* Stands for a type here, and only here: the exact product of two doubles. */
#define AXF_PRODUCTS ((axf_type)(AXF_F64 + 1))

/* Room for 2^63 terms of the largest size. */
#define AXF_LIMBS(type)                                                                            \
    ((type) == AXF_PRODUCTS ? 135 : (type) == AXF_F64 ? 68 : (type) >= AXF_F16 ? 11 : 4)

/* The counts after the limbs. A NaN counts as both infinities. */
enum { AXF_PLUS_INFINITY, AXF_MINUS_INFINITY, AXF_SKIPPED, AXF_COUNTS };

#define AXF_WORDS(type) (AXF_LIMBS(type) + AXF_COUNTS)

AXF_INLINE int axf_limbs(axf_type type) {
    return AXF_LIMBS(type);
}

AXF_INLINE int axf_words(axf_type type) {
    return AXF_WORDS(type);
}

AXF_INLINE void axf_clear_words(axf_type type, int64_t *words) {
    for (int i = 0; i < axf_words(type); i++) {
        words[i] = 0;
    }
}

/* Bit 0 of limb 0 weighs 2 to this power. */
AXF_INLINE int axf_fixed_unit(axf_type type) {
    if (type == AXF_PRODUCTS) {
        return -68 * 32; /* whole limbs, so that an integer starts at one */
    }
    return axf_is_float(type) ? axf_least_exponent(type == AXF_F64 ? AXF_F64 : AXF_F32) : 0;
}

/* The number of adds that a limb can take between two calls of axf_fixed_carry. */
AXF_INLINE int axf_carry_period(axf_type type) {
    return type == AXF_F16 || type == AXF_F32 ? 128 : 1024;
}

/* Word i is words[i * pitch], so that a GPU can interleave the accumulators of its threads. */
AXF_INLINE void axf_fixed_add_float(axf_type type, int64_t *words, int64_t pitch, uint64_t bits) {
    axf_type format = type == AXF_F64 ? AXF_F64 : AXF_F32;
    int width = axf_fraction_bits(format);
    bool negative = (bits & axf_sign_bit(format)) != 0;
    int field = (int)((bits & axf_infinity_bits(format)) >> width);
    int64_t digits = (int64_t)(bits & (((uint64_t)1 << width) - 1));
    if (field == (int)(axf_infinity_bits(format) >> width)) {
        words[(axf_limbs(type) + AXF_PLUS_INFINITY) * pitch] += digits != 0 || !negative;
        words[(axf_limbs(type) + AXF_MINUS_INFINITY) * pitch] += digits != 0 || negative;
        return;
    }
    int normal = field != 0;
    int position = field - normal;
    digits |= (int64_t)normal << width;
    digits = negative ? -digits : digits;
    int64_t shifted = (int64_t)((uint64_t)digits << (position & 31));
    int64_t *limb = words + (position >> 5) * pitch;
    if (format == AXF_F32) {
        limb[0] += shifted;
    } else {
        limb[0] += axf_low_half(shifted);
        limb[pitch] += digits >> (32 - (position & 31));
    }
}

AXF_INLINE void axf_fixed_add(axf_type type, int64_t *words, int64_t pitch, const void *data,
                              int64_t at) {
    if (type == AXF_F64) {
        axf_fixed_add_float(type, words, pitch, axf_double_bits(axf_load_float(type, data, at)));
    } else if (axf_is_float(type)) {
        axf_fixed_add_float(type, words, pitch, axf_float_bits(axf_load_narrow(type, data, at)));
    } else {
        int64_t x = axf_load_integer(type, data, at);
        words[0] += axf_low_half(x);
        words[pitch] += axf_high_half(type, x);
    }
}

/* Adds the term of an output that lies at this offset, or counts it as skipped. */
AXF_INLINE void axf_fixed_add_term(axf_type type, int64_t *words, int64_t pitch,
                                   const axf_terms *terms, int64_t output, int64_t at) {
    if (axf_is_float(type) && terms->skip_nan &&
        axf_is_nan(type, terms->data, at, axf_partner(terms->paired, output))) {
        words[(axf_limbs(type) + AXF_SKIPPED) * pitch]++;
    } else {
        axf_fixed_add(type, words, pitch, terms->data, at);
    }
}

/* Brings every limb but the last into [-bias, 2^32 - bias). */
AXF_INLINE void axf_fixed_carry_from(int limbs, int64_t *words, int64_t pitch, int64_t bias) {
    int64_t carry = 0;
    for (int i = 0; i < limbs - 1; i++) {
        int64_t biased = words[i * pitch] + carry + bias;
        carry = biased >> 32;
        words[i * pitch] = axf_low_half(biased) - bias;
    }
    words[(limbs - 1) * pitch] += carry;
}

/* Limbs centred on zero leave the upper ones zero whatever the sign, so few need sharing. 2^31
 * accumulators in this form can be added together. */
AXF_INLINE void axf_fixed_carry(axf_type type, int64_t *words, int64_t pitch) {
    axf_fixed_carry_from(axf_limbs(type), words, pitch, (int64_t)1 << 31);
}

/* Turns the limbs into the plain digits of the magnitude. Returns whether the sum was negative. */
AXF_INLINE bool axf_fixed_magnitude(int limbs, int64_t *words) {
    axf_fixed_carry_from(limbs, words, 1, 0);
    bool negative = words[limbs - 1] < 0;
    if (negative) {
        for (int i = 0; i < limbs; i++) {
            words[i] = -words[i];
        }
        axf_fixed_carry_from(limbs, words, 1, 0);
    }
    return negative;
}

/* Rounds a magnitude whose highest limb that is not zero is `top`. */
AXF_INLINE uint64_t axf_fixed_leading(axf_type from, const int64_t *magnitude, int top,
                                      bool negative, axf_type type) {
    int zeros = 31 - ((int)(axf_double_bits((double)magnitude[top]) >> 52) - 1023);
    uint64_t second = top >= 1 ? (uint64_t)magnitude[top - 1] : 0;
    uint64_t third = top >= 2 ? (uint64_t)magnitude[top - 2] << zeros : 0;
    uint64_t digits = ((uint64_t)magnitude[top] << 32 | second) << zeros | third >> 32;
    uint64_t cut = (digits & 1) | (third & 0xffffffff);
    for (int i = top - 3; i >= 0 && cut == 0; i--) {
        cut = (uint64_t)magnitude[i];
    }
    return axf_round_digits(type, negative, digits >> 1 | (cut != 0),
                            32 * (top - 1) - zeros + 1 + axf_fixed_unit(from));
}

/* Rounds magnitude / divisor, by long division a bit at a time until 63 bits are known. */
AXF_INLINE uint64_t axf_fixed_quotient(axf_type from, const int64_t *magnitude, bool negative,
                                       uint64_t divisor, axf_type type) {
    int top = axf_limbs(from) - 1;
    while (top >= 0 && magnitude[top] == 0) {
        top--;
    }
    if (top < 0) {
        return 0;
    }
    if (divisor == 1) {
        return axf_fixed_leading(from, magnitude, top, negative, type);
    }
    uint64_t digits = 0;
    uint64_t remainder = 0;
    int position = 32 * (top + 1);
    while (digits >> 62 == 0) {
        position--;
        uint64_t bit = position < 0 ? 0 : (uint64_t)magnitude[position >> 5] >> (position & 31) & 1;
        remainder = remainder << 1 | bit;
        bool fits = remainder >= divisor;
        remainder -= fits ? divisor : 0;
        digits = digits << 1 | fits;
    }
    for (int i = 0; 32 * i < position; i++) {
        int unused = position - 32 * i < 32 ? position - 32 * i : 32;
        remainder |= (uint64_t)magnitude[i] & (((uint64_t)1 << unused) - 1);
    }
    return axf_round_digits(type, negative, digits | (remainder != 0),
                            position + axf_fixed_unit(from));
}

/* The bits of the correctly rounded total / divisor, using up the accumulator. Returns false if an
 * integer total does not fit the type; the bits are then wrapped. */
AXF_INLINE bool axf_fixed_round(axf_type from, int64_t *words, axf_type type, int64_t divisor,
                                uint64_t *bits) {
    const int64_t *counts = words + axf_limbs(from);
    bool negative = axf_fixed_magnitude(axf_limbs(from), words);
    if (!axf_is_float(type)) {
        int units = -axf_fixed_unit(from) / 32;
        uint64_t size = (uint64_t)words[units + 1] << 32 | (uint64_t)words[units];
        bool fits = (!negative || axf_is_signed(type)) && size - negative <= axf_largest(type);
        for (int i = units + 2; i < axf_limbs(from); i++) {
            fits = fits && words[i] == 0;
        }
        *bits = negative ? 0 - size : size;
        return fits;
    }
    if (divisor <= 0 || (counts[AXF_PLUS_INFINITY] && counts[AXF_MINUS_INFINITY])) {
        *bits = axf_nan_bits(type);
    } else if (counts[AXF_PLUS_INFINITY] || counts[AXF_MINUS_INFINITY]) {
        *bits = axf_infinity_bits(type) | (counts[AXF_MINUS_INFINITY] ? axf_sign_bit(type) : 0);
    } else {
        *bits = axf_fixed_quotient(from, words, negative, (uint64_t)divisor, type);
    }
    return true;
}

/* The same for an output, which it stores. */
AXF_INLINE bool axf_fixed_settle(axf_type from, int64_t *words, const axf_result *result,
                                 int64_t output) {
    int64_t divisor = result->mean ? result->terms - words[axf_limbs(from) + AXF_SKIPPED] : 1;
    uint64_t bits = 0;
    bool fits = axf_fixed_round(from, words, result->type, divisor, &bits);
    axf_store_bits(axf_size(result->type), result->data, axf_offset(&result->place, output), bits);
    return fits;
}

/* The numbering that users know: output o has the logical index first + axf_offset(dims, o). */
typedef struct axf_indices {
    int64_t first;
    axf_dims dims;
} axf_indices;

#endif
