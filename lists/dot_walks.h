/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define DOT_CPU_WALKS(X)
#define DOT_CUDA_WALKS(X)
