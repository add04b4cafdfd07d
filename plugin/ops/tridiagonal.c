#include "plugin/ops/tridiagonal.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_eigen.h>
#include <gsl/gsl_linalg.h>
#include <stdlib.h>

/* GSL has no eigensolver for a tridiagonal matrix, and its dense one takes the cube of the size. */
enum { MOST_DENSE = 160 };

axfold_status axf_extend_tridiagonal(axf_step *step, axf_tridiagonal *t, double diagonal,
                                     double beside) {
    if (t->size == t->capacity) {
        int64_t capacity = axf_max(2 * t->capacity, 32);
        void *memory = NULL;
        AXF_TRY(axf_host_table(step, (size_t)(5 * capacity) * sizeof(double), &memory));
        double *grown = memory;
        for (int64_t i = 0; i < t->size; i++) {
            grown[i] = t->diagonal[i];
            grown[capacity + i] = t->beside[i];
        }
        axf_free_table(step, t->diagonal);
        *t = (axf_tridiagonal){
            t->size, capacity, grown, grown + capacity, grown + 2 * capacity, grown + 3 * capacity};
    }
    t->diagonal[t->size] = diagonal;
    t->beside[t->size++] = beside;
    return AXFOLD_OK;
}

static axfold_status from_gsl(const axf_step *step, int code) {
    if (code == GSL_ENOMEM) {
        return AXF_OUT_OF_MEMORY(step->error);
    }
    return code == GSL_SUCCESS
               ? AXFOLD_OK
               : AXFOLD_FAIL(step->error, AXFOLD_INTERNAL, NULL, "GSL: %s", gsl_strerror(code));
}

/* Whether every pivot of t - shift is positive. */
static bool is_below_spectrum(const axf_tridiagonal *t, double shift) {
    double pivot = t->diagonal[0] - shift;
    for (int64_t i = 1; i < t->size && pivot > 0.0; i++) {
        pivot = (t->diagonal[i] - shift) - t->beside[i - 1] * (t->beside[i - 1] / pivot);
    }
    return pivot > 0.0;
}

/* A few rounding errors below the lowest eigenvalue, by bisection. */
static double find_shift(const axf_tridiagonal *t) {
    double bound = 0.0;
    for (int64_t i = 0; i < t->size; i++) {
        bound = fmax(bound, fabs(t->diagonal[i]) + (i ? t->beside[i - 1] : 0.0) +
                                (i + 1 < t->size ? t->beside[i] : 0.0));
    }
    double low = -bound;
    double high = bound;
    while (high - low > bound * DBL_EPSILON) {
        double middle = 0.5 * (low + high);
        *(is_below_spectrum(t, middle) ? &low : &high) = middle;
    }
    return low - 4.0 * DBL_EPSILON * bound;
}

/* Inverse iteration. It starts from the first axis: of the copies that rounding makes of a
 * converged eigenvalue, that picks the one which the run's start vector holds. */
axfold_status axf_track_lowest(axf_step *step, axf_tridiagonal *t) {
    size_t size = (size_t)t->size;
    memset(t->lowest, 0, size * sizeof(double));
    t->lowest[0] = 1.0;
    if (size == 1) {
        return AXFOLD_OK;
    }
    double shift = find_shift(t);
    double *solution = t->spare + size;
    for (size_t i = 0; i < size; i++) {
        t->spare[i] = t->diagonal[i] - shift;
    }
    gsl_vector_view shifted = gsl_vector_view_array(t->spare, size);
    gsl_vector_view beside = gsl_vector_view_array(t->beside, size - 1);
    gsl_vector_view before = gsl_vector_view_array(t->lowest, size);
    gsl_vector_view after = gsl_vector_view_array(solution, size);
    for (int round = 0; round < 4; round++) {
        AXF_TRY(from_gsl(step, gsl_linalg_solve_symm_tridiag(&shifted.vector, &beside.vector,
                                                             &before.vector, &after.vector)));
        double scale = 1.0 / gsl_blas_dnrm2(&after.vector);
        for (size_t i = 0; i < size; i++) {
            t->lowest[i] = scale * solution[i];
        }
    }
    return AXFOLD_OK;
}

/* dense is zeroed room for two matrices. */
static int diagonalise(axf_tridiagonal *t, double *dense, gsl_eigen_symmv_workspace *workspace) {
    size_t size = (size_t)t->size;
    for (size_t i = 0; i < size; i++) {
        dense[i * size + i] = t->diagonal[i];
        if (i > 0) {
            dense[i * size + i - 1] = t->beside[i - 1]; /* GSL reads the lower triangle */
        }
    }
    gsl_matrix_view matrix = gsl_matrix_view_array(dense, size, size);
    gsl_matrix_view vectors = gsl_matrix_view_array(dense + size * size, size, size);
    gsl_vector_view values = gsl_vector_view_array(t->spare, size);
    gsl_vector_view lowest = gsl_vector_view_array(t->lowest, size);
    int code = gsl_eigen_symmv(&matrix.matrix, &values.vector, &vectors.matrix, workspace);
    return code != GSL_SUCCESS ? code
                               : gsl_matrix_get_col(&lowest.vector, &vectors.matrix,
                                                    gsl_vector_min_index(&values.vector));
}

axfold_status axf_solve_lowest(axf_step *step, axf_tridiagonal *t) {
    size_t size = (size_t)t->size;
    if (size == 1 || size > MOST_DENSE) {
        return axf_track_lowest(step, t);
    }
    double *dense = calloc(2 * size * size, sizeof *dense);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(size);
    int code = dense && workspace ? diagonalise(t, dense, workspace) : GSL_ENOMEM;
    gsl_eigen_symmv_free(workspace);
    free(dense);
    return from_gsl(step, code);
}
