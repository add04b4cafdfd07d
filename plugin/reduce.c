/* Each worker reads a tile into its own buffer and runs the kernel on its own queue, so reading
 * overlaps computing. With many panels each worker takes whole ones; with few, all share the steps
 * of one panel after another. An array that the kernels can reach is one tile and one worker. */
#include "plugin/reduce.h"

#include "plugin/axes.h"
#include "plugin/boxes.h"

#include <stdlib.h>

/* Fixed-point accumulators for one pass: many where a pass reads a file or must keep a device
 * busy, and otherwise what the cache holds. */
enum { MOST_EXACT_BYTES = 256 << 20, CACHED_EXACT_BYTES = 8 << 20 };

typedef struct worker {
    axf_queue *queue;
    void *staging; /* on the host: a tile on its way in, or a panel's results on their way out */
    void *tile;    /* these two in the backend's memory, if they are needed */
    void *results;
    axf_reduced outcome;
} worker;

typedef struct reducing {
    axfold_context *context;
    const axf_backend *table;
    axfold_device device;
    const axf_reduction *what;
    const axf_tiles *tiles;
    bool staged;
    bool shared;    /* the workers share each panel */
    axf_pool *pool; /* NULL with one worker, whose kernels then have the threads */
    int64_t terms;  /* of each output */
    int64_t index_strides[AXFOLD_MAX_RANK];
    double *enclosures; /* a whole panel's for each worker */
    worker *workers;
} reducing;

typedef struct panel {
    const reducing *job;
    int64_t number;
    int leader; /* the worker that settles it */
    io_box outputs;
    axf_result result;
    axf_indices indices;
    double *enclosures;

    /* The exact pass in progress, if any. */
    axf_picks picks;
    int64_t *words;
} panel;

static bool results_are_direct(const axf_reduction *what, axfold_device device) {
    return axf_is_within_reach(what->output, device);
}

void axf_plan_reduction(const axfold_context *context, const axf_engine *engine,
                        const axf_reduction *what, axf_tiles *tiles) {
    axfold_device device = engine->info.device;
    bool direct = results_are_direct(what, device);
    axf_tile_request request = {.array = what->input, .reduced = what->reduced};
    request.staged = !axf_is_within_reach(what->input, device);
    request.output_bytes = direct ? 0 : axf_item_size(what->output->form.dtype);
    /* Only the calling thread may move boxes on a device. */
    bool threaded = request.staged && axf_on_host(what->input->device) &&
                    (direct || axf_on_host(what->output->device));
    request.workers = threaded ? (int)context->options.threads : 1;
    axf_plan_tiles(context, engine, &request, tiles);
}

static axf_parts parts_of(const reducing *job, bool split) {
    return (axf_parts){axf_is_complex(job->what->input->form.dtype) ? 2 : 1, split};
}

/* The strides of a tile as the kernels will find it. */
static const int64_t *tile_strides(const reducing *job, const io_box *box, int64_t *dense) {
    if (!job->staged) {
        return job->what->input->strides;
    }
    axf_dense_strides(&job->what->input->form, box->count, dense);
    return dense;
}

/* Outputs are numbered in the order of the input's memory, alike in every tile of a panel. */
static void describe_results(panel *p) {
    const reducing *job = p->job;
    const axf_reduction *what = job->what;
    const io_array *form = &what->output->form;
    io_box *box = &p->outputs;
    axf_tile_box(job->tiles, p->number, 0, box);
    int64_t dense[AXFOLD_MAX_RANK];
    axf_axes kept;
    axf_sort_axes(form->rank, box->count, tile_strides(job, box, dense), what->reduced, false,
                  &kept);

    p->indices.first =
        axf_map_axes(&kept, job->index_strides, (axf_parts){1, false}, &p->indices.dims);
    for (int i = 0; i < form->rank; i++) {
        box->count[i] = what->reduced[i] ? 1 : box->count[i];
        p->indices.first += box->start[i] * job->index_strides[i];
    }

    char *buffer = job->workers[p->leader].results;
    axf_dense_strides(form, box->count, dense);
    axf_result *result = &p->result;
    result->type = axf_kernel_type(form->dtype);
    result->mean = what->mean;
    result->doubt_all = job->context->always_exact;
    result->outputs = axf_product(form->rank, box->count) * parts_of(job, true).scale;
    result->terms = job->terms;
    int64_t first = axf_map_axes(&kept, buffer ? dense : what->output->strides, parts_of(job, true),
                                 &result->place);
    result->data =
        (buffer ? buffer : axf_box_start(what->output, box)) + first * axf_size(result->type);
}

