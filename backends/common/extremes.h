/* The kernels of min, max, argmin and argmax.
 *
 * A lane that meets its terms in logical order has no ties to break: it keeps the first best key
 * and the row that had it. Logical indices are worked out once a lane, where candidates meet. */
#ifndef AXF_COMMON_EXTREMES_H
#define AXF_COMMON_EXTREMES_H

#include "backends/common/bits.h"
#include "backends/common/fixed.h"
#include "backends/common/ranking.h"

/* What skipping tallies: the lowest row-major output that has only NaNs, and then their number,
 * spread over several counters so that threads need not queue for one. */
enum {
    AXF_ALL_SKIPPED,
    AXF_SKIP_COUNTS,
    AXF_SKIP_COUNTERS = 32,
    AXF_SKIP_TALLIES = AXF_SKIP_COUNTS + AXF_SKIP_COUNTERS
};

typedef enum axf_candidate_use {
    AXF_KEEP_PART,  /* at candidates[part * outputs + output] */
    AXF_KEEP_BEST,  /* at candidates[output], unless a better one is there */
    AXF_KEEP_RESULT /* its value or index, at results[axf_offset(place, output)] */
} axf_candidate_use;

/* What is sought, and where candidates go. */
typedef struct axf_contest {
    axf_ranking ranking;
    bool indexed;
    axf_candidate_use use;
    int64_t outputs;
    axf_candidate *candidates;
    int64_t *tallies; /* if the ranking skips */
    void *results;
    axf_dims place;
    axf_indices indices;
} axf_contest;

AXF_INLINE void axf_submit(const axf_contest *to, int64_t output, int64_t part, axf_candidate c) {
    const axf_ranking *ranking = &to->ranking;
    if (to->use == AXF_KEEP_PART) {
        to->candidates[part * to->outputs + output] = axf_recoded(c);
    } else if (to->use == AXF_KEEP_BEST) {
        to->candidates[output] = axf_recoded(axf_better(axf_recoded(to->candidates[output]), c));
    } else if (!to->indexed) {
        axf_store_bits(ranking->size, to->results, axf_offset(&to->place, output),
                       axf_bits_of_key(ranking, ranking->size, c.key));
    } else {
        ((int64_t *)to->results)[axf_offset(&to->place, output)] = c.index;
        if (ranking->skips && c.key == ranking->floor) {
            axf_atomic_min(&to->tallies[AXF_ALL_SKIPPED],
                           to->indices.first + axf_offset(&to->indices.dims, output));
        }
    }
}

AXF_INLINE void axf_count_skipped(const axf_contest *to, uint64_t who, int64_t count) {
    if (count > 0) {
        axf_atomic_add(&to->tallies[AXF_SKIP_COUNTS + who % AXF_SKIP_COUNTERS], count);
    }
}

/* ---- One tile -------------------------------------------------------------------------------- */

/* The terms of an output. Row r is at axf_offset(memory, r), and has the logical index
 * first + axf_offset(logical, r). Every axis runs the way that the index rises, so strides in
 * memory may be negative. The two maps have the same extents until one is merged alone. */
typedef struct axf_rows {
    int64_t count;
    int64_t first;
    axf_dims memory;
    axf_dims logical;
} axf_rows;

/* How far apart in memory; a broadcast axis counts as the farthest. */
AXF_INLINE int64_t axf_distance(int64_t stride) {
    return stride > 0 ? stride : stride < 0 ? -stride : INT64_MAX;
}

AXF_INLINE void axf_swap_axes(axf_dims *dims, int a, int b) {
    int64_t extent = dims->extent[a];
    int64_t stride = dims->stride[a];
    dims->extent[a] = dims->extent[b];
    dims->stride[a] = dims->stride[b];
    dims->extent[b] = extent;
    dims->stride[b] = stride;
}

/* Puts the axes in the order of one of the two maps. */
AXF_INLINE void axf_sort_rows(axf_rows *rows, const axf_dims *by) {
    for (int d = 1; d < by->rank; d++) {
        for (int e = d; e > 0 && axf_distance(by->stride[e - 1]) > axf_distance(by->stride[e]);
             e--) {
            axf_swap_axes(&rows->memory, e - 1, e);
            axf_swap_axes(&rows->logical, e - 1, e);
        }
    }
}

