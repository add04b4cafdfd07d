/* Lines for common/kernel_list.h. */
#define LEAD_KERNELS(X) X(merge_heads, 16384) X(merge_addends, 16384)
