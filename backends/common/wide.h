/* Rows of bytes as integers, and their segments, as kernels see them.
 *
 * A long segment is *counted*: each column's bytes are added into an int64, in any order and with
 * no carries. An array has fewer than 2^53 elements, so no count can overflow. A short segment is
 * settled straight from its rows. Either way the sign bit of a signed row is flipped first, which
 * adds 2^(8 * width - 1) and makes it unsigned, and settling takes that off again. */
#ifndef AXF_COMMON_WIDE_H
#define AXF_COMMON_WIDE_H

#include "backends/common/entries.h"

typedef struct axf_wide_tile {
    const uint8_t *data; /* at its first row and column */
    int64_t first_row;
    int64_t end_row;
    int64_t first_column;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride; /* never negative */
} axf_wide_tile;

/* Some segments that follow each other. */
typedef struct axf_wide_segments {
    int64_t width;
    bool big_endian;
    bool is_signed;

    int64_t count;
    const int64_t *bounds; /* count + 1 rows, known to be sound; NULL for one segment of them all */
    int64_t rows;          /* of the array */
    int64_t long_rows;     /* from this length on a segment is counted; 0 if all are */

    int64_t *counts; /* a slot of `width` for each counted segment */
    int64_t *owners; /* each slot's segment + 1, or 0; NULL if all are counted */
    /* With fewer cells than segments, a slot is the cell where its segment starts, less first_cell.
     * Otherwise it is the segment's number. */
    bool by_cells;
    int64_t first_cell;
    /* A band is the tiles of the same rows. Row i is in band (phase + i * step) / size. */
    int64_t band_size;
    int64_t band_step;
    int64_t band_phase;
} axf_wide_segments;

AXF_INLINE int64_t axf_wide_bound(const axf_wide_segments *segments, int64_t number) {
    return segments->bounds ? segments->bounds[number] : number * segments->rows;
}

/* How many segments start before a row. */
AXF_INLINE int64_t axf_wide_started(const axf_wide_segments *segments, int64_t row) {
    int64_t low = 0;
    for (int64_t high = segments->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (axf_wide_bound(segments, middle) < row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* A segment that no tile holds whole is counted too. */
AXF_INLINE bool axf_wide_is_counted(const axf_wide_segments *segments, const axf_wide_tile *tile,
                                    int64_t start, int64_t end) {
    return end - start >= segments->long_rows || start < tile->first_row || end > tile->end_row;
}

AXF_INLINE int64_t axf_wide_band(const axf_wide_segments *segments, int64_t row) {
    return (segments->band_phase + row * segments->band_step) / segments->band_size;
}

/* A cell ends every long_rows rows, and where a band does. A counted segment reaches the end of the
 * cell where it starts, so no two start in the same one. */
AXF_INLINE int64_t axf_wide_cell(const axf_wide_segments *segments, int64_t row) {
    return row / segments->long_rows + axf_wide_band(segments, row);
}

/* ---- Limbs: up to 8 bytes of a row as one number --------------------------------------------- */

/* Only a CPU may take words that are not aligned. */
typedef enum axf_wide_access { AXF_BY_BYTES, AXF_BY_ALIGNED_WORDS, AXF_BY_WORDS } axf_wide_access;

AXF_INLINE uint64_t axf_swap_bytes(uint64_t x) {
    x = (x & 0x00ff00ff00ff00ff) << 8 | (x >> 8 & 0x00ff00ff00ff00ff);
    x = (x & 0x0000ffff0000ffff) << 16 | (x >> 16 & 0x0000ffff0000ffff);
    return x << 32 | x >> 32;
}

/* Byte k of the limb is low[k * step]. A word has 8 bytes and a step of 1 or -1. */
AXF_INLINE uint64_t axf_load_limb(axf_wide_access access, const uint8_t *low, int64_t step,
                                  int bytes) {
    uint64_t limb = 0;
    if (access == AXF_BY_BYTES) {
        /* In halves: a 64-bit choice between a byte and zero draws the third fault of kernels.h. */
        uint32_t lower = 0;
        uint32_t upper = 0;
        for (int k = 0; k < 4; k++) {
            lower |= k < bytes ? (uint32_t)low[k * step] << 8 * k : 0;
            upper |= k + 4 < bytes ? (uint32_t)low[(k + 4) * step] << 8 * k : 0;
        }
        return (uint64_t)upper << 32 | lower;
    }
    const void *word = step < 0 ? low - 7 : low;
    if (access == AXF_BY_WORDS) {
        memcpy(&limb, word, sizeof limb);
    } else {
        limb = axf_load_bits(8, word, 0);
    }
    return step < 0 ? axf_swap_bytes(limb) : limb;
}

AXF_INLINE void axf_store_limb(axf_wide_access access, uint8_t *low, int64_t step, int bytes,
                               uint64_t limb) {
    if (access == AXF_BY_BYTES) {
        for (int k = 0; k < 8; k++) {
            if (k < bytes) {
                low[k * step] = (uint8_t)(limb >> 8 * k);
            }
        }
        return;
    }
    void *word = step < 0 ? low - 7 : low;
    limb = step < 0 ? axf_swap_bytes(limb) : limb;
    if (access == AXF_BY_WORDS) {
        memcpy(word, &limb, sizeof limb);
    } else {
        axf_store_bits(8, word, 0, limb);
    }
}

/* Whether such a limb is an aligned word, here and at any multiple of a stride. */
AXF_INLINE bool axf_is_aligned_limb(const uint8_t *low, int64_t step, int bytes, int64_t stride) {
    return bytes == 8 && (step == 1 || step == -1) &&
           (((uint64_t)(uintptr_t)low + (step < 0)) | (uint64_t)stride) % 8 == 0;
}

/* ---- Checking offsets ------------------------------------------------------------------------ */

enum { AXF_WIDE_BAD_OFFSET, AXF_WIDE_LONGEST, AXF_WIDE_TALLIES };

/* An item is an offset. Any but the array's first has been checked already as item 0. */
typedef struct axf_wide_bounds_job {
    axf_indexes offsets;
    int64_t first;    /* the number of item 0 in the whole array */
    int64_t segments; /* of the whole array */
    int64_t rows;
    int64_t long_rows; /* no shorter segment need be tallied as the longest */
    int64_t *bounds;   /* NULL if the offsets serve as they are */
    int64_t *tallies;
} axf_wide_bounds_job;

AXF_INLINE void axf_wide_bounds(const axf_wide_bounds_job *job, int64_t begin, int64_t end) {
    int64_t stride = job->offsets.stride;
    int64_t before = axf_load_index(&job->offsets, axf_max(begin - 1, 0) * stride);
    for (int64_t i = begin; i < end; i++) {
        int64_t bound = axf_load_index(&job->offsets, i * stride);
        if (bound < 0 ||
            !axf_is_sound_pointer(bound, before, job->first + i, job->segments, job->rows)) {
            axf_atomic_min(&job->tallies[AXF_WIDE_BAD_OFFSET], job->first + i);
            return;
        }
        if (bound - job->long_rows >= before) {
            axf_atomic_max(&job->tallies[AXF_WIDE_LONGEST], bound - axf_max(before, 0));
        }
        if (job->bounds) {
            job->bounds[i] = bound;
        }
        before = bound;
    }
}

#endif
