/* The adds. Compiled once for each instruction set, without assuming a rounding mode. */
#include "backends/cpu/vector.h"

typedef struct running {
    reals field[FIELDS];
} running;

AXF_INLINE bool uses_field(axf_type type, bool skip, int field) {
    return field == SUM || (field == SKIPPED ? skip : type == AXF_F64) ||
           (field == REST && (axf_is_float(type) || axf_size(type) == 8));
}

AXF_INLINE running load_running(axf_type type, bool skip, const double *lanes, bool fresh) {
    running r = {{{0}}};
#pragma GCC unroll 5
    for (int f = 0; f < FIELDS; f++) {
        if (uses_field(type, skip, f) && !fresh) {
            r.field[f] = load_reals(lanes + f * CPU_PITCH);
        }
    }
    return r;
}

AXF_INLINE void store_running(axf_type type, bool skip, double *lanes, const running *r) {
#pragma GCC unroll 5
    for (int f = 0; f < FIELDS; f++) {
        if (uses_field(type, skip, f)) {
            store_reals(lanes + f * CPU_PITCH, r->field[f]);
        }
    }
}

AXF_INLINE reals add_integers(reals a, integers b) {
    return (reals)((integers)a + b);
}

AXF_INLINE void add_vector(axf_type type, running *r, reals x) {
    reals *f = r->field;
    if (type == AXF_F64) {
        AXF_CASCADE(reals, magnitude, f[SUM], f[REST], f[SLACK], x);
        f[PROBE] = multiply_add(x, broadcast(AXF_PROBE_SCALE), f[PROBE]);
    } else if (axf_is_float(type)) {
        f[SUM] += x;
        f[REST] -= x;
    } else if (axf_size(type) == 8) {
        integers high = type == AXF_U64 ? (integers)((naturals)x >> 32) : (integers)x >> 32;
        f[SUM] = add_integers(f[SUM], (integers)x & 0xffffffff);
        f[REST] = add_integers(f[REST], high);
    } else {
        f[SUM] = add_integers(f[SUM], (integers)x);
    }
}

AXF_INLINE integers nan_mask(reals x) {
    return (integers)magnitude(x) > (long long)axf_infinity_bits(AXF_F64);
}

/* Zeroes the NaNs among x, and their partners, and counts them. */
AXF_INLINE reals drop_nans(bool paired, running *r, reals x) {
    integers dropped = nan_mask(x);
    if (paired) {
        integers own = dropped;
#pragma GCC unroll 8
        for (int i = 0; i < WIDTH; i++) {
            dropped[i] |= own[i ^ 1];
        }
    }
    r->field[SKIPPED] += (reals)(dropped & (integers)broadcast(1.0));
    return (reals)((integers)x & ~dropped);
}

/* Adds some rows to `vectors` vectors of lanes, which stay in registers meanwhile. */
AXF_INLINE void add_rows(axf_type type, bool skip, access how, int vectors, const cpu_block *block,
                         const char *data, int64_t rows, int count, bool fresh, int64_t ahead,
                         double *lanes) {
    int64_t stride = how == CONSECUTIVE ? 1 : block->lane_stride;
    int64_t row_bytes = block->row_stride * axf_size(type);
    running r[UNROLL];
#pragma GCC unroll 4
    for (int64_t v = 0; v < vectors; v++) {
        r[v] = load_running(type, skip, lanes + v * WIDTH, fresh);
    }
    for (int64_t row = 0; row < rows; row++) {
        const char *start = data + row * row_bytes;
#pragma GCC unroll 4
        for (int64_t v = 0; v < vectors; v++) {
            const void *at = axf_element(type, start, v * WIDTH * stride);
            if (how == STRIDED || v * WIDTH * axf_size(type) % 64 == 0) {
                __builtin_prefetch((const char *)at + ahead);
            }
            reals x = how == CONSECUTIVE ? load_widened(type, at)
                      : how == STRIDED   ? load_strided(type, at, stride)
                                         : gather(type, at, stride, count);
            add_vector(type, &r[v], skip ? drop_nans(block->paired, &r[v], x) : x);
        }
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < vectors; v++) {
        store_running(type, skip, lanes + v * WIDTH, &r[v]);
    }
}

AXF_INLINE void add_block(axf_type type, bool skip, access how, const cpu_block *block,
                          double *lanes) {
    int64_t size = axf_size(type);
    int64_t width = block->width;
    int64_t lane_bytes = (how == CONSECUTIVE ? 1 : block->lane_stride) * size;
    int64_t row_bytes = block->row_stride * size;
    /* Sweep across a few rows at a time when each is a stream of its own. Rows that lie close
     * together are one stream, and go down a cacheful at a time. */
    bool streams = row_bytes > lane_bytes && width * lane_bytes > 512;
    int64_t band = streams ? 8 : width <= STEP || row_bytes < lane_bytes ? block->rows : 16;
    /* Prefetch along a long stream; otherwise the same lanes, some rows on. */
    int64_t ahead = row_bytes < lane_bytes      ? axf_max(2048, STEP * lane_bytes)
                    : width * lane_bytes > 4096 ? 512
                                                : axf_max(2048, axf_min(band, 16) * row_bytes);

    for (int64_t row = 0; row < block->rows; row += band) {
        const char *data = (const char *)block->data + row * row_bytes;
        int64_t rows = axf_min(band, block->rows - row);
        bool fresh = block->fresh && row == 0;
        int64_t i = 0;
        for (; i + STEP <= width; i += STEP) {
            add_rows(type, skip, how, UNROLL, block, data + i * lane_bytes, rows, WIDTH, fresh,
                     ahead, lanes + i);
        }
        for (; i + WIDTH <= width; i += WIDTH) {
            add_rows(type, skip, how, 1, block, data + i * lane_bytes, rows, WIDTH, fresh, ahead,
                     lanes + i);
        }
        if (i < width) {
            add_rows(type, skip, PARTIAL, 1, block, data + i * lane_bytes, rows, (int)(width - i),
                     fresh, ahead, lanes + i);
        }
    }
}

#define DEFINE_ADDER(name, type, skip)                                                             \
    static void name(const cpu_block *block, double *lanes) {                                      \
        cpu_block own = *block; /* stores to the lanes cannot change a local */                    \
        if (own.lane_stride == 1) {                                                                \
            add_block(type, skip, CONSECUTIVE, &own, lanes);                                       \
        } else {                                                                                   \
            add_block(type, skip, STRIDED, &own, lanes);                                           \
        }                                                                                          \
    }
#define DEFINE_PLAIN(type) DEFINE_ADDER(add_##type, type, false)
#define DEFINE_SKIPPING(type) DEFINE_ADDER(skip_##type, type, true)
AXF_EACH_TYPE(DEFINE_PLAIN)
AXF_EACH_FLOAT(DEFINE_SKIPPING)

cpu_adder FOR_PATH(cpu_adder)(axf_type type, bool skip_nan) {
#define PLAIN(type) [type] = add_##type,
#define SKIPPING(type) [type] = skip_##type,
    static const cpu_adder plain[] = {AXF_EACH_TYPE(PLAIN)};
    static const cpu_adder skipping[] = {AXF_EACH_FLOAT(SKIPPING)};
    return skip_nan ? skipping[type] : plain[type];
}
