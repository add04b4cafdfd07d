/* The sparse groups of each producer, sound and damaged. */
#include "tests/io/support.h"

#include <pthread.h>
#include <unistd.h>

#define FILE_NAME "m.h5"
#define VECTOR(path, stored, type, ...)                                                            \
    write_dataset(FILE_NAME, path, stored, 1, (hsize_t[]){COUNT_OF(((type[]){__VA_ARGS__}))},      \
                  NULL, (type[]){__VA_ARGS__})
#define INTEGERS(path, ...) VECTOR(path, H5T_NATIVE_INT64, int64_t, __VA_ARGS__)
#define REALS(path, ...) VECTOR(path, H5T_NATIVE_DOUBLE, double, __VA_ARGS__)
#define EXPECT_MEMBER(i, dtype, type, ...) expect_member(i, dtype, LIST(type, __VA_ARGS__))

static io_sparse matrix;

static void close_matrix(void) {
    for (int i = 0; i < IO_MEMBERS; i++) {
        io_close(matrix.members[i]);
        matrix.members[i] = NULL;
    }
}

static int close_and_tear_down(void **state) {
    close_matrix();
    return tear_down(state);
}

static void open_matrix(const char *path, const char *format, int64_t rows, int64_t columns) {
    close_matrix();
    assert_true(io_names_sparse(FILE_NAME, path));
    expect_ok(io_open_sparse(INPUT(FILE_NAME, path, ), &matrix, &failure));
    assert_string_equal(matrix.form.format, format);
    assert_int_equal(matrix.form.shape[0], rows);
    assert_int_equal(matrix.form.shape[1], columns);
}

/* Reads every box of it. */
static void expect_member(int i, const char *dtype, int count, const void *elements) {
    const io_array *array = &io_describe(matrix.members[i])->array;
    size_t size = array->dtype.bits / 8;
    assert_string_equal(axfold_dtype_name(array->dtype), dtype);
    assert_int_equal(array->rank, 1);
    assert_int_equal(array->shape[0], count);
    double got[32];
    for (int start = 0; start < count; start++) {
        for (int length = 1; start + length <= count; length++) {
            expect_ok(io_read(matrix.members[i], &(io_box){{start}, {length}}, got, &failure));
            assert_memory_equal(got, (const char *)elements + (size_t)start * size,
                                (size_t)length * size);
        }
    }
    expect_failure(io_read(matrix.members[i], &(io_box){{count}, {1}}, got, &failure),
                   AXFOLD_INVALID, "outside");
    expect_ok(io_verify(matrix.members[i], &failure));
}

static void expect_damage(const char *path, axfold_status status, const char *text) {
    close_matrix();
    assert_true(io_names_sparse(FILE_NAME, path));
    expect_failure(io_open_sparse(INPUT(FILE_NAME, path, ), &matrix, &failure), status, text);
}

static void remove_link(const char *path) {
    close_matrix();
    hid_t file = open_to_edit(FILE_NAME);
    assert_true(H5Ldelete(file, path, H5P_DEFAULT) >= 0);
    H5Fclose(file);
}

static void set_text(const char *path, const char *name, const char *text) {
    close_matrix();
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text));
    write_attribute(FILE_NAME, path, name, type, text);
    H5Tclose(type);
}

static void write_members(void) {
    REALS("/X/data", 1, 2, 3);
    VECTOR("/X/indices", H5T_NATIVE_UINT32, uint32_t, 2, 0, 0);
    INTEGERS("/X/indptr", 0, 1, 3);
}

static void anndata_of_both_generations(void **state) {
    (void)state;
    write_members();
    expect_damage("/X", AXFOLD_BAD_INPUT, "give it the attribute format");
    write_text_attribute(FILE_NAME, "/X", "h5sparse_format", "csc");
    expect_damage("/X", AXFOLD_BAD_INPUT, "m.h5:/X: it is a sparse matrix without the attribute");
    write_integers_attribute(FILE_NAME, "/X", "h5sparse_shape", SHAPE(3, 2));
    open_matrix("/X/", "csc", 3, 2);
    assert_string_equal(matrix.paths[IO_MINOR], "/X/indices");
    set_text("/X", "encoding-type", "csr_matrix");
    expect_damage("/X", AXFOLD_BAD_INPUT, "another of its attributes says csr");

    unlink(FILE_NAME);
    write_members();
    write_text_attribute(FILE_NAME, "/X", "encoding-type", "csr_matrix");
    write_integers_attribute(FILE_NAME, "/X", "shape", SHAPE(2, 3));
    open_matrix("/X", "csr", 2, 3);
    assert_string_equal(matrix.producer, "AnnData");
    EXPECT_MEMBER(IO_MAJOR, "int64", int64_t, 0, 1, 3);
    EXPECT_MEMBER(IO_MINOR, "uint32", uint32_t, 2, 0, 0);
    EXPECT_MEMBER(IO_DATA, "float64", double, 1, 2, 3);
    remove_link("/X/indices");
    expect_damage("/X", AXFOLD_BAD_INPUT, "lacks its member indices");
    write_counting(FILE_NAME, "/X/indices", DIMS(2, 2), H5P_DEFAULT);
    expect_damage("/X", AXFOLD_BAD_INPUT, "m.h5:/X/indices: it must be a vector");
    set_text("/X", "encoding-type", "dataframe");
    assert_false(io_names_sparse(FILE_NAME, "/X"));
    assert_false(io_names_sparse(FILE_NAME, "/X/data"));
    assert_false(io_names_sparse("missing.h5", "/X"));
}

