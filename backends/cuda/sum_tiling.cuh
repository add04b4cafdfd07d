// The tiling of a sum, whatever its terms are.
#pragma once

#include "backends/cuda/walk.cuh"

#include <numeric>

constexpr int MAX_THREADS = 512;
// With 64 registers each, this many threads fit a multiprocessor.
constexpr int RESIDENT_THREADS = 1024;

// 64 bytes in flight for each thread keep the memory busy.
__host__ __device__ constexpr int batch_size(int load_bytes) {
    return load_bytes < 4 ? 16 : 64 / load_bytes;
}

// Whether every pack of elements along the first axis of `along` is whole and aligned. An element
// is `parts` numbers.
inline bool packs_align(const axf_terms &terms, const axf_dims &along, const axf_dims &other,
                        int pack, int parts = 1) {
    int64_t all = (uintptr_t)terms.data / axf_size(terms.type);
    for (int d = pack > 1; d < along.rank; d++) {
        all |= along.extent[d] > 1 ? along.stride[d] : 0;
    }
    for (int d = 0; d < other.rank; d++) {
        all |= other.extent[d] > 1 ? other.stride[d] : 0;
    }
    return (pack == 1 || along.stride[0] == parts) && along.extent[0] % pack == 0 &&
           all % (pack * parts) == 0;
}

// The most threads: in a block, on a multiprocessor, and along one row.
struct thread_limits {
    int block = MAX_THREADS;
    int resident = RESIDENT_THREADS;
    int row = MAX_THREADS;
    // Blocks for each place on the device, so that the multiprocessors finish together.
    int64_t waves = 3;
};

// A load brings `across` outputs or `along` terms, and a thread has `batch` loads in flight.
inline tiling choose_tiling(int processors, const axf_terms &terms, int across, int along,
                            int64_t batch, thread_limits room = {}) {
    // Loads of a thread that make its share of the block's merge small.
    constexpr int64_t WORTHWHILE = 16;

    tiling t = {};
    t.columns = terms.outputs / across;
    t.length = terms.terms / along;

    if (axf_runs_along_terms(&terms)) {
        int64_t each = t.length < 32 * batch ? batch : WORTHWHILE;
        t.x = 1;
        t.y = power_of_two_below(axf_min(t.length / each, room.row));
        // Short runs, with those of the next outputs between them: take each run whole.
        int64_t run = terms.reduced.extent[0] / along;
        if (run <= 8 && t.length / run >= WORTHWHILE && t.columns * run >= room.block) {
            t.y = (int)run;
        }
    } else {
        // Narrow columns are taken whole, so that the rows of a block are unbroken memory.
        int64_t width = terms.kept.extent[0] / across;
        t.x = (int)(width <= 32 ? width : 32);
        int64_t busy = 2 * room.waves * processors * room.resident;
        int64_t wanted = axf_min(t.length / WORTHWHILE, axf_pieces(busy, t.columns));
        int fills_warp = power_of_two_below(axf_min(t.length / batch, 32 / t.x));
        t.y = (int)axf_clamp(wanted, fills_warp, room.block / t.x);
        // Steps of whole warps keep each warp's loads aligned.
        int lined = 32 / std::gcd(32, t.x);
        t.y -= t.y > lined ? t.y % lined : 0;
    }
    // Small blocks leave their place sooner when their columns are short.
    t.z = (int)axf_max(1, (t.x * t.y <= 32 ? 128 : room.block) / (t.x * t.y));
    int64_t places = processors * (room.resident / (axf_pieces(t.threads(), 32) * 32));
    t.split(room.waves * places, WORTHWHILE, AXF_MAX_RUN / along);
    return t;
}

// Folds what a column's y threads hold into the first of them, by halves, through shared memory:
// put() stores this thread's value, and take(thread) folds in that of another.
template <typename Put, typename Take>
__device__ __forceinline__ void fold_column(const tiling &t, int y, Put put, Take take) {
    // Columns that lie within a warp need not wait for the rest of the block.
    int group = t.x * t.y;
    bool within_warp = group <= 32 && (group & (group - 1)) == 0;
    auto meet = [&] { within_warp ? __syncwarp() : __syncthreads(); };
    for (int left = t.y; left > 1;) {
        int kept = (left + 1) / 2;
        if (y >= kept && y < left) {
            put();
        }
        meet();
        if (y + kept < left) {
            take(threadIdx.x + kept * t.x);
        }
        left = kept;
        if (left == 1) {
            meet(); // before the next column's use
        }
    }
}
