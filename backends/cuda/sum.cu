// The CUDA backend's fast path.
#include "backends/common/lane.h"
#include "backends/cuda/queue.cuh"
#include "backends/cuda/walk.cuh"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <numeric>

namespace cg = cooperative_groups;

namespace {

constexpr int MAX_THREADS = 512;
// With 64 registers each, this many threads fit a multiprocessor.
constexpr int RESIDENT_THREADS = 1024;
// With at most this many terms, a thread takes several outputs to have enough loads in flight.
constexpr int FEW_TERMS = 15;

// Where finished enclosures go.
struct outlet {
    enum { KEEP_PART, MERGE, SETTLE } use;
    double *enclosures;
    axf_result result; // its number of outputs counts for every use
    int64_t *doubts;
    tallies *tally;
    volatile int *tallied;
};

// Adds up what the threads that are here together bring. Returns the tally before this thread's.
__device__ unsigned long long tally_up(const outlet &out, unsigned long long *tally,
                                       unsigned long long amount) {
    cg::coalesced_group here = cg::coalesced_threads();
    unsigned long long total = cg::reduce(here, amount, cg::plus<unsigned long long>());
    unsigned long long before = 0;
    if (here.thread_rank() == 0) {
        before = atomicAdd(tally, total);
        if (before == 0) {
            *out.tallied = 1;
        }
    }
    return here.shfl(before, 0) + here.thread_rank();
}

// Not inlined: it runs once an output, and would take registers from the loops.
__device__ __noinline__ void emit(const outlet &out, int64_t output, int64_t split,
                                  axf_enclosure e) {
    int64_t outputs = out.result.outputs;
    if (out.use != outlet::SETTLE) {
        double *fields = out.enclosures + split * AXF_ENCLOSURE_FIELDS * outputs;
        if (out.use == outlet::MERGE) {
            e = axf_merge(axf_get_enclosure(fields, outputs, output), e);
        }
        axf_put_enclosure(fields, outputs, output, e);
        return;
    }
    if (e.skipped != 0.0) {
        tally_up(out, &out.tally->skipped, (unsigned long long)e.skipped);
    }
    if (!axf_settle(&out.result, output, e)) {
        int64_t place = (int64_t)tally_up(out, &out.tally->doubts, 1);
        if (place < axf_doubt_capacity(outputs)) {
            out.doubts[place] = output;
        }
    }
}

template <axf_type TYPE>
__device__ __forceinline__ void emit_quickly(const outlet &out, int64_t output, int64_t split,
                                             axf_enclosure e) {
    const axf_result &result = out.result;
    if (out.use != outlet::SETTLE || !axf_is_plain_sum(&result, TYPE) ||
        !axf_store_if_exact(TYPE, e, result.data, output * result.place.stride[0])) {
        emit(out, output, split, e);
    }
}

// Merges the enclosures of each column's y threads into that of the first.
__device__ __forceinline__ axf_enclosure merge_column(const tiling &t, int y, axf_enclosure e) {
    __shared__ double fields[AXF_ENCLOSURE_FIELDS * MAX_THREADS];
    // Columns that lie within a warp need not wait for the rest of the block.
    int group = t.x * t.y;
    bool within_warp = group <= 32 && (group & (group - 1)) == 0;
    auto meet = [&] { within_warp ? __syncwarp() : __syncthreads(); };
    for (int left = t.y; left > 1;) {
        int kept = (left + 1) / 2;
        if (y >= kept && y < left) {
            axf_put_enclosure(fields, MAX_THREADS, threadIdx.x, e);
        }
        meet();
        if (y + kept < left) {
            e = axf_merge(e, axf_get_enclosure(fields, MAX_THREADS, threadIdx.x + kept * t.x));
        }
        left = kept;
        if (left == 1) {
            meet(); // before the next column's use
        }
    }
    return e;
}

// What one load brings.
enum class loads { ONE, TERMS, OUTPUTS, ONE_UNLESS_NAN };

__host__ __device__ constexpr int pack_size(axf_type type, loads kind) {
    int most = 16 / AXF_TYPE_SIZE(type);
    return kind == loads::TERMS ? most : kind == loads::OUTPUTS ? (most < 4 ? most : 4) : 1;
}

// 64 bytes in flight for each thread keep the memory busy.
__host__ __device__ constexpr int batch_size(int load_bytes) {
    return load_bytes < 4 ? 16 : 64 / load_bytes;
}

struct reduction {
    const void *data;
    bool paired;
    // Each output's terms are one unbroken row of this length that starts anywhere; otherwise 0.
    int64_t ragged;
    tiling threads;
    walker kept;
    walker reduced;
    outlet out;
};

template <axf_type TYPE, loads KIND>
__global__ __launch_bounds__(MAX_THREADS, RESIDENT_THREADS / MAX_THREADS) void sum_kernel(
    const __grid_constant__ reduction job) {
    constexpr int PACK = pack_size(TYPE, KIND);
    constexpr int LANES = KIND == loads::OUTPUTS ? PACK : 1;
    using piece = pack<TYPE, PACK>;
    constexpr int BATCH = batch_size(sizeof(piece));

    share mine(job.threads);
    const void *data = axf_element(TYPE, job.data, job.kept.offset(mine.column));
    axf_lane lanes[LANES];
#pragma unroll
    for (int i = 0; i < LANES; i++) {
        lanes[i] = axf_empty_lane();
    }

    if (KIND == loads::TERMS && job.ragged && mine.end > 0) {
        // The packs cover the aligned middle of the row, and the first split takes its two ends.
        int64_t head = -(uintptr_t)data % sizeof(piece) / axf_size(TYPE);
        int64_t packs = (job.ragged - head) / PACK;
        if (mine.split == 0) {
            for (int64_t i = mine.y; i < job.ragged - packs * PACK; i += job.threads.y) {
                axf_lane_add(TYPE, &lanes[0], data, i < head ? i : i + packs * PACK);
            }
        }
        data = axf_element(TYPE, data, head);
        mine.end = axf_min(mine.end, packs);
    }

    auto add = [&](piece got, int64_t at) {
        if constexpr (KIND == loads::ONE_UNLESS_NAN) {
            piece both[] = {
                got, piece::at(data, at + axf_partner(true, mine.column), job.paired && at >= 0)};
            axf_lane_add_unless_nan(TYPE, &lanes[0], both, 0, 1);
        } else {
#pragma unroll
            for (int i = 0; i < PACK; i++) {
                axf_lane_add(TYPE, &lanes[i % LANES], got.elements, i);
            }
        }
    };
    for_each_pack<piece, BATCH>(data, job.reduced, mine.begin, mine.end, job.threads.y, add, [] {});

#pragma unroll
    for (int i = 0; i < LANES; i++) {
        axf_enclosure e = merge_column(job.threads, mine.y, axf_lane_enclosure(TYPE, &lanes[i]));
        if (mine.y == 0 && mine.column < job.threads.columns) {
            emit_quickly<TYPE>(job.out, mine.column * LANES + i, mine.split, e);
        }
    }
}

struct short_reduction {
    const void *data;
    int terms;
    int64_t offsets[FEW_TERMS + 1]; // in whole batches
    walker kept;
    outlet out;
};

constexpr int SHORT_THREADS = 256;

__host__ __device__ constexpr int outputs_at_once(axf_type type) {
    return AXF_TYPE_SIZE(type) == 8 ? 2 : 4;
}

template <axf_type TYPE>
__global__ __launch_bounds__(SHORT_THREADS, RESIDENT_THREADS / SHORT_THREADS) void short_kernel(
    const __grid_constant__ short_reduction job) {
    constexpr int OUTPUTS = outputs_at_once(TYPE);
    constexpr int TERMS = 4;
    using piece = pack<TYPE, 1>;
    int64_t first = (int64_t)blockIdx.x * (OUTPUTS * SHORT_THREADS) + threadIdx.x;
    int left = (int)axf_min(job.out.result.outputs - first, OUTPUTS * SHORT_THREADS);
    int64_t starts[OUTPUTS];
    job.kept.offsets<OUTPUTS>(first, SHORT_THREADS, starts);
    axf_lane lanes[OUTPUTS];
#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        lanes[o] = axf_empty_lane();
    }

#pragma unroll 1
    for (int from = 0; from < job.terms; from += TERMS) {
        piece got[TERMS][OUTPUTS];
#pragma unroll
        for (int t = 0; t < TERMS; t++) {
#pragma unroll
            for (int o = 0; o < OUTPUTS; o++) {
                got[t][o] = piece::at(job.data, starts[o] + job.offsets[from + t],
                                      from + t < job.terms && o * SHORT_THREADS < left);
            }
        }
#pragma unroll
        for (int t = 0; t < TERMS; t++) {
#pragma unroll
            for (int o = 0; o < OUTPUTS; o++) {
                axf_lane_add(TYPE, &lanes[o], got[t][o].elements, 0);
            }
        }
    }

#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        if (o * SHORT_THREADS < left) {
            emit_quickly<TYPE>(job.out, first + o * SHORT_THREADS, 0,
                               axf_lane_enclosure(TYPE, &lanes[o]));
        }
    }
}

