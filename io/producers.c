/* How MATLAB, Octave and Julia store an array. */
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/conventions.h"
#include "io/matlab.h"
#include "io/sparse.h"

enum { WORD_SIZE = 64 };

bool io_is_octave_variable(hid_t object) {
    return io_has_attribute(object, "OCTAVE_NEW_FORMAT") && io_is_group(object);
}

static bool read_octave_type(hid_t variable, char type[WORD_SIZE]) {
    return io_is_octave_variable(variable) && io_dataset_word(variable, "type", type, WORD_SIZE);
}

bool io_is_octave_struct(hid_t object) {
    char type[WORD_SIZE];
    return read_octave_type(object, type) && strcmp(type, "scalar struct") == 0;
}

/* From a name such as "float complex matrix". A type of 0 bits if it is not a dense array's. */
static axfold_dtype octave_dtype(const char *type) {
    static const struct {
        const char *octave, *ours;
    } kinds[] = {{"", "float64"},
                 {"null_", "float64"},
                 {"float ", "float32"},
                 {"complex ", "complex128"},
                 {"float complex ", "complex64"}};
    const char *form = strstr(type, "matrix") ? strstr(type, "matrix") : strstr(type, "scalar");
    if (!form || form[strlen("matrix")]) {
        return axfold_dtype_named(strcmp(type, "bool") == 0 ? type : "");
    }
    char kind[WORD_SIZE];
    io_format(kind, sizeof kind, "%.*s", (int)(form - type), type);
    for (size_t i = 0; i < IO_COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i].octave) == 0) {
            return axfold_dtype_named(kinds[i].ours);
        }
    }
    kind[strcspn(kind, " ")] = '\0'; /* bool and the integers have our names */
    return axfold_dtype_named(kind);
}

static axfold_status refuse_octave(const char *type, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_UNSUPPORTED, "an Octave %s is not a numeric array%s", type,
                   strstr(type, "range") ? "; save it as one, with [x]" : "");
}

axfold_status io_reach_dataset(io_place *place, axfold_error *error) {
    if (io_is_dataset(place->object)) {
        return AXFOLD_OK;
    }
    if (!io_is_group(place->object)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "it is a named type, not a dataset");
    }
    if (io_is_sparse_matrix(place->object)) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                       "it is a sparse matrix, where a dense array is needed; sparse_to_dense "
                       "converts it");
    }
    char type[WORD_SIZE];
    if (!read_octave_type(place->object, type) || io_is_octave_struct(place->object)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "it is a group, not a dataset");
    }
    if (!octave_dtype(type).bits) {
        return refuse_octave(type, error);
    }
    char path[IO_PATH_SIZE + sizeof "/value"];
    io_format(path, sizeof path, "%s/value", place->path);
    io_place variable = *place;
    axfold_status status = io_find(variable.file, path, place, NULL, error);
    place->route += variable.route;
    io_leave(&variable);
    if (status != AXFOLD_OK || !io_is_dataset(place->object)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "the value of this Octave variable is damaged");
    }
    return AXFOLD_OK;
}

axfold_status io_read_dims(hid_t dataset, int *rank, int64_t *dims, axfold_error *error) {
    hsize_t extents[H5S_MAX_RANK] = {0};
    hid_t space = H5Dget_space(dataset);
    *rank = space < 0 ? -1 : H5Sget_simple_extent_dims(space, extents, NULL);
    if (*rank == 0 && H5Sget_simple_extent_type(space) == H5S_NULL) {
        *rank = 1;
    }
    io_release(space);
    for (int axis = 0; axis < *rank; axis++) {
        dims[axis] = (int64_t)extents[axis];
    }
    if (!io_shape_is_sound(*rank, dims)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "its shape is damaged or too large");
    }
    return AXFOLD_OK;
}

/* Both producers store an empty array as a list of its logical extents. */
static axfold_status describe_empty(hid_t dataset, axfold_dtype dtype, io_stored *stored,
                                    axfold_error *error) {
    int64_t shape[AXFOLD_MAX_RANK];
    int rank = io_dataset_integers(dataset, shape);
    if (!dtype.bits || !io_shape_is_sound(rank, shape) || io_product(rank, shape) != 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "it is marked as an empty %s array, but does not hold the shape of one",
                       stored->producer);
    }
    stored->type.dtype = dtype;
    stored->rank = rank;
    io_reorder(IO_COLUMN_MAJOR, rank, shape, stored->dims);
    return AXFOLD_OK;
}

static bool is_set(hid_t object, const char *flag) {
    double value = 0;
    return io_attribute_number(object, flag, &value) && value != 0;
}

axfold_status io_describe_stored(const io_place *place, io_stored *stored, axfold_error *error) {
    *stored = (io_stored){.type.memory = H5I_INVALID_HID};
    axfold_dtype declared = {0};
    bool empty = false;
    char word[WORD_SIZE];
    if (io_attribute_word(place->object, IO_MATLAB_CLASS, word, sizeof word)) {
        stored->producer = "MATLAB";
        declared = io_matlab_dtype(word);
        empty = is_set(place->object, IO_MATLAB_EMPTY);
        if (!declared.bits) {
            return IO_FAIL(error, AXFOLD_UNSUPPORTED, "a MATLAB %s is not a numeric array", word);
        }
    } else if (strcmp(io_last_name(place->path), "value") == 0 &&
               read_octave_type(place->parent, word)) {
        stored->producer = "Octave";
        declared = octave_dtype(word);
        empty = is_set(place->parent, "OCTAVE_EMPTY_MATRIX");
        if (!declared.bits) {
            return refuse_octave(word, error);
        }
    } else {
        io_header header = io_file_header(place->file);
        stored->producer = header == IO_HEADER_MATLAB ? "MATLAB"
                           : header == IO_HEADER_JLD2 ? "JLD2"
                                                      : NULL;
    }
    if (empty) {
        return describe_empty(place->object, declared, stored, error);
    }

    hid_t type = H5Dget_type(place->object);
    axfold_status status = io_type_of(type, &stored->type, error);
    io_release(type);
    if (status != AXFOLD_OK) {
        return status;
    }
    if (declared.code == AXFOLD_TYPE_BOOL) {
        io_type_to_bool(&stored->type);
    }
    return io_read_dims(place->object, &stored->rank, stored->dims, error);
}
