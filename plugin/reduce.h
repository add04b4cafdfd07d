/* The one loop behind every sum: source tile, kernel, sink. */
#ifndef AXF_REDUCE_H
#define AXF_REDUCE_H

#include "plugin/tiles.h"

typedef struct axf_reduction {
    const axf_array *input;
    const axf_array *output; /* of the input's rank, with extent 1 along the reduced axes */
    bool reduced[AXFOLD_MAX_RANK];
    bool mean;
    bool skip_nan;
} axf_reduction;

typedef struct axf_reduced {
    int64_t skipped;    /* elements */
    int64_t recomputed; /* outputs that took the exact fallback */
    int64_t overflow;   /* the lowest row-major index that does not fit, or AXF_NO_OVERFLOW */
} axf_reduced;

void axf_plan_reduction(const axfold_context *context, const axf_engine *engine,
                        const axf_reduction *what, axf_tiles *tiles);
axfold_status axf_reduce(axfold_context *context, axf_engine *engine, const axf_reduction *what,
                         const axf_tiles *tiles, axf_reduced *outcome, axfold_error *error);

#endif
