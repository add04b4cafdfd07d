/* Line sums in vectors: a lane for each of several short lines or columns of x, or all lanes along
 * a long line. */
#include "backends/common/line_sums.h"
#include "backends/cpu/vector.h"

bool FOR_PATH(cpu_line_sums)(const axf_line_sums_job *job, int64_t begin, int64_t end);
bool FOR_PATH(cpu_group_sums)(const axf_group_sums_job *job, int64_t begin, int64_t end);

/* From here on, merging a line's lanes costs less than waiting for the longest of several lines. */
enum { LONG_LINE = 12 * WIDTH };

typedef struct cascades {
    reals sum;
    reals rest;
    reals slack;
    integers tiny;
} cascades;

AXF_INLINE reals fused(reals a, reals b, reals c) {
#ifdef X86
    return X86(fmadd_pd)(a, b, c);
#else
    return (reals){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
}

AXF_INLINE void add_products(cascades *c, reals a, reals x) {
    reals product;
    AXF_CASCADE_PRODUCT(reals, magnitude, fused, c->sum, c->rest, c->slack, a, x, product);
    c->tiny |= (magnitude(product) < AXF_TINY_PRODUCT) & (a != 0.0) & (x != 0.0);
}

/* What is rare or done once for a line stays out of the loops, and is compiled once. */
#define APART __attribute__((noinline)) static

APART axf_enclosure look_again(const axf_line_sums_job *job, axf_enclosure e, int64_t first,
                               int64_t stop, int step, int64_t output) {
    return axf_finish_entries(job, axf_any_kind(job), e, first, stop, step, output);
}

APART void settle(const axf_line_sums_job *job, int64_t line, int64_t output, axf_enclosure e) {
    axf_settle_line(job, line, output, e);
}

APART void sum_one(const axf_line_sums_job *job, int64_t item) {
    axf_line_sums(job, item, item + 1);
}

/* The enclosure of a lane that took every step-th entry of a range. */
AXF_INLINE axf_enclosure lane_of(const axf_line_sums_job *job, const cascades *c, int lane,
                                 int64_t first, int64_t stop, int step, int64_t output) {
    axf_enclosure e = {c->sum[lane], c->rest[lane],
                       c->slack[lane] + (c->tiny[lane] ? DBL_MIN : 0.0), 0.0};
    return axf_finite(e.sum) ? e : look_again(job, e, first, stop, step, output);
}

AXF_INLINE axf_enclosure along(const axf_line_sums_job *job, axf_kind kind, int64_t first,
                               int64_t stop, int64_t output) {
    int64_t whole = first + (stop - first) / WIDTH * WIDTH;
    cascades c = {{0}, {0}, {0}, {0}};
    for (int64_t i = first; i < whole; i += WIDTH) {
        for (int p = 0; p < axf_products_per_entry(kind); p++) {
            reals a = {0};
            reals x = {0};
#pragma GCC unroll 8
            for (int lane = 0; lane < WIDTH; lane++) {
                axf_term term = axf_term_of(job, kind, i + lane, output, p);
                a[lane] = term.a.high;
                x[lane] = term.x.high;
            }
            add_products(&c, a, x);
        }
    }
    axf_enclosure e = axf_enclose_entries(job, kind, whole, stop, 1, output);
    const cascades done = c; /* indexed below, which would keep c out of the registers */
#pragma GCC unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        e = axf_merge(e, lane_of(job, &done, lane, first + lane, whole, WIDTH, output));
    }
    return e;
}

APART axf_enclosure enclose_range(const axf_line_sums_job *job, int64_t first, int64_t stop,
                                  int64_t output) {
#define RANGE(type, parts)                                                                         \
    if (axf_is_simple(job, type, parts)) {                                                         \
        return along(job, axf_simple_kind(type, parts), first, stop, output);                      \
    }
    AXF_EACH_SIMPLE_KIND(RANGE)
    return axf_enclose_entries(job, axf_any_kind(job), first, stop, 1, output);
}

APART axf_enclosure long_line(const axf_line_sums_job *job, int64_t first, int64_t stop,
                              int64_t output) {
    axf_middle middle = axf_middle_of(job->levels > 0, first, stop);
    axf_enclosure e = enclose_range(job, first, middle.first, output);
    if (middle.first < middle.stop) {
        e = axf_merge(e, enclose_range(job, middle.stop, stop, output));
        e = axf_merge_middle(job, e, middle, output, 0, 1);
    }
    return e;
}

