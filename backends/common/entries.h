/* The stored entries of a sparse matrix, as kernels see them.
 *
 * A line is a row of CSR or of padded rows, and a column of CSC. The index of an entry's line is
 * its major index, and the other its minor. In COO they are its row and its column. */
#ifndef AXF_COMMON_ENTRIES_H
#define AXF_COMMON_ENTRIES_H

#include "backends/common/bits.h"
#include "backends/common/types.h"

/* Indices or pointers as a user stored them. */
typedef struct axf_indexes {
    const void *data;
    axf_type type;
    int base;
    int64_t stride;
    int64_t line_step; /* for padded rows; otherwise 0 */
} axf_indexes;

/* From 0. Negative for anything that is no index: below the base, 2^63 or more, or not whole. */
AXF_INLINE int64_t axf_load_index(const axf_indexes *indexes, int64_t offset) {
    int64_t index;
    if (indexes->type == AXF_I32) {
        index = ((const int32_t *)indexes->data)[offset];
    } else if (indexes->type == AXF_I64 || indexes->type == AXF_U64) {
        index = axf_max(((const int64_t *)indexes->data)[offset], -1);
    } else if (indexes->type == AXF_U32) {
        index = ((const uint32_t *)indexes->data)[offset];
    } else if (axf_is_float(indexes->type)) {
        double x = axf_load_float(indexes->type, indexes->data, offset);
        index = x >= 0.0 && x < 0x1p62 && x == (double)(int64_t)x ? (int64_t)x : -1;
    } else {
        index = axf_load_integer(indexes->type, indexes->data, offset);
    }
    return index - indexes->base;
}

AXF_INLINE bool axf_is_below(int64_t index, int64_t extent) {
    return (uint64_t)index < (uint64_t)extent;
}

/* Whether pointer `number` is sound after `before`, given the lines and entries of the matrix. */
AXF_INLINE bool axf_is_sound_pointer(int64_t pointer, int64_t before, int64_t number, int64_t lines,
                                     int64_t entries) {
    return pointer >= axf_max(before, number == lines ? entries : 0) &&
           pointer <= (number == 0 ? 0 : entries);
}

/* The guide names the line of every entry whose number is a multiple of 2 to this power. With it a
 * thread finds any entry's line in a few steps, so work can be shared out by entries, and takes the
 * same time however they are spread over the lines. */
#define AXF_GUIDE_SHIFT 5

typedef struct axf_lines {
    int64_t count;
    const int64_t *pointers; /* count + 1 of them, from 0, known to be sound */
    const int64_t *guide;    /* ends with the last line */
} axf_lines;

/* The last of the lines from low to high that starts at or before an entry. */
AXF_INLINE int64_t axf_search_lines(const int64_t *pointers, int64_t low, int64_t high,
                                    int64_t entry) {
    while (low < high) {
        int64_t middle = high - ((high - low) >> 1);
        bool before = pointers[middle] <= entry;
        low = before ? middle : low;
        high = before ? high : middle - 1;
    }
    return low;
}

AXF_INLINE int64_t axf_line_of(const axf_lines *lines, int64_t entry) {
    const int64_t *guide = lines->guide + (entry >> AXF_GUIDE_SHIFT);
    return axf_search_lines(lines->pointers, guide[0], guide[1], entry);
}

/* The same in a loop over rising entries. line is that of the one before, or -1 at first. */
AXF_INLINE int64_t axf_next_line(const axf_lines *lines, int64_t line, int64_t entry) {
    if (line >= 0 && entry < lines->pointers[line + 1]) {
        return line;
    }
    return line >= 0 && entry < lines->pointers[line + 2] ? line + 1 : axf_line_of(lines, entry);
}

typedef struct axf_entries {
    int64_t count;
    int64_t majors; /* the extents of the two axes */
    int64_t minors;
    axf_lines lines;   /* without pointers, `major` has each entry's index instead */
    axf_indexes major; /* beside pointers, only if padded rows repeat their own number */
    axf_indexes minor;
    const void *values;
    axf_type type;
    int parts; /* 2 if they are complex; strides count whole values */
    int64_t value_stride;
    int64_t value_line_step;
    bool padded;   /* strides apply to an entry's rank in its line, and not to its number */
    int rank_bits; /* enough for any such rank */
} axf_entries;

/* Where an entry is: its major index, and its number, or in padded rows its rank. */
typedef struct axf_spot {
    int64_t line;
    int64_t at;
} axf_spot;

AXF_INLINE int64_t axf_index_at(const axf_indexes *indexes, axf_spot spot) {
    return axf_load_index(indexes, spot.line * indexes->line_step + spot.at * indexes->stride);
}

AXF_INLINE int64_t axf_minor_at(const axf_entries *entries, axf_spot spot) {
    return axf_index_at(&entries->minor, spot);
}

/* Counts real numbers. */
AXF_INLINE int64_t axf_value_at(const axf_entries *entries, axf_spot spot) {
    return (spot.line * entries->value_line_step + spot.at * entries->value_stride) *
           entries->parts;
}

/* line is as axf_next_line takes it. */
AXF_INLINE axf_spot axf_next_spot(const axf_entries *entries, int64_t line, int64_t entry) {
    axf_spot spot = {0, entry};
    if (!entries->lines.pointers) {
        spot.line = axf_index_at(&entries->major, spot);
        return spot;
    }
    spot.line = axf_next_line(&entries->lines, line, entry);
    spot.at -= entries->padded ? entries->lines.pointers[spot.line] : 0;
    return spot;
}

#endif
