/* Lines for common/kernel_list.h. */
#define DESIGN_KERNELS(X)
