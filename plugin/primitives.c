#include "plugin/primitives.h"

#include "backends/common/prefix.h"
#include "backends/common/radix.h"

axfold_status axf_run_kernel(axf_step *step, axf_kernel kernel, const void *job, int64_t items) {
    const axf_engine *engine = step->engine;
    if (items == 0) {
        return AXFOLD_OK;
    }
    AXF_TRY(engine->table->run(engine->queue, kernel, job, items, step->error));
    return axf_poll_host(step->context, step->error);
}

axfold_status axf_fetch(axf_step *step, void *target, const void *source, size_t bytes) {
    const axf_engine *engine = step->engine;
    return engine->table->download(engine->queue, target, source, bytes, step->error);
}

axfold_status axf_run_tallied(axf_step *step, axf_kernel kernel, const void *job, int64_t items,
                              int64_t **pointer, int64_t *tallies, int count) {
    const axf_engine *engine = step->engine;
    size_t bytes = (size_t)count * sizeof *tallies;
    if (!step->tallies) {
        AXF_TRY(axf_kernel_table(step, AXF_MOST_TALLIES * sizeof *tallies, &step->tallies));
    }
    *pointer = step->tallies;
    AXF_TRY(engine->table->upload(engine->queue, step->tallies, tallies, bytes, step->error));
    AXF_TRY(axf_run_kernel(step, kernel, job, items));
    return axf_fetch(step, tallies, step->tallies, bytes);
}

enum { CLEARED_AT_ONCE = 2 << 20 };

typedef struct clearing {
    char *memory;
    int64_t bytes;
} clearing;

static axfold_status clear_piece(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    (void)error;
    const clearing *all = user;
    int64_t first = task * CLEARED_AT_ONCE;
    memset(all->memory + first, 0, (size_t)axf_min(CLEARED_AT_ONCE, all->bytes - first));
    return AXFOLD_OK;
}

axfold_status axf_clear_table(axf_step *step, void *memory, int64_t words) {
    const axf_engine *engine = step->engine;
    clearing all = {memory, 8 * words};
    if (axf_has_long_ranges(step)) {
        return axf_pool_run(step->context->pool, (int)step->context->options.threads,
                            axf_pieces(all.bytes, CLEARED_AT_ONCE), clear_piece, &all, step->error);
    }
    return words ? engine->table->clear(engine->queue, memory, (size_t)all.bytes, step->error)
                 : AXFOLD_OK;
}

static axfold_status prefix_by_items(axf_step *step, int64_t *counts, int64_t length) {
    axf_prefix_totals_job job = {counts, length, axf_has_long_ranges(step) ? 1 << 16 : 64, NULL};
    int64_t spans = axf_pieces(length, job.span);
    if (spans > 1) {
        AXF_TRY(axf_kernel_integers(step, spans, &job.totals));
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_prefix_totals, &job, spans));
        AXF_TRY(prefix_by_items(step, job.totals, spans));
    }
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_prefix_spread, &job, spans));
    axf_free_table(step, job.totals);
    return AXFOLD_OK;
}

axfold_status axf_prefix(axf_step *step, int64_t *counts, int64_t length, int64_t *total) {
    const axf_engine *engine = step->engine;
    AXF_TRY(engine->table->clear(engine->queue, counts + length, sizeof *counts, step->error));
    AXF_TRY(engine->table->prefix
                ? engine->table->prefix(engine->queue, counts, length + 1, step->error)
                : prefix_by_items(step, counts, length + 1));
    return total ? axf_fetch(step, total, counts + length, sizeof *total) : AXFOLD_OK;
}

static axfold_status sort_by_items(axf_step *step, axf_pairs *pairs, int bits) {
    /* A span's counters and the ends of its runs should stay in a cache, and be few beside it. */
    bool long_spans = axf_has_long_ranges(step);
    int widest = long_spans && pairs->count >= 1 << 14 ? 11 : 6;
    int passes = (int)axf_pieces(bits, widest);
    int width = (int)axf_pieces(bits, passes);
    int64_t most_spans = long_spans ? 4 * (int64_t)step->context->options.threads : 1 << 15;
    axf_radix_count_job job = {.digits = (int64_t)1 << width};
    job.span = axf_max(axf_pieces(pairs->count, most_spans), long_spans ? 1 << 16 : 256);
    job.spans = axf_pieces(pairs->count, job.span);
    int64_t counters = job.digits * job.spans;
    AXF_TRY(axf_kernel_integers(step, counters + 1, &job.table));
    AXF_TRY(axf_kernel_integers(step, counters, &job.running));
    for (; job.shift < bits; job.shift += width) {
        job.pairs = *pairs;
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_radix_count, &job, job.spans));
        AXF_TRY(axf_prefix(step, job.table, counters, NULL));
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_radix_move, &job, job.spans));
        axf_swap_pairs(pairs);
    }
    axf_free_table(step, job.running);
    axf_free_table(step, job.table);
    return AXFOLD_OK;
}

axfold_status axf_sort_pairs(axf_step *step, axf_pairs *pairs, int bits) {
    const axf_engine *engine = step->engine;
    if (pairs->count < 2 || bits == 0) {
        return AXFOLD_OK;
    }
    return engine->table->sort ? engine->table->sort(engine->queue, pairs, bits, step->error)
                               : sort_by_items(step, pairs, bits);
}
