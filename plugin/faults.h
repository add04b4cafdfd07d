/* The messages for a damaged sparse matrix. Each reads the offending numbers where they are stored,
 * and returns AXFOLD_BAD_INPUT. A bad pointer is reported before any bad entry. */
#ifndef AXF_FAULTS_H
#define AXF_FAULTS_H

#include "plugin/sparse.h"
#include "plugin/step.h"

/* Pointer `index` is the first that is bad: it is no index or lies beyond the entries, it is the
 * first and not the base, it is less than the one before, or it is the last and ends too soon. */
axfold_status axf_report_pointer(axf_step *step, const axf_sparse *sparse, int64_t index);

/* Entry `entry` is the first that is bad: an index is out of range, it lies outside the stored
 * triangle, or it is on a Hermitian diagonal and not real. line, from 0, is ignored for COO. */
axfold_status axf_report_entry(axf_step *step, const axf_sparse *sparse, int64_t entry,
                               int64_t line);

/* One element of an array of indices. text has it as it is stored, and *index as axf_load_index
 * gives it. place has the array's rank. */
axfold_status axf_peek_index(axf_step *step, const axf_array *array, const int64_t *place, int base,
                             int64_t *index, char *text, size_t size);
/* What is wrong with an index of that text that is none of the matrix's. */
const char *axf_index_fault(const char *text);

#endif
