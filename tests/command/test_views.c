/* The input options `slice` and `glob`, as people type them. */
#include "command/command.h"

#include <mpfr.h>
#include <sys/stat.h>

static void slices_on_the_command_line(void **state) {
    (void)state;
    write_counts();
    expect_output("sum x=counts.h5:/cube x.slice=1,:2,::-3", "62.0\n");
    expect_output("sum x=counts.h5:/cube x.slice=[...,-1]", "78.0\n");
    expect_output("sum x=counts.h5:/cube x.slice=5:", "0.0\n");
    expect_output("sum x=counts.h5:/flat x.shape=2,12 x.order=column_major x.slice=1,:3", "9.0\n");
    expect_output("sum x=[1,2,4,8] x.slice=1::2", "10\n");
    expect_failure("sum x=counts.h5:/cube x.slice=2", 2, "index 2 is out of range: axis 0 has 2");
    expect_failure("sum x=counts.h5:/flat x.slice=1,2", 2, "more ranges than the 1 axis of x");
    expect_failure("sum x=counts.h5:/flat x.slice=1-2", 2, "takes ranges such as");
}

static void slices_in_a_workflow(void **state) {
    (void)state;
    write_counts();
    write_text_file("flow.yaml", "vars: {from: 1}\n"
                                 "steps:\n"
                                 "  - name: rows\n"
                                 "    op: sum\n"
                                 "    x:\n"
                                 "      file: counts.h5\n"
                                 "      dataset: /cube\n"
                                 "      slice: 0:100,:,::2\n"
                                 "    axes: 2\n"
                                 "  - name: last\n"
                                 "    op: scan\n"
                                 "    x: {value: rows, slice: [-1, '::-1']}\n"
                                 "    axis: 0\n"
                                 "  - op: sum\n"
                                 "    x: last\n"
                                 "    x.slice: ${from}:3\n");
    /* rows ends in 26 34 42, and last is 42 76 102. */
    expect_output("run flow.yaml", "178.0\n");
    expect_output("run flow.yaml --set from=-1", "102.0\n");
    const char *plan = expect_success("check flow.yaml").out;
    assert_contains(plan, "counts.h5:/cube, float64 [2, 3, 2]");
    assert_contains(plan, "rows, float64 [3]");
    assert_contains(plan, "last, float64 [2]");
}

static void another_plugin_gets_what_the_options_leave(void **state) {
    (void)state;
    write_counts();
    expect_output("same x=counts.h5:/cube x.slice=1,::-2,0" WITH_GUEST, "[20.0, 12.0]\n");
    expect_output("same x=c*.h5:/flat x.glob=true x.slice=:,5:7" WITH_GUEST, "[[5.0, 6.0]]\n");
    expect_output("same x=[1,2,3] x.slice=::2" WITH_GUEST, "[1, 3]\n");
}

enum { ROWS = 3, COLUMNS = 4, RUNS = 12 };

static float element(int run, int row, int column) {
    return (float)(run % 2 ? 1e7 : 0.1) / (float)(1 + run + 5 * row) + (float)column;
}

/* Odd runs are column-major, and every third is chunked. */
static void write_run(int run) {
    char file[32];
    float data[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        data[i] =
            run % 2 ? element(run, i % ROWS, i / ROWS) : element(run, i / COLUMNS, i % COLUMNS);
    }
    (void)snprintf(file, sizeof file, "runs/run%d.h5", run);
    write_dataset(file, "/A", H5T_NATIVE_FLOAT, 2,
                  run % 2 ? (hsize_t[]){COLUMNS, ROWS} : (hsize_t[]){ROWS, COLUMNS},
                  run % 3 ? NULL : (hsize_t[]){2, 2}, data);
    write_text_attribute(file, "/A", "storage_order", run % 2 ? "column_major" : "row_major");
}

static void write_runs(void) {
    require(mkdir("runs", 0777) == 0);
    for (int run = 0; run < RUNS; run++) {
        write_run(run);
    }
}

static void expect_average(int first, int stop) {
    float average[ROWS * COLUMNS];
    read_dataset("average.h5", "/average", H5T_NATIVE_FLOAT, (int64_t)COUNT_OF(average), average);
    mpfr_t total;
    mpfr_init2(total, 400);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        mpfr_set_zero(total, 1);
        for (int run = first; run < stop; run++) {
            mpfr_add_d(total, total, element(run, i / COLUMNS, i % COLUMNS), MPFR_RNDN);
        }
        mpfr_div_si(total, total, stop - first, MPFR_RNDN);
        assert_true(average[i] == mpfr_get_flt(total, MPFR_RNDN));
    }
    mpfr_clear(total);
}

#define EXAMPLE " '" SOURCE_FOLDER "/workflows/examples/average_runs.yaml'"

static void the_example_averages_a_run_of_files(void **state) {
    (void)state;
    write_runs();
    assert_contains(expect_success("check" EXAMPLE).out, "runs/*.h5:/A, float32 [12, 3, 4]");
    assert_contains(expect_success("run" EXAMPLE).err, "wrote");
    expect_average(0, RUNS);
    assert_contains(expect_success("run" EXAMPLE).err, "is up to date");
    write_run(RUNS);
    assert_contains(expect_success("run" EXAMPLE).err, "wrote");
    expect_average(0, RUNS + 1);
    expect_success("run" EXAMPLE " --set frames=10:");
    expect_average(10, RUNS + 1);
}

static void patterns_that_are_wrong(void **state) {
    (void)state;
    write_runs();
    expect_failure("sum x=runs/*.h5:/A", 3, "runs/*.h5:/A: cannot open the file");
    expect_failure("sum x=runs/*.h5:/A", 3, "a pattern only with the option glob");
    expect_failure("sum x=**/*.h5:/A x.glob=true", 2, "** does not span folders");
    expect_failure("sum x=runs/**:/A x.glob=true", 2, "** does not span folders");
    expect_success("sum x=runs/run**.h5:/A x.glob=true");
    expect_failure("sum x=runs/*.nc:/A x.glob=true", 3, "no file matches runs/*.nc");
    expect_failure("sum x=[1,2] x.glob=true", 2, "x is not in a file");
    expect_failure("sum x=runs/*.h5:/A x.glob=true -o runs/run7.h5:/A --force", 5, "run7.h5");
    expect_success("dense_to_sparse x=runs/run0.h5:/A -o sparse1.h5:/m");
    expect_failure("sum x=sparse*.h5:/m x.glob=true", 2, "glob stacks only dense arrays");
    expect_failure("spmv matrix=sparse*.h5:/m matrix.glob=true x=[1,2,3,4]", 2,
                   "glob stacks only dense arrays");
    expect_failure("sum x=sparse1.h5:/m x.glob=true", 2, "glob");

    write_text_file("flow.yaml", "steps:\n"
                                 "  - {op: sum, x: 1, output: ./runs/run99.h5:/A}\n"
                                 "  - {op: sum, x: {glob: r*/*9.h5:/A}}\n");
    expect_failure("run flow.yaml", 2, "runs/run99.h5:/A is written by the step on line 2");

    write_dataset("runs/run20.h5", "/A", H5T_NATIVE_FLOAT, 2, (hsize_t[]){COLUMNS, ROWS}, NULL,
                  NULL);
    expect_failure("check" EXAMPLE, 3,
                   "runs/run20.h5:/A: it is float32 [4, 3], but in runs/run0.h5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(slices_on_the_command_line),
        scratch_test(slices_in_a_workflow),
        scratch_test(another_plugin_gets_what_the_options_leave),
        scratch_test(the_example_averages_a_run_of_files),
        scratch_test(patterns_that_are_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
