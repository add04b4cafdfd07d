/* Scans whose answers are known beforehand. */
#include "conformance/trial.h"

#include <float.h>
#include <math.h>

#define DOUBLES(...) (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))

static axfold_status try_scan(setting with, bool plan, record *arguments, axfold_value **result) {
    const axfold_operation *scan = operation_named("scan");
    return try_call(plan ? scan->plan : scan->run, scan, context_with(with),
                    (axfold_call){.arguments = &arguments->value}, result);
}

/* Scans a short vector of a floating-point type with every setting. */
static void expect(const char *type_name, const char *mode, const double *terms, size_t count,
                   const double *prefixes, size_t prefix_count) {
    axfold_dtype type = axfold_dtype_named(type_name);
    uint64_t buffer[8];
    int64_t length = (int64_t)count;
    for (int64_t i = 0; i < length; i++) {
        set_bits(buffer, type, i, bits_of(type, terms[i]));
    }
    record arguments = {0};
    put(&arguments, "x", axfold_array(buffer, type, 1, &length, NULL));
    if (mode) {
        put(&arguments, "mode", axfold_text(mode));
    }
    for (setting with = USUAL; with < SETTINGS; with++) {
        axfold_value *result = NULL;
        assert_succeeds(try_scan(with, false, &arguments, &result));
        axfold_value *copy = must_copy(context_with(with), result, NULL);
        assert_int_equal(copy->array.shape[0], prefix_count);
        for (int64_t i = 0; i < (int64_t)prefix_count; i++) {
            assert_int_equal(get_bits(copy->array.data, type, i), bits_of(type, prefixes[i]));
        }
        axfold_release(copy);
        axfold_release(result);
    }
}

void scan_gives_the_reference_values(void **state) {
    (void)state;
    expect("float64", NULL, DOUBLES(2, 0, 3), DOUBLES(2, 2, 5));
    expect("float64", "exclusive", DOUBLES(2, 0, 3), DOUBLES(0, 2, 2));
    expect("float64", "offsets", DOUBLES(2, 0, 3), DOUBLES(0, 2, 2, 5));
    expect("float64", NULL, DOUBLES(1e16, 1, 1, -1e16), DOUBLES(1e16, 1e16, 1e16 + 2, 2));
    expect("float32", NULL, DOUBLES(1, 0x1p-24, 0x1p-60), DOUBLES(1, 1, 1 + 0x1p-23));
    expect("float16", NULL, DOUBLES(2048, 1, 0x1p-24), DOUBLES(2048, 2048, 2050));
    expect("float32", "exclusive", DOUBLES(7), DOUBLES(0));
    expect("float32", "offsets", NULL, 0, DOUBLES(0));
    expect("float32", "exclusive", NULL, 0, NULL, 0);
}

void scan_of_special_values(void **state) {
    (void)state;
    static const char *const types[] = {"float16", "float32", "float64"};
    static const double largest[] = {65504, FLT_MAX, DBL_MAX};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        double max = largest[i];
        expect(types[i], NULL, DOUBLES(-0.0, -0.0, -1, 1), DOUBLES(0, 0, -1, 0));
        expect(types[i], NULL, DOUBLES(1, INFINITY, 1, -INFINITY, 1),
               DOUBLES(1, INFINITY, INFINITY, NAN, NAN));
        expect(types[i], NULL, DOUBLES(1, NAN, INFINITY), DOUBLES(1, NAN, NAN));
        expect(types[i], NULL, DOUBLES(max, max, -max, -max, 1), DOUBLES(max, INFINITY, max, 0, 1));
        expect(types[i], NULL, DOUBLES(max, max, -INFINITY), DOUBLES(max, INFINITY, -INFINITY));
    }
}

void scan_describes_its_result(void **state) {
    (void)state;
    int16_t data[] = {1, 2, 3, 4, 5, 6};
    axfold_value x =
        axfold_array(data, axfold_dtype_named("int16"), 2, (int64_t[]){2, 3}, (int64_t[]){1, 2});
    axfold_value names[] = {axfold_text("cell"), axfold_text("time")};
    axfold_value dims = axfold_value_of_kind(AXFOLD_LIST);
    dims.count = 2;
    dims.items = (const axfold_value *[]){&names[0], &names[1]};
    record meta = {0};
    x.meta = put(&meta, "dims", dims);
    record arguments = {0};
    put(&arguments, "x", x);
    put(&arguments, "axis", axfold_text("time"));
    put(&arguments, "mode", axfold_text("offsets"));
    for (int plan = 0; plan < 2; plan++) {
        axfold_value *result = NULL;
        assert_succeeds(try_scan(USUAL, plan, &arguments, &result));
        assert_string_equal(axfold_dtype_name(result->array.dtype), "int64");
        assert_memory_equal(result->array.shape, ((int64_t[]){2, 4}), 2 * sizeof(int64_t));
        assert_memory_equal(result->array.strides, ((int64_t[]){1, 2}), 2 * sizeof(int64_t));
        assert_string_equal(axfold_member(result->meta, "dims")->items[1]->text, "time");
        if (plan) {
            assert_null(result->array.data);
        } else {
            assert_int_equal(result->array.device.device_type, current_target->device_type);
            axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
            assert_memory_equal(copy->array.data, ((int64_t[]){0, 0, 1, 2, 4, 6, 9, 12}),
                                8 * sizeof(int64_t));
            axfold_release(copy);
        }
        axfold_release(result);
    }
}

