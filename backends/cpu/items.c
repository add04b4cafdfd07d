/* The common item kernels, compiled once for each instruction set. */
#include "backends/common/kernels.h"
#include "backends/common/transpose.h"
#include "backends/cpu/vector.h"

/* The kernels with a walk of their own, which returns false for a job that it leaves to the common
 * one. */
/* clang-format off */
#define OWN_WALKS(X) \
    X(inspect) \
    X(line_sums) \
    X(group_sums) \
    X(scan_totals) \
    X(scan_prefixes) \
    X(krylov_dots) \
    X(krylov_combine) \
    X(sparse_sum) \
    X(mark_along) \
    X(fill_along) \
    X(mark_across) \
    X(fill_across) \
    X(place_piece) \
    X(scatter) \
    X(extremes) \
    X(permute) \
    X(wide_count) \
    X(wide_settle) \
    X(spin_accumulate) \
    X(bloch_simulate) \
    X(bloch_gradient)
/* clang-format on */

#define DECLARE_WALK(name)                                                                         \
    bool FOR_PATH(cpu_##name)(const axf_##name##_job *job, int64_t begin, int64_t end);
OWN_WALKS(DECLARE_WALK)

/* A function each, so that one kernel's registers are not allocated around another's. */
#define DEFINE_KERNEL(name, batch)                                                                 \
    __attribute__((noinline)) static void run_##name(const void *job, int64_t begin,               \
                                                     int64_t end) {                                \
        const axf_##name##_job own = *(const axf_##name##_job *)job;                               \
        axf_##name(&own, begin, end);                                                              \
    }
AXF_EACH_KERNEL(DEFINE_KERNEL)
AXF_EACH_CPU_KERNEL(DEFINE_KERNEL)

void FOR_PATH(cpu_items)(axf_kernel kernel, const void *job, int64_t begin, int64_t end) {
#define TRY_WALK(name)                                                                             \
    if (kernel == AXF_KERNEL_##name && FOR_PATH(cpu_##name)(job, begin, end)) {                    \
        return;                                                                                    \
    }
    OWN_WALKS(TRY_WALK)
    switch (kernel) {
#define CASE(name, batch)                                                                          \
    case AXF_KERNEL_##name:                                                                        \
        run_##name(job, begin, end);                                                               \
        break;
        AXF_EACH_KERNEL(CASE)
        AXF_EACH_CPU_KERNEL(CASE)
    default:
        break;
    }
}
