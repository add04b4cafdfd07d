/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/misfit.h"
#define DESIGN_CPU_WALKS(X)
#define DESIGN_CUDA_WALKS(X)
