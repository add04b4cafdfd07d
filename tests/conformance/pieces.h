/* A reduction as partial states of uneven pieces, made on different backends and merged at random.
 */
#ifndef TESTS_CONFORMANCE_PIECES_H
#define TESTS_CONFORMANCE_PIECES_H

#include "conformance/target.h"
#include "conformance/values.h"

typedef struct cutting {
    int pieces;   /* at most MOST_PIECES */
    int from_end; /* the reduced axis to cut: 1 is the last, and 0 none, for a single piece */
    int64_t extent;
    const char *inputs[2]; /* those that have that axis at its full extent */
} cutting;

enum { MOST_PIECES = 6 };

/* As try_call of the operation's run. The call's destination serves the last merge. */
axfold_status run_in_pieces(const axfold_operation *operation, setting run_with,
                            const record *arguments, axfold_call call, cutting cut,
                            random_state *random, axfold_value **result);

#endif
