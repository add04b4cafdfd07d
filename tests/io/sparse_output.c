/* The stored forms of a sparse result, and the rules on replacing one. */
#include "tests/io/support.h"

/* [[0, 1], [2, 0], [0, 3]] by columns, unless a test changes it. */
typedef struct example {
    io_sparse_result sparse;
    memory_result memory[IO_MEMBERS];
} example;

static void set_member(example *e, int i, const char *dtype, int64_t count, const void *data) {
    e->sparse.members[i] = *in_memory(&e->memory[i], dtype, IO_ROW_MAJOR, 1, &count, data);
}

static void make_example(example *e) {
    static const uint8_t pointers[] = {0, 1, 3};
    static const int32_t rows[] = {1, 0, 2};
    static const double values[] = {2, 1, 3};
    e->sparse.form = (io_sparse_form){.format = "csc", .shape = {3, 2}};
    set_member(e, IO_MAJOR, "uint8", 3, pointers);
    set_member(e, IO_MINOR, "int32", 3, rows);
    set_member(e, IO_DATA, "float64", 3, values);
}

static void store(const char *file, const char *path, const example *e) {
    io_outputs *outputs = begin(false);
    expect_ok(io_write_sparse(outputs, OUTPUT(file, path, ), &e->sparse, &(io_recipe){.step = "s"},
                              &failure));
    expect_ok(io_commit(outputs, &failure));
}

static void expect_text(const char *file, const char *path, const char *name, const char *text) {
    assert_string_equal(read_text_attribute(file, path, name), text);
}

static void expect_read_back(const char *file, const char *path, const example *e) {
    const io_sparse_form *form = &e->sparse.form;
    io_sparse got;
    expect_ok(io_open_sparse(INPUT(file, path, ), &got, &failure));
    assert_string_equal(got.form.format, form->format);
    assert_string_equal(got.form.structure ? got.form.structure : "",
                        form->structure ? form->structure : "");
    assert_memory_equal(got.form.shape, form->shape, sizeof form->shape);
    assert_int_equal(got.form.base, form->base);
    for (int i = 0; i < IO_MEMBERS; i++) {
        assert_int_equal(io_describe(got.members[i])->array.shape[0],
                         e->sparse.members[i].array.shape[0]);
        io_close(got.members[i]);
    }
}

static void plain_csc_is_anndatas(void **state) {
    (void)state;
    example e;
    make_example(&e);
    store("o.h5", "/m", &e);
    expect_text("o.h5", "/m", "encoding-type", "csc_matrix");
    expect_text("o.h5", "/m", "encoding-version", "0.1.0");
    expect_text("o.h5", "/m", "format", "csc");
    expect_integers_attribute("o.h5", "/m", "shape", SHAPE(3, 2));
    expect_bytes(INPUT("o.h5", "/m/indptr", ), (int64_t[]){0, 1, 3}, 24);
    expect_bytes(INPUT("o.h5", "/m/indices", ), (int32_t[]){1, 0, 2}, 12);
    expect_bytes(INPUT("o.h5", "/m/data", ), (double[]){2, 1, 3}, 24);
    expect_read_back("o.h5", "/m", &e);

    set_member(&e, IO_DATA, "float16", 3, (uint16_t[]){0x4000, 0x0001, 0xfbff});
    store("o.h5", "/m", &e);
    expect_bytes(INPUT("o.h5", "/m/data", ), (float[]){2, 0x1p-24F, -65504}, 12);
}

static void what_scipy_would_misread_has_no_encoding(void **state) {
    (void)state;
    const io_sparse_form forms[] = {
        {"csc", NULL, {3, 2}, 1}, {"csr", "symmetric_upper", {2, 2}, 0}, {"coo", NULL, {4, 3}, 0}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        example e;
        make_example(&e);
        e.sparse.form = forms[i];
        store("o.h5", "/m", &e);
        assert_false(stored_attribute_exists("o.h5", "/m", "encoding-type"));
        expect_read_back("o.h5", "/m", &e);
        store("o.mat", "/m", &e);
        expect_text("o.mat", "/m", "MATLAB_class", "struct");
        expect_read_back("o.mat", "/m", &e);
    }
    expect_bytes(INPUT("o.h5", "/m/col", ), (int32_t[]){1, 0, 2}, 12);
    expect_refusal(INPUT("o.h5", "/m/indptr", ), AXFOLD_BAD_INPUT, "no such dataset");
    expect_bytes(INPUT("o.mat", "/m/shape", ), (double[]){4, 3}, 16);
    expect_text("o.mat", "/m/format", "MATLAB_class", "char");
    uint16_t letters[3];
    read_dataset("o.mat", "/m/format", H5T_NATIVE_UINT16, 3, letters);
    assert_memory_equal(letters, ((uint16_t[]){'c', 'o', 'o'}), sizeof letters);
}

