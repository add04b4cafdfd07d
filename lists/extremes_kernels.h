/* Lines for common/kernel_list.h. */
#define EXTREMES_KERNELS(X)
