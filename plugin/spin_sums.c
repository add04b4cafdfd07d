#include "plugin/spin_sums.h"

#include "plugin/primitives.h"

#include <stdlib.h>

enum {
    /* Spins in a launch: enough to fill a GPU several times over, or a few groups for a thread. */
    CUDA_LAUNCH = 1 << 20,
    DEVICE_LAUNCH = 1 << 17,
    THREAD_LAUNCH = 8 * AXF_CPU_SPIN_GROUP,
    FEWEST_SPINS = 16,
    SMALLEST_GROUP = 64,
    /* Spins that are loaded at once, so that few of a file's chunks are read twice. */
    TILE = 1 << 20,
    /* For a launch's terms or enclosures. On the host they should stay in the caches. */
    CUDA_SCRATCH = 512 << 20,
    DEVICE_SCRATCH = 256 << 20,
    THREAD_SCRATCH = 2 << 20,
    /* Outputs in a launch, which keeps it short enough to cancel. */
    MOST_OUTPUTS = 2048,
    MOST_FOLDS = 64,
    MOST_TOTAL_BYTES = 32 << 20,
    MOST_EXACT_BYTES = 256 << 20,
    EXACT_BYTES = 8 * AXF_WORDS(AXF_F64)
};

/* ---- Planning -------------------------------------------------------------------------------- */

static int64_t outputs_of(const axf_spin_sums *sums) {
    return sums->turns * sums->sums;
}

/* Rows that are a power of two apart would share their places in a cache. */
static int64_t pitch_of(const axf_spin_sums *sums) {
    return (axf_pieces(sums->launch, 16) | 1) * 16;
}

static int64_t groups_in(const axf_spin_sums *sums, int64_t spins) {
    return sums->group ? axf_pieces(spins, sums->group) : 1;
}

/* The size of the fewest equal pieces that are no larger than `most`. */
static int64_t even_piece(int64_t whole, int64_t most) {
    return axf_pieces(whole, axf_pieces(whole, most));
}

static int64_t choose_group(const axf_step *step, const axf_spin_sums *sums) {
    if (step->engine == &step->context->engines[AXF_CUDA]) {
        return (int64_t)sums->cuda_spins * AXF_CUDA_SPIN_THREADS;
    }
    if (!axf_has_long_ranges(step)) {
        return 0;
    }
    int64_t threads = step->context->options.threads;
    int64_t groups = threads * axf_pieces(sums->launch, threads * AXF_CPU_SPIN_GROUP);
    return axf_max(16 * axf_pieces(sums->launch, 16 * groups), SMALLEST_GROUP);
}

/* The table of rows and the list of doubts, each also on the host; the running enclosures; and
 * those of a launch, where the backend makes them. */
static double bytes_for_outputs(const axf_spin_sums *sums) {
    double outputs = (double)outputs_of(sums);
    return outputs * (32.0 + (double)sums->folds * sizeof(axf_enclosure)) + 16.0 +
           fmin(outputs, (double)axf_max(MOST_OUTPUTS, sums->sums)) * sizeof(axf_enclosure);
}

