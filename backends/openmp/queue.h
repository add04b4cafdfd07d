/* What the OpenMP backend's files share. */
#ifndef AXF_OPENMP_QUEUE_H
#define AXF_OPENMP_QUEUE_H

#include "backends/backend.h"
#include "backends/openmp/launch.h"

typedef struct omp_buffer {
    void *data;
    size_t size;
} omp_buffer;

struct axf_queue {
    int device; /* OpenMP's number, which is that of the host if there is no other */
    bool on_device;
    axf_queue_setup host; /* its threads, for when there is no device */
    omp_buffer partials;
    omp_buffer doubts;
    omp_buffer staging;
};

/* How items are laid over a reduction, fastest first: `across` columns, `interleave` slots that
 * take the terms of a run in turn, the other columns, and splits of the terms. Neighbouring items
 * then read neighbouring elements. */
typedef struct omp_spread {
    int64_t columns;
    int64_t across;
    int64_t groups; /* of that many columns */
    int64_t interleave;
    int64_t slot_stride;
    axf_dims rows; /* a slot's terms; the last one of each run may not exist for it */
    int64_t run;   /* the terms of a run for all slots together; 0 if each has them all */
    int64_t row_count;
    int64_t span;  /* rows in a split */
    int64_t parts; /* items for each column */
    int64_t items;
} omp_spread;

void omp_plan_spread(const axf_queue *queue, const axf_terms *terms, int64_t columns,
                     omp_spread *spread);
/* Makes a planned spread one over another array, whose terms have the same extents. */
void omp_lay_rows(const axf_dims *reduced, omp_spread *spread);

/* Where one item stands in its terms. */
typedef struct omp_cursor {
    int64_t column;
    int64_t part;
    int64_t slot;
    int64_t row;
    int64_t end;
} omp_cursor;

#pragma omp declare target

AXF_INLINE omp_cursor omp_start(const omp_spread *spread, int64_t item) {
    omp_cursor at;
    int64_t rest = item / spread->across;
    at.slot = rest % spread->interleave;
    rest /= spread->interleave;
    at.column = rest % spread->groups * spread->across + item % spread->across;
    int64_t split = rest / spread->groups;
    at.part = split * spread->interleave + at.slot;
    at.row = split * spread->span;
    at.end = axf_min(at.row + spread->span, spread->row_count);
    return at;
}

/* Moves past the next terms that are rows.stride[0] apart. Returns how many, and their offset. */
AXF_INLINE int64_t omp_advance(const omp_spread *spread, omp_cursor *at, int64_t *offset) {
    int64_t length = spread->rows.extent[0];
    int64_t within = at->row % length;
    int64_t count = axf_min(length - within, at->end - at->row);
    *offset = axf_offset(&spread->rows, at->row) + at->slot * spread->slot_stride;
    at->row += count;
    return count -
           (spread->run && (within + count - 1) * spread->interleave + at->slot >= spread->run);
}

#pragma omp end declare target

/* Makes a device buffer at least this large. Its contents are lost. */
axfold_status omp_reserve(axf_queue *queue, omp_buffer *buffer, size_t size, axfold_error *error);

axfold_status omp_run(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                      axfold_error *error);
axfold_status omp_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error);
axfold_status omp_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error);
axfold_status omp_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error);
axfold_status omp_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error);
axfold_status omp_sum_products(axf_queue *queue, const axf_products *products,
                               const axf_result *result, axf_doubts *doubts, axfold_error *error);
axfold_status omp_enclose_products(axf_queue *queue, const axf_products *products,
                                   double *enclosures, axfold_error *error);
axfold_status omp_add_products_exactly(axf_queue *queue, const axf_products *products,
                                       const axf_picks *picks, int64_t *words, axfold_error *error);
axfold_status omp_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                 int64_t *words, const axf_result *result,
                                 const axf_indices *indices, int64_t *overflow,
                                 axfold_error *error);

#endif
