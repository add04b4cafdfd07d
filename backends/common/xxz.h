/* Rows of the XXZ Hamiltonian's upper triangle. A state is a word with a bit for each site that is
 * up, and its row is its rank among the words with as many bits. */
#ifndef AXF_COMMON_XXZ_H
#define AXF_COMMON_XXZ_H

#include "backends/common/bits.h"
#include "backends/common/enclosure.h"
#include "backends/common/fixed.h"

#define AXF_MAX_SITES 63

/* All the bonds between two sites, which move an up spin from the lower one to the higher. */
typedef struct axf_hop {
    uint64_t low; /* the sites' bits */
    uint64_t high;
    double amplitude[2];
} axf_hop;

/* Adds quarter / 4 to the diagonal if an even number of these sites are up, and else takes it off.
 */
typedef struct axf_diagonal_term {
    uint64_t sites;
    double quarter;
} axf_diagonal_term;

typedef struct axf_xxz_model {
    int sites;
    int up;
    const int64_t *choose; /* n choose k, at n * 64 + k */
    const axf_hop *hops;   /* by rising high - low, so that a row's columns rise */
    int64_t hop_count;
} axf_xxz_model;

AXF_INLINE uint64_t axf_state_of_row(const axf_xxz_model *model, int64_t row) {
    uint64_t state = 0;
    int left = model->up;
    for (int64_t site = model->sites - 1; left > 0; site--) {
        int64_t below = model->choose[site * 64 + left];
        if (row >= below) {
            row -= below;
            state |= (uint64_t)1 << site;
            left--;
        }
    }
    return state;
}

/* The next larger word with as many bits. state is not zero. */
AXF_INLINE uint64_t axf_next_state(uint64_t state) {
    uint64_t carried = state + (state & (0 - state));
    return carried | (state ^ carried) >> 2 >> axf_lowest_bit(state);
}

/* What these bits of a state add to its row, given how many of its bits lie below them. */
AXF_INLINE int64_t axf_row_share(const axf_xxz_model *model, uint64_t bits, int below) {
    int64_t share = 0;
    for (; bits; bits &= bits - 1) {
        share += model->choose[axf_lowest_bit(bits) * 64 + ++below];
    }
    return share;
}

AXF_INLINE bool axf_can_hop(const axf_hop *hop, uint64_t state) {
    return (state & (hop->low | hop->high)) == hop->low;
}

/* Finds the most hops that any row has. */
typedef struct axf_xxz_width_job {
    axf_xxz_model model;
    int64_t *most;
} axf_xxz_width_job;

AXF_INLINE void axf_xxz_width(const axf_xxz_width_job *job, int64_t begin, int64_t end) {
    const axf_xxz_model *model = &job->model;
    int64_t most = 0;
    uint64_t state = 0;
    for (int64_t row = begin; row < end; row++) {
        state = row == begin ? axf_state_of_row(model, row) : axf_next_state(state);
        int64_t count = 0;
        for (int64_t h = 0; h < model->hop_count; h++) {
            count += axf_can_hop(&model->hops[h], state);
        }
        most = axf_max(most, count);
    }
    axf_atomic_max(job->most, most);
}

/* Writes whole padded rows, and the basis. Slot s of row r is element r * row_step + s * slot_step
 * of both columns and values. */
typedef struct axf_xxz_rows_job {
    axf_xxz_model model;
    const axf_diagonal_term *terms;
    int64_t term_count;
    int64_t slots;
    int64_t row_step;
    int64_t slot_step;
    void *columns;
    int column_size;
    double *values;
    int parts;
    uint64_t *basis;
    axf_result diagonal; /* a mean of four terms, which divides by four before its one rounding */
    int64_t *in_doubt;   /* set if any diagonal entry is left as NaN */
} axf_xxz_rows_job;

AXF_INLINE double axf_signed_term(const axf_diagonal_term *term, uint64_t state) {
    return axf_count_bits(state & term->sites) & 1 ? -term->quarter : term->quarter;
}

