/* The exact fallback for line sums, on a batch of doubts. Lines are cut into pieces, which workers
 * sum on their own and then add to the accumulator of the doubt. */
#ifndef AXF_COMMON_LINE_FALLBACK_H
#define AXF_COMMON_LINE_FALLBACK_H

#include "backends/common/line_sums.h"

#define AXF_PIECE 1024

typedef struct axf_count_pieces_job {
    axf_line_sums_job sums;
    const int64_t *doubts;
    int64_t count;
    int64_t *pieces; /* of each doubt, and after a prefix sum its first */
    int64_t *words;  /* an accumulator for each doubt, zero at first */
    int64_t workers;
    int64_t *own_words; /* and one for each worker */
    int64_t *overflow;  /* the lowest item whose integer does not fit */
} axf_count_pieces_job;
typedef axf_count_pieces_job axf_add_pieces_job;
typedef axf_count_pieces_job axf_settle_doubts_job;

AXF_INLINE void axf_count_pieces(const axf_count_pieces_job *job, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        const int64_t *line = job->sums.entries.lines.pointers + job->doubts[i] / job->sums.width;
        job->pieces[i] = axf_pieces(line[1] - line[0], AXF_PIECE);
    }
}

AXF_INLINE void axf_add_piece(const axf_line_sums_job *sums, int64_t first, int64_t stop,
                              int64_t output, int64_t *words) {
    axf_kind kind = axf_any_kind(sums);
    for (int64_t i = first; i < stop; i++) {
        for (int p = 0; p < axf_products_per_entry(kind); p++) {
            axf_term term = axf_term_of(sums, kind, i, output, p);
            int products = axf_has_low_parts(term.a, term.x) ? 4 : 1;
            for (int k = 0; k < products; k++) {
                axf_fixed_add_product(words, 1, k & 1 ? term.a.low : term.a.high,
                                      k & 2 ? term.x.low : term.x.high);
            }
        }
        /* An entry is at most four products: complex numbers have no low parts of their own. */
        if ((i - first + 1) % (AXF_PRODUCT_CARRY_PERIOD / 4) == 0 || i + 1 == stop) {
            axf_fixed_carry(AXF_PRODUCTS, words, 1);
        }
    }
}

AXF_INLINE void axf_add_pieces(const axf_add_pieces_job *job, int64_t begin, int64_t end) {
    int64_t size = axf_words(AXF_PRODUCTS);
    for (int64_t worker = begin; worker < end; worker++) {
        int64_t *own = job->own_words + worker * size;
        for (int64_t piece = worker; piece < job->pieces[job->count]; piece += job->workers) {
            int64_t doubt = axf_search_lines(job->pieces, 0, job->count - 1, piece);
            int64_t item = job->doubts[doubt];
            const int64_t *line = job->sums.entries.lines.pointers + item / job->sums.width;
            int64_t first = line[0] + (piece - job->pieces[doubt]) * AXF_PIECE;
            for (int64_t i = 0; i < size; i++) {
                own[i] = 0;
            }
            axf_add_piece(&job->sums, first, axf_min(first + AXF_PIECE, line[1]),
                          item % job->sums.width, own);
            for (int64_t i = 0; i < size; i++) {
                if (own[i] != 0) {
                    axf_atomic_add(job->words + doubt * size + i, own[i]);
                }
            }
        }
    }
}

AXF_INLINE void axf_settle_doubts(const axf_settle_doubts_job *job, int64_t begin, int64_t end) {
    const axf_block *y = &job->sums.y;
    for (int64_t i = begin; i < end; i++) {
        int64_t item = job->doubts[i];
        uint64_t bits = 0;
        if (!axf_fixed_round(AXF_PRODUCTS, job->words + i * axf_words(AXF_PRODUCTS), y->type, 1,
                             &bits)) {
            axf_atomic_min(job->overflow, item);
        }
        axf_store_bits(axf_size(y->type), y->data,
                       axf_output_at(y, item / job->sums.width, item % job->sums.width), bits);
    }
}

#endif