/* Up to WIDTH items. A lane that has run out reads a sound entry again, and drops it. */
AXF_INLINE void across(const axf_line_sums_job *job, axf_kind kind, int64_t item, int64_t end) {
    const int64_t *pointers = job->entries.lines.pointers;
    int64_t width = axf_width_of(job, kind);
    int64_t line[WIDTH];
    int64_t output[WIDTH];
    int64_t first[WIDTH];
    int64_t last[WIDTH];
    integers lengths = {0};
    int64_t most = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDTH; lane++) {
        int64_t own = axf_min(item + lane, end - 1);
        line[lane] = width == 1 ? own : own / width;
        output[lane] = own - line[lane] * width;
        first[lane] = pointers[line[lane]];
        int64_t length = pointers[line[lane] + 1] - first[lane];
        length = length < LONG_LINE ? length : 0;
        last[lane] = axf_max(first[lane] + length - 1, 0);
        lengths[lane] = length;
        most = axf_max(most, length);
    }
    cascades c = {{0}, {0}, {0}, {0}};
    for (int64_t k = 0; k < most; k++) {
        for (int p = 0; p < axf_products_per_entry(kind); p++) {
            reals a = {0};
            reals x = {0};
#pragma GCC unroll 8
            for (int lane = 0; lane < WIDTH; lane++) {
                axf_term term =
                    axf_term_of(job, kind, axf_min(first[lane] + k, last[lane]), output[lane], p);
                a[lane] = term.a.high;
                x[lane] = term.x.high;
            }
            integers live = lengths > 0;
            add_products(&c, (reals)((integers)a & live), (reals)((integers)x & live));
        }
        lengths -= 1;
    }
    const cascades done = c;
#pragma GCC unroll 1
    for (int lane = 0; lane < axf_min(WIDTH, end - item); lane++) {
        const int64_t *ends = &pointers[line[lane]];
        settle(job, line[lane], output[lane],
               ends[1] - ends[0] >= LONG_LINE
                   ? long_line(job, ends[0], ends[1], output[lane])
                   : lane_of(job, &done, lane, ends[0], ends[1], 1, output[lane]));
    }
}

/* Whether the outputs of a line take the same real entries times neighbouring doubles of x. */
static bool has_rows_of_x(const axf_line_sums_job *job) {
    return job->width >= WIDTH && job->levels == 0 && job->entries.parts == 1 &&
           axf_fits_double(job->entries.type) && job->x.data && job->x.type == AXF_F64 &&
           job->x.column_step == job->x.parts;
}

/* WIDTH outputs of such a line. */
AXF_INLINE void beside(const axf_line_sums_job *job, int64_t line, int64_t output) {
    const axf_entries *entries = &job->entries;
    const int64_t *ends = &entries->lines.pointers[line];
    cascades c = {{0}, {0}, {0}, {0}};
    for (int64_t i = ends[0]; i < ends[1]; i++) {
        int64_t index = axf_load_index(&entries->minor, i * entries->minor.stride);
        double a = axf_load_factor(entries->type, entries->values, i * entries->value_stride).high;
        add_products(
            &c, broadcast(a),
            axf_is_below(index, entries->minors)
                ? load_reals((const double *)job->x.data + index * job->x.row_step + output)
                : broadcast((double)NAN));
    }
    const cascades done = c;
#pragma GCC unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        settle(job, line, output + lane,
               lane_of(job, &done, lane, ends[0], ends[1], 1, output + lane));
    }
}

bool FOR_PATH(cpu_line_sums)(const axf_line_sums_job *job, int64_t begin, int64_t end) {
#define LINES(type, parts)                                                                         \
    if (axf_is_simple(job, type, parts)) {                                                         \
        for (int64_t item = begin; item < end; item += WIDTH) {                                    \
            across(job, axf_simple_kind(type, parts), item, end);                                  \
        }                                                                                          \
        return true;                                                                               \
    }
    AXF_EACH_SIMPLE_KIND(LINES)
    if (!has_rows_of_x(job)) {
        return false;
    }
    for (int64_t item = begin; item < end;) {
        bool whole = item % job->width + WIDTH <= job->width && item + WIDTH <= end;
        if (whole) {
            beside(job, item / job->width, item % job->width);
        } else {
            sum_one(job, item);
        }
        item += whole ? WIDTH : 1;
    }
    return true;
}

/* The first lane of a group takes all of it. */
bool FOR_PATH(cpu_group_sums)(const axf_group_sums_job *job, int64_t begin, int64_t end) {
    int64_t width = job->sums.width;
    for (int64_t item = begin; item < end && !job->below; item++) {
        int64_t element = item / width;
        int64_t group = element / AXF_GROUP_LANES;
        job->level[item] = element % AXF_GROUP_LANES == 0 && axf_group_is_in_one_line(job, group)
                               ? enclose_range(&job->sums, group * AXF_GROUP,
                                               (group + 1) * AXF_GROUP, item % width)
                               : (axf_enclosure){0.0, 0.0, 0.0, 0.0};
    }
    return !job->below;
}
