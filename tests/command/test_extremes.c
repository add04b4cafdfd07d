/* min, max, argmin and argmax, through the command. */
#include "command/command.h"

static void literals_give_the_reference_values(void **state) {
    (void)state;
    expect_output("argmax x=[[1,7],[7,2]]", "1\n");
    expect_output("max x=[[1,7],[7,2]] axes=0", "[7, 7]\n");
    expect_output("argmin x=[[1,7],[7,2]] axes=-1 keepdims=true", "[[0],\n [1]]\n");
    expect_output("min x=[0.0,-0.0]", "-0.0\n");
    expect_output("max x=[1,nan,4]", "nan\n");
    expect_output("argmin x=[1,nan,0,nan]", "1\n");
    outcome got = expect_success("argmax x=[1,nan,4,nan] skip_nan=true");
    assert_string_equal(got.out, "2\n");
    assert_string_equal(got.err, "axfold: argmax skipped 2 elements\n");
}

static void an_index_is_logical_in_either_order_and_in_a_slice(void **state) {
    (void)state;
    write_dataset("in.h5", "/v", H5T_NATIVE_INT, 1, (hsize_t[]){6}, NULL,
                  (int[]){0, 9, 0, 0, 9, 0});
    expect_output("argmax x=in.h5:/v x.shape=2,3 x.order=row_major", "1\n");
    /* [[0, 0, 9], [9, 0, 0]] */
    expect_output("argmax x=in.h5:/v x.shape=2,3 x.order=column_major", "2\n");
    expect_output("argmax x=in.h5:/v x.slice=2:", "2\n");
}

static void a_file_beyond_the_budget_keeps_its_first_tie(void **state) {
    (void)state;
    enum { ROWS = 700, COLUMNS = 3000 };
    float *data = calloc((size_t)ROWS * COLUMNS, sizeof *data);
    require(data);
    data[5 * COLUMNS + 2900] = data[690 * COLUMNS + 3] = -1;
    write_dataset("in.h5", "/a", H5T_NATIVE_FLOAT, 2, (hsize_t[]){ROWS, COLUMNS},
                  (hsize_t[]){50, 200}, data);
    free(data);
    expect_output("argmin x=in.h5:/a --memory 1MiB", "17900\n");
    expect_output("argmin x=in.h5:/a x.order=column_major --memory 1MiB", "2790\n");

    expect_success("argmin x=in.h5:/a axes=1 --memory 1MiB -o out.h5:/where");
    int64_t where[ROWS];
    read_dataset("out.h5", "/where", H5T_NATIVE_INT64, ROWS, where);
    for (int i = 0; i < ROWS; i++) {
        assert_int_equal(where[i], i == 5 ? 2900 : i == 690 ? 3 : 0);
    }
}

static void a_check_knows_the_result_of_an_earlier_step(void **state) {
    (void)state;
    write_counts();
    write_text_file("flow.yaml", "version: 1\n"
                                 "steps:\n"
                                 "  - {name: scores, op: sum, x: 'counts.h5:/cube', axes: 2}\n"
                                 "  - {op: argmax, x: scores, axes: 0}\n");
    assert_contains(expect_success("check flow.yaml").out, "int64 [3]");
    expect_output("run flow.yaml", "[1, 1, 1]\n");
}

static void what_has_no_extreme_leaves_no_output(void **state) {
    (void)state;
    write_dataset("in.h5", "/none", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){0, 3}, NULL, NULL);
    expect_failure("max x=in.h5:/none axes=0 -o out.h5:/m", 3,
                   "in.h5:/none is float64 [0, 3]: axis 0 is empty");
    expect_output("max x=in.h5:/none axes=1", "[]\n");
    expect_failure("argmin x=[[1,2],[nan,nan]] axes=1 skip_nan=true -o out.h5:/m", 3,
                   "the argmin at index [1] has only NaN");
    expect_failure("min x=[1+2j] -o out.h5:/m", 3, "complex numbers have no order");
    expect_success("dense_to_sparse x=[[1,0],[0,2]] -o sparse.h5:/s");
    expect_failure("max x=sparse.h5:/s -o out.h5:/m", 3, "is a sparse matrix");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(literals_give_the_reference_values),
        scratch_test(an_index_is_logical_in_either_order_and_in_a_slice),
        scratch_test(a_file_beyond_the_budget_keeps_its_first_tie),
        scratch_test(a_check_knows_the_result_of_an_earlier_step),
        scratch_test(what_has_no_extreme_leaves_no_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
