/* Sums of exact products: the fast enclosure, and the fixed-point fallback. */
#ifndef AXF_COMMON_TERMS_H
#define AXF_COMMON_TERMS_H

#include "backends/common/enclosure.h"
#include "backends/common/fixed.h"

/* The error of a rounded product is itself a double, unless the product is smaller than this. */
#define AXF_TINY_PRODUCT 0x1p-968

/* Adds a * b to a cascade, exactly unless it is tiny. The product is an fma so that no assembler
 * can fuse it into the sum. */
#define AXF_CASCADE_PRODUCT(T, ABS, FMA, sum, rest, slack, a, b, product)                          \
    do {                                                                                           \
        T lost_;                                                                                   \
        T none_ = {0};                                                                             \
        (product) = FMA(a, b, none_);                                                              \
        AXF_CASCADE(T, ABS, sum, rest, slack, product);                                            \
        AXF_TWO_SUM(T, rest, FMA(a, b, -(product)), lost_);                                        \
        (slack) += ABS(lost_);                                                                     \
    } while (0)

AXF_INLINE void axf_add_product(axf_enclosure *e, double a, double b) {
    double product;
    AXF_CASCADE_PRODUCT(double, fabs, fma, e->sum, e->rest, e->slack, a, b, product);
    if (fabs(product) < AXF_TINY_PRODUCT && a != 0.0 && b != 0.0) {
        e->slack += DBL_MIN;
    }
}

/* Products whose sum is NaN or infinite just when the true sum is; see axf_enclose_cascade. */
AXF_INLINE double axf_probe_product(double a, double b) {
    return axf_finite(a) && axf_finite(b) ? 0.0 : a * b;
}

/* A number of any type as two doubles. low is zero but for an integer that no double holds. */
typedef struct axf_factor {
    double high;
    double low;
} axf_factor;

AXF_INLINE bool axf_fits_double(axf_type type) {
    return type != AXF_I64 && type != AXF_U64;
}

AXF_INLINE axf_factor axf_load_factor(axf_type type, const void *data, int64_t at) {
    axf_factor factor = {0.0, 0.0};
    if (axf_is_float(type)) {
        factor.high = axf_load_float(type, data, at);
        return factor;
    }
    int64_t x = axf_load_integer(type, data, at);
    int64_t top = axf_high_half(type, x) >> 21;
    int64_t low = top == 0 || top == -1 ? 0 : x & 2047;
    factor.high = type == AXF_U64 ? (double)(uint64_t)(x - low) : (double)(x - low);
    factor.low = (double)low;
    return factor;
}

/* Whether the low parts count. Beside an infinity they must not, as they may be zero. */
AXF_INLINE bool axf_has_low_parts(axf_factor a, axf_factor b) {
    return (a.low != 0.0 || b.low != 0.0) && axf_finite(a.high) && axf_finite(b.high);
}

/* The calls of axf_fixed_add_product between two of axf_fixed_carry. Each adds less than 2^55 to a
 * word. */
#define AXF_PRODUCT_CARRY_PERIOD 256

AXF_INLINE void axf_fixed_add_digits(int64_t *words, int64_t pitch, int position, int64_t digits) {
    words[(position >> 5) * pitch] += axf_low_half((int64_t)((uint64_t)digits << (position & 31)));
    words[((position >> 5) + 1) * pitch] += digits >> (32 - (position & 31));
}

/* A finite x is digits * 2^exponent, less its sign. */
AXF_INLINE int64_t axf_digits_of(double x, int *exponent) {
    uint64_t bits = axf_double_bits(x);
    int field = (int)(bits >> 52 & 0x7ff);
    *exponent = field - (field != 0) + axf_least_exponent(AXF_F64);
    return (int64_t)(bits << 12 >> 12) | (int64_t)(field != 0) << 52;
}

/* words is an accumulator of the type AXF_PRODUCTS, with word i at words[i * pitch]. */
AXF_INLINE void axf_fixed_add_product(int64_t *words, int64_t pitch, double a, double b) {
    double special = axf_probe_product(a, b);
    if (special != 0.0) {
        words[(axf_limbs(AXF_PRODUCTS) + AXF_PLUS_INFINITY) * pitch] += !(special < 0.0);
        words[(axf_limbs(AXF_PRODUCTS) + AXF_MINUS_INFINITY) * pitch] += !(special > 0.0);
        return;
    }
    int a_exponent;
    int b_exponent;
    int64_t a_digits = axf_digits_of(a, &a_exponent);
    int64_t b_digits = axf_digits_of(b, &b_exponent);
    int position = a_exponent + b_exponent - axf_fixed_unit(AXF_PRODUCTS);
    /* Halves of 27 bits, whose products fit a word. */
    int64_t sign = (a < 0.0) != (b < 0.0) ? -1 : 1;
    int64_t a_low = sign * (a_digits & 0x7ffffff);
    int64_t a_high = sign * (a_digits >> 27);
    int64_t b_low = b_digits & 0x7ffffff;
    int64_t b_high = b_digits >> 27;
    axf_fixed_add_digits(words, pitch, position, a_low * b_low);
    axf_fixed_add_digits(words, pitch, position + 27, a_low * b_high + a_high * b_low);
    axf_fixed_add_digits(words, pitch, position + 54, a_high * b_high);
}

#endif
