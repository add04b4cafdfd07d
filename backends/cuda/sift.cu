// The walks of common/sift.h. A thread starts a batch of loads before it uses any, and entries pass
// through shared memory, so that a warp writes them as unbroken runs.
#include "backends/common/sift.h"
#include "backends/cuda/queue.cuh"

#include <type_traits>

namespace {

constexpr int WARP = 32;
constexpr unsigned EVERY_LANE = 0xffffffff;
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;
// The registers that a thread has loads in flight for: while marking, and while filling across.
constexpr int MARK_REGISTERS = 16;
constexpr int FILL_REGISTERS = 32;
// Entries that a thread gathers at once while filling along.
constexpr int GATHERS = 4;
// Blocks on a processor while filling across. More would leave its cache too little for the loads.
constexpr int FILL_BLOCKS = 4;

static_assert(AXF_MARKS == WARP && AXF_ALONG_SPAN == WARP * WARP && AXF_ACROSS_SPAN <= THREADS);

template <int SIZE, int PARTS> struct element {
    using real = std::conditional_t<
        SIZE == 1, uint8_t,
        std::conditional_t<SIZE == 2, uint16_t, std::conditional_t<SIZE == 4, uint32_t, uint64_t>>>;
    static constexpr int REGISTERS = (SIZE * PARTS + 3) / 4;
    real part[PARTS];

    static __device__ __forceinline__ element load(const element *from) {
        element x;
#pragma unroll
        for (int p = 0; p < PARTS; p++) {
            x.part[p] = __ldg(&from->part[p]);
        }
        return x;
    }

    // With a narrow stride and a constant k, the address is a single instruction.
    static __device__ __forceinline__ element load(const element *from, int stride, int k) {
        return load((const element *)((const char *)from + (int64_t)stride * (k * SIZE * PARTS)));
    }

    __device__ __forceinline__ bool is_kept(const axf_sieve &sieve) const {
        return axf_passes(&sieve, SIZE, part[0]) || axf_passes(&sieve, SIZE, part[PARTS - 1]);
    }
};

// ---- Along: a warp has a segment, and a lane a word of its mask ---------------------------------

template <typename Element>
__device__ __forceinline__ const Element *address(const axf_sift_job &job, int64_t line,
                                                  int64_t minor) {
    return (const Element *)job.data + axf_plain_offset(&job, line, minor);
}

// load(w) gives this lane's element of word w. Returns word number `lane`.
template <typename Element, typename Load>
__device__ __forceinline__ unsigned vote(const axf_sieve &sieve, int lane, Load load) {
    constexpr int BATCH = MARK_REGISTERS / Element::REGISTERS;
    unsigned own = 0;
#pragma unroll 1
    for (int first = 0; first < WARP; first += BATCH) {
        Element x[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            x[k] = load(first + k);
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            unsigned word = __ballot_sync(EVERY_LANE, x[k].is_kept(sieve));
            own = lane - first == k ? word : own;
        }
    }
    return own;
}

__device__ __forceinline__ int sum_up_to_lane(int x, int lane) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        int below = __shfl_up_sync(EVERY_LANE, x, distance);
        x += lane >= distance ? below : 0;
    }
    return x;
}

template <typename Element>
__global__ __launch_bounds__(THREADS) void mark_along(const __grid_constant__ axf_sift_job job,
                                                      int64_t items) {
    int lane = threadIdx.x % WARP;
    int64_t item = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP;
    if (item >= items) {
        return;
    }
    axf_segment segment = axf_segment_of(&job, item);
    unsigned word;
    if (segment.head == AXF_ALONG_SPAN && job.minor_dims.stride[0] == 1) {
        const Element *own = address<Element>(job, segment.line, segment.minor) + lane;
        word = vote<Element>(job.sieve, lane, [&](int w) { return Element::load(own + w * WARP); });
    } else {
        int count = (int)axf_min(job.lines * job.minors - item * AXF_ALONG_SPAN, AXF_ALONG_SPAN);
        // Past the end the last element comes again, which keeps branches away from the loads.
        word = vote<Element>(job.sieve, lane, [&](int w) {
            int64_t line;
            int64_t minor;
            axf_locate(&segment, min(w * WARP + lane, count - 1), &line, &minor);
            return Element::load(address<Element>(job, line, minor));
        });
        int inside = count - lane * WARP;
        word = inside >= WARP ? word : inside > 0 ? word & ((1U << inside) - 1) : 0;
    }
    job.mask[item * WARP + lane] = word;
    int kept = sum_up_to_lane(__popc(word), lane);
    if (lane == WARP - 1) {
        job.counts[item] = kept;
    }
}

