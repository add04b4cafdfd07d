#include "plugin/wide.h"

#include "plugin/boxes.h"
#include "plugin/primitives.h"

typedef struct worker {
    axf_queue *queue;
    void *staging; /* these two if tiles are staged */
    void *tile;    /* in the backend's memory */
} worker;

/* A table that the kernels and the host both use: one block if they share their memory. */
typedef struct mirror {
    void *kernels;
    void *host;
} mirror;

typedef struct summing {
    axf_step *step;
    const axf_wide *what;
    const axf_wide_plan *plan;
    axf_array input; /* with columns that run forwards */
    axf_pool *pool;  /* NULL with one worker, whose kernels then have the threads */
    worker *workers;

    /* For a window. Those of arrays are empty where the kernels reach the array itself. */
    mirror offsets;
    mirror bounds;
    mirror totals;
    mirror flags;
    int64_t *slots; /* the tally of overflows, the owners and the counts, to clear them at once */

    /* The panel in progress. */
    axf_wide_settle_job job;
    axf_wide_segments on_host; /* has the bounds only if they are in its memory */
    int64_t first_row;
    int64_t end_row;
    int64_t first_band;
    int64_t bands;
    bool counts; /* it may have counted segments */
} summing;

/* ---- Tables ---------------------------------------------------------------------------------- */

static bool kernels_are_on_host(const summing *s) {
    return axf_on_host(s->step->engine->info.device);
}

static axfold_status mirror_array(summing *s, const axf_array *array, int64_t bytes, mirror *m) {
    if (axf_is_within_reach(array, s->step->engine->info.device)) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_kernel_table(s->step, (size_t)bytes, &m->kernels));
    m->host = m->kernels;
    return kernels_are_on_host(s) ? AXFOLD_OK : axf_host_table(s->step, (size_t)bytes, &m->host);
}

static axfold_status make_tables(summing *s) {
    axf_step *step = s->step;
    const axf_wide *what = s->what;
    const axf_wide_plan *plan = s->plan;
    AXF_TRY(mirror_array(s, what->totals, plan->window * what->totals->form.shape[1], &s->totals));
    AXF_TRY(mirror_array(s, what->flags, plan->window, &s->flags));
    if (what->offsets) {
        int64_t size = axf_item_size(what->offsets->form.dtype);
        size_t bytes = (size_t)(plan->window + 1) * sizeof(int64_t);
        AXF_TRY(mirror_array(s, what->offsets, (plan->window + 1) * size, &s->offsets));
        AXF_TRY(plan->converted ? axf_kernel_table(step, bytes, &s->bounds.kernels) : AXFOLD_OK);
        if (plan->bands > 1 && !kernels_are_on_host(s)) {
            AXF_TRY(axf_host_table(step, bytes, &s->bounds.host));
        }
    }
    if (plan->pieces > 1) {
        void *notes = NULL;
        size_t bytes = (size_t)(plan->window * plan->pieces) * sizeof(axf_wide_note);
        AXF_TRY(axf_kernel_table(step, bytes, &notes));
        s->job.notes = notes;
    }
    return axf_kernel_integers(step, 1 + plan->slots * (1 + s->job.segments.width), &s->slots);
}

static axfold_status equip_workers(summing *s) {
    axf_step *step = s->step;
    axf_engine *engine = step->engine;
    const axf_tiles *tiles = &s->plan->tiles;
    void *workers = NULL;
    AXF_TRY(axf_host_table(step, (size_t)tiles->workers * sizeof(worker), &workers));
    s->workers = workers;
    s->pool = axf_pool_for(step->context, tiles->workers);
    for (int i = 0; i < tiles->workers; i++) {
        worker *w = &s->workers[i];
        *w = (worker){0};
        AXF_TRY(axf_worker_queue(step->context, engine, i, !s->pool, &w->queue, step->error));
        if (s->plan->staged) {
            size_t bytes = (size_t)tiles->tile_bytes;
            AXF_TRY(engine->table->staging(w->queue, bytes, &w->staging, step->error));
            w->tile = w->staging;
            AXF_TRY(kernels_are_on_host(s) ? AXFOLD_OK : axf_kernel_table(step, bytes, &w->tile));
        }
    }
    return AXFOLD_OK;
}

/* ---- Tiles ----------------------------------------------------------------------------------- */

