/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/bloch.h"
#define BLOCH_CPU_WALKS(X) X(bloch_simulate) X(bloch_gradient)
#define BLOCH_CUDA_WALKS(X) X(bloch_gradient)
