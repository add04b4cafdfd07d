/* Lines for common/kernel_list.h. */
#define SPIN_KERNELS(X)
