/* The upper triangle of a Hermitian matrix as padded rows: slot 0 of each has its count. */
#ifndef AXF_PADDED_H
#define AXF_PADDED_H

#include "plugin/listing.h"

typedef struct axf_padded {
    axf_array cols; /* [n, 1+W], or [n, 1+W, 2] pairs of a row and a column */
    axf_array vals;
    bool bounded; /* a description, whose width is only an upper bound */
    char cols_label[512];
    char vals_label[512];
} axf_padded;

/* Opens the step's inputs `cols` and `vals`, and checks their shapes. Close it whatever the
 * outcome.
 */
axfold_status axf_open_padded(axf_step *step, axf_padded *padded);
void axf_close_padded(axf_padded *padded);

/* Checks everything. */
axfold_status axf_list_padded(axf_step *step, const axf_padded *padded, axf_listing *listing);

#endif
