// min, max, argmin and argmax, on the tiling of the sums.
#include "backends/cuda/leaders.cuh"

namespace {

// Rows with this many unbroken bytes may be read in any order, and so in the logical one.
constexpr int64_t WIDE_BYTES = 256;
// Of a thread, so that a block can count its own in 32 bits.
constexpr int64_t MOST_TERMS = 1 << 20;

// Gives the first of each column's y threads the best of their candidates.
template <bool INDEXED>
__device__ __forceinline__ axf_candidate best_of_column(const tiling &t, int y, axf_candidate c) {
    __shared__ int64_t fields[INDEXED ? 2 : 1][MAX_THREADS];
    auto put = [&] {
        fields[0][threadIdx.x] = c.key;
        if constexpr (INDEXED) {
            fields[1][threadIdx.x] = c.index;
        }
    };
    auto take = [&](int other) {
        if constexpr (INDEXED) {
            c = axf_better(c, {fields[0][other], fields[1][other]});
        } else {
            c.key = axf_max(c.key, fields[0][other]);
        }
    };
    fold_column(t, y, put, take);
    return c;
}

template <int SIZE, loads KIND, keeps KEEPS>
__global__ __launch_bounds__(MAX_THREADS, RESIDENT_THREADS / MAX_THREADS) void search_kernel(
    const __grid_constant__ search job) {
    using state = leaders<SIZE, KIND, KEEPS>;
    constexpr bool INDEXED = KEEPS != keeps::NOTHING;
    share mine(job.threads);
    const char *row = (const char *)job.data + job.kept.offset(mine.column) * SIZE;
    // One row is in logical order.
    bool ragged = KIND == loads::TERMS && KEEPS != keeps::INDEX && job.ragged && mine.end > 0;
    int head = ragged ? (int)(-(uintptr_t)row % sizeof(typename state::piece) / SIZE) : 0;
    int64_t packs = (job.ragged - head) / state::PACK;

    state lanes(job, mine.begin);
    lanes.walk(row + head * SIZE, ragged ? axf_min(mine.end, packs) : mine.end);
#pragma unroll
    for (int i = 0; i < state::LANES; i++) {
        axf_candidate c = lanes.candidate(i, head);
        if (ragged && mine.split == 0) {
            c = axf_better(
                c, search_ends<SIZE>(job, row, mine.y, head, packs * state::PACK, &lanes.skipped));
        }
        c = best_of_column<INDEXED>(job.threads, mine.y, c);
        if (mine.y == 0 && mine.column < job.threads.columns) {
            submit_quickly<SIZE, INDEXED>(job.contest, mine.column * state::LANES + i, mine.split,
                                          c);
        }
    }
    count_skipped(job.contest, lanes.skipped);
}

__global__
__launch_bounds__(MAX_THREADS) void merge_kernel(const axf_candidate *parts,
                                                 const __grid_constant__ tiling threads,
                                                 const __grid_constant__ axf_contest contest) {
    share mine(threads);
    axf_candidate c = axf_recoded({0, 0});
#pragma unroll 4
    for (int64_t part = mine.begin; part < mine.end; part += threads.y) {
        c = axf_better(c, axf_recoded(parts[part * threads.columns + mine.column]));
    }
    c = best_of_column<true>(threads, mine.y, c);
    if (mine.y == 0 && mine.column < threads.columns) {
        submit(contest, mine.column, 0, c);
    }
}

void launch_merge(axf_queue *queue, const axf_candidate *parts, int64_t count,
                  const axf_contest &contest) {
    tiling t = {};
    t.columns = contest.outputs;
    t.length = count;
    t.x = (int)axf_min(t.columns, 16);
    t.y = power_of_two_below(axf_min(count / 2, MAX_THREADS / t.x));
    t.z = (int)axf_max(1, 256 / (t.x * t.y));
    t.split(1, 1, count);
    merge_kernel<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(parts, t, contest);
}

struct plan {
    axf_rows rows;
    loads kind;
    keeps kept;
    bool ragged;
    int across;
    int along;
    tiling threads;
};

// The terms of a sum that reads the same elements, forwards along its first axis.
axf_terms as_terms(const axf_extremes_job &job, axf_type type, const axf_rows &rows) {
    axf_terms terms = {};
    terms.data = job.data;
    terms.type = type;
    terms.outputs = job.contest.outputs;
    terms.terms = rows.count;
    terms.kept = job.kept;
    terms.reduced = rows.memory;
    terms.reduced.stride[0] = axf_max(rows.memory.stride[0], -rows.memory.stride[0]);
    return terms;
}

plan choose_plan(int processors, const axf_extremes_job &job, axf_type type) {
    int size = axf_size(type);
    plan p = {};
    p.rows = job.rows;
    const axf_dims &memory = p.rows.memory;
    axf_sort_rows(&p.rows, &memory);
    const axf_terms terms = as_terms(job, type, p.rows);
    bool along_terms = axf_runs_along_terms(&terms);
    if (!along_terms && job.kept.extent[0] * size >= WIDE_BYTES) {
        p.rows = job.rows;
    }
    bool ordered = true;
    for (int d = 1; d < memory.rank; d++) {
        ordered &= p.rows.logical.stride[d - 1] < p.rows.logical.stride[d];
    }
    p.kept = !job.contest.indexed ? keeps::NOTHING : ordered ? keeps::NUMBER : keeps::INDEX;

    p.kind = along_terms ? loads::TERMS : loads::OUTPUTS;
    int pack = pack_size(size, p.kind);
    bool aligned = along_terms
                       ? packs_align(terms, memory, job.kept, pack)
                       : p.kept != keeps::INDEX && packs_align(terms, job.kept, memory, pack);
    p.ragged = along_terms && !aligned && memory.rank == 1 && memory.stride[0] == 1 &&
               p.rows.count >= 6 * pack;
    p.kind = aligned || p.ragged ? p.kind : loads::ONE;
    p.across = p.kind == loads::OUTPUTS ? pack : 1;
    p.along = p.kind == loads::TERMS ? pack : 1;

    tiling &t = p.threads;
    t = choose_tiling(processors, terms, p.across, p.along, batch_size(p.across * p.along * size));
    t.span = axf_min(t.span, MOST_TERMS / p.along * t.y);
    t.splits = axf_pieces(t.length, t.span);
    return p;
}

template <int SIZE, loads KIND> auto kernel_for(keeps kept) {
    if constexpr (KIND != loads::OUTPUTS) {
        if (kept == keeps::INDEX) {
            return search_kernel<SIZE, KIND, keeps::INDEX>;
        }
    }
    return kept == keeps::NUMBER ? search_kernel<SIZE, KIND, keeps::NUMBER>
                                 : search_kernel<SIZE, KIND, keeps::NOTHING>;
}

template <int SIZE> bool launch(axf_queue *queue, const axf_extremes_job &job) {
    plan p = choose_plan(queue->processors, job, WHOLE<SIZE>);
    search s = {job.data,
                p.ragged ? p.rows.count : 0,
                p.rows.first,
                p.rows.logical.stride[0],
                p.threads,
                make_walker(job.kept, p.across),
                walker_of(p.rows.memory, p.along),
                walker_of(p.rows.logical, p.along),
                job.contest};
    const tiling &t = s.threads;
    if (t.splits > 1) {

        size_t bytes = t.splits * job.contest.outputs * sizeof(axf_candidate);
        if (cuda_reserve(queue, &queue->partials, bytes, nullptr) != AXFOLD_OK) {
            return false;
        }
        s.contest.use = AXF_KEEP_PART;
        s.contest.candidates = (axf_candidate *)queue->partials.data;
    }
    auto kernel = p.kind == loads::TERMS     ? kernel_for<SIZE, loads::TERMS>(p.kept)
                  : p.kind == loads::OUTPUTS ? kernel_for<SIZE, loads::OUTPUTS>(p.kept)
                                             : kernel_for<SIZE, loads::ONE>(p.kept);
    kernel<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(s);
    if (t.splits > 1) {
        launch_merge(queue, s.contest.candidates, t.splits, job.contest);
    }
    return true;
}

} // namespace

// The job has an item for each output.
bool cuda_extremes(axf_queue *queue, const axf_extremes_job &job, int64_t) {
    int size = job.contest.ranking.size;
    auto sized = size == 1 ? launch<1> : size == 2 ? launch<2> : size == 4 ? launch<4> : launch<8>;
    return cuda_extremes_of_few(queue, job) || sized(queue, job);
}
