/* Missing, damaged and busy inputs, and being a good guest in the host's process. */
#include "tests/io/support.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void files_that_are_not_hdf5(void **state) {
    (void)state;
    expect_refusal(INPUT("none.h5", "/x", ), AXFOLD_BAD_INPUT, "none.h5:/x: cannot open");
    expect_refusal(INPUT("~/none.h5", "/x", ), AXFOLD_BAD_INPUT, "only a shell expands '~'");
    expect_refusal(INPUT("two\nlines", "/x", ), AXFOLD_BAD_INPUT, "two?lines");
    expect_refusal(INPUT(".", "/x", ), AXFOLD_BAD_INPUT, "a folder");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    expect_refusal(INPUT("pipe", "/x", ), AXFOLD_BAD_INPUT, "pipe");
    write_text_file("empty", "");
    expect_refusal(INPUT("empty", "/x", ), AXFOLD_BAD_INPUT, "not an HDF5 file");
    write_text_file("text", "some text, and no more");
    expect_refusal(INPUT("text", "/x", ), AXFOLD_BAD_INPUT, "not an HDF5 file");
    write_text_file("old.mat", "MATLAB 5.0 MAT-file, Platform: GLNXA64");
    expect_refusal(INPUT("old.mat", "/x", ), AXFOLD_BAD_INPUT, "-v7.3");
    write_text_file("classic.nc", "CDF\2 and the rest");
    expect_refusal(INPUT("classic.nc", "/x", ), AXFOLD_BAD_INPUT, "nccopy");
}

static void a_missing_dataset_lists_the_others(void **state) {
    (void)state;
    write_counting("a.h5", "/g/x", DIMS(2), H5P_DEFAULT);
    write_counting("a.h5", "/y", DIMS(2), H5P_DEFAULT);
    expect_refusal(INPUT("a.h5", "/h/x", ), AXFOLD_BAD_INPUT, "the file has /g/x, /y");
    expect_refusal(INPUT("a.h5", "/y/x", ), AXFOLD_BAD_INPUT, "no such dataset");
    expect_refusal(INPUT("a.h5", "/g", ), AXFOLD_BAD_INPUT, "not a dataset; the group has /g/x");
    for (int i = 0; i < 40; i++) {
        char path[300];
        snprintf(path, sizeof path, "/%0250d", i);
        write_counting("a.h5", path, DIMS(2), H5P_DEFAULT);
    }
    expect_refusal(INPUT("a.h5", "/z", ), AXFOLD_BAD_INPUT, "and more");
    expect_refusal(INPUT("a.h5", "/g/h/x", ), AXFOLD_BAD_INPUT, "dataset; the group has /g/x");
}

static void a_sparse_group_is_named_as_such(void **state) {
    (void)state;
    write_counting("a.h5", "/X/data", DIMS(2), H5P_DEFAULT);
    write_counting("a.h5", "/X/indptr", DIMS(2), H5P_DEFAULT);
    expect_refusal(INPUT("a.h5", "/X", ), AXFOLD_UNSUPPORTED, "sparse matrix");
}

static void a_missing_filter_is_named(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(2));
    H5Pset_filter(creation, 399, H5Z_FLAG_OPTIONAL, 0, NULL);
    write_counting("a.h5", "/x", DIMS(4), creation);
    H5Pclose(creation);
    expect_refusal(INPUT("a.h5", "/x", ), AXFOLD_UNSUPPORTED, "(399)");
    assert_contains(failure.message, "HDF5_PLUGIN_PATH");
}

static axfold_status read_all(io_dataset *dataset) {
    static int32_t buffer[100000];
    io_box box = whole_box(&io_describe(dataset)->array);
    return io_read(dataset, &box, buffer, &failure);
}

static void a_damaged_chunk_is_an_error(void **state) {
    (void)state;
    for (int deflated = 0; deflated < 2; deflated++) {
        hid_t creation = chunked(DIMS(100000));
        assert_true((deflated ? H5Pset_deflate(creation, 1) : H5Pset_fletcher32(creation)) >= 0);
        remove("a.h5");
        write_counting("a.h5", "/x", DIMS(100000), creation);
        H5Pclose(creation);
        overwrite("a.h5", file_size("a.h5") / 2, "damage", 6);
        io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
        expect_failure(read_all(dataset), AXFOLD_BAD_INPUT, "a.h5:/x: its data is damaged");
        io_close(dataset);
    }
}