static axfold_status load_tile(const panel *p, int number, int64_t step, axf_terms *terms,
                               axfold_error *error) {
    const reducing *job = p->job;
    const axf_array *input = job->what->input;
    const worker *self = &job->workers[number];
    int rank = input->form.rank;
    io_box box;
    axf_tile_box(job->tiles, p->number, step, &box);
    int64_t elements = axf_product(rank, box.count);

    AXF_TRY(job->pool ? axf_pool_check(job->pool, number, error)
                      : axf_poll_host(job->context, error));
    const void *data = self->tile ? self->tile : self->staging;
    if (job->staged) {
        AXF_TRY(axf_read_box(job->context, input, &box, self->staging, error));
    } else {
        data = axf_box_start(input, &box);
        job->context->progress.span = (uint64_t)elements;
    }
    if (self->tile) {
        size_t bytes = (size_t)(elements * axf_item_size(input->form.dtype));
        AXF_TRY(job->table->upload(self->queue, self->tile, self->staging, bytes, error));
    }

    int64_t dense[AXFOLD_MAX_RANK];
    const int64_t *strides = tile_strides(job, &box, dense);
    axf_axes axes;
    axf_sort_axes(rank, box.count, strides, job->what->reduced, false, &axes);
    int64_t first = axf_map_axes(&axes, strides, parts_of(job, true), &terms->kept);
    axf_sort_axes(rank, box.count, strides, job->what->reduced, true, &axes);
    first += axf_map_axes(&axes, strides, parts_of(job, false), &terms->reduced);
    terms->type = axf_kernel_type(input->form.dtype);
    terms->data = axf_element(terms->type, data, first);
    terms->skip_nan = job->what->skip_nan && axf_is_float(terms->type);
    terms->paired = axf_is_complex(input->form.dtype);
    terms->outputs = p->result.outputs;
    terms->terms = axf_product(axes.count, axes.extent);
    return AXFOLD_OK;
}

static void count_progress(const reducing *job, const axf_terms *terms) {
    job->context->progress.done +=
        (uint64_t)(terms->outputs * terms->terms / parts_of(job, true).scale);
    if (!job->staged) {
        job->context->progress.span = 0;
    }
}

/* Adds one tile to the panel's enclosures, or during an exact pass to its accumulators. */
static axfold_status add_step(void *user, int part, int64_t step, axfold_error *error) {
    const panel *p = user;
    const reducing *job = p->job;
    axf_queue *queue = job->workers[p->leader + part].queue;
    axf_terms terms;
    AXF_TRY(load_tile(p, p->leader + part, step, &terms, error));
    if (p->words) {
        return job->table->add_exactly(queue, &terms, &p->picks, p->words, error);
    }
    double *enclosures = p->enclosures + terms.outputs * part * AXF_ENCLOSURE_FIELDS;
    AXF_TRY(job->table->enclose(queue, &terms, enclosures, error));
    count_progress(job, &terms);
    return AXFOLD_OK;
}

static axfold_status add_steps(panel *p, axfold_error *error) {
    const reducing *job = p->job;
    return axf_pool_run(job->shared ? job->pool : NULL, job->tiles->workers, job->tiles->steps,
                        add_step, p, error);
}

