/* Wide sums whose results are known, and those that have none. */
#include "conformance/wide_trial.h"

#include <gmp.h>

/* rows is hex, with a space between rows. */
static wide_verdict add(const char *rows, wide_trial t) {
    uint8_t bytes[64];
    int64_t count = 0;
    for (const char *at = rows; *at; at += at[2] == ' ' ? 3 : 2) {
        bytes[count++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
    }
    int64_t width = (int64_t)strcspn(rows, " ") / 2;
    require(width > 0);
    t.x = view_of_rows(count / width, width, false, 0);
    t.rows = bytes;
    return run_wide_trial(&t);
}

void wide_sum_gives_the_reference_values(void **state) {
    (void)state;
    const wide_trial plain = {0};
    assert_string_equal(
        add("000001010101000000 000000010101010000 000000000101010100 000000000001010101", plain)
            .first,
        "000001020304030201");
    assert_string_equal(add("00fe 0001", plain).first, "00ff");
    assert_string_equal(add("00ffff 000001", plain).first, "010000");
    assert_string_equal(add("ff00 0100", (wide_trial){.little = true}).first, "0001");
    assert_true(add("ffff 0002", plain).refused);

    wide_verdict got = add("ffff 0002", (wide_trial){.overflow = "wrap"});
    assert_string_equal(got.first, "0001");
    assert_int_equal(got.wrapped, 1);
    got = add("ffff 0002", (wide_trial){.overflow = "widen"});
    assert_string_equal(got.first, "00000000000000010001");
    assert_int_equal(got.wrapped, 0);
    got = add("ffff 0002", (wide_trial){.is_signed = true});
    assert_string_equal(got.first, "0001");
    assert_false(got.refused);
    got = add("7fff 0001 ffff", (wide_trial){.is_signed = true});
    assert_string_equal(got.first, "7fff");
    assert_false(got.refused);
    assert_string_equal(add("fe ff", (wide_trial){.is_signed = true, .out_width = 3}).first,
                        "fffffd");

    wide_trial none = {.x = view_of_rows(0, 3, false, 0), .is_signed = true};
    assert_string_equal(run_wide_trial(&none).first, "000000");
    none.bounds = (int64_t[]){0, 0, 0};
    for (none.segments = 0; none.segments < 3; none.segments++) {
        assert_false(run_wide_trial(&none).refused);
    }
    wide_trial cut = {.bounds = (int64_t[]){0, 1, 1, 3, 5}, .segments = 4};
    assert_true(add("ff ff 01 80 80", cut).refused);
    assert_contains(last_error.message, "segment 2 ");
}

/* Segments of two rows: the largest total that fits and the next, then the same for the least. */
void wide_sum_judges_the_edges_of_every_width(void **state) {
    (void)state;
    enum { WIDTH = 17 };
    for (int out = 1; out <= WIDTH; out++) {
        for (int is_signed = 0; is_signed < 2; is_signed++) {
            uint8_t rows[8][WIDTH] = {{0}};
            for (int i = 0; i < 4; i += 2) {
                memset(rows[i], 0xff, (size_t)out);
                rows[i][out - 1] = is_signed ? 0x7f : 0xff;
                memset(rows[4 + i] + out, 0xff, (size_t)(WIDTH - out));
                rows[4 + i][out - 1] = 0x80;
            }
            rows[3][0] = 1;
            memset(rows[7], 0xff, WIDTH);
            wide_trial t = {.x = view_of_rows(is_signed ? 8 : 4, WIDTH, false, 0),
                            .rows = rows[0],
                            .bounds = (int64_t[]){0, 2, 4, 6, 8},
                            .segments = is_signed ? 4 : 2,
                            .little = true,
                            .is_signed = is_signed,
                            .overflow = "wrap",
                            .out_width = out};
            assert_int_equal(run_wide_trial(&t).wrapped, t.segments / 2);
        }
    }
}

static axfold_status call(axfold_step step, setting which, const record *arguments,
                          axfold_value **result) {
    return try_call(step, operation_named("wide_sum"), context_with(which),
                    (axfold_call){.arguments = &arguments->value}, result);
}

/* Every byte of the rows is ff. They start at byte 1, so that no vector is aligned with them. */
static void check_all_ff(const axfold_value *buffer, int64_t rows, int64_t width, int64_t *strides,
                         bool is_signed) {
    axfold_value x =
        axfold_array(buffer->array.data, buffer->array.dtype, 2, (int64_t[]){rows, width}, strides);
    x.array.device = buffer->array.device;
    x.array.byte_offset = 1;
    record arguments = {0};
    put(&arguments, "x", x);
    put(&arguments, "signed", axfold_bool(is_signed));
    put(&arguments, "overflow", axfold_text("widen"));
    axfold_value *result =
        must_run(operation_named("wide_sum"), context_with(USUAL), &arguments.value);
    axfold_value *total = must_copy(context_with(USUAL), axfold_member(result, "total"), NULL);

    mpz_t got;
    mpz_t expected;
    mpz_inits(got, expected, NULL);
    mpz_import(got, (size_t)width + 8, 1, 1, 0, 0, total->array.data);
    mpz_setbit(expected, (mp_bitcnt_t)(8 * (width + (is_signed ? 8 : 0))));
    mpz_mul_si(expected, expected, is_signed ? 1 : rows);
    mpz_sub_ui(expected, expected, (unsigned long)rows);
    assert_int_equal(mpz_cmp(got, expected), 0);
    mpz_clears(got, expected, NULL);
    axfold_release(total);
    axfold_release(result);
}

static axfold_value *bytes_of_ff(int64_t count) {
    void *bytes = malloc((size_t)count);
    require(bytes);
    memset(bytes, 0xff, (size_t)count);
    axfold_value all = axfold_array(bytes, axfold_dtype_named("uint8"), 1, &count, NULL);
    axfold_value *held = must_copy(context_with(USUAL), &all, current_target->backend);
    free(bytes);
    return held;
}

void wide_sum_of_2_to_25_rows_of_ff(void **state) {
    (void)state;
    const int64_t rows = 1 << 25;
    axfold_value *buffer = bytes_of_ff(1 + 2 * rows);
    check_all_ff(buffer, rows, 2, (int64_t[]){2, 1}, false);
    check_all_ff(buffer, rows, 2, (int64_t[]){1, rows}, false);
    axfold_release(buffer);
}

/* One row stands for them all. */
void wide_sum_of_more_than_2_to_32_rows(void **state) {
    (void)state;
    axfold_value *buffer = bytes_of_ff(1 + 9);
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        check_all_ff(buffer, ((int64_t)1 << 33) + 5, 9, (int64_t[]){0, 1}, is_signed);
    }
    axfold_release(buffer);
}

