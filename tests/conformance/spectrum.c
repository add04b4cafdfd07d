#include "conformance/spectrum.h"

#include <complex.h>
#include <math.h>

axfold_context *own_context(axfold_options options) {
    record settings = {0};
    options.backend = current_target->backend;
    if (current_target->simd) {
        options.settings = put(&settings, "simd", axfold_text(current_target->simd));
    }
    return new_context(options);
}

axfold_status try_lanczos(axfold_context *context, const axfold_value *matrix, request asked,
                          axfold_value **result) {
    const axfold_value none = axfold_value_of_kind(AXFOLD_NONE);
    record arguments = {0};
    put(&arguments, "matrix", *matrix);
    put(&arguments, "start", asked.start ? *asked.start : none);
    put(&arguments, "k", asked.k ? axfold_integer(asked.k) : none);
    put(&arguments, "tol", asked.tol != 0.0 ? axfold_real(asked.tol) : none);
    put(&arguments, "max_iter", asked.max_iter ? axfold_integer(asked.max_iter) : none);
    put(&arguments, "seed", asked.seed ? axfold_integer(asked.seed) : none);
    put(&arguments, "vectors", asked.no_vectors ? none : axfold_bool(true));
    const axfold_operation *lanczos = operation_named("lanczos");
    return try_call(lanczos->run, lanczos, context, (axfold_call){.arguments = &arguments.value},
                    result);
}

spectrum spectrum_of(axfold_context *context, const axfold_value *matrix, request asked) {
    axfold_value *result = NULL;
    assert_succeeds(try_lanczos(context, matrix, asked, &result));
    axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
    axfold_release(result);
    const axfold_tensor *values = &axfold_member(copy, "values")->array;
    const axfold_value *vectors = axfold_member(copy, "vectors");
    assert_int_equal(values->shape[0], asked.k ? asked.k : 1);
    assert_int_equal(vectors == NULL, asked.no_vectors);
    return (spectrum){.count = values->shape[0],
                      .iterations = *(const int64_t *)axfold_member(copy, "iterations")->array.data,
                      .parts = vectors ? vectors->array.dtype.bits / 64 : 0,
                      .values = values->data,
                      .residuals = axfold_member(copy, "residuals")->array.data,
                      .vectors = vectors ? vectors->array.data : NULL,
                      .copy = copy};
}

spectrum spectrum_of_list(const triplets *list, request asked) {
    sparse_operand *matrix = new_sparse(list, (sparse_storage){0});
    spectrum got = spectrum_of(context_with(USUAL), &matrix->record.value, asked);
    free_sparse(matrix);
    return got;
}

static bool is_complex(const triplets *list) {
    return list->dtype.code == AXFOLD_TYPE_COMPLEX;
}

void add_pair(triplets *list, int64_t row, int64_t column, double real, double imaginary) {
    imaginary = is_complex(list) && row != column ? imaginary : 0.0;
    add_entry(list, row, column, real, imaginary);
    if (row != column) {
        add_entry(list, column, row, real, -imaginary);
    }
}

double random_real(random_state *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-52 - 1.0;
}

triplets second_differences(int64_t n) {
    triplets list = new_triplets(n, n, "float64");
    for (int64_t i = 0; i < n; i++) {
        add_pair(&list, i, i, 2, 0);
        if (i + 1 < n) {
            add_pair(&list, i, i + 1, -1, 0);
        }
    }
    return list;
}

static long double complex number_at(const void *numbers, int parts, int64_t at) {
    double z[2] = {0.0, 0.0};
    memcpy(z, (const double *)numbers + at * parts, (size_t)parts * sizeof *z);
    return z[0] + z[1] * (long double complex)I;
}

static long double complex entry_of(const triplets *list, int64_t e) {
    return number_at(list->items[e].bits, is_complex(list) ? 2 : 1, 0);
}