axfold_status axf_plan_spin_sums(axf_step *step, axf_spin_sums *sums, double beside) {
    const axfold_context *context = step->context;
    int64_t spins = axf_max(sums->spins.items, 1);
    int64_t outputs = axf_max(outputs_of(sums), 1);
    int64_t threads = context->options.threads;
    bool on_host = axf_on_host(step->engine->info.device);
    bool on_cuda = step->engine == &context->engines[AXF_CUDA];

    /* An eighth each for the tile, its buffer, the state, the scratch and the folds. */
    sums->folds = 1;
    double room = fmax(axf_room_left(step) - beside - bytes_for_outputs(sums), 0.0);
    int64_t share = (int64_t)(room / 8);
    share = context->tile_bytes ? axf_min(share, context->tile_bytes) : share;

    bool whole = sums->keeps_spins && axf_planes_bytes(step, &sums->spins, spins) <= room / 2;
    int64_t fitting = share / (8 * axf_max(axf_plane_count(&sums->spins), 1));
    sums->tile = whole ? spins : even_piece(spins, axf_clamp(fitting, FEWEST_SPINS, TILE));

    int64_t scratch = on_host ? threads * THREAD_SCRATCH : on_cuda ? CUDA_SCRATCH : DEVICE_SCRATCH;
    scratch = axf_min(scratch, share);
    int64_t ideal = on_host ? threads * THREAD_LAUNCH : on_cuda ? CUDA_LAUNCH : DEVICE_LAUNCH;
    fitting = axf_min(share / (8 * axf_max(sums->state_words, 1)), scratch / (8 * sums->sums));
    sums->launch = even_piece(sums->tile, axf_clamp(fitting, FEWEST_SPINS, ideal));
    sums->group = choose_group(step, sums);

    int64_t row_bytes = 8 * pitch_of(sums);
    int64_t rows = axf_min(axf_min(scratch / row_bytes, MOST_OUTPUTS), outputs);
    sums->scratch_bytes = axf_max(rows, sums->sums) * row_bytes;
    if (!on_host) {
        int64_t fit = axf_min(share, MOST_TOTAL_BYTES) / (int64_t)sizeof(axf_enclosure) / outputs;
        sums->folds = axf_clamp(fit, 1, axf_min(MOST_FOLDS, groups_in(sums, sums->launch)));
    }

    sums->bytes = axf_planes_bytes(step, &sums->spins, sums->tile) + bytes_for_outputs(sums) +
                  (double)(sums->state_words * row_bytes + sums->scratch_bytes);
    /* Each exact pass runs the whole recurrence again, so those get most of what is left. */
    double left = fmin(0.875 * (axf_room_left(step) - beside - sums->bytes), MOST_EXACT_BYTES);
    left = context->tile_bytes ? (double)share : left;
    sums->exact_outputs = axf_clamp((int64_t)left / EXACT_BYTES, 1, outputs);
    sums->bytes += (double)(sums->exact_outputs * EXACT_BYTES);
    return axf_check_room(step, sums->bytes + beside);
}

/* ---- Passes over the spins ------------------------------------------------------------------- */

typedef struct summing {
    axf_step *step;
    axf_spin_sums *sums;
    const void *job;
    axf_spin_pass *pass;
    axf_result result;
    double *enclosures; /* for the backend to fill, where the kernel only gives terms */

    /* Of an exact pass: for each output, the picks before it; and their accumulators. */
    int64_t *rows;
    int64_t *sent_rows;
    int64_t *words;
    int64_t last_turn;
} summing;

/* Enclosures need much less than terms do, and most calls never come to those. */
static axfold_status reserve_scratch(const summing *s, int64_t bytes) {
    axf_spin_sums *sums = s->sums;
    if (bytes > sums->scratch_size) {
        axf_free_table(s->step, sums->scratch);
        sums->scratch = NULL;
        sums->scratch_size = 0;
        AXF_TRY(axf_kernel_doubles(s->step, bytes / 8, &sums->scratch));
        sums->scratch_size = bytes;
    }
    return AXFOLD_OK;
}

static axfold_status launch(const summing *s) {
    int64_t spins = s->pass->spins;
    return axf_run_kernel(s->step, s->sums->kernel, s->job,
                          s->sums->group ? groups_in(s->sums, spins) : spins);
}

static axf_terms kept_terms(const axf_spin_pass *pass, int64_t rows) {
    return (axf_terms){.data = pass->terms,
                       .type = AXF_F64,
                       .outputs = rows,
                       .terms = pass->spins,
                       .kept = {1, {rows}, {pass->pitch}},
                       .reduced = {1, {pass->spins}, {1}}};
}

static axfold_status enclose_turns(const summing *s) {
    const axf_engine *engine = s->step->engine;
    const axf_spin_sums *sums = s->sums;
    axf_spin_pass *pass = s->pass;
    axf_fold_spins_job fold = {.enclosures = sums->group ? sums->scratch : s->enclosures,
                               .groups = groups_in(sums, pass->spins),
                               .outputs = axf_spin_outputs(pass),
                               .totals = sums->totals,
                               .folds = sums->folds,
                               .all_outputs = outputs_of(sums),
                               .first_output = pass->first * sums->sums};
    pass->enclosures = sums->group ? sums->scratch : NULL;
    pass->terms = sums->scratch;
    pass->first_row = fold.first_output;
    AXF_TRY(launch(s));
    if (!sums->group) {
        axf_terms terms = kept_terms(pass, fold.outputs);
        size_t bytes = (size_t)fold.outputs * sizeof(axf_enclosure);
        AXF_TRY(engine->table->clear(engine->queue, s->enclosures, bytes, s->step->error));
        AXF_TRY(engine->table->enclose(engine->queue, &terms, s->enclosures, s->step->error));
    }
    if (!sums->unreported) {
        s->step->context->progress.done += (uint64_t)(pass->spins * (pass->stop - pass->first));
    }
    return axf_run_kernel(s->step, AXF_KERNEL_fold_spins, &fold,
                          fold.outputs * axf_min(fold.folds, fold.groups));
}