/* The same map, without the axes that continue the one before. */
AXF_INLINE void axf_merge_alone(axf_dims *dims) {
    int last = 0;
    for (int d = 1; d < dims->rank; d++) {
        if (dims->stride[d] == dims->stride[last] * dims->extent[last]) {
            dims->extent[last] *= dims->extent[d];
        } else {
            last++;
            dims->extent[last] = dims->extent[d];
            dims->stride[last] = dims->stride[d];
        }
    }
    dims->rank = last + 1;
}

/* Several lanes may share an output. They take the terms along one axis in turn, and a row then
 * stands for one term of each. */
typedef struct axf_slots {
    int64_t count;
    int64_t stride;
    int64_t index_step;
    int64_t last;  /* how many have a term in that axis's last turn */
    int64_t turns; /* along that axis */
    int64_t below; /* rows from one turn to the next */
} axf_slots;

AXF_INLINE int64_t axf_slots_in_row(const axf_slots *slots, int64_t row) {
    return slots->last < slots->count && row / slots->below % slots->turns == slots->turns - 1
               ? slots->last
               : slots->count;
}

typedef enum axf_extremes_walk {
    /* An item is a lane. Fastest first: `across` outputs, slots, the other outputs, splits. */
    AXF_LANE_EACH,
    /* The cpu backend's. An item is a split of `bundle` strips, each of `strip` outputs, which do
     * not cross a multiple of `across`. */
    AXF_STRIPS_OF_LANES,
    AXF_STRIPS_OF_RUNS /* rows are in the order of memory, and vectors lie along their first axis */
} axf_extremes_walk;

/* The most in a strip, and the most lanes where they must be gathered or each has a run. */
enum { AXF_STRIP_LANES = 4096, AXF_STRIP_BYTES = 16384, AXF_GATHERED_LANES = 512 };

/* Rows are in logical order. A split is `span` of them. */
typedef struct axf_extremes_job {
    const void *data;
    axf_dims kept;
    axf_rows rows;
    axf_slots slots;
    axf_extremes_walk walk;
    int64_t across;
    int64_t span;
    int64_t strip;
    int64_t bundle;
    axf_contest contest;
} axf_extremes_job;

/* The candidate of a lane that started from the floor. If no key was above that, all are equal, and
 * the tile's first term stands for them. */
AXF_INLINE axf_candidate axf_lane_candidate(const axf_extremes_job *job, int64_t key, int64_t row,
                                            int64_t slot) {
    axf_candidate c = {key, job->rows.first};
    if (job->contest.indexed && key > job->contest.ranking.floor) {
        c.index += axf_offset(&job->rows.logical, row) + slot * job->slots.index_step;
    }
    return c;
}

typedef struct axf_leader {
    int64_t key;
    int64_t row;
    int64_t low; /* keys at or below the floor */
} axf_leader;

AXF_INLINE void axf_challenge(const axf_ranking *r, axf_leader *best, uint64_t x, int64_t row) {
    int64_t key = axf_min(axf_key(r, x), r->ceiling);
    best->low += key <= r->floor;
    best->row = key > best->key ? row : best->row;
    best->key = axf_max(key, best->key);
}

/* A device hides the wait for memory only if several loads are under way before the first use. */
#define AXF_EIGHT_TERMS(X, base)                                                                   \
    X(base, 0) X(base, 1) X(base, 2) X(base, 3) X(base, 4) X(base, 5) X(base, 6) X(base, 7)
#define AXF_LOAD_TERM(base, i)                                                                     \
    uint64_t x##base##i = axf_load_bits(size, data, at + ((base) + (i)) * stride);
#define AXF_TAKE_TERM(base, i) axf_challenge(r, best, x##base##i << below, row + (base) + (i));

