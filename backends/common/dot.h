/* Adding the product of two elements, real or complex: to lanes, or to fixed point. */
#ifndef AXF_COMMON_DOT_H
#define AXF_COMMON_DOT_H

#include "backends/common/factors.h"
#include "backends/common/lane.h"
#include "backends/common/terms.h"

/* How a lane adds. The first two are for products that are exact doubles. */
typedef enum axf_dot_method {
    AXF_DOT_QUICK, /* as it adds float32 */
    AXF_DOT_FINE,  /* in a cascade */
    AXF_DOT_WIDE   /* in a cascade that also takes each product's rounding error */
} axf_dot_method;

AXF_INLINE axf_dot_method axf_dot_method_of(const axf_products *products) {
    if (!axf_fits_float(products->a.type) || !axf_fits_float(products->b.type)) {
        return AXF_DOT_WIDE;
    }
    return products->precise ? AXF_DOT_FINE : AXF_DOT_QUICK;
}

/* What a walk may know at compile time. */
typedef struct axf_dot_kind {
    axf_type a_type;
    axf_type b_type;
    int a_parts;
    int b_parts;
    int parts;
} axf_dot_kind;

AXF_INLINE axf_dot_kind axf_any_dot(const axf_products *p) {
    axf_dot_kind kind = {p->a.type, p->b.type, p->a.parts, p->b.parts, p->parts};
    return kind;
}

/* The kind with two factors of this type and number of parts, and whether the products are such. */
AXF_INLINE axf_dot_kind axf_like_dot(const axf_products *p, axf_type type, int parts) {
    axf_dot_kind kind = {type, type, parts, parts, parts == 1 ? 1 : p->parts};
    return kind;
}

AXF_INLINE bool axf_is_like_dot(const axf_products *p, axf_type type, int parts) {
    return p->a.type == type && p->b.type == type && p->a.parts == parts && p->b.parts == parts;
}

typedef struct axf_number {
    axf_factor real;
    axf_factor imaginary;
} axf_number;

AXF_INLINE axf_number axf_load_number(axf_type type, int parts, const void *data, int64_t at) {
    axf_number x = {axf_load_factor(type, data, at), {0.0, 0.0}};
    if (parts == 2) {
        x.imaginary.high = axf_load_float(type, data, at + 1);
    }
    return x;
}

typedef struct axf_factor_pair {
    axf_factor a;
    axf_factor b;
} axf_factor_pair;

/* Product k of one part of a term, with its sign. */
AXF_INLINE axf_factor_pair axf_pair_of(axf_dot_kind kind, unsigned negated, axf_number a,
                                       axf_number b, int part, int k) {
    bool from_a = axf_takes_imaginary_a(kind.a_parts, part, k);
    bool from_b = axf_takes_imaginary_b(kind.a_parts, kind.b_parts, part, k);
    axf_factor_pair pair = {{from_a ? a.imaginary.high : a.real.high, a.real.low},
                            {from_b ? b.imaginary.high : b.real.high, b.real.low}};
    if (kind.a_parts + kind.b_parts > 2 && part + k > 0 && (negated >> (2 * part + k) & 1)) {
        pair.b.high = -pair.b.high;
        pair.b.low = -pair.b.low;
    }
    return pair;
}

/* ---- The fast path --------------------------------------------------------------------------- */

AXF_INLINE void axf_lane_add_product(axf_dot_method method, axf_lane *lane, double a, double b) {
    if (method == AXF_DOT_WIDE) {
        double product;
        AXF_CASCADE_PRODUCT(double, fabs, fma, lane->sum, lane->rest, lane->slack, a, b, product);
        if (fabs(product) < AXF_TINY_PRODUCT) {
            lane->slack += a != 0.0 && b != 0.0 ? DBL_MIN : 0.0;
        } else if (!axf_finite(product)) {
            lane->probe += axf_probe_product(a, b);
        }
    } else if (method == AXF_DOT_FINE) {
        AXF_CASCADE(double, fabs, lane->sum, lane->rest, lane->slack, fma(a, b, 0.0));
    } else {
#ifdef __CUDA_ARCH__
        lane->sum = __fma_rd(a, b, lane->sum);
        lane->rest = __fma_ru(a, b, lane->rest);
#else
        axf_lane_add_float(AXF_F32, lane, fma(a, b, 0.0));
#endif
    }
}

