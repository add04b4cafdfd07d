/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define SPIN_CPU_WALKS(X)
#define SPIN_CUDA_WALKS(X)
