/* The groups, datasets and attributes of a result in the staged file. docs/files.md describes the
 * format. */
#include "io/store.h"
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/matlab.h"
#include "io/missing.h"
#include "io/slabs.h"
#include "io/types.h"

enum { MAX_COMPACT_ATTRIBUTES = 32 };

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
static bool write_labels(hid_t dataset, const io_plan *p) {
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
static bool write_fill(hid_t dataset, const io_plan *p) {
    const io_array *array = &p->result->array;
    uint64_t element[2];
    io_put_element(array->dtype, element, array->fill.bits);
    hid_t type = io_native_type(array->dtype, p->matlab);
    bool good = io_write_attribute(dataset, "_FillValue", type, 1, element);
    io_release(type);
    return good;
}

static bool write_tags(hid_t dataset, const io_plan *p, const io_recipe *recipe) {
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

static axfold_status create_dataset(hid_t file, const char *path, const io_plan *p, hid_t *dataset,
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
    if (good && p->chunked && p->level != IO_NO_COMPRESSION) {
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

static axfold_status store_dataset(hid_t file, int descriptor, const char *path, const io_plan *p,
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
        status = io_write_data(dataset, p, from_source, error);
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
    io_plan p = {0};
    if (result) {
        io_make_plan(output, item, matlab, &p);
        bytes += io_planned_bytes(&p);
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
