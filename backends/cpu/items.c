/* The common item kernels, compiled once for each instruction set. */
#include "backends/cpu/vector.h"

void FOR_PATH(cpu_items)(axf_kernel kernel, const void *job, int64_t begin, int64_t end) {
    switch (kernel) {
#define CASE(name)                                                                                 \
    case AXF_KERNEL_##name:                                                                        \
        axf_##name(job, begin, end);                                                               \
        break;
        AXF_EACH_KERNEL(CASE)
    }
}
