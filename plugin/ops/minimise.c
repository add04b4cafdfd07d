#include "plugin/ops/minimise.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_multimin.h>
#include <stdlib.h>

static const double first_step = 0.01;
static const double line_tolerance = 0.1;

/* Ten of GSL's, and the last point with its gradient. */
enum { VECTORS = 12 };

/* GSL's callbacks cannot fail. After a failure they compute nothing and give an infinite cost,
 * which ends its line search; the loop around it then returns the status. */
typedef struct search {
    axf_descent *descent;
    axfold_status status;
    int exponent; /* GSL sees the cost times 2^exponent */

    double *point; /* the last one evaluated */
    double *gradient;
    double cost;
    bool has_cost;
    bool has_gradient;
} search;

double axf_descent_bytes(int64_t count) {
    return VECTORS * (double)count * sizeof(double);
}

static size_t vector_bytes(const search *s) {
    return (size_t)s->descent->count * sizeof(double);
}

static axfold_status evaluate(search *s, const double *point, bool with_gradient) {
    const axf_objective *objective = &s->descent->objective;
    if (!s->has_cost || memcmp(s->point, point, vector_bytes(s)) != 0) {
        memcpy(s->point, point, vector_bytes(s));
        s->has_gradient = false;
        s->has_cost = true;
        AXF_TRY(objective->cost(objective->user, s->point, &s->cost));
    }
    if (with_gradient && !s->has_gradient) {
        s->has_gradient = true;
        AXF_TRY(objective->gradient(objective->user, s->point, s->gradient));
    }
    return AXFOLD_OK;
}

/* GSL's vectors are its own, and so dense. gradient may be NULL. */
static void give_both(const gsl_vector *point, void *user, double *cost, gsl_vector *gradient) {
    search *s = user;
    if (s->status == AXFOLD_OK) {
        s->status = evaluate(s, point->data, gradient != NULL);
    }
    /* A NaN would pass for progress. */
    bool sound = s->status == AXFOLD_OK && axf_finite(s->cost);
    *cost = sound ? ldexp(s->cost, s->exponent) : (double)INFINITY;
    for (size_t i = 0; gradient && i < gradient->size; i++) {
        gradient->data[i] = sound ? ldexp(s->gradient[i], s->exponent) : 0.0;
    }
}

static double give_cost(const gsl_vector *point, void *user) {
    double cost = 0.0;
    give_both(point, user, &cost, NULL);
    return cost;
}

static void give_gradient(const gsl_vector *point, void *user, gsl_vector *gradient) {
    double cost = 0.0;
    give_both(point, user, &cost, gradient);
}

/* Makes the last point evaluated the best, and says whether to go on from it. */
static axfold_status accept_point(axf_step *step, search *s, bool *more) {
    axf_descent *d = s->descent;
    int64_t n = d->iterations;
    if ((n & (n - 1)) == 0) {
        double *longer = realloc(d->costs, (size_t)(2 * n + 1) * sizeof *longer);
        if (!longer) {
            return AXF_OUT_OF_MEMORY(step->error);
        }
        d->costs = longer;
    }
    d->costs[n] = s->cost;
    memcpy(d->point, s->point, vector_bytes(s));
    gsl_vector_const_view gradient = gsl_vector_const_view_array(s->gradient, (size_t)d->count);
    d->slope = gsl_blas_dnrm2(&gradient.vector);
    d->stop = d->slope <= d->tolerance  ? AXF_CONVERGED
              : n == d->most_iterations ? AXF_AT_MAX_ITER
                                        : AXF_NO_PROGRESS;
    *more = d->stop == AXF_NO_PROGRESS && axf_finite(s->cost) && axf_finite(d->slope);
    step->context->progress.done = (uint64_t)n;
    return axf_poll_host(step->context, step->error);
}

static axfold_status iterate(axf_step *step, search *s, gsl_multimin_fdfminimizer *minimiser) {
    axf_descent *d = s->descent;
    gsl_multimin_function_fdf function = {give_cost, give_gradient, give_both, (size_t)d->count, s};
    gsl_vector_const_view start = gsl_vector_const_view_array(d->point, (size_t)d->count);
    gsl_multimin_fdfminimizer_set(minimiser, &function, &start.vector, first_step, line_tolerance);
    for (bool more = true; more;) {
        double before = minimiser->f;
        int outcome = gsl_multimin_fdfminimizer_iterate(minimiser);
        AXF_TRY(s->status);
        /* A line search that runs out of tries claims success. */
        if (outcome != GSL_SUCCESS || !(minimiser->f < before)) {
            break;
        }
        AXF_TRY(evaluate(s, minimiser->x->data, true));
        d->iterations++;
        AXF_TRY(accept_point(step, s, &more));
    }
    return evaluate(s, d->point, false);
}

/* GSL gives up on a gain below 2^-52 whatever the cost's size, and squares the gradient. */
static int exponent_for(double cost) {
    return cost == 0.0 || (cost > 0x1p-16 && cost < 0x1p64) ? 0 : -ilogb(cost);
}

axfold_status axf_descend(axf_step *step, axf_descent *descent) {
    search s = {.descent = descent};
    void *memory = NULL;
    AXF_TRY(axf_host_table(step, 2 * vector_bytes(&s), &memory));
    s.point = memory;
    s.gradient = s.point + descent->count;

    uint64_t total = (uint64_t)axf_max(descent->most_iterations, 1);
    axf_start_progress(step->context, total);
    bool more = false;
    AXF_TRY(evaluate(&s, descent->point, true));
    AXF_TRY(accept_point(step, &s, &more));
    if (more) {
        s.exponent = exponent_for(s.cost);
        gsl_multimin_fdfminimizer *minimiser = gsl_multimin_fdfminimizer_alloc(
            gsl_multimin_fdfminimizer_vector_bfgs2, (size_t)descent->count);
        if (!minimiser) {
            return AXF_OUT_OF_MEMORY(step->error);
        }
        axfold_status status = iterate(step, &s, minimiser);
        gsl_multimin_fdfminimizer_free(minimiser);
        AXF_TRY(status);
    }
    step->context->progress.done = total;
    return axf_poll_host(step->context, step->error);
}
