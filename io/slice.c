/* A dataset that is some ranges of another. */
#include "io/boxes.h"
#include "io/dataset.h"

#include <stdlib.h>

typedef struct slice {
    io_dataset self;
    io_range of[AXFOLD_MAX_RANK]; /* on the axes of the whole */
    bool dropped[AXFOLD_MAX_RANK];
} slice;

static axfold_status read_slice(io_dataset *dataset, const io_pick *pick, axfold_error *error) {
    const slice *s = (const slice *)dataset;
    io_pick wide = {.to = pick->to};
    for (int axis = 0, own = 0; axis < s->self.inner->info.array.rank; axis++) {
        io_range *range = &wide.of[axis];
        *range = s->of[axis];
        if (!s->dropped[axis]) {
            io_range part = pick->of[own];
            *range = (io_range){range->start + part.start * range->step, part.step * range->step,
                                part.count};
            wide.strides[axis] = pick->strides[own++];
        }
    }
    return io_read_pick(s->self.inner, &wide, error);
}

static void close_slice(io_dataset *dataset) {
    io_close(dataset->inner);
    free(dataset);
}

/* The chunks of an axis as a range meets them. */
static io_grid grid_along(const io_info *whole, int axis, io_range range) {
    io_grid grid = whole->grid[axis].cell ? whole->grid[axis] : (io_grid){whole->grain[axis], 1, 0};
    int64_t inside = (grid.phase + range.start * grid.step) % grid.cell;
    grid.phase = range.step < 0 ? grid.cell - 1 - inside : inside;
    grid.step *= llabs(range.step);
    return grid.step < grid.cell ? grid : (io_grid){0};
}

axfold_status io_slice(io_dataset **dataset, const io_range *ranges, const bool *dropped,
                       axfold_error *error) {
    static const io_composite methods = {read_slice, close_slice, NULL};
    slice *s = calloc(1, sizeof *s);
    if (!s) {
        return IO_NO_MEMORY(error);
    }
    const io_info *whole = &(*dataset)->info;
    io_info *info = &s->self.info;
    s->self.inner = *dataset;
    s->self.composite = &methods;
    *info = *whole;
    info->array = (io_array){
        .dtype = whole->array.dtype, .order = whole->array.order, .fill = whole->array.fill};
    memset((void *)info->dims, 0, sizeof info->dims);
    info->stacked = whole->stacked && !dropped[0];
    bool gathers = s->self.inner->reshaped; /* through a window */
    for (int axis = 0; axis < whole->array.rank; axis++) {
        s->of[axis] = ranges[axis];
        s->dropped[axis] = dropped[axis];
        gathers = gathers || ranges[axis].step != 1;
        if (!dropped[axis]) {
            int own = info->array.rank++;
            io_grid grid = grid_along(whole, axis, ranges[axis]);
            info->array.shape[own] = ranges[axis].count;
            info->dims[own] = whole->dims[axis];
            info->grid[own] = grid;
            info->grain[own] = grid.cell ? io_pieces(grid.cell, grid.step) : 1;
        }
    }
    info->read_overhead += gathers ? io_pick_overhead(s->self.inner) : 0;
    *dataset = &s->self;
    return AXFOLD_OK;
}
