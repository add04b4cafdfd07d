/* Each worker reads a tile into its own buffer and runs the kernel on its own queue, so reading
 * overlaps computing. With many panels each worker takes whole ones; with few, all share the steps
 * of one panel after another. Arrays that the kernels can reach are one tile and one worker. */
#include "plugin/sweep.h"

#include "plugin/boxes.h"
#include "plugin/masked_tile.h"
#include "plugin/sweep_plan.h"

#include <stdlib.h>

enum { MOST_KEPT = 1 << 30 };

typedef struct worker {
    axf_queue *queue;
    char *staging; /* on the host: tiles on their way in, or a panel's results on their way out */
    void *tiles;   /* these two in the backend's memory, if they are needed */
    void *results;
    axf_gaps gaps;
} worker;

typedef struct sweeping {
    axfold_context *context;
    const axf_backend *table;
    axfold_device device;
    const axf_sweep *sweep;
    const axf_tiles *tiles;
    axf_panel_work work;
    void *user;

    int source_count;
    axf_source sources[AXF_MOST_OPERANDS];
    int64_t offsets[AXF_MOST_OPERANDS + 1]; /* of their tiles in a buffer, and its size */
    int64_t spare_bytes;                    /* after them, for masking; then come its marks */
    bool shared;                            /* the workers share each panel */
    axf_pool *pool;        /* NULL with one worker, whose kernels then have the threads */
    int64_t panel_outputs; /* elements in a whole panel */
    int64_t kept_bytes;    /* of the decoded chunks that the operands may keep */
    char *carry;           /* a whole panel's for each worker */
    worker *workers;
} sweeping;

struct axf_pass {
    const sweeping *job;
    const axf_panel *panel;
    int64_t number;
    bool repeated; /* the panel has had a pass before */
    axf_tile lone;
    axf_tile_work work;
    void *user;
};

/* ---- Tiles ----------------------------------------------------------------------------------- */

/* A source's own part of a box of the input. Returns its bytes. */
static int64_t own_box(const axf_source *s, const io_box *box, io_box *own) {
    const io_array *form = &s->array->form;
    for (int a = 0; a < form->rank; a++) {
        bool broadcast = form->shape[a] == 1;
        own->start[a] = broadcast ? 0 : box->start[s->first_axis + a];
        own->count[a] = broadcast ? 1 : box->count[s->first_axis + a];
    }
    return axf_product(form->rank, own->count) * axf_item_size(form->dtype);
}

/* The strides of that part as the kernels will find it. */
static void view_strides(const axf_source *s, const io_box *own, int64_t *strides) {
    const io_array *form = &s->array->form;
    int64_t dense[AXFOLD_MAX_RANK];
    axf_tile_strides(s->array, own->count, dense);
    for (int a = -s->first_axis; a < form->rank; a++) {
        bool broadcast = a < 0 || form->shape[a] == 1;
        strides[s->first_axis + a] = broadcast ? 0 : s->staged ? dense[a] : s->array->strides[a];
    }
}

static axfold_status load_tile(const struct axf_pass *pass, int part, int64_t step, axf_tile *tile,
                               axfold_error *error) {
    const sweeping *job = pass->job;
    int number = pass->panel->worker + part;
    worker *self = &job->workers[number];
    tile->part = part;
    tile->queue = self->queue;
    axf_tile_box(job->tiles, pass->number, step, &tile->box);
    AXF_TRY(job->pool ? axf_pool_check(job->pool, number, error)
                      : axf_poll_host(job->context, error));
    axf_masked_tile read = {job->sweep, &tile->box, job->source_count, .views = tile->of};
    for (int i = 0; i < job->source_count; i++) {
        const axf_source *s = &job->sources[i];
        axf_view *view = &tile->of[i];
        io_box own;
        read.elements[i] = own_box(s, &tile->box, &own) / axf_item_size(s->array->form.dtype);
        view_strides(s, &own, view->strides);
        if (s->staged) {
            view->data = self->staging + job->offsets[i];
            AXF_TRY(axf_read_tile(job->context, s->array, &own, view->data, error));
        } else {
            view->data = job->sweep->reads_nothing ? NULL : axf_box_start(s->array, &own);
        }
    }
    if (job->sweep->mask && !job->sweep->reads_nothing) {
        read.spare = self->staging + job->offsets[job->source_count];
        read.marks = (uint8_t *)read.spare + job->spare_bytes;
        axf_mask_tile(&read, &pass->panel->kept, pass->repeated ? NULL : &self->gaps);
    }
    for (int i = 0; self->tiles && i < job->source_count; i++) {
        const axf_source *s = &job->sources[i];
        if (s->staged) {
            tile->of[i].data = (char *)self->tiles + job->offsets[i];
            AXF_TRY(job->table->upload(
                self->queue, tile->of[i].data, self->staging + job->offsets[i],
                (size_t)(read.elements[i] * axf_item_size(s->array->form.dtype)), error));
        }
    }
    return AXFOLD_OK;
}

