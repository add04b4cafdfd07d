/* Pulling the elements of a result into its dataset, box by box. */
#include "io/boxes.h"
#include "io/pack.h"
#include "io/slabs.h"
#include "io/store.h"
#include "io/types.h"

#include <stdlib.h>

enum { MAX_BOX_BYTES = 8 << 20 /* larger boxes only miss the cache */, CHUNKS_PER_CALL = 256 };

/* Takes the lock. The box is on the dataspace's axes. */
static axfold_status write_box(hid_t dataset, const io_plan *p, const io_box *box, const void *data,
                               axfold_error *error) {
    int rank = p->array.rank;
    io_lock();
    hid_t type = io_native_type(p->result->array.dtype, p->matlab);
    hid_t memory = io_new_space(rank, box->count);
    hid_t file = io_new_space(rank, p->dims);
    bool good =
        io_select(file, rank, box) && H5Dwrite(dataset, type, memory, file, H5P_DEFAULT, data) >= 0;
    axfold_status status = good ? AXFOLD_OK : io_write_failure(error);
    io_release(file);
    io_release(memory);
    io_release(type);
    io_unlock();
    return status;
}

/* Fills the buffer with a box of the dataspace. With a spare buffer, it transposes on the way. */
static axfold_status pull_box(const io_plan *p, const io_box *box, char *buffer, char *spare,
                              axfold_error *error) {
    int rank = p->array.rank;
    io_box logical = {0};
    io_reorder_box(p->array.order, rank, box, &logical);
    axfold_status status =
        p->result->read(p->result->user, &logical, spare ? spare : buffer, error);
    if (status == AXFOLD_OK && spare) {
        int64_t pulled[AXFOLD_MAX_RANK];
        int64_t from[AXFOLD_MAX_RANK];
        int64_t to[AXFOLD_MAX_RANK];
        io_dense_strides(rank, logical.count, pulled);
        io_reorder(p->array.order, rank, pulled, from);
        io_dense_strides(rank, box->count, to);
        io_copy_block(rank, box->count, io_element_size(p->result->array.dtype), buffer, to, spare,
                      from);
    }
    if (status == AXFOLD_OK && p->array.dtype.code == AXFOLD_TYPE_BOOL) {
        /* In memory anything but 0 is true; in a file only 1 is. */
        for (int64_t i = io_product(rank, box->count) - 1; i >= 0; i--) {
            buffer[i] = (char)(buffer[i] != 0);
        }
    }
    return status;
}

axfold_status io_write_data(hid_t dataset, const io_plan *p, bool *from_source,
                            axfold_error *error) {
    const io_result *result = p->result;
    int rank = p->array.rank;
    size_t buffers = p->transposed ? 2 : 1;
    bool packs = p->chunked && p->level != IO_NO_COMPRESSION &&
                 axfold_same_dtype(p->array.dtype, result->array.dtype);
    int64_t budget =
        (int64_t)result->buffer_bytes / (int64_t)(buffers + (packs ? IO_PACKING_BUFFERS : 0));
    int64_t most = io_max(MAX_BOX_BYTES / (int64_t)buffers,
                          packs ? 2 * io_planned_chunk_bytes(p) * result->crew.threads : 0);
    budget = result->buffer_bytes ? io_min(budget, most) : most;
    io_packing packing = {dataset,  rank,         p->chunk, io_element_size(p->array.dtype),
                          p->level, &result->crew};
    int64_t limit =
        io_min(budget / io_planned_chunk_bytes(p), p->chunked ? CHUNKS_PER_CALL : INT64_MAX);
    int64_t cell[AXFOLD_MAX_RANK];
    io_plan_cell(p, p->chunk, limit, cell);

    io_box whole = {0};
    io_box box = {0};
    memcpy(whole.count, p->dims, sizeof whole.count);
    io_first_piece(rank, &whole, cell, &box);
    size_t bytes = (size_t)io_product(rank, box.count) * io_element_size(result->array.dtype);
    char *buffer = malloc(buffers * bytes);
    if (!buffer) {
        return IO_NO_MEMORY(error);
    }
    axfold_status status = AXFOLD_OK;
    do {
        status = pull_box(p, &box, buffer, p->transposed ? buffer + bytes : NULL, error);
        *from_source = status != AXFOLD_OK;
        if (status == AXFOLD_OK) {
            status = packs ? io_write_packed(&packing, &box, buffer, error)
                           : write_box(dataset, p, &box, buffer, error);
        }
    } while (status == AXFOLD_OK && io_next_piece(rank, &whole, cell, &box));
    free(buffer);
    return status;
}