template <typename Element>
__global__ __launch_bounds__(THREADS) void fill_along(const __grid_constant__ axf_sift_job job,
                                                      int64_t items) {
    __shared__ uint16_t lists[WARPS][AXF_ALONG_SPAN];
    uint16_t *numbers = lists[threadIdx.x / WARP];
    int lane = threadIdx.x % WARP;
    int64_t item = (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP;
    if (item >= items) {
        return;
    }
    unsigned word = job.mask[item * WARP + lane];
    int64_t start = job.counts[item];
    axf_segment segment = axf_segment_of(&job, item);
    int through = sum_up_to_lane(__popc(word), lane);
    int kept = __shfl_sync(EVERY_LANE, through, WARP - 1);
    for (int rank = through - __popc(word); word; word &= word - 1) {
        numbers[rank++] = (uint16_t)(lane * WARP + __ffs((int)word) - 1);
    }
    __syncwarp();

    for (int first = lane; first < kept; first += GATHERS * WARP) {
        Element x[GATHERS];
        int64_t line[GATHERS];
        int64_t minor[GATHERS];
#pragma unroll
        for (int k = 0; k < GATHERS; k++) {
            axf_locate(&segment, numbers[min(first + k * WARP, kept - 1)], &line[k], &minor[k]);
            x[k] = Element::load(address<Element>(job, line[k], minor[k]));
        }
#pragma unroll
        for (int k = 0; k < GATHERS; k++) {
            int rank = first + k * WARP;
            if (rank < kept) {
                axf_store_place(&job.found, start + rank, line[k], minor[k]);
                ((Element *)job.found.values)[start + rank] = x[k];
            }
        }
    }
}

// ---- Across: neighbouring lanes have neighbouring lines -----------------------------------------

template <typename Element>
__global__ __launch_bounds__(THREADS) void mark_across(const __grid_constant__ axf_sift_job job,
                                                       int64_t items) {
    constexpr int BATCH = MARK_REGISTERS / Element::REGISTERS;
    int64_t item = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (item >= items) {
        return;
    }
    int64_t segment = item / job.lines;
    int64_t line = item - segment * job.lines;
    int64_t minor = segment * job.span;
    int stride = (int)job.minor_dims.stride[0];
    const Element *run =
        (const Element *)job.data + (axf_offset(&job.line_dims, line) + minor * stride);
    uint32_t *mask = job.mask + (minor / AXF_MARKS * job.lines + line);
    int kept = 0;
    for (int left = (int)axf_min(job.span, job.minors - minor); left > 0; mask += job.lines) {
        unsigned word = 0;
#pragma unroll 1
        for (int first = 0; first < AXF_MARKS; first += BATCH, left -= BATCH) {
            Element x[BATCH];
            if (left >= BATCH) {
#pragma unroll
                for (int k = 0; k < BATCH; k++) {
                    x[k] = Element::load(run, stride, k);
                }
            } else {
#pragma unroll
                for (int k = 0; k < BATCH; k++) {
                    x[k] = k < left ? Element::load(run, stride, k) : Element{};
                }
            }
            run += (int64_t)stride * BATCH;
            unsigned marks = 0;
#pragma unroll
            for (int k = 0; k < BATCH; k++) {
                marks |= x[k].is_kept(job.sieve) ? 1U << k : 0;
            }
            word |= marks << first;
        }
        *mask = word;
        kept += __popc(word);
    }
    job.counts[line * job.segments + segment] = kept;
}

// A block has 32 items, one in each lane, and a warp for each word of a segment. The warps bring
// the kept elements into a row of shared memory for each item and list their places in it, and then
// each writes out whole rows. The odd pitches spread the rows over the banks.
__host__ __device__ constexpr int value_pitch(int span) {
    return span + 1;
}

__host__ __device__ constexpr int place_pitch(int span) {
    return span + 4;
}

template <typename Element>
__global__ __launch_bounds__(THREADS,
                             FILL_BLOCKS) void fill_across(const __grid_constant__ axf_sift_job job,
                                                           int64_t items) {
    constexpr int BATCH = FILL_REGISTERS / Element::REGISTERS;
    extern __shared__ uint64_t rows[];
    __shared__ int word_counts[WARPS][WARP];
    int span = (int)job.span;
    Element *values = (Element *)rows;
    uint8_t *places = (uint8_t *)(values + WARP * value_pitch(span));

    int lane = threadIdx.x % WARP;
    int warp = threadIdx.x / WARP;
    int warps = span / AXF_MARKS;
    int64_t item = (int64_t)blockIdx.x * WARP + lane;
    int64_t segment = item / job.lines;
    int64_t line = item - segment * job.lines;
    int64_t minor = segment * span + warp * AXF_MARKS;
    bool inside = item < items && minor < job.minors;
    unsigned word = inside ? job.mask[minor / AXF_MARKS * job.lines + line] : 0;
    bool writes = item < items && lane % warps == warp;
    int64_t start = writes ? job.counts[line * job.segments + segment] : 0;
    word_counts[warp][lane] = __popc(word);

    int stride = (int)job.minor_dims.stride[0];
    const Element *run =
        (const Element *)job.data + (axf_offset(&job.line_dims, line) + minor * stride);
    Element *own = values + lane * value_pitch(span) + warp * AXF_MARKS;
#pragma unroll 1
    for (int first = 0; first < AXF_MARKS; first += BATCH, run += (int64_t)stride * BATCH) {
        unsigned marks = word >> first;
        Element x[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            x[k] = marks & 1U << k ? Element::load(run, stride, k) : Element{};
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            own[first + k] = x[k];
        }
    }
    __syncthreads();

    int rank = 0;
    int kept = 0;
#pragma unroll
    for (int w = 0; w < WARPS; w++) {
        rank = w == warp ? kept : rank;
        kept += w < warps ? word_counts[w][lane] : 0;
    }
    uint8_t *place = places + lane * place_pitch(span) + rank;
    for (; word; word &= word - 1) {
        *place++ = (uint8_t)(warp * AXF_MARKS + __ffs((int)word) - 1);
    }
    __syncthreads();

    for (int row = warp; row < WARP; row += warps) {
        int its_kept = __shfl_sync(EVERY_LANE, kept, row);
        int64_t its_start = __shfl_sync(EVERY_LANE, start, row);
        int64_t its_line = __shfl_sync(EVERY_LANE, line, row);
        int64_t its_minor = __shfl_sync(EVERY_LANE, segment * span, row);
#pragma unroll 1
        for (int i = lane; i < its_kept; i += WARP) {
            int at = places[row * place_pitch(span) + i];
            axf_store_place(&job.found, its_start + i, its_line, its_minor + at);
            ((Element *)job.found.values)[its_start + i] = values[row * value_pitch(span) + at];
        }
    }
}

bool has_narrow_stride(const axf_sift_job &job) {
    return job.minor_dims.rank == 1 && job.minor_dims.stride[0] == (int)job.minor_dims.stride[0];
}

} // namespace

