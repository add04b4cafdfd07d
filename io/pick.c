/* Reading ranges with steps, into a buffer with any strides. They are cut into pieces. Each is read
 * with its gaps into a window and gathered from there, unless it can go straight to its place. A
 * gap is read only if that is cheaper than another call, and takes in no other chunk. */
#include "io/boxes.h"
#include "io/dataset.h"

#include <stdlib.h>

/* A call of the library costs more than a pread, so its pieces are larger. */
enum { LIBRARY_WINDOW_BYTES = 1 << 20 };

/* A pick with its axes in storage order, and all its steps forwards. */
typedef struct picking {
    const io_dataset *dataset;
    int rank;
    int64_t size; /* of an element */
    io_pick pick;
    int64_t flat[AXFOLD_MAX_RANK]; /* the strides of the dataset's view */
    int64_t cell[AXFOLD_MAX_RANK]; /* pieces end at its multiples */
    int64_t most;                  /* elements of the window that a piece can need */
    char *window;
} picking;

/* Whether it is read in spans, rather than in boxes. */
static bool is_flat(const io_dataset *dataset) {
    return (dataset->reshaped || dataset->method == IO_BY_OFFSET) && !dataset->paired &&
           !dataset->repeated;
}

/* Whether reading a part of a chunk costs as much as reading all of it. */
static bool takes_whole_chunks(const io_dataset *dataset) {
    return dataset->info.chunked && !is_flat(dataset) &&
           (dataset->info.filters[0] || dataset->is_virtual ||
            dataset->chunk_bytes <= IO_MAX_STAGED_CHUNK);
}

size_t io_pick_overhead(const io_dataset *dataset) {
    if (dataset->composite || dataset->method == IO_BY_OFFSET) {
        return 0;
    }
    return (size_t)io_max(LIBRARY_WINDOW_BYTES,
                          takes_whole_chunks(dataset) ? dataset->chunk_bytes : 0);
}

static int64_t reach_of(io_range range) {
    return (range.count - 1) * range.step + 1;
}

static void turn_forwards(picking *p, const io_pick *logical) {
    bool reversed = p->dataset->info.array.order == IO_COLUMN_MAJOR;
    p->pick.to = logical->to;
    for (int axis = 0; axis < p->rank; axis++) {
        int from = reversed ? p->rank - 1 - axis : axis;
        io_range range = logical->of[from];
        int64_t stride = logical->strides[from];
        if (range.step < 0) {
            p->pick.to += (range.count - 1) * stride * p->size;
            range =
                (io_range){range.start + (range.count - 1) * range.step, -range.step, range.count};
            stride = -stride;
        }
        range.step = range.count > 1 ? range.step : 1;
        p->pick.of[axis] = range;
        p->pick.strides[axis] = stride;
    }
}

/* The consecutive elements that a chunk has in the flat buffer. */
static int64_t chunk_run(const io_dataset *dataset) {
    int64_t run = 1;
    for (int axis = dataset->stored.rank - 1; axis >= 0; axis--) {
        run *= io_min(dataset->chunk[axis], dataset->stored.dims[axis]);
        if (dataset->chunk[axis] < dataset->stored.dims[axis]) {
            break;
        }
    }
    return run;
}

static void plan_spans(picking *p) {
    const io_dataset *dataset = p->dataset;
    int64_t room =
        (dataset->method == IO_BY_OFFSET ? IO_WINDOW_BYTES : LIBRARY_WINDOW_BYTES) / p->size;
    int64_t gap = io_longest_gap(dataset);
    gap = dataset->chunk_bytes ? io_min(gap, chunk_run(dataset) - 1) : gap;
    bool growing = true;
    p->most = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        io_range range = p->pick.of[axis];
        int64_t pitch = p->flat[axis] * range.step;
        int64_t taken = growing && pitch - p->most <= gap ? (room - p->most) / pitch + 1 : 1;
        taken = io_min(taken, range.count);
        growing = growing && taken == range.count;
        p->cell[axis] = growing ? dataset->view[axis] : taken * range.step;
        p->most += (taken - 1) * pitch;
    }
}

static void plan_boxes(picking *p) {
    const io_info *info = &p->dataset->info;
    bool whole = takes_whole_chunks(p->dataset);
    int64_t chunk[AXFOLD_MAX_RANK];
    int64_t reach[AXFOLD_MAX_RANK];
    io_reorder(info->array.order, p->rank, info->grain, chunk);
    int64_t stride = 1; /* within a chunk, if there are any */
    p->most = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        io_range range = p->pick.of[axis];
        bool joined = (!info->chunked || range.step <= chunk[axis]) &&
                      (whole || (range.step - 1) * stride <= io_longest_gap(p->dataset));
        stride *= io_min(info->chunked ? chunk[axis] : INT64_MAX, p->dataset->view[axis]);
        reach[axis] = joined ? reach_of(range) : 1;
        p->cell[axis] = joined && whole ? chunk[axis] : 1;
        p->most *= io_min(p->cell[axis], reach[axis]);
    }
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        int64_t others = p->most / io_min(p->cell[axis], reach[axis]);
        int64_t room = LIBRARY_WINDOW_BYTES / p->size / others;
        if (reach[axis] > 1) {
            p->cell[axis] = room >= reach[axis] ? p->dataset->view[axis]
                                                : io_max(room / p->cell[axis], 1) * p->cell[axis];
        }
        p->most = others * io_min(p->cell[axis], reach[axis]);
    }
}

