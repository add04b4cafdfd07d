/* Checking one piece of a sparse matrix, and picking the entries of a slice from it. Host work. */
#ifndef AXF_SPARSE_PICK_H
#define AXF_SPARSE_PICK_H

#include "backends/common/entries.h"
#include "plugin/sparse.h"

/* What a slice takes of a stored matrix. */
typedef struct axf_selection {
    const axf_sparse *stored;
    io_range of[2]; /* by AXF_MAJOR and AXF_MINOR */
    bool unfolds;   /* it takes from both sides of a triangle, and so is a list of both */
} axf_selection;

/* Some lines in the slice's order. Line k is the stored line first + k * step, and has the stored
 * entries from begins[k] up to ends[k]. COO is one line. */
typedef struct axf_line_run {
    int64_t first;
    int64_t step;
    int64_t count;
    int64_t *begins;
    int64_t *ends;
    int64_t *pointers; /* of the slice, once its entries are picked */
} axf_line_run;

/* The stored entries from begin up to end, as far as they are in some lines of a run. */
typedef struct axf_piece {
    int64_t first;
    int64_t lines;
    bool continued; /* its first line began in the piece before */
    int64_t begin;
    int64_t end;
    int64_t offset; /* of its first entry in the slice */
} axf_piece;

/* What one worker picks with. */
typedef struct axf_picker {
    void *stored[AXF_MEMBERS]; /* the piece's elements; the values only to keep, or if Hermitian */
    /* Room for every entry, or for two if the slice unfolds. */
    void *kept[AXF_MEMBERS];
    int64_t *origins;
    int index_size;
    /* The lowest bad entry so far, or AXF_NONE_FOUND, and its line. */
    int64_t fault;
    int64_t fault_line;
} axf_picker;

/* Both return the number of entries that the slice has in the piece. The second also keeps their
 * indices, and gives the lines that begin there pointers, which count from the piece's first. */
int64_t axf_count_piece(const axf_selection *selection, const axf_line_run *run,
                        const axf_piece *piece, axf_picker *picker);
int64_t axf_pick_indices(const axf_selection *selection, const axf_line_run *run,
                         const axf_piece *piece, axf_picker *picker);
/* After that, keeps their values. */
void axf_pick_values(const axf_selection *selection, const axf_picker *picker, int64_t count);

#endif
