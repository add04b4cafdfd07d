// How one thread finds the extreme of its share of many terms.
#pragma once

#include "backends/cuda/contest.cuh"

// What one load brings.
enum class loads { ONE, TERMS, OUTPUTS };

// What a thread keeps beside its best key: nothing; the term's running number, if it meets its
// terms in logical order; or else the index, which it works out only for a key that is as good.
enum class keeps { NOTHING, NUMBER, INDEX };

__host__ __device__ constexpr int pack_size(int size, loads kind) {
    int most = 16 / size;
    return kind == loads::TERMS ? most : kind == loads::OUTPUTS ? (most < 4 ? most : 4) : 1;
}

struct search {
    const void *data;
    // Each output's terms are one unbroken row of this length that starts anywhere; otherwise 0.
    int64_t ragged;
    int64_t first_index;
    int64_t index_step; // from term to term within a load
    tiling threads;
    walker kept;
    walker memory;
    walker logical;
    axf_contest contest;
};

// The two ends of a ragged row, which the packs of its aligned middle leave.
template <int SIZE>
__device__ __forceinline__ axf_candidate search_ends(const search &job, const void *row, int y,
                                                     int head, int64_t middle, unsigned *skipped) {
    const axf_ranking &r = job.contest.ranking;
    axf_leader best = {r.floor, 0, 0};
#pragma unroll 1
    for (int i = y; i < job.ragged - middle; i += job.threads.y) {
        int64_t at = i < head ? i : i + middle;
        axf_challenge(&r, &best, axf_load_bits(SIZE, row, at) << (64 - 8 * SIZE), at);
    }
    *skipped += (unsigned)best.low;
    return {best.key, job.first_index + best.row * job.index_step};
}

// One thread's best keys so far.
template <int SIZE, loads KIND, keeps KEEPS> struct leaders {
    static constexpr int PACK = pack_size(SIZE, KIND);
    static constexpr int LANES = KIND == loads::OUTPUTS ? PACK : 1;
    static constexpr int ALONG = PACK / LANES;
    using piece = pack<WHOLE<SIZE>, PACK>;
    using key = keys<SIZE>;
    using word = typename key::word;

    const search &job;
    int64_t begin;
    word best[LANES];
    unsigned numbers[LANES];
    int64_t index = 0;
    unsigned taken = 0; // terms of each lane
    unsigned skipped = 0;

    __device__ __forceinline__ leaders(const search &job, int64_t begin) : job(job), begin(begin) {
#pragma unroll
        for (int i = 0; i < LANES; i++) {
            best[i] = key::narrowed(job.contest.ranking.floor);
            numbers[i] = 0;
        }
    }

    // From that of the column's first pack.
    __device__ __forceinline__ int64_t index_of(unsigned packs, unsigned within) const {
        return job.logical.offset(begin + packs * job.threads.y) + within * job.index_step;
    }

    __device__ __forceinline__ void take(const piece &got) {
        const axf_ranking &r = job.contest.ranking;
        const word ceiling = key::narrowed(r.ceiling);
        word all[PACK];
#pragma unroll
        for (int i = 0; i < PACK; i++) {
            all[i] = key::of(r, got.elements[i]);
        }
        if constexpr (KEEPS == keeps::INDEX) {
            word top = all[0];
#pragma unroll
            for (int i = 1; i < PACK; i++) {
                top = max(top, all[i]);
            }
            top = min(top, ceiling);
            if (top >= best[0]) {
                unsigned first = PACK - 1;
#pragma unroll
                for (int i = PACK - 2; i >= 0; i--) {
                    first = all[i] >= top ? i : first;
                }
                int64_t own = index_of(taken / ALONG, first);
                index = top > best[0] ? own : axf_min(own, index);
                best[0] = top;
            }
        } else {
#pragma unroll
            for (int i = 0; i < PACK; i++) {
                if constexpr (KEEPS == keeps::NUMBER) {
                    all[i] = min(all[i], ceiling);
                    numbers[i % LANES] =
                        all[i] > best[i % LANES] ? taken + i / LANES : numbers[i % LANES];
                }
                best[i % LANES] = max(best[i % LANES], all[i]);
            }
        }
        taken += ALONG;
    }

    // The first `count` of a batch.
    template <int BATCH>
    __device__ __forceinline__ void take(const piece (&got)[BATCH], int count) {
        const axf_ranking &r = job.contest.ranking;
        if (r.skips) {
#pragma unroll
            for (int i = 0; i < BATCH * PACK; i++) {
                skipped += i / PACK < count &&
                           key::of(r, got[i / PACK].elements[i % PACK]) <= key::narrowed(r.floor);
            }
        }
#pragma unroll
        for (int u = 0; u < BATCH; u++) {
            if (u < count) {
                take(got[u]);
            }
        }
    }

    // All the loads of a batch are under way before the first is used.
    __device__ __forceinline__ void walk(const void *data, int64_t end) {
        constexpr int BATCH = batch_size(sizeof(piece));
        const int step = job.threads.y;
        const int64_t jump = step * job.memory.stride;
        int left = begin < end ? (int)((unsigned)(end - begin + step - 1) / (unsigned)step) : 0;
        // Evenly spaced terms need neither bounds nor divisions.
        for (int64_t at = begin * job.memory.stride; job.memory.quotients == 0 && left >= BATCH;
             left -= BATCH, at += BATCH * jump) {
            piece got[BATCH];
#pragma unroll
            for (int u = 0; u < BATCH; u++) {
                got[u] = piece::at(data, at + u * jump, true);
            }
            take(got, BATCH);
        }
        // Offsets take registers too.
        constexpr int FEWER = BATCH > 4 ? BATCH / 2 : BATCH;
        for (; left > 0; left -= FEWER) {
            int64_t at[FEWER];
            job.memory.offsets<FEWER>(begin + taken / ALONG * step, step, at);
            piece got[FEWER];
#pragma unroll
            for (int u = 0; u < FEWER; u++) {
                got[u] = piece::at(data, at[u], u < left);
            }
            take(got, left);
        }
    }

    // head is the number of terms before the first pack.
    __device__ __forceinline__ axf_candidate candidate(int lane, int head) const {
        const axf_ranking &r = job.contest.ranking;
        axf_candidate c = {axf_min(key::widened(best[lane]), r.ceiling), job.first_index};
        if (KEEPS != keeps::NOTHING && c.key > r.floor) {
            c.index += KEEPS == keeps::INDEX
                           ? index
                           : index_of(numbers[lane] / ALONG, numbers[lane] % ALONG + head);
        }
        return c;
    }
};
