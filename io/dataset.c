/* Opening a dataset, and choosing how to read it. */
#include "io/dataset.h"

#include "io/boxes.h"

#include <stdlib.h>

enum {
    MIN_RAW_CHUNK = 8 << 10, /* smaller ones are read faster many to a call */
    MAX_CACHE_BYTES = 256 << 20,
    MAX_CACHED_CHUNKS = 1 << 15,
    DECODING_BUFFERS = 3,      /* the stored chunk, and the input and output of a filter */
    CONVERSION_BYTES = 2 << 20 /* HDF5's own buffers for one H5Dread */
};

static int64_t element_size(const io_dataset *dataset) {
    return (int64_t)io_element_size(dataset->stored.type.dtype);
}

static axfold_status plan_contiguous(io_dataset *dataset, const io_place *place,
                                     axfold_error *error) {
    /* Behind a user block, the offset of unwritten data looks like a real one. */
    H5D_space_status_t space = H5D_SPACE_STATUS_ERROR;
    if (!dataset->stored.type.plain || H5Dget_space_status(place->object, &space) < 0 ||
        space != H5D_SPACE_STATUS_ALLOCATED) {
        return AXFOLD_OK;
    }
    haddr_t offset = H5Dget_offset(place->object);
    int64_t bytes = io_product(dataset->stored.rank, dataset->stored.dims) * element_size(dataset);
    struct stat file;
    int descriptor = io_file_descriptor(place->file);
    if (offset == HADDR_UNDEF || fstat(descriptor, &file) != 0) {
        return AXFOLD_OK;
    }
    if (offset > (haddr_t)file.st_size || bytes > file.st_size - (int64_t)offset) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "the file is truncated: the data ends beyond it");
    }
    return io_add_segment(&dataset->sources, (io_segment){descriptor, (int64_t)offset, bytes},
                          error);
}

/* A virtual dataset takes the chunks of its first source, which mostly line up with it. */
static void adopt_chunks(io_dataset *dataset) {
    const io_sources *sources = &dataset->sources;
    int rank = dataset->stored.rank;
    if (sources->chunk_rank == 0 || rank == 0) {
        return;
    }
    for (int axis = 0; axis < rank; axis++) {
        int from = axis - rank + sources->chunk_rank;
        dataset->chunk[axis] = from < 0 ? 1 : sources->chunk[from];
    }
    dataset->chunk_bytes = io_product(rank, dataset->chunk) * element_size(dataset);
    dataset->info.sequential = dataset->reshaped;
    dataset->info.chunked = !dataset->reshaped;
    if (dataset->info.chunked) {
        io_reorder(dataset->info.array.order, rank, dataset->chunk, dataset->info.grain);
    }
}

/* How many chunks a pass in storage order has started and not yet finished. */
static int64_t chunks_in_use(const io_dataset *dataset) {
    int64_t count = 1;
    bool interleaved = false;
    for (int axis = 0; axis < dataset->stored.rank; axis++) {
        int64_t extent = dataset->stored.dims[axis];
        count *= interleaved ? io_pieces(extent, dataset->chunk[axis]) : 1;
        interleaved = interleaved || io_min(extent, dataset->chunk[axis]) > 1;
    }
    return count;
}

/* Sizes HDF5's cache so that boxes which cut a filtered chunk do not decode it again. That can be
 * done only as a dataset is first opened, so the place gives up its handle. */
static axfold_status reopen_with_cache(io_dataset *dataset, io_place *place, axfold_error *error) {
    int64_t count = 1;
    if (dataset->reshaped) {
        count = io_min(chunks_in_use(dataset), MAX_CACHED_CHUNKS);
        count = io_max(1, io_min(count, MAX_CACHE_BYTES / dataset->chunk_bytes));
    }
    hid_t type = H5Dget_type(dataset->id);
    size_t bytes = (size_t)(dataset->chunk_bytes / element_size(dataset)) * H5Tget_size(type);
    io_release(type);
    dataset->cache_bytes = count * (int64_t)bytes;
    dataset->info.read_overhead += (size_t)dataset->cache_bytes;

    /* A chunk evicts any other in its slot, so there are many more slots than chunks. */
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, (size_t)count * 16 + 1, (size_t)count * bytes, 0);
    io_release(dataset->id);
    io_release(place->object);
    place->object = H5I_INVALID_HID;
    dataset->id = H5Dopen2(place->file, place->path, access);
    axfold_status status =
        dataset->id < 0 ? IO_FAIL(error, AXFOLD_BAD_INPUT, "it cannot be opened (%s)", io_cause())
                        : AXFOLD_OK;
    io_release(access);
    return status;
}

