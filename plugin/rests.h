/* The rows of a partial state's `rest`, as they are gathered. How many there will be is not known
 * beforehand, so they move to a scratch file once they outgrow the budget. */
#ifndef AXF_RESTS_H
#define AXF_RESTS_H

#include "plugin/state.h"

typedef struct axf_rests {
    axf_storage *storage; /* NULL while there are none; its owner frees it */
    int64_t count;
} axf_rests;

/* The most rows that one real number can take. */
#define AXF_MOST_RESTS(type) (32 * AXF_LIMBS(type) / AXF_REST_BITS + 1)

axfold_status axf_append_rests(axfold_context *context, axf_rests *rests, const axf_rest *rows,
                               int count, axfold_error *error);
/* By index, and otherwise as they came. */
axfold_status axf_sort_rests(axfold_context *context, axf_rests *rests, axfold_error *error);

#endif
