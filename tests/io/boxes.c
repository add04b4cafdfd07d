/* Any box of any layout. Each dataset counts up, so an element's value is its position. */
#include "tests/io/support.h"

#include <pthread.h>

static int64_t random_below(uint64_t *seed, int64_t bound) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((*seed >> 33) % (uint64_t)bound);
}

static bool reads_right(io_dataset *dataset, const io_box *box) {
    const io_array *array = &io_describe(dataset)->array;
    int64_t count = box_size(array, box);
    int32_t *buffer = malloc((size_t)count * sizeof *buffer);
    bool right = buffer && io_read(dataset, box, buffer, NULL) == AXFOLD_OK;
    for (int64_t i = 0; right && i < count; i++) {
        right = buffer[i] == position_in(array, box, i);
    }
    free(buffer);
    return right;
}

/* Each axis is whole, made of grains, or cut anywhere. */
static bool random_boxes_read_right(io_dataset *dataset, uint64_t seed, int boxes) {
    const io_info *info = io_describe(dataset);
    bool right = true;
    for (int i = 0; right && i < boxes; i++) {
        io_box box = whole_box(&info->array);
        for (int axis = 0; i > 0 && axis < info->array.rank; axis++) {
            int64_t extent = info->array.shape[axis];
            int64_t step = i % 2 ? info->grain[axis] : 1;
            if (random_below(&seed, 3)) {
                box.start[axis] = random_below(&seed, extent) / step * step;
                int64_t left = extent - box.start[axis];
                int64_t count = (random_below(&seed, left) / step + 1) * step;
                box.count[axis] = count < left ? count : left;
            }
        }
        right = reads_right(dataset, &box);
    }
    return right;
}

static void check_boxes(const io_input *input) {
    io_dataset *dataset = open_input(input);
    assert_true(random_boxes_read_right(dataset, 1, 24));
    io_close(dataset);
}

/* /x is 21 x 50 x 70. */
static void check_every_view(const char *file) {
    for (io_order order = IO_ROW_MAJOR; order <= IO_COLUMN_MAJOR; order++) {
        check_boxes(INPUT(file, "/x", .order = order));
        check_boxes(
            INPUT(file, "/x", .order = order, .has_shape = true, .rank = 1, .shape = {73500}));
        check_boxes(INPUT(file, "/x", .order = order, .has_shape = true, .rank = 4,
                          .shape = {5, 49, 3, 100}));
    }
}

/* Also behind a user block, which shifts addresses. Closes the list. */
static void check_layout(hid_t creation) {
    create_with_header("shifted.h5", "header");
    write_counting("shifted.h5", "/x", DIMS(21, 50, 70), creation);
    write_counting("a.h5", "/x", DIMS(21, 50, 70), creation);
    H5Pclose(creation);
    check_every_view("a.h5");
    check_boxes(INPUT("shifted.h5", "/x", ));
}

static void contiguous(void **state) {
    (void)state;
    check_layout(H5Pcreate(H5P_DATASET_CREATE));
    assert_false(describe(INPUT("a.h5", "/x", )).chunked);
}

static void large_chunks_with_padded_edges(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(8, 16, 32));
    H5Pset_fill_value(creation, H5T_NATIVE_INT32, &(int32_t){-7});
    check_layout(creation);
    io_info info = describe(INPUT("a.h5", "/x", .order = IO_COLUMN_MAJOR));
    assert_true(info.chunked && !info.sequential);
    assert_memory_equal(info.grain, ((int64_t[]){32, 16, 8}), 3 * sizeof(int64_t));
    info = describe(INPUT("a.h5", "/x", .has_shape = true, .rank = 1, .shape = {73500}));
    assert_true(info.sequential);
    assert_int_equal(info.grain[0], 1);
}

static void chunks_that_are_whole_frames(void **state) {
    (void)state;
    check_layout(chunked(DIMS(2, 50, 70)));
}

static void more_chunks_than_one_call_takes(void **state) {
    (void)state;
    check_layout(chunked(DIMS(2, 7, 9)));
}

static void filtered_chunks(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(8, 16, 32));
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, 1);
    H5Pset_fletcher32(creation);
    H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
    check_layout(creation);
    io_info info = describe(INPUT("a.h5", "/x", ));
    assert_string_equal(info.filters, "shuffle, deflate, fletcher32");
    assert_string_equal(info.layout, "chunked");
}

