/* Running lanczos, and judging its results by plain loops in long double. */
#ifndef TESTS_CONFORMANCE_SPECTRUM_H
#define TESTS_CONFORMANCE_SPECTRUM_H

#include "conformance/target.h"
#include "conformance/values.h"
#include "support/sparse.h"

/* The arguments beside the matrix. Zero leaves one out. */
typedef struct request {
    int64_t k;
    double tol;
    int64_t max_iter;
    int64_t seed;
    const axfold_value *start;
    bool no_vectors;
} request;

/* The results, in host memory. */
typedef struct spectrum {
    int64_t count;
    int64_t iterations;
    int parts;
    const double *values;
    const double *residuals;
    const double *vectors; /* or NULL */
    axfold_value *copy;
} spectrum;

/* A context on the current target, whose options may set anything else. The caller destroys it. */
axfold_context *own_context(axfold_options options);

axfold_status try_lanczos(axfold_context *context, const axfold_value *matrix, request asked,
                          axfold_value **result);
/* These fail the test unless the call succeeds. */
spectrum spectrum_of(axfold_context *context, const axfold_value *matrix, request asked);
spectrum spectrum_of_list(const triplets *list, request asked);

/* Lists of float64 or complex128, without duplicates. */

/* Adds an entry and its mirror image. */
void add_pair(triplets *list, int64_t row, int64_t column, double real, double imaginary);
/* Between -1 and 1. */
double random_real(random_state *random);
/* The second differences along a line, whose level j is 2 - 2 cos((j + 1) pi / (n + 1)). */
triplets second_differences(int64_t n);
/* All the eigenvalues, rising, by Jacobi's method. */
void diagonalise(const triplets *list, double *values);

/* Checks order, residuals, orthonormality and phases. bound is tol times the matrix's norm. */
void check_pairs(const triplets *list, const spectrum *got, double bound);
void assert_near(double got, double expected, double distance);

#endif