/* Whether the elements of a piece are consecutive both as it is read and in their place. */
static bool goes_straight(const picking *p, const int64_t *count, const int64_t *strides) {
    int64_t dense = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        if (count[axis] > 1 && (strides[axis] != dense || p->pick.strides[axis] != dense)) {
            return false;
        }
        dense *= count[axis];
    }
    return true;
}

/* The piece counts the indices of the ranges. */
static axfold_status read_piece(picking *p, const io_box *piece, axfold_error *error) {
    bool flat = is_flat(p->dataset);
    io_box around;
    int64_t strides[AXFOLD_MAX_RANK];
    char *to = p->pick.to;
    int64_t offset = 0;
    int64_t length = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        io_range range = p->pick.of[axis];
        int64_t stride = flat ? p->flat[axis] : length;
        around.start[axis] = range.start + piece->start[axis] * range.step;
        around.count[axis] = (piece->count[axis] - 1) * range.step + 1;
        strides[axis] = stride * range.step;
        offset += around.start[axis] * p->flat[axis];
        length += (around.count[axis] - 1) * stride;
        to += piece->start[axis] * p->pick.strides[axis] * p->size;
    }
    bool straight = goes_straight(p, piece->count, strides);
    if (!straight && !p->window) {
        p->window = malloc((size_t)(p->most * p->size));
        if (!p->window) {
            return IO_NO_MEMORY(error);
        }
    }
    char *into = straight ? to : p->window;
    io_box logical;
    io_reorder_box(p->dataset->info.array.order, p->rank, &around, &logical);
    axfold_status status = flat ? io_read_span(p->dataset, offset, length, into, error)
                                : io_read_bare(p->dataset, &logical, into, error);
    if (status == AXFOLD_OK && !straight) {
        io_copy_block(p->rank, piece->count, (size_t)p->size, to, p->pick.strides, into, strides);
    }
    return status;
}

static void start_piece(const picking *p, int axis, int64_t index, io_box *piece) {
    io_range range = p->pick.of[axis];
    int64_t left = p->cell[axis] - (range.start + index * range.step) % p->cell[axis];
    piece->start[axis] = index;
    piece->count[axis] = io_min(io_pieces(left, range.step), range.count - index);
}

static bool next_piece(const picking *p, io_box *piece) {
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        int64_t next = piece->start[axis] + piece->count[axis];
        bool more = next < p->pick.of[axis].count;
        start_piece(p, axis, more ? next : 0, piece);
        if (more) {
            return true;
        }
    }
    return false;
}

/* A box that goes straight to its place needs no window, and so is one piece. */
static bool is_plain_box(const picking *p) {
    int64_t count[AXFOLD_MAX_RANK];
    int64_t strides[AXFOLD_MAX_RANK];
    int64_t stride = 1;
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        count[axis] = p->pick.of[axis].count;
        strides[axis] = (is_flat(p->dataset) ? p->flat[axis] : stride) * p->pick.of[axis].step;
        stride *= count[axis];
    }
    return goes_straight(p, count, strides);
}

axfold_status io_read_pick(io_dataset *dataset, const io_pick *pick, axfold_error *error) {
    if (dataset->composite) {
        return dataset->composite->read(dataset, pick, error);
    }
    const io_array *array = &dataset->info.array;
    picking p = {dataset, array->rank, (int64_t)io_element_size(array->dtype), .window = NULL};
    turn_forwards(&p, pick);
    io_dense_strides(p.rank, dataset->view, p.flat);
    if (is_plain_box(&p)) {
        io_reorder(array->order, p.rank, array->shape, p.cell);
    } else {
        (is_flat(dataset) ? plan_spans : plan_boxes)(&p);
    }
    io_box piece = {{0}, {0}};
    for (int axis = 0; axis < p.rank; axis++) {
        start_piece(&p, axis, 0, &piece);
    }
    axfold_status status = AXFOLD_OK;
    do {
        status = read_piece(&p, &piece, error);
    } while (status == AXFOLD_OK && next_piece(&p, &piece));
    free(p.window);
    return io_blame(status, dataset->file, dataset->path, error);
}
