/* Copying the entries of a slice out of a sparse matrix, on the host and within the tile budget.
 *
 * One pass counts what each piece of the matrix has of the slice. It saves that while the budget
 * allows. A second pass writes each piece's entries where they belong, and reads again only those
 * that were not saved. */
#ifndef AXF_SPARSE_GATHER_H
#define AXF_SPARSE_GATHER_H

#include "plugin/sparse_pick.h"
#include "plugin/step.h"

/* Gives a slice that many entries, and memory for them. */
typedef axfold_status (*axf_slice_placer)(axf_step *step, int64_t entries, axf_sparse *slice);

/* The slice has its format, and its members their types. */
axfold_status axf_gather_slice(axf_step *step, const axf_selection *selection,
                               axf_slice_placer place, axf_sparse *slice);
/* Only checks the pointers and the entries that this would read. */
axfold_status axf_check_selection(axf_step *step, const axf_selection *selection);

#endif
