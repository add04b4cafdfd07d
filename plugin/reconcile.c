#include "plugin/reconcile.h"

#include "plugin/rearrange.h"
#include "plugin/tiles.h"

/* The elements of a run that repays a read of its own. */
enum { USEFUL_RUN = 512 };

static const io_info *info_of(const axf_array *array) {
    static const io_info plain;
    return array->dataset ? io_describe(array->dataset) : &plain;
}

/* Along an axis of a shape of this rank. */
static int64_t grain_along(const axf_array *array, int rank, int axis) {
    int own = axis - (rank - array->form.rank);
    if (own < 0) {
        return 1;
    }
    io_grid grid = axf_grains_of(info_of(array), own);
    return axf_min(axf_pieces(grid.cell, grid.step), array->form.shape[own]);
}

/* The elements of the smallest tile that holds a chunk of each. */
static int64_t least_tile(const axf_array *a, const axf_array *b, int rank) {
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        count *= axf_max(grain_along(a, rank, i), grain_along(b, rank, i));
    }
    return count;
}

static bool chunks_cross(const axf_step *step, const axf_array *a, const axf_array *b, int rank) {
    int64_t joint = least_tile(a, b, rank);
    int64_t size = axf_item_size(a->form.dtype) + axf_item_size(b->form.dtype);
    return joint > 2 * axf_max(least_tile(a, a, rank), least_tile(b, b, rank)) &&
           joint * size > axf_tile_budget(step->context, step->engine->info.device) / 2;
}

/* Whether tiles can be the runs of one operand, each taken once, at no cost to the other. */
static bool can_lead(const axf_step *step, const io_array *whole, const axf_array *leader,
                     const axf_array *other) {
    if (axf_product(leader->form.rank, leader->form.shape) <
        axf_product(whole->rank, whole->shape)) {
        return false;
    }
    return axf_is_within_reach(other, step->engine->info.device) ||
           (least_tile(other, other, whole->rank) == 1 && !info_of(other)->stacked &&
            (whole->rank < 2 || other->form.order == leader->form.order));
}

/* The unbroken run that a chunk's box has in a dense array of this order. */
static int64_t run_of_chunk(const axf_array *array, io_array form, io_order order) {
    int64_t run = 1;
    form.order = order;
    for (int k = 0; k < form.rank; k++) {
        int axis = axf_axis_by_speed(&form, k);
        int64_t grain = grain_along(array, form.rank, axis);
        run *= grain;
        if (grain < form.shape[axis]) {
            break;
        }
    }
    return run;
}

/* The copy gets the order in which tiles of the other's chunks read it best. */
static axfold_status give_way(axf_step *step, const io_array *whole, axf_array *array,
                              const axf_array *other) {
    io_order order = other->form.rank >= 2 ? other->form.order : array->form.order;
    io_order across = order == IO_COLUMN_MAJOR ? IO_ROW_MAJOR : IO_COLUMN_MAJOR;
    int64_t run = run_of_chunk(other, *whole, order);
    bool turns = run < USEFUL_RUN && run_of_chunk(other, *whole, across) >= USEFUL_RUN;
    return axf_copy_aside(step, array, turns ? across : order, array);
}

axfold_status axf_reconcile_operands(axf_step *step, const io_array *whole, axf_array *operands) {
    if (axf_product(whole->rank, whole->shape) == 0) {
        return AXFOLD_OK;
    }
    for (int i = 1; i >= 0; i--) {
        const axf_array *other = &operands[1 - i];
        if (info_of(&operands[i])->sequential && !can_lead(step, whole, &operands[i], other)) {
            AXF_TRY(give_way(step, whole, &operands[i], other));
        }
    }
    return chunks_cross(step, &operands[0], &operands[1], whole->rank)
               ? give_way(step, whole, &operands[1], &operands[0])
               : AXFOLD_OK;
}
