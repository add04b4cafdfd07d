/* Lines for common/kernel_list.h. */
#define BLOCH_KERNELS(X)
