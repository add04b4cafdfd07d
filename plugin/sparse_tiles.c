#include "plugin/sparse_tiles.h"

#include "plugin/boxes.h"
#include "plugin/faults.h"
#include "plugin/listing.h"
#include "plugin/tiles.h"

#include <stdlib.h>

enum {
    /* Smaller buffers save next to no memory, and cost a great deal of time. */
    LEAST_ROOM = 32 << 10,
    /* Lines in a run for each thread, so that their pointers and sums stay in the cache. */
    CACHED_LINES = 1 << 15,
    /* Where a run costs launches, or a chunk that is read twice at each end. */
    MOST_LINES = 1 << 22
};

struct axf_tile_reader {
    axf_queue *queue;
    void *buffers[AXF_MEMBERS]; /* in the backend's memory, for the members beyond its reach */
    int64_t *fault;
};

static axfold_device device_of(const axf_sparse_tiles *tiles) {
    return tiles->step->engine->info.device;
}

static bool is_staged(const axf_sparse_tiles *tiles, int member) {
    return !axf_is_within_reach(&tiles->sparse->members[member], device_of(tiles));
}

static int64_t item_size(const axf_sparse_tiles *tiles, int member) {
    return axf_item_size(tiles->sparse->members[member].form.dtype);
}

/* The first of the members that have an element for each entry. */
static int first_member(const axf_sparse *sparse) {
    return sparse->format == AXF_COO ? AXF_MAJOR : AXF_MINOR;
}

static int64_t grain_of(const axf_array *array) {
    const io_info *info = array->dataset ? io_describe(array->dataset) : NULL;
    return info ? axf_max(axf_product(info->array.rank, info->grain), 1) : 1;
}

static int64_t phase_of(const axf_array *array) {
    const io_grid *grid = array->dataset ? io_describe(array->dataset)->grid : NULL;
    return grid && grid->step == 1 ? grid->phase : 0;
}

static int64_t overhead_of(const axf_array *array) {
    return array->dataset ? (int64_t)io_describe(array->dataset)->read_overhead : 0;
}

static void plan_entries(axf_sparse_tiles *tiles, int64_t budget) {
    const axfold_context *context = tiles->step->context;
    const axf_sparse *sparse = tiles->sparse;
    int64_t each = 0;
    int64_t staged = 0;
    int64_t grain = 1;
    int64_t overhead = 0;
    bool aligned = true;
    bool threaded = true; /* only the calling thread may read from a device */
    for (int i = first_member(sparse); i < AXF_MEMBERS; i++) {
        const axf_array *member = &sparse->members[i];
        int64_t own = grain_of(member);
        aligned = aligned && axf_max(own, grain) % axf_min(own, grain) == 0;
        tiles->phase = own > grain ? phase_of(member) : tiles->phase;
        grain = axf_max(own, grain);
        overhead = axf_max(overhead, overhead_of(member));
        each += item_size(tiles, i);
        staged += is_staged(tiles, i) ? item_size(tiles, i) : 0;
        threaded = threaded && (!is_staged(tiles, i) || axf_on_host(member->device));
    }
    bool on_host = axf_on_host(device_of(tiles));
    int64_t workers =
        on_host ? context->options.threads : axf_min(context->options.threads, AXF_DEVICE_WORKERS);
    int64_t bytes = on_host ? AXF_HOST_TILE : AXF_DEVICE_TILE;
    if (!staged && !axf_has_long_ranges(tiles->step)) {
        threaded = false;
        bytes = tiles->step->engine->info.call_bytes;
        bytes = bytes ? bytes : (int64_t)16 << 30;
    }
    workers = threaded ? workers : 1;

    each = axf_max(each, 1);
    /* Where the members' chunks do not line up, each end of a tile costs one read twice. */
    int64_t entries = context->tile_bytes ? context->tile_bytes / each
                                          : axf_max(bytes / each, aligned ? 0 : 4 * grain);
    if (staged) {
        entries = axf_min(entries, axf_max(budget / workers - overhead, LEAST_ROOM) / staged);
    }
    tiles->tile_entries = axf_clamp(entries / grain * grain, grain, sparse->entries);
    tiles->worker_bytes = tiles->tile_entries * staged + overhead;
    workers = axf_min(workers, budget / axf_max(tiles->worker_bytes, 1));
    tiles->workers = (int)axf_clamp(axf_pieces(sparse->entries, tiles->tile_entries), 1, workers);
}

