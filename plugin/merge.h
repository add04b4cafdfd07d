/* Partial states as the terms of a reduction, whose input has only the result's shape. Its order
 * must be row-major, whatever its strides. */
#ifndef AXF_MERGE_H
#define AXF_MERGE_H

#include "plugin/parts.h"
#include "plugin/reduce.h"
#include "plugin/step.h"

typedef struct axf_merger {
    axf_reduction what; /* comes first, so that the adders find the rest */
    axf_step *step;
    axf_state_list *list;
} axf_merger;

/* Sets what the sweep and the reduction need to know of its method. */
void axf_prepare_merger(axf_merger *merger);

#endif
