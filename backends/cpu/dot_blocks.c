/* Cuts a block of products into patches. Compiled once for each instruction set. The adds read
 * float32 and float64 where it lies in the order of the lanes; anything else is first staged as
 * doubles. */
#include "backends/cpu/dot.h"
#include "backends/cpu/vector.h"

enum {
    STAGED = 1024, /* numbers of each operand */
    /* Rows that the lanes take while they are in registers. Each is a stream from each operand. */
    WIDE_BAND = 4,
    BAND = 16,
    TURNED_BAND = 32
};

/* A part of a block. Its lanes are whole vectors, or fewer than one. */
typedef struct area {
    int64_t lane;
    int64_t width;
    int64_t row;
    int64_t rows;
} area;

AXF_INLINE double load_half(axf_type type, const void *data, int64_t at, bool low, bool *has_low) {
    if (!axf_is_float(type) && axf_fits_double(type)) {
        return (double)axf_load_integer(type, data, at);
    }
    axf_factor x = axf_load_factor(type, data, at);
    *has_low |= x.low != 0.0;
    return low ? x.low : x.high;
}

/* Writes the high or low halves of an area's numbers as rows of `pitch` doubles. Returns whether
 * any has a low half. */
AXF_INLINE bool stage_as(axf_type type, const cpu_factors *x, area in, int64_t pitch, bool low,
                         double *restrict out) {
    bool has_low = false;
    int64_t stride = x->row_stride;
    const int64_t *offsets = x->offsets + (x->spacing == CPU_LISTED ? in.lane : 0);
    const void *data =
        axf_element(type, x->data, in.row * stride + (x->spacing == CPU_ADJACENT ? in.lane : 0));
    if (x->spacing == CPU_REPEATED && in.width >= WIDTH) {
        for (int64_t row = 0; row < in.rows; row++) {
            reals both = in_turn(load_half(type, data, row * stride, low, &has_low),
                                 load_half(type, data, row * stride + offsets[1], low, &has_low));
            for (int64_t v = 0; v < UNROLL; v++) {
                store_reals(out + row * pitch + v * WIDTH, both);
            }
        }
        return has_low;
    }
    for (int64_t row = 0; row < in.rows; row++) {
        const void *from = axf_element(type, data, row * stride);
        double *to = out + row * pitch;
        if (in.width < WIDTH) {
            store_reals(to, (reals){0});
            for (int64_t i = 0; i < in.width; i++) {
                to[i] = load_half(type, from, offsets[i], low, &has_low);
            }
        } else if (x->spacing == CPU_ADJACENT && axf_fits_double(type)) {
            for (int64_t i = 0; i < in.width; i += WIDTH) {
                __builtin_prefetch((const char *)axf_element(type, from, i) + 2048);
                reals wide = load_widened(type, axf_element(type, from, i));
                /* An integer below 2^51 is the low bits of its sum with this. */
                const reals offset = broadcast(0x1.8p52);
                store_reals(to + i, axf_is_float(type)
                                        ? wide
                                        : (reals)((integers)wide + (integers)offset) - offset);
            }
        } else if (x->spacing == CPU_ADJACENT) {
            for (int64_t i = 0; i < in.width; i++) {
                to[i] = load_half(type, from, i, low, &has_low);
            }
        } else {
            break;
        }
    }
    /* A vector of lanes goes down all the rows, which keeps its offsets in registers. */
    for (int64_t i = 0; x->spacing == CPU_LISTED && i + WIDTH <= in.width; i += WIDTH) {
        for (int64_t row = 0; row < in.rows; row++) {
            const void *from = axf_element(type, data, row * stride);
            reals some;
#pragma GCC unroll 8
            for (int j = 0; j < WIDTH; j++) {
                some[j] = load_half(type, from, offsets[i + j], low, &has_low);
            }
            store_reals(out + row * pitch + i, some);
        }
    }
    return has_low;
}

