/* Cutting one pass of plugin/rearrange.h into tiles that fit the budget, with long runs on the side
 * that is read and on the side that is written. */
#ifndef AXF_PASSAGE_H
#define AXF_PASSAGE_H

#include "backends/common/tile_shape.h"
#include "plugin/step.h"

/* One of the two arrays. */
typedef struct axf_side {
    /* What boxes are moved through. Unless it is a dataset, its axes are sorted as its memory has
     * them, so that a box is dense in the same order. */
    axf_array stored;
    int axis[AXFOLD_MAX_RANK]; /* for each of those, which one it is of the copy */
    const axf_array *array;
    bool staged;
} axf_side;

typedef struct axf_passage {
    axfold_context *context;
    axf_engine *engine;
    axf_side sides[AXF_SIDES];
    axf_shaping shaping;
    int64_t size; /* of an element */

    int64_t tile[AXF_MAX_DIMS]; /* the extents of the largest one */
    io_grid grid[AXF_MAX_DIMS]; /* where they start */
    int64_t slab[AXF_MAX_DIMS]; /* the part of a tile that is reordered and written at once */
    int64_t buffer_bytes[AXF_SIDES];
    int64_t worker_bytes;
    int64_t tiles;
    int worker_count;
    struct axf_mover *workers; /* while it runs */
} axf_passage;

/* The arrays are not empty, and must outlive the passage. */
void axf_plan_passage(axf_step *step, const axf_array *from, const axf_array *to, axf_passage *m);
/* The elements that a tile writes in one piece. */
int64_t axf_written_run(const axf_passage *m);

#endif
