/* The `slice` option: logical ranges, written as in Python. */
#ifndef AXF_SLICE_H
#define AXF_SLICE_H

#include "backends/backend.h"
#include "io/io.h"

typedef struct axf_slice {
    io_range of[AXFOLD_MAX_RANK];  /* a step is 1 where the count is below 2 */
    bool dropped[AXFOLD_MAX_RANK]; /* a lone index takes its axis away */
} axf_slice;

/* Settles text such as "0:100,:,::2" against a shape. owner is the operand's name, for errors. */
axfold_status axf_read_slice(const char *text, int rank, const int64_t *shape, const char *owner,
                             axf_slice *slice, axfold_error *error);

/* A range as axf_array's `cut` has it. */
static inline io_range axf_cut_of(io_range range, int64_t extent) {
    return range.count == extent && range.step == 1 ? (io_range){0, 0, 0} : range;
}

#endif
