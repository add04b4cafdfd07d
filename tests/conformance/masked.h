/* A random operand with declared missing values, and what each of its elements then is. */
#ifndef TESTS_CONFORMANCE_MASKED_H
#define TESTS_CONFORMANCE_MASKED_H

#include "conformance/rig.h"

typedef struct masked {
    placed p;
    record meta;
    uint64_t fill[2];

    /* The values, in row-major order. */
    axfold_dtype dtype;
    int64_t count;
    uint64_t *bits;
    bool *missing;
} masked;

/* p.v has a real type and a shape. A file may also declare lists, ranges and packing. */
void make_masked(masked *m, axfold_context *context, random_state *random, flavour kind,
                 bool declares, const char *file);
void free_masked(masked *m);

#endif
