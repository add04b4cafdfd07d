/* The lowest eigenpairs of a Hermitian matrix, one Lanczos run after another. */
#ifndef AXF_LEVELS_H
#define AXF_LEVELS_H

#include "plugin/ops/recurrence.h"

typedef struct axf_search {
    int64_t count;
    double tolerance;
    int64_t most_iterations;
    uint64_t seed;
    int exponent; /* the user's matrix is 2 to this power times the recurrence's */
    double norm;  /* a lower bound on the 2-norm of the latter, which the search raises */

    double *vectors; /* end to end, in the backend's memory */
    bool has_start;  /* the first holds the user's, with its largest part near 1 */
    /* On the host; rising, and for the user's matrix. */
    double *values;
    double *residuals;
    int64_t iterations;
} axf_search;

/* Fails unless every level converges. */
axfold_status axf_find_levels(axf_recurrence *r, axf_search *search);

#endif
