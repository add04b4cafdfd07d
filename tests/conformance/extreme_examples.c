/* Extremes whose answers are known beforehand, and those that have none. */
#include "conformance/extreme_trial.h"

#include <math.h>

static uint64_t search_list(int search, const char *type, int64_t count, const void *terms,
                            bool skip_nan) {
    trial t = {.input = {axfold_dtype_named(type), 1, .shape = {count}},
               .axes = 1,
               .skip_nan = skip_nan,
               .buffer = terms};
    lay_out_densely(&t.input, false, 0);
    return run_searches(&t, ANY_BITS, 1U << search);
}

void extremes_give_the_reference_values(void **state) {
    (void)state;
    /* [[1, 7], [7, 2]] is the same buffer in both orders, but its first 7 is not the same element.
     */
    for (int order = 0; order < 2; order++) {
        trial t = {.input = {axfold_dtype_named("int32"), 2, .shape = {2, 2}},
                   .axes = 3,
                   .buffer = (int32_t[]){1, 7, 7, 2}};
        lay_out_densely(&t.input, order, 0);
        assert_int_equal(run_searches(&t, ANY_BITS, 1U << FIND_ARGMAX), 1);
        assert_int_equal(run_searches(&t, ANY_BITS, 1U << FIND_MAX), 7);
    }
    const float zeros[] = {0.0F, -0.0F, 0.0F};
    assert_int_equal(search_list(FIND_MIN, "float32", 3, zeros, false), 0x80000000);
    assert_int_equal(search_list(FIND_ARGMIN, "float32", 3, zeros, false), 1);
    assert_int_equal(search_list(FIND_MAX, "float32", 2, zeros + 1, false), 0);
    assert_int_equal(search_list(FIND_ARGMAX, "float32", 2, zeros + 1, false), 1);

    /* -inf, a negative signalling NaN, +inf, and a NaN with the largest payload. */
    const uint32_t nans[] = {0xff800000, 0xff800001, 0x7f800000, 0x7fffffff};
    for (int end = FIND_MIN; end <= FIND_MAX; end++) {
        assert_int_equal(search_list(end, "float32", 4, nans, false), 0x7fc00000);
        assert_int_equal(search_list(FIND_ARGMIN + end, "float32", 4, nans, false), 1);
        assert_int_equal(search_list(end, "float32", 4, nans, true), nans[end == FIND_MAX ? 2 : 0]);
        assert_int_equal(search_list(FIND_ARGMIN + end, "float32", 4, nans, true), 2 * end);
        assert_int_equal(search_list(end, "float32", 1, nans + 1, true), 0x7fc00000);
    }
    assert_int_equal(search_list(FIND_ARGMAX, "float32", 2, (float[]){NAN, -INFINITY}, true), 1);

    const uint64_t words[] = {1, UINT64_MAX, (uint64_t)1 << 63, UINT64_MAX - 1};
    assert_int_equal(search_list(FIND_ARGMAX, "uint64", 4, words, false), 1);
    assert_int_equal(search_list(FIND_ARGMAX, "int64", 4, words, false), 0);
    assert_int_equal(search_list(FIND_MIN, "int64", 4, words, false), words[2]);

    const uint8_t truths[] = {0, 2, 255, 1};
    assert_int_equal(search_list(FIND_ARGMAX, "bool", 4, truths, false), 1);
    assert_int_equal(search_list(FIND_ARGMIN, "bool", 3, truths + 1, false), 0);
    assert_int_equal(search_list(FIND_MIN, "bool", 2, truths + 1, false), 1);
}

/* Each bit pattern meets its neighbour, and its neighbour with the other sign. */
void extremes_of_every_short_number(void **state) {
    (void)state;
    static const char *const types[] = {"float16", "int16", "uint16", "int8", "uint8", "bool"};
    static uint16_t buffer[3 << 16];
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        axfold_dtype type = axfold_dtype_named(types[i]);
        int64_t count = (int64_t)1 << type.bits;
        for (int64_t j = 0; j < count; j++) {
            set_bits(buffer, type, j, (uint64_t)j);
            set_bits(buffer, type, count + j, (uint64_t)(j + 1));
            set_bits(buffer, type, 2 * count + j, (uint64_t)(j + count / 2));
        }
        trial t = {.input = {type, 2, .shape = {3, count}}, .axes = 1, .buffer = buffer};
        lay_out_densely(&t.input, false, 0);
        run_searches(&t, ANY_BITS, 15);
        t.skip_nan = true;
        run_searches(&t, ANY_BITS, type.code == AXFOLD_TYPE_FLOAT ? 15 : 0);
    }
}

