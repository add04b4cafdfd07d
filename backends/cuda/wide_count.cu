// Column counts by 16-byte loads, where either the rows or the columns are unbroken.
#include "backends/common/wide_count.h"
#include "backends/cuda/queue.cuh"

#include <numeric>

namespace {

constexpr int THREADS = 256;
constexpr int RESIDENT_BLOCKS = 4;
// Loads in flight for each thread.
constexpr int BATCH = 4;
// Spans are cut to fill the device this many times, but give a thread at least so many loads.
constexpr int WAVES = 4;
constexpr int LEAST_LOADS = 8;
// Rows with gaps are read with them, unless those are more than this many times their own bytes.
constexpr int MOST_GAP = 2;
// A column shorter than this would leave most of a warp idle.
constexpr int LEAST_COLUMN = 64;

constexpr int VECTOR = 16;
constexpr int WARP = 32;
constexpr int MOST_PITCH = 1 << 26; // keeps positions within a line in 32 bits

// Unbroken memory as aligned vectors. The first and the last may hold bytes that are not its own.
struct stretch {
    const uint8_t *base;
    int head; // the bytes from base to its start
    int64_t end;

    __device__ stretch(const uint8_t *data, int64_t bytes)
        : base(data - (uintptr_t)data % VECTOR), head((int)((uintptr_t)data % VECTOR)),
          end(head + bytes) {}

    __device__ __forceinline__ uint4 whole(int64_t i) const {
        return __ldg((const uint4 *)base + i);
    }

    // Has the bytes of `outside` in place of those that are not its own.
    __device__ __forceinline__ uint4 partial(int64_t i, uint4 outside) const {
        uint32_t words[4] = {outside.x, outside.y, outside.z, outside.w};
#pragma unroll
        for (int k = 0; k < VECTOR; k++) {
            int64_t at = i * VECTOR + k;
            if (at >= head && at < end) {
                int shift = 8 * (k % 4);
                words[k / 4] = (words[k / 4] & ~(0xffU << shift)) | (uint32_t)base[at] << shift;
            }
        }
        return make_uint4(words[0], words[1], words[2], words[3]);
    }

