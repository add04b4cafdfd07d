/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/permute.h"
#define PERMUTE_CPU_WALKS(X) X(permute)
#define PERMUTE_CUDA_WALKS(X) X(permute)
