/* Problems for the Bloch operations, and a model of them in long double. */
#ifndef TESTS_CONFORMANCE_BLOCH_TRIAL_H
#define TESTS_CONFORMANCE_BLOCH_TRIAL_H

#include "conformance/rig.h"

#include <complex.h>

enum { BLOCH_RF, BLOCH_X, BLOCH_G, BLOCH_B0, BLOCH_B1, BLOCH_AUX_A, BLOCH_AUX_B, BLOCH_INPUTS };
enum { BLOCH_A, BLOCH_B, BLOCH_MXY, BLOCH_MZ, BLOCH_GRAD_RF, BLOCH_GRAD_G, BLOCH_RESULTS };

/* Row-major values that the type can hold. One whose values are NULL is not given. */
typedef struct bloch_input {
    axfold_dtype dtype;
    bool scalar;
    int64_t rows;
    int64_t columns;
    double complex *values;
} bloch_input;

typedef struct bloch_problem {
    int64_t spins;
    int64_t steps;
    int64_t coils;
    int64_t dims;
    bool simultaneous;
    bloch_input of[BLOCH_INPUTS];
} bloch_problem;

/* Gives an input random values up to that size, in the shape that the problem's extents call for.
 */
double complex *draw_bloch_input(bloch_problem *p, int which, const char *dtype, bool scalar,
                                 double size, random_state *random);
/* The same for all inputs, as float64 and complex128, with angles of about that size. */
void draw_bloch_inputs(bloch_problem *p, double angle, random_state *random);
void drop_bloch_input(bloch_problem *p, int which);
void free_bloch_problem(bloch_problem *p);
bool is_per_spin(int which);

/* Row-major, with two doubles to a complex number. */
typedef struct bloch_answer {
    double *of[BLOCH_RESULTS];
    int64_t length[BLOCH_RESULTS];
    int64_t recomputed;
} bloch_answer;

void free_bloch_answer(bloch_answer *answer);

/* Runs both operations. With `random`, the inputs take random places and layouts. */
bloch_answer run_bloch(const bloch_problem *p, axfold_context *context, random_state *random);
/* The same on one thread of the cpu backend's portable path. */
bloch_answer run_portable_bloch(const bloch_problem *p);
/* Frees `got`. */
void expect_bloch_bits(const bloch_problem *p, const bloch_answer *expected, bloch_answer got);

/* The definition, term by term, with libm's sine and cosine. */
bloch_answer model_bloch(const bloch_problem *p);
/* The model's Re sum (conj(aux_a) a + conj(aux_b) b), whose aux are the problem's. */
long double model_bloch_cost(const bloch_problem *p);

#endif
