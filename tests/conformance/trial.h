/* One sum, mean or scan, run through the public table and compared bit for bit with the oracle. */
#ifndef TESTS_CONFORMANCE_TRIAL_H
#define TESTS_CONFORMANCE_TRIAL_H

#include "conformance/oracle.h"
#include "conformance/target.h"
#include "conformance/values.h"

#include <hdf5.h>

typedef enum source { IN_HOST_MEMORY, IN_BACKEND_MEMORY, IN_FILE, IN_CHUNKS, IN_FLAT_FILE } source;
typedef enum sink { TO_HANDLE, TO_HOST_BUFFER, TO_BACKEND_BUFFER } sink;

/* A strided view of a buffer. Offsets count real numbers, strides whole elements. */
typedef struct view {
    axfold_dtype dtype;
    int rank;
    int64_t shape[AXFOLD_MAX_RANK];
    int64_t strides[AXFOLD_MAX_RANK];
    int64_t start;
    int64_t length; /* of the buffer */
} view;

/* Lays a shape out densely, or with its axes permuted, reversed and spaced at random. */
void lay_out_densely(view *v, bool column_major, int64_t start);
void lay_out_at_random(view *v, random_state *random, bool broadcast);

/* The caller closes it. */
hid_t hdf5_type(axfold_dtype dtype);

typedef struct trial {
    view input;
    uint64_t axes;    /* a bit for each reduced one */
    const char *scan; /* the mode of a scan along the one such axis, or NULL */
    bool mean;
    bool skip_nan;
    bool keepdims;
    const char *dtype; /* or NULL */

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
