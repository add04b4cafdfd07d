/* One dot, run through the public table and compared bit for bit with MPFR. */
#ifndef TESTS_CONFORMANCE_DOT_TRIAL_H
#define TESTS_CONFORMANCE_DOT_TRIAL_H

#include "conformance/trial.h"

typedef struct factor {
    view v;
    const void *buffer; /* instead of random data; or NULL */
    flavour data;
    source from;
    bool column_major; /* of a file, whose view must be dense in that order */
} factor;

typedef struct dot_trial {
    factor a;
    factor b;
    bool norm;     /* a is given twice */
    uint64_t axes; /* a bit for each reduced one of the broadcast shape */
    bool conj_b;
    bool real;
    bool keepdims;
    const char *dtype; /* or NULL */

    uint64_t seed;
    setting run_with;
    sink to;
    int pieces; /* if not 0, it runs as so many partial states and their merge */
} dot_trial;

/* Fails the test unless the outcome is the oracle's. */
verdict run_dot(const dot_trial *t);

#endif
