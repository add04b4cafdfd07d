/* The entries of a sparse matrix or of padded rows as they are stored, in the backend's memory. */
#ifndef AXF_LISTING_H
#define AXF_LISTING_H

#include "backends/common/entries.h"
#include "plugin/primitives.h"

typedef struct axf_listing axf_listing;
struct axf_listing {
    axf_entries entries;
    axfold_dtype dtype;
    int major_axis;
    int64_t longest; /* line; 0 in COO */

    axf_mirror mirror;
    bool past_diagonal; /* with a mirror: no minor index is less than its major */

    /* By the major index, and by the minor: whether it never falls, and whether the other one then
     * never falls where it stays. */
    bool rises[2];
    bool sorted[2];
    bool distinct; /* no two entries can have one place */

    /* Of the input, for messages. */
    const char *argument;
    const char *label;
    int base;
    const void *source;
    /* Writes what to call a stored entry, and finds its row and column. */
    axfold_status (*locate)(axf_step *step, const axf_listing *listing, int64_t entry, char *name,
                            size_t size, int64_t *place);
};

/* The bytes that listing a sparse matrix would take. */
double axf_listing_bytes(const axf_step *step, const axf_sparse *sparse);
/* Checks the pointers alone, and makes no guide. */
axfold_status axf_list_lines(axf_step *step, const axf_sparse *sparse, axf_listing *listing);
/* Checks everything. With `triangle`, a matrix that declares no structure is taken as either
 * triangle of a Hermitian one. */
axfold_status axf_list_sparse(axf_step *step, const axf_sparse *sparse, bool triangle,
                              axf_listing *listing);
/* Frees the copies and tables behind it. */
void axf_free_listing(axf_step *step, const axf_listing *listing);

/* For those who list other inputs. */
axf_indexes axf_indexes_of(const axf_array *resident, int axis, int base);
void axf_take_values(axf_listing *listing, const axf_array *resident, int axis);
axfold_status axf_guide_lines(axf_step *step, axf_lines *lines, int64_t entries);
/* Runs the inspection, fills in the facts, and gives the first bad entry or AXF_NONE_FOUND. Unless
 * `either_side`, past_diagonal says which triangle a mirrored listing must be. */
axfold_status axf_inspect_listing(axf_step *step, axf_listing *listing, bool either_side,
                                  int64_t *bad);
/* For the host: one of some plain int32 or int64 indices, and the line of an entry. */
axfold_status axf_fetch_index(axf_step *step, const axf_indexes *indexes, int64_t at,
                              int64_t *index);
axfold_status axf_find_line(axf_step *step, const axf_lines *lines, int64_t entry, int64_t *line);

#endif
