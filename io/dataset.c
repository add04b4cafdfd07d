/* Opening a dataset. */
#include "io/dataset.h"

#include "io/boxes.h"
#include "io/kept.h"

#include <stdlib.h>

/* The shape of the stored numbers. Tags and options speak of the values, which lack a pair's axis.
 */
static axfold_status decide_shape(io_dataset *dataset, const io_input *input, const io_site *site,
                                  axfold_error *error) {
    io_coding *coding = &dataset->coding;
    io_array *array = &dataset->info.array;
    io_stored values = dataset->stored;
    values.rank -= coding->paired;
    axfold_status status =
        io_decide_shape(input, site->file, site->place, &values, &dataset->info, error);
    if (status != AXFOLD_OK || !coding->paired) {
        return status;
    }
    if (array->rank == AXFOLD_MAX_RANK) {
        return io_refuse_coding("pairs, which leave room for 31 axes only", "__complex__", error);
    }
    coding->pairs_first = array->order == IO_COLUMN_MAJOR;
    memmove(array->shape + coding->pairs_first, array->shape,
            (size_t)array->rank * sizeof(int64_t));
    array->shape[coding->pairs_first ? 0 : array->rank] = 2;
    array->rank++;
    return AXFOLD_OK;
}

static axfold_status name_axes(io_dataset *dataset, const io_site *site, axfold_error *error) {
    int rank = dataset->stored.rank;
    if (dataset->reshaped || rank == 0) {
        return AXFOLD_OK;
    }
    dataset->names = calloc(AXFOLD_MAX_RANK, sizeof *dataset->names);
    if (!dataset->names) {
        return IO_NO_MEMORY(error);
    }
    io_read_dimensions(site, rank, dataset->names);
    bool reversed = dataset->info.array.order == IO_COLUMN_MAJOR;
    for (int axis = 0; axis < rank; axis++) {
        const char *name = dataset->names[reversed ? rank - 1 - axis : axis];
        dataset->info.dims[axis] = name[0] ? name : NULL;
    }
    return AXFOLD_OK;
}