static axfold_status settle(const summing *s, axf_queue *queue, axf_wide_settle_job *job,
                            axfold_error *error) {
    int64_t items = axf_spread_settle(s->step, job);
    for (int pass = job->pieces > 1 ? 0 : 1; pass < 2 && items > 0; pass++) {
        job->noting = pass == 0;
        AXF_TRY(s->step->engine->table->run(queue, AXF_KERNEL_wide_settle, job, items, error));
    }
    return AXFOLD_OK;
}

static axfold_status load_tile(const summing *s, const worker *self, const io_box *box,
                               axf_wide_tile *tile, axfold_error *error) {
    const axf_array *input = &s->input;
    int64_t strides[] = {input->strides[0], input->strides[1]};
    size_t bytes = (size_t)(box->count[0] * box->count[1]);
    const void *data = self->tile;
    if (s->plan->staged) {
        axf_tile_strides(input, box->count, strides);
        AXF_TRY(bytes == 0 ? AXFOLD_OK
                           : axf_read_tile(s->step->context, input, box, self->staging, error));
        if (self->tile != self->staging && bytes > 0) {
            const axf_backend *table = s->step->engine->table;
            AXF_TRY(table->upload(self->queue, self->tile, self->staging, bytes, error));
        }
    } else if (bytes > 0) {
        data = axf_box_start(input, box);
    }
    *tile = (axf_wide_tile){.data = data,
                            .first_row = box->start[0],
                            .end_row = box->start[0] + box->count[0],
                            .first_column = box->start[1],
                            .columns = box->count[1],
                            .row_stride = strides[0],
                            .column_stride = box->count[1] > 1 ? strides[1] : 1};
    return AXFOLD_OK;
}

static int64_t tiles_in_band(const summing *s) {
    return axf_cells_in(s->plan->tiles.grid[1], s->job.segments.width);
}

static axfold_status sum_tile(const summing *s, const worker *self, const axf_wide_tile *tile,
                              axfold_error *error) {
    if (s->counts && tile->first_row < tile->end_row) {
        axf_wide_count_job job = {.segments = s->job.segments, .tile = *tile};
        int64_t items = axf_spread_count(s->step, &job);
        AXF_TRY(
            s->step->engine->table->run(self->queue, AXF_KERNEL_wide_count, &job, items, error));
    }
    if (!s->plan->long_rows) {
        return AXFOLD_OK;
    }
    axf_wide_settle_job job = s->job;
    job.tile = *tile;
    job.first = tile->first_row > s->first_row ? axf_wide_started(&s->on_host, tile->first_row) : 0;
    job.entries = tile->end_row < s->end_row ? axf_wide_started(&s->on_host, tile->end_row)
                                             : job.segments.count;
    job.entries -= job.first;
    return settle(s, self->queue, &job, error);
}

static axfold_status take_tile(void *user, int number, int64_t task, axfold_error *error) {
    const summing *s = user;
    axfold_context *context = s->step->context;
    const axf_tiles *tiles = &s->plan->tiles;
    const int64_t *shape = tiles->form.shape;
    bool by_rows = tiles->form.order != IO_COLUMN_MAJOR || tiles->stacked;
    int64_t band = s->first_band + (by_rows ? task / tiles_in_band(s) : task % s->bands);
    int64_t across = by_rows ? task % tiles_in_band(s) : task / s->bands;
    io_box box = {{axf_max(axf_cell_start(tiles->grid[0], band, shape[0]), s->first_row),
                   axf_cell_start(tiles->grid[1], across, shape[1])},
                  {0}};
    box.count[0] = axf_cell_start(tiles->grid[0], band + 1, s->end_row) - box.start[0];
    box.count[1] = axf_cell_start(tiles->grid[1], across + 1, shape[1]) - box.start[1];
    uint64_t elements = (uint64_t)(box.count[0] * box.count[1]);

    axf_wide_tile tile;
    AXF_TRY(load_tile(s, &s->workers[number], &box, &tile, error));
    axf_begin_span(context, !s->pool, elements);
    axfold_status status = sum_tile(s, &s->workers[number], &tile, error);
    axf_end_span(context, !s->pool, elements);
    return status != AXFOLD_OK || s->pool ? status : axf_poll_host(context, error);
}

/* ---- Panels ---------------------------------------------------------------------------------- */

static axfold_status fetch_bound(summing *s, int64_t number, int64_t *row) {
    const int64_t *bounds = s->job.segments.bounds;
    if (bounds && !s->on_host.bounds) {
        return axf_fetch(s->step, row, bounds + number, sizeof *row);
    }
    *row = axf_wide_bound(&s->on_host, number);
    return AXFOLD_OK;
}

