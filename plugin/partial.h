/* Exact sums over a sweep, for a partial state. */
#ifndef AXF_PARTIAL_H
#define AXF_PARTIAL_H

#include "plugin/reduce.h"
#include "plugin/totals.h"

void axf_plan_partial(const axfold_context *context, const axf_engine *engine,
                      const axf_reduction *what, axf_tiles *tiles);
axfold_status axf_reduce_partially(axfold_context *context, axf_engine *engine,
                                   const axf_reduction *what, const axf_tiles *tiles,
                                   axf_state_writer *writer, axfold_error *error);

#endif
