/* Refusing missing elements. The search for the lowest one starts only when a read has met any, so
 * a dataset that holds none is read once. */
#include "io/boxes.h"
#include "io/dataset.h"

#include <pthread.h>
#include <stdlib.h>

enum { PIECE_BYTES = 1 << 20 };

/* The lowest row-major index of a missing element in a dense box, or INT64_MAX. */
static int64_t lowest_in(const io_array *array, const io_box *box, const char *data,
                         const int64_t *numbering) {
    io_sieve sieve = io_sieve_of(array->dtype, array->fill.bits);
    int64_t count = io_product(array->rank, box->count);
    int64_t size = (int64_t)io_element_size(array->dtype);
    int64_t strides[AXFOLD_MAX_RANK];
    io_strides_in(array->order, array->rank, box->count, strides);
    int64_t lowest = INT64_MAX;
    for (int64_t first = 0; first < count; first += IO_BLOCK) {
        uint8_t marks[IO_BLOCK] = {0};
        int64_t length = io_min(IO_BLOCK, count - first);
        io_mark(sieve, array->dtype, data + first * size, length, marks);
        for (const uint8_t *at = marks; (at = memchr(at, 1, (size_t)(marks + length - at))); at++) {
            int64_t index = 0;
            for (int axis = 0; axis < array->rank; axis++) {
                int64_t within = (first + (at - marks)) / strides[axis] % box->count[axis];
                index += (box->start[axis] + within) * numbering[axis];
            }
            lowest = io_min(lowest, index);
        }
    }
    return lowest;
}

static axfold_status find_lowest(const io_array *array, const int64_t *grain, io_box_reader read,
                                 void *user, const int64_t *numbering, int64_t *lowest,
                                 axfold_error *error) {
    int rank = array->rank;
    int64_t size = (int64_t)io_element_size(array->dtype);
    int64_t least[AXFOLD_MAX_RANK];
    int64_t cell[AXFOLD_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        cell[axis] = grain ? io_min(grain[axis], array->shape[axis]) : 1;
    }
    io_box whole = {{0}, {0}};
    io_reorder(array->order, rank, array->shape, whole.count);
    io_reorder(array->order, rank, cell, least);
    io_grow_cell(rank, whole.count, least, PIECE_BYTES / size / io_product(rank, least), cell);
    io_box piece;
    io_first_piece(rank, &whole, cell, &piece);
    char *buffer = malloc((size_t)(io_product(rank, piece.count) * size));
    if (!buffer) {
        return IO_NO_MEMORY(error);
    }
    axfold_status status = AXFOLD_OK;
    do {
        io_box box;
        io_reorder_box(array->order, rank, &piece, &box);
        int64_t corner = 0;
        for (int axis = 0; axis < rank; axis++) {
            corner += box.start[axis] * numbering[axis];
        }
        if (corner < *lowest && (status = read(user, &box, buffer, error)) == AXFOLD_OK) {
            *lowest = io_min(*lowest, lowest_in(array, &box, buffer, numbering));
        }
    } while (status == AXFOLD_OK && io_next_piece(rank, &whole, cell, &piece));
    free(buffer);
    return status;
}

axfold_status io_refuse_missing(const io_array *array, const int64_t *grain, io_box_reader read,
                                void *user, const char *label, axfold_error *error) {
    int64_t numbering[AXFOLD_MAX_RANK];
    io_dense_strides(array->rank, array->shape, numbering);
    int64_t lowest = INT64_MAX;
    axfold_status status = io_product(array->rank, array->shape) == 0
                               ? AXFOLD_OK
                               : find_lowest(array, grain, read, user, numbering, &lowest, error);
    if (status != AXFOLD_OK || lowest == INT64_MAX) {
        return status;
    }
    int64_t index[AXFOLD_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        index[axis] = lowest / numbering[axis] % array->shape[axis];
    }
    char text[IO_SHAPE_SIZE];
    char name[1024];
    io_format(name, sizeof name, "%s", label);
    io_one_line(name);
    return IO_FAIL(error, AXFOLD_BAD_INPUT,
                   "%s: the element%s%s is missing, and only reductions and transpose take such "
                   "elements; the option raw=true takes the stored numbers as they are",
                   name, array->rank ? " at index " : "",
                   array->rank ? io_shape_text(array->rank, index, text) : "");
}

typedef struct guard {
    io_dataset self;
    char *label;
    pthread_mutex_t mutex;
    axfold_error refusal; /* once one thread has searched */
} guard;

static axfold_status read_inner(void *user, const io_box *box, void *buffer, axfold_error *error) {
    return io_read(user, box, buffer, error);
}

static axfold_status read_guarded(io_dataset *dataset, const io_pick *pick, axfold_error *error) {
    guard *g = (guard *)dataset;
    const io_info *info = &dataset->info;
    const io_array *array = &info->array;
    axfold_status status = io_read_pick(g->self.inner, pick, error);
    int64_t count = 0;
    if (status != AXFOLD_OK || (io_fills_a_block(array->rank, pick, &count) &&
                                !io_catches_any(io_sieve_of(array->dtype, array->fill.bits),
                                                array->dtype, pick->to, count))) {
        return status;
    }
    pthread_mutex_lock(&g->mutex);
    status = g->refusal.status != AXFOLD_OK
                 ? g->refusal.status
                 : io_refuse_missing(array, info->grain, read_inner, g->self.inner, g->label,
                                     &g->refusal);
    status = status == AXFOLD_OK ? status : IO_FAIL(error, status, "%s", g->refusal.message);
    pthread_mutex_unlock(&g->mutex);
    /* If the search finds nothing, the file may have changed. */
    return status == AXFOLD_OK ? io_verify(g->self.inner, error) : status;
}

static void close_guarded(io_dataset *dataset) {
    guard *g = (guard *)dataset;
    io_close(g->self.inner);
    pthread_mutex_destroy(&g->mutex);
    free(g->label);
    free(g);
}

axfold_status io_guard(io_dataset **dataset, const char *label, axfold_error *error) {
    static const io_composite methods = {read_guarded, close_guarded, NULL};
    if (!(*dataset)->info.array.fill.declared) {
        return AXFOLD_OK;
    }
    guard *g = calloc(1, sizeof *g);
    if (!g || !(g->label = strdup(label))) {
        free(g);
        return IO_NO_MEMORY(error);
    }
    g->self.composite = &methods;
    g->self.info = (*dataset)->info;
    g->self.inner = *dataset;
    g->refusal.struct_size = sizeof g->refusal;
    pthread_mutex_init(&g->mutex, NULL);
    *dataset = &g->self;
    return AXFOLD_OK;
}
