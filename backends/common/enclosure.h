/* The fast path of every sum: carry an enclosure of the true sum, and accept the answer when both
 * of its ends round to the same number. docs/architecture.md explains the method.
 *
 * Everything here assumes rounding to nearest. It selects where it could branch, so that compilers
 * can vectorise it. */
#ifndef AXF_COMMON_ENCLOSURE_H
#define AXF_COMMON_ENCLOSURE_H

#include "backends/common/layout.h"
#include "backends/common/rounding.h"

/* Knuth's two-sum: adds x to sum, and sets error to exactly what the rounding lost. A macro, so
 * that T can be a double or a SIMD vector. */
#define AXF_TWO_SUM(T, sum, x, error)                                                              \
    do {                                                                                           \
        T before_ = (sum);                                                                         \
        T term_ = (x);                                                                             \
        (sum) = before_ + term_;                                                                   \
        T taken_ = (sum)-before_;                                                                  \
        (error) = (before_ - ((sum)-taken_)) + (term_ - taken_);                                   \
    } while (0)

/* Adds x to sum + rest, and to slack the magnitude of what neither could hold. */
#define AXF_CASCADE(T, ABS, sum, rest, slack, x)                                                   \
    do {                                                                                           \
        T first_;                                                                                  \
        T second_;                                                                                 \
        AXF_TWO_SUM(T, sum, x, first_);                                                            \
        AXF_TWO_SUM(T, rest, first_, second_);                                                     \
        (slack) += ABS(second_);                                                                   \
    } while (0)

/* A sum of doubles scaled by this cannot overflow, so it is NaN or infinite just when the true sum
 * is. That tells an infinite term from a passing overflow. */
#define AXF_PROBE_SCALE 0x1p-70

/* Integer halves stay exact in a double, and intervals tight, for this many terms. */
#define AXF_MAX_RUN ((int64_t)1 << 20)

/* The true sum is within 2 * slack of sum + rest; the factor covers the rounding of slack itself.
 * sum is NaN or infinite just when the true sum is. After a passing overflow, slack is NaN.
 * All zeros is the empty sum. */
typedef struct axf_enclosure {
    double sum;
    double rest;
    double slack;
    double skipped; /* a count, as a double so that all four fields vectorise alike */
} axf_enclosure;

/* An array of enclosures is stored field by field, each field `length` doubles long. */
#define AXF_ENCLOSURE_FIELDS 4

AXF_INLINE axf_enclosure axf_get_enclosure(const double *fields, int64_t length, int64_t at) {
    axf_enclosure e = {fields[at], fields[length + at], fields[2 * length + at],
                       fields[3 * length + at]};
    return e;
}

AXF_INLINE void axf_put_enclosure(double *fields, int64_t length, int64_t at, axf_enclosure e) {
    fields[at] = e.sum;
    fields[length + at] = e.rest;
    fields[2 * length + at] = e.slack;
    fields[3 * length + at] = e.skipped;
}

AXF_INLINE axf_enclosure axf_enclose_interval(double low, double high, double skipped) {
    axf_enclosure e = {low, 0.0, high - low, skipped};
    return e;
}

AXF_INLINE axf_enclosure axf_enclose_cascade(axf_enclosure cascade, double probe) {
    double finite = axf_finite(cascade.sum) ? cascade.sum : 0.0;
    cascade.sum = axf_finite(probe) ? finite : probe;
    return cascade;
}

/* The halves of small negative numbers are large and nearly cancel. Left so, rest would soon
 * outgrow a double. */
AXF_INLINE axf_enclosure axf_enclose_halves(double high, double low) {
    axf_enclosure e = {high * 0x1p32, 0.0, 0.0, 0.0};
    AXF_TWO_SUM(double, e.sum, low, e.rest);
    return e;
}

AXF_INLINE axf_enclosure axf_merge(axf_enclosure a, axf_enclosure b) {
    bool ordinary = axf_finite(a.sum) && axf_finite(b.sum);
    double lost;
    AXF_TWO_SUM(double, a.rest, b.rest, lost);
    a.slack += b.slack + fabs(lost);
    AXF_CASCADE(double, fabs, a.sum, a.rest, a.slack, b.sum);
    a.sum = ordinary && !axf_finite(a.sum) ? 0.0 : a.sum;
    a.skipped += b.skipped;
    return a;
}

/* Divides a normalised enclosure by a count. Both remainders are exact, even among subnormals,
 * because the count is an integer; so a quotient that lands on a tie keeps a slack of zero. */