__global__ __launch_bounds__(MAX_THREADS) void merge_kernel(const double *parts,
                                                            const __grid_constant__ tiling threads,
                                                            const __grid_constant__ outlet out) {
    share mine(threads);
    int64_t outputs = threads.columns;
    axf_enclosure e = {};
#pragma unroll 4
    for (int64_t part = mine.begin; part < mine.end; part += threads.y) {
        const double *fields = parts + part * AXF_ENCLOSURE_FIELDS * outputs;
        e = axf_merge(e, axf_get_enclosure(fields, outputs, mine.column));
    }
    e = merge_column(threads, mine.y, e);
    if (mine.y == 0 && mine.column < outputs) {
        emit(out, mine.column, 0, e);
    }
}

void launch_merge(axf_queue *queue, const double *parts, int64_t count, const outlet &out) {
    tiling t = {};
    t.columns = out.result.outputs;
    t.length = count;
    t.x = (int)axf_min(t.columns, 16);
    t.y = power_of_two_below(axf_min(count / 2, MAX_THREADS / t.x));
    t.z = (int)axf_max(1, 256 / (t.x * t.y));
    t.split(1, 1, count);
    merge_kernel<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(parts, t, out);
}

void launch_short(axf_queue *queue, const axf_terms &terms, const outlet &out) {
    short_reduction job = {terms.data, (int)terms.terms, {}, make_walker(terms.kept, 1), out};
    for (int t = 0; t < job.terms; t++) {
        job.offsets[t] = axf_offset(&terms.reduced, t);
    }
    int64_t blocks = axf_pieces(terms.outputs, outputs_at_once(terms.type) * SHORT_THREADS);
    with_type(terms.type, [&](auto type) {
        short_kernel<type()><<<(unsigned)blocks, SHORT_THREADS, 0, queue->stream>>>(job);
    });
}

