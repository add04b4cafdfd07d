/* Exact totals on the host, and writing them into a partial state. */
#ifndef AXF_TOTALS_H
#define AXF_TOTALS_H

#include "plugin/axes.h"
#include "plugin/rests.h"

#include <pthread.h>

/* An enclosure is exact if nothing was lost, or if its sum is NaN or infinite. */
static inline bool axf_is_exact(axf_enclosure e) {
    return e.slack == 0.0 || !axf_finite(e.sum);
}

/* An exact enclosure for as long as that will do, and fixed point for the rest. */
typedef struct axf_total {
    axf_type type;
    axf_enclosure head;
    bool wide; /* the words are in use */
    int64_t words[AXF_WORDS(AXF_PRODUCTS)];
} axf_total;

/* type is that of the words that will be added. */
static inline void axf_start_total(axf_total *total, axf_type type) {
    total->type = type;
    total->head = (axf_enclosure){0.0, 0.0, 0.0, 0.0};
    total->wide = false;
}

void axf_add_exact_enclosure(axf_total *total, axf_enclosure e);
void axf_add_words(axf_total *total, const int64_t *words);

/* A state whose arrays are being filled, by any number of threads. */
typedef struct axf_state_writer {
    axfold_context *context;
    const axf_state *state;
    /* Its arrays with the axes that blocks come in: the input's, or one. */
    axf_array views[AXF_STATE_ARRAYS];

    pthread_mutex_t lock; /* for what follows */
    axf_rests rests;
    int64_t skipped;    /* elements */
    int64_t recomputed; /* totals that took fixed point */
} axf_state_writer;

/* A box of outputs on its way into the state. Its real numbers are numbered as in a kernel. */
typedef struct axf_block {
    axf_state_writer *writer;
    io_box box;
    int parts;
    int64_t outputs;
    axf_dims place;
    int64_t first_place;
    axf_indices indices;
    double *buffer; /* dense boxes of high, low and skipped, end to end */
    int64_t skipped;
    int64_t recomputed;
} axf_block;

/* The host memory that a block takes for each real number. */
enum { AXF_BLOCK_BYTES = 24 };

/* kept numbers the box's elements, and indices maps that to the whole result. */
axfold_status axf_open_block(axf_state_writer *writer, const io_box *box, const axf_axes *kept,
                             const axf_indices *indices, axf_block *block, axfold_error *error);
/* Uses up the total. Each output must get one. */
axfold_status axf_put_total(axf_block *block, int64_t output, axf_total *total,
                            axfold_error *error);
/* Writes it unless status is a failure, and frees it. Returns the outcome. */
axfold_status axf_close_block(axf_block *block, axfold_status status, axfold_error *error);

#endif
