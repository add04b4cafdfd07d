#include "plugin/line_sums.h"

#include "backends/common/line_fallback.h"

bool axf_needs_tree(const axf_step *step, int64_t entries, int64_t longest) {
    /* On the CPU, only if a thread could be left with much more than its share. */
    double share = (double)entries / step->context->options.threads;
    return longest >= 2 * (int64_t)AXF_GROUP &&
           (!axf_has_long_ranges(step) || 4.0 * AXF_LINES_IN_TASK * (double)longest > share);
}

static axfold_status build_tree(axf_step *step, axf_line_sums_job *job, int64_t longest) {
    int64_t total = 0;
    for (int64_t elements = job->entries.count; longest >= AXF_GROUP; job->levels++) {
        elements = axf_level_above(elements);
        longest = axf_level_above(longest);
        total += elements;
    }
    void *tree = NULL;
    AXF_TRY(axf_kernel_table(step, (size_t)(total * job->width) * sizeof *job->tree, &tree));
    job->tree = tree;
    return AXFOLD_OK;
}

/* The entries' own level checks indices, so it reports to the tallies. */
static axfold_status fill_tree(axf_step *step, const axf_line_sums_job *job, int64_t *tallies) {
    axf_group_sums_job groups = {.sums = *job, .level = job->tree, .group_entries = AXF_GROUP};
    int64_t elements = job->entries.count;
    for (int height = 1; height <= job->levels; height++) {
        elements = axf_level_above(elements);
        int64_t items = elements * job->width;
        AXF_TRY(height == 1 ? axf_run_tallied(step, AXF_KERNEL_group_sums, &groups, items,
                                              &groups.sums.tallies, tallies, AXF_SUM_TALLIES)
                            : axf_run_kernel(step, AXF_KERNEL_group_sums, &groups, items));
        groups.below = groups.level;
        groups.level += items;
        groups.group_entries *= AXF_GROUP_SHRINKS;
    }
    return AXFOLD_OK;
}

static axfold_status redo_doubts(axf_step *step, const axf_line_sums_job *sums, int64_t doubts,
                                 int64_t longest, int64_t *overflow) {
    const axf_engine *engine = step->engine;
    int64_t size = axf_words(AXF_PRODUCTS);
    int64_t affordable = (int64_t)(axf_room_left(step) / (double)(32 * size));
    int64_t most = axf_clamp(affordable, 16, axf_on_host(engine->info.device) ? 1 << 10 : 1 << 15);
    int64_t batch = axf_min(doubts, most);
    axf_count_pieces_job job = {.sums = *sums, .doubts = sums->doubts};
    job.workers = axf_clamp(batch * axf_pieces(longest, AXF_PIECE), 1, most);
    AXF_TRY(axf_kernel_integers(step, batch + 1, &job.pieces));
    AXF_TRY(axf_kernel_integers(step, batch * size, &job.words));
    AXF_TRY(axf_kernel_integers(step, job.workers * size, &job.own_words));
    for (int64_t first = 0; first < doubts; first += batch, job.doubts += job.count) {
        job.count = axf_min(batch, doubts - first);
        AXF_TRY(engine->table->clear(engine->queue, job.words,
                                     (size_t)(job.count * size) * sizeof *job.words, step->error));
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_count_pieces, &job, job.count));
        AXF_TRY(axf_prefix(step, job.pieces, job.count, NULL));
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_add_pieces, &job, job.workers));
        AXF_TRY(axf_run_tallied(step, AXF_KERNEL_settle_doubts, &job, job.count, &job.overflow,
                                overflow, 1));
    }
    axf_free_table(step, job.own_words);
    axf_free_table(step, job.words);
    axf_free_table(step, job.pieces);
    return AXFOLD_OK;
}

axfold_status axf_sum_lines(axf_step *step, axf_line_sums_job *job, int64_t longest,
                            axf_line_faults *faults) {
    int64_t items = job->entries.lines.count * job->width;
    int64_t tallies[AXF_SUM_TALLIES] = {[AXF_BAD_ENTRY] = AXF_NONE_FOUND};
    job->doubt_all = step->context->always_exact;
    job->levels = 0;
    job->tree = NULL;
    job->doubts = NULL;
    job->doubt_room = AXF_MOST_TALLIES - AXF_SUM_TALLIES;
    if (items > 0 && axf_needs_tree(step, job->entries.count, longest)) {
        AXF_TRY(build_tree(step, job, longest));
        AXF_TRY(fill_tree(step, job, tallies));
    }
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_line_sums, job, items, &job->tallies, tallies,
                            AXF_SUM_TALLIES));
    int64_t doubts = tallies[AXF_BAD_ENTRY] == AXF_NONE_FOUND ? tallies[AXF_DOUBTS] : 0;
    *faults = (axf_line_faults){tallies[AXF_BAD_ENTRY], AXF_NONE_FOUND, doubts};

    /* So many doubts are too rare to keep room for a list: make it now, and find them again. */
    if (doubts > job->doubt_room) {
        job->doubt_room = doubts;
        tallies[AXF_DOUBTS] = 0;
        AXF_TRY(axf_kernel_integers(step, doubts, &job->doubts));
        AXF_TRY(axf_run_tallied(step, AXF_KERNEL_line_sums, job, items, &job->tallies, tallies,
                                AXF_SUM_TALLIES));
    } else {
        job->doubts = job->tallies + AXF_SUM_TALLIES;
    }
    axf_free_table(step, job->tree);
    AXF_TRY(doubts ? redo_doubts(step, job, doubts, longest, &faults->overflow) : AXFOLD_OK);
    axf_free_table(step, job->doubts);
    return AXFOLD_OK;
}