static void tenx_is_by_columns(void **state) {
    (void)state;
    write_members();
    VECTOR("/X/shape", H5T_NATIVE_INT32, int32_t, 3, 2);
    write_attribute(FILE_NAME, "/X/indptr", "rhdf5-NA.OK", H5T_NATIVE_INT32, &(int32_t){1});
    /* SciPy's members, saved one by one, look the same. */
    expect_damage("/X", AXFOLD_BAD_INPUT, "does not say whether by rows or by columns");
    INTEGERS("/X/barcodes", 0, 1);
    open_matrix("/X", "csc", 3, 2);
    assert_string_equal(matrix.producer, "10x Genomics");
    remove_link("/X/shape");
    INTEGERS("/X/shape", 2, 3);
    VECTOR("/X/format", H5T_NATIVE_UINT16, uint16_t, 'c', 's', 'r');
    open_matrix("/X", "csr", 2, 3);
    remove_link("/X/shape");
    INTEGERS("/X/shape", 2, 3, 1);
    expect_damage("/X", AXFOLD_BAD_INPUT, "its shape is not two whole numbers");
}

static void matlab_variables(void **state) {
    (void)state;
    VECTOR("/A/jc", H5T_NATIVE_UINT64, uint64_t, 0, 0, 0, 0);
    write_attribute(FILE_NAME, "/A", "MATLAB_sparse", H5T_NATIVE_UINT64, &(uint64_t){5});
    set_text("/A", "MATLAB_class", "logical");
    open_matrix("/A", "csc", 5, 3);
    expect_member(IO_MINOR, "int64", 0, NULL);
    expect_member(IO_DATA, "bool", 0, NULL);

    remove_link("/A/jc");
    expect_damage("/A", AXFOLD_BAD_INPUT, "lacks its member jc");
    VECTOR("/A/jc", H5T_NATIVE_UINT64, uint64_t, 0, 1, 2);
    VECTOR("/A/ir", H5T_NATIVE_UINT64, uint64_t, 4, 1, 99);
    expect_damage("/A", AXFOLD_BAD_INPUT, "its jc ends at 2, but it lacks its member data");
    VECTOR("/A/data", H5T_NATIVE_UINT8, uint8_t, 1, 1, 0, 0);
    open_matrix("/A", "csc", 5, 2);
    EXPECT_MEMBER(IO_MINOR, "uint64", uint64_t, 4, 1);
    EXPECT_MEMBER(IO_DATA, "bool", uint8_t, 1, 1);

    remove_link("/A/data");
    set_text("/A", "MATLAB_class", "double");
    hid_t complex = pair_type(H5T_NATIVE_DOUBLE, "real", "imag");
    const double parts[] = {1, -2, 3, 4, 9, 9};
    write_dataset(FILE_NAME, "/A/data", complex, DIMS(3), NULL, parts);
    H5Tclose(complex);
    open_matrix("/A", "csc", 5, 2);
    expect_member(IO_DATA, "complex128", 2, parts);
}

static void write_octave_type(const char *variable, const char *type) {
    char path[32];
    snprintf(path, sizeof path, "%s/type", variable);
    hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, strlen(type) + 1);
    write_dataset(FILE_NAME, path, text, 0, NULL, NULL, type);
    H5Tclose(text);
    write_attribute(FILE_NAME, variable, "OCTAVE_NEW_FORMAT", H5T_NATIVE_UINT8, &(uint8_t){1});
}

