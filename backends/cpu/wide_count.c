/* Column counts by vectors, where either the rows or the columns are unbroken. */
#include "backends/common/wide_count.h"
#include "backends/cpu/vector.h"

enum {
    VECTOR = 8 * WIDTH,
    /* Narrow rows are taken several at a time, as lines of about this many bytes. */
    LINE = 256,
    /* Lines that are read side by side, each from its own part of the memory. */
    STREAMS = 4
};

typedef uint16_t shorts __attribute__((vector_size(VECTOR)));

AXF_INLINE shorts load_shorts(const uint8_t *from) {
    shorts x;
    memcpy(&x, from, sizeof x);
    return x;
}

AXF_INLINE void add_to_count(const axf_wide_run *run, int64_t column, int64_t amount) {
    if (run->whole) {
        run->counts[column] = amount;
    } else {
        axf_atomic_add(&run->counts[column], amount);
    }
}

/* ---- Unbroken rows --------------------------------------------------------------------------- */

/* A line is some rows of a strip with the gaps between them. Its last vector ends where it ends,
 * and so may overlap the one before. */
typedef struct lines {
    int64_t rows; /* in a line */
    int64_t bytes;
    int64_t vectors;
    uint8_t flips[AXF_WIDE_MOST_STRIP];
    /* Of the 16-bit pairs as they are, which wrap, and of their odd bytes. */
    shorts pairs[AXF_WIDE_MOST_STRIP / VECTOR];
    shorts odd[AXF_WIDE_MOST_STRIP / VECTOR];
    uint32_t sums[AXF_WIDE_MOST_STRIP]; /* of each byte of a line */
} lines;

AXF_INLINE void add_lines(lines *l, const uint8_t *data, int64_t apart, int streams) {
    int64_t vectors = l->vectors;
    int64_t last = l->bytes - VECTOR;
    for (int64_t v = 0; v < vectors; v++) {
        int64_t at = axf_min(v * VECTOR, last);
        shorts flips = load_shorts(l->flips + at);
        shorts pairs = l->pairs[v];
        shorts odd = l->odd[v];
        for (int s = 0; s < streams; s++) {
            shorts x = load_shorts(data + s * apart + at) ^ flips;
            pairs += x;
            odd += x >> 8;
        }
        l->pairs[v] = pairs;
        l->odd[v] = odd;
    }
}

/* Takes at most AXF_WIDE_SHORT_SUM lines. */
static void add_block(lines *l, const uint8_t *data, int64_t stride, int64_t count) {
    memset(l->pairs, 0, (size_t)l->vectors * VECTOR);
    memset(l->odd, 0, (size_t)l->vectors * VECTOR);
    int64_t each = count / STREAMS;
    for (int64_t i = 0; i < each; i++) {
        add_lines(l, data + i * stride, each * stride, STREAMS);
    }
    for (int64_t i = each * STREAMS; i < count; i++) {
        add_lines(l, data + i * stride, 0, 1);
    }
    for (int64_t v = 0; v < l->vectors; v++) {
        shorts even = l->pairs[v] - (l->odd[v] << 8);
        uint16_t sums[VECTOR];
        for (int i = 0; i < VECTOR; i += 2) {
            sums[i] = even[i / 2];
            sums[i + 1] = l->odd[v][i / 2];
        }
        int64_t at = axf_min(v * VECTOR, l->bytes - VECTOR);
        int overlap = (int)(v * VECTOR - at);
        for (int i = 0; i < VECTOR; i++) {
            l->sums[at + i] += i < overlap ? 0U : sums[i];
        }
    }
}

static void count_rows(const axf_wide_count_job *job, axf_wide_run *run, int64_t first,
                       int64_t columns, int64_t line_rows) {
    int64_t pitch = axf_wide_pitch(&job->tile);
    int64_t sign = axf_wide_sign_column(job) - first;
    lines l;
    l.rows = line_rows;
    l.bytes = (l.rows - 1) * pitch + columns;
    l.vectors = axf_pieces(l.bytes, VECTOR);
    memset(l.flips, 0, (size_t)l.bytes);
    for (int64_t row = 0; row < l.rows && axf_is_below(sign, columns); row++) {
        l.flips[row * pitch + sign] = 0x80;
    }
    while (axf_wide_next_run(job, first == 0, run)) {
        const uint8_t *data = run->data + first;
        int64_t stride = l.rows * pitch;
        int64_t count = run->rows / l.rows;
        memset(l.sums, 0, (size_t)l.bytes * sizeof *l.sums);
        for (int64_t i = 0; i < count; i += AXF_WIDE_SHORT_SUM) {
            add_block(&l, data + i * stride, stride, axf_min(count - i, AXF_WIDE_SHORT_SUM));
        }
        int64_t left = run->rows - count * l.rows;
        for (int64_t i = 0; left > 0 && i < (left - 1) * pitch + columns; i++) {
            l.sums[i] += (uint8_t)(data[count * stride + i] ^ l.flips[i]);
        }
        for (int64_t column = 0; column < columns; column++) {
            int64_t sum = 0;
            for (int64_t row = 0; row < l.rows; row++) {
                sum += l.sums[row * pitch + column];
            }
            add_to_count(run, first + column, sum);
        }
    }
}

/* ---- Unbroken columns ------------------------------------------------------------------------ */

static int64_t sum_bytes(const uint8_t *data, int64_t count, uint8_t flip) {
    shorts flips = (shorts){0} + (uint16_t)(flip * 0x101);
    uint32_t sum = 0;
    int64_t at = 0;
    while (count - at >= VECTOR) {
        shorts sums = {0};
        int64_t end = axf_min(count - VECTOR + 1, at + (int64_t)AXF_WIDE_SHORT_SUM / 2 * VECTOR);
        for (; at < end; at += VECTOR) {
            shorts x = load_shorts(data + at) ^ flips;
            sums += (x & 0xff) + (x >> 8);
        }
        for (int i = 0; i < VECTOR / 2; i++) {
            sum += sums[i];
        }
    }
    for (; at < count; at++) {
        sum += (uint8_t)(data[at] ^ flip);
    }
    return sum;
}

static void count_columns(const axf_wide_count_job *job, axf_wide_run *run, int64_t first,
                          int64_t columns) {
    int64_t sign = axf_wide_sign_column(job);
    while (axf_wide_next_run(job, first == 0, run)) {
        for (int64_t column = first; column < first + columns; column++) {
            const uint8_t *data = run->data + column * job->tile.column_stride;
            add_to_count(run, column, sum_bytes(data, run->rows, column == sign ? 0x80 : 0));
        }
    }
}

bool FOR_PATH(cpu_wide_count)(const axf_wide_count_job *job, int64_t begin, int64_t end) {
    const axf_wide_tile *tile = &job->tile;
    int64_t pitch = axf_wide_pitch(tile);
    if (job->lanes > 1 || pitch == 0 || (pitch > 1 && tile->column_stride != 1)) {
        return false;
    }
    int64_t strips = axf_pieces(tile->columns, job->strip);
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item % strips * job->strip;
        int64_t columns = axf_min(job->strip, tile->columns - first);
        int64_t line_rows = pitch >= columns ? axf_max(LINE / pitch, 1) : 1;
        axf_wide_run run = axf_wide_open_span(job, item / strips, job->span);
        if (pitch == 1) {
            count_columns(job, &run, first, columns);
        } else if ((line_rows - 1) * pitch + columns >= VECTOR) {
            count_rows(job, &run, first, columns, line_rows);
        } else {
            axf_wide_count(job, item, item + 1);
        }
    }
    return true;
}
