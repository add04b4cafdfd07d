/* Each worker reads a tile, reorders it, and writes it. Tiles follow each other in the order of the
 * target, whose pages so fill up early. */
#include "plugin/rearrange.h"

#include "plugin/axes.h"
#include "plugin/boxes.h"
#include "plugin/passage.h"
#include "plugin/permute.h"
#include "plugin/resident.h"
#include "plugin/tiles.h"

#include <stdlib.h>

/* Writes of fewer bytes cost more than another pass over the data. */
enum { SHORT_WRITE = 2 << 10 };

typedef struct axf_mover {
    axf_queue *queue;
    char *staging[AXF_SIDES]; /* on the host */
    void *held[AXF_SIDES];    /* on the device, if there is one */
} worker;

/* False once the number is beyond the last box of that grid, which begins where `whole` does. */
static bool find_box(const axf_passage *m, const io_box *whole, const io_grid *grid, int64_t number,
                     io_box *box) {
    for (int k = 0; k < m->shaping.rank; k++) {
        int axis = m->shaping.order[AXF_WRITE_SIDE][k];
        int64_t extent = whole->count[axis];
        int64_t cells = axf_cells_in(grid[axis], extent);
        int64_t offset = axf_cell_start(grid[axis], number % cells, extent);
        box->start[axis] = whole->start[axis] + offset;
        box->count[axis] = axf_cell_start(grid[axis], number % cells + 1, extent) - offset;
        number /= cells;
    }
    return number == 0;
}

/* A box as the kernel finds it: in the array itself, or in a buffer that holds `around`. */
static char *view_box(const axf_passage *m, const worker *self, int which, const io_box *around,
                      const io_box *box, int64_t *strides) {
    const axf_side *s = &m->sides[which];
    if (!s->staged) {
        memcpy(strides, s->array->strides, sizeof s->array->strides);
        return axf_box_start(s->array, box);
    }
    char *start = self->held[which] ? self->held[which] : self->staging[which];
    int64_t stride = 1;
    for (int k = 0; k < m->shaping.rank; k++) {
        int axis = s->axis[axf_axis_by_speed(&s->stored.form, k)];
        strides[axis] = stride;
        start += (box->start[axis] - around->start[axis]) * stride * m->size;
        stride *= around->count[axis];
    }
    return start;
}

/* Between a staged array and the worker's buffer for it. */
static axfold_status transfer(const axf_passage *m, const worker *self, int which,
                              const io_box *box, axfold_error *error) {
    const axf_side *s = &m->sides[which];
    if (!s->staged) {
        return AXFOLD_OK;
    }
    io_box own = {0};
    for (int i = 0; i < m->shaping.rank; i++) {
        own.start[i] = box->start[s->axis[i]];
        own.count[i] = box->count[s->axis[i]];
    }
    const axf_backend *table = m->engine->table;
    size_t bytes = (size_t)(axf_product(m->shaping.rank, box->count) * m->size);
    char *staging = self->staging[which];
    void *held = self->held[which];
    if (which == AXF_READ_SIDE) {
        AXF_TRY(axf_read_box(m->context, &s->stored, &own, staging, error));
        return held ? table->upload(self->queue, held, staging, bytes, error) : AXFOLD_OK;
    }
    AXF_TRY(held ? table->download(self->queue, staging, held, bytes, error) : AXFOLD_OK);
    return axf_write_box(m->context, &s->stored, &own, staging, error);
}

static axfold_status move_tile(void *user, int number, int64_t task, axfold_error *error) {
    const axf_passage *m = user;
    const worker *self = &m->workers[number];
    const io_array *form = &m->sides[AXF_READ_SIDE].array->form;
    axfold_context *context = m->context;
    bool alone = m->worker_count == 1;
    io_box whole = {0};
    memcpy(whole.count, form->shape, sizeof whole.count);
    io_box tile = {0};
    find_box(m, &whole, m->grid, task, &tile);
    AXF_TRY(transfer(m, self, AXF_READ_SIDE, &tile, error));
    io_grid slabs[AXFOLD_MAX_RANK] = {{0}};
    for (int i = 0; i < form->rank; i++) {
        slabs[i] = (io_grid){m->slab[i], 1, 0};
    }
    io_box slab = {0};
    for (int64_t i = 0; find_box(m, &tile, slabs, i, &slab); i++) {
        AXF_TRY(alone ? axf_poll_host(context, error)
                      : axf_pool_check(context->pool, number, error));
        int64_t from[AXFOLD_MAX_RANK];
        int64_t to[AXFOLD_MAX_RANK];
        const char *source = view_box(m, self, AXF_READ_SIDE, &tile, &slab, from);
        char *target = view_box(m, self, AXF_WRITE_SIDE, &slab, &slab, to);
        axf_copy copy;
        axf_plan_copy(form->rank, slab.count, form->dtype, source, from, target, to, &copy);
        uint64_t elements = (uint64_t)axf_product(form->rank, slab.count);
        axf_begin_span(context, alone, elements);
        axfold_status status = axf_run_permute(
            m->engine->table, self->queue, alone ? (int)context->options.threads : 1, &copy, error);
        axf_end_span(context, alone, elements);
        AXF_TRY(status);
        AXF_TRY(transfer(m, self, AXF_WRITE_SIDE, &slab, error));
    }
    return AXFOLD_OK;
}

