/* spmv on cases whose answers are known without an oracle. */
#include "conformance/products.h"

#include <math.h>

static strided vector_of(const char *type, int64_t n, const void *elements) {
    view layout = {axfold_dtype_named(type), 1, .shape = {n}};
    lay_out_densely(&layout, false, 0);
    strided x = new_strided(layout);
    memcpy(x.buffer, elements, (size_t)n * layout.dtype.bits / 8);
    return x;
}

void spmv_gives_the_reference_values(void **state) {
    (void)state;
    static const struct {
        double a[3];
        double x[3];
        double y;
    } all[] = {
        {{1e16, 1, -1e16}, {1, 1, 1}, 1},
        {{1 + 0x1p-30, -1, 0}, {1 - 0x1p-30, 1, 5}, -0x1p-60},
        {{1e200, 1e200, 1}, {1e200, -1e200, 1}, 1},
        {{1e308, 1e308, -1e308}, {1, 1, 1}, 1e308},
        {{1e200, 1, 1}, {-1e200, 1, 1}, -INFINITY},
        {{1e200, INFINITY, 1}, {-1e200, 1, 1}, INFINITY},
        {{INFINITY, 1, 1}, {0, 1, 1}, NAN},
        {{0, 1, 1}, {-INFINITY, 1, 1}, NAN},
        {{INFINITY, 1, 1}, {1, -INFINITY, 1}, NAN},
        {{-0.0, 0, -1}, {1, -1, 0}, 0},
        /* Ties, and what lies far below the least subnormal but still breaks them. */
        {{1, 0x1p-53, 0}, {1, 1, 1}, 1},
        {{1, 0x1p-53, 5e-324}, {1, 1, 5e-324}, 1 + 0x1p-52},
        {{1 + 0x1p-52, 0x1p-53, -0x1p-600}, {1, 1, 0x1p-600}, 1 + 0x1p-52},
        {{5e-324, 0, 0}, {0.5, 1, 1}, 0},
        {{5e-324, 0x1p-900, 0}, {0.5, 0x1p-900, 1}, 5e-324},
        {{5e-324, 5e-324, 5e-324}, {0.25, 0.25, 0.25}, 5e-324},
        {{-0x1p-600, 0, 0}, {0x1p-600, 1, 1}, -0.0},
        /* The product is normal, and its lower half underflows. */
        {{0x1.0000000000001p-500, -0x1.0000000000002p-500, 5e-324},
         {0x1.0000000000001p-500, 0x1p-500, 0.5},
         5e-324},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        triplets matrix = new_triplets(2, 3, "float64");
        for (int64_t j = 0; j < 3; j++) {
            add_entry(&matrix, 0, j, all[i].a[j], 0);
        }
        strided x = vector_of("float64", 3, all[i].x);
        verdict outcome = check_product(&matrix, &x, (multiplication){0}, NULL);
        assert_int_equal(outcome.first[0], bits_of(matrix.dtype, all[i].y));
        free_strided(&x);
        free_triplets(&matrix);
    }
}

/* Reading CSC as CSR would give the conjugate, which no eigenvalue shows. */
void spmv_of_an_expanded_triangle(void **state) {
    (void)state;
    triplets upper = new_triplets(3, 3, "complex128");
    add_entry(&upper, 0, 0, 2, 0);
    add_entry(&upper, 0, 1, 1, 1);
    add_entry(&upper, 1, 1, 3, 0);
    add_entry(&upper, 1, 2, 0, -2);
    add_entry(&upper, 2, 2, 4, 0);
    strided ones = vector_of("int64", 3, (int64_t[]){1, 1, 1});
    for (int i = 0; i < 9; i++) {
        sparse_operand *x = new_sparse(&upper, (sparse_storage){.format = sparse_formats[i % 3]});
        record first = {0};
        record second = {0};
        record third = {0};
        axfold_value *full = must_run(operation_named("hermitian_expand"), context_with(USUAL),
                                      put(&first, "x", x->record.value));
        put(&second, "format", axfold_text(sparse_formats[i / 3]));
        axfold_value *converted = must_run(operation_named("sparse_convert"), context_with(USUAL),
                                           put(&second, "x", *full));
        put(&third, "x", strided_value(&ones, false));
        axfold_value *y = must_run(operation_named("spmv"), context_with(USUAL),
                                   put(&third, "matrix", *converted));
        axfold_value *copy = must_copy(context_with(USUAL), y, NULL);
        assert_memory_equal(copy->array.data, ((double[]){3, 1, 4, -3, 4, 2}), 6 * sizeof(double));
        axfold_release(copy);
        axfold_release(y);
        axfold_release(converted);
        axfold_release(full);
        free_sparse(x);
    }
    free_strided(&ones);
    free_triplets(&upper);
}

void spmv_of_integers_is_exact(void **state) {
    (void)state;
    const uint64_t big = (1ULL << 53) + 1;
    const uint64_t least = 1ULL << 63;
    const struct {
        const char *types[2];
        uint64_t a[3];
        uint64_t x[3];
        bool overflows;
        uint64_t y;
    } all[] = {
        {{"int64", "int64"}, {big, 2, 0}, {3, 1, 1}, false, 3 * big + 2},
        {{"int64", "int64"}, {least, least, 7}, {INT64_MAX, -(uint64_t)INT64_MAX, 1}, false, 7},
        {{"int64", "int64"}, {least, 0, 0}, {1, 1, 1}, false, least},
        {{"int64", "int64"}, {least, 0, 0}, {UINT64_MAX, 1, 1}, true, 0},
        {{"int64", "int64"}, {1ULL << 32, 0, 0}, {1ULL << 32, 1, 1}, true, 0},
        {{"uint64", "uint64"}, {least, INT64_MAX, 0}, {1, 1, 1}, false, UINT64_MAX},
        {{"uint64", "uint64"}, {least, least, 0}, {1, 1, 1}, true, 0},
        {{"uint64", "int64"}, {UINT64_MAX, least, 0}, {1, UINT64_MAX, 1}, false, INT64_MAX},
        /* Times 1, -1 and 0 as float64: no integer is rounded before it is multiplied. */
        {{"int64", "float64"},
         {big, big - 1, 5},
         {0x3ffULL << 52, 0xbffULL << 52},
         false,
         0x3ffULL << 52},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        triplets matrix = new_triplets(5000, 3, all[i].types[0]);
        for (int64_t row = all[i].overflows ? 1234 : 0; row < 5000; row += 600) {
            for (int64_t j = 0; j < 3; j++) {
                add_triplet(&matrix, (triplet){row, j, {all[i].a[j]}});
            }
        }
        strided x = vector_of(all[i].types[1], 3, all[i].x);
        verdict outcome =
            check_product(&matrix, &x, (multiplication){.run_with = MANY_THREADS}, NULL);
        assert_int_equal(outcome.overflowed, all[i].overflows);
        assert_int_equal(outcome.first[0], all[i].y);
        free_strided(&x);
        free_triplets(&matrix);
    }
}

void spmv_of_empty_matrices(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{0, 0}, {0, 2}, {3, 0}, {5000, 2}};
    for (size_t i = 0; i < 3 * COUNT_OF(shapes); i++) {
        triplets matrix = new_triplets(shapes[i / 3][0], shapes[i / 3][1], "float64");
        strided x = vector_of("float64", matrix.shape[1], (double[]){NAN, INFINITY});
        multiplication how = {.storage = {.format = sparse_formats[i % 3]}, .on_backend = i % 2};
        assert_int_equal(check_product(&matrix, &x, how, NULL).first[0], 0);
        free_strided(&x);
    }
}
