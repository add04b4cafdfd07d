/* Lines for common/kernel_list.h. */
#define WIDE_KERNELS(X) X(wide_bounds, 65536) X(wide_count, 1) X(wide_settle, 1)
