/* One spmv, run through the public table and compared bit for bit with MPFR. */
#ifndef TESTS_CONFORMANCE_PRODUCTS_H
#define TESTS_CONFORMANCE_PRODUCTS_H

#include "conformance/matrices.h"

typedef struct multiplication {
    sparse_storage storage;
    setting run_with;
    bool on_backend;
    sink to;
} multiplication;

/* x is [n], [n, k] or [1, n]. random lays out a destination. Fails the test unless the outcome is
 * the oracle's. */
verdict check_product(const triplets *matrix, strided *x, multiplication how, random_state *random);

#endif
