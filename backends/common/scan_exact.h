/* The fallback of scan.h, with a fixed-point accumulator for each piece of a batch of lines. Their
 * words add as integers, so scan_fold and scan_spread serve them too. Item segment * lines + line
 * is a piece of the batch. */
#ifndef AXF_COMMON_SCAN_EXACT_H
#define AXF_COMMON_SCAN_EXACT_H

#include "backends/common/fixed.h"
#include "backends/common/scan.h"

typedef struct axf_scan_exact_job {
    axf_scan_job scan;
    int64_t first_line;
    int64_t lines;
    int64_t *words;   /* for each item */
    bool from_zero;   /* they are room to work in, and hold no sums yet */
    int64_t *carries; /* takes the sum at the end of each line of the batch, or is NULL */
    bool only_carry;  /* the prefixes are stored already */
    bool doubt_all;   /* trust no enclosure */
} axf_scan_exact_job;
typedef axf_scan_exact_job axf_scan_exact_totals_job;

AXF_INLINE axf_piece axf_find_exact_piece(const axf_scan_exact_job *job, int64_t item) {
    return axf_piece_at(&job->scan, job->first_line + item % job->lines, item / job->lines);
}

/* Adds elements [first, stop) of a piece. Its carries are passed on before and after. */
AXF_INLINE void axf_add_exactly(const axf_scan_job *job, axf_piece piece, int64_t first,
                                int64_t stop, int64_t *words) {
    axf_type type = job->types.terms;
    while (first < stop) {
        int64_t pause = axf_min(first + axf_carry_period(type), stop);
        for (; first < pause; first++) {
            axf_fixed_add(type, words, 1, job->source, piece.from + first * job->from.step);
        }
        axf_fixed_carry(type, words, 1);
    }
}

AXF_INLINE void axf_scan_exact_totals(const axf_scan_exact_job *job, int64_t begin, int64_t end) {
    axf_type type = job->scan.types.terms;
    for (int64_t item = begin; item < end; item++) {
        axf_piece piece = axf_find_exact_piece(job, item);
        int64_t *words = job->words + item * axf_words(type);
        axf_clear_words(type, words);
        axf_add_exactly(&job->scan, piece, 0, piece.count, words);
    }
}

/* Infinite beyond the doubles. */
AXF_INLINE double axf_power_of_two(int exponent) {
    uint64_t bits = exponent < -1022 ? (uint64_t)1 << (exponent + 1074)
                                     : (uint64_t)axf_min(exponent + 1023, 2047) << 52;
    return axf_bits_double(bits);
}

/* The enclosure of an accumulator whose carries are passed on, from its five highest limbs. */
AXF_INLINE axf_running axf_enclose_words(axf_type type, const int64_t *words) {
    const int64_t *counts = words + axf_limbs(type);
    axf_running r = axf_no_terms();
    int taken = 0;
    for (int i = axf_limbs(type) - 1; i >= 0 && taken <= 5; i--) {
        if (words[i] != 0) {
            double limb =
                fma((double)words[i], axf_power_of_two(32 * i + axf_fixed_unit(type)), 0.0);
            if (taken++ < 5) {
                AXF_CASCADE(double, fabs, r.sum, r.rest, r.slack, limb);
            } else {
                r.slack += fabs(limb); /* the lower ones together are less than this one */
            }
        }
    }
    if (counts[AXF_PLUS_INFINITY] || counts[AXF_MINUS_INFINITY]) {
        r.probe = (counts[AXF_PLUS_INFINITY] ? (double)INFINITY : 0.0) -
                  (counts[AXF_MINUS_INFINITY] ? (double)INFINITY : 0.0);
        r.sum = r.probe;
    }
    return r;
}

/* Rounds an accumulator and keeps its value. r is its enclosure. */
AXF_INLINE uint64_t axf_round_words(axf_scan_types types, int64_t *words, axf_running r) {
    if (!axf_finite(r.probe)) {
        return axf_round_double(types.result, r.probe);
    }
    int limbs = axf_limbs(types.terms);
    bool negative = axf_fixed_magnitude(limbs, words);
    uint64_t bits = axf_fixed_quotient(types.terms, words, negative, 1, types.result);
    for (int i = 0; negative && i < limbs; i++) {
        words[i] = -words[i];
    }
    axf_fixed_carry(types.terms, words, 1);
    return bits;
}

/* An enclosure leads, and the accumulator catches up with it at each doubt and gives it a fresh
 * start. Returns how many elements the accumulator has taken. */
AXF_INLINE int64_t axf_redo_piece(const axf_scan_exact_job *job, axf_piece piece, int64_t *words) {
    const axf_scan_job *scan = &job->scan;
    axf_scan_types types = scan->types;
    axf_running r = axf_enclose_words(types.terms, words);
    int64_t taken = 0;
    int64_t recomputed = 0;
    for (int64_t i = 0; i < piece.count; i++) {
        uint64_t bits = 0;
        axf_add_term(types, &r, scan->source, piece.from + i * scan->from.step);
        if (job->doubt_all || !axf_round_running(types, r, &bits)) {
            axf_add_exactly(scan, piece, taken, i + 1, words);
            taken = i + 1;
            r = axf_enclose_words(types.terms, words);
            if (job->doubt_all || !axf_round_running(types, r, &bits)) {
                bits = axf_round_words(types, words, r);
            }
            recomputed++;
        }
        axf_store_bits(axf_size(types.result), scan->target, piece.to + i * scan->to.step, bits);
    }
    axf_store_leading_zero(types, scan, piece);
    if (recomputed) {
        axf_atomic_add(scan->tallies + AXF_SCAN_RECOMPUTED, recomputed);
    }
    return taken;
}

AXF_INLINE void axf_scan_exact(const axf_scan_exact_job *job, int64_t begin, int64_t end) {
    const axf_scan_job *scan = &job->scan;
    axf_type type = scan->types.terms;
    for (int64_t item = begin; item < end; item++) {
        axf_piece piece = axf_find_exact_piece(job, item);
        bool redo = !job->only_carry && (job->doubt_all || scan->doubts[piece.number]);
        bool carry = job->carries && axf_ends_line(scan, piece);
        if (!redo && !carry) {
            continue;
        }
        int64_t *words = job->words + item * axf_words(type);
        if (job->from_zero) {
            axf_clear_words(type, words);
        }
        axf_fixed_carry(type, words, 1);
        int64_t taken = redo ? axf_redo_piece(job, piece, words) : 0;
        if (carry) {
            axf_add_exactly(scan, piece, taken, piece.count, words);
            int64_t *kept = job->carries + (piece.line - job->first_line) * axf_words(type);
            for (int i = 0; i < axf_words(type); i++) {
                kept[i] = words[i];
            }
            axf_put_running(scan->types.method, scan->ends, piece.line,
                            axf_enclose_words(type, words));
        }
    }
}

#endif
