/* Lines for common/kernel_list.h. */
#define DESIGN_KERNELS(X) X(misfit, 4096) X(find_negative, 65536)
