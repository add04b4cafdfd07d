#include "plugin/ops/recurrence.h"

#include "backends/common/line_sums.h"
#include "plugin/product.h"

enum { MOST_KEPT = 4096, MOST_AT_ONCE = 32 };
/* Allocations of this size get huge pages. */
enum { SLAB_BYTES = 16 << 20 };

static size_t vector_bytes(const axf_recurrence *r) {
    return (size_t)r->space->length * sizeof(double);
}

/* A lack of memory leaves *memory NULL, and is no failure. */
static axfold_status try_table(axf_step *step, size_t bytes, void **memory) {
    *memory = NULL;
    axfold_status status = axf_kernel_table(step, bytes, memory);
    return status == AXFOLD_NO_MEMORY ? AXFOLD_OK : status;
}

axfold_status axf_open_recurrence(axf_recurrence *r) {
    axf_step *step = r->space->step;
    void *memory = NULL;
    for (int i = 0; i < AXF_WORK_VECTORS; i++) {
        AXF_TRY(axf_kernel_table(step, vector_bytes(r), &memory));
        r->work[i] = memory;
    }
    AXF_TRY(axf_host_table(step, MOST_KEPT * sizeof *r->kept, &memory));
    r->kept = memory;
    /* Launches and products need memory too, once the vectors have taken all they can; a product
     * with long rows takes a byte for each entry. */
    const axf_entries *entries = &r->matrix->entries;
    int64_t tree = r->matrix->longest >= AXF_GROUP ? entries->count * r->space->parts : 0;
    double reserved = fmin(0x1p28 + 1.25 * (double)tree, axf_room_left(step) / 4);
    if (reserved >= 1.0) {
        AXF_TRY(try_table(step, (size_t)reserved, &r->reserve));
    }
    r->full = !r->reserve;
    return AXFOLD_OK;
}

static axfold_status keep_more(axf_recurrence *r) {
    axf_step *step = r->space->step;
    /* Whole cache lines, which keeps every vector aligned. */
    int64_t pitch = axf_pieces((int64_t)vector_bytes(r), 256) * 256;
    int64_t count =
        axf_min(axf_min(axf_pieces(SLAB_BYTES, pitch), MOST_AT_ONCE),
                axf_min(MOST_KEPT - r->kept_count, (int64_t)axf_room_left(step) / pitch));
    void *slab = NULL;
    if (count > 0) {
        AXF_TRY(try_table(step, (size_t)(count * pitch), &slab));
    }
    for (int64_t i = 0; slab && i < count; i++) {
        r->kept[r->kept_count++] = (double *)slab + i * (pitch / 8);
    }
    if (!slab) {
        r->full = true;
        axf_free_table(step, r->reserve);
    }
    return AXFOLD_OK;
}

axfold_status axf_apply(const axf_recurrence *r, double *x, double *y) {
    axfold_dtype dtype = axfold_dtype_named(r->space->parts == 2 ? "complex128" : "float64");
    return axf_multiply(r->space->step, r->matrix, &(axf_vectors){x, dtype, 1, 1, 1},
                        &(axf_vectors){y, dtype, 1, 1, 1});
}

static double *vector_at(const axf_recurrence *r, int64_t j) {
    return j == 0               ? r->home
           : j <= r->kept_count ? r->kept[j - 1]
                                : r->work[(j - 1 - r->kept_count) % AXF_WORK_VECTORS];
}

static double norm_at(const axf_recurrence *r, int64_t j) {
    return j == 0 ? r->home_norm : r->t.beside[j - 1];
}

/* Turns the product with vector j, which is in the place of the next, into that one. */
static axfold_status finish_vector(const axf_recurrence *r, int64_t j, double diagonal,
                                   double *norm) {
    double *next = vector_at(r, j + 1);
    double size = norm_at(r, j);
    axf_summand terms[3] = {{next, 1.0 / size, false}, {vector_at(r, j), -diagonal / size, false}};
    if (j > 0) {
        terms[2] = (axf_summand){vector_at(r, j - 1), -size / norm_at(r, j - 1), false};
    }
    AXF_TRY(axf_combine(r->space, next, terms, j > 0 ? 3 : 2, r->locked_count ? NULL : norm));
    return r->locked_count ? axf_project_out(r->space, next, r->locked, r->locked_count, norm)
                           : AXFOLD_OK;
}

void axf_begin_run(axf_recurrence *r, double *vectors, int64_t count, double norm) {
    r->locked = vectors;
    r->locked_count = count;
    r->home = vectors + count * r->space->length;
    r->home_norm = norm;
    r->t.size = 0;
}

axfold_status axf_advance_run(axf_recurrence *r) {
    int64_t j = r->t.size;
    if (j == r->kept_count && !r->full) {
        AXF_TRY(keep_more(r));
    }
    double diagonal = 0.0;
    double beside = 0.0;
    AXF_TRY(axf_apply(r, vector_at(r, j), vector_at(r, j + 1)));
    AXF_TRY(axf_dot(r->space, vector_at(r, j), vector_at(r, j + 1), &diagonal));
    diagonal /= norm_at(r, j) * norm_at(r, j);
    AXF_TRY(finish_vector(r, j, diagonal, &beside));
    return axf_extend_tridiagonal(r->space->step, &r->t, diagonal, beside);
}

/* The first vector is overwritten no earlier than with the fourth, when it is no longer needed. */
axfold_status axf_end_run(axf_recurrence *r) {
    axf_mixture ritz = {.space = r->space, .target = r->home};
    for (int64_t j = 0; j < r->t.size; j++) {
        if (j > r->kept_count + 1 && vector_at(r, j) == r->work[0]) {
            AXF_TRY(axf_end_mixture(&ritz, NULL));
        }
        if (j > r->kept_count) {
            AXF_TRY(axf_apply(r, vector_at(r, j - 1), vector_at(r, j)));
            AXF_TRY(finish_vector(r, j - 1, r->t.diagonal[j - 1], NULL));
        }
        AXF_TRY(axf_mix_in(&ritz,
                           (axf_summand){vector_at(r, j), r->t.lowest[j] / norm_at(r, j), false}));
    }
    return axf_end_mixture(&ritz, NULL);
}
