/* Extremes across rows: lane slot * outputs + output keeps its best key, and a mark for the row
 * that had it. */
#include "backends/cpu/keys.h"
#include "backends/cpu/vector.h"

enum {
    /* Rows that meet a vector of lanes between its load and its store. */
    BATCH = 8,
    /* Rows whose marks, from 1, fit the narrowest lane. */
    ROUND = 248,
    GATHERED_BYTES = AXF_GATHERED_LANES * 8
};

typedef struct lanes {
    _Alignas(64) char keys[AXF_STRIP_BYTES];
    _Alignas(64) char marks[AXF_STRIP_BYTES];
    _Alignas(64) char gathered[BATCH][GATHERED_BYTES + 64];
    int64_t rows[AXF_STRIP_LANES];
    int64_t offsets[AXF_GATHERED_LANES];
    int64_t count;
    bool listed;    /* they are at those offsets */
    int64_t stride; /* or else this far apart */
    const char *data;
    /* What to prefetch while row r is read, in bytes from it: ahead + r * drift. */
    int64_t ahead;
    int64_t drift;
} lanes;

typedef struct row_batch {
    int count;
    const char *rows[BATCH];
    const char *soon[BATCH];
} row_batch;

static void find_lanes(const axf_extremes_job *job, const cpu_strip *strip, lanes *l) {
    const axf_dims *kept = &job->kept;
    int64_t slots = job->slots.count;
    l->count = strip->outputs * slots;
    l->stride = strip->outputs > 1 ? kept->stride[0] : job->slots.stride;
    l->listed = strip->output % kept->extent[0] + strip->outputs > kept->extent[0] ||
                (slots > 1 && job->slots.stride != strip->outputs * l->stride);
    l->data = job->data;
    if (!l->listed) {
        l->data += axf_offset(kept, strip->output) * job->contest.ranking.size;
        return;
    }
    list_offsets(kept, strip->output, strip->outputs, l->offsets);
    for (int64_t slot = 1; slot < slots; slot++) {
        for (int64_t o = 0; o < strip->outputs; o++) {
            l->offsets[slot * strip->outputs + o] = l->offsets[o] + slot * job->slots.stride;
        }
    }
}

static void look_ahead(const axf_extremes_job *job, lanes *l) {
    int size = job->contest.ranking.size;
    int64_t bytes = l->count * size;
    int64_t apart = job->rows.memory.stride[0] * size;
    /* Short rows lie within each lane: between them they fetch the next strip. */
    bool within = job->slots.count == 1 && axf_distance(apart) < l->stride * size;
    l->drift = within ? bytes - apart : 0;
    bool streams = bytes > 2 * (int64_t)AHEAD || job->rows.count <= BATCH;
    l->ahead = within    ? bytes * l->stride
               : streams ? AHEAD / 2
                         : apart * axf_max(BATCH, 2 * (int64_t)AHEAD / bytes);
    l->ahead += l->listed ? l->offsets[0] * size : 0;
}

/* A row's first `count` lanes side by side, padded to a vector with keys that change nothing. */
AXF_INLINE const char *line_up(int size, const ranks *r, const lanes *l, const char *row,
                               int64_t count, char *spare) {
    if (!l->listed && l->stride == 1 && count * size >= VECTOR) {
        return row;
    }
    store_lanes(spare, elements_of(size, r, r->floor));
    if (!l->listed) {
        gather_spaced(size, spare, row, l->stride, count);
        return spare;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(spare + i * size, row + l->offsets[i] * size, (size_t)size);
    }
    return spare;
}

/* The last vector may overlap the one before: meeting a key again changes nothing. */
AXF_INLINE void meet_rows(int size, bool indexed, const ranks *r, lanes *l, const row_batch *batch,
                          int count, int64_t bytes, int64_t mark) {
    const integers one = all_lanes(size, 1);
    const integers first_mark = all_lanes(size, mark);
    for (int64_t next = 0; next < bytes; next += VECTOR) {
        int64_t at = axf_min(next, bytes - VECTOR);
        integers best = load_lanes(l->keys + at);
        integers marks = indexed ? load_lanes(l->marks + at) : one;
        integers own = first_mark;
        for (int i = 0; i < count; i++) {
            __builtin_prefetch(batch->soon[i] + at);
            integers keys = load_keys(size, r, batch->rows[i] + at);
            if (indexed) {
                keys = smaller(size, keys, r->ceiling);
                marks = choose(above(size, keys, best), own, marks);
                own = LANEWISE(wrapping, naturals, own, +, one);
            }
            best = larger(size, keys, best);
        }
        store_lanes(l->keys + at, indexed ? best : smaller(size, best, r->ceiling));
        if (indexed) {
            store_lanes(l->marks + at, marks);
        }
    }
}