static void octave_variables(void **state) {
    (void)state;
    write_octave_type("/S", "sparse bool matrix");
    write_dataset(FILE_NAME, "/S/value/cidx", H5T_NATIVE_INT32, DIMS(3, 1), NULL,
                  (int32_t[]){0, 2, 3});
    write_dataset(FILE_NAME, "/S/value/ridx", H5T_NATIVE_INT32, DIMS(5, 1), (hsize_t[]){2, 1},
                  (int32_t[]){0, 3, 1, 7, 7});
    write_dataset(FILE_NAME, "/S/value/data", H5T_NATIVE_UINT32, DIMS(5, 1), NULL,
                  (uint32_t[]){1, 0, 1, 1, 1});
    INTEGERS("/S/value/nr", 4);
    INTEGERS("/S/value/nc", 2);
    expect_damage("/S", AXFOLD_BAD_INPUT, "its value/nz is missing");
    for (int64_t room = 3; room <= 5; room++) {
        INTEGERS("/S/value/nz", room);
        open_matrix("/S", "csc", 4, 2);
        EXPECT_MEMBER(IO_MAJOR, "int32", int32_t, 0, 2, 3);
        EXPECT_MEMBER(IO_MINOR, "int32", int32_t, 0, 3, 1);
        EXPECT_MEMBER(IO_DATA, "bool", uint8_t, 1, 0, 1);
        remove_link("/S/value/nz");
    }
    INTEGERS("/S/value/nz", 6);
    expect_damage("/S", AXFOLD_BAD_INPUT, "/S/value/ridx: it has 5 elements, but the matrix");

    write_octave_type("/E", "sparse complex matrix");
    INTEGERS("/E/value", 0, 3);
    write_attribute(FILE_NAME, "/E", "OCTAVE_EMPTY_MATRIX", H5T_NATIVE_UINT8, &(uint8_t){1});
    open_matrix("/E", "csc", 0, 3);
    EXPECT_MEMBER(IO_MAJOR, "int64", int64_t, 0, 0, 0, 0);
    expect_member(IO_DATA, "complex128", 0, NULL);
}

/* The user's own keys come first, and must not be taken for Binsparse's. */
static void set_descriptor(const char *format, const char *values, const char *more) {
    char text[512];
    snprintf(text, sizeof text,
             "{\"note\": {\"shape\": [9, 9], \"binsparse\": \"\\\"}\"},\n\t\"binsparse\":\t{"
             "\"version\": \"0.1\", \"format\": \"%s\", \"shape\": [ 4,4 ], %s"
             "\"data_types\": {\"indices_1\": \"uint8\", \"values\": \"%s\"}}}",
             format, more, values);
    set_text("/", "binsparse", text);
}

static void write_binsparse_indices(void) {
    VECTOR("/indices_0", H5T_NATIVE_UINT8, uint8_t, 0, 1, 3);
    VECTOR("/indices_1", H5T_NATIVE_UINT8, uint8_t, 0, 0, 2);
    VECTOR("/pointers_to_1", H5T_NATIVE_UINT8, uint8_t, 0, 1, 2, 2, 3);
}

static void binsparse_formats_and_values(void **state) {
    (void)state;
    write_binsparse_indices();
    const float parts[] = {1, 0, 2, -3, 4, 5};
    write_dataset(FILE_NAME, "/values", H5T_NATIVE_FLOAT, DIMS(6), (hsize_t[]){3}, parts);
    set_descriptor("CSC", "complex[float32]", "\"structure\": \"hermitian_upper\", ");
    open_matrix("/", "csc", 4, 4);
    assert_string_equal(matrix.form.structure, "hermitian_upper");
    EXPECT_MEMBER(IO_MAJOR, "uint8", uint8_t, 0, 1, 2, 2, 3);
    expect_member(IO_DATA, "complex64", 3, parts);

    remove_link("/values");
    REALS("/values", 1.5, -2);
    set_descriptor("COOC", "iso[complex[float64]]", "\"number_of_stored_values\": 3, ");
    open_matrix("/", "coo", 4, 4);
    assert_null(matrix.form.structure);
    EXPECT_MEMBER(IO_MAJOR, "uint8", uint8_t, 0, 0, 2);
    expect_member(IO_DATA, "complex128", 3, (double[]){1.5, -2, 1.5, -2, 1.5, -2});

    remove_link("/values");
    write_dataset(FILE_NAME, "/values", H5T_NATIVE_INT8, 0, NULL, NULL, &(int8_t){1});
    REALS("/fill_value", 0);
    set_descriptor("COO", "iso[bint8]", "\"fill\": true, ");
    open_matrix("/", "coo", 4, 4);
    EXPECT_MEMBER(IO_MAJOR, "uint8", uint8_t, 0, 1, 3);
    EXPECT_MEMBER(IO_DATA, "bool", uint8_t, 1, 1, 1);
}

