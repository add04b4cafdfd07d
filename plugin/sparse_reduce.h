/* The loop behind the sums of a sparse matrix. */
#ifndef AXF_SPARSE_REDUCE_H
#define AXF_SPARSE_REDUCE_H

#include "plugin/reduce.h"
#include "plugin/step.h"

/* what->sweep.input has only the matrix's shape and type, and at least one axis is reduced. A plan
 * sets working_bytes alone. */
axfold_status axf_reduce_sparse(axf_step *step, const axf_sparse *sparse, const axf_reduction *what,
                                axf_reduced *outcome, int64_t *working_bytes);

#endif
