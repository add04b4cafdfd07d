/* One run sees one vector of each eigenspace. So each level has a run of its own, from a new random
 * vector and orthogonal to the levels before it, which is what finds multiplicities. */
#include "plugin/ops/levels.h"

#include <inttypes.h>

/* A start that is close to an eigenvector passes a loose tolerance at once. These steps bring out
 * whatever lies below it. */
enum { LEAST_STEPS = 20 };
/* Restarts that fail to halve the residual, before rounding is taken to have set its limit. */
enum { MOST_STALLS = 3 };
enum { TICKS = 1000 /* of progress, for a level */ };

/* The length of the random vector that is added to a unit start. */
static const double NOISE = 0x1p-4;

typedef struct level {
    axf_recurrence *r;
    axf_search *search;
    int64_t number;
    double *vector;
    uint64_t draws;
    bool from_start; /* this run began at the user's vector */
} level;

/* Twice is enough, unless next to nothing is left. */
static axfold_status orthogonalise(const level *l, double *norm) {
    const axf_space *space = l->r->space;
    if (l->number > 0) {
        AXF_TRY(axf_project_out(space, l->vector, l->search->vectors, l->number, NULL));
    }
    return axf_project_out(space, l->vector, l->search->vectors, l->number, norm);
}

static bool is_negligible(double norm) {
    return !(norm > 0x1p-24);
}

static axfold_status draw_start(level *l, double *norm) {
    do {
        AXF_TRY(axf_draw(l->r->space, l->vector, l->search->seed, l->draws++));
        AXF_TRY(orthogonalise(l, norm));
    } while (is_negligible(*norm));
    return AXFOLD_OK;
}

/* The user's start may have no part in the lowest level, so it gets a random one. */
static axfold_status blend_start(level *l, double *norm) {
    const axf_space *space = l->r->space;
    double *noise = l->r->work[0];
    double squares[2] = {0.0, 0.0};
    AXF_TRY(axf_draw(space, noise, l->search->seed, l->draws++));
    AXF_TRY(axf_dot(space, l->vector, l->vector, &squares[0]));
    AXF_TRY(axf_dot(space, noise, noise, &squares[1]));
    const axf_summand terms[] = {{l->vector, 1.0 / sqrt(squares[0]), false},
                                 {noise, NOISE / sqrt(squares[1]), false}};
    return axf_combine(space, l->vector, terms, 2, norm);
}

/* The residual to aim for, over the norm. A level inherits a part of those of all before it. */
static double aim(const level *l) {
    double room = l->search->count == 1 ? 0.75 : 0.5 / sqrt((double)l->search->count);
    double usual = fmax(room * l->search->tolerance, DBL_EPSILON);
    /* Beside the user's start, a lower level may have only its share of the noise, and adds that
     * much less to the residual than it would beside a random vector. */
    double share = NOISE / sqrt((double)l->r->space->dimension);
    return l->from_start ? fmin(usual, fmax(usual * share, 8 * DBL_EPSILON)) : usual;
}

/* By the digits that have converged. */
static void show_progress(const level *l, double estimate) {
    double digits = log(fmax(estimate / l->search->norm, DBL_MIN)) / log(fmin(aim(l), 0.5));
    double share = fmin(fmax(digits, 0.0), 1.0);
    axfold_context *context = l->r->space->step->context;
    uint64_t done = (uint64_t)(((double)l->number + 0.9 * share) * TICKS);
    context->progress.done = done > context->progress.done ? done : context->progress.done;
}

/* Runs until the lowest Ritz pair seems converged, or the iterations are spent. */
static axfold_status iterate(const level *l) {
    axf_search *search = l->search;
    axf_tridiagonal *t = &l->r->t;
    bool last_direction = l->number + 1 == l->r->space->dimension;
    for (int64_t next_test = 1; search->iterations < search->most_iterations;) {
        AXF_TRY(axf_advance_run(l->r));
        search->iterations++;
        int64_t j = t->size - 1;
        double before = j > 0 ? t->beside[j - 1] : 0.0;
        search->norm = fmax(search->norm, sqrt(before * before + t->diagonal[j] * t->diagonal[j] +
                                               t->beside[j] * t->beside[j]));
        double wanted = aim(l) * search->norm;
        double rounding = fmin(wanted, 16 * DBL_EPSILON * search->norm);
        if (t->beside[j] <= rounding || last_direction) {
            break;
        }
        if (t->size == next_test) {
            next_test += 1 + t->size / 32;
            AXF_TRY(axf_track_lowest(l->r->space->step, t));
            double estimate = t->beside[j] * fabs(t->lowest[j]);
            show_progress(l, estimate);
            if (estimate <= (t->size < LEAST_STEPS ? rounding : wanted)) {
                break;
            }
        }
    }
    return AXFOLD_OK;
}

