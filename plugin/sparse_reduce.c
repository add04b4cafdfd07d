/* Outputs are taken a panel at a time. Each has an enclosure, and those left in doubt are summed
 * again exactly. A panel of whole lines needs only its own entries; any other needs them all, so it
 * is as large as the budget allows. */
#include "plugin/sparse_reduce.h"

#include "io/missing.h"
#include "plugin/boxes.h"
#include "plugin/sparse_tiles.h"
#include "plugin/sparse_totals.h"

#include <inttypes.h>

enum {
    /* What accumulators may take whatever the budget, since less means many more passes. */
    LEAST_ROOM = 1 << 20,
    MOST_EXACT_BYTES = 256 << 20,
    /* On a GPU: threads that fill it, and sums over which their atomics seldom collide. */
    DEVICE_ITEMS = 1 << 18,
    SPREAD_SUMS = 1 << 18,
    MOST_REPLICAS = 512
};

typedef struct summing {
    axf_step *step;
    const axf_sparse *sparse;
    axf_sparse_tiles tiles;
    axf_array output; /* as a vector */
    axf_result result;
    axf_reduced *outcome;
    axf_state_writer *writer; /* for a partial state, in place of those three */
    axf_block block;
    axf_holes *holes; /* if an output can have nothing but missing terms */
    int64_t terms;

    int parts;
    bool by_lines;   /* each output is one line */
    bool with_lines; /* the kernel needs to know each entry's */
    bool direct;     /* kernels can store the results where they belong */
    int64_t panel_outputs;
    int replicas;
    int64_t exact_bytes;

    axf_sparse_sum_job job; /* of the current pass, but for its tile */
    void *results;
} summing;

static const axf_backend *table_of(const summing *s) {
    return s->step->engine->table;
}

/* Whether each worker has a replica of its own. Otherwise all add to the same ones, atomically. */
static bool has_private_replicas(const summing *s, bool exact) {
    return axf_has_long_ranges(s->step) && (exact || !s->by_lines);
}

static int64_t shared_replicas(const summing *s, int64_t sums) {
    int64_t useful = axf_min(SPREAD_SUMS, s->sparse->entries / 16) / axf_max(sums, 1);
    return axf_has_long_ranges(s->step) ? 1 : axf_clamp(useful, 1, MOST_REPLICAS);
}

/* Returns the bytes of everything but the exact pass, which has what is left of the budget. */
static int64_t plan(summing *s) {
    const axfold_context *context = s->step->context;
    const axf_device_info *info = &s->step->engine->info;
    axf_sparse_tiles *tiles = &s->tiles;
    axf_plan_sparse_tiles(s->step, s->sparse, tiles);
    int64_t room = axf_tile_budget(context, info->device);
    room = info->memory ? axf_min(room, (int64_t)(info->memory / 4)) : room;
    room -= tiles->workers * tiles->worker_bytes + tiles->pointer_bytes;
    room =
        axf_max(room, context->tile_bytes ? axf_min(context->tile_bytes, LEAST_ROOM) : LEAST_ROOM);

    int64_t outputs = axf_max(s->output.form.shape[0], 1);
    outputs = s->by_lines ? axf_min(outputs, tiles->run_lines) : outputs;
    int64_t enclosures = s->parts * (int64_t)sizeof(axf_enclosure);
    int64_t beside = s->parts + (s->direct ? 0 : axf_item_size(s->output.form.dtype));
    beside += s->writer ? s->parts * (AXF_BLOCK_BYTES + (int64_t)16) : 0;
    int64_t fitting = (room / 4 * 3 / outputs - beside) / enclosures;
    if (has_private_replicas(s, false)) {
        /* Another worker must have more entries to add than sums to clear. */
        int64_t useful = axf_min(fitting, 1 + s->sparse->entries / outputs);
        s->replicas = tiles->workers = (int)axf_clamp(useful, 1, tiles->workers);
    } else {
        s->replicas = (int)axf_clamp(fitting, 1, shared_replicas(s, outputs * s->parts));
    }
    int64_t each = s->replicas * enclosures + beside;
    s->panel_outputs = axf_clamp(room / 4 * 3 / each, 1, outputs);
    s->exact_bytes = axf_min(room - s->panel_outputs * each, MOST_EXACT_BYTES);
    return tiles->workers * tiles->worker_bytes + tiles->pointer_bytes + s->panel_outputs * each;
}