AXF_INLINE void axf_challenge_run(int size, const axf_ranking *r, axf_leader *best,
                                  const void *data, int64_t at, int64_t stride, int64_t row,
                                  int64_t end) {
    int below = 64 - 8 * size;
    for (; size >= 4 && row + 16 <= end; row += 16, at += 16 * stride) {
        AXF_EIGHT_TERMS(AXF_LOAD_TERM, 0)
        AXF_EIGHT_TERMS(AXF_LOAD_TERM, 8)
        AXF_EIGHT_TERMS(AXF_TAKE_TERM, 0)
        AXF_EIGHT_TERMS(AXF_TAKE_TERM, 8)
    }
    for (; row + 4 <= end; row += 4, at += 4 * stride) {
        /* clang-format off */
        AXF_LOAD_TERM(0, 0) AXF_LOAD_TERM(0, 1) AXF_LOAD_TERM(0, 2) AXF_LOAD_TERM(0, 3)
        AXF_TAKE_TERM(0, 0) AXF_TAKE_TERM(0, 1) AXF_TAKE_TERM(0, 2) AXF_TAKE_TERM(0, 3)
        /* clang-format on */
    }
    for (; row < end; row++, at += stride) {
        axf_challenge(r, best, axf_load_bits(size, data, at) << below, row);
    }
}

AXF_INLINE void axf_extremes(const axf_extremes_job *job, int64_t begin, int64_t end) {
    const axf_contest *contest = &job->contest;
    const axf_ranking ranking = contest->ranking;
    const axf_dims *memory = &job->rows.memory;
    int64_t groups = contest->outputs / job->across;
    for (int64_t item = begin; item < end; item++) {
        int64_t rest = item / job->across;
        int64_t slot = rest % job->slots.count;
        rest /= job->slots.count;
        int64_t output = rest % groups * job->across + item % job->across;
        int64_t split = rest / groups;
        int64_t start = axf_offset(&job->kept, output) + slot * job->slots.stride;
        int64_t last = axf_min((split + 1) * job->span, job->rows.count);

        axf_leader best = {ranking.floor, 0, 0};
        for (int64_t row = split * job->span, next; row < last; row = next) {
            next = axf_min(row - row % memory->extent[0] + memory->extent[0], last);
            int64_t stop = slot < axf_slots_in_row(&job->slots, next - 1) ? next
                           : job->slots.below == 1                        ? next - 1
                                                                          : row;
            int64_t at = start + axf_offset(memory, row);
            int64_t stride = memory->stride[0];
            if (ranking.size == 4) {
                axf_challenge_run(4, &ranking, &best, job->data, at, stride, row, stop);
            } else if (ranking.size == 8) {
                axf_challenge_run(8, &ranking, &best, job->data, at, stride, row, stop);
            } else if (ranking.size == 2) {
                axf_challenge_run(2, &ranking, &best, job->data, at, stride, row, stop);
            } else {
                axf_challenge_run(1, &ranking, &best, job->data, at, stride, row, stop);
            }
        }
        axf_count_skipped(contest, (uint64_t)item, ranking.skips ? best.low : 0);
        axf_submit(contest, output, split * job->slots.count + slot,
                   axf_lane_candidate(job, best.key, best.row, slot));
    }
}

/* ---- Parts ----------------------------------------------------------------------------------- */

/* Item (group, output) submits the best of the parts group, group + groups, ... as part `group`,
 * which may be in place. */
typedef struct axf_merge_extremes_job {
    const axf_candidate *parts;
    int64_t count;
    int64_t groups;
    axf_contest contest;
} axf_merge_extremes_job;

AXF_INLINE void axf_merge_extremes(const axf_merge_extremes_job *job, int64_t begin, int64_t end) {
    int64_t outputs = job->contest.outputs;
    int64_t step = job->groups * outputs;
    int64_t all = job->count * outputs;
    for (int64_t item = begin; item < end; item++) {
        axf_candidate best = axf_recoded(job->parts[item]);
        for (int64_t at = item + step; at < all; at += step) {
            best = axf_better(best, axf_recoded(job->parts[at]));
        }
        int64_t group = job->groups > 1 ? item / outputs : 0;
        axf_submit(&job->contest, item - group * outputs, group, best);
    }
}

#endif