static void plan_lines(axf_sparse_tiles *tiles, int64_t budget) {
    const axfold_context *context = tiles->step->context;
    const axf_array *pointers = &tiles->sparse->members[AXF_MAJOR];
    int64_t each = 8 + (is_staged(tiles, AXF_MAJOR) ? item_size(tiles, AXF_MAJOR) : 0);
    bool cached = axf_has_long_ranges(tiles->step) && !tiles->worker_bytes && !pointers->dataset;
    int64_t lines = context->tile_bytes ? context->tile_bytes / 8
                    : cached            ? CACHED_LINES * (int64_t)tiles->workers
                                        : MOST_LINES;
    lines = axf_min(lines, axf_max(budget, context->tile_bytes ? 0 : LEAST_ROOM) / each);
    tiles->run_lines = axf_clamp(lines, 1, axf_major_extent(tiles->sparse));
    tiles->pointer_bytes = (tiles->run_lines + 1) * each + overhead_of(pointers);
}

void axf_plan_sparse_tiles(axf_step *step, const axf_sparse *sparse, axf_sparse_tiles *tiles) {
    *tiles = (axf_sparse_tiles){.step = step, .sparse = sparse};
    int64_t eighth = axf_tile_budget(step->context, device_of(tiles)) / 8;
    plan_entries(tiles, 3 * eighth);
    if (sparse->format != AXF_COO) {
        plan_lines(tiles, eighth);
    }
}

static axfold_status allocate(const axf_sparse_tiles *tiles, int64_t bytes, void **memory) {
    const axf_engine *engine = tiles->step->engine;
    return engine->table->allocate(engine->queue, (size_t)bytes, memory, tiles->step->error);
}

static axfold_status equip(const axf_sparse_tiles *tiles, axf_tile_reader *reader) {
    for (int i = first_member(tiles->sparse); i < AXF_MEMBERS; i++) {
        if (is_staged(tiles, i)) {
            AXF_TRY(
                allocate(tiles, tiles->tile_entries * item_size(tiles, i), &reader->buffers[i]));
        }
    }
    void *fault = NULL;
    AXF_TRY(allocate(tiles, sizeof(int64_t), &fault));
    reader->fault = fault;
    const axf_engine *engine = tiles->step->engine;
    return engine->table->upload(engine->queue, fault, &(int64_t){AXF_NONE_FOUND}, sizeof(int64_t),
                                 tiles->step->error);
}

axfold_status axf_open_sparse_tiles(axf_sparse_tiles *tiles) {
    axf_step *step = tiles->step;
    axf_warn_of_large_tiles(step->context, step->engine, &tiles->sparse->members[AXF_DATA],
                            tiles->worker_bytes);
    tiles->readers = calloc((size_t)tiles->workers, sizeof *tiles->readers);
    if (!tiles->readers) {
        return AXF_OUT_OF_MEMORY(step->error);
    }
    for (int i = 0; i < tiles->workers; i++) {
        AXF_TRY(axf_worker_queue(step->context, step->engine, i, tiles->workers == 1,
                                 &tiles->readers[i].queue, step->error));
        AXF_TRY(equip(tiles, &tiles->readers[i]));
    }
    if (tiles->sparse->format == AXF_COO) {
        return AXFOLD_OK;
    }
    void *pointers = NULL;
    AXF_TRY(allocate(tiles, (tiles->run_lines + 1) * 8, &pointers));
    tiles->pointers = pointers;
    return is_staged(tiles, AXF_MAJOR)
               ? allocate(tiles, (tiles->run_lines + 1) * item_size(tiles, AXF_MAJOR),
                          &tiles->stored_pointers)
               : AXFOLD_OK;
}