AXF_INLINE void axf_store_diagonal(const axf_xxz_rows_job *job, int64_t row, uint64_t state) {
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    for (int64_t t = 0; t < job->term_count; t++) {
        AXF_CASCADE(double, fabs, e.sum, e.rest, e.slack, axf_signed_term(&job->terms[t], state));
    }
    /* The terms are finite, so an infinity here is a passing overflow. */
    if (!axf_settle(&job->diagonal, row, axf_enclose_cascade(e, 0.0))) {
        ((double *)job->diagonal.data)[axf_offset(&job->diagonal.place, row)] = (double)NAN;
        axf_atomic_max(job->in_doubt, 1);
    }
}

AXF_INLINE void axf_store_slot(const axf_xxz_rows_job *job, int64_t row, int64_t slot,
                               int64_t column, double real, double imaginary) {
    int64_t at = row * job->row_step + slot * job->slot_step;
    axf_store_bits(job->column_size, job->columns, at, (uint64_t)column);
    job->values[at * job->parts] = real;
    if (job->parts == 2) {
        job->values[at * 2 + 1] = imaginary;
    }
}

AXF_INLINE void axf_xxz_rows(const axf_xxz_rows_job *job, int64_t begin, int64_t end) {
    const axf_xxz_model *model = &job->model;
    uint64_t state = 0;
    for (int64_t row = begin; row < end; row++) {
        state = row == begin ? axf_state_of_row(model, row) : axf_next_state(state);
        job->basis[row] = state;
        axf_store_slot(job, row, 1, row, 0.0, 0.0);
        axf_store_diagonal(job, row, state);

        int64_t slot = 2;
        for (int64_t h = 0; h < model->hop_count; h++) {
            const axf_hop *hop = &model->hops[h];
            if (axf_can_hop(hop, state)) {
                /* Only the bits from the one site to the other change their share. */
                uint64_t between = state & (hop->high - hop->low);
                int below = axf_count_bits(state & (hop->low - 1));
                int64_t column = row - axf_row_share(model, between, below) +
                                 axf_row_share(model, between ^ hop->low ^ hop->high, below);
                axf_store_slot(job, row, slot++, column, hop->amplitude[0], hop->amplitude[1]);
            }
        }
        axf_store_slot(job, row, 0, slot - 1, 0.0, 0.0);
        for (; slot < job->slots; slot++) {
            axf_store_slot(job, row, slot, 0, 0.0, 0.0);
        }
    }
}

/* The exact fallback for those entries. Item i has accumulator i, and every `items`-th row. */
typedef struct axf_xxz_exact_job {
    axf_xxz_rows_job rows;
    int64_t items;
    int64_t *words;
} axf_xxz_exact_job;

AXF_INLINE void axf_redo_diagonal(const axf_xxz_rows_job *job, int64_t row, int64_t *words) {
    axf_clear_words(AXF_F64, words);
    for (int64_t t = 0; t < job->term_count; t++) {
        double term = axf_signed_term(&job->terms[t], job->basis[row]);
        axf_fixed_add_float(AXF_F64, words, 1, axf_double_bits(term));
        if ((t + 1) % axf_carry_period(AXF_F64) == 0) {
            axf_fixed_carry(AXF_F64, words, 1);
        }
    }
    axf_fixed_settle(AXF_F64, words, &job->diagonal, row);
}

AXF_INLINE void axf_xxz_exact(const axf_xxz_exact_job *job, int64_t begin, int64_t end) {
    const axf_result *diagonal = &job->rows.diagonal;
    for (int64_t first = 0; first < diagonal->outputs; first += job->items) {
        for (int64_t i = begin; i < axf_min(end, diagonal->outputs - first); i++) {
            if (axf_is_nan(AXF_F64, diagonal->data, axf_offset(&diagonal->place, first + i), 0)) {
                axf_redo_diagonal(&job->rows, first + i, job->words + i * axf_words(AXF_F64));
            }
        }
    }
}

#endif