/* Plans offsets, and returns the axis that grew, or -1 after a refusal. */
static int planned_axis(int rank, int64_t *shape, int axis_count, const int64_t *axes) {
    record arguments = {0};
    integers list;
    put(&arguments, "x", axfold_array(NULL, axfold_dtype_named("float32"), rank, shape, NULL));
    put(&arguments, "mode", axfold_text("offsets"));
    if (axes) {
        put(&arguments, "axis", integer_list(&list, axis_count, axes));
    }
    axfold_value *result = NULL;
    if (try_scan(USUAL, true, &arguments, &result) != AXFOLD_OK) {
        assert_int_equal(last_error.status, AXFOLD_INVALID);
        assert_non_null(strstr(last_error.message, "axis"));
        return -1;
    }
    int grown = 0;
    while (grown < rank && result->array.shape[grown] == shape[grown]) {
        grown++;
    }
    axfold_release(result);
    return grown;
}

void scan_refuses_a_bad_axis(void **state) {
    (void)state;
    assert_int_equal(planned_axis(2, (int64_t[]){5, 1}, 0, NULL), 0);
    assert_int_equal(planned_axis(2, (int64_t[]){1, 5}, 0, NULL), 1);
    assert_int_equal(planned_axis(2, (int64_t[]){2, 5}, 1, (int64_t[]){-1}), 1);
    assert_int_equal(planned_axis(2, (int64_t[]){2, 5}, 0, NULL), -1);
    assert_int_equal(planned_axis(2, (int64_t[]){2, 5}, 1, (int64_t[]){2}), -1);
    assert_int_equal(planned_axis(2, (int64_t[]){2, 5}, 2, (int64_t[]){0, 1}), -1);
    assert_int_equal(planned_axis(2, (int64_t[]){2, 5}, 0, (int64_t[]){0}), -1);
    assert_int_equal(planned_axis(0, NULL, 0, NULL), -1);
}

void scan_reports_the_lowest_overflow(void **state) {
    (void)state;
    /* Column 7 passes the limit in row 200 and comes back; column 2 passes it later, for good. */
    static int64_t data[300][10];
    data[0][7] = data[100][2] = INT64_MAX;
    data[200][7] = data[299][2] = 1;
    data[201][7] = -1;
    for (setting with = USUAL; with < SETTINGS; with++) {
        trial t = {.input = {axfold_dtype_named("int64"), 2, .shape = {300, 10}},
                   .axes = 1,
                   .scan = "inclusive",
                   .buffer = data,
                   .run_with = with};
        lay_out_densely(&t.input, false, 0);
        assert_true(run_trial(&t).overflowed);
        assert_non_null(strstr(last_error.message, "[200, 7]"));

        /* The total is not among the exclusive prefixes. */
        t.input = (view){t.input.dtype, 1, {300}, {10}, 2, 3000};
        assert_true(run_trial(&t).overflowed);
        t.scan = "exclusive";
        assert_false(run_trial(&t).overflowed);
    }
}

void scan_takes_the_fallback_only_when_it_must(void **state) {
    (void)state;
    static const char *const types[] = {"float32", "float64"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        trial t = {.input = {axfold_dtype_named(types[i]), 1, .shape = {8000}},
                   .axes = 1,
                   .scan = "inclusive"};
        lay_out_densely(&t.input, false, 0);
        for (int round = 0; round < 4; round++) {
            t.data = round % 2 ? MOSTLY_NAN : ORDINARY;
            t.run_with = round / 2 ? SMALL_TILES : USUAL;
            assert_int_equal(run_trial(&t).recomputed, 0);
        }
        t.run_with = ALWAYS_EXACT;
        assert_int_equal(run_trial(&t).recomputed, 8000);
    }
}
