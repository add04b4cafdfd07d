/* Correctly rounded products of a matrix in rows with vectors, all in the backend's memory. */
#ifndef AXF_PRODUCT_H
#define AXF_PRODUCT_H

#include "plugin/matrix.h"

/* Element (i, j) is number i * row_step + j * column_step; a complex one counts once. */
typedef struct axf_vectors {
    void *data;
    axfold_dtype dtype;
    int64_t columns;
    int64_t row_step;
    int64_t column_step;
} axf_vectors;

/* y = matrix x. y is complex if either is, and does not overlap x. The fastest case is a float64
 * matrix with int32 indices, times one unbroken float64 vector. Uses axf_run_tallied. */
axfold_status axf_multiply(axf_step *step, const axf_matrix *matrix, const axf_vectors *x,
                           const axf_vectors *y);

#endif
