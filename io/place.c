#include "io/place.h"

enum { MAX_LINKS = 16 }; /* HDF5's own limit */

H5L_type_t io_link_type(hid_t group, const char *path) {
    H5L_info_t info;
    return H5Lget_info(group, path, &info, H5P_DEFAULT) < 0 ? H5L_TYPE_ERROR : info.type;
}

bool io_is_group(hid_t object) {
    return H5Iget_type(object) == H5I_GROUP;
}

bool io_is_dataset(hid_t object) {
    return H5Iget_type(object) == H5I_DATASET;
}

/* Rewrites the place so that it no longer passes through the link, a prefix of its path. */
static axfold_status follow(io_place *place, const char *link, H5L_type_t type,
                            axfold_error *error) {
    char value[2 * IO_PATH_SIZE] = {0};
    const char *file_name = NULL;
    const char *target = value;
    unsigned flags = 0;
    if ((type != H5L_TYPE_SOFT && type != H5L_TYPE_EXTERNAL) ||
        H5Lget_val(place->file, link, value, sizeof value - 2, H5P_DEFAULT) < 0 ||
        (type == H5L_TYPE_EXTERNAL &&
         H5Lunpack_elink_val(value, sizeof value, &flags, &file_name, &target) < 0)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "the link %s cannot be followed", link);
    }
    if (file_name) {
        hid_t next = H5I_INVALID_HID;
        axfold_status status =
            io_file_open_named(place->file, file_name, "HDF5_EXT_PREFIX", &next, error);
        if (status != AXFOLD_OK) {
            return IO_FAIL(error, status, "%s is an external link to %s: %s", link, file_name,
                           error->message);
        }
        io_release(place->file);
        place->file = next;
        struct stat stamp = {0};
        fstat(io_file_descriptor(next), &stamp);
        place->route = io_hash_stamp(place->route, &stamp);
    }
    int kept = file_name || target[0] == '/' ? 0 : (int)(io_last_name(link) - link);
    char path[4 * IO_PATH_SIZE];
    io_format(path, sizeof path, "%.*s%s/%s", kept, link, target, place->path + strlen(link));
    return io_clean_path(path, place->path, error);
}

/* Whether the link is missing from a sound group, rather than lost in a damaged one. */
static bool is_absent(hid_t file, const char *link) {
    char path[IO_PATH_SIZE];
    io_format(path, sizeof path, "%s", link);
    io_to_parent(path);
    hid_t parent = H5Oopen(file, path, H5P_DEFAULT);
    bool absent = parent >= 0 &&
                  (!io_is_group(parent) || H5Lexists(parent, io_last_name(link), H5P_DEFAULT) == 0);
    io_release(parent);
    return absent;
}

static axfold_status resolve(io_place *place, bool *absent, axfold_error *error) {
    char prefix[IO_PATH_SIZE] = "";
    int followed = 0;
    while (io_next_prefix(place->path, prefix)) {
        H5L_type_t type = io_link_type(place->file, prefix);
        if (type == H5L_TYPE_HARD) {
            continue;
        }
        if (type == H5L_TYPE_ERROR) {
            if (!is_absent(place->file, prefix)) {
                return IO_FAIL(error, AXFOLD_BAD_INPUT, "the file is damaged at %s", prefix);
            }
            *absent = !followed;
            return followed ? IO_FAIL(error, AXFOLD_BAD_INPUT,
                                      "a link points to %s, which does not exist", place->path)
                            : IO_FAIL(error, AXFOLD_BAD_INPUT, "no such dataset");
        }
        if (++followed > MAX_LINKS) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "its links form a loop");
        }
        axfold_status status = follow(place, prefix, type, error);
        if (status != AXFOLD_OK) {
            return status;
        }
        prefix[0] = '\0';
    }
    return AXFOLD_OK;
}

static axfold_status explain_failure(axfold_error *error) {
    const char *cause = io_cause();
    if (strstr(cause, "bad version number")) {
        return IO_FAIL(
            error, AXFOLD_BAD_INPUT, "it is damaged, or needs a newer HDF5 than %d.%d%s (%s)",
            H5_VERS_MAJOR, H5_VERS_MINOR,
            strstr(cause, "datatype") ? ", as the native complex type of HDF5 2 does" : "", cause);
    }
    return IO_FAIL(error, AXFOLD_BAD_INPUT, "it is damaged and cannot be opened (%s)", cause);
}

axfold_status io_find(hid_t file, const char *path, io_place *place, bool *absent,
                      axfold_error *error) {
    bool ignored = false;
    absent = absent ? absent : &ignored;
    *absent = false;
    place->route = 0;
    place->object = place->parent = H5I_INVALID_HID;
    place->file = H5Iinc_ref(file) < 0 ? H5I_INVALID_HID : file;
    axfold_status status = io_clean_path(path, place->path, error);
    if (status == AXFOLD_OK) {
        status = resolve(place, absent, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    place->object = H5Oopen(place->file, place->path, H5P_DEFAULT);
    if (place->object < 0) {
        return explain_failure(error);
    }
    char parent[IO_PATH_SIZE];
    io_format(parent, sizeof parent, "%s", place->path);
    if (io_to_parent(parent)) {
        place->parent = H5Oopen(place->file, parent, H5P_DEFAULT);
    }
    return AXFOLD_OK;
}

void io_leave(io_place *place) {
    io_release(place->object);
    io_release(place->parent);
    io_release(place->file);
    place->file = place->object = place->parent = H5I_INVALID_HID;
}

bool io_is_direct(const io_place *place, const char *path) {
    return place->route == 0 && strcmp(path, place->path) == 0;
}

axfold_status io_examine(hid_t file, hid_t object, io_object_facts *facts, axfold_error *error) {
    *facts = (io_object_facts){0};
    struct stat stamp;
    unsigned fields = H5O_INFO_BASIC | H5O_INFO_NUM_ATTRS;
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info = {0};
    herr_t outcome = H5Oget_info3(object, &info, fields);
    memcpy(facts->id.address, &info.token, sizeof info.token);
#else
    H5O_info_t info = {0};
    herr_t outcome = H5Oget_info2(object, &info, fields);
    memcpy(facts->id.address, &info.addr, sizeof info.addr);
#endif
    if (outcome < 0 || fstat(io_file_descriptor(file), &stamp) != 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "the file is damaged (%s)", io_cause());
    }
    facts->id.device = stamp.st_dev;
    facts->id.inode = stamp.st_ino;
    facts->links = info.rc;
    facts->attributes = info.num_attrs;
    return AXFOLD_OK;
}