AXF_INLINE void axf_lane_add_pair(axf_dot_method method, axf_lane *lane, axf_factor_pair pair) {
    axf_lane_add_product(method, lane, pair.a.high, pair.b.high);
    if (axf_has_low_parts(pair.a, pair.b)) {
        for (int i = 1; i < 4; i++) {
            axf_lane_add_product(method, lane, i & 1 ? pair.a.low : pair.a.high,
                                 i & 2 ? pair.b.low : pair.b.high);
        }
    }
}

/* Adds one part of a times b. Its two products go to one lane, one after the other, so that those
 * of a norm's imaginary part cancel exactly. */
AXF_INLINE void axf_lane_add_part(axf_dot_method method, axf_dot_kind kind, unsigned negated,
                                  axf_lane *lane, axf_number a, axf_number b, int part) {
    axf_lane_add_pair(method, lane, axf_pair_of(kind, negated, a, b, part, 0));
    if (kind.a_parts + kind.b_parts == 4) {
        axf_factor_pair second = axf_pair_of(kind, negated, a, b, part, 1);
        axf_lane_add_product(method, lane, second.a.high, second.b.high);
    }
}

/* Nearly every product widens an interval, so this is four times as tight as axf_enclose_interval:
 * about the middle, with twice the slack just over half the width. */
AXF_INLINE axf_enclosure axf_enclose_middle(double low, double high) {
    double width = high - low;
    axf_enclosure e = {low, 0.5 * width, 0.26 * width, 0.0};
    return e;
}

AXF_INLINE axf_enclosure axf_enclose_products(axf_dot_method method, const axf_lane *lane) {
#ifdef __CUDA_ARCH__
    if (method == AXF_DOT_QUICK) {
        return axf_enclose_middle(lane->sum, lane->rest);
    }
#endif
    axf_enclosure e = {lane->sum, lane->rest, lane->slack, 0.0};
    return method == AXF_DOT_WIDE ? axf_enclose_cascade(e, lane->probe) : e;
}

/* ---- The fallback ---------------------------------------------------------------------------- */

/* The calls of axf_fixed_add_part between two of axf_fixed_carry. */
AXF_INLINE int axf_dot_carry_period(axf_dot_kind kind) {
    if (axf_accumulator_for(kind.a_type, kind.b_type) == AXF_F64) {
        return axf_carry_period(AXF_F64) / 2;
    }
    bool halved = !axf_fits_double(kind.a_type) && !axf_fits_double(kind.b_type);
    return AXF_PRODUCT_CARRY_PERIOD / (halved ? 4 : 2);
}

AXF_INLINE void axf_fixed_add_part(axf_dot_kind kind, unsigned negated, int64_t *words,
                                   int64_t pitch, axf_number a, axf_number b, int part) {
    for (int k = 0; k < (kind.a_parts + kind.b_parts) / 2; k++) {
        axf_factor_pair pair = axf_pair_of(kind, negated, a, b, part, k);
        if (axf_accumulator_for(kind.a_type, kind.b_type) == AXF_F64) {
            axf_fixed_add_float(AXF_F64, words, pitch, axf_double_bits(pair.a.high * pair.b.high));
            continue;
        }
        for (int i = 0; i < (axf_has_low_parts(pair.a, pair.b) ? 4 : 1); i++) {
            axf_fixed_add_product(words, pitch, i & 1 ? pair.a.low : pair.a.high,
                                  i & 2 ? pair.b.low : pair.b.high);
        }
    }
}

#endif
