/* Element types: from HDF5's to ours and back. */
#ifndef AXFOLD_IO_TYPES_H
#define AXFOLD_IO_TYPES_H

#include "io/library.h"

/* How to read the elements of a dataset. */
typedef struct io_type {
    axfold_dtype dtype;
    hid_t memory; /* for H5Dread; the caller releases it */
    bool plain;   /* the stored bytes need no conversion but the swap */
    size_t swap;  /* the size of the words whose bytes are to be reversed after any read, or 0 */
} io_type;

static inline size_t io_element_size(axfold_dtype dtype) {
    return dtype.bits / 8U;
}

axfold_status io_type_of(hid_t stored, io_type *type, axfold_error *error);
/* For numbers that their producer marks as truth values. */
void io_type_to_bool(io_type *type);
/* Makes int64 of elements in place, where there must be room. False unless they are integers. */
bool io_widen_integers(axfold_dtype dtype, int64_t count, void *data);
/* Needs no lock. */
void io_swap_bytes(void *data, size_t bytes, size_t word);

/* A new HDF5 type that is laid out like the dtype in memory, under h5py's names or MATLAB's. */
hid_t io_native_type(axfold_dtype dtype, bool matlab);

#endif
