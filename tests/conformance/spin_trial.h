/* Problems for spin_accumulate, and their answers from a plain loop and MPFR. */
#ifndef TESTS_CONFORMANCE_SPIN_TRIAL_H
#define TESTS_CONFORMANCE_SPIN_TRIAL_H

#include "conformance/rig.h"

enum { SPIN_X, SPIN_AF, SPIN_G, SPIN_Z, SPIN_INPUTS };

/* Values as doubles that the type can hold, two to a complex element. */
typedef struct spin_input {
    axfold_dtype dtype;
    int64_t length;
    double *values; /* NULL if it is not given */
} spin_input;

typedef struct spin_problem {
    spin_input of[SPIN_INPUTS];
} spin_problem;

/* Gives an input zeros, for the caller to fill. */
double *add_spin_input(spin_problem *p, int which, const char *dtype, int64_t length);
void free_spin_problem(spin_problem *p);
double uniform_between(random_state *random, double low, double high);

/* A call with the inputs as they lie. It points into the problem and into itself. */
typedef struct spin_call {
    record arguments;
    axfold_call call;
} spin_call;

/* For float64 and complex128 inputs. */
void prepare_spin_call(spin_problem *p, spin_call *c);
/* Copies the result to d, and returns how many sums took the exact pass. */
int64_t run_spin_problem(spin_problem *p, axfold_context *context, double *d);

/* The bits of the result's real numbers. The caller frees them. */
uint64_t *expected_spin_sums(const spin_problem *p);
/* Compares every bit, and returns how many sums took the exact pass. With `anywhere`, inputs and
 * result take random places and layouts. */
int64_t check_spin_problem(const spin_problem *p, const uint64_t *expected, setting how,
                           random_state *random, bool anywhere);

#endif
