/* The commands that only tell: check, ops, show, devices, --help and --version. */
#include "command/command.h"

#include <sys/stat.h>

static void help_and_version(void **state) {
    (void)state;
    expect_output("--version", "axfold " AXFOLD_VERSION "\n");
    expect_output("--version --json", "{\"version\": \"" AXFOLD_VERSION "\"}\n");
    assert_contains(expect_success("--help").out, "Examples:\n  axfold sum ");
    assert_contains(expect_success("help").out, "Usage:");
    assert_contains(expect_success("help sum").out, "Parameters:");
    assert_contains(expect_success("run -h").out, "Exit codes:");
    assert_contains(expect_success("mean --help").out, "  skip_nan (true or false");
}

static void operations_describe_themselves(void **state) {
    (void)state;
    const char *line = strstr(expect_success("ops" WITH_GUEST).out, "\nsame  ");
    require(line);
    line += strlen("\nsame");
    assert_ptr_equal(strstr(line, "The array itself.\n"), line + strspn(line, " "));
    expect_output(
        "ops halves" WITH_GUEST,
        "halves: Both halves | and a count.\n\n"
        "Reproducible: the same bits on every backend, thread count and memory budget.\n\n"
        "Inputs:\n  x (array; required)\n      Any shape.\n\n"
        "Results:\n  first (array)\n  second (array)\n  count (integer)\n");
    assert_contains(expect_success("ops sum").out, "Exact");
    assert_contains(expect_success("ops --markdown" WITH_GUEST).out,
                    "| [`halves`](#halves) | Both halves \\| and a count. |\n");
    assert_contains(
        expect_success("ops echo --json" WITH_GUEST).out,
        "{\"name\": \"format\", \"type\": \"choice\", \"required\": false, \"default\": "
        "\"csr\", \"choices\": [\"csr\", \"csc\", \"coo\"], \"help\": null}");
}

static void the_page_of_operations_is_current(void **state) {
    (void)state;
    if (strcmp(expect_success("ops --markdown").out,
               read_text_file(SOURCE_FOLDER "/docs/operations.md")) != 0) {
        fail_msg("run: build/bin/axfold ops --markdown > docs/operations.md");
    }
}

static void show_lists_logical_shapes(void **state) {
    (void)state;
    write_counts();
    write_dataset("counts.h5", "/g/f\033", H5T_NATIVE_FLOAT, 2, (hsize_t[]){6, 4},
                  (hsize_t[]){3, 2}, NULL);
    write_text_attribute("counts.h5", "/g/f\033", "storage_order", "column_major");
    write_dataset("counts.h5", "/text", H5T_C_S1, 0, NULL, NULL, "a");
    const char *out = expect_success("show counts.h5").out;
    assert_contains(out, "/cube     float64 [2, 3, 4]  contiguous      row_major (");
    assert_contains(out, "/g/f\\x1b  float32 [4, 6]     chunked [2, 3]  column_major (");
    assert_contains(out, "/text     cannot be read: ");

    out = expect_success("show counts.h5:/g --json").out;
    assert_contains(out, "{\"file\": \"counts.h5\", \"datasets\": [{\"dataset\": \"/g/f\\u001b\", "
                         "\"value\": {\"kind\": \"array\", \"dtype\": \"float32\", \"shape\": "
                         "[4, 6], \"order\": \"column_major\", ");
    assert_contains(out, "\"layout\": \"chunked\", \"chunks\": [2, 3]}, \"problem\": null}]}\n");
}

static void devices_names_every_backend(void **state) {
    (void)state;
    const char *out = expect_success("devices").out;
    assert_contains(out, "cpu     available  ");
    assert_contains(out, "cuda    missing    ");
    assert_contains(out, "openmp  ");
    assert_contains(expect_success("devices --json").out,
                    "{\"name\": \"cpu\", \"available\": true, \"on_device\": false, \"detail\": ");
}

/* Reading these 8 TiB would never end. */
static void check_plans_without_reading(void **state) {
    (void)state;
    write_dataset("huge.h5", "/A", H5T_NATIVE_DOUBLE, 3, (hsize_t[]){1 << 20, 1 << 16, 16},
                  (hsize_t[]){256, 256, 16}, NULL);
    write_text_attribute("huge.h5", "/A", "storage_order", "column_major");
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: a, op: sum, x: 'huge.h5:/A', axes: [1, 2]}\n"
                                 "- {op: mean, x: a, output: 'out.h5:/m'}\n");
    const char *out = expect_success("check flow.yaml --backend cpu").out;
    assert_contains(out,
                    "a: sum\n  x        huge.h5:/A, float64 [16, 65536, 1048576], column_major (");
    assert_contains(out, "storage_order");
    assert_contains(out, "\n  result   float64 [16]");
    assert_contains(out, "\n  backend  cpu (");
    assert_contains(out, "\n  memory   at most ");
    assert_contains(out, "step 2: mean\n  x        a, float64 [16]");
    assert_contains(out, "\n  output   out.h5:/m\n");

    out = expect_success("check flow.yaml --json").out;
    assert_contains(out,
                    "\"inputs\": [{\"name\": \"x\", \"file\": \"huge.h5\", \"dataset\": \"/A\", "
                    "\"value\": {\"kind\": \"array\", \"dtype\": \"float64\", \"shape\": "
                    "[16, 65536, 1048576], ");
    assert_contains(out, "{\"name\": \"x\", \"step\": \"a\", \"member\": null, ");
    assert_int_equal(count_entries("."), 2);
}

static void the_plugin_is_found_from_the_executable(void **state) {
    (void)state;
    assert_int_equal(mkdir("bin", 0700), 0);
    assert_int_equal(run_program("/bin/cp", "'" AXFOLD_PROGRAM "' bin").code, 0);
    outcome got = run_program("bin/axfold", "sum x=[1,2]");
    assert_int_equal(got.code, 4);
    assert_contains(got.err, "lib/libaxfold.so");

    assert_int_equal(mkdir("lib", 0700), 0);
    assert_int_equal(run_program("/bin/cp", "'" BUILD_FOLDER "/lib/libaxfold.so' lib").code, 0);
    assert_string_equal(run_program("bin/axfold", "sum x=[1,2]").out, "3\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(help_and_version),
        scratch_test(operations_describe_themselves),
        scratch_test(the_page_of_operations_is_current),
        scratch_test(show_lists_logical_shapes),
        scratch_test(devices_names_every_backend),
        scratch_test(check_plans_without_reading),
        scratch_test(the_plugin_is_found_from_the_executable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