static void release(const axf_sparse_tiles *tiles, void *memory) {
    if (memory) {
        tiles->step->engine->table->free(device_of(tiles), memory);
    }
}

void axf_close_sparse_tiles(axf_sparse_tiles *tiles) {
    for (int i = 0; tiles->readers && i < tiles->workers; i++) {
        for (int member = 0; member < AXF_MEMBERS; member++) {
            release(tiles, tiles->readers[i].buffers[member]);
        }
        release(tiles, tiles->readers[i].fault);
    }
    free(tiles->readers);
    release(tiles, tiles->pointers);
    release(tiles, tiles->stored_pointers);
}

/* Makes some of a member's elements addressable by the kernels, through the buffer if there is one.
 */
static axfold_status load(const axf_sparse_tiles *tiles, axf_queue *queue, int member,
                          int64_t first, int64_t count, void *buffer, axf_indexes *loaded,
                          axfold_error *error) {
    const axf_backend *table = tiles->step->engine->table;
    const axf_array *array = &tiles->sparse->members[member];
    io_box box = {{first}, {count}};
    *loaded = (axf_indexes){.data = buffer ? buffer : axf_box_start(array, &box),
                            .type = axf_kernel_type(array->form.dtype),
                            .base = tiles->sparse->base,
                            .stride = buffer ? 1 : array->strides[0]};
    if (!buffer) {
        return AXFOLD_OK;
    }
    if (axf_on_host(device_of(tiles))) {
        return axf_read_box(tiles->step->context, array, &box, buffer, error);
    }
    void *staging = NULL;
    size_t bytes = (size_t)(count * item_size(tiles, member));
    AXF_TRY(table->staging(queue, bytes, &staging, error));
    AXF_TRY(axf_read_box(tiles->step->context, array, &box, staging, error));
    return table->upload(queue, buffer, staging, bytes, error);
}

/* The entries that one pass of the workers takes. */
typedef struct stretch {
    const axf_sparse_tiles *tiles;
    axf_lines lines;
    int64_t first_line;
    int64_t begin;
    int64_t end;
    axf_tile_visitor visit;
    void *user;
    int64_t fault;
} stretch;

static axfold_status load_run(const axf_sparse_tiles *tiles, int64_t first, int64_t count,
                              stretch *run) {
    axf_step *step = tiles->step;
    axf_pointer_run_job job = {.first = first,
                               .count = count,
                               .lines = axf_major_extent(tiles->sparse),
                               .entries = tiles->sparse->entries,
                               .pointers = tiles->pointers};
    AXF_TRY(load(tiles, step->engine->queue, AXF_MAJOR, first, count + 1, tiles->stored_pointers,
                 &job.stored, step->error));
    int64_t tallies[AXF_RUN_TALLIES] = {[AXF_RUN_FAULT] = AXF_NONE_FOUND};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_pointer_run, &job, count + 1, &job.tallies, tallies,
                            AXF_RUN_TALLIES));
    if (tallies[AXF_RUN_FAULT] != AXF_NONE_FOUND) {
        return axf_report_pointer(step, tiles->sparse, tallies[AXF_RUN_FAULT]);
    }
    run->lines = (axf_lines){.count = count, .pointers = tiles->pointers};
    run->first_line = first;
    run->begin = tallies[AXF_RUN_BEGIN];
    run->end = tallies[AXF_RUN_END];
    return AXFOLD_OK;
}

/* Checks all pointers, and finds the line of an entry on the way. */
static axfold_status find_line(const axf_sparse_tiles *tiles, int64_t entry, int64_t *line) {
    int64_t lines = axf_major_extent(tiles->sparse);
    for (int64_t first = 0; tiles->pointers && first < axf_max(lines, 1);
         first += tiles->run_lines) {
        stretch run = {0};
        AXF_TRY(load_run(tiles, first, axf_min(tiles->run_lines, lines - first), &run));
        if (run.begin <= entry && entry < run.end) {
            AXF_TRY(axf_find_line(tiles->step, &run.lines, entry, line));
            *line += first;
        }
    }
    return AXFOLD_OK;
}

