/* Writing one result into the staged file. docs/files.md describes the format. */
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/matlab.h"
#include "io/missing.h"
#include "io/outputs.h"
#include "io/pack.h"
#include "io/slabs.h"
#include "io/types.h"

#include <stdlib.h>
#include <strings.h>

enum {
    NO_COMPRESSION = -1,
    DEFAULT_LEVEL = 4,
    DEFAULT_CHUNK_BYTES = 1 << 20,
    MAX_BOX_BYTES = 8 << 20, /* larger boxes only miss the cache */
    CHUNKS_PER_CALL = 256,
    MAX_COMPACT_ATTRIBUTES = 32
};

/* A result as it will be stored. */
typedef struct plan {
    const io_result *result;
    bool matlab;
    bool transposed; /* the source has the other order */
    io_role role;
    io_array array; /* MATLAB's is column-major, of rank 2 or more, and never float16 */
    int64_t count;
    int64_t dims[AXFOLD_MAX_RANK];
    int level;
    bool chunked;
    int64_t chunk[AXFOLD_MAX_RANK]; /* on the dataspace's axes; all ones unless chunked */
} plan;

static bool parse_compression(const char *text, int *level) {
    *level = NO_COMPRESSION;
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

static int64_t chunk_bytes(const plan *p) {
    return io_product(p->array.rank, p->chunk) * (int64_t)io_element_size(p->array.dtype);
}

/* A cell of at most `limit` grains. If it is transposed, its runs are as long in the source, which
 * may be a file too, as in the dataspace. */
static void grow_cell(const plan *p, const int64_t *grain, int64_t limit, int64_t *cell) {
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

static void make_plan(const io_output *output, const io_item *item, bool matlab, plan *p) {
    const io_result *result = item->result;
    *p = (plan){.result = result, .matlab = matlab, .role = item->role, .array = result->array};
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
                 (output->chunk_rank > 0 || p->level != NO_COMPRESSION);

    int64_t asked[AXFOLD_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        bool given = p->chunked && axis < output->chunk_rank;
        asked[axis] = given ? io_min(output->chunks[axis], array->shape[axis]) : 1;
    }
    io_reorder(array->order, array->rank, asked, p->chunk);
    if (p->chunked && output->chunk_rank == 0) {
        int64_t limit = DEFAULT_CHUNK_BYTES / (int64_t)io_element_size(array->dtype);
        grow_cell(p, asked, limit, p->chunk);
        for (int axis = 0; axis < array->rank; axis++) {
            p->chunk[axis] = io_min(p->chunk[axis], p->dims[axis]);
        }
    }
}

/* The most that the data, its index and its labels can take. */
static int64_t planned_bytes(const plan *p) {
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
    int64_t each = chunk_bytes(p) + (p->chunked ? chunk_bytes(p) / 512 + 24L * (rank + 4) : 0);
    return io_min(chunks, INT64_MAX / 4 / each) * each + labels;
}

static int64_t path_bytes(const char *path) {
    int64_t bytes = 4 * (int64_t)strlen(path);
    for (; *path; path++) {
        bytes += *path == '/' ? 4096 : 0;
    }
    return bytes;
}

int64_t io_paths_bytes(const io_names *paths) {
    int64_t bytes = 0;
    for (size_t i = 0; i < paths->count; i++) {
        bytes += path_bytes(paths->items[i]);
    }
    return bytes;
}

static hid_t creation_list(hid_t class) {
    hid_t creation = H5Pcreate(class);
    H5Pset_obj_track_times(creation, false); /* the same result gives the same bytes */
    H5Pset_attr_phase_change(creation, MAX_COMPACT_ATTRIBUTES, 0);
    return creation;
}

static hid_t contiguous_list(void) {
    return creation_list(H5P_DATASET_CREATE);
}

/* A result, or without an item a group that only holds some. */
static bool create_group(hid_t file, const char *path, bool matlab, const io_item *item,
                         const io_recipe *recipe) {
    hid_t creation = creation_list(H5P_GROUP_CREATE);
    hid_t group = H5Gcreate2(file, path, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool good = group >= 0 &&
                (item && item->sparse ? io_mark_sparse(group, item, matlab)
                                      : !matlab || io_mark_matlab_struct(group)) &&
                (!item || (io_mark_record(group, item) && io_write_provenance(group, recipe)));
    io_release(group);
    io_release(creation);
    return good;
}

bool io_create_parents(hid_t file, const char *path, bool matlab) {
    char prefix[IO_PATH_SIZE] = "";
    bool good = true;
    while (good && io_next_prefix(path, prefix) && strcmp(prefix, path) != 0) {
        good = H5Lexists(file, prefix, H5P_DEFAULT) > 0 ||
               create_group(file, prefix, matlab, NULL, NULL);
    }
    return good;
}

/* In the attribute of HDF5's dimension scales, which follows the dataspace's axes. */
static bool write_labels(hid_t dataset, const plan *p) {
    const char *labels[AXFOLD_MAX_RANK];
    int rank = p->array.rank;
    for (int axis = 0; axis < rank; axis++) {
        const char *name = axis < p->result->array.rank ? p->result->dims[axis] : NULL;
        labels[p->array.order == IO_COLUMN_MAJOR ? rank - 1 - axis : axis] = name ? name : "";
    }
    hid_t type = H5Tcopy(H5T_C_S1);
    bool good = H5Tset_size(type, H5T_VARIABLE) >= 0 &&
                io_write_attribute(dataset, "DIMENSION_LABELS", type, rank, labels);
    io_release(type);
    return good;
}

/* As netCDF has it: one element of the dataset's own type. */
static bool write_fill(hid_t dataset, const plan *p) {
    const io_array *array = &p->result->array;
    uint64_t element[2];
    io_put_element(array->dtype, element, array->fill.bits);
    hid_t type = io_native_type(array->dtype, p->matlab);
    bool good = io_write_attribute(dataset, "_FillValue", type, 1, element);
    io_release(type);
    return good;
}

static bool write_tags(hid_t dataset, const plan *p, const io_recipe *recipe) {
    const io_array *array = &p->array;
    const io_result *result = p->result;
    bool has_labels = result->dims && result->array.rank > 0 && !(p->matlab && p->count == 0);
    bool has_class = p->matlab && p->role == IO_AS_ITSELF;
    return (!has_class || io_mark_matlab_array(dataset, array->dtype, p->count == 0)) &&
           (p->role != IO_AS_MATLAB_TEXT || io_mark_matlab_text(dataset)) &&
           io_write_text(dataset, IO_ORDER_TAG, io_order_name(array->order)) &&
           io_write_attribute(dataset, IO_SHAPE_TAG, H5T_NATIVE_INT64, array->rank, array->shape) &&
           (!result->array.fill.declared || p->count == 0 || write_fill(dataset, p)) &&
           (!has_labels || write_labels(dataset, p)) &&
           (!result->has_skipped || io_write_attribute(dataset, "axfold_skipped", H5T_NATIVE_INT64,
                                                       -1, &result->skipped)) &&
           io_write_provenance(dataset, recipe);
}

static axfold_status create_dataset(hid_t file, const char *path, const plan *p, hid_t *dataset,
                                    axfold_error *error) {
    /* MATLAB stores an empty array as a list of its extents. */
    bool as_extents = p->matlab && p->count == 0;
    int rank = p->array.rank;
    hid_t type =
        as_extents ? H5Tcopy(H5T_NATIVE_UINT64) : io_native_type(p->array.dtype, p->matlab);
    hid_t space = as_extents ? io_new_space(1, &(int64_t){rank}) : io_new_space(rank, p->dims);
    static io_shared_list contiguous = {.name = "axfold contiguous", .make = contiguous_list};
    hid_t creation = p->chunked ? creation_list(H5P_DATASET_CREATE) : io_share_list(&contiguous);
    bool good = true;
    if (p->chunked) {
        hsize_t chunk[H5S_MAX_RANK];
        io_to_hsize(rank, p->chunk, chunk);
        good = H5Pset_chunk(creation, rank, chunk) >= 0;
    }
    if (good && p->chunked && p->level != NO_COMPRESSION) {
        good = H5Pset_shuffle(creation) >= 0 && H5Pset_deflate(creation, (unsigned)p->level) >= 0;
    }
    if (good) {
        *dataset = H5Dcreate2(file, path, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
        good =
            *dataset >= 0 && (!as_extents || H5Dwrite(*dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL,
                                                      H5P_DEFAULT, p->array.shape) >= 0);
    }
    axfold_status status = good ? AXFOLD_OK : io_write_failure(error);
    io_release(creation);
    io_release(space);
    io_release(type);
    return status;
}

/* Takes the lock. The box is on the dataspace's axes. */
static axfold_status write_box(hid_t dataset, const plan *p, const io_box *box, const void *data,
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
static axfold_status pull_box(const plan *p, const io_box *box, char *buffer, char *spare,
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

/* Runs without the lock, which the source may need. */
static axfold_status write_data(hid_t dataset, const plan *p, bool *from_source,
                                axfold_error *error) {
    const io_result *result = p->result;
    int rank = p->array.rank;
    size_t buffers = p->transposed ? 2 : 1;
    bool packs = p->chunked && p->level != NO_COMPRESSION &&
                 axfold_same_dtype(p->array.dtype, result->array.dtype);
    int64_t budget =
        (int64_t)result->buffer_bytes / (int64_t)(buffers + (packs ? IO_PACKING_BUFFERS : 0));
    int64_t most = io_max(MAX_BOX_BYTES / (int64_t)buffers,
                          packs ? 2 * chunk_bytes(p) * result->crew.threads : 0);
    budget = result->buffer_bytes ? io_min(budget, most) : most;
    io_packing packing = {dataset,  rank,         p->chunk, io_element_size(p->array.dtype),
                          p->level, &result->crew};
    int64_t limit = io_min(budget / chunk_bytes(p), p->chunked ? CHUNKS_PER_CALL : INT64_MAX);
    int64_t cell[AXFOLD_MAX_RANK];
    grow_cell(p, p->chunk, limit, cell);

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

static axfold_status store_dataset(hid_t file, int descriptor, const char *path, const plan *p,
                                   const io_recipe *recipe, bool *from_source,
                                   axfold_error *error) {
    hid_t dataset = H5I_INVALID_HID;
    axfold_status status = create_dataset(file, path, p, &dataset, error);
    if (status == AXFOLD_OK && !write_tags(dataset, p, recipe)) {
        status = IO_FAIL(error, AXFOLD_NO_OUTPUT, "cannot write its attributes");
    }
    if (status == AXFOLD_OK && p->count > 0) {
        io_pause pause;
        io_pause_writing(descriptor, &pause);
        status = write_data(dataset, p, from_source, error);
        io_resume_writing(&pause);
    }
    if (dataset >= 0 && H5Dclose(dataset) < 0 && status == AXFOLD_OK) {
        status = io_write_failure(error);
    }
    return status;
}

axfold_status io_store(const io_destination *destination, const char *path, const io_output *output,
                       const io_item *item, const io_recipe *recipe, bool *from_source,
                       axfold_error *error) {
    const io_result *result = item->result;
    bool matlab = destination->matlab;
    int64_t bytes = path_bytes(path) + io_provenance_bytes(recipe);
    plan p = {0};
    if (result) {
        make_plan(output, item, matlab, &p);
        bytes += planned_bytes(&p);
    }
    hid_t file = io_open_draft(destination, bytes);
    bool is_draft = file >= 0;
    axfold_status status =
        is_draft ? AXFOLD_OK : io_edit(&destination->staged, bytes, &file, error);
    if (status == AXFOLD_OK && (!io_create_parents(file, path, matlab) ||
                                (!result && !create_group(file, path, matlab, item, recipe)))) {
        status = IO_FAIL(error, AXFOLD_NO_OUTPUT, "cannot create its groups");
    }
    if (status == AXFOLD_OK && result) {
        status = store_dataset(file, is_draft ? -1 : io_file_descriptor(file), path, &p, recipe,
                               from_source, error);
    }
    return is_draft ? io_finish_draft(file, &destination->staged, status, error)
                    : io_finish_edit(file, status, error);
}
