/* Problems for pulse_design, and their cost from the definition, in long double with libm. */
#ifndef TESTS_CONFORMANCE_DESIGN_TRIAL_H
#define TESTS_CONFORMANCE_DESIGN_TRIAL_H

#include "conformance/rig.h"

#include <complex.h>

enum { OF_RF, OF_X, OF_G, OF_B0, OF_B1, OF_TARGET, OF_WEIGHT, DESIGN_INPUTS };
extern const char *const design_input_names[DESIGN_INPUTS];

/* Row-major, with two doubles to a complex element. */
typedef struct design_input {
    axfold_dtype dtype;
    int rank;
    int64_t shape[2];
    double *values; /* NULL if it is not given */
} design_input;

typedef struct design_problem {
    int64_t spins, steps, coils, dims;
    design_input of[DESIGN_INPUTS];
    const char *model;
    const char *kind;
    double power;
    double gtol;
    int64_t max_iter;
} design_problem;

/* Gives an input zeros, for the caller to fill. Extents past the rank are ignored. */
double *add_design_input(design_problem *p, int which, const char *dtype, int rank, int64_t rows,
                         int64_t columns);
int64_t doubles_in(const design_input *input);
/* Every input and a power, with angles of about 1 a step. Each number is a float32 too. */
design_problem random_design(random_state *random, const char *model, const char *kind,
                             int64_t spins, int64_t steps, int64_t coils, int64_t dims);
void free_design_problem(design_problem *p);

/* rf is complex, [C, Nt] in row-major order. */
long double complex defined_profile(const design_problem *p, const double *rf, int64_t spin);
long double defined_cost(const design_problem *p, const double *rf);

/* The arguments for float64 and complex128 inputs as they lie. They point into the problem. */
axfold_call design_call(design_problem *p, record *arguments);

/* The results on the host, with rf in row-major order. */
typedef struct designed {
    double *rf;
    const double *cost;
    const double *profile;
    const char *stop_reason;
    int64_t iterations;
    axfold_value *copy;
} designed;

/* These fail the test unless the call succeeds, with results of the right types and shapes and a
 * cost that falls. The second puts the inputs in random places, layouts and types. */
designed run_design(design_problem *p, axfold_context *context);
designed run_design_anywhere(design_problem *p, axfold_context *context, random_state *random);
void free_designed(designed *d);

#endif
