/* Line sums in vectors: a lane for each of several short lines or columns of x, or all lanes along
 * a long line. */
#include "backends/common/line_sums.h"
#include "backends/cpu/vector.h"

bool FOR_PATH(cpu_line_sums)(const axf_line_sums_job *job, int64_t begin, int64_t end);
bool FOR_PATH(cpu_group_sums)(const axf_group_sums_job *job, int64_t begin, int64_t end);

/* From here on, merging a line's lanes costs less than waiting for the longest of several lines. */
enum { LONG_LINE = 12 * WIDTH };
enum { CHECKED_AHEAD = 512 };

typedef struct cascades {
    reals sum;
    reals rest;
    reals slack;
    integers tiny;
} cascades;

AXF_INLINE void add_products(cascades *c, reals a, reals x) {
    reals product;
    AXF_CASCADE_PRODUCT(reals, magnitude, fused, c->sum, c->rest, c->slack, a, x, product);
    c->tiny |= (integers)(magnitude(product) < AXF_TINY_PRODUCT) & (integers)(a != 0.0) &
               (integers)(x != 0.0);
}

#if WIDTH == 8
#define EACH_LANE(f)                                                                               \
    { f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7) }
#elif WIDTH == 4
#define EACH_LANE(f)                                                                               \
    { f(0), f(1), f(2), f(3) }
#else
#define EACH_LANE(f)                                                                               \
    { f(0), f(1) }
#endif

/* Whether the indices of a range of a simple job are all in range. A test in the loops that gather
 * would cost far more than this pass, which also brings them into the cache. */
static bool are_sound(const axf_line_sums_job *job, axf_type index, int64_t first, int64_t stop) {
    const void *indices = job->entries.minor.data;
    uint32_t minors = (uint32_t)job->entries.minors;
    uint32_t beyond = 0;
    for (int64_t i = first; i < stop; i++) {
        beyond |= index == AXF_I32 ? ((const uint32_t *)indices)[i] >= minors
                                   : ((const uint64_t *)indices)[i] >= minors;
    }
    return !beyond;
}

/* As axf_term_of, for an entry and a part in each lane of a simple job. live is all ones or zero.
 */
AXF_INLINE void add_entries(const axf_line_sums_job *job, axf_kind kind, cascades *c,
                            const int64_t *entry, const int64_t *part, integers live) {
    const void *values = job->entries.values;
    const void *indices = job->entries.minor.data;
    const double *x = job->x.data;
#pragma GCC unroll 2
    for (int p = 0; p < kind.parts; p++) {
#define VALUE(lane) axf_load_factor(kind.type, values, entry[lane] * kind.parts + p).high
#define FACTOR(lane)                                                                               \
    x[(int64_t)axf_load_word(axf_size(kind.index), indices, entry[lane]) * kind.parts +            \
      (kind.parts == 2 ? part[lane] ^ p : 0)]
#define SIGN(lane) (p > part[lane] ? INT64_MIN : 0)
        integers a =
            (integers)(reals)EACH_LANE(VALUE) ^ (p ? (integers)EACH_LANE(SIGN) : (integers){0});
        add_products(c, (reals)(a & live), (reals)((integers)(reals)EACH_LANE(FACTOR) & live));
    }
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
#define NEXT(lane) (i + (lane))
#define SAME(lane) output
        add_entries(job, kind, &c, (const int64_t[])EACH_LANE(NEXT),
                    (const int64_t[])EACH_LANE(SAME), ~(integers){0});
    }
    axf_enclosure e = axf_enclose_entries(job, kind, whole, stop, 1, output);
    if (whole == first) {
        return e;
    }
    const cascades done = c; /* indexed below, which would keep c out of the registers */
#pragma GCC unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        e = axf_merge(e, lane_of(job, &done, lane, first + lane, whole, WIDTH, output));
    }
    return e;
}

