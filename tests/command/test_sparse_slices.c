/* Slices of sparse matrices in files, through the command. */
#include "command/command.h"

#include <stdlib.h>

static void write_group(const char *path, int64_t rows, int64_t columns, hsize_t entries,
                        const double *data, const int32_t *indices, const int32_t *pointers,
                        hid_t creation) {
    char name[64];
    snprintf(name, sizeof name, "%s/data", path);
    write_dataset_with("m.h5", name, H5T_NATIVE_DOUBLE, 1, &entries, creation, data);
    snprintf(name, sizeof name, "%s/indices", path);
    write_dataset_with("m.h5", name, H5T_NATIVE_INT32, 1, &entries, creation, indices);
    snprintf(name, sizeof name, "%s/indptr", path);
    write_dataset_with("m.h5", name, H5T_NATIVE_INT32, 1, &(hsize_t){(hsize_t)rows + 1}, creation,
                       pointers);
    write_text_attribute("m.h5", path, "encoding-type", "csr_matrix");
    write_integers_attribute("m.h5", path, "shape", 2, (int64_t[]){rows, columns});
}

/* 1 2 0 3
 * 0 4 0 5     The second row is out of order, and its 5 is stored as 2 and 3.
 * 0 0 6 0
 * 0 0 0 7 */
static void write_triangle(void) {
    write_group("/X", 4, 4, 8, (double[]){1, 2, 3, 2, 4, 3, 6, 7},
                (int32_t[]){0, 1, 3, 3, 1, 3, 2, 3}, (int32_t[]){0, 3, 6, 7, 8}, H5P_DEFAULT);
}

/* Row r has `width` entries of r, in the columns 0, 1, ... */
static void write_rows(int32_t rows, int32_t width, hid_t creation) {
    size_t entries = (size_t)rows * (size_t)width;
    double *data = malloc(entries * sizeof *data);
    int32_t *indices = malloc(entries * sizeof *indices);
    int32_t *pointers = malloc(((size_t)rows + 1) * sizeof *pointers);
    require(data && indices && pointers);
    for (int32_t r = 0; r <= rows; r++) {
        pointers[r] = r * width;
        for (int32_t c = 0; r < rows && c < width; c++) {
            data[r * width + c] = r;
            indices[r * width + c] = c;
        }
    }
    write_group("/X", rows, width, entries, data, indices, pointers, creation);
    free(data);
    free(indices);
    free(pointers);
}

static void every_operation_takes_one(void **state) {
    (void)state;
    write_triangle();
    expect_output("sum x=m.h5:/X x.slice=1:3 axes=0", "[0.0, 4.0, 6.0, 5.0]\n");
    expect_output("mean x=m.h5:/X x.slice=:2,1::2 axes=1", "[2.5, 4.5]\n");
    expect_output("sum x=m.h5:/X x.slice=2:2", "0.0\n");
    expect_output("spmv matrix=m.h5:/X matrix.slice=::-1,-2: x=[1,10]",
                  "[70.0, 6.0, 50.0, 30.0]\n");
    expect_output("sparse_to_dense x=m.h5:/X x.slice=1", "[[0.0, 4.0, 0.0, 5.0]]\n");
    expect_output("sparse_convert x=m.h5:/X x.slice=:,3",
                  "data = [3.0, 5.0, 7.0]\nindices = [0, 0, 0]\nindptr = [0, 1, 2, 2, 3]\n"
                  "shape = [4, 1]\nformat = csr\nbase = 0\n");
    expect_output("hermitian_expand x=m.h5:/X x.slice=1::2,1::2",
                  "data = [4.0, 5.0, 5.0, 7.0]\nindices = [0, 1, 0, 1]\nindptr = [0, 2, 4]\n"
                  "shape = [2, 2]\nformat = csr\nbase = 0\n");
    assert_contains(expect_success("lanczos matrix=m.h5:/X matrix.slice=2:3,2:3").out,
                    "values = [6.0]");
}

static void a_triangle_stands_for_the_whole(void **state) {
    (void)state;
    write_triangle();
    write_text_attribute("m.h5", "/X", "structure", "symmetric_upper");
    expect_output("sparse_to_dense x=m.h5:/X x.slice=3", "[[3.0, 5.0, 0.0, 7.0]]\n");
    expect_output("sum x=m.h5:/X x.slice=::-1,::-1 axes=1", "[15.0, 6.0, 11.0, 6.0]\n");
}

static void a_later_step_slices_a_result(void **state) {
    (void)state;
    write_triangle();
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: c, op: sparse_convert, x: 'm.h5:/X', format: csc}\n"
                                 "- {op: sum, x: {value: c, slice: ':2,1:'}, axes: 0}\n");
    assert_contains(expect_success("check flow.yaml").out, "[2, 3]");
    expect_output("run flow.yaml", "[6.0, 0.0, 8.0]\n");
    expect_success("sum x=m.h5:/X x.slice=:1 -o o.h5:/s");
    assert_contains(expect_success("sum x=m.h5:/X x.slice=:1 -o o.h5:/s").err, "is up to date");
    assert_contains(expect_success("sum x=m.h5:/X x.slice=:2 -o o.h5:/s").err, "wrote");
}