static void sorted_csc_is_a_matlab_variable(void **state) {
    (void)state;
    example e;
    make_example(&e);
    store("o.mat", "/m", &e);
    expect_ok(save_number("o.mat", "/later", 1, false));
    expect_text("o.mat", "/m", "MATLAB_class", "double");
    assert_false(stored_attribute_exists("o.mat", "/m", "MATLAB_fields"));
    assert_false(stored_attribute_exists("o.mat", "/m/data", "MATLAB_class"));
    expect_dataspace("o.mat", "/m/jc", DIMS(3));
    expect_stored_type("o.mat", "/m/ir", H5Tcopy(H5T_NATIVE_UINT64));
    expect_bytes(INPUT("o.mat", "/m/ir", ), (uint64_t[]){1, 0, 2}, 24);
    expect_read_back("o.mat", "/m", &e);

    const int32_t unfit[][3] = {{1, 2, 0}, {1, 2, 2}, {1, 0, 3}, {-1, 0, 2}};
    for (size_t i = 0; i < COUNT_OF(unfit); i++) {
        set_member(&e, IO_MINOR, "int32", 3, unfit[i]);
        store("o.mat", "/m", &e);
        expect_text("o.mat", "/m", "MATLAB_class", "struct");
    }

    set_member(&e, IO_MAJOR, "int64", 3, (int64_t[]){0, 0, 0});
    set_member(&e, IO_MINOR, "int32", 0, NULL);
    set_member(&e, IO_DATA, "bool", 0, NULL);
    store("o.mat", "/m", &e);
    expect_text("o.mat", "/m", "MATLAB_class", "logical");
    expect_refusal(INPUT("o.mat", "/m/ir", ), AXFOLD_BAD_INPUT, "no such dataset");
    expect_read_back("o.mat", "/m", &e);
}

static axfold_status claim_beside(const char *input, const char *output, bool *up_to_date) {
    io_outputs *outputs = begin(true);
    expect_ok(io_protect(outputs, "o.h5", input, &failure));
    axfold_status status = io_claim(outputs, OUTPUT("o.h5", output, ), NULL,
                                    &(io_recipe){.step = "s"}, up_to_date, &failure);
    io_discard(outputs);
    return status;
}

static void a_matrix_that_is_read_is_never_touched(void **state) {
    (void)state;
    example e;
    make_example(&e);
    store("o.h5", "/m", &e);
    expect_ok(save_number("o.h5", "/one", 1, false));
    bool up_to_date = false;
    expect_ok(claim_beside("/one", "/m", &up_to_date));
    assert_true(up_to_date);
    expect_failure(claim_beside("/m", "/m", NULL), AXFOLD_NO_OUTPUT, "the run reads it");
    expect_failure(claim_beside("/m/indptr", "/m", NULL), AXFOLD_NO_OUTPUT, "the run reads it");
    expect_failure(claim_beside("/m", "/m/data", NULL), AXFOLD_NO_OUTPUT, "replaced whole");

    write_counting("o.h5", "/own/row", DIMS(1), H5P_DEFAULT);
    write_counting("o.h5", "/own/col", DIMS(1), H5P_DEFAULT);
    write_integers_attribute("o.h5", "/own", "shape", SHAPE(1, 1));
    hid_t file = open_to_edit("o.h5");
    H5Lcreate_soft("/one", file, "/own/data", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    expect_ok(claim_beside("/m", "/one", NULL));
    expect_failure(claim_beside("/own", "/one", NULL), AXFOLD_NO_OUTPUT, "the run reads it");
    expect_failure(claim_beside("/m", "/own/base", NULL), AXFOLD_NO_OUTPUT, "is a sparse matrix");
    expect_ok(claim_beside("/own", "/own/totals", NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(plain_csc_is_anndatas),
        io_test(what_scipy_would_misread_has_no_encoding),
        io_test(sorted_csc_is_a_matlab_variable),
        io_test(a_matrix_that_is_read_is_never_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
