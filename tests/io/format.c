/* The stored format of results, read back with plain HDF5. */
#include "tests/io/support.h"

static const io_recipe recipe = {"sum axes=1", "in.h5:/x size=1", "steps: []\n", "1.2.3", "cpu"};

static void results_are_tagged_in_their_own_order(void **state) {
    (void)state;
    memory_result x;
    int32_t stored[24];
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(2, 3, 4), counting(24));
    expect_ok(save(OUTPUT("o.h5", "/a/b/rows", ), &x.result, NULL, false));
    expect_dataspace("o.h5", "/a/b/rows", DIMS(2, 3, 4));
    assert_string_equal(read_text_attribute("o.h5", "/a/b/rows", "storage_order"), "row_major");

    x.result.array.order = IO_COLUMN_MAJOR;
    expect_ok(save(OUTPUT("o.h5", "columns", ), &x.result, NULL, false));
    expect_dataspace("o.h5", "/columns", DIMS(4, 3, 2));
    assert_string_equal(read_text_attribute("o.h5", "/columns", "storage_order"), "column_major");
    expect_integers_attribute("o.h5", "/columns", "logical_shape", SHAPE(2, 3, 4));
    read_dataset("o.h5", "/columns", H5T_NATIVE_INT32, 24, stored);
    assert_memory_equal(stored, x.data, sizeof stored);
    expect_array(INPUT("o.h5", "/columns", ), "int32", IO_COLUMN_MAJOR, SHAPE(2, 3, 4));
    assert_int_equal(count_entries("."), 1);
    assert_in_range(file_size("o.h5"), 1, 8192); /* the reserve is given back */
}

static void types_are_those_of_h5py(void **state) {
    (void)state;
    static const char bytes[] = "\1\0\1\1\0\0\1\0\1\0\0\0\0\1\1\1";
    const struct {
        const char *name;
        hid_t type;
    } types[] = {{"bool", bool_type()},
                 {"int8", H5Tcopy(H5T_NATIVE_INT8)},
                 {"uint16", H5Tcopy(H5T_NATIVE_UINT16)},
                 {"int64", H5Tcopy(H5T_NATIVE_INT64)},
                 {"uint64", H5Tcopy(H5T_NATIVE_UINT64)},
                 {"float16", half_type()},
                 {"float32", H5Tcopy(H5T_NATIVE_FLOAT)},
                 {"float64", H5Tcopy(H5T_NATIVE_DOUBLE)},
                 {"complex64", pair_type(H5T_NATIVE_FLOAT, "r", "i")},
                 {"complex128", pair_type(H5T_NATIVE_DOUBLE, "r", "i")}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        memory_result x;
        char stored[16];
        int64_t count = 16 / (int64_t)H5Tget_size(types[i].type);
        in_memory(&x, types[i].name, IO_ROW_MAJOR, 1, &count, bytes);
        expect_ok(save(OUTPUT("o.h5", types[i].name, ), &x.result, NULL, false));
        read_dataset("o.h5", types[i].name, types[i].type, count, stored);
        assert_memory_equal(stored, bytes, 16);
        expect_stored_type("o.h5", types[i].name, types[i].type);
    }
}

static void true_is_stored_as_one(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "bool", IO_ROW_MAJOR, SHAPE(3), "\2\0\xff");
    expect_ok(save(OUTPUT("o.h5", "/x", ), &x.result, NULL, false));
    expect_bytes(INPUT("o.h5", "/x", ), "\1\0\1", 3);
}

static void scalars_and_empties_ignore_compression(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "int32", IO_COLUMN_MAJOR, 0, NULL, &(int32_t){5});
    expect_ok(save(OUTPUT("o.h5", "/scalar", .compression = "gzip"), &x.result, NULL, false));
    in_memory(&x, "float32", IO_COLUMN_MAJOR, SHAPE(0, 3), NULL);
    expect_ok(save(OUTPUT("o.h5", "/empty", .compression = "gzip"), &x.result, NULL, false));
    expect_dataspace("o.h5", "/scalar", 0, NULL);
    expect_integers_attribute("o.h5", "/scalar", "logical_shape", 0, NULL);
    assert_int_equal(stored_number("o.h5", "/scalar"), 5);
    expect_array(INPUT("o.h5", "/scalar", ), "int32", IO_COLUMN_MAJOR, 0, NULL);
    expect_dataspace("o.h5", "/empty", DIMS(3, 0));
}

