/* From the enclosures and accumulators of a sparse matrix's sums to a block of a partial state. */
#ifndef AXF_SPARSE_TOTALS_H
#define AXF_SPARSE_TOTALS_H

#include "plugin/step.h"
#include "plugin/totals.h"

/* Like the backend's settle: puts the outputs whose `replicas` enclosures are all exact, and picks
 * the others. Their list is one of the step's tables. */
axfold_status axf_put_enclosed(axf_step *step, axf_block *block, axf_type type,
                               const double *enclosures, int replicas, axf_picks *doubts);
/* Like its settle_exactly. */
axfold_status axf_put_picks(axf_step *step, axf_block *block, axf_type type, const axf_picks *picks,
                            const int64_t *words);

#endif
