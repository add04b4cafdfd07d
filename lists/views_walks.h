/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define VIEWS_CPU_WALKS(X)
#define VIEWS_CUDA_WALKS(X)
