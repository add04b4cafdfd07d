/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define SPARSE_CPU_WALKS(X)
#define SPARSE_CUDA_WALKS(X)
