// Sifting an unbroken matrix in one pass. A warp keeps a segment in registers while its block
// learns from the earlier ones how many entries they have.
#include "backends/cuda/element.cuh"
#include "backends/cuda/queue.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int WARPS = THREADS / WARP;

// A block's word is zero, then its own count, and then the count up to and with it.
using word = unsigned long long;
constexpr word COUNTED = 1ULL << 62;
constexpr word SUMMED = 1ULL << 63;

// The entries before this block. Every thread looks at one earlier block: at the card's bandwidth,
// more blocks start during one trip to memory than a warp has lanes.
__device__ __forceinline__ int64_t look_back(const volatile word *words) {
    __shared__ word sums[WARPS];
    int lane = threadIdx.x % WARP;
    word before = 0;
    for (int64_t block = (int64_t)blockIdx.x - 1 - threadIdx.x;; block -= THREADS) {
        word seen = block < 0 ? SUMMED : 0;
        while (!seen) {
            seen = words[block];
        }
        unsigned summed = __ballot_sync(EVERY_LANE, (seen & SUMMED) != 0);
        word sum = summed & ((1U << lane) - 1) ? 0 : seen & ~COUNTED;
#pragma unroll
        for (int apart = WARP / 2; apart > 0; apart /= 2) {
            sum += __shfl_xor_sync(EVERY_LANE, sum, apart);
        }
        if (lane == 0) {
            sums[threadIdx.x / WARP] = sum;
        }
        __syncthreads();
#pragma unroll
        for (int w = 0; w < WARPS; w++) {
            before += before & SUMMED ? 0 : sums[w];
        }
        if (before & SUMMED) {
            return (int64_t)(before & ~SUMMED);
        }
        __syncthreads();
    }
}

// PLAIN: the segment lies in one line and has room, and only int32 minors are wanted.
template <bool PLAIN, typename Element>
__device__ __forceinline__ void write_out(const axf_sift_job &job, const axf_segment &segment,
                                          const Element (&x)[WARP], unsigned own, int64_t start,
                                          int64_t room) {
    int lane = threadIdx.x % WARP;
    Element *values = (Element *)job.found.values + start;
    int *minors = (int *)job.found.minors + start;
    int first_minor = (int)segment.minor + lane + job.found.base;
    int before = 0;
#pragma unroll
    for (int w = 0; w < WARP; w++) {
        unsigned marks = __shfl_sync(EVERY_LANE, own, w);
        int rank = before + __popc(marks & ((1U << lane) - 1));
        before += __popc(marks);
        if (marks >> lane & 1 && (PLAIN || start + rank < room)) {
            values[rank] = x[w];
            if (PLAIN) {
                minors[rank] = first_minor + w * WARP;
            } else {
                int64_t line;
                int64_t minor;
                axf_locate(&segment, w * WARP + lane, &line, &minor);
                axf_store_place(&job.found, start + rank, line, minor);
            }
        }
    }
}

template <typename Element>
__global__ __launch_bounds__(THREADS, 4 / Element::REGISTERS) void sweep(
    const __grid_constant__ axf_sift_job job, int64_t items, int64_t room, volatile word *words) {
    __shared__ int counts[WARPS];
    int lane = threadIdx.x % WARP;
    int warp = threadIdx.x / WARP;
    int64_t item = (int64_t)blockIdx.x * WARPS + warp;
    int64_t left = job.lines * job.minors - item * AXF_ALONG_SPAN;
    const Element *from = (const Element *)job.data + item * AXF_ALONG_SPAN + lane;
    Element x[WARP];
    if (left >= AXF_ALONG_SPAN) {
#pragma unroll
        for (int w = 0; w < WARP; w++) {
            x[w] = Element::load(from + w * WARP);
        }
    } else {
#pragma unroll
        for (int w = 0; w < WARP; w++) {
            x[w] = w * WARP + lane < left ? Element::load(from + w * WARP) : Element{};
        }
    }
    unsigned own = 0;
    int kept = 0;
#pragma unroll
    for (int w = 0; w < WARP; w++) {
        unsigned marks = __ballot_sync(EVERY_LANE, x[w].is_kept(job.sieve));
        own = lane == w ? marks : own;
        kept += __popc(marks);
    }
    if (lane == 0) {
        counts[warp] = kept;
    }
    __syncthreads();
    int in_block = 0;
    int before_warp = 0;
#pragma unroll
    for (int w = 0; w < WARPS; w++) {
        before_warp = w == warp ? in_block : before_warp;
        in_block += counts[w];
    }
    if (threadIdx.x == 0) {
        words[blockIdx.x] = COUNTED | in_block;
    }
    int64_t before = look_back(words);
    if (threadIdx.x == 0) {
        words[blockIdx.x] = SUMMED | (before + in_block);
    }
    if (item >= items) {
        return;
    }

    int64_t start = before + before_warp;
    job.mask[item * WARP + lane] = own;
    if (lane == 0 || (lane == 1 && item == items - 1)) {
        job.counts[item + lane] = start + lane * kept;
    }
    if (kept == 0) {
        return;
    }
    axf_segment segment = axf_segment_of(&job, item);
    if (segment.head == AXF_ALONG_SPAN && start + kept <= room && job.found.index_size == 4 &&
        !job.found.majors) {
        write_out<true>(job, segment, x, own, start, room);
    } else {
        write_out<false>(job, segment, x, own, start, room);
    }
}

} // namespace

axfold_status cuda_sweep(axf_queue *queue, const axf_sift_job *job, int64_t items, int64_t room,
                         axfold_error *error) {
    on_device scope(queue->device);
    axf_cell cell = job->cell;
    auto kernel = cell.parts == 2  ? sweep<element<4, 2>>
                  : cell.size == 8 ? sweep<element<8, 1>>
                  : cell.size == 4 ? sweep<element<4, 1>>
                  : cell.size == 2 ? sweep<element<2, 1>>
                                   : sweep<element<1, 1>>;
    unsigned blocks = (unsigned)axf_pieces(items, WARPS);
    AXF_TRY(cuda_reserve(queue, &queue->partials, blocks * sizeof(word), error));
    CUDA_TRY(cudaMemsetAsync(queue->partials.data, 0, blocks * sizeof(word), queue->stream));
    kernel<<<blocks, THREADS, 0, queue->stream>>>(*job, items, room, (word *)queue->partials.data);
    return cuda_finish(queue, error);
}