#define TRY_CELL(bytes, count, kernel)                                                             \
    if (job.cell.size == (bytes) && job.cell.parts == (count)) {                                   \
        chosen = kernel<element<bytes, count>>;                                                    \
    }
#define DEFINE_WALK(kernel, condition, block_items, threads, shared_bytes)                         \
    bool cuda_##kernel(axf_queue *queue, const axf_sift_job &job, int64_t items) {                 \
        void (*chosen)(axf_sift_job, int64_t) = nullptr;                                           \
        AXF_EACH_CELL(TRY_CELL, kernel)                                                            \
        if (!(condition)) {                                                                        \
            return false;                                                                          \
        }                                                                                          \
        unsigned blocks = (unsigned)axf_pieces(items, block_items);                                \
        chosen<<<blocks, (unsigned)(threads), (size_t)(shared_bytes), queue->stream>>>(job,        \
                                                                                       items);     \
        return true;                                                                               \
    }

DEFINE_WALK(mark_along, axf_has_plain_strides(&job), WARPS, THREADS, 0)
DEFINE_WALK(fill_along, axf_has_plain_strides(&job), WARPS, THREADS, 0)
DEFINE_WALK(mark_across, has_narrow_stride(job), THREADS, THREADS, 0)
DEFINE_WALK(fill_across, has_narrow_stride(job), WARP, job.span,
            (value_pitch((int)job.span) * job.cell.size * job.cell.parts +
             place_pitch((int)job.span)) *
                WARP)
