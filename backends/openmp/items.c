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

#define DEFINE_REGION(name, batch)                                                                 \
    static void run_##name(const axf_queue *queue, axf_##name##_job job, int64_t items) {          \
        OMP_EACH_ITEM(queue, items, name##_item);                                                  \
    }
AXF_EACH_KERNEL(DEFINE_REGION)

axfold_status omp_run(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                      axfold_error *error) {

    switch (kernel) {
#define CASE(name, batch)                                                                          \
    case AXF_KERNEL_##name:                                                                        \
        run_##name(queue, *(const axf_##name##_job *)job, items);                                  \
        break;
        AXF_EACH_KERNEL(CASE)
    default:
        return AXF_LACKS_KERNEL(error);
    }
    return AXFOLD_OK;
}
