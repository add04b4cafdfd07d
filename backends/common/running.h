/* The running sum of a scan: an enclosure as in enclosure.h that is rounded after every term, or
 * for an integer result a sum that wraps. It selects where it could branch, so that compilers can
 * vectorise it. */
#ifndef AXF_COMMON_RUNNING_H
#define AXF_COMMON_RUNNING_H

#include "backends/common/enclosure.h"

typedef enum axf_scan_method {
    /* Integer results. Up to the first prefix that does not fit, 64 bits hold them all, and what
     * comes after it has a higher index. */
    AXF_WRAPPING,
    /* float16 or float32 on both sides. A double cannot overflow, and has digits to spare. */
    AXF_ONE_STAGE,
    AXF_TWO_STAGES
} axf_scan_method;

/* Passed by value, so that constants in it specialise the code. */
typedef struct axf_scan_types {
    axf_scan_method method;
    axf_type terms;
    axf_type result;
} axf_scan_types;

AXF_INLINE axf_scan_types axf_scan_types_of(axf_type terms, axf_type result) {
    bool narrow = axf_is_float(terms) && terms != AXF_F64 && result != AXF_F64;
    axf_scan_method method = narrow ? AXF_ONE_STAGE : AXF_TWO_STAGES;
    axf_scan_types types = {axf_is_float(result) ? method : AXF_WRAPPING, terms, result};
    return types;
}

/* The true sum is within 2 * slack of sum + rest. A passing overflow leaves rest NaN. Fields that a
 * method does not use are optimised away. All zeros is the empty sum. */
typedef struct axf_running {
    double sum;
    double rest;
    double slack;
    double probe; /* the terms times AXF_PROBE_SCALE */
    uint64_t whole;
} axf_running;

AXF_INLINE axf_running axf_no_terms(void) {
    axf_running none = {0.0, 0.0, 0.0, 0.0, 0};
    return none;
}

/* The 8-byte words that it takes in a table. */
AXF_INLINE int axf_running_words(axf_scan_method method) {
    return method == AXF_WRAPPING ? 1 : 4;
}

/* A NULL table holds empty sums. */
AXF_INLINE axf_running axf_get_running(axf_scan_method method, const void *table, int64_t at) {
    axf_running r = axf_no_terms();
    if (table && method == AXF_WRAPPING) {
        r.whole = ((const uint64_t *)table)[at];
    } else if (table) {
        const double *fields = (const double *)table + 4 * at;
        r.sum = fields[0];
        r.rest = fields[1];
        r.slack = fields[2];
        r.probe = fields[3];
    }
    return r;
}

/* Moves what it can from rest to sum, so that rest does not grow along a line. */
AXF_INLINE void axf_put_running(axf_scan_method method, void *table, int64_t at, axf_running r) {
    if (method == AXF_WRAPPING) {
        ((uint64_t *)table)[at] = r.whole;
        return;
    }
    if (axf_finite(r.sum)) {
        AXF_TWO_SUM(double, r.sum, r.rest, r.rest);
    }
    double *fields = (double *)table + 4 * at;
    fields[0] = r.sum;
    fields[1] = r.rest;
    fields[2] = r.slack;
    fields[3] = r.probe;
}

