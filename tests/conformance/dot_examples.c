/* Sums of products with known answers, and calls that have none. */
#include "conformance/dot_trial.h"

#include <float.h>
#include <math.h>

static factor vector_of(const char *type, int64_t count, const void *values) {
    factor f = {.v = {axfold_dtype_named(type), 1, .shape = {count}},
                .buffer = values,
                .from = IN_BACKEND_MEMORY};
    lay_out_densely(&f.v, false, 0);
    return f;
}

static factor matrix_of(const char *type, int64_t rows, int64_t columns, flavour data) {
    factor f = {.v = {axfold_dtype_named(type), 2, .shape = {rows, columns}},
                .data = data,
                .from = IN_BACKEND_MEMORY};
    lay_out_densely(&f.v, false, 0);
    return f;
}

/* On the fast path, in the fallback and across tiles. Returns the first of those. */
static verdict run_each_way(dot_trial t) {
    static const setting settings[] = {ALWAYS_EXACT, TINY_TILES, USUAL};
    verdict last = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        t.run_with = settings[i];
        last = run_dot(&t);
    }
    return last;
}

void dot_gives_the_reference_values(void **state) {
    (void)state;
    static const struct {
        double a[3];
        double b[3];
        double dot;
    } cases[] = {
        {{1 + 0x1p-30, -1}, {1 - 0x1p-30, 1}, -0x1p-60},
        {{1e200, 1e200, 1}, {1e200, -1e200, 1}, 1},
        {{1e200}, {-1e200}, -INFINITY},
        {{DBL_MAX, DBL_MAX, DBL_MAX}, {1, 1, -1}, DBL_MAX},
        {{1e200, INFINITY}, {1e200, -1e-300}, -INFINITY},
        {{INFINITY, 1}, {0, 1}, NAN},
        {{INFINITY, 1}, {1, -INFINITY}, NAN},
        {{0x1p-537}, {0x1p-538}, 0}, /* half the least subnormal: a tie */
        {{0x1p-537, 0x1p-1074}, {0x1p-538, 0x1p-1074}, 0x1p-1074},
        {{1e-300}, {-1e-300}, -0.0},
        {{1, 0x1p-53, 0x1p-1000}, {1, 1, 0x1p-1000}, 1 + 0x1p-52},
        {{-0.0, 0, -1}, {1, -1, 0}, 0},
    };
    axfold_dtype float64 = axfold_dtype_named("float64");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        verdict got = run_each_way((dot_trial){.a = vector_of("float64", 3, cases[i].a),
                                               .b = vector_of("float64", 3, cases[i].b),
                                               .axes = 1});
        assert_int_equal(got.first[0], bits_of(float64, cases[i].dot));
    }

    /* Rounding through float64 would give 1. */
    const float factors[] = {1, 0x1p-12F, 0x1p-30F};
    verdict got =
        run_each_way((dot_trial){.a = vector_of("float32", 3, factors), .norm = true, .axes = 1});
    assert_int_equal(got.first[0], bits_of(axfold_dtype_named("float32"), 1 + 0x1p-23));

    /* (3 + i)(1 - 2i) + (1 + 2i)(3 + i) */
    got = run_each_way((dot_trial){.a = vector_of("complex128", 2, (double[]){3, 1, 1, 2}),
                                   .b = vector_of("complex64", 2, (float[]){1, 2, 3, -1}),
                                   .axes = 1,
                                   .conj_b = true});
    assert_int_equal(got.first[0], bits_of(float64, 6));
    assert_int_equal(got.first[1], bits_of(float64, 2));

    /* A real factor has no imaginary zero to meet the infinity. */
    got = run_each_way((dot_trial){.a = vector_of("float64", 1, (double[]){2}),
                                   .b = vector_of("complex128", 1, (double[]){3, INFINITY}),
                                   .axes = 1,
                                   .conj_b = true});
    assert_int_equal(got.first[0], bits_of(float64, 6));
    assert_int_equal(got.first[1], bits_of(float64, -INFINITY));
}

