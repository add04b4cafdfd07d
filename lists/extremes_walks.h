/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/extremes.h"

#define EXTREMES_CPU_WALKS(X) X(extremes)
#define EXTREMES_CUDA_WALKS(X) X(extremes)