static void compact(void **state) {
    (void)state;
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(creation, H5D_COMPACT);
    write_counting("a.h5", "/x", DIMS(6, 7), creation);
    H5Pclose(creation);
    check_boxes(INPUT("a.h5", "/x", ));
    check_boxes(INPUT("a.h5", "/x", .has_shape = true, .rank = 3, .shape = {7, 2, 3}));
    assert_string_equal(describe(INPUT("a.h5", "/x", )).layout, "compact");
}

/* HDF5's chunk queries give wrong coordinates for this kind of index. */
static void newest_format_with_a_later_axis_unlimited(void **state) {
    (void)state;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_EXCL, H5P_DEFAULT, access);
    hid_t space = H5Screate_simple(DIMS(150, 200), (hsize_t[]){150, H5S_UNLIMITED});
    hid_t creation = chunked(DIMS(64, 64));
    hid_t id = H5Dcreate2(file, "/x", H5T_NATIVE_INT32, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Dwrite(id, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, counting(30000));
    H5Dclose(id);
    H5Pclose(creation);
    H5Sclose(space);
    H5Fclose(file);
    H5Pclose(access);
    check_boxes(INPUT("a.h5", "/x", ));
}

static void ranks_0_and_32(void **state) {
    (void)state;
    write_dataset("a.h5", "/scalar", H5T_NATIVE_INT32, 0, NULL, NULL, &(int32_t){7});
    expect_array(INPUT("a.h5", "/scalar", ), "int32", IO_ROW_MAJOR, 0, NULL);
    expect_bytes(INPUT("a.h5", "/scalar", ), &(int32_t){7}, 4);
    expect_bytes(INPUT("a.h5", "/scalar", .has_shape = true, .rank = 2, .shape = {1, 1}),
                 &(int32_t){7}, 4);
    hsize_t dims[32];
    hsize_t chunks[32];
    for (int axis = 0; axis < 32; axis++) {
        dims[axis] = axis % 5 ? 1 : 3;
        chunks[axis] = axis % 5 ? 1 : 2;
    }
    hid_t creation = chunked(32, chunks);
    write_counting("a.h5", "/plain", 32, dims, H5P_DEFAULT);
    write_counting("a.h5", "/chunked", 32, dims, creation);
    H5Pclose(creation);
    check_boxes(INPUT("a.h5", "/plain", .order = IO_COLUMN_MAJOR));
    check_boxes(INPUT("a.h5", "/chunked", .order = IO_COLUMN_MAJOR));
}

