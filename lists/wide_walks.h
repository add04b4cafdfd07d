/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define WIDE_CPU_WALKS(X)
#define WIDE_CUDA_WALKS(X)
