/* Partial states in files, and merging them. */
#include "command/command.h"

#include <math.h>

/* The first column is lost by any sum that rounds a piece. */
static void write_table(void) {
    write_dataset("t.h5", "/x", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){4, 2}, NULL,
                  (double[]){1e300, 1, 1, 2, 1e-300, NAN, -1e300, 5});
    write_dataset("t.h5", "/square", H5T_NATIVE_INT, 2, (hsize_t[]){2, 2}, NULL,
                  (int[]){1, 2, 3, 4});
}

static void pieces_in_files_merge_in_any_order(void **state) {
    (void)state;
    write_table();
    expect_success("sum x=t.h5:/x x.slice=:3 axes=0 partial=true -o part1.h5:/s");
    expect_success("sum x=t.h5:/x x.slice=3: axes=0 partial=true -o part2.h5:/s");
    expect_success("sum x=[[-1.0,0]] axes=0 partial=true -o part10.h5:/s");
    expect_output("merge parts=part1.h5:/s parts=part2.h5:/s", "[1.0, nan]\n");
    expect_output("merge parts=part2.h5:/s,part1.h5:/s", "[1.0, nan]\n");
    expect_output("merge 'parts=[part2.h5:/s, part1.h5:/s]'", "[1.0, nan]\n");
    expect_output("merge parts=part*.h5:/s parts.glob=true", "[1e-300, nan]\n");

    expect_success("merge parts=part?.h5:/s parts.glob=true partial=true -o both.h5:/s");
    expect_output("merge parts=part10.h5:/s,both.h5:/s", "[1e-300, nan]\n");
    assert_contains(expect_success("merge parts=part2.h5:/s,./part2.h5:/s").err, "more than once");
}

static void a_stored_state_is_as_documented(void **state) {
    (void)state;
    expect_success("sum x=[[0,0,0],[1e300,1,2.7997908555096566e-301]] axes=1 dtype=float32 "
                   "partial=true -o p.h5:/s");
    double doubles[2];
    read_dataset("p.h5", "/s/high", H5T_NATIVE_DOUBLE, 2, doubles);
    assert_memory_equal(doubles, ((double[]){0, 1e300}), sizeof doubles);
    read_dataset("p.h5", "/s/low", H5T_NATIVE_DOUBLE, 2, doubles);
    assert_memory_equal(doubles, ((double[]){0, 1}), sizeof doubles);
    int64_t row[3];
    read_dataset("p.h5", "/s/rest", H5T_NATIVE_INT64, 3, row);
    assert_memory_equal(row, ((int64_t[]){1, 3, -1000}), sizeof row);
    assert_string_equal(read_text_attribute("p.h5", "/s", "operation"), "sum");
    assert_string_equal(read_text_attribute("p.h5", "/s", "dtype"), "float32");
}

/* Version 1 as its definition has it, written without the product. It must always open. */
static void write_version_1(const char *file, int64_t version) {
    write_dataset(file, "/s/high", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}, NULL, (double[]){6, 0});
    write_dataset(file, "/s/low", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}, NULL, (double[]){0, 0});
    write_dataset(file, "/s/rest", H5T_NATIVE_INT64, 2, (hsize_t[]){1, 3}, NULL,
                  (int64_t[]){1, 1, 1024});
    write_dataset(file, "/s/skipped", H5T_NATIVE_INT64, 1, (hsize_t[]){2}, NULL, (int64_t[]){1, 0});
    static const char *const names[] = {"partial_version", "rank",   "kept_axes", "terms",
                                        "skip_nan",        "conj_b", "real"};
    const int64_t values[] = {version, 1, 1, 4, 1, 0, 0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_integers_attribute(file, "/s", names[i], 1, &values[i]);
    }
    write_text_attribute(file, "/s", "operation", "mean");
    write_text_attribute(file, "/s", "dtype", "float64");
}

