#include "plugin/boxes.h"

#include "plugin/axes.h"
#include "plugin/permute.h"
#include "plugin/tiles.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum direction { READ, WRITE } direction;

/* A strided move of this many bytes repays a kernel's setup, unless its runs are this long. */
enum { LARGE_MOVE = 16 << 10, LONG_RUN = 256 };
/* The most of a scratch file to touch at once, and the most that one page fault may map. */
enum { MAPPED_SPAN = 1 << 20, HUGE_PAGE = 2 << 20 };

char *axf_box_start(const axf_array *array, const io_box *box) {
    int64_t offset = 0;
    for (int i = 0; i < array->form.rank; i++) {
        offset += box->start[i] * array->strides[i];
    }
    return array->data + offset * axf_item_size(array->form.dtype);
}

static void plan_move(const axf_array *array, const io_box *box, direction way, void *buffer,
                      axf_copy *copy) {
    const io_array *form = &array->form;
    int64_t dense[AXFOLD_MAX_RANK];
    axf_dense_strides(form, box->count, dense);
    char *start = axf_box_start(array, box);
    if (way == READ) {
        axf_plan_copy(form->rank, box->count, form->dtype, start, array->strides, buffer, dense,
                      copy);
    } else {
        axf_plan_copy(form->rank, box->count, form->dtype, buffer, dense, start, array->strides,
                      copy);
    }
}

static bool has_unbroken_runs(const axf_copy *copy) {
    return copy->from.stride[0] == 1 && copy->to.stride[0] == 1;
}

static axfold_status move_scratch(const axf_storage *storage, direction way, const axf_copy *copy,
                                  axfold_error *error) {
    int64_t run = copy->from.extent[0];
    for (int64_t first = 0; first < copy->count; first += run) {
        const char *from = (const char *)copy->source + axf_offset(&copy->from, first) * copy->size;
        char *to = (char *)copy->target + axf_offset(&copy->to, first) * copy->size;
        off_t at = (way == READ ? from : to) - (const char *)storage->data;
        for (ssize_t done = 0; done < run * copy->size;) {
            size_t left = (size_t)(run * copy->size - done);
            ssize_t moved = way == READ
                                ? pread(storage->scratch_file, to + done, left, at + done)
                                : pwrite(storage->scratch_file, from + done, left, at + done);
            if (moved == 0 || (moved < 0 && errno != EINTR)) {
                return AXFOLD_FAIL(error, AXFOLD_NO_OUTPUT, NULL, "cannot %s a scratch file: %s",
                                   way == READ ? "read" : "write", strerror(moved ? errno : EIO));
            }
            done += moved > 0 ? moved : 0;
        }
    }
    return AXFOLD_OK;
}

/* Any thread may be here, so the kernel gets a queue of its own. */
static axfold_status move_host(const axfold_context *context, const axf_copy *copy,
                               axfold_error *error) {
    const axf_backend *cpu = axf_cpu_backend();
    if (copy->count * copy->size < LARGE_MOVE ||
        (has_unbroken_runs(copy) && copy->to.extent[0] * copy->size >= LONG_RUN)) {
        return cpu->copy(NULL, copy, error);
    }
    axf_queue_setup setup = {.device = -1, .simd = context->simd[0] ? context->simd : NULL};
    axf_queue *queue = NULL;
    axf_device_info info;
    AXF_TRY(cpu->open(&setup, &queue, &info, error));
    axfold_status status = axf_run_permute(cpu, queue, 1, copy, error);
    cpu->close(queue);
    return status;
}

/* Moves through the mapping of a scratch file, in parts whose pages then stay in the file and leave
 * the resident memory. */
static axfold_status move_mapped(const axfold_context *context, const axf_storage *storage,
                                 direction way, const axf_copy *copy, axfold_error *error) {
    const axf_dims *dims = way == READ ? &copy->from : &copy->to;
    int64_t low = (const char *)(way == READ ? copy->source : copy->target) - (char *)storage->data;
    int64_t high = low + copy->size;
    int slowest = 0;
    for (int d = 0; d < dims->rank; d++) {
        int64_t reach = (dims->extent[d] - 1) * dims->stride[d] * copy->size;
        low += axf_min(reach, 0);
        high += axf_max(reach, 0);
        if (reach &&
            (dims->extent[slowest] == 1 || llabs(dims->stride[d]) > llabs(dims->stride[slowest]))) {
            slowest = d;
        }
    }
    if (high - low <= MAPPED_SPAN) {
        AXF_TRY(move_host(context, copy, error));
        low = axf_max(low / HUGE_PAGE - 1, 0) * HUGE_PAGE;
        high = axf_min(high + HUGE_PAGE, (int64_t)storage->bytes);
        (void)madvise((char *)storage->data + low, (size_t)(high - low), MADV_DONTNEED);
        return AXFOLD_OK;
    }
    int64_t extent = dims->extent[slowest];
    int64_t each = axf_pieces(extent, axf_pieces(high - low, MAPPED_SPAN));
    axf_copy part = *copy;
    for (int64_t first = 0; first < extent; first += each) {
        part.from.extent[slowest] = part.to.extent[slowest] = axf_min(each, extent - first);
        part.count = copy->count / extent * part.to.extent[slowest];
        part.source = (const char *)copy->source + first * copy->from.stride[slowest] * copy->size;
        part.target = (char *)copy->target + first * copy->to.stride[slowest] * copy->size;
        AXF_TRY(move_mapped(context, storage, way, &part, error));
    }
    return AXFOLD_OK;
}

