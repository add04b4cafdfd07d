/* Extremes along long runs of terms. A block's best key takes no bookkeeping at all, and only a
 * block that may hold the winner is searched for it, while it is still in the cache. */
#include "backends/cpu/keys.h"
#include "backends/cpu/vector.h"

enum {
    BLOCK_BYTES = 2048,
    LINE = 64,
    /* A core reads several far-apart streams much faster than one. */
    STREAMS = 4
};

/* Some terms of an output, which follow each other along the first axis of the rows. */
typedef struct stream {
    const char *data;
    int64_t index;
    axf_candidate *leader;
} stream;

/* The largest lane, at the top of a word. */
AXF_INLINE int64_t largest_lane(int size, integers x) {
#if WIDTH == 8
    x = larger(size, x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
    x = larger(size, x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
    x = larger(size, x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6));
#elif WIDTH == 4
    x = larger(size, x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
    x = larger(size, x, __builtin_shufflevector(x, x, 1, 0, 3, 2));
#else
    x = larger(size, x, __builtin_shufflevector(x, x, 1, 0));
#endif
#pragma GCC unroll 3
    for (int bits = 32; bits >= 8 * size; bits /= 2) {
        x = larger(size, x, (integers)((naturals)x << bits));
    }
    return (int64_t)((uint64_t)x[0] >> (64 - 8 * size) << (64 - 8 * size));
}

/* This and the next take at least a vector's bytes, and let the last one overlap the one before. */
AXF_INLINE void find_largest(int size, const ranks *r, const stream *streams, int count,
                             int64_t bytes, integers *best) {
    for (int s = 0; s < count; s++) {
        best[s] = r->floor;
    }
    int64_t at = 0;
    for (; at + LINE <= bytes; at += LINE) {
#pragma GCC unroll 4
        for (int s = 0; s < count; s++) {
            const char *line = streams[s].data + at;
            __builtin_prefetch(line + AHEAD);
            for (int i = 0; i < LINE; i += VECTOR) {
                best[s] = larger(size, best[s], load_keys(size, r, line + i));
            }
        }
    }
    for (; at < bytes; at += VECTOR) {
#pragma GCC unroll 4
        for (int s = 0; s < count; s++) {
            const char *rest = streams[s].data + axf_min(at, bytes - VECTOR);
            __builtin_prefetch(rest + AHEAD);
            best[s] = larger(size, best[s], load_keys(size, r, rest));
        }
    }
}

/* key is above the floor, and some element reaches it. */
AXF_INLINE int64_t first_to_reach(int size, const ranks *r, const char *data, int64_t bytes,
                                  int64_t key) {
    integers less = spread(size, (uint64_t)key - 1);
    for (int64_t at = 0;; at = axf_min(at + VECTOR, bytes - VECTOR)) {
        uint64_t found = byte_bits(above(size, load_keys(size, r, data + at), less));
        if (found) {
            return (at + __builtin_ctzll(found)) / size;
        }
    }
}

/* Takes the next `length` terms of each stream, and returns the number skipped. */
AXF_INLINE int64_t take_blocks(int size, const axf_extremes_job *job, const ranks *r,
                               const stream *streams, int count, int64_t length) {
    const axf_ranking *ranking = &job->contest.ranking;
    int64_t bytes = axf_max(length * size, VECTOR);
    integers best[STREAMS];
    find_largest(size, r, streams, count, bytes, best);
    int64_t skipped = 0;
    for (int s = 0; s < count; s++) {
        axf_candidate *leader = streams[s].leader;
        axf_candidate c = {axf_min(largest_lane(size, best[s]), ranking->ceiling),
                           streams[s].index};
        if (!job->contest.indexed) {
            leader->key = axf_max(leader->key, c.key);
        } else if (c.key > leader->key || (c.key == leader->key && c.index < leader->index)) {
            c.index += first_to_reach(size, r, streams[s].data, bytes, c.key) *
                       job->rows.logical.stride[0];
            *leader = axf_better(*leader, c);
        }
    }
    for (int s = 0; ranking->skips && s < count; s++) {
        skipped += count_low(size, r, streams[s].data, length);
    }
    return skipped;
}

AXF_INLINE stream moved_on(int size, const axf_extremes_job *job, stream s, int64_t terms) {
    return (stream){s.data + terms * job->rows.memory.stride[0] * size,
                    s.index + terms * job->rows.logical.stride[0], s.leader};
}

/* For unbroken streams that fill a vector. */
AXF_INLINE int64_t take_together(int size, const axf_extremes_job *job, const ranks *r,
                                 stream *streams, int64_t left) {
    int64_t skipped = 0;
    for (;;) {
        int64_t length = left * size < BLOCK_BYTES + VECTOR ? left : BLOCK_BYTES / size;
        skipped += take_blocks(size, job, r, streams, STREAMS, length);
        left -= length;
        if (left == 0) {
            return skipped;
        }
        for (int s = 0; s < STREAMS; s++) {
            streams[s] = moved_on(size, job, streams[s], length);
        }
    }
}

AXF_INLINE int64_t take_alone(int size, const axf_extremes_job *job, const ranks *r, stream whole,
                              int64_t done, int64_t end) {
    const int64_t stride = job->rows.memory.stride[0];
    char gathered[BLOCK_BYTES];
    int64_t skipped = 0;
    for (; done < end; done += BLOCK_BYTES / size) {
        int64_t length = axf_min(end - done, BLOCK_BYTES / size);
        stream block = moved_on(size, job, whole, done);
        if (stride != 1 || length * size < VECTOR) {
            store_lanes(gathered, elements_of(size, r, r->floor));
            gather_spaced(size, gathered, block.data, stride, length);
            block.data = gathered;
        }
        skipped += take_blocks(size, job, r, &block, 1, length);
    }
    return skipped;
}

AXF_INLINE int64_t search(int size, const axf_extremes_job *job, const cpu_strip *strip) {
    const axf_rows *rows = &job->rows;
    const ranks r = ranks_of(size, &job->contest.ranking);
    int64_t starts[AXF_GATHERED_LANES];
    axf_candidate leaders[AXF_GATHERED_LANES];
    list_offsets(&job->kept, strip->output, strip->outputs, starts);
    for (int64_t o = 0; o < strip->outputs; o++) {
        leaders[o] = (axf_candidate){job->contest.ranking.floor, rows->first};
    }

    int64_t skipped = 0;
    for (int64_t row = strip->row, run; row < strip->end; row += run) {
        run = axf_min(rows->memory.extent[0] - row % rows->memory.extent[0], strip->end - row);
        const char *data = (const char *)job->data + axf_offset(&rows->memory, row) * size;
        int64_t index = rows->first + axf_offset(&rows->logical, row);
        /* The streams are the runs of several outputs, or for those left over, pieces of one. */
        bool unbroken = rows->memory.stride[0] == 1 && run * size >= VECTOR;
        int64_t apart = unbroken ? strip->outputs / STREAMS : 0;
        int64_t piece =
            unbroken && run * size >= STREAMS * (int64_t)BLOCK_BYTES ? run / STREAMS : 0;
        for (int64_t o = 0; o < strip->outputs; o = o + 1 == apart ? STREAMS * apart : o + 1) {
            stream whole = {data + starts[o] * size, index, &leaders[o]};
            stream streams[STREAMS];
            for (int s = 0; s < STREAMS; s++) {
                int64_t other = o + s * apart;
                streams[s] = o < apart
                                 ? (stream){data + starts[other] * size, index, &leaders[other]}
                                 : moved_on(size, job, whole, s * piece);
            }
            if (o < apart || piece > 0) {
                skipped += take_together(size, job, &r, streams, o < apart ? run : piece);
            }
            if (o >= apart) {
                skipped += take_alone(size, job, &r, whole, STREAMS * piece, run);
            }
        }
    }
    for (int64_t o = 0; o < strip->outputs; o++) {
        axf_submit(&job->contest, strip->output + o, strip->split, leaders[o]);
    }
    return skipped;
}

int64_t FOR_PATH(cpu_extremes_in_runs)(const axf_extremes_job *job, const cpu_strip *strip) {
    return WITH_SIZE(job->contest.ranking.size, search, job, strip);
}

bool FOR_PATH(cpu_extremes)(const axf_extremes_job *job, int64_t begin, int64_t end) {
    if (job->walk == AXF_LANE_EACH) {
        return false;
    }
    int64_t strips_across = axf_pieces(job->across, job->strip);
    int64_t strips = job->contest.outputs / job->across * strips_across;
    int64_t bundles = axf_pieces(strips, job->bundle);
    for (int64_t item = begin; item < end; item++) {
        cpu_strip strip = {.split = item / bundles};
        strip.row = strip.split * job->span;
        strip.end = axf_min(strip.row + job->span, job->rows.count);
        int64_t first = item % bundles * job->bundle;
        int64_t skipped = 0;
        for (int64_t s = first; s < axf_min(first + job->bundle, strips); s++) {
            int64_t within = s % strips_across * job->strip;
            strip.output = s / strips_across * job->across + within;
            strip.outputs = axf_min(job->strip, job->across - within);
            skipped += job->walk == AXF_STRIPS_OF_RUNS
                           ? FOR_PATH(cpu_extremes_in_runs)(job, &strip)
                           : FOR_PATH(cpu_extremes_in_lanes)(job, &strip);
        }
        axf_count_skipped(&job->contest, (uint64_t)item, skipped);
    }
    return true;
}