/* Cuts the panel, which starts at a segment, down to what the slots serve. */
static axfold_status bound_panel(summing *s, int64_t first, int64_t *slots) {
    axf_wide_segments *segments = &s->job.segments;
    s->first_row = s->end_row;
    for (;; segments->count /= 2) {
        s->end_row = segments->rows;
        if (first + segments->count < s->what->totals->form.shape[0]) {
            AXF_TRY(fetch_bound(s, segments->count, &s->end_row));
        }
        int64_t last_row = axf_max(s->end_row - 1, s->first_row);
        *slots = s->counts ? segments->count : 0;
        if (s->counts && segments->long_rows) {
            segments->first_cell = axf_wide_cell(segments, s->first_row);
            *slots = axf_min(*slots, axf_wide_cell(segments, last_row) - segments->first_cell + 1);
        }
        if (*slots <= s->plan->slots) {
            segments->by_cells = *slots < segments->count;
            s->on_host.count = segments->count;
            s->first_band = axf_wide_band(segments, s->first_row);
            s->bands = axf_wide_band(segments, last_row) - s->first_band + 1;
            return AXFOLD_OK;
        }
    }
}

static void aim_totals(summing *s, const io_box *box) {
    const axf_array *array = s->what->totals;
    axf_wide_totals *totals = &s->job.totals;
    int64_t strides[] = {array->strides[0], array->strides[1]};
    uint8_t *data = s->totals.kernels;
    if (data) {
        axf_dense_strides(&array->form, box->count, strides);
    } else {
        data = (uint8_t *)axf_box_start(array, box);
    }
    totals->width = box->count[1];
    totals->low = data + (s->what->big_endian ? (totals->width - 1) * strides[1] : 0);
    totals->stride = strides[0];
    totals->step = s->what->big_endian ? -strides[1] : strides[1];
    totals->flags = s->flags.kernels ? s->flags.kernels : axf_box_start(s->what->flags, box);
    totals->overflow = s->what->wraps ? NULL : s->slots;
}

static axfold_status deliver(summing *s, const mirror *m, const axf_array *array,
                             const io_box *box) {
    if (m->host != m->kernels) {
        size_t bytes = (size_t)axf_product(array->form.rank, box->count);
        AXF_TRY(axf_fetch(s->step, m->host, m->kernels, bytes));
    }
    return m->host ? axf_write_box(s->step->context, array, box, m->host, s->step->error)
                   : AXFOLD_OK;
}

static axfold_status sum_panel(summing *s, int64_t first, int64_t *overflow) {
    axf_step *step = s->step;
    const axf_engine *engine = step->engine;
    axf_wide_segments *segments = &s->job.segments;
    int64_t slots = 0;
    AXF_TRY(bound_panel(s, first, &slots));
    io_box box = {{first, 0}, {segments->count, s->what->totals->form.shape[1]}};
    aim_totals(s, &box);
    segments->owners = segments->long_rows ? s->slots + 1 : NULL;
    segments->counts = s->slots + 1 + slots;
    size_t bytes = (size_t)(1 + slots * (1 + segments->width)) * sizeof *s->slots;
    AXF_TRY(engine->table->clear(engine->queue, s->slots, bytes, step->error));

    AXF_TRY(axf_pool_run(s->pool, s->plan->tiles.workers, s->bands * tiles_in_band(s), take_tile, s,
                         step->error));
    axf_wide_settle_job job = s->job;
    job.of_slots = true;
    job.entries = slots;
    AXF_TRY(settle(s, engine->queue, &job, step->error));

    int64_t from_end = 0;
    AXF_TRY(s->what->wraps ? AXFOLD_OK : axf_fetch(step, &from_end, s->slots, sizeof from_end));
    if (from_end > 0) {
        *overflow = first + segments->count - from_end;
        return AXFOLD_OK;
    }
    AXF_TRY(deliver(s, &s->totals, s->what->totals, &box));
    return deliver(s, &s->flags, s->what->flags, &box);
}

/* ---- Windows --------------------------------------------------------------------------------- */

