// The scan kernels, with a thread a piece. Where pieces lie side by side, a warp's accesses
// coalesce as they are. Elsewhere it moves a cache line of each of its pieces at a time through
// shared memory.
#include "backends/common/scan.h"
#include "backends/cuda/queue.cuh"

namespace {

constexpr int WARP = 32;
constexpr int WARPS = 4;
constexpr int THREADS = WARP * WARPS;
constexpr unsigned EVERY_LANE = 0xffffffff;

// The types that a kernel is compiled for, a word that holds a term or a result, and the blocks
// that should fit on a processor.
template <axf_type TERMS, axf_type RESULT, typename Word> struct fixed_types {
    using word = Word;
    static constexpr int BLOCKS = 6;
    static __device__ axf_scan_types of(const axf_scan_job &) {
        return axf_scan_types_of(TERMS, RESULT);
    }
};

struct any_types {
    using word = uint64_t;
    static constexpr int BLOCKS = 3;
    static __device__ axf_scan_types of(const axf_scan_job &job) {
        return job.types;
    }
};

// One thread's way through its piece.
template <typename Types, bool STORE> struct runner {
    using word = typename Types::word;
    axf_scan_types types;
    axf_running sum;
    int fault = -1;

    __device__ runner(const axf_scan_job &job, int64_t number)
        : types(Types::of(job)),
          sum(axf_get_running(types.method, STORE ? job.starts : nullptr, number)) {}

    __device__ word load(const axf_scan_job &job, int64_t at) const {
        return (word)axf_load_bits(axf_size(types.terms), job.source, at);
    }

    __device__ void store(const axf_scan_job &job, int64_t at, word prefix) const {
        axf_store_bits(axf_size(types.result), job.target, at, prefix);
    }

    // Adds element i of the piece, and returns its prefix.
    __device__ word add(word term, int i) {
        bool sound = axf_add_bits(types, &sum, term);
        uint64_t bits = 0;
        if (STORE && !axf_round_quickly(types, sum, &bits)) {
            sound = axf_round_running(types, sum, &bits);
        }
        fault = sound || fault >= 0 ? fault : i;
        return (word)bits;
    }

    __device__ void finish(const axf_scan_job &job, axf_piece piece) const {
        if (STORE) {
            axf_finish_piece(types, &job, piece, sum, fault);
        } else {
            axf_put_running(types.method, job.starts, piece.number, sum);
        }
    }
};

template <typename Types, bool STORE>
__global__
__launch_bounds__(THREADS,
                  Types::BLOCKS) void across_kernel(const __grid_constant__ axf_scan_job job) {
    constexpr int IN_FLIGHT = 8;
    int64_t number = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (number >= job.lines * job.segments) {
        return;
    }
    axf_piece piece = axf_find_piece(&job, number);
    runner<Types, STORE> run(job, number);
    int count = (int)piece.count;
    for (int first = 0; first < count; first += IN_FLIGHT) {
        typename Types::word terms[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            terms[k] =
                first + k < count ? run.load(job, piece.from + (first + k) * job.from.step) : 0;
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            if (first + k < count) {
                auto prefix = run.add(terms[k], first + k);
                if (STORE) {
                    run.store(job, piece.to + (first + k) * job.to.step, prefix);
                }
            }
        }
    }
    run.finish(job, piece);
}

// A warp's block has a row for each lane's piece and 2^WIDTH_BITS columns. To move it, the lanes
// lie along the rows and cover several at once.
template <typename Types, bool STORE, int WIDTH_BITS>
__global__
__launch_bounds__(THREADS,
                  Types::BLOCKS) void along_kernel(const __grid_constant__ axf_scan_job job) {
    using word = typename Types::word;
    constexpr int WIDTH = 1 << WIDTH_BITS;
    constexpr int ROWS_AT_ONCE = WARP / WIDTH;
    constexpr int IN_FLIGHT = WIDTH < 16 ? WIDTH : 16;
    struct shared {
        word block[WARP][WIDTH + 1]; // padded, so that a column lies in different banks
        int64_t from[WARP];
        int64_t to[WARP];
        int count[WARP];
    };
    __shared__ shared all[WARPS];
    shared &own = all[threadIdx.x / WARP];
    int lane = (int)threadIdx.x % WARP;
    int column = lane % WIDTH;
    int top_row = lane / WIDTH;

    // A lane without a piece stays, to help the others move theirs.
    int64_t number = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    bool has_piece = number < job.lines * job.segments;
    axf_piece piece = axf_find_piece(&job, has_piece ? number : 0);
    runner<Types, STORE> run(job, piece.number);
    int count = has_piece ? (int)piece.count : 0;
    own.from[lane] = piece.from;
    own.to[lane] = piece.to;
    own.count[lane] = count;
    __syncwarp();

    for (int first = 0; __any_sync(EVERY_LANE, first < count); first += WIDTH) {
        int i = first + column;
#pragma unroll 1
        for (int top = top_row; top < WARP; top += IN_FLIGHT * ROWS_AT_ONCE) {
            word terms[IN_FLIGHT];
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; k++) {
                int row = top + k * ROWS_AT_ONCE;
                terms[k] =
                    i < own.count[row] ? run.load(job, own.from[row] + i * job.from.step) : 0;
            }
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; k++) {
                own.block[top + k * ROWS_AT_ONCE][column] = terms[k];
            }
        }
        __syncwarp();
        int depth = count - first < WIDTH ? count - first : WIDTH;
#pragma unroll 4
        for (int k = 0; k < depth; k++) {
            word prefix = run.add(own.block[lane][k], first + k);
            if (STORE) {
                own.block[lane][k] = prefix;
            }
        }
        __syncwarp();
        // A lane reads here the very places that it fills next, so no barrier need follow.
        if (STORE) {
#pragma unroll 8
            for (int row = top_row; row < WARP; row += ROWS_AT_ONCE) {
                if (i < own.count[row]) {
                    run.store(job, own.to[row] + i * job.to.step, own.block[row][column]);
                }
            }
        }
    }
    if (has_piece) {
        run.finish(job, piece);
    }
}

