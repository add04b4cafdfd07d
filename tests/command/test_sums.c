/* Sums from files, through the one-step form. */
#include "command/command.h"

static void storage_order_decides_the_axes(void **state) {
    (void)state;
    write_counts();
    double counts[24];
    read_dataset("counts.h5", "/flat", H5T_NATIVE_DOUBLE, 24, counts);
    write_dataset("counts.h5", "/f", H5T_NATIVE_DOUBLE, 3, (hsize_t[]){4, 3, 2}, NULL, counts);
    write_dataset("counts.h5", "/tagged", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){24}, NULL, counts);
    write_text_attribute("counts.h5", "/f", "storage_order", "column_major");
    write_text_attribute("counts.h5", "/tagged", "storage_order", "column_major");
    write_integers_attribute("counts.h5", "/tagged", "logical_shape", 3, (int64_t[]){2, 3, 4});

    expect_output("sum x=counts.h5:/cube axes=1,2", "[66.0, 210.0]\n");
    expect_output("sum x=counts.h5:/flat x.shape=2,3,4 axes=1,2", "[66.0, 210.0]\n");
    expect_output("sum x=counts.h5:/f axes=1,2", "[132.0, 144.0]\n");
    expect_output("sum x=counts.h5:/tagged axes=1,2", "[132.0, 144.0]\n");
    expect_output("sum x=counts.h5:/flat x.shape=2,3,4 x.order=column_major axes=1,2",
                  "[132.0, 144.0]\n");
    /* Element (i, j, k) is i + 2j + 6k, and results print by logical rows. */
    expect_output("sum x=counts.h5:/f axes=-1", "[[36.0, 44.0, 52.0],\n [40.0, 48.0, 56.0]]\n");
    expect_output("mean x=counts.h5:/cube axes=1,2 keepdims=true", "[[[5.5]],\n [[17.5]]]\n");
}

static void float32_ones_do_not_stop_at_two_to_the_24(void **state) {
    (void)state;
    enum { ROWS = 16777218 };
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fill_value(creation, H5T_NATIVE_FLOAT, &(float){1});
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    write_dataset_with("ones.h5", "/c", H5T_NATIVE_FLOAT, 2, (hsize_t[]){ROWS, 2}, creation, NULL);
    write_dataset_with("ones.h5", "/f", H5T_NATIVE_FLOAT, 2, (hsize_t[]){2, ROWS}, creation, NULL);
    H5Pclose(creation);
    write_text_attribute("ones.h5", "/f", "storage_order", "column_major");
    expect_output("sum x=ones.h5:/c axes=0", "[16777218.0, 16777218.0]\n");
    expect_output("sum x=ones.h5:/f axes=0", "[16777218.0, 16777218.0]\n");
}

/* As MATLAB saves A = [1 2 3; 4 5 6] with -v7.3. */
static void matlab_files_are_column_major(void **state) {
    (void)state;
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, 512);
    H5Fclose(H5Fcreate("a.mat", H5F_ACC_EXCL, creation, H5P_DEFAULT));
    H5Pclose(creation);
    write_dataset("a.mat", "/A", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){3, 2}, NULL,
                  (double[]){1, 4, 2, 5, 3, 6});
    write_text_attribute("a.mat", "/A", "MATLAB_class", "double");
    FILE *file = fopen("a.mat", "r+b");
    require(file);
    fputs("MATLAB 7.3 MAT-file, Platform: GLNXA64", file);
    fclose(file);
    expect_output("sum x=a.mat:/A axes=0", "[5.0, 7.0, 9.0]\n");
    assert_contains(expect_success("show a.mat").out, "MATLAB");
}

static void a_dataset_far_beyond_the_budget_stays_within_it(void **state) {
    (void)state;
    /* 2 GiB, nearly all of it a hole in the file. */
    hsize_t dims[] = {2, 1 << 27};
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    write_dataset_with("big.h5", "/A", H5T_NATIVE_DOUBLE, 2, dims, creation, NULL);
    H5Pclose(creation);
    hid_t file = H5Fopen("big.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, "/A", H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    hid_t memory = H5Screate_simple(1, (hsize_t[]){4}, NULL);
    H5Sselect_elements(space, H5S_SELECT_SET, 4,
                       (hsize_t[]){0, 0, 0, dims[1] / 2, 0, dims[1] - 1, 1, dims[1] - 1});
    assert_true(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, memory, space, H5P_DEFAULT,
                         (double[]){1e16, 1, -1e16, 7}) >= 0);
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(dataset);
    H5Fclose(file);

    outcome got = expect_success("sum x=big.h5:/A axes=1 --memory 64MiB --backend cpu");
    assert_string_equal(got.out, "[1.0, 7.0]\n");
#if !SANITIZED
    assert_in_range(got.peak_kib, 1, 200 * 1024);
#endif
}

static void an_output_is_tagged_and_nothing_is_printed(void **state) {
    (void)state;
    write_counts();
    outcome got = expect_success("sum x=counts.h5:/flat x.shape=2,3,4 x.order=F axes=2 "
                                 "--backend CPU -o out.h5:/sums/s");
    assert_string_equal(got.out, "");
    assert_string_equal(got.err, "axfold: wrote out.h5:/sums/s\n");
    double sums[6];
    read_dataset("out.h5", "/sums/s", H5T_NATIVE_DOUBLE, 6, sums);
    assert_memory_equal(sums, ((double[]){36, 40, 44, 48, 52, 56}), sizeof sums);
    assert_string_equal(read_text_attribute("out.h5", "/sums/s", "storage_order"), "column_major");
    assert_string_equal(read_text_attribute("out.h5", "/sums/s", "axfold_backend"), "cpu");
    assert_int_equal(count_entries("."), 2);
}

static void output_options_reach_the_file(void **state) {
    (void)state;
    write_counts();
    expect_success("sum x=counts.h5:/cube axes=0 --output=out.h5:/s output.chunks=1,4");
    assert_contains(expect_success("show out.h5").out, "chunked [1, 4]");
}

static void skipped_elements_are_reported(void **state) {
    (void)state;
    outcome got = expect_success("mean x=[1,nan,4,nan] skip_nan=yes");
    assert_string_equal(got.out, "2.5\n");
    assert_string_equal(got.err, "axfold: mean skipped 2 elements\n");
    assert_string_equal(expect_success("mean x=[1,nan] skip_nan=yes --quiet").err, "");
}

static void a_location_is_split_at_its_last_colon_and_slash(void **state) {
    (void)state;
    write_dataset("a: b=${c},é*.h5", "/g h/x:y", H5T_NATIVE_INT, 1, (hsize_t[]){2}, NULL,
                  (int[]){3, 4});
    expect_output("sum 'x=a: b=${c},é*.h5:/g h/x:y'", "7\n");
    expect_output("sum 'x.file=a: b=${c},é*.h5' 'x.dataset=g h//x:y/'", "7\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(storage_order_decides_the_axes),
        scratch_test(float32_ones_do_not_stop_at_two_to_the_24),
        scratch_test(matlab_files_are_column_major),
        scratch_test(a_dataset_far_beyond_the_budget_stays_within_it),
        scratch_test(an_output_is_tagged_and_nothing_is_printed),
        scratch_test(output_options_reach_the_file),
        scratch_test(skipped_elements_are_reported),
        scratch_test(a_location_is_split_at_its_last_colon_and_slash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