static void expect_refusal(int search, axfold_value x, bool skip_nan, const char *part) {
    const axfold_operation *operation = operation_named(search_names[search]);
    record arguments = {0};
    put(&arguments, "x", x);
    put(&arguments, "axes", axfold_integer(0));
    axfold_call call = {.arguments = put(&arguments, "skip_nan", axfold_bool(skip_nan))};
    /* All but the NaNs are seen by a plan too. */
    for (int planning = 0; planning <= !skip_nan; planning++) {
        axfold_value *result = NULL;
        assert_int_not_equal(try_call(planning ? operation->plan : operation->run, operation,
                                      context_with(TINY_TILES), call, &result),
                             AXFOLD_OK);
        assert_null(result);
        assert_contains(last_error.message, part);
    }
}

void extremes_refuse_what_has_no_answer(void **state) {
    (void)state;
    axfold_dtype real = axfold_dtype_named("float64");
    double data[2][5][8];
    for (int i = 0; i < 80; i++) {
        data[i / 40][i / 8 % 5][i % 8] = i == 8 + 3 || i == 48 + 3 || i % 40 == 8 * 2 + 1 ? NAN : 1;
    }
    for (int search = 0; search < SEARCHES; search++) {
        expect_refusal(search, axfold_array(data, real, 2, (int64_t[]){0, 3}, NULL), false,
                       "axis 0 is empty");
        expect_refusal(search, axfold_array(data, real, 2, (int64_t[]){0, 0}, NULL), false,
                       "of nothing");
        expect_refusal(search,
                       axfold_array(data, axfold_dtype_named("complex64"), 1, (int64_t[]){2}, NULL),
                       false, "complex numbers have no order");
        trial none = {.input = {real, 2, .shape = {3, 0}}, .axes = 1};
        lay_out_densely(&none.input, false, 0);
        run_searches(&none, ANY_BITS, 1U << search);
    }
    /* Of [1, 3] and [2, 1], whichever comes first in the memory. */
    expect_refusal(FIND_ARGMAX, axfold_array(data, real, 3, (int64_t[]){2, 5, 8}, NULL), true,
                   "the argmax at index [1, 3] has only NaN");
    expect_refusal(FIND_ARGMIN,
                   axfold_array(data, real, 3, (int64_t[]){2, 8, 5}, (int64_t[]){40, 1, 8}), true,
                   "the argmin at index [1, 2] has only NaN");
}

/* The index over all of a two-dimensional view of some bytes. */
static int64_t index_in_view(int search, uint8_t *bytes, int64_t length, int64_t *shape,
                             int64_t *strides) {
    axfold_context *context = context_with(USUAL);
    axfold_dtype type = axfold_dtype_named("uint8");
    axfold_value whole = axfold_array(bytes, type, 1, &length, NULL);
    axfold_value *held = must_copy(context, &whole, current_target->backend);
    axfold_value x = axfold_array(held->array.data, type, 2, shape, strides);
    x.array.device = held->array.device;
    record arguments = {0};
    axfold_value *result =
        must_run(operation_named(search_names[search]), context, put(&arguments, "x", x));
    axfold_value *copy = must_copy(context, result, NULL);
    int64_t index = *(const int64_t *)copy->array.data;
    axfold_release(copy);
    axfold_release(result);
    axfold_release(held);
    return index;
}

void extremes_at_indices_beyond_2_to_32(void **state) {
    (void)state;
    int64_t repeats = ((int64_t)1 << 32) + 5;
    assert_int_equal(index_in_view(FIND_ARGMIN, (uint8_t[]){5, 6, 4, 4}, 4, (int64_t[]){4, repeats},
                                   (int64_t[]){1, 0}),
                     2 * repeats);
#ifndef __SANITIZE_ADDRESS__
    /* Billions of terms would take a host many seconds without vector instructions. */
    if (current_target->device_type != AXFOLD_DEVICE_CPU ||
        (current_target->simd && strcmp(current_target->simd, "portable") != 0)) {
        /* Element [i, j] is bytes[i + j], so the last but one is first met in the last row but one.
         */
        enum { SIDE = 65538, LENGTH = 2 * SIDE - 1 };
        static uint8_t bytes[LENGTH];
        bytes[LENGTH - 2] = 9;
        assert_int_equal(
            index_in_view(FIND_ARGMAX, bytes, LENGTH, (int64_t[]){SIDE, SIDE}, (int64_t[]){1, 1}),
            (int64_t)SIDE * (SIDE - 1) - 1);
    }
#endif
}
