/* The adds of products. Compiled once for each instruction set. The loops read float32 and float64
 * where it lies in the order of the lanes; anything else first becomes a small block of doubles. */
#include "backends/cpu/dot.h"
#include "backends/cpu/vector.h"

enum {
    STAGED = 1024, /* numbers of each operand */
    /* Rows that the lanes take while they are in registers. Each is a stream from each operand. */
    WIDE_BAND = 4,
    BAND = 16,
    TURNED_BAND = 32
};

/* An operand as the loops read it. */
typedef struct stream {
    const char *data;
    bool narrow;
    int64_t lane_bytes; /* 0 if every step takes the same numbers */
    int64_t row_bytes;
    int64_t ahead; /* of the prefetch */
} stream;

/* Whole vectors of a block. */
typedef struct patch {
    stream a;
    stream b;
    int64_t width;
    int64_t rows;
    bool fresh;
    bool probed; /* its NaNs and infinities are those of the true products */
} patch;

/* ---- Arithmetic ------------------------------------------------------------------------------ */

typedef struct running {
    reals sum;
    reals rest; /* in an interval, minus the upper end */
    reals slack;
} running;

/* Lanes 2i and 2i + 1 take lanes 2i + even and 2i + odd. */
#ifdef X86
#define PICK(x, even, odd)                                                                         \
    ((reals)X86(permute_pd)(x, ((even)*0x55 | (odd)*0xaa) & ((1 << WIDTH) - 1)))
#else
#define PICK(x, even, odd) ((reals){(x)[even], (x)[odd]})
#endif

AXF_INLINE reals in_turn(double even, double odd) {
    reals x;
#pragma GCC unroll 8
    for (int i = 0; i < WIDTH; i++) {
        x[i] = i % 2 ? odd : even;
    }
    return x;
}

AXF_INLINE integers not_finite(reals x) {
    return ~(integers)(magnitude(x) <= DBL_MAX);
}

AXF_INLINE bool any_lane(integers mask) {
    long long all = 0;
#pragma GCC unroll 8
    for (int i = 0; i < WIDTH; i++) {
        all |= mask[i];
    }
    return all != 0;
}

/* As axf_lane_add_product, but for the probe. */
AXF_INLINE void add_product(axf_dot_method method, running *r, reals a, reals b) {
    if (method == AXF_DOT_QUICK) {
        r->sum = multiply_add(a, b, r->sum);
#ifdef X86
        r->rest = X86(fnmadd_pd)(a, b, r->rest);
#else
        r->rest -= a * b;
#endif
    } else if (method == AXF_DOT_FINE) {
        AXF_CASCADE(reals, magnitude, r->sum, r->rest, r->slack, a * b);
    } else {
        reals product;
        reals slack = {0};
        AXF_CASCADE_PRODUCT(reals, magnitude, fused, r->sum, r->rest, slack, a, b, product);
        integers tiny = (integers)(magnitude(product) < AXF_TINY_PRODUCT) & (integers)(a != 0.0) &
                        (integers)(b != 0.0);
        /* Setting a bit of the exponent leaves it no less than DBL_MIN, and at most doubles it. */
        r->slack += (reals)((integers)slack | (tiny & (integers)broadcast(DBL_MIN)));
    }
}

/* The factors of product k. */
AXF_INLINE reals first_factor(reals a, int k) {
    return k ? PICK(a, 1, 0) : a;
}

AXF_INLINE reals second_factor(bool crosswise, reals b, int k, const reals *signs) {
    reals x = !crosswise ? b : k ? PICK(b, 1, 1) : PICK(b, 0, 0);
    return (reals)((integers)x ^ (integers)signs[k]);
}

AXF_INLINE reals load_vector(bool narrow, const char *row, int64_t vector) {
    axf_type type = narrow ? AXF_F32 : AXF_F64;
    return load_widened(type, axf_element(type, row, vector * WIDTH));
}

/* Once a sum is not finite, a second look at the factors tells an overflow from an infinity. */
__attribute__((noinline)) static void probe(const patch *p, bool crosswise, const reals *signs,
                                            int64_t lane, int vectors, double *probes) {
    for (int64_t v = 0; v < vectors; v++) {
        reals sum = load_reals(probes + v * WIDTH);
        for (int64_t row = 0; row < p->rows; row++) {
            reals a = load_vector(p->a.narrow,
                                  p->a.data + lane * p->a.lane_bytes + row * p->a.row_bytes, v);
            reals b = load_vector(p->b.narrow,
                                  p->b.data + lane * p->b.lane_bytes + row * p->b.row_bytes, v);
            for (int k = 0; k <= crosswise; k++) {
                reals x = first_factor(a, k);
                reals y = second_factor(crosswise, b, k, signs);
                sum += (reals)((integers)(x * y) & (not_finite(x) | not_finite(y)));
            }
        }
        store_reals(probes + v * WIDTH, sum);
    }
}

