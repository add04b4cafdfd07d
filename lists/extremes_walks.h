/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define EXTREMES_CPU_WALKS(X)
#define EXTREMES_CUDA_WALKS(X)