void wide_sum_plans_its_results(void **state) {
    (void)state;
    const int64_t rows = (int64_t)1 << 40;
    int64_t shape[] = {rows, 32};
    int64_t strides[] = {1, rows};
    int64_t column[] = {5001, 1};
    record arguments = {0};
    put(&arguments, "x", axfold_array(NULL, axfold_dtype_named("uint8"), 2, shape, strides));
    put(&arguments, "offsets", axfold_array(NULL, axfold_dtype_named("uint64"), 2, column, NULL));
    put(&arguments, "overflow", axfold_text("widen"));
    axfold_value *plan = NULL;
    assert_succeeds(call(operation_named("wide_sum")->plan, USUAL, &arguments, &plan));
    const axfold_tensor *total = &axfold_member(plan, "total")->array;
    const axfold_tensor *flags = &axfold_member(plan, "overflowed")->array;
    assert_null(total->data);
    assert_memory_equal(total->shape, ((int64_t[]){5000, 40}), 2 * sizeof(int64_t));
    assert_memory_equal(total->strides, ((int64_t[]){1, 5000}), 2 * sizeof(int64_t));
    assert_string_equal(axfold_dtype_name(flags->dtype), "bool");
    assert_int_equal(flags->shape[0], 5000);
    axfold_release(plan);
}

static void expect_refusal(setting which, const record *arguments, axfold_status status,
                           const char *argument, const char *words) {
    axfold_value *result = NULL;
    assert_int_equal(call(operation_named("wide_sum")->run, which, arguments, &result), status);
    assert_string_equal(last_error.argument, argument);
    assert_contains(last_error.message, words);
}

