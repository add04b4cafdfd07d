/* The short way to a transposed or expanded matrix: see backends/common/transpose.h. */
#ifndef AXF_TRANSPOSE_H
#define AXF_TRANSPOSE_H

#include "plugin/canonical.h"

/* Whether it gives the result of axf_write_canonical, and sooner. */
bool axf_transposing_pays(const axf_step *step, const axf_listing *listing,
                          const axf_rewrite *rewrite, const axf_sparse *result);
axfold_status axf_write_transposed(axf_step *step, const axf_listing *listing,
                                   const axf_rewrite *rewrite, axf_sparse *result);

#endif
