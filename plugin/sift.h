/* Finding the entries of a dense matrix, whole or tile by tile. All axes but the last number its
 * rows, in row-major order. */
#ifndef AXF_SIFT_H
#define AXF_SIFT_H

#include "backends/common/sift.h"
#include "plugin/primitives.h"
#include "plugin/tiles.h"

typedef struct axf_sifting {
    const axf_array *input;
    axf_sieve sieve;
    const char *index_type; /* as axf_shape_sparse takes it */
    axf_sparse *result;     /* shaped for no entries at first */
} axf_sifting;

/* The axes as the result orders them, slowest first. Those before `split` number the lines. */
typedef struct axf_sift_axes {
    int rank;
    int split;
    int axis[AXFOLD_MAX_RANK];
} axf_sift_axes;

static inline axf_cell axf_cell_of(axfold_dtype dtype) {
    return (axf_cell){axf_size(axf_kernel_type(dtype)), axf_is_complex(dtype) ? 2 : 1};
}

axf_sift_axes axf_order_axes(const axf_sifting *what);
/* Maps a running number over the axes from `first` up to `stop`. Returns how many there are. */
int64_t axf_number_axes(const axf_sift_axes *axes, int first, int stop, const int64_t *extents,
                        const int64_t *strides, axf_dims *dims);

/* ---- A block that the kernels can address ---------------------------------------------------- */

typedef struct axf_sift {
    axf_sift_job job;
    bool across;
    int64_t items;
    int64_t table_bytes;
    int64_t entries; /* once counted */
} axf_sift;

void axf_plan_sift(const axf_sifting *what, const axf_sift_axes *axes, const void *data,
                   const int64_t *extents, const int64_t *strides, axf_sift *sift);
/* Takes a table, sift->job.counts, which the caller may free after filling. */
axfold_status axf_count_entries(axf_step *step, axf_sift *sift);
axfold_status axf_fill_entries(axf_step *step, axf_sift *sift, axf_found found);

/* ---- The result ------------------------------------------------------------------------------ */

axfold_status axf_size_result(axf_step *step, const axf_sifting *what, int64_t entries);
/* Gives memory to the members that have none, and says where the entries go. */
axfold_status axf_place_members(axf_step *step, axf_sparse *result, axf_found *found);

/* Counts, refuses a result that does not fit, and fills it. The first is for a sift planned over
 * the whole input, and the second for any input that has elements. */
axfold_status axf_sift_whole(axf_step *step, const axf_sifting *what, axf_sift *sift);
void axf_plan_sift_tiles(const axf_step *step, const axf_sifting *what, axf_tiles *tiles);
axfold_status axf_sift_tiles(axf_step *step, const axf_sifting *what, const axf_tiles *tiles);

#endif
