/* The tiles of a scan go in rounds: the workers read one each, the kernels take them in order, and
 * the workers write the results. Lines that cross tiles carry an enclosure. Their exact carry lags
 * behind until a doubt needs it, and then catches up, so no tile is read more than three times. */
#include "plugin/scan.h"

#include "plugin/axes.h"
#include "plugin/boxes.h"
#include "plugin/resident.h"

/* A worker's buffers on the host. Each is NULL if the kernels reach the array itself. */
typedef struct slot {
    char *terms;
    char *prefixes;
} slot;

typedef struct scanning {
    axf_step *step;
    const axf_scan *what;
    const axf_tiles *tiles;
    int64_t steps; /* tiles in a panel, of which lines without terms have one too */
    int64_t first; /* tile of this round */
    slot *slots;
    void *device_terms; /* in place of a slot's buffers, for kernels on a device */
    void *device_prefixes;

    axf_scanner scanner;
    axf_growing running;
    axf_growing exact;
    int64_t exact_before; /* the tile that the exact carries have reached */
} scanning;

static int64_t parts_of(const axf_scan *what) {
    return axf_is_complex(what->input->form.dtype) ? 2 : 1;
}

static axf_scan_types types_of(const axf_scan *what) {
    return axf_scan_types_of(axf_kernel_type(what->input->form.dtype),
                             axf_kernel_type(what->output->form.dtype));
}

static bool is_staged(const axf_step *step, const axf_array *array) {
    return !axf_is_within_reach(array, step->engine->info.device);
}

void axf_plan_scan(const axf_step *step, const axf_scan *what, axf_tiles *tiles) {
    const axf_array *output = what->output;
    axf_array terms = *what->input;
    terms.form.shape[what->axis] = axf_max(output->form.shape[what->axis] - what->leading_zero, 0);
    bool along[AXFOLD_MAX_RANK] = {false};
    along[what->axis] = true;

    bool reads = is_staged(step, what->input);
    bool writes = is_staged(step, output);
    axf_scan_types types = types_of(what);
    int64_t exact_words = types.method == AXF_WRAPPING ? 0 : axf_words(types.terms);
    axf_tile_request request = {.array = &terms, .reduced = along, .staged = reads || writes};
    request.element_bytes = writes ? axf_item_size(output->form.dtype) : 0;
    /* A line has a leading zero, and a flag for its doubts. The flags count only where nothing else
     * bounds a tile. */
    bool bounded = request.staged || step->engine->info.call_bytes;
    request.output_bytes = request.element_bytes + (bounded ? 0 : parts_of(what));
    request.carry_bytes = exact_words * 8 * parts_of(what);
    /* Only the calling thread may move boxes on a device. */
    bool threaded = request.staged && (!reads || axf_on_host(terms.device)) &&
                    (!writes || axf_on_host(output->device));
    request.workers = threaded ? (int)step->context->options.threads : 1;
    axf_plan_tiles(step->context, step->engine, &request, tiles);
}

/* A tile's terms, and the outputs that they give. */
static void find_boxes(const scanning *s, int64_t tile, io_box *terms, io_box *prefixes) {
    int axis = s->what->axis;
    axf_tile_box(s->tiles, tile / s->steps, tile % s->steps, terms);
    terms->count[axis] = s->tiles->steps ? terms->count[axis] : 0;
    *prefixes = *terms;
    (terms->start[axis] ? prefixes->start : prefixes->count)[axis] += s->what->leading_zero;
}

static size_t box_bytes(const axf_array *array, const io_box *box) {
    return (size_t)(axf_product(array->form.rank, box->count) * axf_item_size(array->form.dtype));
}

static axfold_status read_tile(const scanning *s, int64_t tile, const slot *into,
                               axfold_error *error) {
    io_box terms;
    io_box prefixes;
    find_boxes(s, tile, &terms, &prefixes);
    return into->terms ? axf_read_box(s->step->context, s->what->input, &terms, into->terms, error)
                       : AXFOLD_OK;
}

static axfold_status read_task(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    const scanning *s = user;
    return read_tile(s, s->first + task, &s->slots[task], error);
}