    // Gives vectors first, first + step, ... to `add`, with the flips applied to its own bytes and
    // the others zero.
    template <class ADD>
    __device__ __forceinline__ void each(int first, int step, uint4 flips, ADD add) const {
        auto take = [&](uint4 x) {
            add(make_uint4(x.x ^ flips.x, x.y ^ flips.y, x.z ^ flips.z, x.w ^ flips.w));
        };
        int64_t wholes = end / VECTOR;
        int64_t i = first;
        if (i == 0 && head > 0) {
            take(partial(0, flips));
            i += step;
        }
        for (; i + (int64_t)(BATCH - 1) * step < wholes; i += (int64_t)BATCH * step) {
            uint4 x[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++) {
                x[k] = whole(i + (int64_t)k * step);
            }
#pragma unroll
            for (int k = 0; k < BATCH; k++) {
                take(x[k]);
            }
        }
        uint4 x[BATCH - 1];
#pragma unroll
        for (int k = 0; k < BATCH - 1; k++) {
            x[k] = flips;
            if (i < wholes) {
                x[k] = whole(i);
                i += step;
            }
        }
#pragma unroll
        for (int k = 0; k < BATCH - 1; k++) {
            take(x[k]);
        }
        if (i * VECTOR < end) {
            take(partial(i, flips));
        }
    }
};

// ---- Unbroken rows
// -------------------------------------------------------------------------------

// The rows are one stream of bytes, cut into lines that are whole numbers both of rows and of
// vectors. A thread has the same vector of every line, and so always the same columns. A block
// takes a stripe of the line, over a span of at most AXF_WIDE_SHORT_SUM lines. A head makes that
// one more, and 257 bytes still sum to 16 bits.
struct lines {
    int pitch;
    int vectors; // in a line
    int stripe;
    int stripes;
    int fold; // a multiple of the pitch: the most that the threads cover, or else the pitch
    int64_t span;
};

// For the vector that starts at a position in a row.
__device__ uint4 flips_from(int position, int pitch, int sign) {
    uint32_t words[4] = {};
#pragma unroll
    for (int k = 0; k < VECTOR; k++) {
        words[k / 4] |= position == sign ? 0x80U << 8 * (k % 4) : 0;
        position = position + 1 == pitch ? 0 : position + 1;
    }
    return make_uint4(words[0], words[1], words[2], words[3]);
}

__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void count_rows(
    const __grid_constant__ axf_wide_count_job job, const lines l) {
    __shared__ uint4 packed[2 * THREADS];
    __shared__ uint32_t folded[THREADS];
    const uint16_t *sums = (const uint16_t *)packed; // of each byte of the stripe
    int thread = threadIdx.x;
    int first = blockIdx.x % l.stripes * l.stripe;
    int vectors = min(l.stripe, l.vectors - first);
    int columns = (int)job.tile.columns;
    int64_t sign = axf_wide_sign_column(&job);

    axf_wide_run run = axf_wide_open_span(&job, blockIdx.x / l.stripes, l.span);
    while (axf_wide_next_run(&job, first == 0 && thread == 0, &run)) {
        stretch bytes(run.data, (run.rows - 1) * l.pitch + columns);
        // The position in its row of a byte of the stripe.
        int origin = first * VECTOR + VECTOR * l.pitch - bytes.head;
        auto position = [&](int at) { return (int)((unsigned)(origin + at) % (unsigned)l.pitch); };

        if (thread < vectors) {
            uint4 flips = axf_is_below(sign, columns)
                              ? flips_from(position(thread * VECTOR), l.pitch, (int)sign)
                              : make_uint4(0, 0, 0, 0);
            uint32_t even[4] = {};
            uint32_t odd[4] = {};
            bytes.each(first + thread, l.vectors, flips, [&](uint4 x) {
                uint32_t words[4] = {x.x, x.y, x.z, x.w};
#pragma unroll
                for (int k = 0; k < 4; k++) {
                    even[k] += words[k] & 0x00ff00ff;
                    odd[k] += words[k] >> 8 & 0x00ff00ff;
                }
            });
            auto lower = [&](int k) { return (even[k] & 0xffff) | odd[k] << 16; };
            auto upper = [&](int k) { return even[k] >> 16 | (odd[k] & 0xffff0000); };
            packed[2 * thread] = make_uint4(lower(0), upper(0), lower(1), upper(1));
            packed[2 * thread + 1] = make_uint4(lower(2), upper(2), lower(3), upper(3));
        }
        __syncthreads();

        auto deliver = [&](int at, uint32_t sum) {
            int column = position(at);
            if (column < columns) {
                axf_atomic_add(&run.counts[column], sum);
            }
        };
        for (int at = thread; at < min(l.fold, vectors * VECTOR); at += THREADS) {
            uint32_t sum = 0;
            for (int i = at; i < vectors * VECTOR; i += l.fold) {
                sum += sums[i];
            }
            if (l.fold == l.pitch) {
                deliver(at, sum);
            } else {
                folded[at] = sum;
            }
        }
        __syncthreads();
        if (l.fold != l.pitch && thread < l.pitch) {
            uint32_t sum = 0;
            for (int i = thread; i < l.fold; i += l.pitch) {
                sum += folded[i];
            }
            deliver(thread, sum);
        }
    }
}

void launch_rows(axf_queue *queue, const axf_wide_count_job &job, int pitch) {
    int64_t rows = job.tile.end_row - job.tile.first_row;
    int period = pitch / std::gcd(pitch, VECTOR);
    lines l;
    l.pitch = pitch;
    l.vectors = period < THREADS ? THREADS / period * period : period;
    l.stripes = (int)axf_pieces(l.vectors, THREADS);
    l.stripe = (int)axf_pieces(l.vectors, l.stripes);
    l.stripes = (int)axf_pieces(l.vectors, l.stripe);
    l.fold = pitch < THREADS ? THREADS / pitch * pitch : pitch;
    int64_t line_rows = (int64_t)l.vectors * VECTOR / pitch;
    int64_t spans = axf_pieces((int64_t)queue->processors * RESIDENT_BLOCKS * WAVES, l.stripes);
    int64_t loads = axf_pieces(axf_pieces(rows, line_rows), spans);
    l.span = line_rows * axf_clamp(loads, LEAST_LOADS, AXF_WIDE_SHORT_SUM);
    unsigned blocks = (unsigned)(axf_pieces(rows, l.span) * l.stripes);
    count_rows<<<blocks, THREADS, 0, queue->stream>>>(job, l);
}

// ---- Unbroken columns
// ----------------------------------------------------------------------------

// A warp takes a span of one column.
__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void count_columns(
    const __grid_constant__ axf_wide_count_job job, int64_t span, int64_t warps) {
    int64_t warp = (int64_t)blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP;
    if (warp >= warps) {
        return;
    }
    int lane = threadIdx.x % WARP;
    int64_t column = warp % job.tile.columns;
    uint32_t flip = column == axf_wide_sign_column(&job) ? 0x80808080 : 0;
    axf_wide_run run = axf_wide_open_span(&job, warp / job.tile.columns, span);
    while (axf_wide_next_run(&job, column == 0 && lane == 0, &run)) {
        uint32_t sum = 0;
        stretch bytes(run.data + column * job.tile.column_stride, run.rows);
        bytes.each(lane, WARP, make_uint4(flip, flip, flip, flip), [&](uint4 x) {
            const uint32_t ones = 0x01010101;
            sum = __dp4a(x.x, ones, __dp4a(x.y, ones, __dp4a(x.z, ones, __dp4a(x.w, ones, sum))));
        });
        for (int apart = WARP / 2; apart > 0; apart /= 2) {
            sum += __shfl_xor_sync(~0U, sum, apart);
        }
        if (lane == 0) {
            axf_atomic_add(&run.counts[column], sum);
        }
    }
}

void launch_columns(axf_queue *queue, const axf_wide_count_job &job) {
    constexpr int LOAD = WARP * VECTOR;
    int64_t rows = job.tile.end_row - job.tile.first_row;
    int64_t wanted = (int64_t)queue->processors * RESIDENT_BLOCKS * WAVES * (THREADS / WARP);
    int64_t loads = axf_pieces(axf_pieces(rows, LOAD), axf_pieces(wanted, job.tile.columns));
    int64_t span = LOAD * axf_clamp(loads, LEAST_LOADS, AXF_WIDE_LONG_SUM / LOAD);
    int64_t warps = axf_pieces(rows, span) * job.tile.columns;
    unsigned blocks = (unsigned)axf_pieces(warps, THREADS / WARP);
    count_columns<<<blocks, THREADS, 0, queue->stream>>>(job, span, warps);
}

} // namespace

bool cuda_wide_count(axf_queue *queue, const axf_wide_count_job &job, int64_t) {
    const axf_wide_tile &tile = job.tile;
    int64_t pitch = axf_wide_pitch(&tile);
    if (pitch == 1 && tile.end_row - tile.first_row >= LEAST_COLUMN) {
        launch_columns(queue, job);
        return true;
    }
    // Memory comes in sectors of 32 bytes, however few of them are wanted.
    int64_t most = axf_min((1 + MOST_GAP) * axf_max(tile.columns, 32), MOST_PITCH);
    if (tile.column_stride == 1 && pitch >= tile.columns && pitch <= most) {
        launch_rows(queue, job, (int)pitch);
        return true;
    }
    return false;
}
