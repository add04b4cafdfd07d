/* A dataset whose elements are the values that another's stored numbers stand for. */
#include "io/boxes.h"
#include "io/dataset.h"

#include <stdlib.h>

bool io_fills_a_block(int rank, const io_pick *pick, int64_t *count) {
    int64_t all = 1;
    for (int axis = 0; axis < rank; axis++) {
        all *= pick->of[axis].count;
    }
    *count = all;
    /* Each axis in turn must continue those that are faster. */
    for (int64_t covered = 1, before = 0; covered < all;) {
        if (covered == before) {
            return false;
        }
        before = covered;
        for (int axis = 0; axis < rank; axis++) {
            covered *= pick->strides[axis] == covered ? pick->of[axis].count : 1;
        }
    }
    return true;
}

static axfold_status read_pairs(const io_coding *coding, int rank, const io_pick *pick,
                                io_pick_reader read, void *user, axfold_error *error) {
    io_pick parts = {.to = pick->to};
    for (int axis = 0; axis < rank; axis++) {
        parts.of[axis + coding->pairs_first] = pick->of[axis];
        parts.strides[axis + coding->pairs_first] = 2 * pick->strides[axis];
    }
    parts.of[coding->pairs_first ? 0 : rank] = (io_range){0, 1, 2};
    parts.strides[coding->pairs_first ? 0 : rank] = 1;
    return read(user, &parts, error);
}

axfold_status io_read_values(const io_coding *coding, const io_array *values, const io_pick *pick,
                             io_pick_reader read, void *user, axfold_error *error) {
    int rank = values->rank;
    if (!io_needs_decoding(coding, values)) {
        return coding->paired ? read_pairs(coding, rank, pick, read, user, error)
                              : read(user, pick, error);
    }
    io_pick dense = *pick;
    int64_t count = 0;
    int64_t shape[AXFOLD_MAX_RANK];
    char *aside = NULL;
    if (!io_fills_a_block(rank, pick, &count)) {
        aside = malloc((size_t)count * io_element_size(values->dtype));
        if (!aside) {
            return IO_NO_MEMORY(error);
        }
        for (int axis = 0; axis < rank; axis++) {
            shape[axis] = pick->of[axis].count;
        }
        io_strides_in(values->order, rank, shape, dense.strides);
    }
    char *buffer = aside ? aside : pick->to;
    dense.to = io_stored_place(coding, values, buffer, count);
    axfold_status status = read(user, &dense, error);
    if (status == AXFOLD_OK) {
        io_make_values(coding, values, buffer, count);
    }
    if (status == AXFOLD_OK && aside) {
        io_copy_block(rank, shape, io_element_size(values->dtype), pick->to, pick->strides, aside,
                      dense.strides);
    }
    free(aside);
    return status;
}

void io_describe_values(const io_dataset *plain, io_info *info) {
    const io_coding *coding = &plain->coding;
    *info = plain->info;
    if (io_is_plain_coding(coding)) {
        return;
    }
    (void)io_choose_values(coding, 1, &info->array, NULL); /* one always has room */
    memcpy(info->missing, coding->missing, sizeof info->missing);
    memcpy(info->packing, coding->packing, sizeof info->packing);
    if (coding->paired) {
        io_array *array = &info->array;
        array->rank--;
        for (int axis = 0; coding->pairs_first && axis < array->rank; axis++) {
            array->shape[axis] = array->shape[axis + 1];
            info->grain[axis] = info->grain[axis + 1];
            info->dims[axis] = info->dims[axis + 1];
        }
        array->shape[array->rank] = 0;
        info->grain[array->rank] = 1;
        info->dims[array->rank] = NULL;
    }
}

static axfold_status read_plain(void *user, const io_pick *pick, axfold_error *error) {
    return io_read_pick(user, pick, error);
}

static axfold_status read_decoded(io_dataset *dataset, const io_pick *pick, axfold_error *error) {
    io_dataset *plain = dataset->inner;
    return io_read_values(&plain->coding, &dataset->info.array, pick, read_plain, plain, error);
}

static void close_decoded(io_dataset *dataset) {
    io_close(dataset->inner);
    free(dataset);
}

axfold_status io_apply_coding(io_dataset **dataset, axfold_error *error) {
    static const io_composite methods = {read_decoded, close_decoded, NULL};
    io_dataset *plain = *dataset;
    io_info info;
    io_describe_values(plain, &info);
    if (io_is_plain_coding(&plain->coding) ||
        (!plain->coding.paired && !io_needs_decoding(&plain->coding, &info.array))) {
        plain->info = info;
        return AXFOLD_OK;
    }
    io_dataset *made = calloc(1, sizeof *made);
    if (!made) {
        return IO_NO_MEMORY(error);
    }
    made->composite = &methods;
    made->info = info;
    made->info.read_overhead += io_pick_overhead(plain);
    made->inner = plain;
    *dataset = made;
    return AXFOLD_OK;
}
