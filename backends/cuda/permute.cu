// A strided copy through shared memory. A tile is a box over as many axes as it takes to give both
// sides long runs. A block reads it in the source's order and writes it in the target's.
//
// All tiles have one shape, so a thread works out the places of its elements once and keeps them in
// registers. The last tile along an axis moves back to end at the edge, and so needs no tests; it
// writes some elements a second time, with the same bits.
#include "backends/common/permute.h"
#include "backends/common/tile_shape.h"
#include "backends/cuda/queue.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_PROCESSOR = 2;
// A thread's elements of a tile, all in flight while the tile before is written.
constexpr int slots_for(int size) {
    return size == 16 ? 4 : 8;
}
// The tiles of a block: more repay its setup better, and fewer leave less to wait for at the end.
constexpr int MOST_ROUNDS = 16;
constexpr int LEAST_WAVES = 8;
constexpr int SECTOR = 32;

// Each axis of a tile has an extent of 2 or more.
constexpr int TILE_AXES = 14;
static_assert(THREADS * slots_for(1) <= 1 << TILE_AXES, "a tile has too many axes");

// A tile's elements as one side numbers them.
struct tile_side {
    int rank;
    struct {
        uint32_t extent;
        uint32_t reciprocal; // 2^32 / extent, rounded up: exact for numbers below 2^16
        uint32_t cells;      // the stride in the source's numbering
        int64_t stride;
    } axis[TILE_AXES];
};

struct tile_plan {
    uint32_t size; // of a tile
    uint32_t tiles;
    uint32_t rounds;
    tile_side sides[AXF_SIDES];
    int rank; // the axes that have several tiles
    struct {
        uint32_t pieces;
        int64_t step;
        int64_t last; // where the last tile starts
        int64_t stride[AXF_SIDES];
    } axis[AXF_MAX_DIMS];
};

// Each row of 32 cells is shuffled in its own way, so that no stride meets one bank all the time.
AXF_INLINE uint32_t scatter_cell(uint32_t cell) {
    return cell ^ (cell / 32 * 0x9e3779b1U >> 27);
}

// The offsets and cells of one thread's elements on one side. Slots beyond the tile begin it again,
// so they are safe to read.
template <int SLOTS, typename Offset>
AXF_INLINE void find_slots(const tile_side &side, uint32_t thread, Offset *offsets,
                           uint32_t *cells) {
    uint32_t rest[SLOTS];
    for (int i = 0; i < SLOTS; i++) {
        rest[i] = thread + i * THREADS;
        offsets[i] = 0;
        cells[i] = 0;
    }
    for (int d = 0; d < side.rank; d++) {
        for (int i = 0; i < SLOTS; i++) {
            uint32_t quotient = (uint32_t)((uint64_t)rest[i] * side.axis[d].reciprocal >> 32);
            uint32_t index = rest[i] - quotient * side.axis[d].extent;
            offsets[i] += (Offset)index * (Offset)side.axis[d].stride;
            cells[i] += index * side.axis[d].cells;
            rest[i] = quotient;
        }
    }
    for (int i = 0; i < SLOTS; i++) {
        cells[i] = scatter_cell(cells[i]);
    }
}

AXF_INLINE int64_t tile_start(const tile_plan &plan, int side, uint32_t tile) {
    int64_t offset = 0;
    for (int d = 0; d < plan.rank; d++) {
        uint32_t rest = tile / plan.axis[d].pieces;
        int64_t start = (tile - rest * plan.axis[d].pieces) * plan.axis[d].step;
        offset += axf_min(start, plan.axis[d].last) * plan.axis[d].stride[side];
        tile = rest;
    }
    return offset;
}

// The same number, but nothing that follows from it can be worked out ahead of a loop, where it
// would take registers that are not there.
__device__ __forceinline__ int32_t afresh(int32_t &x) {
    asm volatile("" : "+r"(x));
    return x;
}

__device__ __forceinline__ int64_t afresh(int64_t x) {
    return x;
}

// A Cell holds an element in shared memory, and is at least a bank wide.
template <typename T, typename Cell, int SLOTS, typename Offset>
__global__
__launch_bounds__(THREADS, sizeof(Offset) == 4 ? BLOCKS_PER_PROCESSOR : 1) void permute_tiles(
    const T *__restrict__ source, T *__restrict__ target, const __grid_constant__ tile_plan plan) {
    __shared__ Cell tile[THREADS * SLOTS];
    __shared__ const T *sources[MOST_ROUNDS];
    __shared__ T *targets[MOST_ROUNDS];
    uint32_t first = blockIdx.x * plan.rounds;
    uint32_t rounds = min(plan.rounds, plan.tiles - first);
    if (threadIdx.x < rounds) {
        sources[threadIdx.x] = source + tile_start(plan, AXF_READ_SIDE, first + threadIdx.x);
        targets[threadIdx.x] = target + tile_start(plan, AXF_WRITE_SIDE, first + threadIdx.x);
    }
    Offset from[SLOTS];
    Offset to[SLOTS];
    uint32_t cells[SLOTS];
    Cell held[SLOTS];
    auto load = [&](uint32_t round) {
        const T *base = sources[round];
#pragma unroll
        for (int i = 0; i < SLOTS; i++) {
            held[i] = __ldg(base + afresh(from[i]));
        }
    };
    find_slots<SLOTS>(plan.sides[AXF_READ_SIDE], threadIdx.x, from, cells);
    __syncthreads();
    load(0);
    find_slots<SLOTS>(plan.sides[AXF_WRITE_SIDE], threadIdx.x, to, cells);
#pragma unroll 1
    for (uint32_t round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < SLOTS; i++) {
            tile[scatter_cell(threadIdx.x + i * THREADS)] = held[i];
        }
        if (round + 1 < rounds) {
            load(round + 1);
        }
        __syncthreads();
        T *base = targets[round];
        __builtin_assume(__isGlobal(base));
#pragma unroll
        for (int i = 0; i < SLOTS; i++) {
            if (threadIdx.x + i * THREADS < plan.size) {
                base[afresh(to[i])] = (T)tile[cells[i]];
            }
        }
        __syncthreads();
    }
}

