/* A sparse matrix whole in its backend's memory: checking it, and putting its entries in order. */
#ifndef AXF_MATRIX_H
#define AXF_MATRIX_H

#include "backends/common/entries.h"
#include "plugin/primitives.h"
#include "plugin/sparse.h"

/* Plain compressed lines. Entry e has the minor index entries.minor.data[e], an int32 or an int64
 * from 0, and the value entries.values[e], of the input's type. */
typedef struct axf_matrix {
    const axf_sparse *source;
    axf_entries entries;
    int64_t longest; /* line */
} axf_matrix;

/* What loading makes of entries at the same place. */
typedef enum axf_duplicates { AXF_KEEP_APART, AXF_ADD_UP, AXF_REFUSE } axf_duplicates;

/* Gives the whole matrix, both triangles of it, as AXF_CSR or AXF_CSC until the step ends, with a
 * guide. Everything is checked, and each line is sorted. Copies only what it must. */
axfold_status axf_load_matrix(axf_step *step, const axf_sparse *sparse, axf_format format,
                              axf_duplicates duplicates, axf_matrix *matrix);

#endif
