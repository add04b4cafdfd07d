/* Lines for common/kernel_list.h. */
#define PERMUTE_KERNELS(X) X(permute, 1)
