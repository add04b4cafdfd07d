// Line sums with several loads in flight, and more lanes to a line the longer lines are. A warp's
// short lines lie together, and the cache serves them faster than staging them in shared memory
// does.
#include "backends/common/line_sums.h"
#include "backends/cuda/queue.cuh"

namespace {

constexpr int THREADS = 128;
constexpr unsigned ALL = 0xffffffff;

// PARTS is 0 for a job that is not simple.
template <axf_type TYPE, int PARTS, axf_type INDEX>
__device__ axf_kind kind_of(const axf_line_sums_job &job) {
    return PARTS ? axf_simple_kind(TYPE, PARTS, INDEX) : axf_any_kind(&job);
}

// As axf_enclose_entries, with several loads in flight.
template <axf_type TYPE, int PARTS, axf_type INDEX>
__device__ __forceinline__ axf_enclosure enclose(const axf_line_sums_job &job, int64_t first,
                                                 int64_t stop, int step, int64_t output) {
    axf_kind kind = kind_of<TYPE, PARTS, INDEX>(job);
    if constexpr (PARTS == 0) {
        return axf_enclose_entries(&job, kind, first, stop, step, output);
    } else {
        constexpr int DEPTH = PARTS == 1 ? 6 : 2;
        axf_enclosure e = {};
        for (int64_t i = first; i < stop; i += DEPTH * step) {
            int left = (int)axf_min(stop - i, DEPTH * step);
            axf_term terms[DEPTH * PARTS];
#pragma unroll
            for (int t = 0; t < DEPTH * PARTS; t++) {
                int ahead = t / PARTS * step;
                terms[t] =
                    axf_term_of(&job, kind, i + (ahead < left ? ahead : 0), output, t % PARTS);
            }
#pragma unroll
            for (int t = 0; t < DEPTH * PARTS; t++) {
                if (t / PARTS * step < left) {
                    axf_add_product(&e, terms[t].a.high, terms[t].x.high);
                }
            }
        }
        return axf_finish_entries(&job, kind, e, first, stop, step, output);
    }
}

// The enclosure of a line, in the first of the lanes that share it. The whole warp must call.
template <axf_type TYPE, int PARTS, axf_type INDEX>
__device__ __forceinline__ axf_enclosure share_line(const axf_line_sums_job &job, int64_t first,
                                                    int64_t stop, int64_t output, int lanes) {
    int lane = threadIdx.x & (lanes - 1);
    axf_middle middle = axf_middle_of(job.levels > 0, first, stop);
    axf_enclosure e = enclose<TYPE, PARTS, INDEX>(job, first + lane, middle.first, lanes, output);
    if (middle.first < middle.stop) {
        e = axf_merge(e, enclose<TYPE, PARTS, INDEX>(job, middle.stop + lane, stop, lanes, output));
        e = axf_merge_middle(&job, e, middle, output, lane, lanes);
    }
    for (int apart = lanes / 2; apart > 0; apart /= 2) {
        e = axf_merge(e, {__shfl_down_sync(ALL, e.sum, apart), __shfl_down_sync(ALL, e.rest, apart),
                          __shfl_down_sync(ALL, e.slack, apart), 0.0});
    }
    return e;
}

template <axf_type TYPE, int PARTS, axf_type INDEX>
__global__ __launch_bounds__(THREADS,
                             8) void shared_lines(const __grid_constant__ axf_line_sums_job job,
                                                  int64_t items, int lane_bits) {
    int64_t item = ((int64_t)blockIdx.x * THREADS + threadIdx.x) >> lane_bits;
    int64_t width = axf_width_of(&job, kind_of<TYPE, PARTS, INDEX>(job));
    int64_t line = width == 1 ? item : item / width;
    int64_t output = item - line * width;
    int64_t first = item < items ? job.entries.lines.pointers[line] : 0;
    int64_t stop = item < items ? job.entries.lines.pointers[line + 1] : 0;
    axf_enclosure e = share_line<TYPE, PARTS, INDEX>(job, first, stop, output, 1 << lane_bits);
    if (item < items && (threadIdx.x & ((1 << lane_bits) - 1)) == 0) {
        axf_settle_line(&job, line, output, e);
    }
}

template <axf_type TYPE, int PARTS, axf_type INDEX>
__global__
__launch_bounds__(THREADS) void entry_groups(const __grid_constant__ axf_group_sums_job job,
                                             int64_t items) {
    int64_t item = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    int64_t element = item / PARTS;
    int64_t group = element / AXF_GROUP_LANES;
    if (item < items && axf_group_is_in_one_line(&job, group)) {
        job.level[item] =
            enclose<TYPE, PARTS, INDEX>(job.sums, group * AXF_GROUP + element % AXF_GROUP_LANES,
                                        (group + 1) * AXF_GROUP, AXF_GROUP_LANES, item % PARTS);
    }
}

unsigned blocks_for(int64_t threads) {
    return (unsigned)axf_pieces(threads, THREADS);
}

template <axf_type TYPE, int PARTS, axf_type INDEX>
void launch_lines(axf_queue *queue, const axf_line_sums_job &job, int64_t items) {
    int64_t mean = job.entries.count / job.entries.lines.count;
    // Few lines need more lanes each to fill the card; many outputs of a line already read
    // together.
    bool few = items < 1024 * queue->processors;
    int lane_bits =
        job.width > 8 && !few ? 0 : (int)axf_clamp(axf_bits_below(mean) - (few ? 1 : 4), 0, 5);
    shared_lines<TYPE, PARTS, INDEX>
        <<<blocks_for(items << lane_bits), THREADS, 0, queue->stream>>>(job, items, lane_bits);
}

} // namespace

bool cuda_line_sums(axf_queue *queue, const axf_line_sums_job &job, int64_t items) {
#define LINES(type, parts, index)                                                                  \
    if (axf_is_simple(&job, type, parts, index)) {                                                 \
        launch_lines<type, parts, index>(queue, job, items);                                       \
        return true;                                                                               \
    }
    AXF_EACH_SIMPLE_KIND(LINES)

    if (job.x.data) {
        launch_lines<AXF_F64, 0, AXF_I32>(queue, job, items);
    }
    return job.x.data != nullptr;
}

bool cuda_group_sums(axf_queue *queue, const axf_group_sums_job &job, int64_t items) {
#define GROUPS(type, parts, index)                                                                 \
    if (!job.below && axf_is_simple(&job.sums, type, parts, index)) {                              \
        entry_groups<type, parts, index>                                                           \
            <<<blocks_for(items), THREADS, 0, queue->stream>>>(job, items);                        \
        return true;                                                                               \
    }
    AXF_EACH_SIMPLE_KIND(GROUPS)
    return false;
}