static axfold_status plan_reads(io_dataset *dataset, io_place *place, hid_t creation,
                                axfold_error *error) {
    io_info *info = &dataset->info;
    H5D_layout_t layout = H5Pget_layout(creation);
    bool is_external = H5Pget_external_count(creation) > 0;
    dataset->is_virtual = layout == H5D_VIRTUAL;
    info->layout = layout == H5D_CHUNKED   ? "chunked"
                   : layout == H5D_COMPACT ? "compact"
                   : dataset->is_virtual   ? "virtual"
                   : is_external           ? "external"
                                           : "contiguous";
    axfold_status status = io_name_filters(creation, info->filters, sizeof info->filters, error);
    if (status != AXFOLD_OK || io_product(info->array.rank, info->array.shape) == 0) {
        return status;
    }
    adopt_chunks(dataset);
    if (layout == H5D_CONTIGUOUS && !is_external) {
        status = plan_contiguous(dataset, place, error);
    } else if (layout == H5D_CHUNKED && !info->filters[0] && dataset->stored.type.plain &&
               dataset->chunk_bytes >= MIN_RAW_CHUNK) {
        dataset->method = IO_BY_CHUNK;
        info->read_overhead += (size_t)io_min(dataset->chunk_bytes, IO_MAX_STAGED_CHUNK);
    }
    if (dataset->sources.segment_count > 0) {
        dataset->method = IO_BY_OFFSET;
    }
    info->read_overhead += dataset->method == IO_BY_LIBRARY ? CONVERSION_BYTES : 0;
    info->read_overhead += IO_WINDOW_BYTES;
    if (info->filters[0] || dataset->is_virtual) {
        info->read_overhead += DECODING_BUFFERS * (size_t)dataset->chunk_bytes;
    }
    if (status == AXFOLD_OK && info->filters[0] && dataset->chunk_bytes > 0) {
        status = reopen_with_cache(dataset, place, error);
    }
    return status;
}

static axfold_status open_at(io_dataset *dataset, const io_input *input, hid_t file, unsigned how,
                             io_place *place, axfold_error *error) {
    io_info *info = &dataset->info;
    io_stored *stored = &dataset->stored;
    axfold_status status = io_describe_stored(place, stored, error);
    if (status == AXFOLD_OK && how & IO_AS_TRUTH) {
        io_type_to_bool(&stored->type);
    }
    if (status == AXFOLD_OK) {
        status = io_decide_shape(input, file, place, stored, info, error);
    }
    if (status == AXFOLD_OK && !input->raw) {
        status = io_check_declarations(place, stored, error);
    }
    if (status == AXFOLD_OK) {
        dataset->sources.wants_segments = stored->type.plain;
        dataset->sources.heeds_declarations = !input->raw;
        status = io_add_source(&dataset->sources, place, 0, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    info->array.dtype = stored->type.dtype;
    io_one_line(info->order_rule);
    io_sources_identity(&dataset->sources, info->identity, sizeof info->identity);
    io_reorder(info->array.order, info->array.rank, info->array.shape, dataset->view);
    dataset->reshaped = !io_same_shape(info->array.rank, dataset->view, stored->rank, stored->dims);
    for (int axis = 0; axis < AXFOLD_MAX_RANK; axis++) {
        info->grain[axis] = 1;
    }

    H5Iinc_ref(place->object);
    dataset->id = place->object;
    hid_t creation = H5Dget_create_plist(dataset->id);
    status = plan_reads(dataset, place, creation, error);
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
    int64_t bytes = io_product(array->rank, array->shape) * element_size(made);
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
            .array = {dtype, IO_ROW_MAJOR, 1, {length}}, .layout = "absent", .grain = {1}};
        io_sources_identity(&(*dataset)->sources, info->identity, sizeof info->identity);
        (*dataset)->repeated = true;
    }
    return status;
}

axfold_status io_open_bare(const io_input *input, bool suggest, io_dataset **dataset,
                           axfold_error *error) {
    io_dataset *opened = NULL;
    hid_t file = H5I_INVALID_HID;
    io_lock();
    axfold_status status = io_file_open(input->file, &file, error);
    if (status == AXFOLD_OK) {
        status = io_open_in(input, file, suggest ? IO_SUGGEST : 0, &opened, error);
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
    return io_blame(io_open_bare(input, true, dataset, error), input->file, input->dataset, error);
}

const io_info *io_describe(const io_dataset *dataset) {
    return &dataset->info;
}

axfold_status io_verify(io_dataset *dataset, axfold_error *error) {
    if (dataset->composite) {
        return dataset->composite->verify(dataset, error);
    }
    return io_blame(io_verify_sources(&dataset->sources, error), dataset->file, dataset->path,
                    error);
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
    io_release(dataset->stored.type.memory);
    io_release(dataset->id);
    io_release_sources(&dataset->sources);
    io_unlock();
    free(dataset->file);
    free(dataset->path);
    free(dataset);
}