static void partial_sums_of_slices_merge(void **state) {
    (void)state;
    write_triangle();
    expect_success("mean x=m.h5:/X x.slice=:1 axes=0 partial=true -o p1.h5:/p");
    expect_success("mean x=m.h5:/X x.slice=1: axes=0 partial=true -o p2.h5:/p");
    expect_output("merge parts=p*.h5:/p parts.glob=true", "[0.25, 1.5, 1.5, 3.75]\n");
    expect_success("sum x=m.h5:/X x.slice=:,:2 axes=0 partial=true -o q1.h5:/p");
    expect_success("sum x=m.h5:/X x.slice=:,2: axes=0 partial=true -o q2.h5:/p");
    expect_failure("merge parts=q*.h5:/p parts.glob=true", 3, "q2.h5");
}

static void mistakes_are_refused(void **state) {
    (void)state;
    write_triangle();
    expect_failure("sum x=m.h5:/X x.slice=:,:,:", 2, "more ranges than the 2 axes");
    expect_failure("sum x=m.h5:/X x.slice=4", 2, "index 4 is out of range");
    expect_failure("sum x=m*.h5:/X x.glob=true", 2, "glob stacks only dense arrays");
    expect_failure("sparse_convert x=m*.h5:/X x.glob=true", 2, "glob stacks only dense arrays");
    expect_output("sum x=m.h5:/X x.glob=false", "28.0\n");
    expect_failure("lanczos matrix=m.h5:/X matrix.slice=1:", 3, "m.h5:/X[1:] is not square");
    expect_failure("sparse_convert x=m.h5:/X x.slice=1: duplicates=error", 3,
                   "m.h5:/X[1:].indices[2] is a duplicate");
}

/* Of the chunks of 100 elements, all but those with a bit set. */
static void damage_chunks(const char *path, hsize_t length, uint64_t spared) {
    hid_t file = H5Fopen("m.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    for (hsize_t first = 0; first < length; first += 100) {
        if (!(spared >> first / 100 & 1)) {
            require(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, &first, 8, "no zlib!") >= 0);
        }
    }
    H5Dclose(dataset);
    H5Fclose(file);
}

static void only_the_chunks_of_its_rows_are_read(void **state) {
    (void)state;
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &(hsize_t){100});
    H5Pset_deflate(creation, 1);
    write_rows(1000, 5, creation);
    H5Pclose(creation);
    /* The rows 320 to 359, 380 to 399, and 720 to 739. */
    uint64_t spared = 3ULL << 16 | 1ULL << 19 | 1ULL << 36;
    damage_chunks("/X/data", 5000, spared);
    damage_chunks("/X/indices", 5000, spared);
    damage_chunks("/X/indptr", 1001, 1 << 3 | 1 << 7);

    expect_output("sum x=m.h5:/X x.slice=320:360", "67900.0\n");
    expect_output("sum x=m.h5:/X x.slice=359:319:-1,:2", "27160.0\n");
    expect_output("sum x=m.h5:/X x.slice=355:390:30 axes=1", "[1775.0, 1925.0]\n");
    expect_output("sum x=m.h5:/X x.slice=730:300:-400 axes=1", "[3650.0, 1650.0]\n");
    expect_output("sparse_to_dense x=m.h5:/X x.slice=339:341,4", "[[339.0],\n [340.0]]\n");
    expect_output("spmv matrix=m.h5:/X matrix.slice=339:341 x=[1,1,1,1,1]", "[1695.0, 1700.0]\n");
    expect_failure("sum x=m.h5:/X x.slice=320:361", 3, "m.h5:/X/indices");
    expect_failure("sum x=m.h5:/X x.slice=380:400", 3, "m.h5:/X/indptr");
    expect_success("sum x=m.h5:/X x.slice=380:399");
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: {value: 'm.h5:/X', slice: '::2,1:'}}\n");
    expect_success("check flow.yaml");
}

static void a_sum_stays_within_the_budget(void **state) {
    (void)state;
    write_rows(40000, 100, H5P_DEFAULT); /* 48 MB */
    long idle = expect_success("sum x=m.h5:/X x.slice=:1 --memory 4MiB --threads 2").peak_kib;
    static const char *const sums[][2] = {{"1:", "79998000000.0\n"},
                                          {"::-1,1:", "79198020000.0\n"}};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        char words[128];
        snprintf(words, sizeof words, "sum x=m.h5:/X x.slice=%s --memory 4MiB --threads 2",
                 sums[i][0]);
        outcome ran = expect_success(words);
        assert_string_equal(ran.out, sums[i][1]);
        assert_true(SANITIZED || ran.peak_kib < idle + (6 << 10));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_operation_takes_one),
        scratch_test(a_triangle_stands_for_the_whole),
        scratch_test(a_later_step_slices_a_result),
        scratch_test(partial_sums_of_slices_merge),
        scratch_test(mistakes_are_refused),
        scratch_test(only_the_chunks_of_its_rows_are_read),
        scratch_test(a_sum_stays_within_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