/* A box with gaps is packed or unpacked on the device, so that it crosses in one piece. */
static axfold_status move_device(axfold_context *context, const axf_array *array, const io_box *box,
                                 direction way, void *buffer, axf_copy *copy, axfold_error *error) {
    axf_engine *engine = NULL;
    AXF_TRY(
        axf_start_engine(context, axf_backend_of(array->device), array->device, &engine, error));
    const axf_backend *table = engine->table;
    AXF_TRY(table->follow ? table->follow(engine->queue, NULL, error) : AXFOLD_OK);
    size_t bytes = (size_t)(copy->count * copy->size);
    if (copy->from.rank == 1 && has_unbroken_runs(copy)) {
        return (way == READ ? table->download : table->upload)(engine->queue, copy->target,
                                                               copy->source, bytes, error);
    }
    void *packed = NULL;
    AXF_TRY(table->allocate(engine->queue, bytes, &packed, error));
    plan_move(array, box, way, packed, copy);
    axfold_status status =
        way == WRITE ? table->upload(engine->queue, packed, buffer, bytes, error) : AXFOLD_OK;
    if (status == AXFOLD_OK) {
        status = axf_run_permute(table, engine->queue, 1, copy, error);
    }
    if (status == AXFOLD_OK && way == READ) {
        status = table->download(engine->queue, buffer, packed, bytes, error);
    }
    table->free(array->device, packed);
    return status;
}

static axfold_status move_box(axfold_context *context, const axf_array *array, const io_box *box,
                              direction way, void *buffer, axfold_error *error) {
    if (axf_product(array->form.rank, box->count) == 0) {
        return AXFOLD_OK;
    }
    if (array->dataset) {
        return io_read(array->dataset, box, buffer, error);
    }
    axf_copy copy;
    plan_move(array, box, way, buffer, &copy);
    if (!axf_on_host(array->device)) {
        return move_device(context, array, box, way, buffer, &copy, error);
    }
    /* Short runs would take a system call each. If they lie close together, mapping them takes
     * little memory. */
    bool scattered = way == READ && copy.from.rank > 1 &&
                     copy.from.extent[0] * copy.size < LONG_RUN &&
                     llabs(copy.from.stride[1]) <= 16 * copy.from.extent[0];
    if (array->spilled && has_unbroken_runs(&copy) && !scattered) {
        return move_scratch(array->spilled, way, &copy, error);
    }
    return array->spilled ? move_mapped(context, array->spilled, way, &copy, error)
                          : move_host(context, &copy, error);
}

axfold_status axf_read_box(axfold_context *context, const axf_array *array, const io_box *box,
                           void *buffer, axfold_error *error) {
    return move_box(context, array, box, READ, buffer, error);
}

axfold_status axf_write_box(axfold_context *context, const axf_array *array, const io_box *box,
                            const void *buffer, axfold_error *error) {
    return move_box(context, array, box, WRITE, (void *)buffer, error);
}

axfold_status axf_verify_array(const axf_array *array, axfold_error *error) {
    return array->dataset ? io_verify(array->dataset, error) : AXFOLD_OK;
}

typedef struct copying {
    axfold_context *context;
    const axf_array *from;
    const axf_array *to;
    axf_tiles tiles;
    char *buffers;
    int64_t first; /* of the tiles in hand */
    bool reported;
} copying;

static axfold_status move_tile(const copying *c, direction way, int buffer, int64_t tile,
                               axfold_error *error) {
    io_box box;
    axf_tile_box(&c->tiles, tile, 0, &box);
    c->context->progress.done += c->reported && way == WRITE;
    return move_box(c->context, way == READ ? c->from : c->to, &box, way,
                    c->buffers + buffer * c->tiles.tile_bytes, error);
}

static axfold_status copy_tile(void *user, int worker, int64_t tile, axfold_error *error) {
    AXF_TRY(move_tile(user, READ, worker, tile, error));
    return move_tile(user, WRITE, worker, tile, error);
}

static axfold_status read_ahead(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    const copying *c = user;
    return move_tile(c, READ, (int)task, c->first + task, error);
}

/* Only the calling thread may move boxes on a device. */
static axfold_status copy_in_rounds(copying *c, axfold_error *error) {
    int workers = c->tiles.workers;
    for (; c->first < c->tiles.panels; c->first += workers) {
        int count = (int)axf_min(workers, c->tiles.panels - c->first);
        AXF_TRY(axf_pool_run(axf_pool_for(c->context, count), count, count, read_ahead, c, error));
        for (int i = 0; i < count; i++) {
            AXF_TRY(move_tile(c, WRITE, i, c->first + i, error));
        }
        AXF_TRY(axf_poll_host(c->context, error));
    }
    return AXFOLD_OK;
}

axfold_status axf_copy_array(axfold_context *context, const axf_engine *engine,
                             const axf_array *from, const axf_array *to, bool reported,
                             axfold_error *error) {
    static const bool none[AXFOLD_MAX_RANK];
    axf_tile_request request = {.array = from,
                                .reduced = none,
                                .workers = from->dataset ? (int)context->options.threads : 1,
                                .staged = true};
    copying c = {context, from, to, .reported = reported};
    axf_plan_tiles(context, engine, &request, &c.tiles);
    int workers = c.tiles.workers;
    void *buffers = NULL;
    AXF_TRY(engine->table->staging(engine->queue, (size_t)(workers * c.tiles.tile_bytes), &buffers,
                                   error));
    c.buffers = buffers;
    if (reported) {
        axf_start_progress(context, (uint64_t)c.tiles.panels);
    }
    if (workers > 1 && axf_on_host(to->device)) {
        AXF_TRY(axf_pool_run(context->pool, workers, c.tiles.panels, copy_tile, &c, error));
        AXF_TRY(axf_poll_host(context, error));
    } else {
        AXF_TRY(copy_in_rounds(&c, error));
    }
    return axf_verify_array(from, error);
}