/* a * b + c, for bounds and probes, which may be fused or not. */
AXF_INLINE double axf_scale_and_add(double a, double b, double c) {
#if defined(__CUDA_ARCH__) || defined(FP_FAST_FMA)
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

AXF_INLINE void axf_run_on(axf_scan_method method, axf_running *r, double x) {
    if (method == AXF_ONE_STAGE) {
        double lost;
        AXF_TWO_SUM(double, r->sum, x, lost);
        r->rest += lost;
        r->slack = axf_scale_and_add(fabs(r->rest), 0x1p-53, r->slack);
    } else {
        AXF_CASCADE(double, fabs, r->sum, r->rest, r->slack, x);
        r->probe = axf_scale_and_add(x, AXF_PROBE_SCALE, r->probe);
    }
}

/* Returns false if an integer sum that fitted the result's type no longer does. */
AXF_INLINE bool axf_add_integer(axf_scan_types types, axf_running *r, int64_t x) {
    if (types.method != AXF_WRAPPING) {
        axf_run_on(types.method, r, (double)axf_high_half(types.terms, x) * 0x1p32);
        axf_run_on(types.method, r, (double)axf_low_half(x));
        return true;
    }
    /* Counted from the type's least value, a sum fits if it has not wrapped and is in range. */
    uint64_t bias = axf_is_signed(types.result) ? axf_largest(types.result) + 1 : 0;
    uint64_t before = r->whole + bias;
    uint64_t after = before + (uint64_t)x;
    r->whole += (uint64_t)x;
    bool negative = axf_is_signed(types.terms) && x < 0;
    return ((after < before) == negative) & (after <= axf_largest(types.result) + bias);
}

/* The same for a term of any type. */
AXF_INLINE bool axf_add_term(axf_scan_types types, axf_running *r, const void *data, int64_t at) {
    if (!axf_is_float(types.terms)) {
        return axf_add_integer(types, r, axf_load_integer(types.terms, data, at));
    }
    axf_run_on(types.method, r, axf_load_float(types.terms, data, at));
    return true;
}

/* The same for one that axf_load_bits has fetched. */
AXF_INLINE bool axf_add_bits(axf_scan_types types, axf_running *r, uint64_t bits) {
    if (!axf_is_float(types.terms)) {
        int unused = axf_is_signed(types.terms) ? 64 - 8 * axf_size(types.terms) : 0;
        int64_t x = (int64_t)(bits << unused) >> unused;
        return axf_add_integer(types, r, types.terms == AXF_BOOL ? x != 0 : x);
    }
    axf_run_on(types.method, r,
               types.terms == AXF_F64   ? axf_bits_double(bits)
               : types.terms == AXF_F32 ? (double)axf_bits_float((uint32_t)bits)
                                        : (double)axf_half_to_float((uint16_t)bits));
    return true;
}

AXF_INLINE axf_running axf_join(axf_scan_method method, axf_running a, axf_running b) {
    if (method == AXF_WRAPPING) {
        a.whole += b.whole;
        return a;
    }
    double lost;
    AXF_TWO_SUM(double, a.rest, b.rest, lost);
    a.slack += b.slack + fabs(lost);
    AXF_CASCADE(double, fabs, a.sum, a.rest, a.slack, b.sum);
    a.probe += b.probe;
    return a;
}

/* A double that rounds to any narrower type as high + low does: the sum if it is exact, and else
 * the odd one of its two neighbours. NaN after an overflow. */
AXF_INLINE double axf_round_to_odd(double high, double low) {
    double lost;
    AXF_TWO_SUM(double, high, low, lost);
    uint64_t bits = axf_double_bits(high);
    bits = lost == 0.0 ? bits : (bits - ((lost < 0.0) != (high < 0.0))) | 1;
    return axf_finite(lost) ? axf_bits_double(bits) : (double)NAN;
}

/* The bits of the correctly rounded prefix, or false if the enclosure does not settle them. */
AXF_INLINE bool axf_round_running(axf_scan_types types, axf_running r, uint64_t *bits) {
    if (types.method == AXF_WRAPPING) {
        *bits = r.whole;
        return true;
    }
    double probe = types.method == AXF_ONE_STAGE ? r.sum : r.probe;
    bool special = !axf_finite(probe);
    /* The margin also covers the rounding of the step that applies it. */
    double margin = r.slack == 0.0 ? 0.0 : axf_scale_and_add(fabs(r.rest), 0x1p-51, 3.0 * r.slack);
    if (types.result == AXF_F64) {
        double low = r.sum + (r.rest - margin);
        double high = r.sum + (r.rest + margin);
        *bits = axf_round_double(AXF_F64, special ? probe : low);
        return special | (low == high);
    }
    double low = axf_round_to_odd(r.sum, r.rest - margin);
    double high = axf_round_to_odd(r.sum, r.rest + margin);
    *bits = axf_round_double(types.result, special ? probe : low);
    return special || (low <= high && *bits == axf_round_double(types.result, high));
}

/* The same just after a term was added, with a short cut for float32 on both sides that leaves
 * about one prefix in 10^8 more in doubt. */
AXF_INLINE bool axf_round_quickly(axf_scan_types types, axf_running r, uint64_t *bits) {
    if (types.terms != AXF_F32 || types.result != AXF_F32) {
        return axf_round_running(types, r, bits);
    }
    /* slack is zero if nothing was ever lost, and NaN if the sum is not finite. */
    uint64_t inexact = r.slack > 0.0 ? UINT64_MAX : 0;
    double middle = r.sum + axf_bits_double(axf_double_bits(r.rest) & inexact);
    double margin = axf_scale_and_add(fabs(middle), 0x1p-51, 3.0 * r.slack);
    margin = axf_bits_double(axf_double_bits(margin) & inexact);
    float low = (float)(middle - margin);
    float high = (float)(middle + margin);
    /* No sum of float32 lies between the zeros, and the upper end has the right one. */
    *bits = high != high ? (uint32_t)axf_nan_bits(AXF_F32) : axf_float_bits(high);
    return !(low < high);
}

#endif
