/* Inclusive prefix sums of many lines. Each line is cut into segments, and a segment of one line is
 * a piece. scan_totals sums the pieces, scan_fold and scan_spread turn those totals into the sum
 * before each piece, and scan_prefixes runs on from there. Tables have an entry for each piece. */
#ifndef AXF_COMMON_SCAN_H
#define AXF_COMMON_SCAN_H

#include "backends/common/bits.h"
#include "backends/common/running.h"

enum { AXF_SCAN_DOUBTED, AXF_SCAN_OVERFLOW, AXF_SCAN_RECOMPUTED, AXF_SCAN_TALLIES };

/* Element i of line l is at axf_offset(lines, l) + i * step. */
typedef struct axf_line_map {
    int64_t step;
    axf_dims lines;
} axf_line_map;

typedef struct axf_scan_job {
    axf_scan_types types;
    const void *source;
    void *target;
    bool leading_zero; /* element -1 of each line of the target is set to zero */
    int64_t lines;
    int64_t length;   /* may be 0 */
    int64_t span;     /* of a segment; the last may be shorter */
    int64_t segments; /* piece segment * lines + line is the one of that line */
    int64_t bundle;   /* pieces in an item */

    void *starts;    /* running sums; NULL if every piece starts from zero */
    void *ends;      /* takes the running sum at the end of each line, or is NULL */
    uint8_t *doubts; /* whether a piece has a prefix that its enclosure does not settle */
    int64_t *tallies;

    axf_line_map from;
    axf_line_map to;
    axf_line_map index; /* the numbering that users know, from first_index */
    int64_t first_index;
} axf_scan_job;
typedef axf_scan_job axf_scan_totals_job;
typedef axf_scan_job axf_scan_prefixes_job;

/* Whether enough neighbouring lines lie closer together than the terms of one. */
AXF_INLINE bool axf_scans_across(const axf_scan_job *job) {
    int64_t step = job->from.step < 0 ? -job->from.step : job->from.step;
    return job->from.lines.extent[0] >= 8 && (job->from.lines.stride[0] < step || job->length < 2);
}

typedef struct axf_piece {
    int64_t number;
    int64_t line;
    int64_t first; /* of its elements in the line */
    int64_t count;
    int64_t from; /* the offsets of that one */
    int64_t to;
} axf_piece;

AXF_INLINE axf_piece axf_piece_at(const axf_scan_job *job, int64_t line, int64_t segment) {
    int64_t first = segment * job->span;
    axf_piece piece = {segment * job->lines + line,
                       line,
                       first,
                       axf_min(job->span, job->length - first),
                       axf_offset(&job->from.lines, line) + first * job->from.step,
                       axf_offset(&job->to.lines, line) + first * job->to.step};
    return piece;
}

AXF_INLINE axf_piece axf_find_piece(const axf_scan_job *job, int64_t number) {
    int64_t segment = number < job->lines ? 0 : number / job->lines;
    return axf_piece_at(job, number - segment * job->lines, segment);
}

/* The first piece of an item, or the number of pieces. */
AXF_INLINE int64_t axf_first_piece(const axf_scan_job *job, int64_t item) {
    return axf_min(item * job->bundle, job->lines * job->segments);
}

AXF_INLINE bool axf_ends_line(const axf_scan_job *job, axf_piece piece) {
    return piece.first + piece.count == job->length;
}

AXF_INLINE void axf_store_leading_zero(axf_scan_types types, const axf_scan_job *job,
                                       axf_piece piece) {
    if (job->leading_zero && piece.first == 0) {
        axf_store_bits(axf_size(types.result), job->target, piece.to - job->to.step, 0);
    }
}

/* What is left to do when a piece's prefixes are stored. fault is the first that was in doubt or
 * did not fit, or negative. */
