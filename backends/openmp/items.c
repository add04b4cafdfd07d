/* The common item kernels, a target region each. */
#include "backends/common/kernels.h"
#include "backends/openmp/queue.h"

#define DEFINE_ITEM(name, batch)                                                                   \
    AXF_INLINE void name##_item(const axf_##name##_job *job, int64_t item) {                       \
        axf_##name(job, item, item + 1);                                                           \
    }

#pragma omp declare target
AXF_EACH_KERNEL(DEFINE_ITEM)
#pragma omp end declare target

#define DEFINE_LAUNCH(name, batch) OMP_KERNEL(launch_##name, axf_##name##_job, name##_item)
AXF_EACH_KERNEL(DEFINE_LAUNCH)

axfold_status omp_run(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                      axfold_error *error) {
    switch (kernel) {
#define CASE(name, batch)                                                                          \
    case AXF_KERNEL_##name: {                                                                      \
        axf_##name##_job own = *(const axf_##name##_job *)job;                                     \
        return launch_##name(queue, &own, items, error);                                           \
    }
        AXF_EACH_KERNEL(CASE)
    default:
        return AXF_LACKS_KERNEL(error);
    }
}
