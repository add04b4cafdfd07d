/* Sifting a dense matrix into sparse entries. One kernel marks the elements to keep in a bit mask
 * and counts them by segment; after a prefix sum another reads those alone, and writes them out.
 *
 * Where the memory runs *along* the result's lines, or they are short, elements are numbered as the
 * result has them, and an item is a segment of those numbers whatever lines it holds. Where it runs
 * *across* them, an item is a segment of one line, and neighbouring items have neighbouring lines.
 */
#ifndef AXF_COMMON_SIFT_H
#define AXF_COMMON_SIFT_H

#include "backends/common/bits.h"
#include "backends/common/layout.h"

#define AXF_MARKS 32 /* in a word of the mask */
#define AXF_ALONG_SPAN 1024
/* A segment across has at most this many elements, and this many bytes. */
#define AXF_ACROSS_SPAN 256
#define AXF_ACROSS_BYTES 1024

/* A real number is kept if (bits + shift) & mask exceeds the bound. Zero bits never are. */
typedef struct axf_sieve {
    uint64_t shift;
    uint64_t mask;
    uint64_t bound;
} axf_sieve;

/* What a walk specialises a kernel by, where it passes constants. */
typedef struct axf_cell {
    int size; /* of a real number */
    int parts;
} axf_cell;

/* X(size, parts, with) for each kind. */
#define AXF_EACH_CELL(X, with)                                                                     \
    X(1, 1, with) X(2, 1, with) X(4, 1, with) X(8, 1, with) X(4, 2, with) X(8, 2, with)

/* Entries in order. */
typedef struct axf_found {
    void *majors; /* or NULL */
    void *minors;
    void *values;
    int index_size;
    int base;
} axf_found;

typedef struct axf_sift_job {
    const void *data;
    axf_cell cell;
    axf_sieve sieve;
    int64_t lines;
    int64_t minors;
    axf_dims line_dims; /* strides count whole elements, and have any sign */
    axf_dims minor_dims;

    int64_t span;     /* of a segment: whole words */
    int64_t segments; /* across: in a line */
    uint32_t *mask;   /* across: word w of a line is at w * lines + line */
    int64_t *counts;  /* of the segments in the result's order, and then their prefix sums */
    axf_found found;
} axf_sift_job;
typedef axf_sift_job axf_mark_along_job;
typedef axf_sift_job axf_mark_across_job;
typedef axf_sift_job axf_fill_along_job;
typedef axf_sift_job axf_fill_across_job;

AXF_INLINE bool axf_has_plain_strides(const axf_sift_job *job) {
    return job->line_dims.rank == 1 && job->minor_dims.rank == 1;
}

AXF_INLINE int64_t axf_plain_offset(const axf_sift_job *job, int64_t line, int64_t minor) {
    return line * job->line_dims.stride[0] + minor * job->minor_dims.stride[0];
}

/* In the number's own width, so that it vectorises. */
AXF_INLINE bool axf_passes(const axf_sieve *sieve, int size, uint64_t bits) {
    uint64_t magnitude = (bits + sieve->shift) & sieve->mask;
    return size == 1   ? (uint8_t)magnitude > (uint8_t)sieve->bound
           : size == 2 ? (uint16_t)magnitude > (uint16_t)sieve->bound
           : size == 4 ? (uint32_t)magnitude > (uint32_t)sieve->bound
                       : magnitude > sieve->bound;
}

AXF_INLINE uint32_t axf_mark(const axf_sieve *sieve, axf_cell cell, const void *data, int64_t at) {
    uint32_t mark = axf_passes(sieve, cell.size, axf_load_bits(cell.size, data, at * cell.parts));
    if (cell.parts == 2) {
        mark |= axf_passes(sieve, cell.size, axf_load_bits(cell.size, data, 2 * at + 1));
    }
    return mark;
}

AXF_INLINE void axf_move_cell(axf_cell cell, void *target, int64_t to, const void *source,
                              int64_t from) {
    axf_copy_value(cell.size, cell.parts, source, from * cell.parts, target, to, 0);
}

AXF_INLINE void axf_store_place(const axf_found *found, int64_t entry, int64_t line,
                                int64_t minor) {
    axf_store_word(found->index_size, found->minors, entry, (uint64_t)(minor + found->base));
    if (found->majors) {
        axf_store_word(found->index_size, found->majors, entry, (uint64_t)(line + found->base));
    }
}

/* Finds an element from its number in a segment along, without a division or a branch. */
typedef struct axf_segment {
    int64_t line; /* of the first element */
    int64_t minor;
    int head;         /* the elements in that line */
    int length;       /* of the lines after it, or the span if they are longer */
    uint32_t inverse; /* of that length, times 2^21: exact for numbers below the span */
} axf_segment;

AXF_INLINE axf_segment axf_segment_of(const axf_sift_job *job, int64_t item) {
    axf_segment segment;
    segment.line = job->lines == 1 ? 0 : item * AXF_ALONG_SPAN / job->minors;
    segment.minor = item * AXF_ALONG_SPAN - segment.line * job->minors;
    segment.head = (int)axf_min(job->minors - segment.minor, AXF_ALONG_SPAN);
    segment.length = (int)axf_min(job->minors, AXF_ALONG_SPAN);
    segment.inverse =
        segment.head == AXF_ALONG_SPAN ? 0 : (1U << 21) / (uint32_t)segment.length + 1;
    return segment;
}

