/* Kernels that are a loop over independent items, written once for every backend.
 *
 * Kernel NAME is a struct axf_NAME_job and a function axf_NAME(job, begin, end) over a range of
 * items. A CPU thread takes a long range, and a GPU thread a single item.
 *
 * A kernel must have no local array that it indexes at run time: gcc's offload code does not give
 * each lane of a warp a sound copy of its own, and the results are silently wrong. */
#ifndef AXF_COMMON_KERNELS_H
#define AXF_COMMON_KERNELS_H

#include "backends/common/xxz.h"

#define AXF_EACH_KERNEL(X) X(xxz_width) X(xxz_rows) X(xxz_exact)

#define AXF_KERNEL_ID(name) AXF_KERNEL_##name,
typedef enum axf_kernel { AXF_EACH_KERNEL(AXF_KERNEL_ID) } axf_kernel;

#endif
