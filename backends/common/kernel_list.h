/* The names of the item kernels of kernels.h, each with the items that a CPU thread takes at once.
 */
#ifndef AXF_COMMON_KERNEL_LIST_H
#define AXF_COMMON_KERNEL_LIST_H

#define AXF_PRIMITIVE_KERNELS(X)                                                                   \
    X(prefix_totals, 1) X(prefix_spread, 1) X(radix_count, 1) X(radix_move, 1)

#define AXF_XXZ_KERNELS(X) X(xxz_width, 4096) X(xxz_rows, 4096) X(xxz_exact, 256)

/* clang-format off */
#define AXF_EACH_KERNEL(X) \
    AXF_PRIMITIVE_KERNELS(X) \
    AXF_XXZ_KERNELS(X)
/* clang-format on */

#define AXF_KERNEL_ID(name, batch) AXF_KERNEL_##name,
typedef enum axf_kernel { AXF_EACH_KERNEL(AXF_KERNEL_ID) } axf_kernel;

#endif
