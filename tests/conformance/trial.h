/* One sum, mean or scan, run through the public table and compared bit for bit with the oracle. */
#ifndef TESTS_CONFORMANCE_TRIAL_H
#define TESTS_CONFORMANCE_TRIAL_H

#include "conformance/oracle.h"
#include "conformance/rig.h"
#include "conformance/values.h"

typedef struct trial {
    view input;
    uint64_t axes;    /* a bit for each reduced one */
    const char *scan; /* the mode of a scan along the one such axis, or NULL */
    bool mean;
    bool skip_nan;
    bool keepdims;
    const char *dtype; /* or NULL */
    int pieces;        /* if not 0, it runs as so many partial states and their merge */

    uint64_t seed;
    flavour data;
    const void *buffer; /* the input, instead of random data; or NULL */

    setting run_with;
    source from;
    bool column_major; /* of a file, whose view must be dense in that order */
    sink to;
} trial;

typedef struct verdict {
    bool overflowed; /* and the error named the right index */
    int64_t recomputed;
    uint64_t first[2]; /* the bits of the first output's parts */
} verdict;

/* Fails the test unless the outcome is the oracle's. */
verdict run_trial(const trial *t);

#endif
