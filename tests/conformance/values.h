/* Seeded random numbers, and the kinds of data that sums get wrong. */
#ifndef TESTS_CONFORMANCE_VALUES_H
#define TESTS_CONFORMANCE_VALUES_H

#include <axfold/axfold.h>

#include <stdbool.h>

typedef struct random_state {
    uint64_t counter;
} random_state;

uint64_t random_bits(random_state *random);
/* From 0 to limit - 1. */
int64_t random_below(random_state *random, int64_t limit);
bool one_in(random_state *random, int64_t chances);

typedef enum flavour {
    ORDINARY,
    TIES,       /* on a rounding tie, or the least step off it */
    WIDE,       /* anywhere in the type's range */
    CANCELLING, /* the same, in pairs that leave nothing or one small term */
    TINY,       /* subnormal */
    HUGE_TERMS, /* overflowing on the way, or for good */
    SPECIALS,   /* with a few NaNs and infinities */
    MOSTLY_NAN,
    FLAVOURS
} flavour;

/* The bits of one output's terms. */
void make_terms(random_state *random, flavour kind, axfold_dtype real, int64_t count,
                uint64_t *terms);

#endif
