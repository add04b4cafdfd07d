/* Lines for common/kernel_list.h. */
#define BLOCH_KERNELS(X) X(bloch_simulate, 64) X(bloch_gradient, 1)
