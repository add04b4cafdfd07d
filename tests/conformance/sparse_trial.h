/* One sum or mean of a sparse matrix, compared bit for bit with the oracle. */
#ifndef TESTS_CONFORMANCE_SPARSE_TRIAL_H
#define TESTS_CONFORMANCE_SPARSE_TRIAL_H

#include "conformance/matrices.h"

/* Where the members are. SPILLED ones are in scratch files if they are large enough. */
typedef enum home { ON_HOST, ON_BACKEND, IN_DATASETS, SCATTERED, SPILLED, HOMES } home;

enum { DOWN_COLUMNS = 1, ALONG_ROWS = 2, BOTH_AXES = 3 };

typedef struct sparse_trial {
    const triplets *list;
    sparse_storage storage;
    home from;
    int axes; /* a bit for each reduced one */
    bool mean;
    bool skip_nan;
    bool keepdims;
    const char *dtype; /* or NULL */
    setting run_with;
    sink to;
    uint64_t seed;
    int pieces; /* if not 0, it runs as so many partial states and their merge */
} sparse_trial;

/* Moves a matrix from the host, and returns it as an operand. Datasets need a stride of 1. Release
 * *held afterwards. */
axfold_value rehouse(sparse_operand *matrix, home to, random_state *random, axfold_value **held);

/* Fails the test unless the outcome is the oracle's. */
verdict run_sparse_trial(const sparse_trial *t);

#endif
