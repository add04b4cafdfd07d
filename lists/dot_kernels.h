/* Lines for common/kernel_list.h. */
#define DOT_KERNELS(X)