static void provenance_and_labels_outlast_an_addition(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "int32", IO_COLUMN_MAJOR, SHAPE(2, 3), counting(6));
    x.result.dims = (const char *[]){"time", "lat"};
    x.result.has_skipped = true;
    x.result.skipped = 108;
    expect_ok(save(OUTPUT("o.h5", "/x", ), &x.result, &recipe, false));
    expect_ok(save_number("o.h5", "/bare", 1, false));
    assert_string_equal(read_text_attribute("o.h5", "/x", "axfold_step"), recipe.step);
    assert_string_equal(read_text_attribute("o.h5", "/x", "axfold_inputs"), recipe.inputs);
    assert_string_equal(read_text_attribute("o.h5", "/x", "axfold_workflow"), recipe.workflow);
    assert_string_equal(read_text_attribute("o.h5", "/x", "axfold_version"), recipe.version);
    assert_string_equal(read_text_attribute("o.h5", "/x", "axfold_backend"), recipe.backend);
    expect_integers_attribute("o.h5", "/x", "axfold_format", SHAPE(1));
    expect_integers_attribute("o.h5", "/x", "axfold_skipped", SHAPE(108));
    assert_false(stored_attribute_exists("o.h5", "/bare", "axfold_skipped"));
    assert_false(stored_attribute_exists("o.h5", "/bare", "axfold_step"));

    char *labels[2];
    hid_t file = H5Fopen("o.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t attribute = H5Aopen_by_name(file, "/x", "DIMENSION_LABELS", H5P_DEFAULT, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute);
    require(H5Tis_variable_str(type) > 0 && H5Aread(attribute, type, labels) >= 0);
    assert_string_equal(labels[0], "lat");
    assert_string_equal(labels[1], "time");
    H5free_memory(labels[0]);
    H5free_memory(labels[1]);
    H5Tclose(type);
    H5Aclose(attribute);
    H5Fclose(file);
}

static bool is_up_to_date(const char *file, const io_recipe *wanted) {
    io_outputs *outputs = begin(true);
    bool up_to_date = false;
    expect_ok(io_claim(outputs, OUTPUT(file, "/x", ), NULL, wanted, &up_to_date, &failure));
    io_discard(outputs);
    return up_to_date;
}

static void all_but_the_backend_decides_what_is_up_to_date(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(2), counting(2));
    assert_false(is_up_to_date("o.h5", &recipe));
    assert_int_equal(count_entries("."), 0);
    expect_ok(save(OUTPUT("o.h5", "/x", ), &x.result, &recipe, false));
    assert_true(is_up_to_date("o.h5", &recipe));
    for (int i = 0; i < 10; i++) {
        io_recipe other = recipe;
        const char **fields[] = {&other.step, &other.inputs, &other.workflow, &other.version,
                                 &other.backend};
        *fields[i / 2] = i % 2 ? NULL : "steps: []";
        assert_int_equal(is_up_to_date("o.h5", &other), i / 2 == 4);
    }
    io_recipe stepless = {.version = "1"};
    expect_ok(save(OUTPUT("o.h5", "/x", ), &x.result, &stepless, false));
    assert_false(is_up_to_date("o.h5", &stepless));
}

static void a_workflow_of_4_mib_is_kept(void **state) {
    (void)state;
    static char text[(4 << 20) + 1];
    memset(text, 'w', sizeof text - 1);
    io_recipe large = recipe;
    large.workflow = text;
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(2), counting(2));
    x.result.dims = (const char *[]){"n"};
    write_group("foreign.h5", "/theirs");
    static const char *const files[] = {"o.h5", "o.mat", "foreign.h5"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        for (int round = 0; round < 3; round++) {
            expect_ok(save(OUTPUT(files[i], "/x", ), &x.result, &large, true));
            expect_ok(save_number(files[i], "/y", 1, true));
        }
        assert_in_range(file_size(files[i]), 4 << 20, 5 << 20);
        assert_true(is_up_to_date(files[i], &large));
        text[sizeof text - 2]++;
        assert_false(is_up_to_date(files[i], &large));
    }
}

