/* The two sparse jobs through the command: dense to CSR, and a triangle to its lowest levels. */
#include "command/command.h"

#include <math.h>

#define EXAMPLE(name) "'" SOURCE_FOLDER "/workflows/examples/" name "'"

/* Each variant of a command gives the same bits. */
static const char *const variants[] = {"--threads 1", "--threads 3"};

static void expect_csr(const char *words, const char *data, const char *indices, const char *indptr,
                       const char *shape) {
    char printed[512];
    snprintf(printed, sizeof printed,
             "data = [%s]\nindices = [%s]\nindptr = [%s]\nshape = [%s]\nformat = csr\nbase = 0\n",
             data, indices, indptr, shape);
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        char line[512];
        snprintf(line, sizeof line, "%s %s", words, variants[i]);
        expect_output(line, printed);
    }
}

static void write_flat(void) {
    static const int32_t flat[] = {0, 1, 0, 3, 0, 0, 6, 0, 8, 0, 0, 11, 0, 13, 0, 0, 16, 0, 18, 0};
    write_dataset("in.h5", "/v", H5T_NATIVE_INT32, 1, (hsize_t[]){20}, NULL, flat);
}

static void a_flat_buffer_is_another_matrix_in_the_other_order(void **state) {
    (void)state;
    write_flat();
    expect_csr("dense_to_sparse x=in.h5:/v x.shape=4,5 x.order=row_major",
               "1, 3, 6, 8, 11, 13, 16, 18", "1, 3, 1, 3, 1, 3, 1, 3", "0, 2, 4, 6, 8", "4, 5");
    expect_csr("dense_to_sparse x=in.h5:/v x.shape=4,5 x.order=column_major",
               "8, 16, 1, 13, 6, 18, 3, 11", "2, 4, 0, 3, 1, 4, 0, 2", "0, 2, 4, 6, 8", "4, 5");
}

static void only_zeros_are_dropped(void **state) {
    (void)state;
    expect_csr("dense_to_sparse x=[9007199254740993,9007199254740994] threshold=9007199254740993",
               "9007199254740994", "1", "0, 1", "1, 2");
    expect_csr("dense_to_sparse 'x=[[-0.0, nan, 0], [-5.2, 5e-324, inf]]'",
               "nan, -5.2, 5e-324, inf", "1, 0, 1, 2", "0, 1, 4", "2, 3");
}

static void the_example_turns_a_buffer_into_csr(void **state) {
    (void)state;
    int64_t data[8];
    int64_t indices[8];
    expect_output("run " EXAMPLE("dense_to_csr.yaml"), "[24, 14, 24, 14]\n");
    read_dataset("sparse.h5", "/csr/data", H5T_NATIVE_INT64, 8, data);
    read_dataset("sparse.h5", "/csr/indices", H5T_NATIVE_INT64, 8, indices);
    assert_memory_equal(data, ((int64_t[]){8, 16, 1, 13, 6, 18, 3, 11}), sizeof data);
    assert_memory_equal(indices, ((int64_t[]){2, 4, 0, 3, 1, 4, 0, 2}), sizeof indices);
    assert_string_equal(read_text_attribute("sparse.h5", "/csr", "encoding-type"), "csr_matrix");

    write_flat();
    expect_output("run " EXAMPLE("dense_to_csr.yaml") " --set order=row_major",
                  "[4, 14, 24, 34]\n");
    expect_output("run " EXAMPLE("dense_to_csr.yaml") " --set input=in.h5:/v --set shape=2,10",
                  "[48, 28]\n");
}