static axfold_status take_tile(void *user, int part, int64_t step, axfold_error *error) {
    struct axf_pass *pass = user;
    const sweeping *job = pass->job;
    axf_tile own;
    axf_tile *tile = job->tiles->steps == 1 ? &pass->lone : &own;
    if (tile == &own || !pass->repeated) {
        AXF_TRY(load_tile(pass, part, step, tile, error));
    }
    uint64_t elements =
        pass->repeated ? 0 : (uint64_t)axf_product(job->tiles->form.rank, tile->box.count);
    axf_begin_span(job->context, !job->pool, elements);
    axfold_status status = pass->work(pass->user, pass->panel, tile, error);
    axf_end_span(job->context, !job->pool, elements);
    return status;
}

axfold_status axf_each_tile(const axf_panel *panel, axf_tile_work work, void *user,
                            axfold_error *error) {
    struct axf_pass *pass = panel->pass;
    const sweeping *job = pass->job;
    pass->work = work;
    pass->user = user;
    axfold_status status = axf_pool_run(job->shared ? job->pool : NULL, panel->parts, panel->steps,
                                        take_tile, pass, error);
    pass->repeated = true;
    worker *leader = &job->workers[panel->worker];
    for (int part = 1; part < panel->parts; part++) {
        axf_move_gaps(&leader[part].gaps, &leader->gaps, panel->count);
    }
    return status;
}

/* ---- Panels ---------------------------------------------------------------------------------- */

static void describe_outputs(const sweeping *job, int64_t number, axf_panel *panel) {
    const axf_sweep *sweep = job->sweep;
    io_array form = sweep->input->form;
    io_box *box = &panel->outputs;
    axf_tile_box(job->tiles, number, 0, box);
    io_box own;
    int64_t strides[AXFOLD_MAX_RANK];
    own_box(&job->sources[0], box, &own);
    view_strides(&job->sources[0], &own, strides);
    axf_sort_axes(form.rank, box->count, strides, sweep->reduced, false, &panel->kept);

    for (int i = 0; i < form.rank; i++) {
        form.shape[i] = sweep->reduced[i] ? 1 : form.shape[i];
        box->count[i] = sweep->reduced[i] ? 1 : box->count[i];
    }
    panel->count = axf_product(form.rank, box->count);
    axf_row_major_strides(&form, strides);
    panel->indices.first =
        axf_map_axes(&panel->kept, strides, (axf_parts){1, false}, &panel->indices.dims);
    for (int i = 0; i < form.rank; i++) {
        panel->indices.first += box->start[i] * strides[i];
    }

    panel->results.data = job->workers[panel->worker].results;
    if (panel->results.data) {
        axf_dense_strides(&sweep->output->form, box->count, panel->results.strides);
    } else if (sweep->output) {
        panel->results.data = axf_box_start(sweep->output, box);
        memcpy(panel->results.strides, sweep->output->strides, sizeof strides);
    }
}

static axfold_status deliver(const sweeping *job, const axf_panel *panel, axfold_error *error) {
    const axf_array *output = job->sweep->output;
    const worker *leader = &job->workers[panel->worker];
    const void *results = leader->results;
    if (!axf_on_host(job->device)) {
        size_t bytes = (size_t)(panel->count * axf_item_size(output->form.dtype));
        AXF_TRY(job->table->download(leader->queue, leader->staging, results, bytes, error));
        results = leader->staging;
    }
    return axf_write_box(job->context, output, &panel->outputs, results, error);
}

