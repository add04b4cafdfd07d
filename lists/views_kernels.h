/* Lines for common/kernel_list.h. */
#define VIEWS_KERNELS(X)
