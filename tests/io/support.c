#include "tests/io/support.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

axfold_error failure;
static int32_t *counted;
static int descriptors_before;
static hid_t first_free_id[3];

static const H5I_type_t id_kinds[] = {H5I_DATATYPE, H5I_DATASPACE, H5I_GENPROP_LST};

/* Ids are handed out in turn, so those made since an earlier one can be counted off. */
static hid_t next_id(H5I_type_t kind) {
    hid_t id = kind == H5I_DATATYPE    ? H5Tcopy(H5T_NATIVE_INT)
               : kind == H5I_DATASPACE ? H5Screate(H5S_SCALAR)
                                       : H5Pcreate(H5P_FILE_ACCESS);
    H5Idec_ref(id);
    return id;
}

/* The property lists that the reader and the writer keep are no leaks. */
static void make_shared_lists(void) {
    static bool made;
    if (!made) {
        made = true;
        expect_ok(save_number("first.h5", "/x", 1, false));
        io_close(open_input(INPUT("first.h5", "/x", )));
        assert_int_equal(unlink("first.h5"), 0);
    }
}

int set_up(void **state) {
    int outcome = enter_scratch_folder(state);
    if (outcome == 0) {
        make_shared_lists();
    }
    for (size_t i = 0; i < COUNT_OF(id_kinds); i++) {
        first_free_id[i] = next_id(id_kinds[i]);
    }
    descriptors_before = count_entries("/proc/self/fd");
    return outcome;
}

int tear_down(void **state) {
    free(counted);
    counted = NULL;
    int outcome = leave_scratch_folder(state);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL & ~H5F_OBJ_DATATYPE), 0);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors_before);
    for (size_t i = 0; i < COUNT_OF(id_kinds); i++) {
        for (hid_t id = next_id(id_kinds[i]); id > first_free_id[i]; id--) {
            assert_int_equal(H5Iis_valid(id), 0);
        }
    }
    return outcome;
}

int wait_for(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

void expect_ok(axfold_status status) {
    if (status != AXFOLD_OK) {
        fail_msg("status %d: %s", status, failure.message);
    }
}

void expect_failure(axfold_status status, axfold_status expected, const char *text) {
    if (status != expected) {
        fail_msg("status %d, not %d with \"%s\": %s", status, expected, text,
                 status ? failure.message : "");
    }
    assert_int_equal(failure.status, expected);
    assert_contains(failure.message, text);
    assert_null(strchr(failure.message, '\n'));
}

const int32_t *counting(int64_t count) {
    free(counted);
    counted = malloc((size_t)(count + 1) * sizeof *counted);
    require(counted);
    for (int64_t i = 0; i < count; i++) {
        counted[i] = (int32_t)i;
    }
    return counted;
}

void write_counting(const char *file, const char *path, int rank, const hsize_t *dims,
                    hid_t creation) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= (int64_t)dims[axis];
    }
    write_dataset_with(file, path, H5T_NATIVE_INT32, rank, dims, creation, counting(count));
}

hid_t chunked(int rank, const hsize_t *chunks) {
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    assert_true(H5Pset_chunk(creation, rank, chunks) >= 0);
    return creation;
}

void create_with_header(const char *file, const char *header) {
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, 512);
    assert_true(H5Fclose(H5Fcreate(file, H5F_ACC_EXCL, creation, H5P_DEFAULT)) >= 0);
    H5Pclose(creation);
    overwrite(file, 0, header, strlen(header));
}

hid_t open_to_edit(const char *file) {
    hid_t id = access(file, F_OK) == 0 ? H5Fopen(file, H5F_ACC_RDWR, H5P_DEFAULT)
                                       : H5Fcreate(file, H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT);
    require(id >= 0);
    return id;
}

void write_group(const char *file, const char *path) {
    hid_t id = open_to_edit(file);
    assert_true(H5Gclose(H5Gcreate2(id, path, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)) >= 0);
    H5Fclose(id);
}