static void version_1_opens_and_a_later_one_is_refused(void **state) {
    (void)state;
    write_version_1("one.h5", 1);
    outcome got = expect_success("merge parts=one.h5:/s");
    assert_string_equal(got.out, "[2.0, 4.49423283715579e+307]\n");
    assert_contains(got.err, "skipped 1 element");
    write_version_1("bad.h5", 1);
    hid_t file = H5Fopen("bad.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    H5Ldelete(file, "/s/rest", H5P_DEFAULT);
    H5Fclose(file);
    write_dataset("bad.h5", "/s/rest", H5T_NATIVE_INT64, 2, (hsize_t[]){2, 3}, NULL,
                  (int64_t[]){1, 1, 0, 0, 1, 0});
    expect_failure("merge parts=bad.h5:/s", 3, "out of order");
    write_version_1("two.h5", 2);
    expect_failure("merge parts=one.h5:/s,two.h5:/s", 3,
                   "two.h5:/s is a partial state of version 2");
}

static void a_state_in_a_matlab_file_keeps_its_rank(void **state) {
    (void)state;
    expect_success("sum x=[1,2] partial=true -o p.mat:/number");
    expect_success("mean x=[[1,2],[3,nan]] axes=0 skip_nan=true partial=true -o p.mat:/vector");
    expect_success("sum x=[[1j],[2]] axes=1 keepdims=true partial=true -o p.mat:/column");
    expect_output("merge parts=p.mat:/number", "3\n");
    expect_output("merge parts=p.mat:/vector --quiet", "[2.0, 2.0]\n");
    expect_output("merge parts=p.mat:/column", "[[0.0+1.0j],\n [2.0+0.0j]]\n");
}

static void states_that_do_not_belong_together_are_refused(void **state) {
    (void)state;
    write_table();
    static const char *const others[][2] = {
        {"mean x=t.h5:/square axes=0", "its operation is mean, not sum"},
        {"sum x=t.h5:/square axes=0 dtype=int8", "its result is int8 [2], not int64 [2]"},
        {"sum x=[[1,2,3]] axes=0", "its result is int64 [3], not int64 [2]"},
        {"sum x=t.h5:/square axes=0 keepdims=true", "its result is int64 [1, 2]"},
        {"sum x=t.h5:/square axes=1", "is [-2], not [-1]"},
        {"sum x=t.h5:/square axes=0 skip_nan=true", "its skip_nan is true, not false"}};
    expect_success("sum x=t.h5:/square axes=0 partial=true -o a.h5:/s");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        char words[256];
        (void)snprintf(words, sizeof words, "%s partial=true -o b.h5:/s", others[i][0]);
        expect_success(words);
        expect_failure("merge parts=a.h5:/s,b.h5:/s -o out.h5:/m", 3, others[i][1]);
        expect_failure("merge parts=a.h5:/s,b.h5:/s", 3, "b.h5:/s does not belong with a.h5:/s");
    }
    /* Each of these has the sums of other rows. */
    expect_success("sum x=t.h5:/x x.slice=:2 axes=1 partial=true -o a.h5:/s");
    expect_success("sum x=t.h5:/x x.slice=2: axes=1 partial=true -o b.h5:/s");
    expect_failure("merge parts=a.h5:/s,b.h5:/s", 3,
                   "slice of the kept axes is 2::1, not from their start");
    expect_success("sum x=t.h5:/x x.slice=1::-1 axes=1 partial=true -o b.h5:/s");
    expect_failure("merge parts=a.h5:/s,b.h5:/s", 3, "slice of the kept axes is 1::-1");
    expect_success("dot a=t.h5:/square b=t.h5:/x b.slice=:2 axes=1 partial=true -o c.h5:/s");
    expect_success("dot a=t.h5:/square b=t.h5:/x b.slice=2: axes=1 partial=true -o c.h5:/t");
    expect_failure("merge parts=c.h5:/s,c.h5:/t", 3, "slice of the kept axes is 0::1;2::1");

    expect_failure("merge parts=t.h5:/x", 3, "t.h5:/x is not a partial state");
    expect_failure("merge parts=[1,2]", 3, "parts[0] is not a partial state");
    expect_failure("merge parts=none*.h5:/s parts.glob=true", 3, "no file matches none*.h5");
    expect_failure("merge parts=?.h5:/s parts.glob=true", 3, "b.h5:/s");
    expect_failure("merge parts=a.h5:/s parts.slice=0:1", 2, "slice");
    expect_failure("merge parts=a.h5:/s -o a.h5:/s", 5, "a.h5:/s");
}

static void states_that_differ_only_in_their_data_merge(void **state) {
    (void)state;
    expect_success("dot a=[1j] b=[2j] conj_b=true partial=true -o p.h5:/complex");
    expect_success("dot a=[1j] b=[3.0] conj_b=true partial=true -o p.h5:/real");
    outcome got = expect_success("merge parts=p.h5:/complex,p.h5:/real");
    assert_string_equal(got.out, "2.0+3.0j\n");
    assert_string_equal(got.err, "");

    expect_success("sum x=[[1,2],[3,4]] x.slice=:,:2 axes=0 partial=true -o q.h5:/whole");
    expect_success("sum x=[[1,2,3]] x.slice=:,:2 axes=0 partial=true -o q.h5:/cut output.chunks=1");
    expect_output("merge parts=q.h5:/whole,q.h5:/cut", "[5, 8]\n");
    expect_failure("sum x=[[1,2]] axes=0 partial=true -o r.h5:/s output.chunks=1,1", 2,
                   "r.h5:/s: ");
}

