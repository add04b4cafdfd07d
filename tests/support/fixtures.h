/* Files for tests, made and read back with plain HDF5 calls and none of the product's code. */
#ifndef TESTS_FIXTURES_H
#define TESTS_FIXTURES_H

#include <hdf5.h>

#include <stdint.h>

/* CMocka set-up and tear-down: the test runs in a new, empty working directory. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define scratch_test(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* The number of entries in a folder, hidden ones too. */
int count_entries(const char *folder);
void write_text_file(const char *file, const char *text);

/* Adds a dataset, creating the file and the groups above it as needed. chunks and data may be
 * NULL. dims are the dataspace's, so the last one is fastest. */
void write_dataset(const char *file, const char *path, hid_t type, int rank, const hsize_t *dims,
                   const hsize_t *chunks, const void *data);
/* The same with a dataset creation property list. */
void write_dataset_with(const char *file, const char *path, hid_t type, int rank,
                        const hsize_t *dims, hid_t creation, const void *data);
void write_text_attribute(const char *file, const char *path, const char *name, const char *text);
void write_numbers_attribute(const char *file, const char *path, const char *name, hid_t type,
                             int count, const void *values);
void write_integers_attribute(const char *file, const char *path, const char *name, int count,
                              const int64_t *values);

/* An HDF5 filter that leaves the bytes alone, and counts the chunks that it decodes. */
extern int64_t decoded_chunks;
size_t count_decoding(unsigned flags, size_t count, const unsigned *values, size_t bytes,
                      size_t *size, void **buffer);

/* Reads a whole dataset, which must have that many elements. */
void read_dataset(const char *file, const char *path, hid_t type, int64_t count, void *data);
/* Valid until the next call. */
const char *read_text_attribute(const char *file, const char *path, const char *name);

#endif
