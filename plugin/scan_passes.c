/* The passes of a scan over one tile in the backend's memory. */
#include "backends/common/scan_exact.h"
#include "plugin/primitives.h"
#include "plugin/scan.h"

enum {
    LEAST_SPAN = 64,
    /* A doubt costs a second run through its piece, and an enclosure loosens along one. */
    MOST_SPAN = 1 << 16,
    /* Lines that a CPU thread wants side by side, where they lie along memory and across it. */
    LANES_ALONG = 16,
    LANES_ACROSS = 128,
    WIDEST_ITEM = 2048,
    /* Elements that repay waking a thread. */
    WORTHWHILE = 1 << 15,
    /* Accumulators for a batch of lines. */
    LEAST_EXACT_BYTES = 256 << 10,
    CACHED_EXACT_BYTES = 8 << 20,
    MOST_EXACT_BYTES = 256 << 20
};

axfold_status axf_grow(axf_step *step, axf_growing *table, int64_t bytes) {
    if (bytes > table->bytes) {
        axf_free_table(step, table->data);
        *table = (axf_growing){0};
        AXF_TRY(axf_kernel_table(step, (size_t)bytes, &table->data));
        table->bytes = bytes;
    }
    return AXFOLD_OK;
}

static bool runs_on_cuda(const axf_step *step) {
    return step->engine == &step->context->engines[AXF_CUDA];
}

static int64_t exact_bytes(const axf_step *step) {
    axfold_device device = step->engine->info.device;
    return axf_clamp(axf_tile_budget(step->context, device) / 4, LEAST_EXACT_BYTES,
                     axf_on_host(device) ? CACHED_EXACT_BYTES : MOST_EXACT_BYTES);
}

/* Spans are an odd number of cache lines, so that pieces side by side use different cache sets. */
static void cut(axf_scan_job *job, int64_t segments, int64_t most_span) {
    int64_t span = axf_clamp(axf_pieces(job->length, segments), LEAST_SPAN, most_span);
    job->span = (axf_pieces(span, 32) | 1) * 32;
    job->segments = axf_max(axf_pieces(job->length, job->span), 1);
}

/* Whole lines take one pass and segments two, so lines are cut only if they are too few. */
static void cut_for_threads(int64_t threads, axf_scan_job *job) {
    threads = axf_clamp(job->lines * job->length / WORTHWHILE, 1, threads);
    bool across = axf_scans_across(job);
    int64_t lanes = across                              ? axf_min(job->lines, LANES_ACROSS)
                    : job->types.method == AXF_WRAPPING ? 1
                                                        : LANES_ALONG;
    int64_t items = threads > 1 ? 4 * threads : 1;
    bool enough = job->lines >= lanes * threads;
    cut(job, enough ? 1 : axf_pieces(items * lanes, across ? lanes : job->lines),
        across ? AXF_MAX_RUN : MOST_SPAN);
    if (across) {
        int64_t strips = axf_pieces(axf_pieces(job->lines, WIDEST_ITEM), threads) * threads;
        job->bundle = enough ? axf_pieces(job->lines, strips * 16) * 16 : job->lines;
    } else {
        job->bundle = lanes * axf_pieces(WORTHWHILE, lanes * axf_clamp(job->length, 1, job->span));
    }
}

void axf_cut_lines(const axf_step *step, axf_scan_job *job) {
    if (axf_has_long_ranges(step)) {
        cut_for_threads(step->context->options.threads, job);
        return;
    }
    /* As many as the backend has threads, if the fallback has room for those of one line. */
    int64_t pieces = runs_on_cuda(step)                       ? 1 << 18
                     : axf_on_host(step->engine->info.device) ? 1 << 10
                                                              : 1 << 15;
    int64_t room = exact_bytes(step) / (axf_words(job->types.terms) * (int64_t)8);
    cut(job, axf_clamp(pieces / job->lines, 1, room), MOST_SPAN);
    job->bundle = 1;
}

/* Replaces each total in the table by the sum of `before`, which may be NULL, and of the totals
 * before it in its line. */
