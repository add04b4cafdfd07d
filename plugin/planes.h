/* Inputs that hold a few numbers for each of many items, such as spins or steps, as planes of
 * doubles in the backend's memory, a tile of items at a time. */
#ifndef AXF_PLANES_H
#define AXF_PLANES_H

#include "plugin/resident.h"

enum { AXF_MOST_PLANE_INPUTS = 8, AXF_SAME_FOR_ALL = -1 };

/* An array of any type and of rank 2 at most, in a file or any memory. */
typedef struct axf_plane_input {
    const axf_array *array; /* open while tiles are loaded; NULL makes every element `otherwise` */
    /* The axis that the items run along. With AXF_SAME_FOR_ALL the array is a scalar or a vector,
     * and every item gets all of it. */
    int axis;
    int64_t columns; /* the elements of an item: the extent of the other axis, or 1 */
    int parts;       /* 2 for a real and an imaginary plane, even of a real array; else 1 */
    double otherwise;
} axf_plane_input;

/* The planes are in the order of the inputs, then of their columns, then of the parts. */
typedef struct axf_planes {
    int64_t items;
    axf_plane_input inputs[AXF_MOST_PLANE_INPUTS]; /* up to the first without parts */

    /* Set by loading: plane p of item first + i is data[p * pitch + i], for i below count. */
    double *data;
    int64_t pitch;
    int64_t first;
    int64_t count;
    void *stored; /* a piece of an input as it is stored, on its way to a device */
} axf_planes;

int64_t axf_plane_count(const axf_planes *planes);
/* The bytes of the engine's memory that tiles of this many items take. */
double axf_planes_bytes(const axf_step *step, const axf_planes *planes, int64_t tile);
/* Loads the tile of items [first, first + count), unless it is the one that is there. No tile may
 * be larger than the first. The memory lasts until the step ends. */
axfold_status axf_load_planes(axf_step *step, axf_planes *planes, int64_t first, int64_t count);

#endif