static axfold_status write_task(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    const scanning *s = user;
    io_box terms;
    io_box prefixes;
    find_boxes(s, s->first + task, &terms, &prefixes);
    return axf_write_box(s->step->context, s->what->output, &prefixes, s->slots[task].prefixes,
                         error);
}

/* Where the kernels find a box: in a dense buffer if there is one, and else in its array. */
static char *locate(const axf_array *array, const io_box *box, char *buffer, int64_t *strides) {
    if (buffer) {
        axf_dense_strides(&array->form, box->count, strides);
        return buffer;
    }
    memcpy(strides, array->strides, sizeof array->strides);
    return array->data ? axf_box_start(array, box) : NULL;
}

/* Returns the offset of the first line's element `skip`. */
static int64_t map_lines(const axf_scan *what, const axf_axes *lines, const int64_t *strides,
                         int64_t skip, axf_line_map *map) {
    axf_parts parts = {parts_of(what), true};
    map->step = strides[what->axis] * parts.scale;
    return axf_map_axes(lines, strides, parts, &map->lines) + skip * map->step;
}

/* Sends a tile that is in the slot to the kernels. Lines are numbered in the order of the input's
 * memory, alike in every tile of a panel. */
static axfold_status present_tile(const scanning *s, int64_t tile, const slot *from,
                                  axf_scan_job *job) {
    const axf_scan *what = s->what;
    io_box terms;
    io_box prefixes;
    find_boxes(s, tile, &terms, &prefixes);
    *job = (axf_scan_job){.types = types_of(what), .length = terms.count[what->axis]};
    job->leading_zero = prefixes.count[what->axis] > job->length;

    int64_t strides[AXFOLD_MAX_RANK];
    const char *source =
        locate(what->input, &terms, s->device_terms ? s->device_terms : from->terms, strides);
    axf_axes lines;
    axf_sort_axes(what->input->form.rank, terms.count, strides, s->tiles->reduced, false, &lines);
    job->lines = axf_product(lines.count, lines.extent) * parts_of(what);
    int64_t first = map_lines(what, &lines, strides, 0, &job->from);
    job->source = job->length ? axf_element(job->types.terms, source, first) : NULL;

    char *target = locate(what->output, &prefixes,
                          s->device_prefixes ? s->device_prefixes : from->prefixes, strides);
    first = map_lines(what, &lines, strides, job->leading_zero, &job->to);
    job->target = target + first * axf_size(job->types.result);

    axf_row_major_strides(&what->output->form, strides);
    job->first_index = map_lines(what, &lines, strides, job->leading_zero, &job->index);
    for (int i = 0; i < what->output->form.rank; i++) {
        job->first_index += prefixes.start[i] * strides[i];
    }
    axf_cut_lines(s->step, job);

    const axf_engine *engine = s->step->engine;
    return s->device_terms && job->length
               ? engine->table->upload(engine->queue, s->device_terms, from->terms,
                                       box_bytes(what->input, &terms), s->step->error)
               : AXFOLD_OK;
}

static axfold_status start_carries(const scanning *s, axf_growing *table, int64_t words) {
    const axf_engine *engine = s->step->engine;
    int64_t bytes = s->tiles->panel_outputs * words * 8;
    AXF_TRY(axf_grow(s->step, table, bytes));
    return engine->table->clear(engine->queue, table->data, (size_t)bytes, s->step->error);
}

/* Brings the exact carries up to a tile, through its slot, and leaves that as it was. */
static axfold_status catch_up(scanning *s, int64_t tile, const slot *through) {
    int64_t panel_start = tile - tile % s->steps;
    if (s->exact_before <= panel_start) {
        AXF_TRY(start_carries(s, &s->exact, axf_words(types_of(s->what).terms)));
        s->exact_before = panel_start;
    }
    axf_carries carries = {s->running.data, s->exact.data};
    for (int64_t earlier = s->exact_before; s->exact_before < tile && earlier <= tile; earlier++) {
        axf_scan_job job;
        AXF_TRY(read_tile(s, earlier, through, s->step->error));
        AXF_TRY(present_tile(s, earlier, through, &job));
        if (earlier < tile) {
            AXF_TRY(axf_scan_tile_exactly(&s->scanner, &job, carries, true));
        }
    }
    s->exact_before = tile + 1;
    return AXFOLD_OK;
}

