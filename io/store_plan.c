/* How a result will be stored: its shape, type, chunks and compression. Nothing here uses HDF5. */
#include "io/boxes.h"
#include "io/store.h"
#include "io/types.h"

#include <strings.h>

enum { DEFAULT_LEVEL = 4, DEFAULT_CHUNK_BYTES = 1 << 20 };

static bool parse_compression(const char *text, int *level) {
    *level = IO_NO_COMPRESSION;
    if (!text || strcasecmp(text, "none") == 0) {
        return true;
    }
    if (strncasecmp(text, "gzip", 4) != 0) {
        return false;
    }
    const char *rest = text + 4;
    bool has_level = rest[0] == ':' && rest[1] >= '0' && rest[1] <= '9' && !rest[2];
    *level = has_level ? rest[1] - '0' : DEFAULT_LEVEL;
    return has_level || !rest[0];
}

static axfold_status check_chunks(const io_output *output, const io_array *array,
                                  axfold_error *error) {
    if (output->chunk_rank < 0 || output->chunk_rank > AXFOLD_MAX_RANK ||
        (array && output->chunk_rank != array->rank)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "chunks",
                           "chunks has %d extents, but the result has %d axes", output->chunk_rank,
                           array ? array->rank : 0);
    }
    int64_t count = 1;
    for (int axis = 0; axis < output->chunk_rank; axis++) {
        if (output->chunks[axis] < 1) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, "chunks",
                               "each chunk extent must be 1 or more");
        }
        count *= array ? io_min(output->chunks[axis], array->shape[axis]) : 1;
    }
    /* HDF5's limit is 4 GiB, and a chunk may be widened or grow a little in the filter. */
    if (array && count * (int64_t)io_element_size(array->dtype) >= INT32_MAX) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "chunks", "a chunk must be smaller than 2 GiB");
    }
    return AXFOLD_OK;
}

axfold_status io_check_options(const io_output *output, const io_array *array,
                               axfold_error *error) {
    int level = 0;
    if (!parse_compression(output->compression, &level)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "compression",
                           "compression is \"%s\"; it must be none, gzip, or gzip:0 to gzip:9",
                           output->compression);
    }
    if (array &&
        (!axfold_dtype_name(array->dtype) || !io_shape_is_sound(array->rank, array->shape))) {
        return IO_FAIL(error, AXFOLD_INVALID, "no array of this type and shape can be stored");
    }
    return output->chunk_rank ? check_chunks(output, array, error) : AXFOLD_OK;
}

int64_t io_planned_chunk_bytes(const io_plan *p) {
    return io_product(p->array.rank, p->chunk) * (int64_t)io_element_size(p->array.dtype);
}

void io_plan_cell(const io_plan *p, const int64_t *grain, int64_t limit, int64_t *cell) {
    int rank = p->array.rank;
    int64_t seed[AXFOLD_MAX_RANK];
    if (p->transposed) {
        int64_t reversed[AXFOLD_MAX_RANK];
        int64_t side = 1;
        while (4 * side * side <= limit) {
            side *= 2;
        }
        io_reorder(IO_COLUMN_MAJOR, rank, grain, seed);
        io_grow_cell(rank, p->array.shape, seed, side, reversed);
        io_reorder(IO_COLUMN_MAJOR, rank, reversed, seed);
        limit /= io_product(rank, seed) / io_product(rank, grain);
        grain = seed;
    }
    io_grow_cell(rank, p->dims, grain, limit, cell);
}

void io_make_plan(const io_output *output, const io_item *item, bool matlab, io_plan *p) {
    const io_result *result = item->result;
    *p = (io_plan){.result = result, .matlab = matlab, .role = item->role, .array = result->array};
    io_array *array = &p->array;
    array->dtype = item->stored.bits ? item->stored : array->dtype;
    if (matlab) {
        p->transposed = array->rank > 1 && array->order != IO_COLUMN_MAJOR;
        array->order = IO_COLUMN_MAJOR;
        while (array->rank < 2 && p->role != IO_IN_MATLAB_SPARSE) {
            array->shape[array->rank++] = 1;
        }
        if (axfold_same_dtype(array->dtype, axfold_dtype_named("float16"))) {
            array->dtype = axfold_dtype_named("float32");
        }
    }
    p->count = io_product(array->rank, array->shape);
    io_reorder(array->order, array->rank, array->shape, p->dims);
    parse_compression(output->compression, &p->level);
    p->chunked = p->count > 0 && result->array.rank > 0 &&
                 (output->chunk_rank > 0 || p->level != IO_NO_COMPRESSION);

    int64_t asked[AXFOLD_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        bool given = p->chunked && axis < output->chunk_rank;
        asked[axis] = given ? io_min(output->chunks[axis], array->shape[axis]) : 1;
    }
    io_reorder(array->order, array->rank, asked, p->chunk);
    if (p->chunked && output->chunk_rank == 0) {
        int64_t limit = DEFAULT_CHUNK_BYTES / (int64_t)io_element_size(array->dtype);
        io_plan_cell(p, asked, limit, p->chunk);
        for (int axis = 0; axis < array->rank; axis++) {
            p->chunk[axis] = io_min(p->chunk[axis], p->dims[axis]);
        }
    }
}

int64_t io_planned_bytes(const io_plan *p) {
    int rank = p->array.rank;
    int64_t chunks = 1;
    int64_t labels = 0;
    for (int axis = 0; axis < rank; axis++) {
        chunks *= io_pieces(p->dims[axis], p->chunk[axis]);
    }
    for (int axis = 0; p->result->dims && axis < p->result->array.rank; axis++) {
        labels += p->result->dims[axis] ? 2 * (int64_t)strlen(p->result->dims[axis]) : 0;
    }
    /* Deflate can add a little to a chunk, and the nodes of the index may be half empty. */
    int64_t each = io_planned_chunk_bytes(p) +
                   (p->chunked ? io_planned_chunk_bytes(p) / 512 + 24L * (rank + 4) : 0);
    return io_min(chunks, INT64_MAX / 4 / each) * each + labels;
}
