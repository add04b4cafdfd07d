/* Copying an array into another of its shape but of any layout, wherever the two live. */
#ifndef AXF_REARRANGE_H
#define AXF_REARRANGE_H

#include "plugin/step.h"

/* On the step's engine, in tiles that fit the budget. `to` is no dataset, and its strides say where
 * elements go, whatever its order. A plan only finds working_bytes, which is what the tiles take.
 */
axfold_status axf_rearrange(axf_step *step, const axf_array *from, const axf_array *to,
                            int64_t *working_bytes);

#endif
