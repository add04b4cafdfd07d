/* The `slice` of a sparse operand: an ordinary sparse matrix that takes the stored one's place.
 *
 * A plain range of lines is a window: it has pointers of its own, and the stored entries where they
 * lie, unread. The entries of any other slice are checked and copied. */
#ifndef AXF_SPARSE_SLICE_H
#define AXF_SPARSE_SLICE_H

#include "plugin/step.h"

/* Opens an operand with all its options applied; in a plan, a slice is only described. */
axfold_status axf_open_sparse_input(axf_step *step, const axfold_value *value, const char *argument,
                                    axf_sparse *sparse);
/* For work on a window that has failed: if a stored entry in it is bad, reports that one by its
 * position in the stored matrix. */
axfold_status axf_check_window(axf_step *step, const axfold_value *value, const char *argument);

#endif
