// The common item kernels, a thread an item.
#include "backends/common/kernels.h"
#include "backends/cuda/queue.cuh"

// The kernels with a walk of their own. It launches them, or returns false for a job that it leaves
// to the common one.
// clang-format off
#define OWN_WALKS(X) \
    X(line_sums) \
    X(group_sums) \
    X(scan_totals) \
    X(scan_fold) \
    X(scan_spread) \
    X(scan_prefixes) \
    X(mark_along) \
    X(fill_along) \
    X(mark_across) \
    X(fill_across) \
    X(extremes) \
    X(permute) \
    X(wide_count) \
    X(wide_settle) \
    X(spin_accumulate) \
    X(bloch_gradient)
// clang-format on

#define DECLARE_WALK(name)                                                                         \
    bool cuda_##name(axf_queue *queue, const axf_##name##_job &job, int64_t items);
OWN_WALKS(DECLARE_WALK)

namespace {

constexpr int THREADS = 256;

#define DEFINE_KERNEL(name, batch)                                                                 \
    __global__ __launch_bounds__(THREADS) void name##_kernel(                                      \
        const __grid_constant__ axf_##name##_job job, int64_t items) {                             \
        int64_t item = (int64_t)blockIdx.x * THREADS + threadIdx.x;                                \
        if (item < items) {                                                                        \
            axf_##name(&job, item, item + 1);                                                      \
        }                                                                                          \
    }
AXF_EACH_KERNEL(DEFINE_KERNEL)

} // namespace

axfold_status cuda_run(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                       axfold_error *error) {
    on_device scope(queue->device);
#define TRY_WALK(name)                                                                             \
    if (kernel == AXF_KERNEL_##name &&                                                             \
        cuda_##name(queue, *(const axf_##name##_job *)job, items)) {                               \
        return cuda_finish(queue, error);                                                          \
    }
    OWN_WALKS(TRY_WALK)
    unsigned blocks = (unsigned)axf_pieces(items, THREADS);
    switch (kernel) {
#define CASE(name, batch)                                                                          \
    case AXF_KERNEL_##name:                                                                        \
        name##_kernel<<<blocks, THREADS, 0, queue->stream>>>(*(const axf_##name##_job *)job,       \
                                                             items);                               \
        break;
        AXF_EACH_KERNEL(CASE)
    default:
        return AXF_LACKS_KERNEL(error);
    }
    return cuda_finish(queue, error);
}
