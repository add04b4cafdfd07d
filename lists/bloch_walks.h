/* Lines for common/kernels.h (the headers of the kernels) and for OWN_WALKS. */
#define BLOCH_CPU_WALKS(X)
#define BLOCH_CUDA_WALKS(X)