/* Returns the number of items. */
static int64_t lay_out_items(const summing *s, axf_sparse_sum_job *job) {
    int64_t count = job->tile.entries.count;
    if (axf_has_long_ranges(s->step)) {
        job->span = count;
        return 1;
    }
    /* Neighbouring threads should read neighbouring entries, but each of those on a line adds to
     * its sum separately. */
    int64_t lines = job->tile.entries.lines.pointers ? job->tile.entries.majors : 0;
    int64_t lanes = lines ? s->sparse->entries / lines / 8 : 32;
    job->lane_bits = axf_bits_below(axf_clamp(lanes, 1, 32));
    job->span = axf_max(axf_pieces(count, DEVICE_ITEMS), 16) << job->lane_bits;
    return axf_pieces(count, job->span) << job->lane_bits;
}

static axfold_status add_tile(void *user, int worker, axf_queue *queue, const axf_entry_tile *tile,
                              axfold_error *error) {
    const summing *s = user;
    axf_sparse_sum_job job = s->job;
    job.tile = *tile;
    if (job.alone) {
        if (job.words) {
            job.words += worker * job.picks * axf_words(tile->entries.type);
        } else {
            job.enclosures += worker * job.outputs * s->parts * AXF_ENCLOSURE_FIELDS;
        }
        job.replicas = 1;
    }
    int64_t items = lay_out_items(s, &job);
    return table_of(s)->run(queue, AXF_KERNEL_sparse_sum, &job, items, error);
}

static axfold_status add_entries(summing *s) {
    if (!s->with_lines) {
        return axf_visit_entries(&s->tiles, add_tile, s);
    }
    return axf_visit_lines(&s->tiles, s->by_lines ? s->job.first_output : 0,
                           s->by_lines ? s->job.outputs : axf_major_extent(s->sparse), add_tile, s);
}

static axfold_status exact_pass(summing *s, axf_type type, const axf_picks *picks) {
    axf_step *step = s->step;
    axf_sparse_sum_job *job = &s->job;
    /* The enclosures have served their purpose. */
    axf_number_picks_job numbering = {*picks, (int64_t *)job->enclosures};
    AXF_TRY(axf_clear_table(step, numbering.slots, s->result.outputs));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_number_picks, &numbering, picks->count));
    job->slots = numbering.slots;
    job->picks = picks->count;

    axf_fold_replicas_job folding = {job->words, picks->count * axf_words(type), job->replicas};
    AXF_TRY(axf_clear_table(step, job->words, folding.length * job->replicas));
    AXF_TRY(add_entries(s));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_fold_replicas, &folding,
                           job->replicas > 1 ? folding.length : 0));

    if (s->writer) {
        return axf_put_picks(step, &s->block, type, picks, job->words);
    }
    /* Only integers overflow, and they have one part. */
    axf_indices indices = {job->first_output, {1, {s->result.outputs}, {1}}};
    int64_t overflow = AXF_NO_OVERFLOW;
    AXF_TRY(table_of(s)->settle_exactly(step->engine->queue, type, picks, job->words, &s->result,
                                        &indices, &overflow, step->error));
    s->outcome->overflow = axf_min(s->outcome->overflow, overflow);
    return AXFOLD_OK;
}

