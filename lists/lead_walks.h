/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/merge.h"
#define LEAD_CPU_WALKS(X)
#define LEAD_CUDA_WALKS(X)