static void empty_and_null_dataspaces(void **state) {
    (void)state;
    write_counting("a.h5", "/empty", DIMS(3, 0), H5P_DEFAULT);
    expect_array(INPUT("a.h5", "/empty", ), "int32", IO_ROW_MAJOR, SHAPE(3, 0));
    expect_bytes(INPUT("a.h5", "/empty", ), "", 0);
    hid_t file = open_to_edit("a.h5");
    hid_t space = H5Screate(H5S_NULL);
    H5Dclose(
        H5Dcreate2(file, "/null", H5T_STD_I16LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Sclose(space);
    H5Fclose(file);
    expect_array(INPUT("a.h5", "/null", ), "int16", IO_ROW_MAJOR, SHAPE(0));
}

static void unwritten_data_reads_as_its_fill_value(void **state) {
    (void)state;
    static int32_t expected[8192];
    create_with_header("a.h5", "header"); /* makes an undefined offset look like a real one */
    hid_t creations[] = {H5Pcreate(H5P_DATASET_CREATE), chunked(DIMS(4096)), chunked(DIMS(10))};
    for (size_t i = 0; i < 2 * COUNT_OF(creations); i++) {
        char path[] = {(char)('a' + i), '\0'};
        bool never = i % 2;
        H5Pset_fill_value(creations[i / 2], H5T_NATIVE_INT32, &(int32_t){never ? 0 : 9});
        H5Pset_fill_time(creations[i / 2], never ? H5D_FILL_TIME_NEVER : H5D_FILL_TIME_IFSET);
        write_dataset_with("a.h5", path, H5T_NATIVE_INT32, DIMS(8192), creations[i / 2], NULL);
        for (size_t k = 0; k < COUNT_OF(expected); k++) {
            expected[k] = never ? 0 : 9;
        }
        expect_bytes(INPUT("a.h5", path, ), expected, sizeof expected);
    }
    for (size_t i = 0; i < COUNT_OF(creations); i++) {
        H5Pclose(creations[i]);
    }
}

static void a_box_outside_is_refused(void **state) {
    (void)state;
    write_counting("a.h5", "/x", DIMS(4), H5P_DEFAULT);
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    int32_t buffer[4];
    expect_failure(io_read(dataset, &(io_box){{2}, {3}}, buffer, &failure), AXFOLD_INVALID,
                   "axis 0");
    io_close(dataset);
}

typedef struct job {
    io_dataset *dataset;
    uint64_t seed;
    bool right;
} job;

static void *run_job(void *user) {
    job *j = user;
    j->right = random_boxes_read_right(j->dataset, j->seed, 30);
    return NULL;
}

static void threads_share_a_dataset(void **state) {
    (void)state;
    hid_t creations[] = {H5Pcreate(H5P_DATASET_CREATE), chunked(DIMS(64, 64)),
                         chunked(DIMS(9, 64))};
    H5Pset_deflate(creations[2], 1);
    for (size_t i = 0; i < COUNT_OF(creations); i++) {
        char path[] = {(char)('a' + i), '\0'};
        write_counting("a.h5", path, DIMS(200, 300), creations[i]);
        H5Pclose(creations[i]);
        io_dataset *dataset = open_input(INPUT("a.h5", path, ));
        pthread_t threads[4];
        job jobs[4];
        for (size_t t = 0; t < 4; t++) {
            jobs[t] = (job){dataset, t, false};
            assert_int_equal(pthread_create(&threads[t], NULL, run_job, &jobs[t]), 0);
        }
        for (size_t t = 0; t < 4; t++) {
            pthread_join(threads[t], NULL);
        }
        assert_true(jobs[0].right && jobs[1].right && jobs[2].right && jobs[3].right);
        io_close(dataset);
    }
}

static void read_in_slabs(const io_input *input, int64_t rows) {
    io_dataset *dataset = open_input(input);
    io_box box = whole_box(&io_describe(dataset)->array);
    int64_t extent = box.count[0];
    decoded_chunks = 0;
    for (; box.start[0] < extent; box.start[0] += rows) {
        box.count[0] = rows < extent - box.start[0] ? rows : extent - box.start[0];
        assert_true(reads_right(dataset, &box));
    }
    io_close(dataset);
}

static void a_pass_decodes_each_chunk_once(void **state) {
    (void)state;
    H5Z_class2_t counter = {H5Z_CLASS_T_VERS, 300, 1, 1, "counter", NULL, NULL, count_decoding};
    assert_true(H5Zregister(&counter) >= 0);
    hid_t columns = chunked(DIMS(64, 100, 40)); /* 15 side by side, far beyond the default cache */
    hid_t large = chunked(DIMS(64, 300, 180));
    H5Pset_filter(columns, 300, 0, 0, NULL);
    H5Pset_filter(large, 300, 0, 0, NULL);
    write_counting("a.h5", "/columns", DIMS(70, 300, 180), columns);
    write_counting("a.h5", "/large", DIMS(70, 300, 180), large);
    H5Pclose(columns);
    H5Pclose(large);
    read_in_slabs(INPUT("a.h5", "/columns", .has_shape = true, .rank = 2, .shape = {3780, 1000}),
                  97);
    assert_int_equal(decoded_chunks, 2 * 15);
    read_in_slabs(INPUT("a.h5", "/large", ), 5);
    assert_int_equal(decoded_chunks, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(contiguous),
        io_test(large_chunks_with_padded_edges),
        io_test(chunks_that_are_whole_frames),
        io_test(more_chunks_than_one_call_takes),
        io_test(filtered_chunks),
        io_test(compact),
        io_test(newest_format_with_a_later_axis_unlimited),
        io_test(ranks_0_and_32),
        io_test(empty_and_null_dataspaces),
        io_test(unwritten_data_reads_as_its_fill_value),
        io_test(a_box_outside_is_refused),
        io_test(threads_share_a_dataset),
        io_test(a_pass_decodes_each_chunk_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
