/* How the planner tells a kernel where the factors of many sums of products are. */
#ifndef AXF_COMMON_FACTORS_H
#define AXF_COMMON_FACTORS_H

#include "backends/common/fixed.h"

/* The element for term t of column c is at axf_offset(kept, c) + axf_offset(reduced, t). Offsets
 * count real numbers, and strides may be negative. */
typedef struct axf_factors {
    const void *data;
    axf_type type;
    int parts;
    axf_dims kept;
    axf_dims reduced;
} axf_factors;

/* The maps of a and b have the same extents, in the order that suits a. A column has `parts`
 * outputs; with two complex factors and one part, that is the real one. */
typedef struct axf_products {
    axf_factors a;
    axf_factors b;
    int parts;
    unsigned negated; /* bit 2 * part + k, for the products that are subtracted */
    bool precise;     /* enclosures must be far tighter than a float32 result needs */
    int64_t columns;  /* at least 1 */
    int64_t terms;    /* of each column; at least 1 */
} axf_products;

/* Each part of a term is the sum of one product, k = 0, or for two complex factors of two. These
 * say whether product k takes the imaginary part of a, and of b. */
AXF_INLINE bool axf_takes_imaginary_a(int a_parts, int part, int k) {
    return a_parts == 2 && part != k;
}

AXF_INLINE bool axf_takes_imaginary_b(int a_parts, int b_parts, int part, int k) {
    return b_parts == 2 && (a_parts == 2 ? k : part) != 0;
}

/* Whether a float32 holds every number of the type, so that products are exact doubles. */
AXF_INLINE bool axf_fits_float(axf_type type) {
    return axf_size(type) <= 2 || type == AXF_F32;
}

/* The type of the fixed-point accumulator. Only AXF_PRODUCTS can give an integer. */
AXF_INLINE axf_type axf_accumulator_for(axf_type a, axf_type b) {
    return axf_fits_float(a) && axf_fits_float(b) && axf_is_float(a > b ? a : b) ? AXF_F64
                                                                                 : AXF_PRODUCTS;
}

/* One operand as the terms of a sum, so that it can be walked as they would be. */
AXF_INLINE axf_terms axf_as_terms(const axf_products *products, const axf_factors *x) {
    axf_terms terms = {x->data,           x->type,         false,   false,
                       products->columns, products->terms, x->kept, x->reduced};
    return terms;
}

#endif