// Whether every pack along the first axis of `along` is whole and aligned.
bool packs_align(const axf_terms &terms, const axf_dims &along, const axf_dims &other, int pack) {
    int64_t all = along.extent[0] | (uintptr_t)terms.data / axf_size(terms.type);
    for (int d = 1; d < along.rank; d++) {
        all |= along.stride[d];
    }
    for (int d = 0; d < other.rank; d++) {
        all |= other.extent[d] > 1 ? other.stride[d] : 0;
    }
    return along.stride[0] == 1 && all % pack == 0;
}

loads choose_loads(const axf_terms &terms, int64_t *ragged) {
    *ragged = 0;
    if (terms.skip_nan) {
        return loads::ONE_UNLESS_NAN;
    }
    if (!axf_runs_along_terms(&terms)) {
        int pack = pack_size(terms.type, loads::OUTPUTS);
        return packs_align(terms, terms.kept, terms.reduced, pack) ? loads::OUTPUTS : loads::ONE;
    }
    int pack = pack_size(terms.type, loads::TERMS);
    if (packs_align(terms, terms.reduced, terms.kept, pack)) {
        return loads::TERMS;
    }
    if (terms.reduced.rank == 1 && terms.reduced.stride[0] == 1 && terms.terms >= 6 * pack) {
        *ragged = terms.terms;
        return loads::TERMS;
    }
    return loads::ONE;
}

