/* A min, max, argmin or argmax, compared bit for bit with a plain search in logical order. */
#ifndef TESTS_CONFORMANCE_EXTREME_TRIAL_H
#define TESTS_CONFORMANCE_EXTREME_TRIAL_H

#include "conformance/trial.h"

enum { FIND_MIN, FIND_MAX, FIND_ARGMIN, FIND_ARGMAX, SEARCHES };
extern const char *const search_names[SEARCHES];

typedef enum contest {
    ANY_BITS,    /* but no NaN */
    FEW_VALUES,  /* ties everywhere */
    RARE_PEAKS,  /* a few ties for each end */
    ALL_EQUAL,   /* at one of the type's edges */
    EDGES,       /* zeros, infinities, the ends of the range and NaNs of every kind */
    RARE_NANS,   /* of every kind */
    NEARLY_NANS, /* with some outputs that have nothing else */
    RISING,      /* along the buffer, in steps */
    CONTESTS
} contest;

/* Of t it takes the input, axes, skip_nan, keepdims, seed, buffer, setting, source and sink.
 * searches has a bit for each one to run. Fails the test unless each outcome, which may be an
 * error, is the right one. Returns the bits of the last one's first output. */
uint64_t run_searches(const trial *t, contest data, unsigned searches);

#endif