void wide_sum_names_the_first_bad_offset(void **state) {
    (void)state;
    enum { SEGMENTS = 3000, ROWS = 2 * SEGMENTS };
    static const struct {
        int index;
        double offset;
        const char *words;
    } faults[] = {
        {0, 1, "offsets[0] is 1; offsets must start at 0, or at 1 with the option base=1"},
        {0, -1, "offsets[0] is -1; offsets must start at 0"},
        {2000, 3997, "offsets[2000] is 3997; the one before is 3998, and offsets never fall"},
        {7, -3, "offsets[7] is -3; the one before is 12"},
        {2500, 1e18, "offsets[2500] is 1e+18; x has 6000 rows, so the offsets must end at 6000"},
        {SEGMENTS, ROWS - 1, "offsets[3000] is 5999; x has 6000 rows"},
        {900, 1800.5, "offsets[900] is 1800.5; offsets are whole numbers"},
    };
    /* Every total overflows, and a bad offset still comes first. */
    static uint8_t rows[ROWS];
    static double bounds[SEGMENTS + 1];
    memset(rows, 0xff, sizeof rows);
    int64_t shape[] = {ROWS, 1};
    int64_t length = SEGMENTS + 1;
    record arguments = {0};
    put(&arguments, "x", axfold_array(rows, axfold_dtype_named("uint8"), 2, shape, NULL));
    put(&arguments, "offsets",
        axfold_array(bounds, axfold_dtype_named("float64"), 1, &length, NULL));
    for (size_t f = 0; f < COUNT_OF(faults); f++) {
        for (int i = 0; i <= SEGMENTS; i++) {
            bounds[i] = i == faults[f].index + 300 ? 0 : 2 * i;
        }
        bounds[faults[f].index] = faults[f].offset;
        expect_refusal(USUAL, &arguments, AXFOLD_BAD_INPUT, "offsets", faults[f].words);
        expect_refusal(TIGHT_MEMORY, &arguments, AXFOLD_BAD_INPUT, "offsets", faults[f].words);
    }
}

void wide_sum_refuses_bad_arguments(void **state) {
    (void)state;
    static int64_t zeros[4];
    static struct {
        const char *argument;
        const char *type;
        int rank;
        int64_t shape[3];
        const char *words;
    } arrays[] = {
        {"x", "uint16", 2, {2, 2}, "x is uint16 [2, 2]; it must be bytes"},
        {"x", "bool", 2, {2, 2}, "it must be bytes"},
        {"x", "uint8", 1, {4}, "x.shape=n,W"},
        {"x", "uint8", 3, {1, 2, 2}, "it must be [n, W]"},
        {"x", "uint8", 2, {4, 0}, "at least one byte"},
        {"offsets", "int64", 1, {0}, "one offset more than there are segments"},
        {"offsets", "int64", 1, {1}, "offsets[0] is 0; x has 2 rows"},
        {"offsets", "int64", 2, {2, 2}, "must be a vector"},
        {"offsets", "complex64", 1, {2}, "whole numbers"},
    };
    int64_t shape[] = {2, 2};
    const axfold_value x = axfold_array(zeros, axfold_dtype_named("uint8"), 2, shape, NULL);
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        record arguments = {0};
        put(&arguments, arrays[i].argument,
            axfold_array(zeros, axfold_dtype_named(arrays[i].type), arrays[i].rank, arrays[i].shape,
                         NULL));
        if (strcmp(arrays[i].argument, "x") != 0) {
            put(&arguments, "x", x);
        }
        expect_refusal(USUAL, &arguments, AXFOLD_BAD_INPUT, arrays[i].argument, arrays[i].words);
    }
    for (int widens = 0; widens < 2; widens++) {
        record arguments = {0};
        put(&arguments, "x", x);
        put(&arguments, "overflow", axfold_text(widens ? "widen" : "wrap"));
        put(&arguments, "out_width", axfold_integer(widens ? 9 : 0));
        expect_refusal(USUAL, &arguments, AXFOLD_INVALID, "out_width",
                       widens ? "at least 10 bytes" : "at least one byte");
    }
}