static void report_gaps(const axf_sweep *sweep, const axf_panel *panel, axf_gaps *gaps) {
    sweep->mask->skipped += gaps->total;
    int64_t terms = axf_sweep_terms(sweep);
    if (gaps->total >= terms) {
        axf_note_holes(&sweep->mask->holes, &panel->outputs, &panel->kept, gaps->counts, terms);
    }
    axf_move_gaps(gaps, NULL, panel->count);
}

static axfold_status take_panel(void *user, int leader, int64_t number, axfold_error *error) {
    const sweeping *job = user;
    const axf_tiles *tiles = job->tiles;
    worker *self = &job->workers[leader];
    axf_panel panel = {.table = job->table,
                       .device = job->device,
                       .queue = self->queue,
                       .worker = leader,
                       .parts = job->shared ? tiles->workers : 1,
                       .steps = tiles->steps,
                       .gaps = &self->gaps};
    struct axf_pass pass = {.job = job, .panel = &panel, .number = number};
    panel.pass = &pass;
    describe_outputs(job, number, &panel);
    if (job->carry) {
        panel.carry = job->carry + leader * job->panel_outputs * job->sweep->carry_bytes;
    }
    /* What the tiles leave of the budget, and at least as much as one worker has. */
    int64_t spare = axf_tile_budget(job->context, job->device) -
                    tiles->workers * tiles->worker_bytes - job->kept_bytes;
    panel.spare_bytes = axf_max(job->shared ? spare : spare / tiles->workers, tiles->worker_bytes);

    AXF_TRY(job->work(job->user, &panel, error));
    if (self->gaps.total > 0) {
        report_gaps(job->sweep, &panel, &self->gaps);
    }
    return self->results ? deliver(job, &panel, error) : AXFOLD_OK;
}

/* ---- The whole ------------------------------------------------------------------------------- */

/* Returns what masking adds to the tiles on the host. */
static int64_t measure_buffers(sweeping *job) {
    const axf_tiles *tiles = job->tiles;
    io_box whole = {0};
    job->panel_outputs = 1;
    for (int i = 0; i < tiles->form.rank; i++) {
        whole.count[i] = tiles->extent[i];
        job->panel_outputs *= tiles->reduced[i] ? 1 : tiles->extent[i];
    }
    bool masked = job->sweep->mask && !job->sweep->reads_nothing;
    int64_t elements = masked ? axf_product(tiles->form.rank, whole.count) : 0;
    for (int i = 0; i < job->source_count; i++) {
        const axf_source *s = &job->sources[i];
        io_box own;
        int64_t bytes = masked      ? elements * axf_item_size(s->array->form.dtype)
                        : s->staged ? own_box(s, &whole, &own)
                                    : 0;
        job->offsets[i + 1] = job->offsets[i] + axf_pieces(bytes, 64) * 64;
    }
    job->spare_bytes = elements * axf_spare_size(job->sweep);
    return job->spare_bytes + elements;
}

static axfold_status equip_workers(sweeping *job, axf_engine *engine, axfold_error *error) {
    const axf_sweep *sweep = job->sweep;
    const axf_tiles *tiles = job->tiles;
    const axf_backend *table = job->table;
    bool on_host = axf_on_host(job->device);
    int64_t mask_bytes = measure_buffers(job);
    int64_t tile_bytes = job->offsets[job->source_count];
    int64_t result_bytes = axf_results_are_buffered(sweep, job->device)
                               ? job->panel_outputs * axf_item_size(sweep->output->form.dtype)
                               : 0;
    int64_t staging_bytes = axf_max(tile_bytes + mask_bytes, on_host ? 0 : result_bytes);
    for (int i = 0; i < tiles->workers; i++) {
        worker *w = &job->workers[i];
        AXF_TRY(axf_worker_queue(job->context, engine, i, !job->pool, &w->queue, error));
        void *staging = NULL;
        if (staging_bytes) {
            AXF_TRY(table->staging(w->queue, (size_t)staging_bytes, &staging, error));
        }
        w->staging = staging;
        if (mask_bytes && !(w->gaps.counts = calloc((size_t)job->panel_outputs, sizeof(int64_t)))) {
            return AXF_OUT_OF_MEMORY(error);
        }
        if (tile_bytes && !on_host) {
            AXF_TRY(table->allocate(w->queue, (size_t)tile_bytes, &w->tiles, error));
        }
        if (result_bytes) {
            AXF_TRY(table->allocate(w->queue, (size_t)result_bytes, &w->results, error));
        }
    }
    if (sweep->carry_bytes && (tiles->steps != 1 || sweep->always_carries)) {
        void *carry = NULL;
        size_t bytes = (size_t)(tiles->workers * job->panel_outputs * sweep->carry_bytes);
        AXF_TRY(table->allocate(engine->queue, bytes, &carry, error));
        job->carry = carry;
    }
    return AXFOLD_OK;
}

