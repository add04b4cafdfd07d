/* One wide sum, run through the public table and compared byte for byte with GMP's. */
#ifndef TESTS_CONFORMANCE_WIDE_TRIAL_H
#define TESTS_CONFORMANCE_WIDE_TRIAL_H

#include "conformance/rig.h"

typedef enum wide_data {
    ANY_BYTES,
    ALL_FF,
    SMALL_NUMBERS, /* of either sign if they are signed, so that they fit and carries run far */
    EDGE_BYTES,    /* long runs of 00 and of ff, with a few 01, 7f, 80 and fe */
    WIDE_DATA_KINDS
} wide_data;

typedef struct wide_trial {
    view x;
    wide_data data;
    const uint8_t *rows; /* row-major, instead of that; or NULL */
    uint64_t seed;

    const int64_t *bounds; /* segments + 1 of them, or NULL */
    int64_t segments;
    const char *offsets_type; /* NULL: int64 */
    int base;
    source offsets_from;

    bool little;
    bool is_signed;
    const char *overflow; /* or NULL */
    int64_t out_width;    /* or 0 */

    setting run_with;
    source from;
    const char *slice; /* the input's option, or NULL */
    view sliced;       /* what that leaves of x */
    bool column_major; /* of a file, whose view must be dense in that order */
} wide_trial;

typedef struct wide_verdict {
    bool refused;    /* for an overflow, and the error named the right segment */
    int64_t wrapped; /* segments */
    char first[65];  /* the first total's first bytes, in hex */
} wide_verdict;

/* Of a dense array of uint8. */
view view_of_rows(int64_t rows, int64_t width, bool column_major, int64_t start);
/* Fails the test unless the outcome is the oracle's. */
wide_verdict run_wide_trial(const wide_trial *t);

#endif
