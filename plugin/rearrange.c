/* Each worker reads a tile, reorders it, and writes it. Tiles are shaped for long runs on both
 * sides, and follow each other in the order of the target, whose pages so fill up early. */
#include "plugin/rearrange.h"

#include "backends/common/tile_shape.h"
#include "plugin/axes.h"
#include "plugin/boxes.h"
#include "plugin/permute.h"
#include "plugin/tiles.h"

#include <stdlib.h>

enum {
    /* The bytes of a run beyond which a longer one gains little. */
    FILE_RUN = 256 << 10,
    MEMORY_RUN = 2 << 10,
    CACHE_RUN = 512,
    /* Runs are only the square root of a tile, so fewer workers with this much beat more. */
    USEFUL_TILE = 8 << 20,
    LARGEST_TILE = 128 << 20,
    /* Whatever the budget: less saves next to no memory, and costs a great deal of time. */
    LEAST_TILE = 64 << 10,
    /* Writes shorter than this cost more than another pass over the data. */
    SHORT_WRITE = 2 << 10
};

/* One of the two arrays. */
typedef struct side {
    /* What boxes are moved through. Unless it is a dataset, its axes are sorted as its memory has
     * them, so that a box is dense in the same order. */
    axf_array stored;
    int axis[AXFOLD_MAX_RANK]; /* for each of those, which one it is of the copy */
    const axf_array *array;
    bool staged;
} side;

typedef struct worker {
    axf_queue *queue;
    char *staging[AXF_SIDES]; /* on the host */
    void *held[AXF_SIDES];    /* on the device, if there is one */
} worker;

typedef struct moving {
    axfold_context *context;
    axf_engine *engine;
    side sides[AXF_SIDES];
    axf_shaping shaping;
    int64_t size; /* of an element */

    int64_t tile[AXF_MAX_DIMS];
    int64_t slab[AXF_MAX_DIMS]; /* the part of a tile that is reordered and written at once */
    int64_t buffer_bytes[AXF_SIDES];
    int64_t worker_bytes;
    int64_t tiles;
    int worker_count;
    worker *workers;
} moving;

/* ---- Planning -------------------------------------------------------------------------------- */

static void take_side(moving *m, int which, const axf_array *array) {
    side *s = &m->sides[which];
    int rank = array->form.rank;
    int *order = m->shaping.order[which];
    *s = (side){*array, {0}, array, !axf_is_within_reach(array, m->engine->info.device)};
    axf_order_by_stride(rank, array->strides, order);
    for (int k = 0; k < rank; k++) {
        if (array->dataset) {
            order[k] = axf_axis_by_speed(&array->form, k);
            s->axis[k] = k;
        } else {
            s->axis[k] = order[k];
            s->stored.form.order = IO_COLUMN_MAJOR;
            s->stored.form.shape[k] = array->form.shape[order[k]];
            s->stored.strides[k] = array->strides[order[k]];
        }
    }
    bool in_file = array->spilled || array->dataset;
    m->shaping.wanted[which] = (in_file ? FILE_RUN : MEMORY_RUN) / m->size;
}

static int64_t count_boxes(int rank, const int64_t *whole, const int64_t *part) {
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        count *= axf_pieces(whole[i], part[i]);
    }
    return count;
}

/* In elements. */
static int64_t written_run(const moving *m) {
    int open = 0;
    return axf_tile_run(&m->shaping, AXF_WRITE_SIDE, m->tile, &open);
}

/* On the host a slab stays in the cache, and leaves nearly all of a worker's memory to the tile. */
static int64_t shape_slab(moving *m, int64_t bytes) {
    axf_shaping within = m->shaping;
    for (int i = 0; i < within.rank; i++) {
        within.extent[i] = m->tile[i];
        m->slab[i] = 1;
    }
    within.wanted[AXF_READ_SIDE] = CACHE_RUN / m->size;
    within.wanted[AXF_WRITE_SIDE] = axf_min(written_run(m), FILE_RUN / m->size);
    within.least = within.most = axf_max(bytes / m->size, 1);
    return axf_shape_tile(&within, m->slab);
}

/* Gives the tile its grain, so that no chunk is decoded twice. Returns what reading it takes. */
static int64_t respect_chunks(moving *m) {
    const io_dataset *dataset = m->sides[AXF_READ_SIDE].array->dataset;
    const io_info *info = dataset ? io_describe(dataset) : NULL;
    axf_shaping *s = &m->shaping;
    for (int i = 0; i < s->rank; i++) {
        m->tile[i] = info && !info->sequential ? axf_max(info->grain[i], 1) : 1;
    }
    if (info && info->sequential) {
        s->wanted[AXF_READ_SIDE] = INT64_MAX;
        s->wanted[AXF_WRITE_SIDE] = 1;
    } else if (info && info->chunked) {
        s->wanted[AXF_READ_SIDE] = MEMORY_RUN / m->size;
    }
    return info ? (int64_t)info->read_overhead : 0;
}