/* Tiles cannot be whole chunks of two operands at once, and they come back to one that is
 * broadcast. Half of what they leave of the budget keeps such chunks from being decoded again. */
static void keep_chunks(sweeping *job) {
    const axf_tiles *tiles = job->tiles;
    int64_t left =
        axf_tile_budget(job->context, axf_host_memory) - tiles->workers * tiles->worker_bytes;
    int64_t each = axf_clamp(left / 4, 0, MOST_KEPT);
    for (int i = 0; job->source_count > 1 && i < job->source_count; i++) {
        const axf_array *array = job->sources[i].array;
        if (array->dataset) {
            io_keep(array->dataset, each,
                    axf_product(array->form.rank, array->form.shape) <
                        axf_product(tiles->form.rank, tiles->form.shape));
            job->kept_bytes += axf_on_host(job->device) ? each : 0;
        }
    }
}

static axfold_status run(sweeping *job, axf_engine *engine, axfold_error *error) {
    const axf_tiles *tiles = job->tiles;
    keep_chunks(job);
    AXF_TRY(equip_workers(job, engine, error));
    axf_start_progress(job->context, (uint64_t)axf_product(tiles->form.rank, tiles->form.shape));
    AXF_TRY(axf_pool_run(job->shared ? NULL : job->pool, tiles->workers, tiles->panels, take_panel,
                         job, error));
    AXF_TRY(axf_poll_host(job->context, error));
    for (int i = 0; i < job->source_count; i++) {
        AXF_TRY(axf_verify_array(job->sources[i].array, error));
    }
    return AXFOLD_OK;
}

static void free_buffer(const sweeping *job, void *buffer) {
    if (buffer) {
        job->table->free(job->device, buffer);
    }
}

axfold_status axf_run_sweep(axfold_context *context, axf_engine *engine, const axf_sweep *sweep,
                            const axf_tiles *tiles, axf_panel_work work, void *user,
                            axfold_error *error) {
    if (tiles->panels == 0) {
        return AXFOLD_OK;
    }
    bool few_panels = tiles->panels < axf_min(tiles->steps, 8L * tiles->workers);
    sweeping job = {.context = context,
                    .table = engine->table,
                    .device = engine->info.device,
                    .sweep = sweep,
                    .tiles = tiles,
                    .work = work,
                    .user = user,
                    .shared = few_panels,
                    .pool = axf_pool_for(context, tiles->workers)};
    job.source_count = axf_find_sources(sweep, job.device, job.sources);
    const axf_array *last = job.sources[job.source_count - 1].array;
    axf_warn_of_large_tiles(context, engine, last->dataset ? last : job.sources[0].array,
                            tiles->worker_bytes);
    job.workers = calloc((size_t)tiles->workers, sizeof *job.workers);
    if (!job.workers) {
        return AXF_OUT_OF_MEMORY(error);
    }

    axfold_status status = run(&job, engine, error);

    for (int i = 0; i < tiles->workers; i++) {
        free_buffer(&job, job.workers[i].tiles);
        free_buffer(&job, job.workers[i].results);
        free(job.workers[i].gaps.counts);
    }
    free_buffer(&job, job.carry);
    free(job.workers);
    return status;
}
