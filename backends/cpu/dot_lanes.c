/* The adds of products. Compiled once for each instruction set, without assuming a rounding mode.
 */
#include "backends/cpu/dot.h"
#include "backends/cpu/vector.h"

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

/* c - a * b, for a product that is exact. */
AXF_INLINE reals subtract_product(reals a, reals b, reals c) {
#ifdef X86
    return X86(fnmadd_pd)(a, b, c);
#else
    return c - a * b;
#endif
}

AXF_INLINE integers not_finite(reals x) {
    return ~(integers)(magnitude(x) <= DBL_MAX);
}

AXF_INLINE bool any_lane(integers mask) {
#if WIDTH == 8
    return _mm512_movepi64_mask((__m512i)mask) != 0;
#elif WIDTH == 4
    return _mm256_movemask_pd((reals)mask) != 0;
#else
    return (mask[0] | mask[1]) != 0;
#endif
}

/* A two-sum that returns its error. The cascade waits for the adders, and on many CPUs the
 * multipliers are units of their own. */
AXF_INLINE reals add_on_multipliers(reals *sum, reals x) {
    const reals one = broadcast(1.0);
    reals before = *sum;
    *sum = multiply_add(x, one, before);
    reals taken = subtract_product(before, one, *sum);
    return multiply_add(subtract_product(subtract_product(taken, one, *sum), one, before), one,
                        subtract_product(taken, one, x));
}

/* As axf_lane_add_product, but it leaves products that are out of range to look_again. */
AXF_INLINE void add_product(axf_dot_method method, running *r, integers *tiny, reals a, reals b) {
    if (method == AXF_DOT_QUICK) {
        r->sum = multiply_add(a, b, r->sum);
        r->rest = subtract_product(a, b, r->rest);
    } else if (method == AXF_DOT_FINE) {
        AXF_CASCADE(reals, magnitude, r->sum, r->rest, r->slack, a * b);
    } else {
        reals product = a * b;
        reals first;
        AXF_TWO_SUM(reals, r->sum, product, first);
        reals second = add_on_multipliers(&r->rest, fused(a, b, -product));
        reals third;
        AXF_TWO_SUM(reals, r->rest, first, third);
        r->slack += multiply_add(magnitude(second), broadcast(1.0), magnitude(third));
        *tiny |= (integers)(magnitude(product) < AXF_TINY_PRODUCT);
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

typedef struct variant {
    axf_dot_method method;
    bool crosswise;
    bool narrow_a;
    bool narrow_b;
} variant;

/* A second look at the factors tells an infinity from an overflow, and a zero from an underflow. */
AXF_INLINE void look_again(variant is, const cpu_patch *p, const reals *signs, int64_t lane,
                           int64_t vector, double *lanes) {
    reals probe = {0};
    integers lost = {0};
    for (int64_t row = 0; row < p->rows; row++) {
        reals a = load_vector(is.narrow_a,
                              p->a.data + lane * p->a.lane_bytes + row * p->a.row_bytes, vector);
        reals b = load_vector(is.narrow_b,
                              p->b.data + lane * p->b.lane_bytes + row * p->b.row_bytes, vector);
#pragma GCC unroll 2
        for (int k = 0; k <= is.crosswise; k++) {
            reals x = first_factor(a, k);
            reals y = second_factor(is.crosswise, b, k, signs);
            reals product = x * y;
            probe += (reals)((integers)product & (not_finite(x) | not_finite(y)));
            lost |= (integers)(magnitude(product) < AXF_TINY_PRODUCT) & (integers)(x != 0.0) &
                    (integers)(y != 0.0);
        }
    }
    /* Each loses less than the least subnormal, so this covers all the rows. */
    double *own = lanes + lane + vector * WIDTH;
    store_reals(own + SLACK * CPU_PITCH,
                load_reals(own + SLACK * CPU_PITCH) + (reals)(lost & (integers)broadcast(DBL_MIN)));
    if (p->probed) {
        store_reals(own + PROBE * CPU_PITCH, load_reals(own + PROBE * CPU_PITCH) + probe);
    }
}

/* Adds the rows to `vectors` vectors of lanes, which stay in registers meanwhile. */
AXF_INLINE void add_rows(variant is, int vectors, const cpu_patch *p, const reals *signs,
                         int64_t lane, double *lanes) {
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
    integers unusual = {0};
    const cpu_stream a = p->a;
    const cpu_stream b = p->b;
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
                add_product(is.method, &r[v], &unusual, first_factor(x, k),
                            second_factor(is.crosswise, y, k, own_signs));
            }
        }
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < vectors; v++) {
        double *own = lanes + lane + v * WIDTH;
        store_reals(own + SUM * CPU_PITCH, r[v].sum);
        store_reals(own + REST * CPU_PITCH, r[v].rest);
        if (is.method != AXF_DOT_QUICK) {
            store_reals(own + SLACK * CPU_PITCH, r[v].slack);
        }
        unusual |= not_finite(r[v].sum);
    }
    for (int64_t v = 0; is.method == AXF_DOT_WIDE && any_lane(unusual) && v < vectors; v++) {
        look_again(is, p, signs, lane, v, lanes);
    }
}

AXF_INLINE void add_variant(variant is, const cpu_patch *shared, const reals *signs,
                            double *lanes) {
    int64_t lane = 0;
    for (; lane + STEP <= shared->width; lane += STEP) {
        add_rows(is, UNROLL, shared, signs, lane, lanes);
    }
    if (lane < shared->width) {
        add_rows(is, 1, shared, signs, lane, lanes);
    }
}

typedef void (*patch_adder)(const cpu_patch *p, const reals *signs, double *lanes);

/* clang-format off */
#define EACH_WIDTH(X, method, crosswise) \
    X(method, crosswise, 0, 0) X(method, crosswise, 0, 1) \
    X(method, crosswise, 1, 0) X(method, crosswise, 1, 1)
#define EACH_FORM(X, method) EACH_WIDTH(X, method, 0) EACH_WIDTH(X, method, 1)
#define EACH_VARIANT(X) EACH_FORM(X, QUICK) EACH_FORM(X, FINE) EACH_FORM(X, WIDE)
/* clang-format on */

#define DEFINE_ADDER(method, crosswise, a, b)                                                      \
    static void add_##method##crosswise##a##b(const cpu_patch *restrict p, const reals *signs,     \
                                              double *restrict lanes) {                            \
        add_variant((variant){AXF_DOT_##method, crosswise, a, b}, p, signs, lanes);                \
    }
EACH_VARIANT(DEFINE_ADDER)

void FOR_PATH(cpu_add_patch)(const cpu_dot_block *block, const cpu_patch *p, double *lanes) {
#define ADDER(method, crosswise, a, b)                                                             \
    [AXF_DOT_##method][crosswise][a][b] = add_##method##crosswise##a##b,
    static const patch_adder adders[3][2][2][2] = {EACH_VARIANT(ADDER)};
    static const double sign[] = {0.0, -0.0};
    const reals signs[] = {in_turn(sign[block->negated[0][0]], sign[block->negated[0][1]]),
                           in_turn(sign[block->negated[1][0]], sign[block->negated[1][1]])};
    adders[block->method][block->crosswise][p->a.narrow][p->b.narrow](p, signs, lanes);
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
