/* transpose: worked examples, names, plans and errors. */
#include "conformance/rig.h"

static axfold_value cube(void *data) {
    static int64_t shape[] = {2, 3, 2};
    return axfold_array(data, axfold_dtype_named("int16"), 3, shape, NULL);
}

static int16_t counts[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static void expect_buffer(const record *arguments, const char *order, const void *expected,
                          size_t bytes) {
    axfold_context *context = context_with(USUAL);
    axfold_value *result = must_run(operation_named("transpose"), context, &arguments->value);
    assert_string_equal(axfold_member_text(result->meta, "order"), order);
    assert_int_equal(result->array.device.device_type, current_target->device_type);
    axfold_value *copy = must_copy(context, result, NULL);
    assert_memory_equal(copy->array.data, expected, bytes);
    axfold_release(copy);
    axfold_release(result);
}

void transpose_gives_the_reference_values(void **state) {
    (void)state;
    static const int16_t reversed[] = {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11};
    static const int16_t rotated[] = {0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11};
    integers list;
    record plain = {0};
    put(&plain, "x", cube(counts));
    expect_buffer(&plain, "row_major", reversed, sizeof counts);
    /* Reversing both the axes and the order moves nothing. */
    put(&plain, "order", axfold_text("column_major"));
    expect_buffer(&plain, "column_major", counts, sizeof counts);
    put(&plain, "perm", integer_list(&list, 3, (int64_t[]){0, 1, 2}));
    expect_buffer(&plain, "column_major", reversed, sizeof counts);

    record turned = {0};
    put(&turned, "x", cube(counts));
    put(&turned, "perm", integer_list(&list, 3, (int64_t[]){-1, 0, 1}));
    expect_buffer(&turned, "row_major", rotated, sizeof counts);

    /* A signalling NaN, one with a payload, -0 and a subnormal, stored by columns. */
    uint32_t odd[] = {0x7f800001, 0xffc12345, 0x80000000, 1};
    record floats = {0};
    put(&floats, "x",
        axfold_array(odd, axfold_dtype_named("float32"), 2, (int64_t[]){2, 2}, (int64_t[]){1, 2}));
    expect_buffer(&floats, "column_major", (uint32_t[]){odd[0], odd[2], odd[1], odd[3]},
                  sizeof odd);
}

void transpose_plans_and_carries_names(void **state) {
    (void)state;
    axfold_value names[] = {axfold_text("time"), axfold_text(""), axfold_text("x")};
    axfold_value dims = axfold_value_of_kind(AXFOLD_LIST);
    dims.count = 3;
    dims.items = (const axfold_value *[]){&names[0], &names[1], &names[2]};
    axfold_value middle = axfold_integer(1);
    axfold_value perm = dims;
    perm.items = (const axfold_value *[]){&middle, &names[2], &names[0]};
    const axfold_operation *transpose = operation_named("transpose");
    for (int planning = 0; planning < 2; planning++) {
        record meta = {0};
        axfold_value x = cube(planning ? NULL : counts);
        x.meta = put(&meta, "dims", dims);
        record arguments = {0};
        put(&arguments, "x", x);
        axfold_call call = {.arguments = put(&arguments, "perm", perm)};
        axfold_value *result = NULL;
        assert_succeeds(try_call(planning ? transpose->plan : transpose->run, transpose,
                                 context_with(USUAL), call, &result));
        assert_memory_equal(result->array.shape, ((int64_t[]){3, 2, 2}), 3 * sizeof(int64_t));
        assert_int_equal(result->array.data == NULL, planning);
        const axfold_value *const *carried = axfold_member(result->meta, "dims")->items;
        assert_string_equal(carried[0]->text, "");
        assert_string_equal(carried[1]->text, "x");
        assert_string_equal(carried[2]->text, "time");
        axfold_release(result);
    }
}

static void expect_refusal(const char *name, axfold_value value, const char *part) {
    const axfold_operation *transpose = operation_named("transpose");
    record arguments = {0};
    put(&arguments, "x", cube(counts));
    axfold_call call = {.arguments = put(&arguments, name, value)};
    for (int planning = 0; planning < 2; planning++) {
        axfold_value *result = NULL;
        assert_int_equal(try_call(planning ? transpose->plan : transpose->run, transpose,
                                  context_with(USUAL), call, &result),
                         AXFOLD_INVALID);
        assert_null(result);
        if (!strstr(last_error.message, part)) {
            fail_msg("expected \"%s\", got \"%s\"", part, last_error.message);
        }
    }
}

void transpose_refuses_anything_but_a_permutation(void **state) {
    (void)state;
    integers list;
    expect_refusal("perm", integer_list(&list, 2, (int64_t[]){2, 0}), "perm lacks axis 1");
    expect_refusal("perm", integer_list(&list, 0, NULL), "perm lacks axis 0");
    expect_refusal("perm", integer_list(&list, 3, (int64_t[]){2, 0, -1}), "axis 2 is repeated");
    expect_refusal("perm", integer_list(&list, 4, (int64_t[]){2, 0, 1, 0}), "axis 0 is repeated");
    expect_refusal("perm", integer_list(&list, 3, (int64_t[]){1, 2, 3}), "axis 3 is out of range");
    expect_refusal("perm", axfold_text("time"), "no dimension named 'time'");
    expect_refusal("order", axfold_text("diagonal"), "row_major");
}