tiling choose_tiling(const axf_queue *queue, const axf_terms &terms, int across, int along) {
    // Loads of a thread that make its share of the block's merge small.
    constexpr int64_t WORTHWHILE = 16;
    // Blocks for each place on the device, so that the multiprocessors finish together.
    constexpr int64_t WAVES = 3;
    tiling t = {};
    t.columns = terms.outputs / across;
    t.length = terms.terms / along;
    int64_t batch = batch_size(across * along * axf_size(terms.type));

    if (axf_runs_along_terms(&terms)) {
        int64_t each = t.length < 32 * batch ? batch : WORTHWHILE;
        t.x = 1;
        t.y = power_of_two_below(axf_min(t.length / each, MAX_THREADS));
        // Short runs, with those of the next outputs between them: take each run whole.
        int64_t run = terms.reduced.extent[0] / along;
        if (run <= 8 && t.length / run >= WORTHWHILE && t.columns * run >= MAX_THREADS) {
            t.y = (int)run;
        }
    } else {
        // Narrow columns are taken whole, so that the rows of a block are unbroken memory.
        int64_t width = terms.kept.extent[0] / across;
        t.x = (int)(width <= 32 ? width : 32);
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
    t.split(WAVES * places, WORTHWHILE, AXF_MAX_RUN / along);
    return t;
}

template <axf_type TYPE> auto kernel_for(loads kind) {
    if constexpr (TYPE >= AXF_F16) {
        if (kind == loads::ONE_UNLESS_NAN) {
            return sum_kernel<TYPE, loads::ONE_UNLESS_NAN>;
        }
    }
    return kind == loads::TERMS     ? sum_kernel<TYPE, loads::TERMS>
           : kind == loads::OUTPUTS ? sum_kernel<TYPE, loads::OUTPUTS>
                                    : sum_kernel<TYPE, loads::ONE>;
}

axfold_status launch(axf_queue *queue, const axf_terms &terms, const outlet &out,
                     axfold_error *error) {
    if (terms.terms <= FEW_TERMS && !terms.skip_nan) {
        launch_short(queue, terms, out);
        return AXFOLD_OK;
    }
    reduction job = {};
    loads kind = choose_loads(terms, &job.ragged);
    int across = kind == loads::OUTPUTS ? pack_size(terms.type, kind) : 1;
    int along = kind == loads::TERMS ? pack_size(terms.type, kind) : 1;
    job.data = terms.data;
    job.paired = terms.paired;
    job.threads = choose_tiling(queue, terms, across, along);
    job.kept = make_walker(terms.kept, across);
    job.reduced = make_walker(terms.reduced, along);
    job.out = out;

    const tiling &t = job.threads;
    if (t.splits > 1) {
        size_t bytes = t.splits * terms.outputs * sizeof(axf_enclosure);
        AXF_TRY(cuda_reserve(queue, &queue->partials, bytes, error));
        job.out.use = outlet::KEEP_PART;
        job.out.enclosures = (double *)queue->partials.data;
    }
    with_type(terms.type, [&](auto type) {
        kernel_for<type()>(kind)<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(job);
    });
    if (t.splits > 1) {
        launch_merge(queue, job.out.enclosures, t.splits, out);
    }
    return AXFOLD_OK;
}

axfold_status open_outlet(axf_queue *queue, const axf_result &result, outlet *out,
                          axfold_error *error) {
    size_t bytes = axf_doubt_capacity(result.outputs) * sizeof(int64_t);
    AXF_TRY(cuda_reserve(queue, &queue->doubts, bytes, error));
    *out = {outlet::SETTLE, nullptr,       result, (int64_t *)queue->doubts.data,
            queue->tally,   queue->tallied};
    return AXFOLD_OK;
}

axfold_status close_outlet(axf_queue *queue, const outlet &out, axf_doubts *doubts,
                           axfold_error *error) {
    tallies taken;
    AXF_TRY(cuda_collect(queue, &taken, error));
    doubts->picks = axf_doubt_picks(out.doubts, (int64_t)taken.doubts, out.result.outputs);
    doubts->skipped = (int64_t)taken.skipped;
    return AXFOLD_OK;
}

} // namespace

axfold_status cuda_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                       axf_doubts *doubts, axfold_error *error) {
    on_device scope(queue->device);
    outlet out;
    AXF_TRY(open_outlet(queue, *result, &out, error));
    AXF_TRY(launch(queue, *terms, out, error));
    return close_outlet(queue, out, doubts, error);
}

axfold_status cuda_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                           axfold_error *error) {
    on_device scope(queue->device);
    outlet out = {};
    out.use = outlet::MERGE;
    out.enclosures = enclosures;
    out.result.outputs = terms->outputs;
    AXF_TRY(launch(queue, *terms, out, error));
    return cuda_finish(queue, error);
}

axfold_status cuda_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                          axf_doubts *doubts, axfold_error *error) {
    on_device scope(queue->device);
    outlet out;
    AXF_TRY(open_outlet(queue, *result, &out, error));
    launch_merge(queue, enclosures, parts, out);
    return close_outlet(queue, out, doubts, error);
}
