/* What the tests of io/ share. */
#ifndef TESTS_IO_SUPPORT_H
#define TESTS_IO_SUPPORT_H

#include "io/io.h"
#include "support/check.h"
#include "support/fixtures.h"

#include <axfold/helpers.h>

/* Runs in a scratch folder, and fails if the test leaves an HDF5 id or a descriptor open. */
int set_up(void **state);
int tear_down(void **state);
#define io_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* LIST(hsize_t, 2, 3) stands for the two arguments 2, (hsize_t[]){2, 3}. */
#define LIST(type, ...) (int)COUNT_OF(((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__})
#define DIMS(...) LIST(hsize_t, __VA_ARGS__)
#define SHAPE(...) LIST(int64_t, __VA_ARGS__)
#define INPUT(name, path, ...) (&(io_input){.file = (name), .dataset = (path), __VA_ARGS__})
#define OUTPUT(name, path, ...) (&(io_output){.file = (name), .dataset = (path), __VA_ARGS__})

/* The error of the last call that the helpers made, for tests to use too. */
extern axfold_error failure;
void expect_ok(axfold_status status);
/* The message must be one line that contains the text. */
void expect_failure(axfold_status status, axfold_status expected, const char *text);
/* Gives the status from waitpid. */
int wait_for(pid_t child);

/* ---- Making files ---- */

/* 0, 1, 2, ... Valid until the next call. */
const int32_t *counting(int64_t count);
/* An int32 dataset that counts up in storage order. creation may be H5P_DEFAULT. */
void write_counting(const char *file, const char *path, int rank, const hsize_t *dims,
                    hid_t creation);
/* A creation list, to be closed. */
hid_t chunked(int rank, const hsize_t *chunks);
void create_with_header(const char *file, const char *header);
hid_t open_to_edit(const char *file);
void write_group(const char *file, const char *path);
/* A scalar attribute. */
void write_attribute(const char *file, const char *path, const char *name, hid_t type,
                     const void *value);
/* Two members of one type, to be closed. */
hid_t pair_type(hid_t part, const char *first, const char *second);
/* IEEE binary16, to be closed. */
hid_t half_type(void);
/* As h5py writes a bool, to be closed. */
hid_t bool_type(void);
int64_t file_size(const char *file);
void overwrite(const char *file, int64_t offset, const void *bytes, size_t count);

/* ---- Reading ---- */

io_dataset *open_input(const io_input *input);
io_info describe(const io_input *input);
void expect_array(const io_input *input, const char *dtype, io_order order, int rank,
                  const int64_t *shape);
void expect_refusal(const io_input *input, axfold_status status, const char *text);
io_box whole_box(const io_array *array);
void expect_bytes(const io_input *input, const void *expected, size_t bytes);
/* The position, in a dense buffer of the array, of the element that comes nth in one of the box. */
int64_t position_in(const io_array *array, const io_box *box, int64_t nth);
int64_t box_size(const io_array *array, const io_box *box);

/* ---- Writing ---- */

typedef struct memory_result {
    io_result result;
    const void *data;
    int64_t largest_box; /* in bytes */
} memory_result;

/* Sets up a result that is dense in memory. Returns &memory->result. */
io_result *in_memory(memory_result *memory, const char *dtype, io_order order, int rank,
                     const int64_t *shape, const void *data);
io_outputs *begin(bool force);
/* Stages an int32 scalar. */
axfold_status stage_number(io_outputs *outputs, const char *file, const char *path, int32_t value);
/* Claims, writes and commits in a set of its own, up to the first failure. */
axfold_status save(const io_output *output, const io_result *result, const io_recipe *recipe,
                   bool force);
axfold_status save_number(const char *file, const char *path, int32_t value, bool force);

/* ---- Looking at outputs, with plain HDF5 ---- */

int32_t stored_number(const char *file, const char *path);
bool stored_attribute_exists(const char *file, const char *path, const char *name);
void expect_integers_attribute(const char *file, const char *path, const char *name, int count,
                               const int64_t *values);
void expect_dataspace(const char *file, const char *path, int rank, const hsize_t *dims);
/* Closes the type. */
void expect_stored_type(const char *file, const char *path, hid_t type);

#endif
