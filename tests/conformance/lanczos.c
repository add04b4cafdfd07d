/* lanczos against a dense oracle and closed forms, and against itself on another path. */
#include "conformance/seeds.h"
#include "conformance/spectrum.h"

#include <math.h>

enum { MOST_ROWS = 40 };

static void check_against_oracle(const triplets *list, request asked) {
    double expected[MOST_ROWS];
    int64_t n = list->shape[0];
    require(n <= MOST_ROWS);
    diagonalise(list, expected);
    double norm = fmax(-expected[0], expected[n - 1]);
    double bound = (asked.tol > 0 ? asked.tol : 1e-10) * norm;
    spectrum got = spectrum_of_list(list, asked);
    for (int64_t level = 0; level < got.count; level++) {
        assert_near(got.values[level], expected[level], bound);
    }
    check_pairs(list, &got, bound);
    axfold_release(got.copy);
}

/* Copies of one block along the diagonal, so that every level is that many. */
static triplets random_matrix(random_state *random, int64_t size, int64_t copies,
                              bool with_imaginary) {
    int64_t n = size * copies;
    triplets list = new_triplets(n, n, with_imaginary ? "complex128" : "float64");
    int64_t sparseness = 1 + random_below(random, 4);
    double shift = 10.0 * (double)(random_below(random, 3) - 1);
    for (int64_t row = 0; row < size; row++) {
        for (int64_t column = row; column < size; column++) {
            double real = random_real(random) + (row == column ? shift : 0);
            double imaginary = random_real(random);
            bool stored = one_in(random, sparseness) || (row == column && shift != 0);
            for (int64_t copy = 0; stored && copy < copies; copy++) {
                add_pair(&list, row * copies + copy, column * copies + copy, real, imaginary);
            }
        }
    }
    return list;
}

void lanczos_of_random_matrices(void **state) {
    (void)state;
    random_state random = seeded(70);
    for (int64_t round = 0; round < scaled(24); round++) {
        int64_t copies = 1 + random_below(&random, 3);
        int64_t size = 1 + random_below(&random, 24 / copies);
        triplets list = random_matrix(&random, size, copies, round % 2);
        int64_t n = list.shape[0];
        request asked = {.k = n <= 12 ? n : 1 + random_below(&random, 6),
                         .tol = one_in(&random, 3) ? 1e-14 : 0,
                         .seed = (int64_t)random_bits(&random)};
        check_against_oracle(&list, asked);
        free_triplets(&list);
    }
}

static void check_diagonal(int64_t n, const double *diagonal, request asked) {
    triplets list = new_triplets(n, n, "float64");
    for (int64_t i = 0; i < n; i++) {
        add_pair(&list, i, i, diagonal[i], 0);
    }
    check_against_oracle(&list, asked);
    free_triplets(&list);
}

void lanczos_of_awkward_matrices(void **state) {
    (void)state;
    for (int64_t seed = 0; seed < 8; seed++) {
        triplets lone = new_triplets(1, 1, seed % 2 ? "complex128" : "float64");
        add_pair(&lone, 0, 0, -0.7, 0);
        spectrum got = spectrum_of_list(&lone, (request){.seed = seed});
        assert_true(got.values[0] == -0.7 && got.vectors[0] == 1 && got.residuals[0] == 0);
        assert_int_equal(got.iterations, 1);
        axfold_release(got.copy);
        free_triplets(&lone);
    }
    triplets empty = new_triplets(5, 5, "float64");
    check_against_oracle(&empty, (request){.k = 5});
    free_triplets(&empty);
    check_diagonal(3, (double[]){0, -0.0, 0}, (request){.k = 2});
    check_diagonal(6, (double[]){3, 3, 3, 3, 3, 3}, (request){.k = 6});
    check_diagonal(7, (double[]){5, 1, 5, 0, 1, 1, 2}, (request){.k = 7});

    double diagonal[MOST_ROWS];
    const double gaps[] = {1e-6, 1e-9, 1e-12, 1e-15};
    for (size_t g = 0; g < COUNT_OF(gaps); g++) {
        for (int i = 0; i < MOST_ROWS; i++) {
            diagonal[i] = i < 3 ? 1 + i * gaps[g] : i;
        }
        check_diagonal(MOST_ROWS, diagonal, (request){.k = 4, .tol = 1e-13});
    }
    /* The top of this one converges again and again before the bottom does. */
    for (int i = 0; i < MOST_ROWS; i++) {
        diagonal[i] = pow(1.3, i);
    }
    check_diagonal(MOST_ROWS, diagonal, (request){.k = 2});
}