static void a_truncated_file_is_caught(void **state) {
    (void)state;
    write_counting("a.h5", "/x", DIMS(100000), H5P_DEFAULT);
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    assert_int_equal(truncate("a.h5", file_size("a.h5") - 1), 0);
    expect_failure(read_all(dataset), AXFOLD_BAD_INPUT, "truncated");
    io_close(dataset);
    expect_refusal(INPUT("a.h5", "/x", ), AXFOLD_BAD_INPUT, "truncated");
}

static void a_change_during_the_read_is_caught(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(10000));
    write_counting("a.h5", "/x", DIMS(100000), creation);
    H5Pclose(creation);
    assert_int_equal(utimensat(AT_FDCWD, "a.h5", (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    io_info before = describe(INPUT("a.h5", "/x", ));
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    assert_string_equal(io_describe(dataset)->identity, before.identity);
    expect_ok(io_verify(dataset, &failure));
    overwrite("a.h5", file_size("a.h5") / 2, "other", 5);
    expect_failure(io_verify(dataset, &failure), AXFOLD_BAD_INPUT, "changed while");
    io_close(dataset);
    io_info after = describe(INPUT("a.h5", "/x", ));
    assert_string_not_equal(after.identity, before.identity);
}

static void a_file_held_by_a_writer_is_busy(void **state) {
    (void)state;
    expect_ok(save_number("a.h5", "/x", 1, false));
    int writer = open("a.h5", O_RDWR);
    assert_int_equal(flock(writer, LOCK_EX), 0); /* as another copy of HDF5 does */
    expect_refusal(INPUT("a.h5", "/x", ), AXFOLD_BUSY, "open for writing");
    expect_failure(save_number("a.h5", "/x", 2, true), AXFOLD_BUSY, "open for writing");
    close(writer);

    hid_t host = open_to_edit("a.h5");
    expect_refusal(INPUT("a.h5", "/x", ), AXFOLD_BUSY, "open for writing");
    H5Fclose(host);
    assert_int_equal(stored_number("a.h5", "/x"), 1);
}

static void a_child_does_not_inherit_an_input(void **state) {
    (void)state;
    write_counting("a.h5", "/x", DIMS(4), H5P_DEFAULT);
    int lowest_free = open("a.h5", O_RDONLY);
    close(lowest_free);
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    assert_int_equal(fcntl(lowest_free, F_GETFD), FD_CLOEXEC);
    io_close(dataset);
}

static herr_t count_error(hid_t stack, void *count) {
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void expect_only_the_host_is_heard(const int *count) {
    int before = *count;
    expect_refusal(INPUT("text", "/x", ), AXFOLD_BAD_INPUT, "not an HDF5 file");
    assert_int_equal(*count, before);
    assert_true(H5Dclose(H5I_INVALID_HID) < 0);
    assert_int_equal(*count, before + 1);
}

#ifndef H5_NO_DEPRECATED_SYMBOLS
static herr_t count_old_error(void *count) {
    return count_error(H5E_DEFAULT, count);
}
#endif

static void the_error_handler_is_silenced_and_restored(void **state) {
    (void)state;
    write_text_file("text", "some text");
    H5E_auto2_t usual = NULL;
    void *data = NULL;
    int count = 0;
    H5Eget_auto2(H5E_DEFAULT, &usual, &data);
    H5Eset_auto2(H5E_DEFAULT, count_error, &count);
    expect_only_the_host_is_heard(&count);
#ifndef H5_NO_DEPRECATED_SYMBOLS
    H5Eset_auto1(count_old_error, &count);
    expect_only_the_host_is_heard(&count);
#endif
    H5Eset_auto2(H5E_DEFAULT, usual, data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(files_that_are_not_hdf5),
        io_test(a_missing_dataset_lists_the_others),
        io_test(a_sparse_group_is_named_as_such),
        io_test(a_missing_filter_is_named),
        io_test(a_damaged_chunk_is_an_error),
        io_test(a_truncated_file_is_caught),
        io_test(a_change_during_the_read_is_caught),
        io_test(a_file_held_by_a_writer_is_busy),
        io_test(a_child_does_not_inherit_an_input),
        io_test(the_error_handler_is_silenced_and_restored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