static axfold_status spread(axf_step *step, axf_scan_fold_job job, void *before) {
    job.fan = runs_on_cuda(step) ? 512 : 64;
    int64_t groups = axf_pieces(job.segments, job.fan);
    int64_t items = groups * job.lines;
    if (groups == 1) {
        job.groups = before;
        return axf_run_kernel(step, AXF_KERNEL_scan_spread, &job, items);
    }
    AXF_TRY(
        axf_kernel_table(step, (size_t)(items * axf_running_words(job.method)) * 8, &job.groups));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_scan_fold, &job, items));
    axf_scan_fold_job above = {job.method, job.lines, groups, .table = job.groups};
    AXF_TRY(spread(step, above, before));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_scan_spread, &job, items));
    axf_free_table(step, job.groups);
    return AXFOLD_OK;
}

axfold_status axf_scan_tile(axf_scanner *scanner, axf_scan_job *job, axf_carries carries,
                            bool *doubted) {
    axf_step *step = scanner->step;
    axf_scan_method method = job->types.method;
    int64_t pieces = job->lines * job->segments;
    int64_t items = axf_pieces(pieces, job->bundle);
    AXF_TRY(axf_grow(step, &scanner->doubts, method == AXF_WRAPPING ? 0 : pieces));
    job->doubts = scanner->doubts.data;
    job->starts = job->ends = carries.running;
    if (job->segments > 1) {
        AXF_TRY(axf_grow(step, &scanner->starts, pieces * axf_running_words(method) * 8));
        job->starts = scanner->starts.data;
        AXF_TRY(axf_run_kernel(step, AXF_KERNEL_scan_totals, job, items));
        axf_scan_fold_job totals = {method, job->lines, job->segments, .table = job->starts};
        AXF_TRY(spread(step, totals, carries.running));
    }
    int64_t tallies[AXF_SCAN_TALLIES] = {[AXF_SCAN_OVERFLOW] = scanner->outcome.overflow};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_scan_prefixes, job, items, &job->tallies, tallies,
                            AXF_SCAN_TALLIES));
    scanner->outcome.overflow = tallies[AXF_SCAN_OVERFLOW];
    *doubted = tallies[AXF_SCAN_DOUBTED] != 0;
    return AXFOLD_OK;
}

axfold_status axf_scan_tile_exactly(axf_scanner *scanner, const axf_scan_job *job,
                                    axf_carries carries, bool only_carry) {
    axf_step *step = scanner->step;
    axf_scan_exact_job exact = {.scan = *job,
                                .from_zero = job->segments == 1 && !carries.exact,
                                .only_carry = only_carry,
                                .doubt_all = step->context->always_exact};
    exact.scan.ends = carries.running;
    int64_t words = axf_words(job->types.terms);
    int64_t line_bytes = job->segments * words * 8;
    bool in_place = job->segments == 1 && carries.exact;
    int64_t batch =
        in_place ? job->lines : axf_clamp(exact_bytes(step) / line_bytes, 1, job->lines);
    AXF_TRY(axf_grow(step, &scanner->words, in_place ? 0 : batch * line_bytes));
    exact.words = in_place ? carries.exact : scanner->words.data;

    for (; exact.first_line < job->lines; exact.first_line += batch) {
        exact.lines = axf_min(batch, job->lines - exact.first_line);
        exact.carries = carries.exact ? carries.exact + exact.first_line * words : NULL;
        int64_t items = exact.lines * job->segments;
        if (job->segments > 1) {
            AXF_TRY(axf_run_kernel(step, AXF_KERNEL_scan_exact_totals, &exact, items));
            axf_scan_fold_job totals = {AXF_WRAPPING, exact.lines * words, job->segments,
                                        .table = exact.words};
            AXF_TRY(spread(step, totals, exact.carries));
        }
        int64_t tallies[AXF_SCAN_TALLIES] = {0};
        AXF_TRY(axf_run_tallied(step, AXF_KERNEL_scan_exact, &exact, items, &exact.scan.tallies,
                                tallies, AXF_SCAN_TALLIES));
        scanner->outcome.recomputed += tallies[AXF_SCAN_RECOMPUTED];
    }
    return AXFOLD_OK;
}