void dot_of_integers_overflows_only_at_the_end(void **state) {
    (void)state;
    const int64_t a[] = {INT64_MAX, INT64_MAX - 1, 1};
    const int64_t b[] = {INT64_MAX - 2, 1 - INT64_MAX, 8};
    dot_trial t = {.a = vector_of("int64", 3, a), .b = vector_of("int64", 3, b), .axes = 1};
    assert_int_equal(run_each_way(t).first[0], 7);
    t.axes = 0;
    assert_true(run_each_way(t).overflowed);

    /* The low half of an integer that no double holds must not meet the infinity. */
    t = (dot_trial){.a = vector_of("int64", 1, (int64_t[]){1 - INT64_MAX}),
                    .b = vector_of("float32", 1, (float[]){INFINITY}),
                    .axes = 1};
    assert_int_equal(run_each_way(t).first[0], bits_of(axfold_dtype_named("float64"), -INFINITY));
}

void dot_takes_the_fallback_only_when_it_must(void **state) {
    (void)state;
    static const char *const types[] = {"float32", "complex64", "float64", "complex128"};
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        const char *type = types[i / 2];
        int64_t terms = i % 2 ? 3 : 200;
        dot_trial t = {.a = matrix_of(type, 30, terms, ORDINARY),
                       .b = matrix_of(type, 30, terms, ORDINARY),
                       .axes = 2,
                       .conj_b = true,
                       .seed = i};
        assert_int_equal(run_dot(&t).recomputed, 0);
        t.norm = true; /* whose imaginary part cancels */
        assert_int_equal(run_dot(&t).recomputed, 0);
        t.norm = false;
        t.dtype = i / 2 % 2 ? "complex128" : "float64";
        assert_int_equal(run_dot(&t).recomputed, 0);
        t.a.data = MOSTLY_NAN;
        assert_int_equal(run_dot(&t).recomputed, 0);
    }
    double infinities[40];
    for (size_t i = 0; i < COUNT_OF(infinities); i++) {
        infinities[i] = i % 3 ? 1e300 : -INFINITY;
    }
    dot_trial t = {.a = vector_of("float64", 40, infinities), .norm = true, .axes = 1};
    assert_int_equal(run_dot(&t).recomputed, 0);
    t = (dot_trial){.a = vector_of("float64", 2, infinities + 1), .norm = true, .axes = 1};
    assert_int_equal(run_dot(&t).recomputed, 1);
}

/* A limb fills fastest with products of one sign that have every bit set and lie at its top. Trying
 * 32 exponents in a row is sure to find that place. */
void dot_passes_its_carries_on(void **state) {
    (void)state;
    for (int i = 0; i < 2 * 32; i++) {
        const char *type = i < 32 ? "complex64" : "complex128";
        axfold_dtype real = part_type(axfold_dtype_named(type));
        uint64_t numbers[2][2] = {{0}};
        for (int part = 0; part < 2; part++) {
            set_bits(numbers[0], real, part, bits_of(real, ldexp(1, i % 32)) - 1);
            set_bits(numbers[1], real, part, bits_of(real, 1) - 1);
        }
        dot_trial t = {.a = vector_of(type, 1, numbers[0]),
                       .b = vector_of(type, 1, numbers[1]),
                       .axes = 1,
                       .conj_b = true,
                       .real = true,
                       .run_with = ALWAYS_EXACT};
        t.a.v.shape[0] = 3000;
        t.a.v.strides[0] = 0;
        assert_int_equal(run_dot(&t).recomputed, 1);
    }
}

static axfold_status try_dot(bool plan, axfold_value a, axfold_value b, const char *name,
                             axfold_value value, axfold_value **result) {
    const axfold_operation *dot = operation_named("dot");
    record arguments = {0};
    put(&arguments, "a", a);
    put(&arguments, "b", b);
    axfold_call call = {.arguments = put(&arguments, name, value)};
    return try_call(plan ? dot->plan : dot->run, dot, context_with(USUAL), call, result);
}