static void plan(axf_step *step, const axf_array *from, const axf_array *to, moving *m) {
    const axfold_context *context = step->context;
    *m = (moving){step->context, step->engine, .size = axf_item_size(from->form.dtype)};
    axf_shaping *s = &m->shaping;
    s->rank = from->form.rank;
    memcpy(s->extent, from->form.shape, sizeof from->form.shape);
    take_side(m, AXF_READ_SIDE, from);
    take_side(m, AXF_WRITE_SIDE, to);
    int64_t overhead = respect_chunks(m);

    bool reads = m->sides[AXF_READ_SIDE].staged;
    bool writes = m->sides[AXF_WRITE_SIDE].staged;
    bool on_host = axf_on_host(m->engine->info.device);
    bool in_slabs = reads && writes && on_host;
    /* Only the calling thread may move boxes on a device. */
    bool threaded = (reads || writes) && (!reads || axf_on_host(from->device)) &&
                    (!writes || axf_on_host(to->device));
    int64_t workers = threaded ? context->options.threads : 1;
    workers = on_host ? workers : axf_min(workers, AXF_DEVICE_WORKERS);
    int64_t budget = axf_tile_budget(context, m->engine->info.device);

    int64_t most = m->engine->info.call_bytes ? m->engine->info.call_bytes : INT64_MAX;
    int64_t least = most;
    int64_t slab_bytes = 0;
    if (reads || writes) {
        int64_t room = axf_max(budget / workers, axf_min(budget, USEFUL_TILE + overhead));
        room = axf_max(room - overhead, LEAST_TILE);
        slab_bytes = in_slabs ? axf_min(room / 8, AXF_HOST_TILE) : 0;
        least = on_host ? AXF_HOST_TILE : AXF_DEVICE_TILE;
        most = in_slabs ? room - slab_bytes : room / (reads + writes);
        /* Every worker should have a few tiles. */
        most = axf_min(
            most, axf_clamp(axf_array_bytes(&from->form) / (4 * workers), least, LARGEST_TILE));
    }
    most = context->tile_bytes ? axf_min(most, context->tile_bytes) : most;
    s->least = least / m->size;
    s->most = most / m->size;
    int64_t tile_bytes = axf_shape_tile(s, m->tile) * m->size;
    memcpy(m->slab, m->tile, sizeof m->slab);
    slab_bytes = in_slabs ? shape_slab(m, axf_min(slab_bytes, most)) * m->size : tile_bytes;

    m->buffer_bytes[AXF_READ_SIDE] = reads ? axf_pieces(tile_bytes, 64) * 64 : 0;
    m->buffer_bytes[AXF_WRITE_SIDE] = writes ? slab_bytes : 0;
    m->worker_bytes = m->buffer_bytes[AXF_READ_SIDE] + m->buffer_bytes[AXF_WRITE_SIDE] + overhead;
    m->tiles = count_boxes(s->rank, s->extent, m->tile);
    workers = axf_min(workers, budget / axf_max(m->worker_bytes, 1));
    m->worker_count = (int)axf_max(axf_min(workers, m->tiles), 1);
}

/* ---- Moving ---------------------------------------------------------------------------------- */

/* One of the boxes of these extents that make up another. */
static void find_box(const moving *m, const io_box *whole, const int64_t *extents, int64_t number,
                     io_box *box) {
    for (int k = 0; k < m->shaping.rank; k++) {
        int axis = m->shaping.order[AXF_WRITE_SIDE][k];
        int64_t pieces = axf_pieces(whole->count[axis], extents[axis]);
        int64_t offset = number % pieces * extents[axis];
        box->start[axis] = whole->start[axis] + offset;
        box->count[axis] = axf_min(extents[axis], whole->count[axis] - offset);
        number /= pieces;
    }
}

/* A box as the kernel finds it: in the array itself, or in a buffer that holds `around`. */
static char *view_box(const moving *m, const worker *self, int which, const io_box *around,
                      const io_box *box, int64_t *strides) {
    const side *s = &m->sides[which];
    if (!s->staged) {
        memcpy(strides, s->array->strides, sizeof s->array->strides);
        return axf_box_start(s->array, box);
    }
    char *start = self->held[which] ? self->held[which] : self->staging[which];
    int64_t stride = 1;
    for (int k = 0; k < m->shaping.rank; k++) {
        int axis = m->shaping.order[which][k];
        strides[axis] = stride;
        start += (box->start[axis] - around->start[axis]) * stride * m->size;
        stride *= around->count[axis];
    }
    return start;
}

