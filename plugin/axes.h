/* From logical axes and strides to the few plain patterns that kernels walk. */
#ifndef AXF_AXES_H
#define AXF_AXES_H

#include "backends/backend.h"

/* Some axes of a block in the order of its memory, which numbers their elements. Axes that run
 * backwards there are numbered backwards. */
typedef struct axf_axes {
    int count;
    int axis[AXFOLD_MAX_RANK];
    int64_t extent[AXFOLD_MAX_RANK];
    bool backwards[AXFOLD_MAX_RANK];
} axf_axes;

/* Takes the axes whose flag equals `wanted`, or all of them if flags is NULL. */
void axf_sort_axes(int rank, const int64_t *extents, const int64_t *strides, const bool *flags,
                   bool wanted, axf_axes *axes);

/* How elements count for a kernel: each is `scale` of its numbers, and with `split` those are an
 * axis of their own, the fastest. */
typedef struct axf_parts {
    int64_t scale;
    bool split;
} axf_parts;

/* Maps that numbering into an array with these strides, merging the axes that continue each other.
 * Returns the offset of number 0. */
int64_t axf_map_axes(const axf_axes *axes, const int64_t *strides, axf_parts parts, axf_dims *dims);

/* The same into several arrays at once, so that the maps have the same extents. Strides and offsets
 * count whole elements, and only those that the axes were sorted by are sure not to be negative. */
void axf_map_jointly(const axf_axes *axes, int count, const int64_t *const *strides,
                     axf_dims *const *dims, int64_t *firsts);

/* A copy of a block between two arrays, which start at source and target. */
void axf_plan_copy(int rank, const int64_t *extents, axfold_dtype dtype, const void *source,
                   const int64_t *source_strides, void *target, const int64_t *target_strides,
                   axf_copy *copy);

#endif