static void expect_storage(const char *path, int level, int rank, const hsize_t *chunks) {
    hsize_t stored[H5S_MAX_RANK];
    hid_t file = H5Fopen("o.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    hid_t creation = H5Dget_create_plist(dataset);
    assert_int_equal(H5Pget_chunk(creation, rank, stored), rank);
    assert_memory_equal(stored, chunks, (size_t)rank * sizeof *chunks);
    assert_int_equal(H5Pget_nfilters(creation), level < 0 ? 0 : 2);
    if (level >= 0) {
        unsigned value = 0;
        assert_int_equal(H5Pget_filter2(creation, 0, NULL, NULL, NULL, 0, NULL, NULL),
                         H5Z_FILTER_SHUFFLE);
        assert_int_equal(H5Pget_filter2(creation, 1, NULL, &(size_t){1}, &value, 0, NULL, NULL),
                         H5Z_FILTER_DEFLATE);
        assert_int_equal(value, level);
    }
    H5Pclose(creation);
    H5Dclose(dataset);
    H5Fclose(file);
}

static void chunks_and_compression(void **state) {
    (void)state;
    static int32_t stored[1024 * 300];
    memory_result x;
    in_memory(&x, "int32", IO_COLUMN_MAJOR, SHAPE(1024, 300), counting(COUNT_OF(stored)));
    x.result.buffer_bytes = 50000;
    const io_output outputs[] = {{"o.h5", "/plain", "none", 0, {0}},
                                 {"o.h5", "/cut", NULL, 2, {10, 999}},
                                 {"o.h5", "/fast", "GZIP:1", 2, {100, 70}},
                                 {"o.h5", "/packed", "gzip", 0, {0}}};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        assert_in_range(x.largest_box, 0, 50000); /* only the last has chunks beyond the budget */
        expect_ok(save(&outputs[i], &x.result, NULL, false));
    }
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        read_dataset("o.h5", outputs[i].dataset, H5T_NATIVE_INT32, COUNT_OF(stored), stored);
        assert_memory_equal(stored, x.data, sizeof stored);
    }
    expect_storage("/cut", -1, DIMS(300, 10));
    expect_storage("/fast", 1, DIMS(70, 100));
    expect_storage("/packed", 4, DIMS(256, 1024));
}

static void bad_options_are_invalid(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "float64", IO_ROW_MAJOR, SHAPE(100000, 100000), NULL);
    const struct {
        io_output output;
        const char *text;
    } cases[] = {{{"o.h5", "/x", "zip", 0, {0}}, "\"zip\""},
                 {{"o.h5", "/x", "gzip:10", 0, {0}}, "gzip:9"},
                 {{"o.h5", "/x", "gzip:", 0, {0}}, "gzip:9"},
                 {{"o.h5", "/x", NULL, 1, {5}}, "2 axes"},
                 {{"o.h5", "/x", NULL, 2, {5, 0}}, "1 or more"},
                 {{"o.h5", "/x", NULL, 2, {INT64_MAX, INT64_MAX}}, "2 GiB"},
                 {{"o.h5", "/", NULL, 0, {0}}, "needs a file and a name"},
                 {{"", "/x", NULL, 0, {0}}, "needs a file and a name"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_failure(save(&cases[i].output, &x.result, NULL, false), AXFOLD_INVALID,
                       cases[i].text);
    }
    assert_int_equal(count_entries("."), 0);
}

static axfold_status read_input(void *dataset, const io_box *box, void *buffer,
                                axfold_error *error) {
    return io_read(dataset, box, buffer, error);
}

static void a_result_may_be_pulled_from_a_file(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(3, 3));
    write_counting("a.h5", "/x", DIMS(10, 10), creation);
    H5Pclose(creation);
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    io_result result = {.array = io_describe(dataset)->array, .read = read_input, .user = dataset};
    expect_ok(save(OUTPUT("a.h5", "/copy", ), &result, NULL, true));
    expect_ok(io_verify(dataset, &failure));
    expect_bytes(INPUT("a.h5", "/copy", ), counting(100), 400);
    io_close(dataset);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(results_are_tagged_in_their_own_order),
        io_test(types_are_those_of_h5py),
        io_test(true_is_stored_as_one),
        io_test(scalars_and_empties_ignore_compression),
        io_test(provenance_and_labels_outlast_an_addition),
        io_test(all_but_the_backend_decides_what_is_up_to_date),
        io_test(a_workflow_of_4_mib_is_kept),
        io_test(chunks_and_compression),
        io_test(bad_options_are_invalid),
        io_test(a_result_may_be_pulled_from_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