AXF_INLINE void axf_finish_piece(axf_scan_types types, const axf_scan_job *job, axf_piece piece,
                                 axf_running end, int64_t fault) {
    axf_store_leading_zero(types, job, piece);
    if (job->ends && axf_ends_line(job, piece)) {
        axf_put_running(types.method, job->ends, piece.line, end);
    }
    if (types.method != AXF_WRAPPING) {
        job->doubts[piece.number] = fault >= 0;
        if (fault >= 0) {
            axf_atomic_max(job->tallies + AXF_SCAN_DOUBTED, 1);
        }
    } else if (fault >= 0) {
        axf_atomic_min(job->tallies + AXF_SCAN_OVERFLOW,
                       job->first_index + axf_offset(&job->index.lines, piece.line) +
                           (piece.first + fault) * job->index.step);
    }
}

AXF_INLINE void axf_total_of_piece(axf_scan_types types, const axf_scan_job *job, axf_piece piece) {
    axf_running r = axf_no_terms();
    for (int64_t i = 0; i < piece.count; i++) {
        axf_add_term(types, &r, job->source, piece.from + i * job->from.step);
    }
    axf_put_running(types.method, job->starts, piece.number, r);
}

AXF_INLINE void axf_prefixes_of_piece(axf_scan_types types, const axf_scan_job *job,
                                      axf_piece piece) {
    axf_running r = axf_get_running(types.method, job->starts, piece.number);
    int64_t fault = -1;
    for (int64_t i = 0; i < piece.count; i++) {
        uint64_t bits;
        bool sound = axf_add_term(types, &r, job->source, piece.from + i * job->from.step);
        sound &= axf_round_running(types, r, &bits);
        axf_store_bits(axf_size(types.result), job->target, piece.to + i * job->to.step, bits);
        if (!sound && fault < 0) {
            fault = i;
        }
    }
    axf_finish_piece(types, job, piece, r, fault);
}

AXF_INLINE void axf_scan_totals(const axf_scan_job *job, int64_t begin, int64_t end) {
    for (int64_t p = axf_first_piece(job, begin); p < axf_first_piece(job, end); p++) {
        axf_total_of_piece(job->types, job, axf_find_piece(job, p));
    }
}

AXF_INLINE void axf_scan_prefixes(const axf_scan_job *job, int64_t begin, int64_t end) {
    for (int64_t p = axf_first_piece(job, begin); p < axf_first_piece(job, end); p++) {
        axf_prefixes_of_piece(job->types, job, axf_find_piece(job, p));
    }
}

/* Item group * lines + line is up to `fan` of a line's entries in the table. */
typedef struct axf_scan_fold_job {
    axf_scan_method method;
    int64_t lines;
    int64_t segments;
    int64_t fan;
    void *table;
    void *groups; /* scan_fold puts each item's total here, and scan_spread starts from it */
} axf_scan_fold_job;
typedef axf_scan_fold_job axf_scan_spread_job;

/* Runs on from r through a line's entries. With `spread`, each gets the sum of those before it. */
AXF_INLINE axf_running axf_join_entries(const axf_scan_fold_job *job, int64_t line, int64_t first,
                                        int64_t count, axf_running r, bool spread) {
    int64_t stop = axf_min(first + count, job->segments);
    for (int64_t segment = first; segment < stop; segment++) {
        axf_running entry = axf_get_running(job->method, job->table, segment * job->lines + line);
        if (spread) {
            axf_put_running(job->method, job->table, segment * job->lines + line, r);
        }
        r = axf_join(job->method, r, entry);
    }
    return r;
}

AXF_INLINE void axf_scan_fold(const axf_scan_fold_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        axf_put_running(job->method, job->groups, item,
                        axf_join_entries(job, item % job->lines, item / job->lines * job->fan,
                                         job->fan, axf_no_terms(), false));
    }
}

AXF_INLINE void axf_scan_spread(const axf_scan_spread_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        axf_join_entries(job, item % job->lines, item / job->lines * job->fan, job->fan,
                         axf_get_running(job->method, job->groups, item), true);
    }
}

#endif
