/* The loop behind the sums of a sparse matrix. */
#ifndef AXF_SPARSE_REDUCE_H
#define AXF_SPARSE_REDUCE_H

#include "plugin/reduce.h"
#include "plugin/step.h"
#include "plugin/totals.h"

/* what->sweep.input has only the matrix's shape and type, and at least one axis is reduced. A plan
 * sets working_bytes alone. */
axfold_status axf_reduce_sparse(axf_step *step, const axf_sparse *sparse, const axf_reduction *what,
                                const axf_array *output, axf_reduced *outcome,
                                int64_t *working_bytes);
/* The same into a partial state. */
axfold_status axf_total_sparse(axf_step *step, const axf_sparse *sparse, const axf_reduction *what,
                               axf_state_writer *writer, int64_t *working_bytes);

#endif