void dot_of_more_than_2_to_32_products(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* it would take many minutes */
#endif
    if (current_target->device_type == AXFOLD_DEVICE_CPU &&
        strcmp(current_target->name, "cpu-avx2") != 0) {
        skip(); /* on the host, one fast target will do */
    }
    enum { COUNT = 65600 };
    static float numbers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = (float)(i + 1 == COUNT ? COUNT + 1 : 1);
    }
    axfold_dtype float32 = axfold_dtype_named("float32");
    int64_t shape[] = {COUNT, 1};
    axfold_value *result = NULL;
    assert_int_equal(try_dot(false, axfold_array(numbers, float32, 1, shape, NULL),
                             axfold_array(numbers, float32, 2, shape, NULL), "real",
                             axfold_bool(true), &result),
                     AXFOLD_OK);
    axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
    assert_true(*(const float *)copy->array.data == (float)(4.0 * COUNT * COUNT));
    axfold_release(copy);
    axfold_release(result);
}

void dot_plans_from_descriptions(void **state) {
    (void)state;
    axfold_value weights =
        axfold_array(NULL, axfold_dtype_named("float64"), 1, (int64_t[]){7}, NULL);
    axfold_value data = axfold_array(NULL, axfold_dtype_named("complex64"), 3, (int64_t[]){5, 6, 7},
                                     (int64_t[]){1, 5, 30});
    /* The second input names the axes, and the first the one that it leaves. */
    axfold_value names[] = {axfold_text("particle"), axfold_text("angle"), axfold_text(""),
                            axfold_text("radius")};
    const axfold_value *items[] = {&names[0], &names[1], &names[2], &names[3]};
    record facts[2] = {0};
    data.meta = put(&facts[0], "dims", axfold_list(3, items));
    weights.meta = put(&facts[1], "dims", axfold_list(1, items + 3));
    axfold_value *plan = NULL;
    assert_int_equal(try_dot(true, weights, data, "axes", names[3], &plan), AXFOLD_OK);
    assert_string_equal(axfold_member(plan->meta, "dims")->items[1]->text, "angle");
    assert_string_equal(axfold_dtype_name(plan->array.dtype), "complex128");
    assert_int_equal(plan->array.ndim, 2);
    assert_memory_equal(plan->array.shape, ((int64_t[]){5, 6}), 2 * sizeof(int64_t));
    assert_string_equal(axfold_member_text(plan->meta, "order"), "column_major");
    axfold_release(plan);
}

void dot_refuses_what_has_no_answer(void **state) {
    (void)state;
    float numbers[12] = {0};
    axfold_dtype float32 = axfold_dtype_named("float32");
    axfold_value a = axfold_array(numbers, float32, 2, (int64_t[]){2, 3}, NULL);
    axfold_value b =
        axfold_array(numbers, axfold_dtype_named("complex64"), 1, (int64_t[]){2}, NULL);
    axfold_value *result = NULL;
    assert_int_equal(try_dot(false, a, b, "real", axfold_bool(true), &result), AXFOLD_BAD_INPUT);
    assert_contains(last_error.message,
                    "a is float32 [2, 3] and b is complex64 [2], which do not broadcast");
    assert_int_equal(try_dot(false, a, a, "axes", axfold_integer(2), &result), AXFOLD_INVALID);
    assert_contains(last_error.message, "axis 2 is out of range");
    assert_int_equal(try_dot(false, a, a, "dtype", axfold_text("int64"), &result), AXFOLD_INVALID);
    assert_contains(last_error.message, "choose a real floating-point type");
    assert_int_equal(try_dot(false, b, b, "dtype", axfold_text("float32"), &result),
                     AXFOLD_INVALID);
    assert_contains(last_error.message, "choose a complex type");

    int64_t tall[] = {(int64_t)1 << 30, 1};
    assert_int_equal(try_dot(true, axfold_array(NULL, float32, 2, tall, NULL),
                             axfold_array(NULL, float32, 1, tall, NULL), "real", axfold_bool(true),
                             &result),
                     AXFOLD_BAD_INPUT);
    assert_contains(last_error.message, "is too large");
    assert_null(result);
}