void lanczos_of_a_long_run(void **state) {
    (void)state;
    enum { N = 400 };
    triplets list = second_differences(N);
    spectrum got = spectrum_of_list(&list, (request){0});
    assert_near(got.values[0], 2 - 2 * cos(M_PI / (N + 1)), 1e-15);
    assert_in_range(got.iterations, N / 2, 2 * N);
    check_pairs(&list, &got, 4e-10);
    axfold_release(got.copy);
    free_triplets(&list);
}

void lanczos_of_every_type(void **state) {
    (void)state;
    const sparse_storage storages[] = {{0},
                                       {.format = "csc", .index_type = "int64", .base = 1},
                                       {.format = "coo", .index_type = "uint8", .stride = -2}};
    size_t turn = 0;
    for (const axfold_named_dtype *type = axfold_dtypes(); type->name; type++) {
        /* A path of three nodes; a stored zero needs no mirror image. */
        triplets list = new_triplets(3, 3, type->name);
        add_pair(&list, 1, 2, 1, 0);
        add_pair(&list, 0, 1, 1, 0);
        add_entry(&list, 0, 2, 0, 0);
        sparse_operand *matrix = new_sparse(&list, storages[turn++ % COUNT_OF(storages)]);
        spectrum got = spectrum_of(context_with(USUAL), &matrix->record.value, (request){.k = 2});
        assert_near(got.values[0], -sqrt(2), 1e-15);
        assert_near(got.values[1], 0, 1e-15);
        assert_int_equal(got.parts, type->dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1);
        axfold_release(got.copy);
        free_sparse(matrix);
        free_triplets(&list);
    }
}

static void expect_lowest(const triplets *list, axfold_value start, double lowest) {
    spectrum got = spectrum_of_list(list, (request){.start = &start});
    assert_near(got.values[0], lowest, 1e-14);
    check_pairs(list, &got, 4e-10);
    axfold_release(got.copy);
}

void lanczos_finds_a_close_level_below_its_start(void **state) {
    (void)state;
    enum { N = 4096 };
    static double excited[N] = {0, 1};
    triplets list = new_triplets(N, N, "float64");
    for (int64_t i = 0; i < N; i++) {
        add_entry(&list, i, i, i < 2 ? 2e-8 * (double)i : 0.02 + 0.98 * (double)i / N, 0);
    }
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){0});
    axfold_value start = axfold_array(excited, axfold_dtype_named("float64"), 1, list.shape, NULL);
    for (int64_t seed = 1; seed <= 3; seed++) {
        spectrum got = spectrum_of(context_with(USUAL), &matrix->record.value,
                                   (request){.seed = seed, .start = &start});
        assert_near(got.values[0], 0, 1e-10);
        axfold_release(got.copy);
    }
    free_sparse(matrix);
    free_triplets(&list);
}

void lanczos_is_not_misled_by_its_start(void **state) {
    (void)state;
    enum { N = 30 };
    triplets list = second_differences(N);
    double lowest = 2 - 2 * cos(M_PI / (N + 1));
    axfold_dtype real = axfold_dtype_named("float64");
    /* The vector of the second level, at any scale. */
    double start[2 * N];
    const double scales[] = {1, 1e308, 1e-310};
    for (size_t s = 0; s < COUNT_OF(scales); s++) {
        for (int i = 0; i < N; i++) {
            start[i] = scales[s] * sin(2 * M_PI * (i + 1) / (N + 1));
        }
        expect_lowest(&list, axfold_array(start, real, 1, &(int64_t){N}, NULL), lowest);
    }
    /* One that is odd under reflection, as a column with a stride; and a complex one. */
    int8_t odd[2 * N];
    for (int i = 0; i < 2 * N; i++) {
        odd[i] = (int8_t)(i < N ? 1 : -1);
        start[i] = odd[i];
    }
    expect_lowest(
        &list,
        axfold_array(odd, axfold_dtype_named("int8"), 2, (int64_t[]){N, 1}, (int64_t[]){2, 1}),
        lowest);
    expect_lowest(&list,
                  axfold_array(start, axfold_dtype_named("complex128"), 1, &(int64_t){N}, NULL),
                  lowest);
    free_triplets(&list);

    /* Of a multiple level, it picks the vector. */
    enum { MANY = 3000 };
    static double guess[MANY] = {0, 0, 1};
    list = new_triplets(MANY, MANY, "float64");
    for (int i = 0; i < MANY; i++) {
        add_pair(&list, i, i, i < 5 ? 0.5 : 1 + 3.0 * i / MANY, 0);
    }
    axfold_value third = axfold_array(guess, real, 1, list.shape, NULL);
    spectrum got = spectrum_of_list(&list, (request){.start = &third});
    assert_near(got.values[0], 0.5, 1e-12);
    assert_near(got.vectors[2], 1, 1e-4);
    axfold_release(got.copy);
    free_triplets(&list);
}

