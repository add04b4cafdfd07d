/* The extreme of each output's terms, or its index, over a sweep. */
#ifndef AXF_EXTREMES_H
#define AXF_EXTREMES_H

#include "plugin/step.h"
#include "plugin/sweep.h"

typedef struct axf_search {
    axf_sweep sweep; /* its arrays and axes; every output has terms */
    bool lowest;
    bool indexed;
    bool skip_nan;
} axf_search;

typedef struct axf_found {
    int64_t working_bytes;
    int64_t skipped;
    /* For an index, the lowest row-major output whose terms were all skipped; otherwise -1. */
    int64_t unanswered;
} axf_found;

/* On the step's engine. A plan gives only the working bytes. */
axfold_status axf_find_extremes(axf_step *step, const axf_search *what, axf_found *found);

#endif
