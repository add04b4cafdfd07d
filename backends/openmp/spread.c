/* Which terms of a reduction each item takes. */
#include "backends/openmp/queue.h"

enum {
    /* Terms of an item that make up for the cost of merging its result. */
    WORTHWHILE = 64,
    /* Parts of all outputs together, which bounds their memory. */
    MOST_ITEMS = 1 << 22
};

static void choose_interleave(const axf_terms *terms, omp_spread *spread) {
    int64_t width = terms->kept.extent[0];
    int64_t run = terms->reduced.extent[0];
    int64_t most = axf_min(terms->terms / WORTHWHILE, MOST_ITEMS / spread->columns);
    if (axf_runs_along_terms(terms)) {
        spread->across = 1;
    } else if (width < 32 && spread->columns == terms->outputs) {
        spread->across = width;
    } else {
        return;
    }
    /* A short run that comes many times is taken whole. */
    spread->interleave = run <= axf_min(most, 1024) ? run : axf_clamp(most, 1, axf_min(run, 32));
}

void omp_lay_rows(const axf_dims *reduced, omp_spread *spread) {
    int64_t run = reduced->extent[0];
    spread->rows = *reduced;
    spread->slot_stride = reduced->stride[0];
    if (spread->interleave == run) {
        axf_drop_first_axis(&spread->rows);
    } else {
        spread->run = run;
        spread->rows.extent[0] = axf_pieces(run, spread->interleave);
        spread->rows.stride[0] *= spread->interleave;
    }
}

void omp_plan_spread(const axf_queue *queue, const axf_terms *terms, int64_t columns,
                     omp_spread *spread) {
    *spread = (omp_spread){.columns = columns, .across = columns, .interleave = 1};
    /* A host thread runs its lanes one after another, so slots would read the memory many times.
     * What fits the cache keeps them, which lets a machine without a device test them. */
    if (queue->on_device || terms->terms * columns < 1 << 16) {
        choose_interleave(terms, spread);
    }
    spread->groups = columns / spread->across;

    int64_t run = terms->reduced.extent[0];
    omp_lay_rows(&terms->reduced, spread);
    spread->row_count = terms->terms / run * axf_pieces(run, spread->interleave);

    int64_t wanted =
        queue->on_device ? OMP_DEVICE_THREADS : (int64_t)queue->host.threads * OMP_LANES;
    int64_t splits = axf_max(1, wanted / (columns * spread->interleave));
    spread->span = axf_clamp(axf_pieces(spread->row_count, splits), WORTHWHILE, AXF_MAX_RUN);
    spread->parts = axf_pieces(spread->row_count, spread->span) * spread->interleave;
    spread->items = spread->parts * columns;
}
