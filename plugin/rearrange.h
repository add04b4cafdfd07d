/* Copying an array into another of its shape but of any layout, wherever the two live. */
#ifndef AXF_REARRANGE_H
#define AXF_REARRANGE_H

#include "plugin/step.h"

/* On the step's engine, in tiles that fit the budget. `to` is no dataset, and its strides say where
 * elements go, whatever its order. A plan only finds working_bytes, which is what the tiles take.
 */
axfold_status axf_rearrange(axf_step *step, const axf_array *from, const axf_array *to,
                            int64_t *working_bytes);

/* For an input whose chunks do not suit an operation's tiles: reads it once into a dense temporary
 * of that order, from which any box can be read. That lies in memory if the budget has room, and
 * else in a scratch file. A plan counts it, and gets a description. copy may be the input itself.
 */
axfold_status axf_copy_aside(axf_step *step, const axf_array *input, io_order order,
                             axf_array *copy);

#endif
