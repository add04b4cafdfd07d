/* Two operands of a sweep share their tiles, which the storage of both must suit. */
#ifndef AXF_RECONCILE_H
#define AXF_RECONCILE_H

#include "plugin/step.h"

/* Puts a temporary copy in the place of a dataset that such tiles would decode many times, or that
 * would make them too large. whole is the shape that the two broadcast to. */
axfold_status axf_reconcile_operands(axf_step *step, const io_array *whole, axf_array *operands);

#endif
