/* Adding a tile's bytes to the column counts of its counted segments. */
#ifndef AXF_COMMON_WIDE_COUNT_H
#define AXF_COMMON_WIDE_COUNT_H

#include "backends/common/wide.h"

/* Bytes whose sum fits 16 bits, and the same for 32. */
#define AXF_WIDE_SHORT_SUM 256
#define AXF_WIDE_LONG_SUM (1 << 24)
#define AXF_WIDE_MOST_STRIP 4096

/* An item is one of `lanes` that take the rows of a span in turn, over a strip of the columns. */
typedef struct axf_wide_count_job {
    axf_wide_segments segments;
    axf_wide_tile tile;
    int64_t span; /* at most AXF_WIDE_LONG_SUM, unless the rows are all one */
    int64_t strip;
    int64_t lanes;
} axf_wide_count_job;

/* The rows of one counted segment that lie in a span. */
typedef struct axf_wide_run {
    int64_t span_start;
    int64_t span_end;
    int64_t next; /* segment */

    const uint8_t *data; /* the tile's first column in the row that is lowest in memory */
    int64_t rows;
    int64_t *counts; /* from that column on */
    bool whole;      /* the segment has no other rows */
} axf_wide_run;

/* The distance from one row of a run to the next. */
AXF_INLINE int64_t axf_wide_pitch(const axf_wide_tile *tile) {
    return axf_max(tile->row_stride, -tile->row_stride);
}

/* The column of the tile that has the sign bit, or one that it lacks. */
AXF_INLINE int64_t axf_wide_sign_column(const axf_wide_count_job *job) {
    const axf_wide_segments *segments = &job->segments;
    int64_t column = segments->big_endian ? 0 : segments->width - 1;
    return segments->is_signed ? column - job->tile.first_column : -1;
}

AXF_INLINE axf_wide_run axf_wide_open_span(const axf_wide_count_job *job, int64_t number,
                                           int64_t span) {
    int64_t start = job->tile.first_row + number * span;
    axf_wide_run run = {start, axf_min(start + span, job->tile.end_row), 0, NULL, 0, NULL, false};
    run.next = axf_wide_started(&job->segments, start + 1) - 1;
    return run;
}

/* Moves to the span's next run, if it has one. Of the threads that share a span, one must lead. */
AXF_INLINE bool axf_wide_next_run(const axf_wide_count_job *job, bool leads, axf_wide_run *run) {
    enum { LEAP = 16 };
    const axf_wide_segments *segments = &job->segments;
    const axf_wide_tile *tile = &job->tile;
    while (run->next < segments->count) {
        int64_t segment = run->next;
        int64_t start = axf_wide_bound(segments, segment);
        if (start >= run->span_end) {
            break;
        }
        int64_t far = axf_wide_bound(segments, axf_min(segment + LEAP, segments->count));
        if (!axf_wide_is_counted(segments, tile, start, far)) {
            run->next += LEAP;
            continue;
        }
        int64_t end = axf_wide_bound(segments, ++run->next);
        if (start == end || !axf_wide_is_counted(segments, tile, start, end)) {
            continue;
        }
        int64_t first = axf_max(start, run->span_start);
        run->rows = axf_min(end, run->span_end) - first;
        int64_t lowest = tile->row_stride < 0 ? first + run->rows - 1 : first;
        run->data = tile->data + (lowest - tile->first_row) * tile->row_stride;
        run->whole = run->rows == end - start;
        int64_t slot =
            segments->by_cells ? axf_wide_cell(segments, start) - segments->first_cell : segment;
        run->counts = segments->counts + slot * segments->width + tile->first_column;
        if (leads && segments->owners && first == start) {
            segments->owners[slot] = segment + 1;
        }
        return true;
    }
    return false;
}

/* Adds the halves of `pair`, so many times, to counts k and k + 4 of a limb. */
AXF_INLINE void axf_wide_add_pair(int64_t *counts, int k, uint64_t pair, int64_t times) {
    if (pair & 0xffffffff) {
        axf_atomic_add(&counts[k], (int64_t)(pair & 0xffffffff) * times);
    }
    if (pair >> 32) {
        axf_atomic_add(&counts[k + 4], (int64_t)(pair >> 32) * times);
    }
}

