/* Boxes as HDF5 selections. Axes are in storage order. */
#ifndef AXFOLD_IO_SLABS_H
#define AXFOLD_IO_SLABS_H

#include "io/library.h"

static inline void io_to_hsize(int rank, const int64_t *from, hsize_t *to) {
    for (int axis = 0; axis < rank; axis++) {
        to[axis] = (hsize_t)from[axis];
    }
}

static inline hid_t io_new_space(int rank, const int64_t *shape) {
    hsize_t dims[H5S_MAX_RANK];
    io_to_hsize(rank, shape, dims);
    return rank ? H5Screate_simple(rank, dims, NULL) : H5Screate(H5S_SCALAR);
}

static inline bool io_select(hid_t space, int rank, const io_box *box) {
    hsize_t start[H5S_MAX_RANK];
    hsize_t count[H5S_MAX_RANK];
    io_to_hsize(rank, box->start, start);
    io_to_hsize(rank, box->count, count);
    return rank == 0 || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0;
}

#endif