static axfold_status enclose_spins(const summing *s) {
    const axf_spin_sums *sums = s->sums;
    axf_spin_pass *pass = s->pass;
    int64_t output_bytes = sums->group
                               ? groups_in(sums, sums->launch) * (int64_t)sizeof(axf_enclosure)
                               : 8 * pass->pitch;
    int64_t most = axf_min(sums->scratch_bytes / output_bytes, MOST_OUTPUTS) / sums->sums;
    int64_t turns = even_piece(sums->turns, axf_max(most, 1));
    AXF_TRY(reserve_scratch(s, turns * sums->sums * output_bytes));
    for (pass->first = 0; pass->first < sums->turns; pass->first = pass->stop) {
        pass->stop = axf_min(pass->first + turns, sums->turns);
        AXF_TRY(enclose_turns(s));
    }
    return AXFOLD_OK;
}

static axfold_status add_spins_exactly(const summing *s) {
    const axf_engine *engine = s->step->engine;
    const axf_spin_sums *sums = s->sums;
    axf_spin_pass *pass = s->pass;
    int64_t most_rows = sums->scratch_size / (8 * pass->pitch);
    pass->enclosures = NULL;
    pass->terms = sums->scratch;
    pass->rows = s->sent_rows;
    for (pass->first = 0; pass->first <= s->last_turn; pass->first = pass->stop) {
        pass->first_row = s->rows[pass->first * sums->sums];
        pass->stop = pass->first + 1;
        while (pass->stop <= s->last_turn && axf_spin_outputs(pass) < MOST_OUTPUTS &&
               s->rows[(pass->stop + 1) * sums->sums] - pass->first_row <= most_rows) {
            pass->stop++;
        }
        AXF_TRY(launch(s));
        axf_picks picks = {NULL, 0, s->rows[pass->stop * sums->sums] - pass->first_row};
        if (picks.count > 0) {
            axf_terms terms = kept_terms(pass, picks.count);
            int64_t *words = s->words + pass->first_row * AXF_WORDS(AXF_F64);
            AXF_TRY(
                engine->table->add_exactly(engine->queue, &terms, &picks, words, s->step->error));
        }
    }
    return AXFOLD_OK;
}

/* Takes all spins through all turns, a launch's worth of spins at a time. */
static axfold_status each_launch(const summing *s, axfold_status (*work)(const summing *s)) {
    axf_spin_sums *sums = s->sums;
    axf_planes *spins = &sums->spins;
    for (int64_t first = 0; first < spins->items; first += sums->tile) {
        AXF_TRY(axf_load_planes(s->step, spins, first, axf_min(sums->tile, spins->items - first)));
        for (int64_t done = 0; done < spins->count; done += sums->launch) {
            *s->pass = (axf_spin_pass){.spins = axf_min(sums->launch, spins->count - done),
                                       .origin = first + done,
                                       .group = sums->group,
                                       .inputs = spins->data + done,
                                       .input_pitch = spins->pitch,
                                       .state = sums->state,
                                       .pitch = pitch_of(sums),
                                       .turns = sums->turns,
                                       .sums = sums->sums};
            AXF_TRY(work(s));
        }
    }
    return AXFOLD_OK;
}

/* ---- The sums that are left in doubt --------------------------------------------------------- */

