/* What follows the adds, always rounding to nearest. Compiled once for each instruction set; most
 * of it is plain C over the common arithmetic, for the compiler to vectorise. */
#include "backends/cpu/vector.h"

AXF_INLINE double integer_in(const double *lane) {
    return (double)(int64_t)axf_double_bits(*lane);
}

static void enclose(axf_type type, bool skip_nan, double *lanes, int64_t count) {
    if (!skip_nan) {
        memset(lanes + SKIPPED * CPU_PITCH, 0, (size_t)count * sizeof *lanes);
    }
    if (type == AXF_F64) {
        for (int64_t i = 0; i < count; i++) {
            axf_enclosure cascade = axf_get_enclosure(lanes, CPU_PITCH, i);
            lanes[i] = axf_enclose_cascade(cascade, lanes[PROBE * CPU_PITCH + i]).sum;
        }
    } else if (axf_is_float(type)) {
        for (int64_t i = 0; i < count; i++) {
            axf_enclosure e = axf_get_enclosure(lanes, CPU_PITCH, i);
            axf_put_enclosure(lanes, CPU_PITCH, i, axf_enclose_interval(e.sum, -e.rest, e.skipped));
        }
    } else {
        for (int64_t i = 0; i < count; i++) {
            double high = axf_size(type) == 8 ? integer_in(lanes + REST * CPU_PITCH + i) : 0.0;
            axf_put_enclosure(lanes, CPU_PITCH, i, axf_enclose_halves(high, integer_in(lanes + i)));
        }
    }
}

static void merge(double *into, int64_t into_length, const double *from, int64_t from_length,
                  int64_t count) {
    /* The fields never overlap, which is more than the compiler is willing to check. */
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; i++) {
        axf_put_enclosure(into, into_length, i,
                          axf_merge(axf_get_enclosure(into, into_length, i),
                                    axf_get_enclosure(from, from_length, i)));
    }
}

AXF_INLINE bool round_as(axf_type type, bool mean, const double *restrict enclosures,
                         int64_t length, int64_t count, double terms, void *restrict out) {
    uint64_t differences = 0;
    for (int64_t i = 0; i < count; i++) {
        axf_ends ends = axf_ends_of(axf_get_enclosure(enclosures, length, i), type, mean, terms);
        uint64_t bits = axf_round_double(type, ends.low);
        differences |= bits ^ axf_round_double(type, ends.high);
        axf_store_bits(axf_size(type), out, i, bits);
    }
    return differences == 0;
}

/* Totals below 2^51 are the low bits of their sum with a constant. */
static bool round_integers(const double *restrict enclosures, int64_t length, int64_t count,
                           double least, uint64_t *restrict out) {
    const double offset = 0x1.8p52;
    uint64_t doubts = 0;
    for (int64_t i = 0; i < count; i++) {
        axf_enclosure e = axf_get_enclosure(enclosures, length, i);
        double total = e.sum + e.rest;
        doubts |= axf_double_bits(total >= least && total < 0x1p51 ? e.slack : 1.0);
        out[i] = axf_double_bits(total + offset) - axf_double_bits(offset);
    }
    return doubts == 0;
}

static bool round_enclosures(const double *enclosures, int64_t length, int64_t count,
                             const axf_result *result, void *out) {
    double terms = (double)result->terms;
    if (!axf_is_float(result->type)) {
        return round_integers(enclosures, length, count, result->type == AXF_I64 ? -0x1p51 : 0.0,
                              out);
    }
    if (result->type == AXF_F32) {
        return result->mean ? round_as(AXF_F32, true, enclosures, length, count, terms, out)
                            : round_as(AXF_F32, false, enclosures, length, count, terms, out);
    }
    return result->mean ? round_as(AXF_F64, true, enclosures, length, count, terms, out)
                        : round_as(AXF_F64, false, enclosures, length, count, terms, out);
}

/* A sum that has lost nothing is the true one, and one rounding of it is the answer. NaNs and
 * infinities count as a loss. */
AXF_INLINE bool sum_few_as(axf_type type, access how, int64_t rows, cpu_block block, void *out) {
    int64_t stride = how == CONSECUTIVE ? 1 : block.lane_stride;
    reals lost = {0};
    for (int64_t i = 0; i < block.width; i += WIDTH) {
        reals sum = {0};
        reals rest = {0};
#pragma GCC unroll 4
        for (int64_t row = 0; row < rows; row++) {
            const void *at = axf_element(type, block.data, i * stride + row * block.row_stride);
            __builtin_prefetch((const char *)at + 1024);
            reals x = how == CONSECUTIVE ? load_widened(type, at) : load_strided(type, at, stride);
            reals error;
            if (row == 0) {
                sum += x;

            } else if (type == AXF_F64) {
                AXF_CASCADE(reals, magnitude, sum, rest, lost, x);
            } else {
                AXF_TWO_SUM(reals, sum, x, error);
                lost += magnitude(error);
            }
        }
        if (type == AXF_F64) {
            store_reals((double *)out + i, sum + rest);
        } else {
            store_floats((float *)out + i, sum);
        }
    }
    bool exact = true;
    for (int i = 0; i < WIDTH; i++) {
        exact = exact && lost[i] == 0.0;
    }
    return exact;
}

/* Pairs, triples and quadruples are common enough to have their loops unrolled. */
AXF_INLINE bool sum_few_rows(axf_type type, access how, const cpu_block *block, void *out) {
    return block->rows == 2   ? sum_few_as(type, how, 2, *block, out)
           : block->rows == 3 ? sum_few_as(type, how, 3, *block, out)
           : block->rows == 4 ? sum_few_as(type, how, 4, *block, out)
                              : sum_few_as(type, how, block->rows, *block, out);
}

static bool sum_few(axf_type type, const cpu_block *block, void *out) {
    if (block->lane_stride == 1) {
        return type == AXF_F32 ? sum_few_rows(AXF_F32, CONSECUTIVE, block, out)
                               : sum_few_rows(AXF_F64, CONSECUTIVE, block, out);
    }
    return type == AXF_F32 ? sum_few_rows(AXF_F32, STRIDED, block, out)
                           : sum_few_rows(AXF_F64, STRIDED, block, out);
}

const cpu_simd FOR_PATH(cpu_simd) = {PATH_NAME,
                                     STEP,
                                     FOR_PATH(cpu_adder),
                                     enclose,
                                     merge,
                                     round_enclosures,
                                     sum_few,
                                     FOR_PATH(cpu_items),
                                     FOR_PATH(cpu_add_products),
                                     FOR_PATH(cpu_enclose_lanes)};