/* Takes up to a round of rows, and returns the number of keys skipped. */
AXF_INLINE int64_t take_round(int size, const axf_extremes_job *job, const ranks *r, lanes *l,
                              int64_t outputs, int64_t first, int64_t rows) {
    int64_t offsets[ROUND];
    list_offsets(&job->rows.memory, first, rows, offsets);
    int64_t skipped = 0;
    for (int64_t done = 0; done < rows;) {
        row_batch batch = {0};
        int64_t mark = done + 1;
        int64_t slots = axf_slots_in_row(&job->slots, first + done);
        do {
            const char *row = l->data + offsets[done] * size;
            int i = batch.count++;
            batch.rows[i] = line_up(size, r, l, row, slots * outputs, l->gathered[i]);
            batch.soon[i] = row + l->ahead + done++ * l->drift;
        } while (batch.count < BATCH && done < rows &&
                 axf_slots_in_row(&job->slots, first + done) == slots);

        int64_t bytes = axf_max(slots * outputs * size, VECTOR);
        bool indexed = job->contest.indexed;
        if (batch.count == BATCH) {
            indexed ? meet_rows(size, true, r, l, &batch, BATCH, bytes, mark)
                    : meet_rows(size, false, r, l, &batch, BATCH, bytes, mark);
        } else {
            indexed ? meet_rows(size, true, r, l, &batch, batch.count, bytes, mark)
                    : meet_rows(size, false, r, l, &batch, batch.count, bytes, mark);
        }
        for (int i = 0; job->contest.ranking.skips && i < batch.count; i++) {
            skipped += count_low(size, r, batch.rows[i], slots * outputs);
        }
    }
    return skipped;
}

AXF_INLINE void read_marks(int size, lanes *l, int64_t first, bool only) {
    const int64_t count = l->count;
    for (int64_t i = 0; only && i < count; i++) {
        l->rows[i] =
            first - 1 + (int64_t)((uint64_t)lane_on_top(size, l->marks, i) >> (64 - 8 * size));
    }
    for (int64_t i = 0; !only && i < count; i++) {
        int64_t mark = (int64_t)((uint64_t)lane_on_top(size, l->marks, i) >> (64 - 8 * size));
        l->rows[i] = mark ? first - 1 + mark : l->rows[i];
    }
}

/* Stores the results of lanes that are whole outputs, if they follow each other. */
AXF_INLINE bool store_at_once(int size, const axf_extremes_job *job, const ranks *r, lanes *l,
                              const cpu_strip *strip) {
    const axf_contest *contest = &job->contest;
    const axf_ranking *ranking = &contest->ranking;
    const axf_dims *place = &contest->place;
    const int64_t count = l->count;
    if (contest->use != AXF_KEEP_RESULT || job->slots.count > 1 || place->stride[0] != 1 ||
        strip->output % place->extent[0] + count > place->extent[0]) {
        return false;
    }
    int64_t at = axf_offset(place, strip->output);
    if (!contest->indexed) {
        integers nan = spread(size, ranking->nan);
        integers nan_key = spread(size, (uint64_t)ranking->nan_key);
        integers has_nan = all_lanes(size, -(int64_t)ranking->has_nan);
        for (int64_t i = 0; i < count * size; i += VECTOR) {
            integers keys = load_lanes(l->keys + i);
            integers is_nan = LANEWISE(lanes, integers, keys, ==, nan_key) & has_nan;
            store_lanes(l->keys + i, choose(is_nan, nan, elements_of(size, r, keys)));
        }
        memcpy((char *)contest->results + at * size, l->keys, (size_t)(count * size));
        return true;
    }
    /* One tile has all the terms, so the logical index is the row. */
    bool plain = job->rows.logical.rank == 1 && job->rows.logical.stride[0] == 1;
    for (int64_t i = 0; ranking->skips && i < count * size; i += size) {
        plain &= lane_on_top(size, l->keys + i, 0) != ranking->floor;
    }
    if (plain) {
        memcpy((int64_t *)contest->results + at, l->rows, (size_t)count * sizeof *l->rows);
    }
    return plain;
}

AXF_INLINE void submit_lanes(int size, const axf_extremes_job *job, const lanes *l,
                             const cpu_strip *strip) {
    for (int64_t o = 0; o < strip->outputs; o++) {
        axf_candidate best = {job->contest.ranking.floor, job->rows.first};
        for (int64_t i = o; i < l->count; i += strip->outputs) {
            best.key = axf_max(best.key, lane_on_top(size, l->keys, i));
        }
        if (job->contest.indexed) {
            best.index = INT64_MAX;
            for (int64_t slot = 0, i = o; i < l->count; slot++, i += strip->outputs) {
                if (lane_on_top(size, l->keys, i) == best.key) {
                    best = axf_better(best, axf_lane_candidate(job, best.key, l->rows[i], slot));
                }
            }
        }
        axf_submit(&job->contest, strip->output + o, strip->split, best);
    }
}

AXF_INLINE int64_t search(int size, const axf_extremes_job *job, const cpu_strip *strip, lanes *l) {
    const ranks r = ranks_of(size, &job->contest.ranking);
    int64_t bytes = axf_pieces(l->count * size, VECTOR) * VECTOR;
    for (int64_t at = 0; at < bytes; at += VECTOR) {
        store_lanes(l->keys + at, r.floor);
    }
    int64_t skipped = 0;
    for (int64_t row = strip->row; row < strip->end; row += ROUND) {
        /* A lane that never leaves the floor keeps the first row. */
        bool first = row == strip->row;
        for (int64_t at = 0; job->contest.indexed && at < bytes; at += VECTOR) {
            store_lanes(l->marks + at, all_lanes(size, first));
        }
        skipped +=
            take_round(size, job, &r, l, strip->outputs, row, axf_min(ROUND, strip->end - row));
        if (job->contest.indexed) {
            read_marks(size, l, row, first);
        }
    }
    if (!store_at_once(size, job, &r, l, strip)) {
        submit_lanes(size, job, l, strip);
    }
    return skipped;
}

int64_t FOR_PATH(cpu_extremes_in_lanes)(const axf_extremes_job *job, const cpu_strip *strip) {
    lanes l;
    find_lanes(job, strip, &l);
    look_ahead(job, &l);
    return WITH_SIZE(job->contest.ranking.size, search, job, strip, &l);
}
