/* Lines for common/kernel_list.h. */
#define SPARSE_KERNELS(X)
