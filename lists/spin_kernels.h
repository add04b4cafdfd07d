/* Lines for common/kernel_list.h. */
#define SPIN_KERNELS(X) X(fill_planes, 32768) X(fold_spins, 512) X(spin_accumulate, 1)