static int compare(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a;
    int64_t y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* doubts is the picks' list on the host, and rises. */
static axfold_status exact_pass(summing *s, const int64_t *doubts, const axf_picks *picks) {
    const axf_engine *engine = s->step->engine;
    axfold_error *error = s->step->error;
    int64_t outputs = s->result.outputs;
    doubts += picks->first;
    for (int64_t output = 0, row = 0; output <= outputs; output++) {
        s->rows[output] = row;
        row += row < picks->count && doubts[row] == output;
    }
    s->last_turn = doubts[picks->count - 1] / s->sums->sums;
    AXF_TRY(engine->table->upload(engine->queue, s->sent_rows, s->rows,
                                  (size_t)(outputs + 1) * sizeof *s->rows, error));
    AXF_TRY(
        engine->table->clear(engine->queue, s->words, (size_t)picks->count * EXACT_BYTES, error));
    AXF_TRY(each_launch(s, add_spins_exactly));
    axf_indices indices = {0, {1, {outputs}, {1}}};
    int64_t overflow = AXF_NO_OVERFLOW;
    return engine->table->settle_exactly(engine->queue, AXF_F64, picks, s->words, &s->result,
                                         &indices, &overflow, error);
}

static axfold_status list_doubts(axf_step *step, const axf_picks *picks, int64_t *doubts) {
    if (!picks->list) {
        for (int64_t i = 0; i < picks->count; i++) {
            doubts[i] = picks->first + i;
        }
        return AXFOLD_OK;
    }
    AXF_TRY(
        axf_fetch(step, doubts, picks->list + picks->first, (size_t)picks->count * sizeof *doubts));
    qsort(doubts, (size_t)picks->count, sizeof *doubts, compare);
    return AXFOLD_OK;
}

/* host has room for the table of rows and the list of doubts. */
static axfold_status resolve_through(summing *s, const axf_picks *picks, int64_t *host) {
    axf_step *step = s->step;
    const axf_spin_sums *sums = s->sums;
    int64_t batch = even_piece(picks->count, sums->exact_outputs);
    int64_t *doubts = host + s->result.outputs + 1;
    void *sent_doubts = NULL;
    s->rows = host;
    AXF_TRY(list_doubts(step, picks, doubts));
    AXF_TRY(axf_send_table(step, doubts, (size_t)picks->count * sizeof *doubts, &sent_doubts));
    AXF_TRY(axf_kernel_integers(step, s->result.outputs + 1, &s->sent_rows));
    AXF_TRY(axf_kernel_integers(step, batch * AXF_WORDS(AXF_F64), &s->words));
    AXF_TRY(reserve_scratch(s, axf_min(sums->scratch_bytes, 8 * pitch_of(sums) * batch)));
    for (int64_t first = 0; first < picks->count; first += batch) {
        axf_picks some = {sent_doubts, first, axf_min(batch, picks->count - first)};
        AXF_TRY(exact_pass(s, doubts, &some));
    }
    axf_free_table(step, s->words);
    axf_free_table(step, s->sent_rows);
    axf_free_table(step, sent_doubts);
    return AXFOLD_OK;
}

static axfold_status resolve_doubts(summing *s, const axf_picks *picks) {
    s->step->recomputed += picks->count;
    int64_t *host = calloc((size_t)(s->result.outputs + 1 + picks->count), sizeof *host);
    if (!host) {
        return AXF_OUT_OF_MEMORY(s->step->error);
    }
    axfold_status status = resolve_through(s, picks, host);
    free(host);
    return status;
}

axfold_status axf_sum_over_spins(axf_step *step, axf_spin_sums *sums, const void *job,
                                 axf_spin_pass *pass, double *results, int64_t turn_stride,
                                 int64_t sum_stride) {
    const axf_engine *engine = step->engine;
    int64_t outputs = outputs_of(sums);
    if (outputs == 0) {
        return AXFOLD_OK;
    }
    summing s = {.step = step, .sums = sums, .job = job, .pass = pass};
    s.result = (axf_result){.type = AXF_F64,
                            .doubt_all = step->context->always_exact,
                            .outputs = outputs,
                            .terms = sums->spins.items,
                            .place = {1, {outputs}, {turn_stride}}};
    s.result.data = results;
    if (sums->sums > 1) {
        s.result.place = (axf_dims){2, {sums->sums, sums->turns}, {sum_stride, turn_stride}};
    }
    int64_t fields = sums->folds * outputs * AXF_ENCLOSURE_FIELDS;
    if (!sums->totals) {
        int64_t launched = axf_min(outputs, axf_max(MOST_OUTPUTS, sums->sums));
        AXF_TRY(axf_kernel_doubles(step, sums->state_words * pitch_of(sums), &sums->state));
        AXF_TRY(axf_kernel_doubles(step, fields + launched * AXF_ENCLOSURE_FIELDS, &sums->totals));
    }
    s.enclosures = sums->totals + fields;
    if (!sums->unreported) {
        axf_start_progress(step->context, (uint64_t)sums->spins.items * (uint64_t)sums->turns);
    }
    axf_doubts doubts = {0};
    AXF_TRY(engine->table->clear(engine->queue, sums->totals, (size_t)fields * 8, step->error));
    AXF_TRY(each_launch(&s, enclose_spins));
    AXF_TRY(engine->table->settle(engine->queue, sums->totals, (int)sums->folds, &s.result, &doubts,
                                  step->error));
    return doubts.picks.count > 0 ? resolve_doubts(&s, &doubts.picks) : AXFOLD_OK;
}
