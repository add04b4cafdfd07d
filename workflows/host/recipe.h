/* What a result records of how it was made. It is up to date while this stays the same. */
#ifndef HOST_RECIPE_H
#define HOST_RECIPE_H

#include "job.h"

/* The workflow with its variables filled in, as JSON, which is a workflow file too. */
const char *workflow_text(scope *s, const workflow *flow);

/* The step, and every step before it, must have been planned. *traceable is false if one of the
 * datasets behind the result has no identity, so that a change to it would go unseen. */
const axfold_value *recipe_of(scope *s, const job *j, const step *st, const char *flow_text,
                              bool *traceable);

#endif
