/* GSL's vector_bfgs2 on a cost whose evaluation may fail or be cancelled. */
#ifndef AXF_MINIMISE_H
#define AXF_MINIMISE_H

#include "plugin/resident.h"

typedef enum axf_stop { AXF_CONVERGED, AXF_AT_MAX_ITER, AXF_NO_PROGRESS } axf_stop;

/* Points and gradients are on the host. */
typedef struct axf_objective {
    void *user;
    /* Never asked for one point twice running. */
    axfold_status (*cost)(void *user, const double *point, double *cost);
    /* At the last point whose cost was taken, and once only. */
    axfold_status (*gradient)(void *user, const double *point, double *gradient);
} axf_objective;

typedef struct axf_descent {
    axf_objective objective;
    int64_t count;
    double *point; /* the start, and then the best */
    int64_t most_iterations;
    double tolerance; /* for the gradient's norm */

    /* What it found. costs starts with that of the start, and falls; the caller frees it, also
     * after a failure. */
    axf_stop stop;
    int64_t iterations;
    double *costs;
    double slope; /* the gradient's norm at the point */
} axf_descent;

/* What it takes of the host's memory, apart from the costs. */
double axf_descent_bytes(int64_t count);

/* Reports iterations as the progress. Its last call of the cost is for the best point. It stays at
 * a start whose cost or slope is not finite. */
axfold_status axf_descend(axf_step *step, axf_descent *descent);

#endif
