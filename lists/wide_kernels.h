/* Lines for common/kernel_list.h. */
#define WIDE_KERNELS(X)
