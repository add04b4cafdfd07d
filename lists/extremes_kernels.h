/* Lines for common/kernel_list.h. */
#define EXTREMES_KERNELS(X) X(extremes, 1) X(merge_extremes, 4096)