static void the_example_finds_the_lowest_levels(void **state) {
    (void)state;
    enum { STATES = 12870 };
    const char *plan = expect_success("check " EXAMPLE("ground_state.yaml")).out;
    assert_contains(plan, "csr float64 [12870, 12870]");
    expect_success("run " EXAMPLE("ground_state.yaml"));
    double levels[3];
    read_dataset("ground.h5", "/ground/values", H5T_NATIVE_DOUBLE, 2, levels);
    assert_true(fabs(levels[0] + 7.142296360617) < 1e-9 && fabs(levels[1] + 6.872106678366) < 1e-9);
    static double vectors[2][STATES];
    read_dataset("ground.h5", "/ground/vectors", H5T_NATIVE_DOUBLE, 2 * (int64_t)STATES, vectors);
    double norm = 0;
    double overlap = 0;
    for (int i = 0; i < STATES; i++) {
        norm += vectors[0][i] * vectors[0][i];
        overlap += vectors[0][i] * vectors[1][i];
    }
    assert_true(fabs(norm - 1) < 1e-12 && fabs(overlap) < 1e-12);

    expect_success("run " EXAMPLE("ground_state.yaml") " --set lattice=ring:9 --set k=3");
    read_dataset("ground.h5", "/ground/values", H5T_NATIVE_DOUBLE, 3, levels);
    const double expected[] = {-3.797299783937, -3.797299783937, -2.936140661635};
    for (int i = 0; i < 3; i++) {
        assert_true(fabs(levels[i] - expected[i]) < 1e-9);
    }
}

typedef struct upper_rows {
    int32_t cols[5][4];
} upper_rows;

static const upper_rows five = {{{2, 0, 4, -7}, {3, 1, 3, 4}, {2, 2, 4, 99}, {1, 3}, {1, 4}}};

#define EXPAND "hermitian_expand cols=u.h5:/cols vals=u.h5:/vals"

static void write_rows(const upper_rows *rows) {
    static const int32_t vals[5][4] = {{0, 1, 2}, {0, 3, 4, 5}, {0, 6, 7}, {0, 8}, {0, 9}};
    (void)remove("u.h5");
    write_dataset("u.h5", "/cols", H5T_NATIVE_INT32, 2, (hsize_t[]){5, 4}, NULL, rows->cols);
    write_dataset("u.h5", "/vals", H5T_NATIVE_INT32, 2, (hsize_t[]){5, 4}, NULL, vals);
}

static void padded_rows_become_the_full_matrix(void **state) {
    (void)state;
    upper_rows rows = five;
    write_rows(&rows);
    expect_csr(EXPAND, "1, 2, 3, 4, 5, 6, 7, 4, 8, 2, 5, 7, 9",
               "0, 4, 1, 3, 4, 2, 4, 1, 3, 0, 1, 2, 4", "0, 2, 5, 7, 9, 13", "5, 5");

    /* Row 0 loses its diagonal, and row 2 all its entries. */
    rows.cols[0][1] = 1;
    rows.cols[2][0] = 0;
    write_rows(&rows);
    expect_csr(EXPAND, "1, 2, 1, 3, 4, 5, 4, 8, 2, 5, 9", "1, 4, 0, 1, 3, 4, 1, 3, 0, 1, 4",
               "0, 2, 6, 6, 8, 11", "5, 5");
}

static void a_complex_triangle_is_conjugated_from_either_format(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: h, op: hermitian_expand, x: 'u.h5:/u'}\n"
                                 "- {name: m, op: sparse_convert, x: h, format: '${format}'}\n"
                                 "- {op: spmv, matrix: m, x: [1, 1, 1]}\n");
    for (int i = 0; i < 4; i++) {
        char words[256];
        snprintf(words, sizeof words,
                 "dense_to_sparse 'x=[[2, 1+1j, 0], [0, 3, -2j], [0, 0, 4]]' format=%s -o u.h5:/u",
                 i / 2 ? "csc" : "csr");
        expect_success(words);
        expect_output(i % 2 ? "run flow.yaml --set format=csc" : "run flow.yaml --set format=csr",
                      "[3.0+1.0j, 4.0-3.0j, 4.0+2.0j]\n");
    }
}

static void bad_rows_are_named_with_their_dataset(void **state) {
    (void)state;
    static const struct {
        int slot;
        int32_t number;
        const char *message;
    } all[] = {{0, 4, "u.h5:/cols[2, 0] is 4; a row's count must be from 0 to the width, 3"},
               {1, 5, "u.h5:/cols[2, 1] is 5, which is out of range"},
               {1, 1, "u.h5:/cols[2, 1] is 1, which is below the diagonal"}};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        upper_rows rows = five;
        rows.cols[2][all[i].slot] = rows.cols[4][all[i].slot] = all[i].number;
        write_rows(&rows);
        expect_failure(EXPAND " -o out.h5:/h", 3, all[i].message);
    }
}

