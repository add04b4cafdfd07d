#include "io/matlab.h"

#include "io/attributes.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
enum { MAX_NAME = 63 };

axfold_dtype io_matlab_dtype(const char *class_name) {
    bool is_integer = io_starts_with(class_name, "int") || io_starts_with(class_name, "uint");
    return axfold_dtype_named(is_integer                           ? class_name
                              : strcmp(class_name, "double") == 0  ? "float64"
                              : strcmp(class_name, "single") == 0  ? "float32"
                              : strcmp(class_name, "logical") == 0 ? "bool"
                                                                   : "");
}

static const char *class_of(axfold_dtype dtype) {
    switch (dtype.code) {
    case AXFOLD_TYPE_BOOL:
        return "logical";
    case AXFOLD_TYPE_FLOAT:
        return dtype.bits == 64 ? "double" : "single";
    case AXFOLD_TYPE_COMPLEX:
        return dtype.bits == 128 ? "double" : "single";
    default:
        return axfold_dtype_name(dtype);
    }
}

bool io_is_matlab_file_name(const char *name) {
    const char *extension = strrchr(name, '.');
    return extension && strcasecmp(extension, ".mat") == 0;
}

axfold_status io_check_matlab_path(const char *path, axfold_error *error) {
    char prefix[IO_PATH_SIZE] = "";
    while (io_next_prefix(path, prefix)) {
        const char *name = io_last_name(prefix);
        size_t length = strspn(name, LETTERS "0123456789_");
        if (strspn(name, LETTERS) == 0 || name[length] || length > MAX_NAME) {
            return IO_FAIL(error, AXFOLD_INVALID,
                           "MATLAB cannot load \"%s\": a name is a letter and then letters, digits "
                           "or underscores, %d at most",
                           name, MAX_NAME);
        }
    }
    return AXFOLD_OK;
}

bool io_write_matlab_header(int descriptor) {
    /* 116 bytes of text, 8 for an offset that is unused, the version 0x0200 and its byte order. */
    char header[128] = {[125] = 2, [126] = 'I', [127] = 'M'};
    io_format(header, 117, "%-116s", IO_MATLAB_SIGNATURE ", Created by: Axfold HDF5 schema 1.00 .");
    return pwrite(descriptor, header, sizeof header, 0) == (ssize_t)sizeof header;
}

/* As MATLAB writes it: ASCII, with no room for a NUL. */
static bool write_class(hid_t object, const char *name) {
    hid_t type = H5Tcopy(H5T_C_S1);
    bool good = H5Tset_size(type, strlen(name)) >= 0 &&
                io_write_attribute(object, IO_MATLAB_CLASS, type, -1, name);
    io_release(type);
    return good;
}

bool io_mark_matlab_array(hid_t dataset, axfold_dtype dtype, bool empty) {
    if (!write_class(dataset, class_of(dtype))) {
        return false;
    }
    if (empty) {
        return io_write_attribute(dataset, IO_MATLAB_EMPTY, H5T_NATIVE_UINT8, -1, &(uint8_t){1});
    }
    return dtype.code != AXFOLD_TYPE_BOOL ||
           io_write_attribute(dataset, "MATLAB_int_decode", H5T_NATIVE_INT32, -1, &(int32_t){1});
}

bool io_mark_matlab_text(hid_t dataset) {
    return write_class(dataset, "char") &&
           io_write_attribute(dataset, "MATLAB_int_decode", H5T_NATIVE_INT32, -1, &(int32_t){2});
}

bool io_mark_matlab_sparse(hid_t group, axfold_dtype dtype, int64_t rows) {
    return io_mark_matlab_array(group, dtype, false) &&
           io_write_attribute(group, IO_MATLAB_SPARSE, H5T_NATIVE_UINT64, -1, &rows);
}

bool io_mark_matlab_struct(hid_t group) {
    return write_class(group, "struct");
}

bool io_is_matlab_struct(hid_t group) {
    char name[16];
    if (!io_attribute_word(group, IO_MATLAB_CLASS, name, sizeof name) ||
        strcmp(name, "struct") != 0) {
        return false;
    }
    /* The members of an array of structs are references, and have no class. */
    hid_t first = H5Oopen_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, 0, H5P_DEFAULT);
    bool is_single = first < 0 || io_has_attribute(first, IO_MATLAB_CLASS);
    io_release(first);
    return is_single;
}

/* Each name is a sequence of characters, from malloc. */
typedef struct fields {
    hvl_t *names;
    size_t listed; /* by the old attribute; they come first and keep their order */
    size_t count;
} fields;

static herr_t add_field(hid_t group, const char *name, const H5L_info_t *link, void *user) {
    (void)group;
    (void)link;
    fields *all = user;
    size_t length = strlen(name);
    for (size_t i = 0; i < all->listed; i++) {
        if (all->names[i].len == length && memcmp(all->names[i].p, name, length) == 0) {
            return 0;
        }
    }
    all->names[all->count] = (hvl_t){length, strdup(name)};
    return all->names[all->count++].p ? 0 : -1;
}

static bool list_fields(hid_t group) {
    H5G_info_t info;
    if (H5Gget_info(group, &info) < 0) {
        return false;
    }
    hid_t old = H5Aopen(group, IO_MATLAB_FIELDS, H5P_DEFAULT);
    hid_t space = H5Aget_space(old);
    hssize_t listed = H5Sget_simple_extent_npoints(space);
    hid_t type = H5Tvlen_create(H5T_C_S1);
    fields all = {.listed = listed > 0 ? (size_t)listed : 0};
    bool good = true;
    if (all.listed < info.nlinks) {
        all.names = calloc(all.listed + info.nlinks, sizeof *all.names);
        all.count = all.listed;
        good = all.names && (old < 0 || H5Aread(old, type, all.names) >= 0) &&
               H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_field, &all) >= 0;
    }
    io_release(space);
    io_release(old);
    if (good && all.names) {
        good = (old < 0 || H5Adelete(group, IO_MATLAB_FIELDS) >= 0) &&
               io_write_attribute(group, IO_MATLAB_FIELDS, type, (int)all.count, all.names);
    }
    for (size_t i = 0; all.names && i < all.count; i++) {
        free(all.names[i].p);
    }
    free(all.names);
    io_release(type);
    return good;
}

bool io_list_matlab_fields(hid_t file, const char *path) {
    char prefix[IO_PATH_SIZE] = "";
    bool good = true;
    while (good && io_next_prefix(path, prefix) && strcmp(prefix, path) != 0) {
        hid_t group = H5Oopen(file, prefix, H5P_DEFAULT);
        good = group >= 0 && (io_has_attribute(group, IO_MATLAB_SPARSE) || list_fields(group));
        io_release(group);
    }
    return good;
}
