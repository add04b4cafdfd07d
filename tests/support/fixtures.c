#include "support/fixtures.h"

#include "support/check.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char scratch[PATH_MAX];
static char previous[PATH_MAX];

int enter_scratch_folder(void **state) {
    (void)state;
    const char *base = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/axfold-test-XXXXXX", base ? base : "/tmp");
    return getcwd(previous, sizeof previous) && mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int flag, struct FTW *walk) {
    (void)info;
    (void)flag;
    (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state) {
    (void)state;
    return chdir(previous) == 0 ? nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
}

int count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    require(listing);
    int count = 0;
    while (readdir(listing)) {
        count++;
    }
    closedir(listing);
    return count - 2;
}

void write_text_file(const char *file, const char *text) {
    FILE *stream = fopen(file, "wb");
    require(stream);
    assert_true(fputs(text, stream) >= 0);
    assert_int_equal(fclose(stream), 0);
}

static hid_t open_for_writing(const char *file) {
    hid_t id = access(file, F_OK) == 0 ? H5Fopen(file, H5F_ACC_RDWR, H5P_DEFAULT)
                                       : H5Fcreate(file, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    require(id >= 0);
    return id;
}

void write_dataset_with(const char *file, const char *path, hid_t type, int rank,
                        const hsize_t *dims, hid_t creation, const void *data) {
    hid_t id = open_for_writing(file);
    hid_t space = rank ? H5Screate_simple(rank, dims, NULL) : H5Screate(H5S_SCALAR);
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    hid_t dataset = H5Dcreate2(id, path, type, space, links, creation, H5P_DEFAULT);
    require(dataset >= 0);
    if (data) {
        assert_true(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0);
    }
    H5Dclose(dataset);
    H5Pclose(links);
    H5Sclose(space);
    assert_true(H5Fclose(id) >= 0);
}

void write_dataset(const char *file, const char *path, hid_t type, int rank, const hsize_t *dims,
                   const hsize_t *chunks, const void *data) {
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (chunks) {
        H5Pset_chunk(creation, rank, chunks);
    }
    write_dataset_with(file, path, type, rank, dims, creation, data);
    H5Pclose(creation);
}

static void write_attribute(const char *file, const char *path, const char *name, hid_t type,
                            hid_t space, const void *data) {
    hid_t id = open_for_writing(file);
    hid_t object = H5Oopen(id, path, H5P_DEFAULT);
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(attribute, type, data) >= 0);
    H5Aclose(attribute);
    H5Oclose(object);
    H5Sclose(space);
    assert_true(H5Fclose(id) >= 0);
}

void write_text_attribute(const char *file, const char *path, const char *name, const char *text) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_attribute(file, path, name, type, H5Screate(H5S_SCALAR), &text);
    H5Tclose(type);
}

void write_numbers_attribute(const char *file, const char *path, const char *name, hid_t type,
                             int count, const void *values) {
    hsize_t length = (hsize_t)count;
    write_attribute(file, path, name, type, H5Screate_simple(1, &length, NULL), values);
}

void write_integers_attribute(const char *file, const char *path, const char *name, int count,
                              const int64_t *values) {
    write_numbers_attribute(file, path, name, H5T_NATIVE_INT64, count, values);
}

int64_t decoded_chunks;

size_t count_decoding(unsigned flags, size_t count, const unsigned *values, size_t bytes,
                      size_t *size, void **buffer) {
    (void)count;
    (void)values;
    (void)size;
    (void)buffer;
    decoded_chunks += (flags & H5Z_FLAG_REVERSE) != 0;
    return bytes;
}

void read_dataset(const char *file, const char *path, hid_t type, int64_t count, void *data) {
    hid_t id = H5Fopen(file, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(id, path, H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    assert_int_equal(H5Sget_simple_extent_npoints(space), count);
    assert_true(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0);
    H5Sclose(space);
    H5Dclose(dataset);
    H5Fclose(id);
}

const char *read_text_attribute(const char *file, const char *path, const char *name) {
    static char text[16384];
    hid_t id = H5Fopen(file, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t attribute = H5Aopen_by_name(id, path, name, H5P_DEFAULT, H5P_DEFAULT);
    require(attribute >= 0);
    hid_t type = H5Aget_type(attribute);
    memset(text, 0, sizeof text);
    if (H5Tis_variable_str(type) > 0) {
        char *held = NULL;
        assert_true(H5Aread(attribute, type, &held) >= 0);
        (void)snprintf(text, sizeof text, "%s", held ? held : "");
        H5free_memory(held);
    } else {
        require(H5Tget_size(type) < sizeof text);
        assert_true(H5Aread(attribute, type, text) >= 0);
    }
    H5Tclose(type);
    H5Aclose(attribute);
    H5Fclose(id);
    return text;
}