static void write_csr(const int32_t *indices, const int8_t *indptr, hsize_t entries) {
    static const double zeros[200];
    (void)remove("m.h5");
    write_dataset("m.h5", "/X/data", H5T_NATIVE_DOUBLE, 1, &entries, NULL, zeros);
    write_dataset("m.h5", "/X/indices", H5T_NATIVE_INT32, 1, &entries, NULL, indices);
    write_dataset("m.h5", "/X/indptr", H5T_NATIVE_INT8, 1, (hsize_t[]){4}, NULL, indptr);
    write_text_attribute("m.h5", "/X", "encoding-type", "csr_matrix");
    write_integers_attribute("m.h5", "/X", "shape", 2, (int64_t[]){3, 3});
}

static void bad_groups_are_named_alike_by_every_operation(void **state) {
    (void)state;
    static const char *const commands[] = {"sparse_convert x=m.h5:/X -o out.h5:/y",
                                           "hermitian_expand x=m.h5:/X",
                                           "spmv matrix=m.h5:/X x=[1,1,1]",
                                           "lanczos matrix=m.h5:/X",
                                           "sparse_to_dense x=m.h5:/X",
                                           "sum x=m.h5:/X axes=0"};
    static const int32_t zeros[200];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        write_csr((int32_t[]){0, 1, 7, -1}, (int8_t[]){0, 1, 3, 4}, 4);
        expect_failure(commands[i], 3, "m.h5:/X/indices[2] is 7, which is out of range");
        write_csr((int32_t[]){0, 1, 2, 2}, (int8_t[]){0, 3, 2, 4}, 4);
        expect_failure(commands[i], 3, "m.h5:/X/indptr[2] is 2; the one before is 3");
        write_csr(zeros, (int8_t[]){0, 100, 150 - 256, 200 - 256}, 200);
        expect_failure(commands[i], 3, "m.h5:/X/indptr[2] is -106; it falls from 100");
    }
}

static void a_matrix_without_an_answer_is_refused(void **state) {
    (void)state;
    expect_success("dense_to_sparse 'x=[[1, 2, 0], [0, 3+1j, 0], [0, 0, 1j]]' -o m.h5:/complex");
    expect_failure("hermitian_expand x=m.h5:/complex", 3,
                   "m.h5:/complex/data[2], at row 1 and column 1, is on the diagonal");
    expect_success("dense_to_sparse 'x=[[1, 2, 0], [2, 3, 4], [0, 5, 6]]' -o m.h5:/lopsided");
    expect_failure("hermitian_expand x=m.h5:/lopsided", 3, "m.h5:/lopsided/indices[2], at row 1");
    expect_failure("lanczos matrix=m.h5:/lopsided", 3, "m.h5:/lopsided is not Hermitian");

    expect_success("xxz_hamiltonian lattice=ring:16 -o u.h5:/u");
    expect_failure("hermitian_expand cols=u.h5:/u/cols vals=u.h5:/u/vals --memory 1MiB", 3,
                   "needs at least");
    expect_success("hermitian_expand cols=u.h5:/u/cols vals=u.h5:/u/vals -o m.h5:/ring");
    expect_failure("lanczos matrix=m.h5:/ring max_iter=5 -o out.h5:/ground", 3, "m.h5:/ring");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_flat_buffer_is_another_matrix_in_the_other_order),
        scratch_test(only_zeros_are_dropped),
        scratch_test(the_example_turns_a_buffer_into_csr),
        scratch_test(the_example_finds_the_lowest_levels),
        scratch_test(padded_rows_become_the_full_matrix),
        scratch_test(a_complex_triangle_is_conjugated_from_either_format),
        scratch_test(bad_rows_are_named_with_their_dataset),
        scratch_test(bad_groups_are_named_alike_by_every_operation),
        scratch_test(a_matrix_without_an_answer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
