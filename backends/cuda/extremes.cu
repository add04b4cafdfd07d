// min, max, argmin and argmax, on the tiling of the sums.
#include "backends/cuda/leaders.cuh"

#include <numeric>

namespace {

constexpr int MAX_THREADS = 512;
// With 64 registers each, this many threads fit a multiprocessor.
constexpr int RESIDENT_THREADS = 1024;
// Loads of a thread that make its share of the block's merge small.
constexpr int64_t WORTHWHILE = 16;
// Blocks for each place on the device, so that the multiprocessors finish together.
constexpr int64_t WAVES = 3;
// Rows with this many unbroken bytes may be read in any order, and so in the logical one.
constexpr int64_t WIDE_BYTES = 256;
// Of a thread, so that a block can count its own in 32 bits.
constexpr int64_t MOST_TERMS = 1 << 20;

// Gives the first of each column's y threads the best of their candidates.
template <bool INDEXED>
__device__ __forceinline__ axf_candidate best_of_column(const tiling &t, int y, axf_candidate c) {
    __shared__ int64_t fields[INDEXED ? 2 : 1][MAX_THREADS];
    // Columns that lie within a warp need not wait for the rest of the block.
    int group = t.x * t.y;
    bool within_warp = group <= 32 && (group & (group - 1)) == 0;
    auto meet = [&] { within_warp ? __syncwarp() : __syncthreads(); };
    for (int left = t.y; left > 1;) {
        int kept = (left + 1) / 2;
        if (y >= kept && y < left) {
            fields[0][threadIdx.x] = c.key;
            if constexpr (INDEXED) {
                fields[1][threadIdx.x] = c.index;
            }
        }
        meet();
        if (y + kept < left) {
            int other = threadIdx.x + kept * t.x;
            if constexpr (INDEXED) {
                c = axf_better(c, {fields[0][other], fields[1][other]});
            } else {
                c.key = axf_max(c.key, fields[0][other]);
            }
        }
        left = kept;
        if (left == 1) {
            meet(); // before the next column's use
        }
    }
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

// Whether every pack along the first axis of `along` is whole and aligned.
bool packs_align(const axf_extremes_job &job, const axf_dims &along, const axf_dims &other,
                 int pack) {
    int64_t all = along.extent[0] | (uintptr_t)job.data / job.contest.ranking.size;
    for (int d = 1; d < along.rank; d++) {
        all |= along.stride[d];
    }
    for (int d = 0; d < other.rank; d++) {
        all |= other.extent[d] > 1 ? other.stride[d] : 0;
    }
    return along.stride[0] == 1 && all % pack == 0;
}

struct plan {
    axf_rows rows;
    bool along_terms;
    loads kind;
    keeps kept;
    bool ragged;
    int across;
    int along;
};

plan choose_plan(const axf_extremes_job &job) {
    int size = job.contest.ranking.size;
    plan p = {job.rows};
    const axf_dims &memory = p.rows.memory;
    axf_sort_rows(&p.rows, &memory);
    p.along_terms = job.contest.outputs == 1 ||
                    axf_distance(memory.stride[0]) < axf_distance(job.kept.stride[0]);
    if (!p.along_terms && job.kept.extent[0] * size >= WIDE_BYTES) {
        p.rows = job.rows;
    }
    bool ordered = true;
    for (int d = 1; d < memory.rank; d++) {
        ordered &= p.rows.logical.stride[d - 1] < p.rows.logical.stride[d];
    }
    p.kept = !job.contest.indexed ? keeps::NOTHING : ordered ? keeps::NUMBER : keeps::INDEX;

    p.kind = p.along_terms ? loads::TERMS : loads::OUTPUTS;
    int pack = pack_size(size, p.kind);
    bool aligned = p.along_terms
                       ? packs_align(job, memory, job.kept, pack)
                       : p.kept != keeps::INDEX && packs_align(job, job.kept, memory, pack);
    p.ragged = p.along_terms && !aligned && memory.rank == 1 && memory.stride[0] == 1 &&
               p.rows.count >= 6 * pack;
    p.kind = aligned || p.ragged ? p.kind : loads::ONE;
    p.across = p.kind == loads::OUTPUTS ? pack : 1;
    p.along = p.kind == loads::TERMS ? pack : 1;
    return p;
}

tiling choose_tiling(const axf_queue *queue, const axf_extremes_job &job, const plan &p) {
    tiling t = {};
    t.columns = job.contest.outputs / p.across;
    t.length = p.rows.count / p.along;
    int64_t batch = batch_size(p.across * p.along * job.contest.ranking.size);

    if (p.along_terms) {
        int64_t each = t.length < 32 * batch ? batch : WORTHWHILE;
        t.x = 1;
        t.y = power_of_two_below(axf_min(t.length / each, MAX_THREADS));
        // Short runs, with those of the next outputs between them: take each run whole.
        int64_t run = p.rows.memory.extent[0] / p.along;
        if (run <= 8 && t.length / run >= WORTHWHILE && t.columns * run >= MAX_THREADS) {
            t.y = (int)run;
        }
    } else {
        // Narrow columns are taken whole, so that the rows of a block are unbroken memory.
        t.x = (int)axf_min(job.kept.extent[0] / p.across, 32);
        int64_t busy = 2 * WAVES * queue->processors * RESIDENT_THREADS;
        int64_t wanted = axf_min(t.length / WORTHWHILE, axf_pieces(busy, t.columns));
        int fills_warp = power_of_two_below(axf_min(t.length / batch, 32 / t.x));
        t.y = (int)axf_clamp(wanted, fills_warp, MAX_THREADS / t.x);
        // Steps of whole warps keep each warp's loads aligned.
        int lined = 32 / std::gcd(32, t.x);
        t.y -= t.y > lined ? t.y % lined : 0;
    }
    // Small blocks leave their place sooner when their columns are short.
    t.z = (int)axf_max(1, (t.x * t.y <= 32 ? 128 : MAX_THREADS) / (t.x * t.y));
    int64_t places = queue->processors * (RESIDENT_THREADS / (axf_pieces(t.threads(), 32) * 32));
    t.split(WAVES * places, WORTHWHILE, MOST_TERMS / p.along);
    return t;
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
    plan p = choose_plan(job);
    search s = {job.data,
                p.ragged ? p.rows.count : 0,
                p.rows.first,
                p.rows.logical.stride[0],
                choose_tiling(queue, job, p),
                make_walker(job.kept, p.across),
                walker_of(p.rows.memory, p.along),
                walker_of(p.rows.logical, p.along),
                job.contest};
    const tiling &t = s.threads;
    if (t.splits > 1) {
        axfold_error unasked = {sizeof unasked};
        size_t bytes = t.splits * job.contest.outputs * sizeof(axf_candidate);
        if (cuda_reserve(queue, &queue->partials, bytes, &unasked) != AXFOLD_OK) {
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