typedef struct variant {
    axf_dot_method method;
    bool crosswise;
    bool narrow_a;
    bool narrow_b;
} variant;

/* Adds the rows to `vectors` vectors of lanes, which stay in registers meanwhile. */
AXF_INLINE void add_rows(variant is, int vectors, const patch *p, const reals *signs, int64_t lane,
                         double *lanes) {
    running r[UNROLL] = {0};
#pragma GCC unroll 4
    for (int64_t v = 0; v < vectors; v++) {
        double *own = lanes + lane + v * WIDTH;
        if (!p->fresh) {
            r[v].sum = load_reals(own + SUM * CPU_PITCH);
            r[v].rest = load_reals(own + REST * CPU_PITCH);
            r[v].slack =
                is.method == AXF_DOT_QUICK ? r[v].slack : load_reals(own + SLACK * CPU_PITCH);
        } else if (is.method == AXF_DOT_WIDE) {
            store_reals(own + PROBE * CPU_PITCH, (reals){0});
        }
    }
    const stream a = p->a;
    const stream b = p->b;
    const reals own_signs[] = {signs[0], signs[1]};
    for (int64_t row = 0, rows = p->rows; row < rows; row++) {
        const char *a_row = a.data + lane * a.lane_bytes + row * a.row_bytes;
        const char *b_row = b.data + lane * b.lane_bytes + row * b.row_bytes;
#pragma GCC unroll 4
        for (int64_t v = 0; v < vectors; v++) {
            if (v * WIDTH % 8 == 0) {
                __builtin_prefetch(a_row + a.ahead + v * WIDTH * (is.narrow_a ? 4 : 8));
                __builtin_prefetch(b_row + b.ahead + v * WIDTH * (is.narrow_b ? 4 : 8));
            }
            reals x = load_vector(is.narrow_a, a_row, v);
            reals y = load_vector(is.narrow_b, b_row, v);
#pragma GCC unroll 2
            for (int k = 0; k <= is.crosswise; k++) {
                add_product(is.method, &r[v], first_factor(x, k),
                            second_factor(is.crosswise, y, k, own_signs));
            }
        }
    }
    integers special = {0};
#pragma GCC unroll 4
    for (int64_t v = 0; v < vectors; v++) {
        double *own = lanes + lane + v * WIDTH;
        store_reals(own + SUM * CPU_PITCH, r[v].sum);
        store_reals(own + REST * CPU_PITCH, r[v].rest);
        if (is.method != AXF_DOT_QUICK) {
            store_reals(own + SLACK * CPU_PITCH, r[v].slack);
        }
        special |= not_finite(r[v].sum);
    }
    if (is.method == AXF_DOT_WIDE && any_lane(special) && p->probed) {
        probe(p, is.crosswise, signs, lane, vectors, lanes + PROBE * CPU_PITCH + lane);
    }
}

AXF_INLINE void add_variant(variant is, const patch *shared, const reals *signs, double *lanes) {
    int64_t lane = 0;
    for (; lane + STEP <= shared->width; lane += STEP) {
        add_rows(is, UNROLL, shared, signs, lane, lanes);
    }
    if (lane < shared->width) {
        add_rows(is, 1, shared, signs, lane, lanes);
    }
}

typedef void (*patch_adder)(const patch *p, const reals *signs, double *lanes);

/* clang-format off */
#define EACH_WIDTH(X, method, crosswise) \
    X(method, crosswise, 0, 0) X(method, crosswise, 0, 1) \
    X(method, crosswise, 1, 0) X(method, crosswise, 1, 1)
#define EACH_FORM(X, method) EACH_WIDTH(X, method, 0) EACH_WIDTH(X, method, 1)
#define EACH_VARIANT(X) EACH_FORM(X, QUICK) EACH_FORM(X, FINE) EACH_FORM(X, WIDE)
/* clang-format on */