/* Up to 8 columns, summed side by side in the 16-bit and then the 32-bit fields of words. */
AXF_INLINE void axf_wide_count_limb(axf_wide_access access, const uint8_t *low, int64_t step,
                                    int bytes, int64_t pitch, int64_t rows, uint64_t flip,
                                    int64_t *counts) {
    const uint64_t even_bytes = 0x00ff00ff00ff00ff;
    const uint64_t even_shorts = 0x0000ffff0000ffff;
    int64_t times = pitch ? 1 : rows;
    uint64_t sum0 = 0;
    uint64_t sum1 = 0;
    uint64_t sum2 = 0;
    uint64_t sum3 = 0;
    for (int64_t left = pitch ? rows : 1; left > 0; left -= AXF_WIDE_SHORT_SUM) {
        uint64_t even = 0;
        uint64_t odd = 0;
        for (int64_t i = axf_min(left, AXF_WIDE_SHORT_SUM); i > 0;) {
            uint64_t a = axf_load_limb(access, low, step, bytes) ^ flip;
            uint64_t b = 0;
            uint64_t c = 0;
            uint64_t d = 0;
            int64_t taken = 1;
            if (i >= 4) { /* a GPU needs several loads in flight */
                b = axf_load_limb(access, low + pitch, step, bytes) ^ flip;
                c = axf_load_limb(access, low + 2 * pitch, step, bytes) ^ flip;
                d = axf_load_limb(access, low + 3 * pitch, step, bytes) ^ flip;
                taken = 4;
            }
            even += (a & even_bytes) + (b & even_bytes) + (c & even_bytes) + (d & even_bytes);
            odd += (a >> 8 & even_bytes) + (b >> 8 & even_bytes) + (c >> 8 & even_bytes) +
                   (d >> 8 & even_bytes);
            low += taken * pitch;
            i -= taken;
        }
        sum0 += even & even_shorts;
        sum1 += odd & even_shorts;
        sum2 += even >> 16 & even_shorts;
        sum3 += odd >> 16 & even_shorts;
    }
    axf_wide_add_pair(counts, 0, sum0, times);
    axf_wide_add_pair(counts, 1, sum1, times);
    axf_wide_add_pair(counts, 2, sum2, times);
    axf_wide_add_pair(counts, 3, sum3, times);
}

AXF_INLINE void axf_wide_count(const axf_wide_count_job *job, int64_t begin, int64_t end) {
    const axf_wide_tile *tile = &job->tile;
    int64_t strips = axf_pieces(tile->columns, job->strip);
    int64_t step = tile->column_stride;
    int64_t pitch = axf_wide_pitch(tile);
    for (int64_t item = begin; item < end; item++) {
        /* Neighbouring items take neighbouring memory. */
        int64_t within = item % (strips * job->lanes);
        int64_t lane = pitch < step ? within % job->lanes : within / strips;
        int64_t first = (pitch < step ? within / job->lanes : within % strips) * job->strip;
        int64_t last = axf_min(first + job->strip, tile->columns);
        axf_wide_run run = axf_wide_open_span(job, item / (strips * job->lanes), job->span);
        while (axf_wide_next_run(job, within == 0, &run)) {
            int64_t rows = (run.rows - lane + job->lanes - 1) / job->lanes;
            for (int64_t column = first; column < last && rows > 0; column += 8) {
                const uint8_t *low = run.data + lane * pitch + column * step;
                int bytes = (int)axf_min(last - column, 8);
                int64_t sign = axf_wide_sign_column(job) - column;
                uint64_t flip = axf_is_below(sign, bytes) ? (uint64_t)0x80 << 8 * sign : 0;
                if (axf_is_aligned_limb(low, step, bytes, pitch)) {
                    axf_wide_count_limb(AXF_BY_ALIGNED_WORDS, low, 1, 8, pitch * job->lanes, rows,
                                        flip, run.counts + column);
                } else {
                    axf_wide_count_limb(AXF_BY_BYTES, low, step, bytes, pitch * job->lanes, rows,
                                        flip, run.counts + column);
                }
            }
        }
    }
}

#endif
