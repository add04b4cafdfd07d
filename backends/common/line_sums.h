/* For each line of a matrix, the correctly rounded sum of its entries times those of x.
 *
 * Long lines are shared out through a tree. Level 0 is the entries. Every group of AXF_GROUP
 * elements of a level that lies within one line is summed into AXF_GROUP_LANES enclosures of the
 * next, so a line is left with less than a group at each end of each level. */
#ifndef AXF_COMMON_LINE_SUMS_H
#define AXF_COMMON_LINE_SUMS_H

#include "backends/common/entries.h"
#include "backends/common/terms.h"

#define AXF_GROUP 256
#define AXF_GROUP_LANES 8
#define AXF_GROUP_SHRINKS (AXF_GROUP / AXF_GROUP_LANES)

enum { AXF_BAD_ENTRY, AXF_DOUBTS, AXF_SUM_TALLIES };

/* Element (i, j) of x or y. Steps count real numbers. */
typedef struct axf_block {
    void *data;
    axf_type type;
    int parts;
    int64_t row_step;
    int64_t column_step;
} axf_block;

/* A line has `width` outputs: each part of each column of y. Item i is output i % width of line
 * i / width. The minor indices are checked here. */
typedef struct axf_line_sums_job {
    axf_entries entries;
    axf_block x; /* without data: plain sums, of the lines with more than one entry only */
    axf_block y;
    int64_t width;
    bool doubt_all;
    int levels;          /* above the entries */
    axf_enclosure *tree; /* those levels one after another, with `width` for each element */
    int64_t *tallies;
    int64_t *doubts; /* the items that are left for the fallback; NULL: after the tallies */
    int64_t doubt_room;
} axf_line_sums_job;

/* What a walk may know at compile time. */
typedef struct axf_kind {
    bool simple; /* unbroken values and indices from 0, and one such vector of doubles */
    axf_type type;
    axf_type index;
    int parts;
    int x_parts;
    int y_parts;
} axf_kind;

/* X(type, parts, index) for each simple kind that is worth a walk of its own. */
/* clang-format off */
#define AXF_EACH_SIMPLE_KIND(X) \
    X(AXF_F64, 1, AXF_I32) X(AXF_F32, 1, AXF_I32) X(AXF_I32, 1, AXF_I32) \
    X(AXF_F64, 2, AXF_I32) X(AXF_F32, 2, AXF_I32) \
    X(AXF_F64, 1, AXF_I64) X(AXF_F32, 1, AXF_I64)
/* clang-format on */

AXF_INLINE axf_kind axf_simple_kind(axf_type type, int parts, axf_type index) {
    axf_kind kind = {true, type, index, parts, parts, parts};
    return kind;
}

AXF_INLINE axf_kind axf_any_kind(const axf_line_sums_job *job) {
    axf_kind kind = {false,        job->entries.type, job->entries.minor.type, job->entries.parts,
                     job->x.parts, job->y.parts};
    return kind;
}

AXF_INLINE bool axf_is_simple(const axf_line_sums_job *job, axf_type type, int parts,
                              axf_type index) {
    const axf_entries *entries = &job->entries;
    return entries->type == type && entries->parts == parts && entries->value_stride == 1 &&
           job->width == parts && job->x.data && job->x.type == AXF_F64 && job->x.parts == parts &&
           job->x.row_step == parts && entries->minor.type == index && entries->minor.stride == 1 &&
           entries->minor.base == 0 && entries->minors <= INT32_MAX;
}

AXF_INLINE int64_t axf_width_of(const axf_line_sums_job *job, axf_kind kind) {
    return kind.simple ? kind.parts : job->width;
}

/* A complex entry times a complex number gives two products to each part. */
AXF_INLINE int axf_products_per_entry(axf_kind kind) {
    return 1 + (kind.parts & kind.x_parts) / 2;
}

typedef struct axf_term {
    axf_factor a;
    axf_factor x;
    bool sound; /* its index; if not, x is NaN, so that the fast path needs no other test */
} axf_term;

