/* Correctly rounded sums over a sweep: enclosures first, and fixed point for what they leave. */
#ifndef AXF_REDUCE_H
#define AXF_REDUCE_H

#include "plugin/sweep.h"

typedef struct axf_reduction axf_reduction;

/* The backend's calls of the same names, for the terms that a tile stands for. Output 2k + 1 of a
 * complex result is the imaginary part of the panel's element k. sum may be NULL. */
typedef struct axf_adders {
    axfold_status (*sum)(const axf_reduction *what, const axf_panel *panel, const axf_tile *tile,
                         const axf_result *result, axf_doubts *doubts, axfold_error *error);
    axfold_status (*enclose)(const axf_reduction *what, const axf_panel *panel,
                             const axf_tile *tile, double *enclosures, axfold_error *error);
    axfold_status (*add_exactly)(const axf_reduction *what, const axf_panel *panel,
                                 const axf_tile *tile, const axf_picks *picks, int64_t *words,
                                 axfold_error *error);
} axf_adders;

/* For the input's own elements. */
extern const axf_adders axf_element_adders;

/* The adders get this very struct, so it may be the start of a larger one. */
struct axf_reduction {
    axf_sweep sweep; /* its inputs and axes */
    const axf_adders *adders;
    axf_type accumulator; /* the type of add_exactly's words */
    axfold_dtype dtype;   /* of the result */
    bool mean;
    bool skip_nan;
    bool conj_b; /* these two as in `dot`, and false where they would change nothing */
    bool real;
    const io_range
        *second_cut; /* the cuts of b, on the input's axes, which has those of a; or NULL */
    /* If the terms are partial states: their kind, and how many terms they stand for. */
    const struct axf_state_kind *merged;
    int64_t merged_terms;
};

typedef struct axf_reduced {
    int64_t skipped;    /* elements */
    int64_t recomputed; /* outputs that took the exact fallback */
    int64_t overflow;   /* the lowest row-major index that does not fit, or AXF_NO_OVERFLOW */
} axf_reduced;

/* The real numbers in an element of the result. */
static inline int axf_result_parts(const axf_reduction *what) {
    return axf_is_complex(what->dtype) ? 2 : 1;
}

static inline int64_t axf_reduction_terms(const axf_reduction *what) {
    return what->merged ? what->merged_terms : axf_sweep_terms(&what->sweep);
}

/* output is as a sweep wants it. */
void axf_plan_reduction(const axfold_context *context, const axf_engine *engine,
                        const axf_reduction *what, const axf_array *output, axf_tiles *tiles);
axfold_status axf_reduce(axfold_context *context, axf_engine *engine, const axf_reduction *what,
                         const axf_array *output, const axf_tiles *tiles, axf_reduced *outcome,
                         axfold_error *error);

#endif