APART axf_enclosure enclose_range(const axf_line_sums_job *job, int64_t first, int64_t stop,
                                  int64_t output) {
#define RANGE(type, parts, index)                                                                  \
    if (axf_is_simple(job, type, parts, index) && are_sound(job, index, first, stop)) {            \
        return along(job, axf_simple_kind(type, parts, index), first, stop, output);               \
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

/* Stores the lanes as doubles. Returns whether all of those are certain. */
AXF_INLINE bool settle_all(const axf_line_sums_job *job, const cascades *c, double *y) {
    double low[WIDTH];
    int64_t doubt = job->doubt_all;
    for (int lane = 0; lane < WIDTH; lane++) {
        axf_enclosure e = {c->sum[lane], c->rest[lane], c->slack[lane], 0.0};
        axf_ends ends = axf_ends_of(e, AXF_F64, false, 1.0);
        low[lane] = ends.low;
        doubt |= c->tiny[lane] | (ends.low != ends.high) | !axf_finite(e.sum);
    }
    memcpy(y, low, sizeof low);
    return !doubt;
}

/* WIDTH items of short lines, from one that starts a line. A lane that has run out drops what it
 * reads. */
AXF_INLINE bool across(const axf_line_sums_job *job, axf_kind kind, int64_t item) {
    const int64_t *ends = job->entries.lines.pointers + item / kind.parts;
#define FIRST(lane) ends[(lane) / kind.parts]
#define LENGTH(lane) (ends[(lane) / kind.parts + 1] - FIRST(lane))
#define PART(lane) ((lane) % kind.parts)
    const int64_t first[WIDTH] = EACH_LANE(FIRST);
    const int64_t part[WIDTH] = EACH_LANE(PART);
    integers left = EACH_LANE(LENGTH);
    int64_t most = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDTH; lane++) {
        most = axf_max(most, LENGTH(lane));
    }
    if (most >= LONG_LINE) {
        return false;
    }
    cascades c = {{0}, {0}, {0}, {0}};
    for (int64_t k = 0; k < most; k++, left -= 1) {
#define ENTRY(lane) (first[lane] + k)
        add_entries(job, kind, &c, (const int64_t[])EACH_LANE(ENTRY), part, left > 0);
    }
    const cascades done = c;
    if (job->y.type == AXF_F64 && job->y.row_step == kind.parts &&
        settle_all(job, &done, (double *)job->y.data + item)) {
        return true;
    }
#pragma GCC unroll 1
    for (int lane = 0; lane < WIDTH; lane++) {
        const int64_t *own = ends + lane / kind.parts;
        settle(job, (item + lane) / kind.parts, PART(lane),
               lane_of(job, &done, lane, own[0], own[1], 1, PART(lane)));
    }
    return true;
}

AXF_INLINE void sum_simple_lines(const axf_line_sums_job *shared, axf_kind kind, int64_t begin,
                                 int64_t end) {
    const axf_line_sums_job job = *shared;
    const int64_t *pointers = job.entries.lines.pointers;
    int64_t sound = 0; /* the indices have been checked up to here */
    for (int64_t item = begin; item < end; item += WIDTH) {
        int64_t stop = axf_min(item + WIDTH, end);
        int64_t first = pointers[item / kind.parts];
        /* Lanes read on past the end of their line, into the next ones. */
        int64_t reach = pointers[(stop - 1) / kind.parts] + LONG_LINE;
        bool few = stop - item == WIDTH && reach <= job.entries.count &&
                   reach - first <= (int64_t)WIDTH * LONG_LINE;
        if (few && reach > sound) {
            int64_t until = axf_min(reach + CHECKED_AHEAD, job.entries.count);
            sound = are_sound(shared, kind.index, axf_max(first, sound), until) ? until : 0;
        }
        if (few && reach <= sound && across(&job, kind, item)) {
            continue;
        }
        for (int64_t own = item; own < stop; own++) {
            const int64_t *ends = pointers + own / kind.parts;
            settle(shared, own / kind.parts, own % kind.parts,
                   long_line(shared, ends[0], ends[1], own % kind.parts));
        }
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
#define LINES(type, parts, index)                                                                  \
    if (axf_is_simple(job, type, parts, index)) {                                                  \
        sum_simple_lines(job, axf_simple_kind(type, parts, index), begin, end);                    \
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