static axfold_status resolve_doubts(summing *s, axf_picks doubts) {
    const axf_engine *engine = s->step->engine;
    axf_type type = axf_kernel_type(s->sparse->members[AXF_DATA].form.dtype);
    int64_t each = axf_words(type) * (int64_t)8;
    int64_t fitting = s->exact_bytes / each / doubts.count;
    s->job.alone = has_private_replicas(s, true) && fitting >= s->tiles.workers;
    s->job.replicas = s->job.alone ? s->tiles.workers
                                   : (int)axf_clamp(fitting, 1, shared_replicas(s, doubts.count));
    int64_t batch = axf_clamp(s->exact_bytes / each, 1, doubts.count);
    s->outcome->recomputed += doubts.count;

    void *words = NULL;
    AXF_TRY(engine->table->allocate(engine->queue, (size_t)(batch * each * s->job.replicas), &words,
                                    s->step->error));
    s->job.words = words;
    /* Progress counts each entry once a panel, so these passes leave it standing. */
    axfold_context *context = s->step->context;
    uint64_t done = context->progress.done;
    uint64_t total = context->progress.total;
    context->progress.total = 0;
    axfold_status status = AXFOLD_OK;
    for (int64_t first = 0; first < doubts.count && status == AXFOLD_OK; first += batch) {
        axf_picks picks = {doubts.list, first, axf_min(batch, doubts.count - first)};
        status = exact_pass(s, type, &picks);
    }
    context->progress.done = done;
    context->progress.total = total;
    s->job.words = NULL;
    engine->table->free(engine->info.device, words);
    return status;
}

static axfold_status deliver(const summing *s, const io_box *box) {
    axf_step *step = s->step;
    void *results = s->results;
    if (!axf_on_host(step->engine->info.device)) {
        size_t bytes = (size_t)(s->result.outputs * axf_size(s->result.type));
        AXF_TRY(table_of(s)->staging(step->engine->queue, bytes, &results, step->error));
        AXF_TRY(axf_fetch(step, results, s->results, bytes));
    }
    return axf_write_box(step->context, &s->output, box, results, step->error);
}

static axfold_status total_panel(summing *s, const io_box *box) {
    axf_step *step = s->step;
    axf_type type = axf_kernel_type(s->sparse->members[AXF_DATA].form.dtype);
    axf_axes kept = {.count = 1, .extent = {box->count[0]}};
    axf_indices indices = {box->start[0], {1, {box->count[0]}, {1}}};
    AXF_TRY(axf_open_block(s->writer, box, &kept, &indices, &s->block, step->error));
    axf_picks doubts = {0};
    axfold_status status =
        axf_put_enclosed(step, &s->block, type, s->job.enclosures, s->replicas, &doubts);
    if (status == AXFOLD_OK && doubts.count > 0) {
        status = resolve_doubts(s, doubts);
    }
    axf_free_table(step, doubts.list);
    return axf_close_block(&s->block, status, step->error);
}

static axfold_status find_holes(const summing *s, const io_box *box) {
    axf_step *step = s->step;
    int64_t sums = s->result.outputs;
    void *table = NULL;
    AXF_TRY(axf_host_table(step, (size_t)(sums + box->count[0]) * 8, &table));
    double *skipped = table;
    int64_t *counts = memset(skipped + sums, 0, (size_t)box->count[0] * sizeof *counts);
    for (int r = 1; r <= s->replicas; r++) {
        AXF_TRY(axf_fetch(step, skipped, s->job.enclosures + (r * AXF_ENCLOSURE_FIELDS - 1) * sums,
                          (size_t)sums * sizeof *skipped));
        for (int64_t o = 0; o < box->count[0]; o++) {
            counts[o] += (int64_t)skipped[o * s->parts];
        }
    }
    axf_note_holes(s->holes, box, &(axf_axes){.count = 1, .extent = {box->count[0]}}, counts,
                   s->terms);
    axf_free_table(step, table);
    return AXFOLD_OK;
}