void write_attribute(const char *file, const char *path, const char *name, hid_t type,
                     const void *value) {
    hid_t id = open_to_edit(file);
    hid_t object = H5Oopen(id, path, H5P_DEFAULT);
    if (H5Aexists(object, name) > 0) {
        H5Adelete(object, name);
    }
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    assert_true(H5Awrite(attribute, type, value) >= 0);
    H5Aclose(attribute);
    H5Sclose(space);
    H5Oclose(object);
    H5Fclose(id);
}

hid_t pair_type(hid_t part, const char *first, const char *second) {
    size_t size = H5Tget_size(part);
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * size);
    H5Tinsert(type, first, 0, part);
    H5Tinsert(type, second, size, part);
    return type;
}

hid_t half_type(void) {
    hid_t type = H5Tcopy(H5T_IEEE_F32LE);
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, 15);
    return type;
}

hid_t bool_type(void) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

int64_t file_size(const char *file) {
    struct stat info;
    require(stat(file, &info) == 0);
    return info.st_size;
}

void overwrite(const char *file, int64_t offset, const void *bytes, size_t count) {
    int descriptor = open(file, O_WRONLY);
    assert_int_equal(pwrite(descriptor, bytes, count, offset), count);
    close(descriptor);
}

io_dataset *open_input(const io_input *input) {
    io_dataset *dataset = NULL;
    expect_ok(io_open(input, &dataset, &failure));
    return dataset;
}

io_info describe(const io_input *input) {
    io_dataset *dataset = open_input(input);
    io_info info = *io_describe(dataset);
    io_close(dataset);
    return info;
}

void expect_array(const io_input *input, const char *dtype, io_order order, int rank,
                  const int64_t *shape) {
    io_array array = describe(input).array;
    assert_string_equal(axfold_dtype_name(array.dtype), dtype);
    assert_int_equal(array.order, order);
    assert_int_equal(array.rank, rank);
    for (int axis = 0; axis < rank; axis++) {
        assert_int_equal(array.shape[axis], shape[axis]);
    }
}

void expect_refusal(const io_input *input, axfold_status status, const char *text) {
    io_dataset *dataset = NULL;
    assert_int_equal(io_open(input, &dataset, NULL), status);
    expect_failure(io_open(input, &dataset, &failure), status, text);
    assert_null(dataset);
}

io_box whole_box(const io_array *array) {
    io_box box = {0};
    memcpy(box.count, array->shape, sizeof box.count);
    return box;
}

int64_t box_size(const io_array *array, const io_box *box) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        count *= box->count[axis];
    }
    return count;
}

void expect_bytes(const io_input *input, const void *expected, size_t bytes) {
    io_dataset *dataset = open_input(input);
    const io_array *array = &io_describe(dataset)->array;
    io_box box = whole_box(array);
    assert_int_equal(box_size(array, &box) * array->dtype.bits / 8, bytes);
    char *buffer = malloc(bytes + 1);
    require(buffer);
    memset(buffer, 0xa5, bytes);
    expect_ok(io_read(dataset, &box, buffer, &failure));
    expect_ok(io_verify(dataset, &failure));
    assert_memory_equal(buffer, expected, bytes);
    free(buffer);
    io_close(dataset);
}

int64_t position_in(const io_array *array, const io_box *box, int64_t nth) {
    int64_t position = 0;
    int64_t stride = 1;
    for (int i = 0; i < array->rank; i++) {
        int axis = array->order == IO_COLUMN_MAJOR ? i : array->rank - 1 - i;
        position += (box->start[axis] + nth % box->count[axis]) * stride;
        nth /= box->count[axis];
        stride *= array->shape[axis];
    }
    return position;
}

static axfold_status read_memory(void *user, const io_box *box, void *buffer, axfold_error *error) {
    (void)error;
    memory_result *memory = user;
    const io_array *array = &memory->result.array;
    int64_t size = array->dtype.bits / 8;
    int64_t count = box_size(array, box);
    for (int64_t i = 0; i < count; i++) {
        memcpy((char *)buffer + i * size,
               (const char *)memory->data + position_in(array, box, i) * size, (size_t)size);
    }
    if (count * size > memory->largest_box) {
        memory->largest_box = count * size;
    }
    return AXFOLD_OK;
}

