/* Outputs named .mat, against the layout of MATLAB's own files. */
#include "tests/io/support.h"

#include <math.h>

static void expect_class(const char *path, const char *name) {
    assert_string_equal(read_text_attribute("o.mat", path, "MATLAB_class"), name);
}

static void the_header_is_matlabs(void **state) {
    (void)state;
    expect_ok(save_number("o.mat", "/a", 1, false));
    expect_ok(save_number("o.mat", "/s/t/b", 2, false));
    expect_ok(save_number("o.mat", "/c", 3, false));
    char start[520];
    FILE *file = fopen("o.mat", "rb");
    require(file);
    assert_int_equal(fread(start, 1, sizeof start, file), sizeof start);
    fclose(file);
    assert_memory_equal(start, "MATLAB 7.3 MAT-file", 19);
    assert_memory_equal(start + 115, " \0\0\0\0\0\0\0\0\0\2IM", 13);
    assert_memory_equal(start + 512, "\x89HDF\r\n\x1a\n", 8);
    expect_dataspace("o.mat", "/a", DIMS(1, 1));
    expect_class("/a", "int32");
    expect_class("/s", "struct");
    expect_class("/s/t", "struct");
    assert_int_equal(stored_number("o.mat", "/s/t/b"), 2);
}

/* The names are given one letter each. */
static void expect_fields(const char *path, const char *letters) {
    hvl_t names[8];
    hid_t file = H5Fopen("o.mat", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t attribute = H5Aopen_by_name(file, path, "MATLAB_fields", H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    hid_t type = H5Tvlen_create(H5T_C_S1);
    assert_int_equal(H5Sget_simple_extent_npoints(space), strlen(letters));
    require(H5Aread(attribute, type, names) >= 0);
    for (size_t i = 0; letters[i]; i++) {
        assert_int_equal(names[i].len, 1);
        assert_memory_equal(names[i].p, letters + i, 1);
        free(names[i].p);
    }
    H5Tclose(type);
    H5Sclose(space);
    H5Aclose(attribute);
    H5Fclose(file);
}

static void a_struct_lists_its_fields(void **state) {
    (void)state;
    io_outputs *outputs = begin(false);
    expect_ok(io_write_group(outputs, OUTPUT("o.mat", "/s/g", ), NULL, 0, NULL, &failure));
    expect_ok(stage_number(outputs, "o.mat", "/s/g/y", 1));
    expect_ok(stage_number(outputs, "o.mat", "/s/g/x", 2));
    expect_ok(io_commit(outputs, &failure));
    expect_ok(save_number("o.mat", "/s/z", 3, false));
    expect_ok(save_number("o.mat", "/other", 4, false));
    expect_fields("/s/g", "xy");
    expect_fields("/s", "gz");

    write_group("o.mat", "/theirs"); /* from now on the order of the old fields is kept */
    expect_ok(save_number("o.mat", "/s/a", 5, true));
    expect_fields("/s", "gza");
}

static void a_row_major_result_keeps_its_indexing(void **state) {
    (void)state;
    const io_output outputs[] = {{"o.mat", "/plain", NULL, 0, {0}},
                                 {"o.mat", "/packed", "gzip", 3, {2, 3, 4}}};
    static const size_t budgets[] = {0, 1, 100, 500};
    for (size_t n = 0; n < 2 * COUNT_OF(budgets); n++) {
        memory_result x;
        const char *path = outputs[n % 2].dataset;
        in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(5, 6, 7), counting(210));
        x.result.buffer_bytes = budgets[n / 2];
        expect_ok(save(&outputs[n % 2], &x.result, NULL, false));
        int32_t stored[7][6][5];
        expect_dataspace("o.mat", path, DIMS(7, 6, 5));
        read_dataset("o.mat", path, H5T_NATIVE_INT32, 210, stored);
        for (int at = 0; at < 210; at++) {
            assert_int_equal(stored[at % 7][at / 7 % 6][at / 42], at);
        }
        expect_array(INPUT("o.mat", path, ), "int32", IO_COLUMN_MAJOR, SHAPE(5, 6, 7));
    }
}

static void save_vector(const char *dtype, int64_t count, const void *data) {
    memory_result x;
    in_memory(&x, dtype, IO_ROW_MAJOR, 1, &count, data);
    expect_ok(save(OUTPUT("o.mat", dtype, ), &x.result, NULL, false));
}

static void types_become_matlab_classes(void **state) {
    (void)state;
    save_vector("bool", 3, "\7\0\1");
    expect_class("/bool", "logical");
    expect_stored_type("o.mat", "/bool", H5Tcopy(H5T_NATIVE_UINT8));
    expect_integers_attribute("o.mat", "/bool", "MATLAB_int_decode", SHAPE(1));
    expect_dataspace("o.mat", "/bool", DIMS(1, 3));
    expect_bytes(INPUT("o.mat", "/bool", ), "\1\0\1", 3);

    save_vector("complex128", 1, (double[]){1, 2});
    expect_class("/complex128", "double");
    expect_stored_type("o.mat", "/complex128", pair_type(H5T_NATIVE_DOUBLE, "real", "imag"));
    expect_bytes(INPUT("o.mat", "/complex128", ), (double[]){1, 2}, 16);

    save_vector("float16", 4, (uint16_t[]){0x3e00, 0x0001, 0x8000, 0xfc00});
    expect_class("/float16", "single");
    expect_bytes(INPUT("o.mat", "/float16", ), (float[]){1.5F, 0x1p-24F, -0.0F, -INFINITY}, 16);
}

static void an_empty_is_stored_as_its_shape(void **state) {
    (void)state;
    memory_result x;
    uint64_t stored[2];
    in_memory(&x, "float64", IO_ROW_MAJOR, SHAPE(0, 3), NULL);
    expect_ok(save(OUTPUT("o.mat", "/e", ), &x.result, NULL, false));
    expect_integers_attribute("o.mat", "/e", "MATLAB_empty", SHAPE(1));
    read_dataset("o.mat", "/e", H5T_NATIVE_UINT64, 2, stored);
    assert_memory_equal(stored, ((uint64_t[]){0, 3}), sizeof stored);
    expect_array(INPUT("o.mat", "/e", ), "float64", IO_COLUMN_MAJOR, SHAPE(0, 3));
}

static void what_matlab_could_not_load_is_refused(void **state) {
    (void)state;
    expect_failure(save_number("o.mat", "/2nd", 1, false), AXFOLD_INVALID, "\"2nd\"");
    expect_failure(save_number("o.mat", "/a b/c", 1, false), AXFOLD_INVALID, "\"a b\"");
    write_group("plain.mat", "/g");
    expect_failure(save_number("plain.mat", "/x", 1, true), AXFOLD_NO_OUTPUT, "not a MATLAB v7.3");

    create_with_header("o.mat", "MATLAB 7.3 MAT-file, Platform: GLNXA64");
    write_counting("o.mat", "/s/field", DIMS(1, 1), H5P_DEFAULT);
    write_text_attribute("o.mat", "/s", "MATLAB_class", "struct"); /* an array of them */
    expect_failure(save_number("o.mat", "/s/x", 1, true), AXFOLD_NO_OUTPUT, "/s is a variable");
    expect_ok(save_number("o.mat", "/x", 4, true));
    expect_array(INPUT("o.mat", "/s/field", ), "int32", IO_COLUMN_MAJOR, SHAPE(1, 1));
    assert_int_equal(stored_number("o.mat", "/x"), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(the_header_is_matlabs),
        io_test(a_struct_lists_its_fields),
        io_test(a_row_major_result_keeps_its_indexing),
        io_test(types_become_matlab_classes),
        io_test(an_empty_is_stored_as_its_shape),
        io_test(what_matlab_could_not_load_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