/* Each output takes two rows, so that they are several times the budget. */
static void rows_beyond_the_budget_stay_within_it(void **state) {
    (void)state;
    enum { SIDE = 700, OUTPUTS = SIDE * SIDE };
    double *x = malloc(4 * sizeof *x * OUTPUTS);
    require(x);
    for (int64_t i = 0; i < OUTPUTS; i++) {
        memcpy(x + 4 * i, (double[]){1e200, 1e100, (double)i + 1, 1e-100}, 4 * sizeof *x);
    }
    write_dataset("x.h5", "/x", H5T_NATIVE_DOUBLE, 3, (hsize_t[]){SIDE, SIDE, 4}, NULL, x);
    write_text_attribute("x.h5", "/x", "storage_order", "column_major");
    for (int64_t i = 0; i < OUTPUTS; i++) {
        memcpy(x + 2 * i, (double[]){-1e200, -1e100}, 2 * sizeof *x);
    }
    write_dataset("x.h5", "/y", H5T_NATIVE_DOUBLE, 3, (hsize_t[]){SIDE, SIDE, 2}, NULL, x);
    write_text_attribute("x.h5", "/y", "storage_order", "column_major");
    free(x);
    long idle =
        expect_success("sum x=x.h5:/y axes=0 partial=true -o y.h5:/s --memory 4MiB").peak_kib;
    long peak =
        expect_success("sum x=x.h5:/x axes=0 partial=true -o p.h5:/s --memory 4MiB").peak_kib;
    assert_true(SANITIZED || peak < idle + (10 << 10));

    expect_success("merge parts=p.h5:/s,y.h5:/s -o m.h5:/m --memory 16MiB");
    x = malloc(sizeof *x * OUTPUTS);
    require(x);
    read_dataset("m.h5", "/m", H5T_NATIVE_DOUBLE, OUTPUTS, x);
    for (int i = 0; i < OUTPUTS; i++) {
        require(x[i] == i + 1);
    }
    free(x);
}

static void only_the_merged_integer_can_overflow(void **state) {
    (void)state;
    expect_success("sum x=[9223372036854775807,9223372036854775807] partial=true -o p.h5:/up");
    expect_success("sum x=[-9223372036854775807,-1] partial=true -o p.h5:/down");
    expect_output("merge parts=p.h5:/up,p.h5:/down", "9223372036854775806\n");
    expect_failure("merge parts=p.h5:/up", 3, "does not fit int64");
}

static void a_merge_is_redone_when_its_parts_change(void **state) {
    (void)state;
    const char *merge = "merge parts=p*.h5:/s parts.glob=true -o m.h5:/m";
    int64_t total = 0;
    expect_success("sum x=[1,2] partial=true -o p1.h5:/s");
    expect_success(merge);
    assert_contains(expect_success(merge).err, "up to date");
    expect_success("sum x=[10] partial=true -o p2.h5:/s");
    expect_success(merge);
    read_dataset("m.h5", "/m", H5T_NATIVE_INT64, 1, &total);
    assert_int_equal(total, 13);
    expect_success("sum x=[100] partial=true -o p1.h5:/s");
    expect_success(merge);
    read_dataset("m.h5", "/m", H5T_NATIVE_INT64, 1, &total);
    assert_int_equal(total, 110);
}

static void steps_pass_states_in_memory(void **state) {
    (void)state;
    write_table();
    write_text_file("flow.yaml",
                    "version: 1\nsteps:\n"
                    "  - {name: a, op: mean, x: [[1.5, 2]], axes: 0, partial: true}\n"
                    "  - {name: b, op: mean, x: 't.h5:/square', axes: 0, partial: true}\n"
                    "  - {op: merge, parts: [b, a, a]}\n");
    assert_contains(expect_success("check flow.yaml").out, "partial mean, float64 [2]");
    expect_output("run flow.yaml", "[1.75, 2.5]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(pieces_in_files_merge_in_any_order),
        scratch_test(a_stored_state_is_as_documented),
        scratch_test(version_1_opens_and_a_later_one_is_refused),
        scratch_test(a_state_in_a_matlab_file_keeps_its_rank),
        scratch_test(states_that_do_not_belong_together_are_refused),
        scratch_test(states_that_differ_only_in_their_data_merge),
        scratch_test(rows_beyond_the_budget_stay_within_it),
        scratch_test(only_the_merged_integer_can_overflow),
        scratch_test(a_merge_is_redone_when_its_parts_change),
        scratch_test(steps_pass_states_in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