/* Zeroes a[p][q] of a real symmetric matrix. */
static void rotate(long double *a, int64_t n, int64_t p, int64_t q) {
    long double angle = atanl(2 * a[p * n + q] / (a[q * n + q] - a[p * n + p])) / 2;
    long double c = cosl(angle);
    long double s = sinl(angle);
    for (int side = 0; side < 2; side++) {
        for (int64_t i = 0; i < n; i++) {
            long double *x = side ? &a[p * n + i] : &a[i * n + p];
            long double *y = side ? &a[q * n + i] : &a[i * n + q];
            long double old = *x;
            *x = c * old - s * *y;
            *y = s * old + c * *y;
        }
    }
    a[p * n + q] = a[q * n + p] = 0;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A + iB has the eigenvalues of [[A, -B], [B, A]], where each comes twice. */
void diagonalise(const triplets *list, double *values) {
    int64_t rows = list->shape[0];
    int64_t copies = is_complex(list) ? 2 : 1;
    int64_t n = rows * copies;
    long double *a = calloc((size_t)(n * n), sizeof *a);
    double *all = calloc((size_t)n, sizeof *all);
    require(a && all);
    long double largest = 0;
    for (int64_t e = 0; e < list->count; e++) {
        long double *place = &a[list->items[e].row * n + list->items[e].column];
        *place = creall(entry_of(list, e));
        if (copies == 2) {
            place[rows * n + rows] = *place;
            place[rows * n] = cimagl(entry_of(list, e));
            place[rows] = -place[rows * n];
        }
        largest = fmaxl(largest, cabsl(entry_of(list, e)));
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (int64_t p = 0; p < n; p++) {
            for (int64_t q = p + 1; q < n; q++) {
                if (fabsl(a[p * n + q]) > 1e-17L * largest) {
                    rotate(a, n, p, q);
                    changed = true;
                }
            }
        }
    }
    for (int64_t i = 0; i < n; i++) {
        all[i] = (double)a[i * n + i];
    }
    qsort(all, (size_t)n, sizeof *all, by_value);
    for (int64_t i = 0; i < rows; i++) {
        values[i] = all[i * copies];
    }
    free(all);
    free(a);
}

void assert_near(double got, double expected, double distance) {
    if (!(fabs(got - expected) <= distance)) {
        fail_msg("%.17g is not within %g of %.17g", got, distance, expected);
    }
}

static void check_residual(const triplets *list, const spectrum *got, int64_t level, double bound) {
    int64_t n = list->shape[0];
    long double complex *rest = calloc((size_t)n, sizeof *rest);
    long double *sizes = calloc((size_t)n, sizeof *sizes);
    require(rest && sizes);
    for (int64_t e = 0; e < list->count; e++) {
        long double complex term = entry_of(list, e) * number_at(got->vectors, got->parts,
                                                                 level * n + list->items[e].column);
        rest[list->items[e].row] += term;
        sizes[list->items[e].row] += fabsl(creall(term)) + fabsl(cimagl(term));
    }
    long double squares = 0;
    long double noise = 0;
    for (int64_t i = 0; i < n; i++) {
        rest[i] -= got->values[level] * number_at(got->vectors, got->parts, level * n + i);
        squares += creall(rest[i] * conjl(rest[i]));
        noise += sizes[i] * sizes[i];
    }
    assert_near(got->residuals[level], (double)sqrtl(squares), (double)(sqrtl(noise) * 0x1p-51L));
    assert_near(got->residuals[level], 0, bound);
    free(sizes);
    free(rest);
}

static void check_phase(const spectrum *got, int64_t level, int64_t n) {
    long double largest = 0;
    for (int64_t i = 0; i < n; i++) {
        largest = fmaxl(largest, cabsl(number_at(got->vectors, got->parts, level * n + i)));
    }
    int64_t first = level * n;
    while (cabsl(number_at(got->vectors, got->parts, first)) < 0.999L * largest) {
        first++;
    }
    long double complex pivot = number_at(got->vectors, got->parts, first);
    assert_true(creall(pivot) > 0 && cimagl(pivot) == 0);
}

void check_pairs(const triplets *list, const spectrum *got, double bound) {
    int64_t n = list->shape[0];
    require(got->vectors);
    for (int64_t level = 0; level < got->count; level++) {
        assert_true(level == 0 || got->values[level - 1] <= got->values[level]);
        check_residual(list, got, level, bound);
        check_phase(got, level, n);
        for (int64_t other = 0; other <= level; other++) {
            long double complex dot = 0;
            for (int64_t i = 0; i < n; i++) {
                dot += conjl(number_at(got->vectors, got->parts, other * n + i)) *
                       number_at(got->vectors, got->parts, level * n + i);
            }
            assert_near((double)cabsl(dot - (other == level)), 0, 1e-14);
        }
    }
}
