/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/wide_count.h"
#include "backends/common/wide_settle.h"

#define WIDE_CPU_WALKS(X) X(wide_count) X(wide_settle)
#define WIDE_CUDA_WALKS(X) X(wide_count) X(wide_settle)