/* Between a staged array and the worker's buffer for it. */
static axfold_status transfer(const moving *m, const worker *self, int which, const io_box *box,
                              axfold_error *error) {
    const side *s = &m->sides[which];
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
    const moving *m = user;
    const worker *self = &m->workers[number];
    const io_array *form = &m->sides[AXF_READ_SIDE].array->form;
    axfold_context *context = m->context;
    bool alone = m->worker_count == 1;
    io_box whole = {0};
    memcpy(whole.count, form->shape, sizeof whole.count);
    io_box tile = {0};
    find_box(m, &whole, m->tile, task, &tile);
    AXF_TRY(transfer(m, self, AXF_READ_SIDE, &tile, error));
    for (int64_t i = 0; i < count_boxes(form->rank, tile.count, m->slab); i++) {
        AXF_TRY(alone ? axf_poll_host(context, error)
                      : axf_pool_check(context->pool, number, error));
        io_box slab = {0};
        find_box(m, &tile, m->slab, i, &slab);
        int64_t from[AXFOLD_MAX_RANK];
        int64_t to[AXFOLD_MAX_RANK];
        const char *source = view_box(m, self, AXF_READ_SIDE, &tile, &slab, from);
        char *target = view_box(m, self, AXF_WRITE_SIDE, &slab, &slab, to);
        axf_copy copy;
        axf_plan_copy(form->rank, slab.count, form->dtype, source, from, target, to, &copy);
        uint64_t elements = (uint64_t)axf_product(form->rank, slab.count);
        /* A kernel that has the threads reports its own progress. */
        if (alone) {
            context->progress.span = elements;
        }
        axfold_status status = axf_run_permute(
            m->engine->table, self->queue, alone ? (int)context->options.threads : 1, &copy, error);
        if (alone) {
            context->progress.span = 0;
        }
        context->progress.done += elements;
        AXF_TRY(status);
        AXF_TRY(transfer(m, self, AXF_WRITE_SIDE, &slab, error));
    }
    return AXFOLD_OK;
}

static axfold_status equip(const moving *m, worker *w, axfold_error *error) {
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

static axfold_status move_tiles(moving *m, axfold_error *error) {
    axf_pool *pool = m->worker_count > 1 ? m->context->pool : NULL;
    AXF_TRY(pool ? axf_open_workers(m->context, m->engine, m->worker_count, error) : AXFOLD_OK);
    for (int i = 0; i < m->worker_count; i++) {
        m->workers[i].queue = pool ? m->engine->workers[i] : m->engine->queue;
        AXF_TRY(equip(m, &m->workers[i], error));
    }
    AXF_TRY(axf_pool_run(pool, m->worker_count, m->tiles, move_tile, m, error));
    AXF_TRY(axf_poll_host(m->context, error));
    return axf_verify_array(m->sides[AXF_READ_SIDE].array, error);
}

static axfold_status run(moving *m, axfold_error *error) {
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

axfold_status axf_rearrange(axf_step *step, const axf_array *from, const axf_array *to,
                            int64_t *working_bytes) {
    uint64_t elements = (uint64_t)axf_product(from->form.rank, from->form.shape);
    *working_bytes = 0;
    if (elements == 0) {
        return AXFOLD_OK;
    }
    moving passes[2];
    int count = 1;
    plan(step, from, to, &passes[0]);

    /* Chunks such as whole frames can leave a tile only a few elements of each run of the target.
     * They then go to a scratch file first, from which any box can be read. */
    axf_array plain = {.form = from->form};
    int64_t run_length = written_run(&passes[0]);
    if (from->dataset && to->spilled && run_length * passes[0].size < SHORT_WRITE) {
        AXF_TRY(axf_create_array(step->context, step->engine, AXF_IN_SCRATCH, true, NULL, &plain,
                                 step->error));
        plan(step, &plain, to, &passes[1]);
        count += written_run(&passes[1]) >= 4 * run_length;
    }
    if (count == 2) {
        AXF_TRY(axf_create_array(step->context, step->engine, AXF_IN_SCRATCH, step->planning,
                                 &step->temporaries, &plain, step->error));
        plan(step, from, &plain, &passes[0]);
        plan(step, &plain, to, &passes[1]);
    }

    axf_start_progress(step->context, step->planning ? 0 : (uint64_t)count * elements);
    for (int i = 0; i < count; i++) {
        *working_bytes = axf_max(*working_bytes, passes[i].worker_count * passes[i].worker_bytes);
        AXF_TRY(step->planning ? AXFOLD_OK : run(&passes[i], step->error));
    }
    return AXFOLD_OK;
}