static axfold_status scan_tile(scanning *s, int64_t tile, const slot *in) {
    axf_step *step = s->step;
    axf_scan_job job;
    AXF_TRY(present_tile(s, tile, in, &job));
    if (s->steps > 1 && tile % s->steps == 0) {
        AXF_TRY(start_carries(s, &s->running, axf_running_words(job.types.method)));
    }
    bool doubted = step->context->always_exact && job.types.method != AXF_WRAPPING;
    if (!doubted) {
        AXF_TRY(axf_scan_tile(&s->scanner, &job, (axf_carries){s->running.data, NULL}, &doubted));
    }
    if (doubted) {
        AXF_TRY(s->steps > 1 ? catch_up(s, tile, in) : AXFOLD_OK);
        axf_carries carries = {s->running.data, s->exact.data};
        AXF_TRY(axf_scan_tile_exactly(&s->scanner, &job, carries, false));
    }
    step->context->progress.done++;
    if (!s->device_prefixes) {
        return AXFOLD_OK;
    }
    int64_t bytes = job.lines * (job.length + job.leading_zero) * axf_size(job.types.result);
    return step->engine->table->download(step->engine->queue, in->prefixes, s->device_prefixes,
                                         (size_t)bytes, step->error);
}

static axfold_status equip_slots(scanning *s) {
    axf_step *step = s->step;
    axf_engine *engine = step->engine;
    const axf_tiles *tiles = s->tiles;
    const axf_scan *what = s->what;
    int64_t elements = tiles->panel_outputs * (tiles->extent[what->axis] + what->leading_zero);
    size_t in = is_staged(step, what->input) ? (size_t)axf_pieces(tiles->tile_bytes, 64) * 64 : 0;
    size_t out =
        is_staged(step, what->output) ? (size_t)(elements * axf_size(types_of(what).result)) : 0;
    void *slots = NULL;
    AXF_TRY(axf_host_table(step, (size_t)tiles->workers * sizeof(slot), &slots));
    s->slots = slots;
    for (int i = 0; i < tiles->workers; i++) {
        axf_queue *queue = NULL;
        AXF_TRY(
            axf_worker_queue(step->context, engine, i, tiles->workers == 1, &queue, step->error));
        void *staging = NULL;
        if (in + out > 0) {
            AXF_TRY(engine->table->staging(queue, in + out, &staging, step->error));
        }
        s->slots[i] = (slot){in ? staging : NULL, out ? (char *)staging + in : NULL};
    }
    if (!axf_on_host(engine->info.device)) {
        AXF_TRY(in ? axf_kernel_table(step, in, &s->device_terms) : AXFOLD_OK);
        AXF_TRY(out ? axf_kernel_table(step, out, &s->device_prefixes) : AXFOLD_OK);
    }
    return AXFOLD_OK;
}

axfold_status axf_run_scan(axf_step *step, const axf_scan *what, const axf_tiles *tiles,
                           axf_scanned *outcome) {
    *outcome = (axf_scanned){.overflow = AXF_NO_OVERFLOW};
    if (axf_array_bytes(&what->output->form) == 0) {
        return AXFOLD_OK;
    }
    axfold_context *context = step->context;
    scanning s = {step, what, tiles, axf_max(tiles->steps, 1),
                  .scanner = {.step = step, .outcome = *outcome}};
    axf_warn_of_large_tiles(context, step->engine, what->input, tiles->worker_bytes);
    AXF_TRY(equip_slots(&s));
    axf_pool *pool = axf_pool_for(context, tiles->workers);
    int64_t count = tiles->panels * s.steps;
    axf_start_progress(context, (uint64_t)count);
    for (; s.first < count; s.first += tiles->workers) {
        int64_t round = axf_min(tiles->workers, count - s.first);
        AXF_TRY(axf_pool_run(pool, tiles->workers, round, read_task, &s, step->error));
        for (int64_t i = 0; i < round; i++) {
            AXF_TRY(scan_tile(&s, s.first + i, &s.slots[i]));
        }
        if (s.slots[0].prefixes) {
            AXF_TRY(axf_pool_run(pool, tiles->workers, round, write_task, &s, step->error));
        }
    }
    *outcome = s.scanner.outcome;
    AXF_TRY(axf_poll_host(context, step->error));
    return axf_verify_array(what->input, step->error);
}