static triplets scaled_matrix(double scale, const char *dtype) {
    random_state random = {1};
    triplets list = new_triplets(12, 12, dtype);
    for (int64_t row = 0; row < 12; row++) {
        for (int64_t column = row; column < 12; column++) {
            double real = scale * (double)random_below(&random, 9);
            add_pair(&list, row, column, real, scale * (double)random_below(&random, 9));
        }
    }
    return list;
}

void lanczos_scales_with_its_matrix(void **state) {
    (void)state;
    const double scales[] = {1e-300, 1e300, 0x1p-1070, 0x1p-160, 0x1p156, 0x1p1015};
    for (size_t s = 0; s < COUNT_OF(scales); s++) {
        const char *dtype = s % 2 ? "complex128" : "float64";
        triplets plain = scaled_matrix(1, dtype);
        triplets far = scaled_matrix(scales[s], dtype);
        double expected[12];
        diagonalise(&plain, expected);
        spectrum got = spectrum_of_list(&far, (request){.k = 2});
        for (int level = 0; level < 2; level++) {
            assert_near(got.values[level], expected[level] * scales[s],
                        1e-13 * scales[s] + 0x1p-1074);
        }
        if (scales[s] >= 1e-300) {
            check_pairs(&far, &got, 1e-8 * scales[s]);
        }
        axfold_release(got.copy);
        free_triplets(&far);
        free_triplets(&plain);
    }
}

/* A weak band with two deep wells, whose levels take few iterations. */
static triplets wells(int64_t n, const char *dtype) {
    random_state random = {2};
    triplets list = new_triplets(n, n, dtype);
    for (int64_t i = 0; i < n; i++) {
        add_pair(&list, i, i, i == 7 ? -9 : i == n - 1 ? -8 : random_real(&random), 0);
        if (i > 0) {
            double real = random_real(&random);
            add_pair(&list, i - 1, i, real, random_real(&random));
        }
    }
    return list;
}

static void check_same_bits(axfold_context *context, const sparse_operand *matrix, int64_t n,
                            const spectrum *expected) {
    spectrum got = spectrum_of(context, &matrix->record.value, (request){.k = 2, .seed = 5});
    assert_int_equal(got.iterations, expected->iterations);
    assert_memory_equal(got.values, expected->values, 2 * sizeof(double));
    assert_memory_equal(got.residuals, expected->residuals, 2 * sizeof(double));
    assert_memory_equal(got.vectors, expected->vectors,
                        (size_t)(2 * n * got.parts) * sizeof(double));
    axfold_release(got.copy);
}

static void check_everywhere(int64_t n, const char *dtype, const setting *settings, size_t count,
                             const int *rooms) {
    triplets list = wells(n, dtype);
    sort_triplets(&list, false);
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){0});
    record portable = {0};
    axfold_context *reference =
        new_context((axfold_options){.backend = "cpu",
                                     .threads = 1,
                                     .settings = put(&portable, "simd", axfold_text("portable"))});
    spectrum expected = spectrum_of(reference, &matrix->record.value, (request){.k = 2, .seed = 5});
    host()->plugin->destroy_context(reference);
    check_pairs(&list, &expected, 1e-9);

    /* Held by another context, the matrix leaves each budget to the vectors. */
    move_sparse(matrix, context_with(USUAL), current_target->backend);
    for (size_t i = 0; i < count; i++) {
        check_same_bits(context_with(settings[i]), matrix, n, &expected);
    }
    for (; *rooms; rooms++) {
        uint64_t bytes = (uint64_t)(*rooms * n * expected.parts) * sizeof(double);
        axfold_context *context =
            own_context((axfold_options){.memory = bytes, .device_memory = bytes});
        check_same_bits(context, matrix, n, &expected);
        host()->plugin->destroy_context(context);
    }
    axfold_release(expected.copy);
    free_sparse(matrix);
    free_triplets(&list);
}

void lanczos_has_the_same_bits_everywhere(void **state) {
    (void)state;
    const setting some[] = {USUAL,       MANY_THREADS, ONE_THREAD,    ALWAYS_EXACT,
                            SMALL_TILES, TINY_TILES,   EXACT_IN_TILES};
    check_everywhere(2500, "float64", some, COUNT_OF(some),
                     (const int[]){6, 7, 8, 9, 10, 16, 24, 0});
    check_everywhere(40, "float64", &(setting){TIGHT_MEMORY}, 1, (const int[]){0});
    /* Long enough for threads, and for partial sums of partial sums. */
    check_everywhere(17001, "complex128", some, 2, (const int[]){6, 0});
}
