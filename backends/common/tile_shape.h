/* The shape of a tile that is read in one order of its axes and written in another. Caches, shared
 * memory and files all ask the same of it: long unbroken runs on both sides. For the host alone. */
#ifndef AXF_COMMON_TILE_SHAPE_H
#define AXF_COMMON_TILE_SHAPE_H

#include "backends/common/layout.h"

enum { AXF_READ_SIDE, AXF_WRITE_SIDE, AXF_SIDES };

/* All lengths count elements. */
typedef struct axf_shaping {
    int rank;
    int64_t extent[AXF_MAX_DIMS];       /* none is 0 */
    int order[AXF_SIDES][AXF_MAX_DIMS]; /* the axes, fastest first */
    int64_t wanted[AXF_SIDES];          /* runs grow in this proportion, and need not be longer */
    int64_t least;                      /* a tile grows to this size even so */
    int64_t most;
} axf_shaping;

/* Fastest first. A broadcast axis is the slowest. */
static inline void axf_order_by_stride(int rank, const int64_t *strides, int *order) {
    uint64_t keys[AXF_MAX_DIMS];
    for (int axis = 0; axis < rank; axis++) {
        keys[axis] = (uint64_t)axf_max(strides[axis], -strides[axis]) - 1;
        int at = axis;
        for (; at > 0 && keys[order[at - 1]] > keys[axis]; at--) {
            order[at] = order[at - 1];
        }
        order[at] = axis;
    }
}

/* A tile's run on one side. *open is the axis where it breaks, or -1 if the tile is everything. */
static inline int64_t axf_tile_run(const axf_shaping *s, int side, const int64_t *tile, int *open) {
    int64_t run = 1;
    *open = -1;
    for (int k = 0; k < s->rank && *open < 0; k++) {
        int axis = s->order[side][k];
        run *= tile[axis];
        *open = tile[axis] < s->extent[axis] ? axis : -1;
    }
    return run;
}

/* tile comes in as the grain, of which it stays a multiple or else spans the axis. The side with
 * the shorter run doubles it, and the last step is in quarters, which keeps runs aligned. Returns
 * the tile's size. */
static inline int64_t axf_shape_tile(const axf_shaping *s, int64_t *tile) {
    int64_t grain[AXF_MAX_DIMS];
    int64_t size = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        tile[axis] = grain[axis] = axf_min(tile[axis], s->extent[axis]);
        size *= tile[axis];
    }
    bool stuck[AXF_SIDES] = {false, false};
    while (!stuck[AXF_READ_SIDE] || !stuck[AXF_WRITE_SIDE]) {
        int open[AXF_SIDES];
        double met[AXF_SIDES];
        for (int side = 0; side < AXF_SIDES; side++) {
            met[side] = (double)axf_tile_run(s, side, tile, &open[side]) / (double)s->wanted[side];
        }
        int side = stuck[AXF_READ_SIDE] ||
                   (!stuck[AXF_WRITE_SIDE] && met[AXF_WRITE_SIDE] <= met[AXF_READ_SIDE]);
        int axis = open[side];
        if (axis < 0 || (met[side] >= 1 && size >= s->least)) {
            break;
        }
        int64_t others = size / tile[axis];
        int64_t room = s->most / others;
        if (s->extent[axis] <= axf_min(3 * tile[axis], room)) {
            tile[axis] = s->extent[axis];
        } else if (2 * tile[axis] <= room) {
            tile[axis] *= 2;
        } else {
            int64_t step = axf_max(tile[axis] / grain[axis] / 4, 1) * grain[axis];
            tile[axis] += axf_max(room - tile[axis], 0) / step * step;
            stuck[side] = true;
        }
        size = others * tile[axis];
    }
    return size;
}

/* The tile of a copy that fills a buffer of `most` elements, with runs as long on either side. */
static inline void axf_shape_copy_tile(const axf_copy *copy, int64_t most, int64_t *tile) {
    axf_shaping s;
    s.rank = copy->to.rank;
    for (int d = 0; d < s.rank; d++) {
        s.extent[d] = copy->to.extent[d];
        s.order[AXF_WRITE_SIDE][d] = d;
        tile[d] = 1;
    }
    axf_order_by_stride(s.rank, copy->from.stride, s.order[AXF_READ_SIDE]);
    s.wanted[AXF_READ_SIDE] = s.wanted[AXF_WRITE_SIDE] = s.least = s.most = most;
    axf_shape_tile(&s, tile);
}

/* Takes the elements of a copy in pairs, as long as those lie together and aligned on both sides,
 * up to a size of `most` bytes. */
static inline void axf_widen_copy(axf_copy *copy, int most) {
    while (copy->size < most && copy->from.stride[0] == 1 && copy->to.stride[0] == 1) {
        uintptr_t starts = (uintptr_t)copy->source | (uintptr_t)copy->target;
        int64_t odd = copy->to.extent[0] | (int64_t)(starts / (uintptr_t)copy->size);
        for (int d = 1; d < copy->to.rank; d++) {
            odd |= copy->from.stride[d] | copy->to.stride[d];
        }
        if (odd & 1) {
            return;
        }
        copy->size *= 2;
        copy->count /= 2;
        copy->from.extent[0] = copy->to.extent[0] /= 2;
        for (int d = 1; d < copy->to.rank; d++) {
            copy->from.stride[d] /= 2;
            copy->to.stride[d] /= 2;
        }
        if (copy->to.extent[0] == 1) {
            axf_drop_first_axis(&copy->from);
            axf_drop_first_axis(&copy->to);
        }
    }
}

#endif