io_result *in_memory(memory_result *memory, const char *dtype, io_order order, int rank,
                     const int64_t *shape, const void *data) {
    *memory = (memory_result){.data = data, .result = {.read = read_memory, .user = memory}};
    memory->result.array =
        (io_array){.dtype = axfold_dtype_named(dtype), .order = order, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        memory->result.array.shape[axis] = shape[axis];
    }
    return &memory->result;
}

io_outputs *begin(bool force) {
    io_outputs *outputs = NULL;
    expect_ok(io_begin(force ? AXFOLD_FORCE : 0, &outputs, &failure));
    return outputs;
}

axfold_status stage_number(io_outputs *outputs, const char *file, const char *path, int32_t value) {
    memory_result memory;
    return io_write(outputs, OUTPUT(file, path, ),
                    in_memory(&memory, "int32", IO_ROW_MAJOR, 0, NULL, &value), NULL, &failure);
}

axfold_status save(const io_output *output, const io_result *result, const io_recipe *recipe,
                   bool force) {
    io_outputs *outputs = begin(force);
    bool up_to_date = false;
    axfold_status status = io_claim(outputs, output, &result->array, recipe, &up_to_date, &failure);
    if (status == AXFOLD_OK) {
        status = io_write(outputs, output, result, recipe, &failure);
    }
    if (status != AXFOLD_OK) {
        io_discard(outputs);
        return status;
    }
    return io_commit(outputs, &failure);
}

axfold_status save_number(const char *file, const char *path, int32_t value, bool force) {
    memory_result memory;
    return save(OUTPUT(file, path, ), in_memory(&memory, "int32", IO_ROW_MAJOR, 0, NULL, &value),
                NULL, force);
}

int32_t stored_number(const char *file, const char *path) {
    int32_t value = 0;
    read_dataset(file, path, H5T_NATIVE_INT32, 1, &value);
    return value;
}

/* Closing the object closes the file too. */
static hid_t open_object(const char *file, const char *path) {
    hid_t id = H5Fopen(file, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t object = H5Oopen(id, path, H5P_DEFAULT);
    require(object >= 0);
    H5Fclose(id);
    return object;
}

bool stored_attribute_exists(const char *file, const char *path, const char *name) {
    hid_t object = open_object(file, path);
    bool exists = H5Aexists(object, name) > 0;
    H5Oclose(object);
    return exists;
}

void expect_integers_attribute(const char *file, const char *path, const char *name, int count,
                               const int64_t *values) {
    int64_t stored[AXFOLD_MAX_RANK];
    hid_t object = open_object(file, path);
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    assert_int_equal(H5Sget_simple_extent_npoints(space), count);
    assert_true(H5Aread(attribute, H5T_NATIVE_INT64, stored) >= 0);
    assert_memory_equal(stored, values, (size_t)count * sizeof *values);
    H5Sclose(space);
    H5Aclose(attribute);
    H5Oclose(object);
}

void expect_dataspace(const char *file, const char *path, int rank, const hsize_t *dims) {
    hsize_t stored[H5S_MAX_RANK];
    hid_t dataset = open_object(file, path);
    hid_t space = H5Dget_space(dataset);
    assert_int_equal(H5Sget_simple_extent_dims(space, stored, NULL), rank);
    assert_memory_equal(stored, dims, (size_t)rank * sizeof *dims);
    H5Sclose(space);
    H5Oclose(dataset);
}

void expect_stored_type(const char *file, const char *path, hid_t type) {
    hid_t dataset = open_object(file, path);
    hid_t stored = H5Dget_type(dataset);
    assert_true(H5Tequal(stored, type) > 0);
    H5Tclose(stored);
    H5Tclose(type);
    H5Oclose(dataset);
}