AXF_INLINE axf_term axf_term_of(const axf_line_sums_job *job, axf_kind kind, int64_t entry,
                                int64_t output, int product) {
    const axf_entries *entries = &job->entries;
    int is_complex = kind.y_parts - 1;
    int part = (int)output & is_complex;
    int a_part = kind.parts == 1 ? 0 : kind.x_parts == 2 ? product : part;
    int x_part = kind.x_parts == 2 ? part ^ product : 0;
    int64_t a_at = entry * (kind.simple ? 1 : entries->value_stride) * kind.parts + a_part;
    axf_term term = {axf_load_factor(kind.type, entries->values, a_at), {(double)NAN, 0.0}, true};
    if (kind.simple) {
        uint64_t index = axf_load_word(axf_size(kind.index), entries->minor.data, entry);
        term.sound = index < (uint32_t)entries->minors;
        if (term.sound) {
            term.x.high = ((const double *)job->x.data)[(int64_t)index * kind.parts + x_part];
        }
    } else if (job->x.data) {
        int64_t index = axf_load_index(&entries->minor, entry * entries->minor.stride);
        term.sound = axf_is_below(index, entries->minors);
        if (term.sound) {
            term.x = axf_load_factor(job->x.type, job->x.data,
                                     index * job->x.row_step +
                                         (output >> is_complex) * job->x.column_step + x_part);
        }
    } else {
        term.x.high = 1.0;
    }
    term.x.high = product > part ? -term.x.high : term.x.high;
    return term;
}

/* Turns the cascade of every step-th entry of a range into an enclosure, and reports a bad index.
 */
AXF_INLINE axf_enclosure axf_finish_entries(const axf_line_sums_job *job, axf_kind kind,
                                            axf_enclosure e, int64_t first, int64_t stop, int step,
                                            int64_t output) {
    if (axf_finite(e.sum)) {
        return e;
    }
    double probe = 0.0;
    for (int64_t i = first; i < stop; i += step) {
        for (int p = 0; p < axf_products_per_entry(kind); p++) {
            axf_term term = axf_term_of(job, kind, i, output, p);
            probe += axf_probe_product(term.a.high, term.x.high);
            if (!term.sound) {
                axf_atomic_min(job->tallies + AXF_BAD_ENTRY, i);
            }
        }
    }
    return axf_enclose_cascade(e, probe);
}

AXF_INLINE axf_enclosure axf_enclose_entries(const axf_line_sums_job *job, axf_kind kind,
                                             int64_t first, int64_t stop, int step,
                                             int64_t output) {
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    for (int64_t i = first; i < stop; i += step) {
        for (int p = 0; p < axf_products_per_entry(kind); p++) {
            axf_term term = axf_term_of(job, kind, i, output, p);
            axf_add_product(&e, term.a.high, term.x.high);
            if (!kind.simple && axf_has_low_parts(term.a, term.x)) {
                axf_add_product(&e, term.a.low, term.x.high);
                axf_add_product(&e, term.a.high, term.x.low);
                axf_add_product(&e, term.a.low, term.x.low);
            }
        }
    }
    return axf_finish_entries(job, kind, e, first, stop, step, output);
}

/* The elements of the level above one with this many. */
AXF_INLINE int64_t axf_level_above(int64_t elements) {
    return elements / AXF_GROUP * AXF_GROUP_LANES;
}

/* The part of a range of elements that whole groups cover. It may be empty, and then is at the end.
 */
typedef struct axf_middle {
    int64_t first;
    int64_t stop;
} axf_middle;

AXF_INLINE axf_middle axf_middle_of(bool grouped, int64_t first, int64_t stop) {
    axf_middle middle = {(first + AXF_GROUP - 1) & -AXF_GROUP, stop & -AXF_GROUP};
    if (!grouped || middle.first >= middle.stop) {
        middle.first = middle.stop = stop;
    }
    return middle;
}

AXF_INLINE axf_enclosure axf_merge_elements(axf_enclosure e, const axf_enclosure *level,
                                            int64_t width, int64_t first, int64_t stop, int step) {
    for (int64_t i = first; i < stop; i += step) {
        e = axf_merge(e, level[i * width]);
    }
    return e;
}

/* Merges one lane's share of what the tree holds for the middle of a line. */
AXF_INLINE axf_enclosure axf_merge_middle(const axf_line_sums_job *job, axf_enclosure e,
                                          axf_middle middle, int64_t output, int lane, int lanes) {
    const axf_enclosure *level = job->tree + output;
    int64_t elements = job->entries.count;
    for (int height = 1; middle.first < middle.stop; height++) {
        int64_t first = middle.first / AXF_GROUP_SHRINKS;
        int64_t stop = middle.stop / AXF_GROUP_SHRINKS;
        middle = axf_middle_of(height < job->levels, first, stop);
        e = axf_merge_elements(e, level, job->width, first + lane, middle.first, lanes);
        e = axf_merge_elements(e, level, job->width, middle.stop + lane, stop, lanes);
        elements = axf_level_above(elements);
        level += elements * job->width;
    }
    return e;
}

