/* Sparse matrices through the command: read, printed, described, written and passed on. */
#include "command/command.h"

#define PRINTED                                                                                    \
    "data = [1.5, 3.0, 2.0]\nindices = [1, 0, 2]\nindptr = [0, 1, 3]\nshape = [2, 3]\n"            \
    "format = csr\nbase = 0\n"

/* [[0, 1.5, 0], [3, 0, 2]], with its second row out of order. */
static void write_matrix(const char *file, int32_t base) {
    const hsize_t three = 3;
    write_dataset(file, "/X/data", H5T_NATIVE_DOUBLE, 1, &three, NULL, (double[]){1.5, 2, 3});
    write_dataset(file, "/X/indices", H5T_NATIVE_INT32, 1, &three, NULL,
                  (int32_t[]){1 + base, 2 + base, base});
    write_dataset(file, "/X/indptr", H5T_NATIVE_INT32, 1, &three, NULL,
                  (int32_t[]){base, 1 + base, 3 + base});
    write_text_attribute(file, "/X", "encoding-type", "csr_matrix");
    write_integers_attribute(file, "/X", "shape", 2, (int64_t[]){2, 3});
}

static void a_result_prints_as_text_and_json(void **state) {
    (void)state;
    write_matrix("m.h5", 0);
    expect_output("sparse_convert x=m.h5:/X", PRINTED);
    const char *out = expect_success("sparse_convert x=m.h5:/X format=coo base=1 --json").out;
    assert_contains(out, "\"result\": {\"kind\": \"sparse\", \"format\": \"coo\", \"dtype\": "
                         "\"float64\", \"shape\": [2, 3], \"base\": 1, \"structure\": null, "
                         "\"entries\": 3, \"bounded\": false, \"producer\": null, \"members\": "
                         "{\"data\": {\"kind\": \"array\", ");
    assert_contains(out, "\"data\": [1, 2, 2]}, \"col\": {");
}

static void options_and_kinds_are_checked(void **state) {
    (void)state;
    write_matrix("m.h5", 1);
    expect_output("sparse_convert x=m.h5:/X x.base=1", PRINTED);
    expect_failure("sparse_convert x=m.h5:/X", 3, "m.h5:/X/ind");
    expect_failure("sparse_convert x=m.h5:/X x.base=2", 2, "x.base must be 0 or 1");
    expect_failure("sparse_convert x=m.h5:/X x.order=F", 2, "takes no option 'order'");
    expect_failure("sparse_convert x=m.h5:/X x.shape=3,2", 2, "takes no option 'shape'");
    expect_failure("sparse_convert x=m.h5:/X/data", 3, "m.h5:/X/data is a dense array");
    expect_failure("sparse_convert x=m.h5:/Y", 3, "no such dataset; the file has /X\n");
    expect_failure("spmv matrix=m.h5:/X x=m.h5:/X", 3, "sparse_to_dense");
    expect_failure("sparse_convert x=m.h5:/X -o o.h5:/m output.chunks=2,2", 2, "one extent");
}

static void every_form_reads_back(void **state) {
    (void)state;
    static const char *const forms[] = {"format=csr", "format=csc output.compression=gzip",
                                        "format=csc base=1", "format=coo base=1 output.chunks=2"};
    write_matrix("m.h5", 0);
    for (size_t i = 0; i < 2 * COUNT_OF(forms); i++) {
        const char *output = i % 2 ? "o.mat:/m" : "o.h5:/m";
        char words[128];
        snprintf(words, sizeof words, "sparse_convert x=m.h5:/X %s -o %s", forms[i / 2], output);
        assert_contains(expect_success(words).err, "wrote");
        assert_contains(expect_success(words).err, "is up to date");
        snprintf(words, sizeof words, "sparse_convert x=%s", output);
        expect_output(words, PRINTED);
    }
    expect_success("sparse_convert x=m.h5:/X -o o.h5:/m");
    write_text_attribute("m.h5", "/X/data", "note", "changed");
    assert_contains(expect_success("sparse_convert x=m.h5:/X -o o.h5:/m").err, "wrote");
    expect_failure("sparse_convert x=o.h5:/m -o o.h5:/m", 5, "the run reads it");
}

static void later_steps_take_the_matrix_and_its_members(void **state) {
    (void)state;
    write_matrix("m.h5", 0);
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: h, op: sparse_convert, x: 'm.h5:/X', format: csc}\n"
                                 "- {name: y, op: spmv, matrix: h, x: [1.0, 10, 100]}\n"
                                 "- {name: p, op: sum, x: h.indptr}\n");
    expect_output("run flow.yaml", "y = [15.0, 203.0]\np = 6\n");
    const char *out = expect_success("check flow.yaml").out;
    assert_contains(out, "m.h5:/X, csr float64 [2, 3], 3 entries, written by AnnData\n");
    assert_contains(out, "  matrix   h, csc float64 [2, 3], <=3 entries\n");
    assert_contains(out, "h.indptr, int64 [4]");
    assert_contains(expect_success("check flow.yaml --json").out,
                    "\"entries\": 3, \"bounded\": true");

    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: h, op: sparse_convert, x: 'm.h5:/X'}\n"
                                 "- {op: spmv, matrix: h, x: h}\n");
    expect_failure("check flow.yaml", 3, "x is a sparse matrix, where a dense array is needed");
}

static void show_lists_a_matrix_once(void **state) {
    (void)state;
    write_matrix("m.h5", 0);
    expect_output("show m.h5",
                  "/X  csr float64 [2, 3], 3 entries  contiguous  written by AnnData\n");
    assert_contains(expect_success("show m.h5:/X/indptr").out, "/X/indptr  int32 [3]");
    assert_contains(expect_success("show m.h5 --json").out, "\"producer\": \"AnnData\"");
    write_integers_attribute("m.h5", "/X", "h5sparse_shape", 2, (int64_t[]){5, 3});
    expect_output("show m.h5", "/X  cannot be read: m.h5:/X/indptr has 3 elements, but a matrix "
                               "of 5 rows needs 6 pointers\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_result_prints_as_text_and_json),
        scratch_test(options_and_kinds_are_checked),
        scratch_test(every_form_reads_back),
        scratch_test(later_steps_take_the_matrix_and_its_members),
        scratch_test(show_lists_a_matrix_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