/* The Rayleigh quotient of the unit vector, and its residual from a real product. */
static axfold_status measure(const level *l, double *value, double *residual) {
    const axf_space *space = l->r->space;
    double *product = l->r->work[0];
    double *rest = l->r->work[1];
    AXF_TRY(axf_apply(l->r, l->vector, product));
    *value = 0.0;
    /* The second round corrects the rounding of the first. */
    for (int round = 0; round < 2; round++) {
        double dot = 0.0;
        AXF_TRY(axf_dot(space, l->vector, round ? rest : product, &dot));
        *value += dot;
        const axf_summand terms[] = {{product, 1.0, false}, {l->vector, -*value, false}};
        AXF_TRY(axf_combine(space, rest, terms, 2, round ? residual : NULL));
    }
    l->search->norm = fmax(l->search->norm, fabs(*value));
    return AXFOLD_OK;
}

/* residual is infinite if the level has had no iteration. */
static axfold_status give_up(const level *l, double residual, bool stalled) {
    const axf_search *search = l->search;
    const axf_sparse *source = l->r->matrix->source;
    char reached[128] = "";
    if (axf_finite(residual)) {
        snprintf(reached, sizeof reached, ": its residual is %.3g, and tol asks for %.3g",
                 ldexp(residual, search->exponent),
                 ldexp(search->tolerance * search->norm, search->exponent));
    }
    return AXFOLD_FAIL(l->r->space->step->error, AXFOLD_BAD_INPUT, source->argument,
                       "level %" PRId64 " of %s did not converge in %" PRId64 " iteration%s%s; %s",
                       l->number, source->label, search->iterations,
                       search->iterations == 1 ? "" : "s", reached,
                       stalled ? "rounding allows no less, so raise tol" : "raise max_iter");
}

/* One run from the level's vector, which it replaces by a better, unit one. */
static axfold_status improve(level *l, double norm) {
    axf_begin_run(l->r, l->search->vectors, l->number, norm);
    AXF_TRY(iterate(l));
    AXF_TRY(axf_solve_lowest(l->r->space->step, &l->r->t));
    AXF_TRY(axf_end_run(l->r));
    AXF_TRY(orthogonalise(l, &norm));
    /* Vectors that have lost their orthogonality can cancel. */
    if (is_negligible(norm)) {
        AXF_TRY(draw_start(l, &norm));
    }
    return axf_standardise(l->r->space, l->vector, l->r->work[0]);
}

static axfold_status converge(level *l, double *value, double *residual) {
    axf_search *search = l->search;
    double norm = 0.0;
    l->from_start = l->number == 0 && search->has_start;
    AXF_TRY(l->from_start ? blend_start(l, &norm) : draw_start(l, &norm));
    double best = *residual = (double)INFINITY;
    for (int stalls = 0; stalls < MOST_STALLS;) {
        if (search->iterations == search->most_iterations) {
            return give_up(l, *residual, false);
        }
        AXF_TRY(improve(l, norm));
        AXF_TRY(measure(l, value, residual));
        if (*residual <= search->tolerance * search->norm) {
            return AXFOLD_OK;
        }
        stalls += *residual > 0.5 * best && search->iterations < search->most_iterations;
        best = fmin(best, *residual);
        norm = 1.0;
        l->from_start = false;
    }
    /* For a norm below 1 the promise is less than what was tried. */
    return ldexp(*residual, search->exponent) <= search->tolerance ? AXFOLD_OK
                                                                   : give_up(l, *residual, true);
}

static void exchange(double *pair) {
    double first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

/* Levels that are equal, or closer than the tolerance, come in any order. */
static axfold_status put_in_order(const level *l) {
    const axf_space *space = l->r->space;
    axf_search *search = l->search;
    for (int64_t i = l->number - 1; i >= 0 && search->values[i + 1] < search->values[i]; i--) {
        exchange(&search->values[i]);
        exchange(&search->residuals[i]);
        double *vector = search->vectors + i * space->length;
        double *const round[] = {l->r->work[0], vector, vector + space->length, l->r->work[0]};
        for (int move = 0; move < 3; move++) {
            AXF_TRY(axf_combine(space, round[move], &(axf_summand){round[move + 1], 1.0, false}, 1,
                                NULL));
        }
    }
    return AXFOLD_OK;
}

axfold_status axf_find_levels(axf_recurrence *r, axf_search *search) {
    axf_step *step = r->space->step;
    const axf_sparse *source = r->matrix->source;
    axf_start_progress(step->context, (uint64_t)search->count * TICKS);
    for (level l = {.r = r, .search = search}; l.number < search->count; l.number++) {
        double value = 0.0;
        double residual = 0.0;
        l.vector = search->vectors + l.number * r->space->length;
        AXF_TRY(converge(&l, &value, &residual));
        search->values[l.number] = ldexp(value, search->exponent);
        search->residuals[l.number] = ldexp(residual, search->exponent);
        if (!axf_finite(search->values[l.number])) {
            return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, source->argument,
                               "level %" PRId64 " of %s overflows float64", l.number,
                               source->label);
        }
        AXF_TRY(put_in_order(&l));
        step->context->progress.done = (uint64_t)(l.number + 1) * TICKS;
    }
    return axf_poll_host(step->context, step->error);
}
