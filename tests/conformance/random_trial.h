/* Making up trials at random. */
#ifndef TESTS_CONFORMANCE_RANDOM_TRIAL_H
#define TESTS_CONFORMANCE_RANDOM_TRIAL_H

#include "conformance/seeds.h"
#include "conformance/trial.h"

const char *random_whole_type(random_state *random);
/* Everything but the shape, the layout and where the data is. type may be NULL. */
trial random_trial(random_state *random, const char *type);
/* A shape of at most so many elements, and the axes. */
void choose_shape(random_state *random, int rank, int64_t elements, trial *t);
/* These choose the rest. */
void put_in_memory(random_state *random, trial *t);
void put_in_file(random_state *random, trial *t);
/* The same, and they run it. */
void run_in_memory(random_state *random, trial *t);
void run_from_file(random_state *random, trial *t);

#endif
