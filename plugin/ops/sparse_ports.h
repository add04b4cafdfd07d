/* The parameters that the operations with a sparse result share. */
#ifndef AXF_SPARSE_PORTS_H
#define AXF_SPARSE_PORTS_H

#include "plugin/matrix.h"

extern const axfold_port axf_format_port;
extern const axfold_port axf_base_port;
extern const axfold_port axf_index_type_port;
extern const axfold_port axf_duplicates_port;
extern const axfold_port axf_matrix_port; /* the result */

/* Sets a result's format and base from the call, and clears the rest. */
axfold_status axf_read_sparse_form(axf_step *step, axf_sparse *result);
/* As axf_shape_sparse takes it. */
const char *axf_read_index_type(const axf_step *step);
axf_duplicates axf_read_duplicates(const axf_step *step);

#endif