static axfold_status reduce_panel(summing *s, int64_t first, int64_t count) {
    axf_sparse_sum_job *job = &s->job;
    job->first_output = first;
    job->outputs = count;
    job->replicas = s->replicas;
    job->alone = has_private_replicas(s, false);
    AXF_TRY(axf_clear_table(s->step, job->enclosures,
                            count * s->parts * s->replicas * AXF_ENCLOSURE_FIELDS));
    AXF_TRY(add_entries(s));
    if (count == 0) {
        return AXFOLD_OK;
    }

    io_box box = {{first}, {count}};
    s->result.outputs = count * s->parts;
    if (s->writer) {
        return total_panel(s, &box);
    }
    AXF_TRY(s->holes ? find_holes(s, &box) : AXFOLD_OK);
    int64_t stride = s->direct ? s->output.strides[0] : 1;
    s->result.data = s->direct ? axf_box_start(&s->output, &box) : s->results;

    s->result.place = s->parts == 2 && stride != 1 ? (axf_dims){2, {2, count}, {1, 2 * stride}}
                                                   : (axf_dims){1, {s->result.outputs}, {stride}};
    axf_doubts doubts;
    AXF_TRY(table_of(s)->settle(s->step->engine->queue, job->enclosures, s->replicas, &s->result,
                                &doubts, s->step->error));
    s->outcome->skipped += doubts.skipped / s->parts;
    if (doubts.picks.count > 0) {
        AXF_TRY(resolve_doubts(s, doubts.picks));
    }
    return s->direct ? AXFOLD_OK : deliver(s, &box);
}

static axfold_status run(summing *s) {
    axf_step *step = s->step;
    axf_queue *queue = step->engine->queue;
    int64_t sums = s->panel_outputs * s->parts;
    void *enclosures = NULL;
    AXF_TRY(axf_open_sparse_tiles(&s->tiles));
    AXF_TRY(table_of(s)->allocate(queue, (size_t)(sums * s->replicas) * sizeof(axf_enclosure),
                                  &enclosures, step->error));
    s->job.enclosures = enclosures;
    if (!s->direct) {
        AXF_TRY(table_of(s)->allocate(queue, (size_t)(sums * axf_size(s->result.type)), &s->results,
                                      step->error));
    }

    /* Even without outputs there are pointers and entries to check. */
    int64_t outputs = s->output.form.shape[0];
    int64_t panels = axf_max(axf_pieces(outputs, s->panel_outputs), 1);
    axf_start_progress(step->context,
                       (uint64_t)s->sparse->entries * (uint64_t)(s->by_lines ? 1 : panels));
    if (!s->by_lines && panels > 1) {
        axf_log(step->context, AXFOLD_LOG_WARNING,
                "the memory budget holds %" PRId64 " of the %" PRId64
                " sums at a time, so %s is read %" PRId64 " times",
                s->panel_outputs, outputs, s->sparse->label, panels);
    }
    AXF_TRY(s->with_lines ? AXFOLD_OK : axf_visit_pointers(&s->tiles));
    for (int64_t panel = 0; panel < panels; panel++) {
        int64_t first = panel * s->panel_outputs;
        AXF_TRY(reduce_panel(s, first, axf_min(s->panel_outputs, outputs - first)));
    }
    for (int i = 0; i < AXF_MEMBERS; i++) {
        AXF_TRY(axf_verify_array(&s->sparse->members[i], step->error));
    }
    return axf_poll_host(step->context, step->error);
}

static axfold_status count_terms(summing *s, const axf_reduction *what) {
    const int64_t *shape = s->sparse->shape;
    int64_t rows = what->sweep.reduced[0] && what->mean ? shape[0] : 1;
    int64_t columns = what->sweep.reduced[1] && what->mean ? shape[1] : 1;
    if (__builtin_mul_overflow(rows, columns, &s->result.terms)) {
        return AXFOLD_FAIL(s->step->error, AXFOLD_BAD_INPUT, s->sparse->argument,
                           "%s has %" PRId64 " x %" PRId64 " elements, and a mean can be of fewer "
                           "than 2^63 only; take the sum instead",
                           s->sparse->label, shape[0], shape[1]);
    }
    /* An enclosure is divided by a double. */
    s->result.doubt_all = s->step->context->always_exact || s->result.terms >= (int64_t)1 << 53;
    return AXFOLD_OK;
}