// Makes the tiles along each axis about equal, so that the last one repeats little.
void balance(const axf_copy &copy, int64_t *tile) {
    for (int d = 0; d < copy.to.rank; d++) {
        int64_t unit = axf_min(tile[d] & -tile[d], SECTOR / copy.size);
        int64_t pieces = axf_pieces(copy.to.extent[d], tile[d]);
        tile[d] = axf_pieces(axf_pieces(copy.to.extent[d], pieces), unit) * unit;
    }
}

// False if there are too many tiles. *reach bounds the offsets within one.
bool plan_tiles(const axf_copy &copy, int processors, tile_plan *plan, int64_t *reach) {
    int rank = copy.to.rank;
    const int64_t *strides[AXF_SIDES] = {copy.from.stride, copy.to.stride};
    int64_t tile[AXF_MAX_DIMS];
    axf_shape_copy_tile(&copy, THREADS * slots_for(copy.size), tile);
    balance(copy, tile);
    int order[AXF_SIDES][AXF_MAX_DIMS];
    uint32_t cells[AXF_MAX_DIMS];
    *plan = {};
    *reach = 0;
    for (int side = 0; side < AXF_SIDES; side++) {
        axf_order_by_stride(rank, strides[side], order[side]);
        tile_side &own = plan->sides[side];
        int64_t span = 0;
        plan->size = 1;
        for (int k = 0; k < rank; k++) {
            int d = order[side][k];
            uint32_t extent = (uint32_t)tile[d];
            cells[d] = side == AXF_READ_SIDE ? plan->size : cells[d];
            plan->size *= extent;
            if (extent > 1) {
                own.axis[own.rank++] = {extent, UINT32_MAX / extent + 1, cells[d],
                                        strides[side][d]};
                span += (extent - 1) * axf_max(strides[side][d], -strides[side][d]);
            }
        }
        *reach = axf_max(*reach, span);
    }

    // Tiles that continue each other's runs come close together, first on the target's side: the
    // cache then joins the sectors that they share.
    int64_t tiles = 1;
    bool taken[AXF_MAX_DIMS] = {};
    for (int turn = 0; turn < rank; turn++) {
        const int *candidates = order[turn == 1 ? AXF_READ_SIDE : AXF_WRITE_SIDE];
        for (int k = 0; k < rank; k++) {
            int d = candidates[k];
            int64_t pieces = axf_pieces(copy.to.extent[d], tile[d]);
            if (pieces > 1 && !taken[d]) {
                taken[d] = true;
                tiles *= pieces;
                plan->axis[plan->rank++] = {(uint32_t)pieces,
                                            tile[d],
                                            copy.to.extent[d] - tile[d],
                                            {copy.from.stride[d], copy.to.stride[d]}};
                break;
            }
        }
    }
    plan->tiles = (uint32_t)tiles;
    plan->rounds = (uint32_t)axf_clamp(tiles / (processors * BLOCKS_PER_PROCESSOR * LEAST_WAVES), 1,
                                       MOST_ROUNDS);
    return tiles <= INT32_MAX;
}

template <typename T, typename Cell>
void launch(axf_queue *queue, const axf_copy &copy, const tile_plan &plan, int64_t reach) {
    constexpr int SLOTS = slots_for(sizeof(T));
    auto kernel = reach <= INT32_MAX ? permute_tiles<T, Cell, SLOTS, int32_t>
                                     : permute_tiles<T, Cell, SLOTS, int64_t>;
    unsigned blocks = (unsigned)axf_pieces(plan.tiles, plan.rounds);
    kernel<<<blocks, THREADS, 0, queue->stream>>>((const T *)copy.source, (T *)copy.target, plan);
}

} // namespace

bool cuda_permute(axf_queue *queue, const axf_permute_job &job, int64_t) {
    axf_copy copy = job.copy;
    if (copy.to.rank == 1 && copy.from.stride[0] == 1 && copy.to.stride[0] == 1) {
        // A failure stays the last error, where the caller finds it.
        cudaMemcpyAsync(copy.target, copy.source, copy.count * copy.size, cudaMemcpyDefault,
                        queue->stream);
        return true;
    }
    axf_widen_copy(&copy, 16);
    tile_plan plan;
    int64_t reach = 0;
    if (!plan_tiles(copy, queue->processors, &plan, &reach)) {
        return false;
    }
    auto start = copy.size == 1   ? launch<uint8_t, uint32_t>
                 : copy.size == 2 ? launch<uint16_t, uint32_t>
                 : copy.size == 4 ? launch<uint32_t, uint32_t>
                 : copy.size == 8 ? launch<uint64_t, uint64_t>
                                  : launch<uint4, uint4>;
    start(queue, copy, plan, reach);
    return true;
}
