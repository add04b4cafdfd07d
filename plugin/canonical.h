/* Writing a listing as a sorted matrix, with both of its triangles. */
#ifndef AXF_CANONICAL_H
#define AXF_CANONICAL_H

#include "plugin/listing.h"

/* What to make of entries at the same place. */
typedef enum axf_duplicates { AXF_KEEP_APART, AXF_ADD_UP, AXF_REFUSE } axf_duplicates;

typedef struct axf_rewrite {
    axf_duplicates duplicates;
    bool drop_zeros;
    const char *index_type; /* as axf_shape_sparse takes it */
    axf_values *owner;      /* of the result's memory */
} axf_rewrite;

/* The result has its format, shape and base set, and gets the rest. Frees the listing. */
axfold_status axf_write_canonical(axf_step *step, const axf_listing *listing,
                                  const axf_rewrite *rewrite, axf_sparse *result);

/* The most that it can take, the result included, for this many stored entries. */
double axf_most_rewrite_bytes(const int64_t *shape, axf_format format, axfold_dtype dtype,
                              int64_t entries, bool both);
/* Before any of that work, and in a plan: refuses a result that could not fit beside `input_bytes`,
 * where it has at least this many entries on the way. */
axfold_status axf_check_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                int64_t entries, double input_bytes, axf_sparse *result);
/* Gives the result that many entries, and memory. */
axfold_status axf_place_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                int64_t entries, axf_sparse *result);
/* In a plan: gives the result the description of one with at most this many entries. */
axfold_status axf_describe_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                   int64_t entries, axf_sparse *result);

/* Plans or writes a sparse input, and makes that the step's result. `triangle` is as
 * axf_list_sparse takes it. */
axfold_status axf_rewrite_sparse(axf_step *step, const axf_sparse *input, bool triangle,
                                 const axf_rewrite *rewrite, axf_sparse *result);

#endif