#define DEFINE_ADDER(method, crosswise, a, b)                                                      \
    static void add_##method##crosswise##a##b(const patch *restrict p, const reals *signs,         \
                                              double *restrict lanes) {                            \
        add_variant((variant){AXF_DOT_##method, crosswise, a, b}, p, signs, lanes);                \
    }
EACH_VARIANT(DEFINE_ADDER)

static void add_patch(const cpu_dot_block *block, const patch *p, double *lanes) {
#define ADDER(method, crosswise, a, b)                                                             \
    [AXF_DOT_##method][crosswise][a][b] = add_##method##crosswise##a##b,
    static const patch_adder adders[3][2][2][2] = {EACH_VARIANT(ADDER)};
    static const double sign[] = {0.0, -0.0};
    const reals signs[] = {in_turn(sign[block->negated[0][0]], sign[block->negated[0][1]]),
                           in_turn(sign[block->negated[1][0]], sign[block->negated[1][1]])};
    adders[block->method][block->crosswise][p->a.narrow][p->b.narrow](p, signs, lanes);
}

/* ---- Staging --------------------------------------------------------------------------------- */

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

static bool stage(const cpu_factors *x, area in, bool low, double *out, stream *staged) {
    bool repeats = x->spacing == CPU_REPEATED && in.width >= WIDTH;
    int64_t pitch = repeats ? STEP : axf_max(in.width, WIDTH);
    *staged = (stream){(const char *)out, false, repeats ? 0 : 8, x->row_stride ? 8 * pitch : 0, 0};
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
                            stream *opened) {
    if (!is_direct(x) || in.width < WIDTH) {
        return stage(x, in, false, room, opened);
    }
    int64_t size = x->type == AXF_F32 ? 4 : 8;
    int64_t row_bytes = x->row_stride * size;
    /* Prefetch along a long stream; otherwise the same lanes, some rows on. */
    int64_t ahead = block->width * size > 4096 ? 512 : axf_max(2048, BAND * row_bytes);
    *opened = (stream){(const char *)x->data + in.row * row_bytes + in.lane * size, size == 4, size,
                       row_bytes, ahead};
    return false;
}

static void add_area(const cpu_dot_block *block, area in, double *lanes) {
    _Alignas(64) double a[STAGED];
    _Alignas(64) double b[STAGED];
    patch p = {.width = axf_max(in.width, WIDTH),
               .rows = in.rows,
               .fresh = block->fresh && in.row == 0,
               .probed = true};
    bool low_a = open_stream(block, &block->a, in, a, &p.a);
    bool low_b = open_stream(block, &block->b, in, b, &p.b);
    add_patch(block, &p, lanes + in.lane);

    /* The halves of large integers, changing one operand at a time. */
    p.fresh = p.probed = false;
    if (low_a) {
        stage(&block->a, in, true, a, &p.a);
        add_patch(block, &p, lanes + in.lane);
    }
    if (low_b) {
        stage(&block->b, in, true, b, &p.b);
        add_patch(block, &p, lanes + in.lane);
    }
    if (low_a && low_b) {
        stage(&block->a, in, false, a, &p.a);
        add_patch(block, &p, lanes + in.lane);
    }
}

void FOR_PATH(cpu_add_products)(const cpu_dot_block *block, double *lanes) {
    const cpu_factors *a = &block->a;
    const cpu_factors *b = &block->b;
    int64_t whole = block->width / WIDTH * WIDTH;
    bool direct = is_direct(a) && is_direct(b) && whole == block->width;
    bool unlimited = (is_direct(a) || a->spacing == CPU_REPEATED) &&
                     (is_direct(b) || b->spacing == CPU_REPEATED);
    int64_t band = block->width <= STEP       ? (direct ? block->rows : STAGED / STEP)
                   : a->by_lane || b->by_lane ? TURNED_BAND
                   : block->width > 128 && block->method == AXF_DOT_QUICK && unlimited ? WIDE_BAND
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

/* ---- Enclosures, rounding to nearest --------------------------------------------------------- */

static void join_pairs(const double *restrict lanes, int64_t count, double *restrict joined) {
    for (int64_t i = 0; i < count; i++) {
        axf_put_enclosure(joined, CPU_PITCH, i,
                          axf_merge(axf_get_enclosure(lanes, CPU_PITCH, 2 * i),
                                    axf_get_enclosure(lanes, CPU_PITCH, 2 * i + 1)));
    }
}

void FOR_PATH(cpu_enclose_lanes)(const cpu_dot_block *block, double *lanes, int64_t count,
                                 double *joined) {
    if (block->method == AXF_DOT_QUICK) {
        for (int64_t i = 0; i < count; i++) {
            axf_put_enclosure(lanes, CPU_PITCH, i,
                              axf_enclose_middle(lanes[i], -lanes[REST * CPU_PITCH + i]));
        }
    } else {
        memset(lanes + SKIPPED * CPU_PITCH, 0, (size_t)count * sizeof *lanes);
    }
    for (int64_t i = 0; block->method == AXF_DOT_WIDE && i < count; i++) {
        axf_enclosure cascade = axf_get_enclosure(lanes, CPU_PITCH, i);
        lanes[i] = axf_enclose_cascade(cascade, lanes[PROBE * CPU_PITCH + i]).sum;
    }
    if (joined) {
        join_pairs(lanes, count / 2, joined);
    }
}