AXF_INLINE void axf_locate(const axf_segment *segment, int number, int64_t *line, int64_t *minor) {
    int beyond = number - segment->head;
    int whole = (int)((uint32_t)beyond * segment->inverse >> 21);
    *line = segment->line + (beyond < 0 ? 0 : whole + 1);
    *minor = beyond < 0 ? segment->minor + number : beyond - whole * segment->length;
}

/* The marks of up to a word of a line's elements. start is the line's offset. */
AXF_INLINE uint32_t axf_mark_run(const axf_sift_job *job, int64_t start, int64_t minor, int count) {
    uint32_t word = 0;
    for (int k = 0; k < count; k++) {
        int64_t at = start + axf_offset(&job->minor_dims, minor + k);
        word |= axf_mark(&job->sieve, job->cell, job->data, at) << k;
    }
    return word;
}

AXF_INLINE void axf_mark_along(const axf_sift_job *job, int64_t begin, int64_t end) {
    int64_t line = begin * AXF_ALONG_SPAN / job->minors;
    int64_t minor = begin * AXF_ALONG_SPAN - line * job->minors;
    for (int64_t item = begin; item < end; item++) {
        int64_t count = 0;
        for (int w = 0; w < AXF_ALONG_SPAN / AXF_MARKS; w++) {
            uint32_t word = 0;
            for (int k = 0; k < AXF_MARKS && line < job->lines;) {
                int run = (int)axf_min(AXF_MARKS - k, job->minors - minor);
                word |= axf_mark_run(job, axf_offset(&job->line_dims, line), minor, run) << k;
                k += run;
                minor = minor + run == job->minors ? 0 : minor + run;
                line += minor == 0;
            }
            job->mask[item * (AXF_ALONG_SPAN / AXF_MARKS) + w] = word;
            count += axf_count_bits(word);
        }
        job->counts[item] = count;
    }
}

AXF_INLINE void axf_fill_along(const axf_sift_job *job, int64_t begin, int64_t end) {
    const int words = AXF_ALONG_SPAN / AXF_MARKS;
    for (int64_t item = begin; item < end; item++) {
        axf_segment segment = axf_segment_of(job, item);
        int64_t entry = job->counts[item];
        for (int w = 0; w < words; w++) {
            for (uint32_t word = job->mask[item * words + w]; word; word &= word - 1) {
                int64_t line;
                int64_t minor;
                axf_locate(&segment, w * AXF_MARKS + axf_lowest_bit(word), &line, &minor);
                axf_store_place(&job->found, entry, line, minor);
                axf_move_cell(job->cell, job->found.values, entry++, job->data,
                              axf_offset(&job->line_dims, line) +
                                  axf_offset(&job->minor_dims, minor));
            }
        }
    }
}

AXF_INLINE void axf_mark_across(const axf_sift_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t segment = item / job->lines;
        int64_t line = item - segment * job->lines;
        int64_t start = axf_offset(&job->line_dims, line);
        int64_t stop = axf_min((segment + 1) * job->span, job->minors);
        int64_t count = 0;
        for (int64_t minor = segment * job->span; minor < stop; minor += AXF_MARKS) {
            uint32_t word = axf_mark_run(job, start, minor, (int)axf_min(AXF_MARKS, stop - minor));
            job->mask[minor / AXF_MARKS * job->lines + line] = word;
            count += axf_count_bits(word);
        }
        job->counts[line * job->segments + segment] = count;
    }
}

AXF_INLINE void axf_fill_across(const axf_sift_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t segment = item / job->lines;
        int64_t line = item - segment * job->lines;
        int64_t start = axf_offset(&job->line_dims, line);
        int64_t stop = axf_min((segment + 1) * job->span, job->minors);
        int64_t entry = job->counts[line * job->segments + segment];
        for (int64_t first = segment * job->span; first < stop; first += AXF_MARKS) {
            uint32_t word = job->mask[first / AXF_MARKS * job->lines + line];
            for (; word; word &= word - 1) {
                int64_t minor = first + axf_lowest_bit(word);
                axf_store_place(&job->found, entry, line, minor);
                axf_move_cell(job->cell, job->found.values, entry++, job->data,
                              start + axf_offset(&job->minor_dims, minor));
            }
        }
    }
}

/* Item i is pointer i. With a mask along, a line is `step` elements; without, `step` counts. */
typedef struct axf_point_lines_job {
    const int64_t *counts;
    const uint32_t *mask;
    int64_t step;
    int64_t *pointers; /* may be the counts, if the step is 1 */
    int base;
} axf_point_lines_job;

AXF_INLINE void axf_point_lines(const axf_point_lines_job *job, int64_t begin, int64_t end) {
    const int64_t words = AXF_ALONG_SPAN / AXF_MARKS;
    int64_t w = -1;
    int64_t before = 0; /* the entries before that word */
    for (int64_t line = begin; line < end; line++) {
        int64_t number = line * job->step;
        if (!job->mask) {
            job->pointers[line] = job->counts[number] + job->base;
            continue;
        }
        int64_t segment = (int64_t)((uint64_t)number / AXF_ALONG_SPAN);
        if (w < segment * words) {
            w = segment * words;
            before = job->counts[segment];
        }
        for (; (w + 1) * AXF_MARKS <= number; w++) {
            before += axf_count_bits(job->mask[w]);
        }
        int rest = (int)(number - w * AXF_MARKS);
        uint32_t word = rest ? job->mask[w] << (AXF_MARKS - rest) : 0;
        job->pointers[line] = before + axf_count_bits(word) + job->base;
    }
}

#endif
