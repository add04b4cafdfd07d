/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#include "backends/common/planes.h"
#include "backends/common/spin_accumulate.h"
#define SPIN_CPU_WALKS(X) X(spin_accumulate)
#define SPIN_CUDA_WALKS(X) X(spin_accumulate)