/* held is the panel's one tile, if it has but one, which then need not be read again. */
static axfold_status exact_pass(panel *p, const axf_terms *held, size_t bytes,
                                axfold_error *error) {
    const reducing *job = p->job;
    worker *leader = &job->workers[p->leader];
    AXF_TRY(job->table->clear(leader->queue, p->words, bytes, error));
    AXF_TRY(held ? job->table->add_exactly(leader->queue, held, &p->picks, p->words, error)
                 : add_steps(p, error));
    int64_t overflow = AXF_NO_OVERFLOW;
    AXF_TRY(job->table->settle_exactly(leader->queue, axf_kernel_type(job->what->input->form.dtype),
                                       &p->picks, p->words, &p->result, &p->indices, &overflow,
                                       error));
    leader->outcome.overflow = axf_min(leader->outcome.overflow, overflow);
    return AXFOLD_OK;
}

static axfold_status resolve_doubts(panel *p, const axf_terms *held, axf_picks doubts,
                                    axfold_error *error) {
    const reducing *job = p->job;
    const axf_tiles *tiles = job->tiles;
    worker *leader = &job->workers[p->leader];
    leader->outcome.recomputed += doubts.count;

    /* What the tiles leave of the budget, and at least as much as one worker has. */
    int64_t each = axf_words(axf_kernel_type(job->what->input->form.dtype)) * (int64_t)8;
    int64_t spare =
        axf_tile_budget(job->context, job->device) - tiles->workers * tiles->worker_bytes;
    spare = axf_max(job->shared ? spare : spare / tiles->workers, tiles->worker_bytes);
    int64_t most = held && axf_on_host(job->device) ? CACHED_EXACT_BYTES : MOST_EXACT_BYTES;
    int64_t batch = axf_clamp(axf_min(spare, most) / each, 1, doubts.count);

    void *words = NULL;
    AXF_TRY(job->table->allocate(leader->queue, (size_t)(batch * each), &words, error));
    p->words = words;
    axfold_status status = AXFOLD_OK;
    for (int64_t first = 0; first < doubts.count && status == AXFOLD_OK; first += batch) {
        p->picks = (axf_picks){doubts.list, first, axf_min(batch, doubts.count - first)};
        status = exact_pass(p, held, (size_t)(p->picks.count * each), error);
    }
    job->table->free(job->device, words);
    return status;
}

static axfold_status deliver(const panel *p, axfold_error *error) {
    const reducing *job = p->job;
    const worker *leader = &job->workers[p->leader];
    const void *results = leader->results;
    if (!axf_on_host(job->device)) {
        size_t bytes = (size_t)(p->result.outputs * axf_size(p->result.type));
        AXF_TRY(job->table->download(leader->queue, leader->staging, results, bytes, error));
        results = leader->staging;
    }
    return axf_write_box(job->context, job->what->output, &p->outputs, results, error);
}

static axfold_status reduce_panel(void *user, int leader, int64_t number, axfold_error *error) {
    const reducing *job = user;
    const axf_tiles *tiles = job->tiles;
    worker *self = &job->workers[leader];
    panel p = {.job = job, .number = number, .leader = leader};
    describe_results(&p);

    axf_terms terms;
    axf_doubts doubts;
    if (tiles->steps == 1) {
        AXF_TRY(load_tile(&p, leader, 0, &terms, error));
        AXF_TRY(job->table->sum(self->queue, &terms, &p.result, &doubts, error));
        count_progress(job, &terms);
    } else {
        int parts = job->shared ? tiles->workers : 1;
        size_t bytes = (size_t)(parts * p.result.outputs) * sizeof(axf_enclosure);
        p.enclosures = job->enclosures + tiles->panel_outputs * leader * AXF_ENCLOSURE_FIELDS;
        AXF_TRY(job->table->clear(self->queue, p.enclosures, bytes, error));
        AXF_TRY(add_steps(&p, error));
        AXF_TRY(job->table->settle(self->queue, p.enclosures, parts, &p.result, &doubts, error));
    }
    self->outcome.skipped += doubts.skipped;
    if (doubts.picks.count > 0) {
        AXF_TRY(resolve_doubts(&p, tiles->steps == 1 ? &terms : NULL, doubts.picks, error));
    }
    return self->results ? deliver(&p, error) : AXFOLD_OK;
}

