/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define PERMUTE_CPU_WALKS(X)
#define PERMUTE_CUDA_WALKS(X)