AXF_INLINE axf_enclosure axf_divide(axf_enclosure e, double count) {
    double quotient = e.sum / count;
    double remainder = fma(-quotient, count, e.sum);
    double lost;
    AXF_TWO_SUM(double, remainder, e.rest, lost);
    e.sum = quotient;
    e.rest = remainder / count;
    double left = 2.0 * e.slack + fabs(lost) + fabs(fma(-e.rest, count, remainder));
    e.slack = left == 0.0 ? 0.0 : left / count + 0x1p-1074;
    return e;
}

typedef struct axf_ends {
    double low;
    double high;
} axf_ends;

/* Two doubles such that, if both round to the same bits of the type, so does the true result.
 * terms is below 2^53. */
AXF_INLINE axf_ends axf_ends_of(axf_enclosure e, axf_type type, bool mean, double terms) {
    double count = terms - e.skipped;
    /* Skipped duplicates in a sparse matrix can use up the count while terms remain. */
    bool defined = !mean || count > 0.0;
    bool ordinary = axf_finite(e.sum) && defined;
    double special_value = defined ? e.sum : (double)NAN;

    AXF_TWO_SUM(double, e.sum, e.rest, e.rest);
    if (mean) {
        e = axf_divide(e, count);
    }
    /* Each margin also covers the rounding of the step that applies it. */
    double margin;
    axf_ends ends;
    if (type == AXF_F64) {
        margin = e.slack == 0.0 ? 0.0 : 3.0 * e.slack + fabs(e.rest) * 0x1p-51;
        ends.low = e.sum + (e.rest - margin);
        ends.high = e.sum + (e.rest + margin);
    } else {
        double unknown = e.slack + fabs(e.rest);
        margin = unknown == 0.0 ? 0.0 : 3.0 * unknown + fabs(e.sum) * 0x1p-51;
        ends.low = e.sum - margin;
        ends.high = e.sum + margin;
    }
    /* Adding zero turns -0 into +0. */
    bool known = axf_finite(margin) && axf_finite(e.sum);
    ends.low = !ordinary ? special_value : known ? ends.low + 0.0 : -1.0;
    ends.high = !ordinary ? special_value : known ? ends.high + 0.0 : 1.0;
    return ends;
}

/* A total that does not fit is left in doubt, for the exact path to report. */
AXF_INLINE bool axf_certify_integer(axf_enclosure e, axf_type type, uint64_t *bits) {
    AXF_TWO_SUM(double, e.sum, e.rest, e.rest);
    if (e.slack != 0.0 || e.sum <= -0x1p63 || e.sum >= 0x1p64) {
        return false;
    }
    uint64_t rest = (uint64_t)(int64_t)e.rest;
    if (e.sum < 0.0) {
        *bits = (uint64_t)(int64_t)e.sum + rest;
        return axf_is_signed(type) && ~*bits <= axf_largest(type);
    }
    *bits = (uint64_t)e.sum + rest;
    return *bits <= axf_largest(type);
}

/* The bits of the correctly rounded result, or false if the enclosure does not settle them. */
AXF_INLINE bool axf_certify(axf_enclosure e, axf_type type, bool mean, double terms,
                            uint64_t *bits) {
    if (!axf_is_float(type)) {
        return axf_certify_integer(e, type, bits);
    }
    axf_ends ends = axf_ends_of(e, type, mean, terms);
    *bits = axf_round_double(type, ends.low);
    return *bits == axf_round_double(type, ends.high);
}

/* A short cut for float32 and float64: most short sums lose nothing, and then need only one
 * rounding. It serves a plain sum into the terms' own type, along one axis. */
AXF_INLINE bool axf_is_plain_sum(const axf_result *result, axf_type terms) {
    return (terms == AXF_F32 || terms == AXF_F64) && result->type == terms && !result->mean &&
           !result->doubt_all && result->place.rank == 1;
}

AXF_INLINE bool axf_store_if_exact(axf_type type, axf_enclosure e, void *data, int64_t at) {
    if (e.slack != 0.0 || e.skipped != 0.0 || (type == AXF_F32 && e.rest != 0.0)) {
        return false;
    }
    if (type == AXF_F32) {
        ((float *)data)[at] = (float)(e.sum + 0.0);
    } else {
        ((double *)data)[at] = e.sum + e.rest;
    }
    return true;
}

/* Stores an output if its enclosure settles it. */
AXF_INLINE bool axf_settle(const axf_result *result, int64_t output, axf_enclosure e) {
    uint64_t bits = 0;
    if (result->doubt_all ||
        !axf_certify(e, result->type, result->mean, (double)result->terms, &bits)) {
        return false;
    }
    axf_store_bits(axf_size(result->type), result->data, axf_offset(&result->place, output), bits);
    return true;
}

#endif