/* One lane's share of a line. */
AXF_INLINE axf_enclosure axf_enclose_line(const axf_line_sums_job *job, axf_kind kind,
                                          int64_t first, int64_t stop, int64_t output, int lane,
                                          int lanes) {
    axf_middle middle = axf_middle_of(job->levels > 0, first, stop);
    axf_enclosure e = axf_enclose_entries(job, kind, first + lane, middle.first, lanes, output);
    if (middle.first < middle.stop) {
        e = axf_merge(e, axf_enclose_entries(job, kind, middle.stop + lane, stop, lanes, output));
        e = axf_merge_middle(job, e, middle, output, lane, lanes);
    }
    return e;
}

AXF_INLINE int64_t axf_output_at(const axf_block *y, int64_t line, int64_t output) {
    return line * y->row_step + (output >> (y->parts - 1)) * y->column_step +
           (output & (y->parts - 1));
}

AXF_INLINE void axf_settle_line(const axf_line_sums_job *job, int64_t line, int64_t output,
                                axf_enclosure e) {
    const axf_block *y = &job->y;
    uint64_t bits = e.sum != 0.0; /* for bool */
    bool settled = y->type == AXF_F64
                       ? axf_certify(e, AXF_F64, false, 1.0, &bits)
                       : y->type == AXF_BOOL || axf_certify(e, y->type, false, 1.0, &bits);
    if (settled && (!job->doubt_all || y->type == AXF_BOOL)) {
        axf_store_bits(axf_size(y->type), y->data, axf_output_at(y, line, output), bits);
        return;
    }
    int64_t number = axf_atomic_add(job->tallies + AXF_DOUBTS, 1);
    if (number < job->doubt_room) {
        (job->doubts ? job->doubts : job->tallies + AXF_SUM_TALLIES)[number] =
            line * job->width + output;
    }
}

AXF_INLINE void axf_line_sums(const axf_line_sums_job *job, int64_t begin, int64_t end) {
    const int64_t *pointers = job->entries.lines.pointers;
    axf_kind kind = axf_any_kind(job);
    for (int64_t item = begin; item < end; item++) {
        int64_t line = job->width == 1 ? item : item / job->width;
        int64_t output = item - line * job->width;
        if (job->x.data || pointers[line + 1] - pointers[line] > 1) {
            axf_settle_line(
                job, line, output,
                axf_enclose_line(job, kind, pointers[line], pointers[line + 1], output, 0, 1));
        }
    }
}

/* Fills one level of the tree. Item i is output i % width of its element i / width. */
typedef struct axf_group_sums_job {
    axf_line_sums_job sums;
    const axf_enclosure *below; /* NULL for the entries */
    axf_enclosure *level;
    int64_t group_entries;
} axf_group_sums_job;

AXF_INLINE bool axf_group_is_in_one_line(const axf_group_sums_job *job, int64_t group) {
    const axf_lines *lines = &job->sums.entries.lines;
    int64_t first = group * job->group_entries;
    int64_t line = axf_search_lines(lines->pointers, 0, lines->count - 1, first);
    return lines->pointers[line + 1] >= first + job->group_entries;
}

AXF_INLINE void axf_sum_group_lane(const axf_group_sums_job *job, axf_kind kind, int64_t item) {
    int64_t width = axf_width_of(&job->sums, kind);
    int64_t element = item / width;
    int64_t output = item - element * width;
    int64_t group = element / AXF_GROUP_LANES;
    if (!axf_group_is_in_one_line(job, group)) {
        return;
    }
    int64_t first = group * AXF_GROUP + element % AXF_GROUP_LANES;
    int64_t stop = (group + 1) * AXF_GROUP;
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    job->level[item] =
        job->below ? axf_merge_elements(e, job->below + output, width, first, stop, AXF_GROUP_LANES)
                   : axf_enclose_entries(&job->sums, kind, first, stop, AXF_GROUP_LANES, output);
}

AXF_INLINE void axf_group_sums(const axf_group_sums_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        axf_sum_group_lane(job, axf_any_kind(&job->sums), item);
    }
}

/* Copies x, whose type fits a double, to row-major float64. An item is one real number. */
typedef struct axf_widen_job {
    axf_block x;
    int64_t width;
    double *wide;
} axf_widen_job;

AXF_INLINE void axf_widen(const axf_widen_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t row = job->width == 1 ? item : item / job->width;
        int64_t at = axf_output_at(&job->x, row, item - row * job->width);
        job->wide[item] = axf_load_factor(job->x.type, job->x.data, at).high;
    }
}

#endif
