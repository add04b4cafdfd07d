/* Lines for common/kernel_list.h. */
#define LEAD_KERNELS(X)