static axfold_status open_at(io_dataset *dataset, const io_input *input, hid_t file, unsigned how,
                             io_place *place, axfold_error *error) {
    io_info *info = &dataset->info;
    io_stored *stored = &dataset->stored;
    axfold_status status = io_describe_stored(place, stored, error);
    if (status == AXFOLD_OK && how & IO_AS_TRUTH) {
        io_type_to_bool(&stored->type);
    }
    io_site site = {place, file, input->dataset};
    io_coding *coding = &dataset->coding;
    io_start_coding(stored->type.dtype, coding);
    if (status == AXFOLD_OK) {
        dataset->sources.wants_segments = stored->type.plain;
        status = io_add_source(&dataset->sources, place, 0, error);
    }
    if (status == AXFOLD_OK && !input->raw) {
        status = io_read_coding(&site, stored, coding, error);
    }
    /* Only a virtual dataset draws on other objects. */
    if (status == AXFOLD_OK && !input->raw && dataset->sources.object_count > 1) {
        status = io_inherit_coding(place, stored, coding, error);
    }
    if (status == AXFOLD_OK) {
        status = decide_shape(dataset, input, &site, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    info->array.dtype = coding->stored;
    io_one_line(info->order_rule);
    io_sources_identity(&dataset->sources, info->identity, sizeof info->identity);
    io_reorder(info->array.order, info->array.rank, info->array.shape, dataset->view);
    dataset->reshaped = !io_same_shape(info->array.rank, dataset->view, stored->rank, stored->dims);
    for (int axis = 0; axis < AXFOLD_MAX_RANK; axis++) {
        info->grain[axis] = 1;
    }

    status = name_axes(dataset, &site, error);
    if (status != AXFOLD_OK) {
        return status;
    }

    H5Iinc_ref(place->object);
    dataset->id = place->object;
    hid_t creation = H5Dget_create_plist(dataset->id);
    status = io_plan_reads(dataset, place, creation, error);
    io_release(creation);
    return status;
}

static axfold_status create_empty(const io_input *input, io_dataset **dataset,
                                  axfold_error *error) {
    io_dataset *made = *dataset = calloc(1, sizeof *made);
    if (!made) {
        return IO_NO_MEMORY(error);
    }
    made->id = made->stored.type.memory = H5I_INVALID_HID;
    made->file = strdup(input->file);
    made->path = strdup(input->dataset);
    return made->file && made->path ? AXFOLD_OK : IO_NO_MEMORY(error);
}

static axfold_status create(const io_input *input, hid_t file, io_dataset **dataset,
                            axfold_error *error) {
    axfold_status status = create_empty(input, dataset, error);
    return status == AXFOLD_OK ? io_watch_file(&(*dataset)->sources, file, error) : status;
}

axfold_status io_open_contiguous(const io_input *input, const io_array *array, int64_t offset,
                                 size_t swap, io_dataset **dataset, axfold_error *error) {
    axfold_status status = create_empty(input, dataset, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    io_dataset *made = *dataset;
    made->info.array = *array;
    made->stored.type.dtype = array->dtype;
    made->stored.type.swap = swap;
    made->method = IO_BY_OFFSET;
    io_reorder(array->order, array->rank, array->shape, made->view);
    int64_t bytes = io_product(array->rank, array->shape) * (int64_t)io_element_size(array->dtype);
    return io_add_stretch(&made->sources, input->file, offset, bytes, error);
}

axfold_status io_open_in(const io_input *input, hid_t file, unsigned how, io_dataset **dataset,
                         axfold_error *error) {
    axfold_status status = create(input, file, dataset, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    io_place place;
    bool absent = false;
    status = io_find(file, input->dataset, &place, &absent, error);
    if (status == AXFOLD_OK) {
        status = io_reach_dataset(&place, error);
        if (how & IO_SUGGEST && status == AXFOLD_BAD_INPUT && io_is_group(place.object)) {
            io_suggest_datasets(file, input->dataset, error);
        }
    } else if (how & IO_SUGGEST && absent) {
        io_suggest_datasets(file, input->dataset, error);
    }
    if (status == AXFOLD_OK) {
        status = open_at(*dataset, input, file, how, &place, error);
    }
    io_leave(&place);
    return status;
}

axfold_status io_open_zeros(const io_input *input, hid_t file, axfold_dtype dtype, int64_t length,
                            io_dataset **dataset, axfold_error *error) {
    axfold_status status = create(input, file, dataset, error);
    if (status == AXFOLD_OK) {
        io_info *info = &(*dataset)->info;
        *info = (io_info){
            .array = {.dtype = dtype, .order = IO_ROW_MAJOR, .rank = 1, .shape = {length}},
            .layout = "absent",
            .grain = {1}};
        io_sources_identity(&(*dataset)->sources, info->identity, sizeof info->identity);
        (*dataset)->repeated = true;
    }
    return status;
}

/* Only one that draws on no other file, holds no cache, and had the memory to see every tag. */
static void allow_reuse(io_dataset *dataset, const io_input *input) {
    if (dataset->method == IO_BY_OFFSET && dataset->sources.file_count == 1 &&
        dataset->sources.routes == 0 && io_is_plain_coding(&dataset->coding) &&
        !io_has_shortage()) {
        dataset->asked = *input;
        dataset->asked.file = dataset->file;
        dataset->asked.dataset = dataset->path;
    }
}

axfold_status io_open_bare(const io_input *input, bool suggest, io_dataset **dataset,
                           axfold_error *error) {
    hid_t file = H5I_INVALID_HID;
    io_lock();
    axfold_status status = io_file_open(input->file, &file, error);
    io_dataset *opened = status == AXFOLD_OK ? io_take_dataset(file, input) : NULL;
    if (status == AXFOLD_OK && !opened) {
        status = io_open_in(input, file, suggest ? IO_SUGGEST : 0, &opened, error);
        if (status == AXFOLD_OK) {
            allow_reuse(opened, input);
        }
    }
    io_release(file);
    io_unlock();
    if (status != AXFOLD_OK) {
        io_close(opened);
        return status;
    }
    *dataset = opened;
    return AXFOLD_OK;
}

axfold_status io_open(const io_input *input, io_dataset **dataset, axfold_error *error) {
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    *dataset = NULL;
    if (!input->file || !input->dataset) {
        return IO_FAIL(error, AXFOLD_INVALID, "an input needs a file and a dataset");
    }
    axfold_status status = io_check_library(error);
    if (status != AXFOLD_OK) {
        return status;
    }
    if (input->glob) {
        return io_open_stack(input, dataset, error);
    }
    status = io_open_bare(input, true, dataset, error);
    if (status == AXFOLD_OK && (status = io_apply_coding(dataset, error)) != AXFOLD_OK) {
        io_close(*dataset);
        *dataset = NULL;
    }
    return io_blame(status, input->file, input->dataset, error);
}

const io_info *io_describe(const io_dataset *dataset) {
    return &dataset->info;
}

axfold_status io_verify(io_dataset *dataset, axfold_error *error) {
    while (dataset->inner) {
        dataset = dataset->inner;
    }
    if (dataset->composite) {
        return dataset->composite->verify(dataset, error);
    }
    return io_blame(io_verify_sources(&dataset->sources, error), dataset->file, dataset->path,
                    error);
}

void io_free_plain(io_dataset *dataset) {
    if (!dataset) {
        return;
    }
    io_end_reads(dataset);
    io_release(dataset->stored.type.memory);
    io_release(dataset->id);
    io_release_sources(&dataset->sources);
    free(dataset->names);
    free(dataset->file);
    free(dataset->path);
    free(dataset);
}

void io_close(io_dataset *dataset) {
    if (!dataset) {
        return;
    }
    if (dataset->composite) {
        dataset->composite->close(dataset);
        return;
    }
    io_lock();
    if (!dataset->asked.file || !io_keep_dataset(dataset->sources.files[0].file, dataset)) {
        io_free_plain(dataset);
    }
    io_unlock();
}
