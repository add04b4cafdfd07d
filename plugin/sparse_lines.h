/* Finding the stored entries that a slice needs, from the pointers of its lines and no others. */
#ifndef AXF_SPARSE_LINES_H
#define AXF_SPARSE_LINES_H

#include "plugin/sparse_pick.h"
#include "plugin/step.h"

/* done is the number of lines in the runs before. */
typedef axfold_status (*axf_run_visitor)(void *user, const axf_line_run *run, int64_t done);

/* Visits the lines in the slice's order, with checked pointers. Takes a quarter of the tile budget.
 */
axfold_status axf_visit_selected_lines(axf_step *step, const axf_selection *selection,
                                       axf_run_visitor visit, void *user);

typedef axfold_status (*axf_piece_taker)(void *user, axf_piece piece);

/* Cuts a run into pieces, in its order, each of which spans `most` stored entries at most. */
axfold_status axf_cut_run(const axf_sparse *stored, const axf_line_run *run, int64_t most,
                          axf_piece_taker take, void *user);

/* The elements in a chunk of a vector; 1 if it has none. */
int64_t axf_chunk_length(const axf_array *member);

#endif