static void binsparse_that_is_not_taken(void **state) {
    (void)state;
    static const struct {
        const char *format, *values, *more;
        axfold_status status;
        const char *text;
    } cases[] = {
        {"DCSR", "float64", "", AXFOLD_UNSUPPORTED, "format is DCSR"},
        {"DMATC", "float64", "", AXFOLD_UNSUPPORTED, "options shape and order"},
        {"CSR", "posit8", "", AXFOLD_UNSUPPORTED, "posit8"},
        {"CSR", "float64", "\"structure\": \"skew_symmetric_lower\", ", AXFOLD_UNSUPPORTED, "skew"},
        {"CSR", "float64", "\"fill\": true, ", AXFOLD_UNSUPPORTED, "fill_value is not 0"},
        {"CSR", "float64", "\"number_of_stored_values\": 2, ", AXFOLD_BAD_INPUT, "declares 2"},
        {"CSR", "float64", "\"number_of_stored_values\": -3, ", AXFOLD_BAD_INPUT, "no valid"},
        {"CSR", "iso[float64]", "", AXFOLD_BAD_INPUT, "m.h5:/values: it is declared iso"},
        {"CSR", "complex[float64]", "", AXFOLD_BAD_INPUT, "3 float64 elements are not pairs"},
        {"CSR", "float64", "\"cut\": [1, ", AXFOLD_BAD_INPUT, "not a JSON object"},
    };
    write_binsparse_indices();
    REALS("/values", 1, 2, 3);
    REALS("/fill_value", 0.5);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_descriptor(cases[i].format, cases[i].values, cases[i].more);
        expect_damage("/", cases[i].status, cases[i].text);
    }
    set_text("/", "binsparse", "{\"version\": \"1.0\"}");
    expect_damage("/", AXFOLD_UNSUPPORTED, "version 1.0");
    set_text("/", "binsparse", "{\"format\": \"CS\\");
    expect_damage("/", AXFOLD_BAD_INPUT, "not a JSON object");
}

static void *read_far_out(void *wrong) {
    for (int64_t i = 0; i < 200; i++) {
        double got[777];
        io_box box = {{((int64_t)1 << 32) - 5000 + 37 * i}, {COUNT_OF(got)}};
        *(bool *)wrong |= io_read(matrix.members[IO_DATA], &box, got, NULL) != AXFOLD_OK ||
                          got[0] != 7 || got[COUNT_OF(got) - 1] != 7;
    }
    return NULL;
}

static void threads_read_an_iso_value_beyond_2_to_the_32(void **state) {
    (void)state;
    INTEGERS("/pointers_to_1", 0, 0, 0, 0, (int64_t)1 << 33);
    write_dataset(FILE_NAME, "/indices_1", H5T_NATIVE_UINT8, DIMS((hsize_t)1 << 33),
                  (hsize_t[]){1 << 20}, NULL);
    REALS("/values", 7);
    set_descriptor("CSR", "iso[float64]", "\"number_of_stored_values\": 8589934592, ");
    open_matrix("/", "csr", 4, 4);
    pthread_t threads[3];
    bool wrong[3] = {false};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, read_far_out, &wrong[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_false(wrong[0] || wrong[1] || wrong[2]);
}

static void a_member_in_another_file_is_watched(void **state) {
    (void)state;
    write_members();
    INTEGERS("/X/shape", 3, 2);
    set_text("/X", "format", "csc");
    remove_link("/X/data");
    write_counting("values.h5", "/v", DIMS(3), H5P_DEFAULT);
    hid_t file = open_to_edit(FILE_NAME);
    H5Lcreate_external("values.h5", "/v", file, "/X/data", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    open_matrix("/X", "csc", 3, 2);
    char before[sizeof matrix.identity];
    memcpy(before, matrix.identity, sizeof before);
    overwrite("values.h5", file_size("values.h5"), "more", 4);
    expect_failure(io_verify(matrix.members[IO_DATA], &failure), AXFOLD_BAD_INPUT, "changed");
    open_matrix("/X", "csc", 3, 2);
    assert_string_not_equal(matrix.identity, before);
}

#define sparse_test(test) cmocka_unit_test_setup_teardown(test, set_up, close_and_tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        sparse_test(anndata_of_both_generations),
        sparse_test(tenx_is_by_columns),
        sparse_test(matlab_variables),
        sparse_test(octave_variables),
        sparse_test(binsparse_formats_and_values),
        sparse_test(binsparse_that_is_not_taken),
        sparse_test(threads_read_an_iso_value_beyond_2_to_the_32),
        sparse_test(a_member_in_another_file_is_watched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