axfold_status axf_visit_pointers(axf_sparse_tiles *tiles) {
    return find_line(tiles, -1, &(int64_t){0});
}

static axfold_status visit_tile(void *user, int worker, int64_t task, axfold_error *error) {
    stretch *run = user;
    const axf_sparse_tiles *tiles = run->tiles;
    const axf_sparse *sparse = tiles->sparse;
    const axf_tile_reader *reader = &tiles->readers[worker];
    int64_t number = (run->begin + tiles->phase) / tiles->tile_entries + task;
    int64_t start = number * tiles->tile_entries - tiles->phase;
    int64_t first = axf_max(start, run->begin);
    int64_t count = axf_min(start + tiles->tile_entries, run->end) - first;
    if (__atomic_load_n(&run->fault, __ATOMIC_RELAXED) < first) {
        return AXFOLD_OK;
    }
    axf_indexes members[AXF_MEMBERS] = {0};
    for (int i = first_member(sparse); i < AXF_MEMBERS; i++) {
        AXF_TRY(
            load(tiles, reader->queue, i, first, count, reader->buffers[i], &members[i], error));
    }
    axf_entry_tile tile = {
        .entries = {.count = count,
                    .majors = axf_major_extent(sparse),
                    .minors = sparse->shape[sparse->format != AXF_CSC],
                    .lines = run->lines,
                    .major = members[AXF_MAJOR],
                    .minor = members[AXF_MINOR],
                    .values = members[AXF_DATA].data,
                    .type = members[AXF_DATA].type,
                    .parts = axf_is_complex(sparse->members[AXF_DATA].form.dtype) ? 2 : 1,
                    .value_stride = members[AXF_DATA].stride},
        .first_entry = first,
        .first_line = run->first_line,
        .fault = reader->fault};
    AXF_TRY(run->visit(run->user, worker, reader->queue, &tile, error));

    int64_t fault = AXF_NONE_FOUND;
    AXF_TRY(tiles->step->engine->table->download(reader->queue, &fault, reader->fault, sizeof fault,
                                                 error));
    axf_atomic_min(&run->fault, fault);
    tiles->step->context->progress.done += (uint64_t)count;
    return tiles->workers > 1 ? AXFOLD_OK : axf_poll_host(tiles->step->context, error);
}

static axfold_status visit_stretch(stretch *run) {
    const axf_sparse_tiles *tiles = run->tiles;
    axf_step *step = tiles->step;
    int64_t tasks = axf_pieces(run->end + tiles->phase, tiles->tile_entries) -
                    (run->begin + tiles->phase) / tiles->tile_entries;
    run->fault = AXF_NONE_FOUND;
    AXF_TRY(axf_pool_run(axf_pool_for(step->context, tiles->workers), tiles->workers,
                         run->begin < run->end ? tasks : 0, visit_tile, run, step->error));
    if (run->fault == AXF_NONE_FOUND) {
        return AXFOLD_OK;
    }
    int64_t line = 0;
    AXF_TRY(find_line(tiles, run->fault, &line));
    return axf_report_entry(step, tiles->sparse, run->fault, line);
}

axfold_status axf_visit_lines(axf_sparse_tiles *tiles, int64_t first, int64_t count,
                              axf_tile_visitor visit, void *user) {
    int64_t end = first + count;
    do {
        stretch run = {.tiles = tiles, .visit = visit, .user = user};
        AXF_TRY(load_run(tiles, first, axf_min(tiles->run_lines, end - first), &run));
        AXF_TRY(visit_stretch(&run));
        first += tiles->run_lines;
    } while (first < end);
    return AXFOLD_OK;
}

axfold_status axf_visit_entries(axf_sparse_tiles *tiles, axf_tile_visitor visit, void *user) {
    stretch all = {.tiles = tiles, .end = tiles->sparse->entries, .visit = visit, .user = user};
    return visit_stretch(&all);
}