static axfold_status equip(const axf_passage *m, worker *w, axfold_error *error) {
    const axf_backend *table = m->engine->table;
    const int64_t *bytes = m->buffer_bytes;
    size_t both = (size_t)(bytes[AXF_READ_SIDE] + bytes[AXF_WRITE_SIDE]);
    if (both == 0) {
        return AXFOLD_OK;
    }
    void *staging = NULL;
    AXF_TRY(table->staging(w->queue, both, &staging, error));
    w->staging[AXF_READ_SIDE] = staging;
    w->staging[AXF_WRITE_SIDE] = (char *)staging + bytes[AXF_READ_SIDE];
    for (int which = 0; which < AXF_SIDES; which++) {
        if (bytes[which] && !axf_on_host(m->engine->info.device)) {
            AXF_TRY(table->allocate(w->queue, (size_t)bytes[which], &w->held[which], error));
        }
    }
    return AXFOLD_OK;
}

static axfold_status move_tiles(axf_passage *m, axfold_error *error) {
    axf_pool *pool = axf_pool_for(m->context, m->worker_count);
    for (int i = 0; i < m->worker_count; i++) {
        AXF_TRY(axf_worker_queue(m->context, m->engine, i, !pool, &m->workers[i].queue, error));
        AXF_TRY(equip(m, &m->workers[i], error));
    }
    AXF_TRY(axf_pool_run(pool, m->worker_count, m->tiles, move_tile, m, error));
    AXF_TRY(axf_poll_host(m->context, error));
    return axf_verify_array(m->sides[AXF_READ_SIDE].array, error);
}

static axfold_status run(axf_passage *m, axfold_error *error) {
    axf_warn_of_large_tiles(m->context, m->engine, m->sides[AXF_READ_SIDE].array, m->worker_bytes);
    m->workers = calloc((size_t)m->worker_count, sizeof *m->workers);
    if (!m->workers) {
        return AXF_OUT_OF_MEMORY(error);
    }
    axfold_status status = move_tiles(m, error);
    for (int i = 0; i < m->worker_count * AXF_SIDES; i++) {
        void *held = m->workers[i / AXF_SIDES].held[i % AXF_SIDES];
        if (held) {
            m->engine->table->free(m->engine->info.device, held);
        }
    }
    free(m->workers);
    return status;
}

/* The run that a pass would write to a scratch file, of which this leaves a description. */
static int64_t run_to_scratch(axf_step *step, const axf_array *from, axf_array *plain) {
    axf_passage pass;
    (void)axf_create_array(step->context, step->engine, AXF_IN_SCRATCH, true, NULL, plain, NULL);
    axf_plan_passage(step, from, plain, &pass);
    return axf_written_run(&pass);
}

/* Describes a scratch file in the dataset's own order, unless its chunks lie along the other. */
static void describe_plain(axf_step *step, const axf_array *from, axf_array *plain) {
    axf_array other = *plain = (axf_array){.form = from->form};
    other.form.order = from->form.order == IO_COLUMN_MAJOR ? IO_ROW_MAJOR : IO_COLUMN_MAJOR;
    int64_t own = run_to_scratch(step, from, plain);
    if (own * axf_item_size(from->form.dtype) < SHORT_WRITE &&
        run_to_scratch(step, from, &other) > own) {
        *plain = other;
    }
}

axfold_status axf_rearrange(axf_step *step, const axf_array *from, const axf_array *to,
                            int64_t *working_bytes) {
    uint64_t elements = (uint64_t)axf_product(from->form.rank, from->form.shape);
    *working_bytes = 0;
    if (elements == 0) {
        return AXFOLD_OK;
    }
    axf_passage passes[2];
    int count = 1;
    axf_plan_passage(step, from, to, &passes[0]);

    /* Chunks such as whole frames can leave a tile only a few elements of each run of the target.
     * They then go to a scratch file first, from which any box can be read. */
    axf_array plain = {0};
    int64_t run_length = axf_written_run(&passes[0]);
    if (from->dataset && to->spilled && run_length * passes[0].size < SHORT_WRITE) {
        describe_plain(step, from, &plain);
        axf_plan_passage(step, &plain, to, &passes[1]);
        count += axf_written_run(&passes[1]) >= 4 * run_length;
    }
    if (count == 2) {
        AXF_TRY(axf_create_array(step->context, step->engine, AXF_IN_SCRATCH, step->planning,
                                 &step->temporaries, &plain, step->error));
        axf_plan_passage(step, from, &plain, &passes[0]);
        axf_plan_passage(step, &plain, to, &passes[1]);
    }

    axf_start_progress(step->context, step->planning ? 0 : (uint64_t)count * elements);
    for (int i = 0; i < count; i++) {
        *working_bytes = axf_max(*working_bytes, passes[i].worker_count * passes[i].worker_bytes);
        AXF_TRY(step->planning ? AXFOLD_OK : run(&passes[i], step->error));
    }
    axf_free_table(step, plain.data);
    return AXFOLD_OK;
}

axfold_status axf_copy_aside(axf_step *step, const axf_array *input, io_order order,
                             axf_array *copy) {
    axf_array dense = {.form = input->form};
    dense.form.order = order;
    int64_t bytes = axf_array_bytes(&dense.form);
    axf_place place = axf_choose_place(step->context, axf_host_memory, (size_t)bytes);
    AXF_TRY(axf_create_array(step->context, step->engine, place, step->planning, &step->temporaries,
                             &dense, step->error));
    int64_t working_bytes = 0;
    AXF_TRY(axf_rearrange(step, input, &dense, &working_bytes));
    step->copied_bytes[0] += dense.spilled ? 0 : bytes;
    step->copying_bytes = axf_max(step->copying_bytes, working_bytes);
    dense.form.fill = input->form.fill;
    *copy = dense;
    return AXFOLD_OK;
}