/* A result with the matrix's two axes, as a vector. */
static axf_array as_vector(const axf_reduction *what, const axf_array *result) {
    int kept = what->sweep.reduced[0];
    axf_array vector = *result;
    vector.form.rank = 1;
    vector.form.shape[0] = result->form.shape[kept];
    vector.strides[0] = what->sweep.reduced[kept] ? 1 : result->strides[kept];
    return vector;
}

static void heed_fill(summing *s, const axf_reduction *what) {
    const io_array *form = &s->sparse->members[AXF_DATA].form;
    io_sieve sieve = io_sieve_of(form->dtype, form->fill.bits);
    if (io_means_any_nan(form->dtype, form->fill.bits)) {
        s->job.skip_nan = true;
    } else {
        s->job.fill_care = sieve.care;
        s->job.fill = sieve.low;
    }
    s->terms = axf_sweep_terms(&what->sweep);
    if (!s->writer && s->terms / 2 <= s->sparse->entries) {
        s->holes = &what->sweep.mask->holes;
        s->holes->form = s->output.form;
    }
}

static axfold_status reduce(summing s, const axf_reduction *what, int64_t *working_bytes) {
    axf_step *step = s.step;
    const axf_sparse *sparse = s.sparse;
    int kept = what->sweep.reduced[0];
    s.direct = s.writer || axf_is_within_reach(&s.output, step->engine->info.device);
    s.parts = axf_is_complex(s.output.form.dtype) ? 2 : 1;
    s.result.type = axf_kernel_type(s.output.form.dtype);
    s.result.mean = what->mean;
    AXF_TRY(count_terms(&s, what));

    bool by_columns = sparse->format == AXF_CSC;
    bool mirrored = sparse->mirror != AXF_NO_MIRROR;
    s.job.grouping = what->sweep.reduced[kept] ? AXF_ALL_TOGETHER
                     : kept == by_columns      ? AXF_BY_MAJOR
                                               : AXF_BY_MINOR;
    s.job.mirror = sparse->mirror;
    s.job.minor_is_lower = (sparse->triangle == AXF_LOWER) != by_columns;
    s.job.skip_nan = what->skip_nan;
    if (what->sweep.mask) {
        heed_fill(&s, what);
    }
    s.with_lines = sparse->format != AXF_COO && (mirrored || s.job.grouping == AXF_BY_MAJOR);
    s.by_lines = s.with_lines && !mirrored;
    *working_bytes = plan(&s);
    if (step->planning) {
        return AXFOLD_OK;
    }

    axfold_status status = run(&s);
    axf_close_sparse_tiles(&s.tiles);
    void *const buffers[] = {s.job.enclosures, s.results};
    for (int i = 0; i < 2 && buffers[i]; i++) {
        table_of(&s)->free(step->engine->info.device, buffers[i]);
    }
    return status;
}

axfold_status axf_reduce_sparse(axf_step *step, const axf_sparse *sparse, const axf_reduction *what,
                                const axf_array *output, axf_reduced *outcome,
                                int64_t *working_bytes) {
    *outcome = (axf_reduced){.overflow = AXF_NO_OVERFLOW};
    summing s = {
        .step = step, .sparse = sparse, .output = as_vector(what, output), .outcome = outcome};
    return reduce(s, what, working_bytes);
}

axfold_status axf_total_sparse(axf_step *step, const axf_sparse *sparse, const axf_reduction *what,
                               axf_state_writer *writer, int64_t *working_bytes) {
    for (int i = 0; i < AXF_STATE_ARRAYS; i++) {
        writer->views[i] = as_vector(what, &writer->views[i]);
    }
    summing s = {.step = step,
                 .sparse = sparse,
                 .output = writer->views[AXF_HIGH],
                 .outcome = &(axf_reduced){0},
                 .writer = writer};
    return reduce(s, what, working_bytes);
}
