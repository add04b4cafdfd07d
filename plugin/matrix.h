/* A sparse matrix whole in its backend's memory, for those who compute with it. */
#ifndef AXF_MATRIX_H
#define AXF_MATRIX_H

#include "plugin/canonical.h"

/* Plain compressed lines. Entry e has the minor index entries.minor.data[e], an int32 or an int64
 * from 0, and the value entries.values[e], of the input's type. */
typedef struct axf_matrix {
    const axf_sparse *source;
    axf_entries entries;
    int64_t longest; /* line */
} axf_matrix;

/* Gives the whole matrix, both triangles of it, as AXF_CSR or AXF_CSC until the step ends, with a
 * guide. Everything is checked, and each line is sorted. Copies only what it must. */
axfold_status axf_load_matrix(axf_step *step, const axf_sparse *sparse, axf_format format,
                              axf_duplicates duplicates, axf_matrix *matrix);
/* The most that loading can take. */
double axf_most_loading_bytes(const axf_step *step, const axf_sparse *sparse);
/* For axf_multiply alone, which takes CSR as it is stored and checks the indices itself. */
bool axf_is_ready_for_products(const axf_sparse *sparse);
axfold_status axf_load_for_products(axf_step *step, const axf_sparse *sparse, axf_matrix *matrix);

#endif