/* Checks the offsets of some segments, and makes them the bounds. */
static axfold_status load_bounds(summing *s, int64_t first, int64_t count, int64_t *bad) {
    axf_step *step = s->step;
    const axf_engine *engine = step->engine;
    const axf_array *offsets = s->what->offsets;
    const axf_wide_plan *plan = s->plan;
    io_box box = {{first}, {count + 1}};
    axf_wide_bounds_job job = {
        .offsets = {s->offsets.kernels, axf_kernel_type(offsets->form.dtype), offsets->base, 1, 0},
        .first = first,
        .segments = s->what->totals->form.shape[0],
        .rows = s->job.segments.rows,
        .long_rows = plan->long_rows ? plan->long_rows : INT64_MAX,
        .bounds = s->bounds.kernels};
    if (s->offsets.host) {
        AXF_TRY(axf_read_box(step->context, offsets, &box, s->offsets.host, step->error));
    } else {
        job.offsets.data = axf_box_start(offsets, &box);
        job.offsets.stride = offsets->strides[0];
    }
    if (s->offsets.host != s->offsets.kernels) {
        size_t bytes = (size_t)((count + 1) * axf_size(job.offsets.type));
        AXF_TRY(engine->table->upload(engine->queue, s->offsets.kernels, s->offsets.host, bytes,
                                      step->error));
    }
    int64_t tallies[AXF_WIDE_TALLIES] = {[AXF_WIDE_BAD_OFFSET] = AXF_NONE_FOUND};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_wide_bounds, &job, count + 1, &job.tallies, tallies,
                            AXF_WIDE_TALLIES));
    *bad = tallies[AXF_WIDE_BAD_OFFSET];
    s->counts = plan->bands > 1 || tallies[AXF_WIDE_LONGEST] >= plan->long_rows;
    const int64_t *bounds = s->job.segments.bounds = job.bounds ? job.bounds : job.offsets.data;
    s->on_host.bounds = kernels_are_on_host(s) ? bounds : s->bounds.host;
    return s->bounds.host && *bad == AXF_NONE_FOUND
               ? axf_fetch(step, s->bounds.host, bounds, (size_t)(count + 1) * sizeof *bounds)
               : AXFOLD_OK;
}

static axfold_status sum_window(summing *s, int64_t first, int64_t end, int64_t *overflow) {
    axf_wide_segments *segments = &s->job.segments;
    while (first < end && *overflow == AXF_NONE_FOUND) {
        segments->count = end - first;
        AXF_TRY(sum_panel(s, first, overflow));
        first += segments->count;
        segments->bounds = segments->bounds ? segments->bounds + segments->count : NULL;
        s->on_host.bounds = s->on_host.bounds ? s->on_host.bounds + segments->count : NULL;
    }
    return AXFOLD_OK;
}

axfold_status axf_run_wide(axf_step *step, const axf_wide *what, const axf_wide_plan *plan,
                           axf_wide_faults *faults) {
    const int64_t *shape = what->input->form.shape;
    io_grid bands = plan->tiles.grid[0];
    summing s = {.step = step, .what = what, .plan = plan, .input = *what->input, .counts = true};
    s.job = (axf_wide_settle_job){.segments = {.width = shape[1],
                                               .big_endian = what->big_endian,
                                               .is_signed = what->is_signed,
                                               .rows = shape[0],
                                               .long_rows = plan->long_rows,
                                               .band_size = bands.cell,
                                               .band_step = bands.step,
                                               .band_phase = bands.phase},
                                  .pieces = plan->pieces,
                                  .piece_limbs = plan->piece_limbs};
    if (!plan->staged && shape[0] > 0 && s.input.strides[1] < 0) {
        s.input.data += (shape[1] - 1) * s.input.strides[1];
        s.input.strides[1] *= -1;
        s.job.segments.big_endian = !what->big_endian;
    }
    s.on_host = s.job.segments;
    axf_warn_of_large_tiles(step->context, step->engine, what->input, plan->tiles.worker_bytes);
    AXF_TRY(make_tables(&s));
    AXF_TRY(equip_workers(&s));
    axf_start_progress(step->context, (uint64_t)(shape[0] * shape[1]));

    /* A bad offset comes before any overflow, however the segments fall into windows. */
    *faults = (axf_wide_faults){AXF_NONE_FOUND, AXF_NONE_FOUND};
    int64_t segments = what->totals->form.shape[0];
    for (int64_t first = 0; first < axf_max(segments, 1); first += plan->window) {
        int64_t count = axf_min(plan->window, segments - first);
        AXF_TRY(what->offsets ? load_bounds(&s, first, count, &faults->offset) : AXFOLD_OK);
        if (faults->offset != AXF_NONE_FOUND) {
            break;
        }
        AXF_TRY(sum_window(&s, first, first + count, &faults->overflow));
    }
    AXF_TRY(what->offsets ? axf_verify_array(what->offsets, step->error) : AXFOLD_OK);
    return axf_verify_array(what->input, step->error);
}
