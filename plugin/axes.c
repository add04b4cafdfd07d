#include "plugin/axes.h"

#include <stdlib.h>

/* A broadcast axis goes last, where repeating the same elements costs the kernels nothing extra. */
static int64_t sort_key(int64_t stride) {
    return stride ? llabs(stride) : INT64_MAX;
}

void axf_sort_axes(int rank, const int64_t *extents, const int64_t *strides, const bool *flags,
                   bool wanted, axf_axes *axes) {
    axes->count = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (extents[axis] == 1 || (flags && flags[axis] != wanted)) {
            continue;
        }
        int at = axes->count++;
        for (; at > 0 && sort_key(strides[axes->axis[at - 1]]) > sort_key(strides[axis]); at--) {
            axes->axis[at] = axes->axis[at - 1];
        }
        axes->axis[at] = axis;
    }
    for (int i = 0; i < axes->count; i++) {
        axes->extent[i] = extents[axes->axis[i]];
        axes->backwards[i] = strides[axes->axis[i]] < 0;
    }
}

static void add_axis(axf_dims *dims, int64_t extent, int64_t stride) {
    dims->extent[dims->rank] = extent;
    dims->stride[dims->rank++] = stride;
}

static int64_t map_unmerged(const axf_axes *axes, const int64_t *strides, axf_parts parts,
                            axf_dims *dims) {
    int64_t first = 0;
    dims->rank = 0;
    if (parts.split && parts.scale > 1) {
        add_axis(dims, parts.scale, 1);
    }
    for (int i = 0; i < axes->count; i++) {
        int64_t stride = strides[axes->axis[i]] * parts.scale;
        first += axes->backwards[i] ? (axes->extent[i] - 1) * stride : 0;
        add_axis(dims, axes->extent[i], axes->backwards[i] ? -stride : stride);
    }
    if (dims->rank == 0) {
        add_axis(dims, 1, 1);
    }
    return first;
}

/* Merges an axis into the one before it where it continues that one in every one of the maps. */
static void merge_axes(axf_dims *const *maps, int count) {
    int last = 0;
    for (int d = 1; d < maps[0]->rank; d++) {
        bool continues = true;
        for (int m = 0; m < count; m++) {
            continues &= maps[m]->stride[d] == maps[m]->stride[last] * maps[m]->extent[last];
        }
        last += !continues;
        for (int m = 0; m < count; m++) {
            axf_dims *dims = maps[m];
            dims->extent[last] = dims->extent[d] * (continues ? dims->extent[last] : 1);
            dims->stride[last] = dims->stride[continues ? last : d];
        }
    }
    for (int m = 0; m < count; m++) {
        maps[m]->rank = last + 1;
    }
}

int64_t axf_map_axes(const axf_axes *axes, const int64_t *strides, axf_parts parts,
                     axf_dims *dims) {
    int64_t first = map_unmerged(axes, strides, parts, dims);
    merge_axes(&dims, 1);
    return first;
}

void axf_map_jointly(const axf_axes *axes, int count, const int64_t *const *strides,
                     axf_dims *const *dims, int64_t *firsts) {
    for (int m = 0; m < count; m++) {
        firsts[m] = map_unmerged(axes, strides[m], (axf_parts){1, false}, dims[m]);
    }
    merge_axes(dims, count);
}

void axf_plan_copy(int rank, const int64_t *extents, axfold_dtype dtype, const void *source,
                   const int64_t *source_strides, void *target, const int64_t *target_strides,
                   axf_copy *copy) {
    axf_parts parts = {dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1, true};
    axf_axes axes;
    axf_sort_axes(rank, extents, target_strides, NULL, false, &axes);
    copy->size = dtype.bits / 8 / (int)parts.scale;
    copy->source =
        (const char *)source + map_unmerged(&axes, source_strides, parts, &copy->from) * copy->size;
    copy->target =
        (char *)target + map_unmerged(&axes, target_strides, parts, &copy->to) * copy->size;
    merge_axes((axf_dims *[]){&copy->from, &copy->to}, 2);
    copy->count = 1;
    for (int d = 0; d < copy->to.rank; d++) {
        copy->count *= copy->to.extent[d];
    }
}
