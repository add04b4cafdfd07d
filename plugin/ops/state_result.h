/* A reduction's result as a partial state. */
#ifndef AXF_OPS_STATE_RESULT_H
#define AXF_OPS_STATE_RESULT_H

#include "plugin/reduce.h"
#include "plugin/step.h"

/* As axf_return_sums. shape has the form and dims that the rounded result would have. */
axfold_status axf_return_state(axf_step *step, const axf_reduction *what, const axf_sparse *sparse,
                               const axf_array *shape);

#endif
