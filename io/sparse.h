/* How each producer lays a sparse matrix out in a group. docs/files.md has the table. */
#ifndef AXFOLD_IO_SPARSE_H
#define AXFOLD_IO_SPARSE_H

#include "io/sources.h"

typedef struct io_layout {
    io_sparse_form form;
    const char *producer;          /* or NULL */
    const char *names[IO_MEMBERS]; /* below the group */
    int64_t entries;               /* as declared, or -1 */

    bool counts_columns; /* their number is told only by the length of the pointers */
    bool has_spare_room; /* indices and values may go on beyond the last pointer */
    bool all_zero;       /* no member is stored, not even the pointers */
    /* The type of the values where none are stored. 0 bits if they always are. */
    axfold_dtype absent_values;
    bool truth_values; /* they are stored as numbers */
    bool paired;       /* real and imaginary parts alternate */
    bool iso;          /* one value stands for all */
} io_layout;

/* ---- sparse_layouts.c ---- */

/* Whether an object is meant as a sparse matrix, sound or not. */
bool io_is_sparse_matrix(hid_t object);
/* Whether a link of that name in the group is, or would be, a part of its sparse matrix. */
bool io_is_sparse_part(hid_t group, const char *name);
axfold_status io_read_layout(hid_t group, io_layout *layout, axfold_error *error);
/* Takes "symmetric_upper" and its like; an empty word or "general" means none. */
axfold_status io_take_structure(const char *word, io_layout *layout, axfold_error *error);
/* The members of AnnData's groups and of ours. */
const char *const *io_member_names(const char *format);

/* ---- binsparse.c ---- */

axfold_status io_read_binsparse(hid_t group, io_layout *layout, axfold_error *error);

/* ---- sparse.c ---- */

/* Adds the members that can be found, if the place is a sparse matrix. */
axfold_status io_add_member_sources(io_sources *sources, const io_place *place,
                                    axfold_error *error);

#endif