template <typename Types, bool STORE> void launch(axf_queue *queue, const axf_scan_job &job) {
    constexpr int CACHE_LINE_BITS = sizeof(typename Types::word) == 4 ? 5 : 4;
    auto kernel = axf_scans_across(&job) ? across_kernel<Types, STORE>
                  : job.length <= 8      ? along_kernel<Types, STORE, 2>
                                         : along_kernel<Types, STORE, CACHE_LINE_BITS>;
    unsigned blocks = (unsigned)axf_pieces(job.lines * job.segments, THREADS);
    kernel<<<blocks, THREADS, 0, queue->stream>>>(job);
}

template <bool STORE> bool launch_for_types(axf_queue *queue, const axf_scan_job &job) {
#define TRY_PAIR(from, to, word)                                                                   \
    if (job.types.terms == (from) && job.types.result == (to)) {                                   \
        launch<fixed_types<from, to, word>, STORE>(queue, job);                                    \
        return true;                                                                               \
    }
    TRY_PAIR(AXF_F32, AXF_F32, uint32_t)
    TRY_PAIR(AXF_F64, AXF_F64, uint64_t)
    TRY_PAIR(AXF_I32, AXF_I64, uint64_t)
    TRY_PAIR(AXF_I64, AXF_I64, uint64_t)
    launch<any_types, STORE>(queue, job);
    return true;
}

__device__ axf_running from_lane_below(axf_running r, int distance) {
    r.sum = __shfl_up_sync(EVERY_LANE, r.sum, distance);
    r.rest = __shfl_up_sync(EVERY_LANE, r.rest, distance);
    r.slack = __shfl_up_sync(EVERY_LANE, r.slack, distance);
    r.probe = __shfl_up_sync(EVERY_LANE, r.probe, distance);
    r.whole = __shfl_up_sync(EVERY_LANE, r.whole, distance);
    return r;
}

// A warp an item, whose lanes share its entries.
template <bool SPREAD>
__global__
__launch_bounds__(THREADS) void join_kernel(const __grid_constant__ axf_scan_fold_job job,
                                            int64_t items) {
    int64_t item = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP;
    int lane = (int)threadIdx.x % WARP;
    if (item >= items) {
        return;
    }
    int64_t line = item % job.lines;
    int64_t share = axf_pieces(axf_min(job.fan, job.segments), WARP);
    int64_t first = item / job.lines * job.fan + lane * share;
    int64_t count = axf_min(share, job.fan - lane * share);
    axf_running through = axf_join_entries(&job, line, first, count, axf_no_terms(), false);
    for (int distance = 1; distance < WARP; distance *= 2) {
        axf_running below = from_lane_below(through, distance);
        if (lane >= distance) {
            through = axf_join(job.method, below, through);
        }
    }
    if (SPREAD) {
        axf_running below = from_lane_below(through, 1);
        axf_running before = axf_get_running(job.method, job.groups, item);
        if (lane > 0) {
            before = axf_join(job.method, before, below);
        }
        axf_join_entries(&job, line, first, count, before, true);
    } else if (lane == WARP - 1) {
        axf_put_running(job.method, job.groups, item, through);
    }
}

template <bool SPREAD>
bool launch_join(axf_queue *queue, const axf_scan_fold_job &job, int64_t items) {
    if (job.segments <= WARP) {
        return false;
    }
    unsigned blocks = (unsigned)axf_pieces(items, WARPS);
    join_kernel<SPREAD><<<blocks, THREADS, 0, queue->stream>>>(job, items);
    return true;
}

} // namespace

bool cuda_scan_totals(axf_queue *queue, const axf_scan_job &job, int64_t) {
    return launch_for_types<false>(queue, job);
}

bool cuda_scan_prefixes(axf_queue *queue, const axf_scan_job &job, int64_t) {
    return launch_for_types<true>(queue, job);
}

bool cuda_scan_fold(axf_queue *queue, const axf_scan_fold_job &job, int64_t items) {
    return launch_join<false>(queue, job, items);
}

bool cuda_scan_spread(axf_queue *queue, const axf_scan_fold_job &job, int64_t items) {
    return launch_join<true>(queue, job, items);
}