static bool stage(const cpu_factors *x, area in, bool low, double *out, cpu_stream *staged) {
    bool repeats = x->spacing == CPU_REPEATED && in.width >= WIDTH;
    int64_t pitch = repeats ? STEP : axf_max(in.width, WIDTH);
    *staged =
        (cpu_stream){(const char *)out, false, repeats ? 0 : 8, x->row_stride ? 8 * pitch : 0, 0};
    in.rows = x->row_stride ? in.rows : 1;
    switch (x->type) {
#define CASE(type)                                                                                 \
    case type:                                                                                     \
        return stage_as(type, x, in, pitch, low && !axf_fits_double(type), out);
        AXF_EACH_TYPE(CASE)
    }
    return false;
}

AXF_INLINE bool is_direct(const cpu_factors *x) {
    return x->spacing == CPU_ADJACENT && (x->type == AXF_F32 || x->type == AXF_F64);
}

/* Returns whether the numbers have low halves, which the stream leaves out. */
AXF_INLINE bool open_stream(const cpu_dot_block *block, const cpu_factors *x, area in, double *room,
                            cpu_stream *opened) {
    if (!is_direct(x) || in.width < WIDTH) {
        return stage(x, in, false, room, opened);
    }
    int64_t size = x->type == AXF_F32 ? 4 : 8;
    int64_t row_bytes = x->row_stride * size;
    /* Prefetch along a long stream; otherwise the same lanes, some rows on. */
    int64_t ahead = block->width * size > 4096 ? 512 : axf_max(2048, BAND * row_bytes);
    *opened = (cpu_stream){(const char *)x->data + in.row * row_bytes + in.lane * size, size == 4,
                           size, row_bytes, ahead};
    return false;
}

static void add_area(const cpu_dot_block *block, area in, double *lanes) {
    _Alignas(64) double a[STAGED];
    _Alignas(64) double b[STAGED];
    cpu_patch p = {.width = axf_max(in.width, WIDTH),
                   .rows = in.rows,
                   .fresh = block->fresh && in.row == 0,
                   .probed = true};
    bool low_a = open_stream(block, &block->a, in, a, &p.a);
    bool low_b = open_stream(block, &block->b, in, b, &p.b);
    FOR_PATH(cpu_add_patch)(block, &p, lanes + in.lane);

    /* The halves of large integers, changing one operand at a time. */
    p.fresh = p.probed = false;
    if (low_a) {
        stage(&block->a, in, true, a, &p.a);
        FOR_PATH(cpu_add_patch)(block, &p, lanes + in.lane);
    }
    if (low_b) {
        stage(&block->b, in, true, b, &p.b);
        FOR_PATH(cpu_add_patch)(block, &p, lanes + in.lane);
    }
    if (low_a && low_b) {
        stage(&block->a, in, false, a, &p.a);
        FOR_PATH(cpu_add_patch)(block, &p, lanes + in.lane);
    }
}

void FOR_PATH(cpu_add_products)(const cpu_dot_block *block, double *lanes) {
    const cpu_factors *a = &block->a;
    const cpu_factors *b = &block->b;
    int64_t whole = block->width / WIDTH * WIDTH;
    bool direct = is_direct(a) && is_direct(b) && whole == block->width;
    bool unlimited = (is_direct(a) || a->spacing == CPU_REPEATED) &&
                     (is_direct(b) || b->spacing == CPU_REPEATED);
    int64_t band = block->width <= STEP              ? (direct ? block->rows : STAGED / STEP)
                   : a->by_lane || b->by_lane        ? TURNED_BAND
                   : block->width > 128 && unlimited ? WIDE_BAND
                                                     : BAND;
    band = axf_min(band, block->rows);
    int64_t chunk = unlimited ? whole : STAGED / STEP / band * STEP;
    for (int64_t row = 0; row < block->rows; row += band) {
        int64_t rows = axf_min(band, block->rows - row);
        for (int64_t lane = 0; lane < whole; lane += chunk) {
            add_area(block, (area){lane, axf_min(chunk, whole - lane), row, rows}, lanes);
        }
        if (whole < block->width) {
            add_area(block, (area){whole, block->width - whole, row, rows}, lanes);
        }
    }
}