static axfold_status equip_workers(reducing *job, axf_engine *engine, axfold_error *error) {
    const axf_tiles *tiles = job->tiles;
    const axf_backend *table = job->table;
    bool on_host = axf_on_host(job->device);
    int64_t tile_bytes = job->staged ? tiles->tile_bytes : 0;
    int64_t result_bytes =
        results_are_direct(job->what, job->device)
            ? 0
            : tiles->panel_outputs * axf_size(axf_kernel_type(job->what->output->form.dtype));
    int64_t staging_bytes = axf_max(tile_bytes, on_host ? 0 : result_bytes);
    if (job->pool) {
        AXF_TRY(axf_open_workers(job->context, engine, tiles->workers, error));
    }
    for (int i = 0; i < tiles->workers; i++) {
        worker *w = &job->workers[i];
        w->queue = job->pool ? engine->workers[i] : engine->queue;
        if (staging_bytes) {
            AXF_TRY(table->staging(w->queue, (size_t)staging_bytes, &w->staging, error));
        }
        if (tile_bytes && !on_host) {
            AXF_TRY(table->allocate(w->queue, (size_t)tile_bytes, &w->tile, error));
        }
        if (result_bytes) {
            AXF_TRY(table->allocate(w->queue, (size_t)result_bytes, &w->results, error));
        }
    }
    if (tiles->steps != 1) {
        void *enclosures = NULL;
        size_t bytes = (size_t)(tiles->workers * tiles->panel_outputs) * sizeof(axf_enclosure);
        AXF_TRY(table->allocate(engine->queue, bytes, &enclosures, error));
        job->enclosures = enclosures;
    }
    return AXFOLD_OK;
}

static axfold_status run(reducing *job, axf_engine *engine, axfold_error *error) {
    const axf_tiles *tiles = job->tiles;
    const io_array *form = &job->what->input->form;
    AXF_TRY(equip_workers(job, engine, error));
    axf_start_progress(job->context, (uint64_t)axf_product(form->rank, form->shape));
    AXF_TRY(axf_pool_run(job->shared ? NULL : job->pool, tiles->workers, tiles->panels,
                         reduce_panel, job, error));
    AXF_TRY(axf_poll_host(job->context, error));
    return axf_verify_array(job->what->input, error);
}

static void free_buffer(const reducing *job, void *buffer) {
    if (buffer) {
        job->table->free(job->device, buffer);
    }
}

axfold_status axf_reduce(axfold_context *context, axf_engine *engine, const axf_reduction *what,
                         const axf_tiles *tiles, axf_reduced *outcome, axfold_error *error) {
    *outcome = (axf_reduced){.overflow = AXF_NO_OVERFLOW};
    if (tiles->panels == 0) {
        return AXFOLD_OK;
    }
    bool few_panels = tiles->panels < axf_min(tiles->steps, 8L * tiles->workers);
    reducing job = {.context = context,
                    .table = engine->table,
                    .device = engine->info.device,
                    .what = what,
                    .tiles = tiles,
                    .staged = !axf_is_within_reach(what->input, engine->info.device),
                    .shared = few_panels,
                    .pool = tiles->workers > 1 ? context->pool : NULL,
                    .terms = 1};
    axf_row_major_strides(&what->output->form, job.index_strides);
    for (int i = 0; i < what->input->form.rank; i++) {
        job.terms *= what->reduced[i] ? what->input->form.shape[i] : 1;
    }
    axf_warn_of_large_tiles(context, engine, what->input, tiles->worker_bytes);
    job.workers = calloc((size_t)tiles->workers, sizeof *job.workers);
    if (!job.workers) {
        return AXF_OUT_OF_MEMORY(error);
    }
    for (int i = 0; i < tiles->workers; i++) {
        job.workers[i].outcome = *outcome;
    }

    axfold_status status = run(&job, engine, error);

    for (int i = 0; i < tiles->workers; i++) {
        const worker *w = &job.workers[i];
        outcome->skipped += w->outcome.skipped;
        outcome->recomputed += w->outcome.recomputed;
        outcome->overflow = axf_min(outcome->overflow, w->outcome.overflow);
        free_buffer(&job, w->tile);
        free_buffer(&job, w->results);
    }
    outcome->skipped /= parts_of(&job, true).scale;
    free_buffer(&job, job.enclosures);
    free(job.workers);
    return status;
}
