/* Sums whose answers are known by hand. Each is also checked against the oracle. */
#include "conformance/trial.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

typedef struct example {
    const char *type;
    int count;
    double terms[5];
    double expected;
    bool mean;
    bool skip_nan;
    const char *dtype;
} example;

static void check_examples(const example *examples, size_t count) {
    static const setting settings[] = {USUAL, ALWAYS_EXACT};
    for (size_t i = 0; i < count * COUNT_OF(settings); i++) {
        const example *e = &examples[i % count];
        uint64_t buffer[COUNT_OF(e->terms)] = {0};
        trial t = {.input = {axfold_dtype_named(e->type), 1, .shape = {e->count}},
                   .axes = 1,
                   .mean = e->mean,
                   .skip_nan = e->skip_nan,
                   .dtype = e->dtype,
                   .buffer = buffer,
                   .run_with = settings[i / count]};
        lay_out_densely(&t.input, false, 0);
        for (int k = 0; k < e->count; k++) {
            set_bits(buffer, t.input.dtype, k, bits_of(t.input.dtype, e->terms[k]));
        }
        axfold_dtype result = axfold_dtype_named(e->dtype ? e->dtype : e->type);
        assert_int_equal(run_trial(&t).first[0], bits_of(result, e->expected));
    }
}

void sum_gives_the_reference_values(void **state) {
    (void)state;
    static const example examples[] = {
        {"float64", 3, {1e16, 1, -1e16}, .expected = 1},
        {"float64", 3, {1e308, 1e308, -1e308}, .expected = 1e308},
        {"float64", 3, {DBL_MAX, DBL_MAX, -DBL_MAX}, .expected = DBL_MAX},
        {"float64", 2, {DBL_MAX, 0x1p970}, .expected = INFINITY},
        {"float64", 3, {DBL_MAX, 0x1p970, -0x1p-1074}, .expected = DBL_MAX},
        {"float64", 2, {1, 0x1p-53}, .expected = 1},
        {"float64", 3, {1, 0x1p-53, 0x1p-1074}, .expected = 1 + 0x1p-52},
        {"float32", 3, {1, 0x1p-24, 0x1p-60}, .expected = 1 + 0x1p-23},
        {"float32", 2, {1 + 0x1p-23, 0x1p-24}, .expected = 1 + 0x1p-22},
        {"float32", 3, {FLT_MAX, FLT_MAX, -FLT_MAX}, .expected = FLT_MAX},
        {"float32", 2, {FLT_MAX, FLT_MAX}, .expected = 2.0 * FLT_MAX, .dtype = "float64"},
        {"float64", 3, {1, 0x1p-24, 0x1p-60}, .expected = 1 + 0x1p-23, .dtype = "float32"},
        {"float16", 3, {2048, 1, 0x1p-24}, .expected = 2050},
        {"float16", 2, {65504, 16}, .expected = INFINITY},
        {"float64", 3, {0.1, 0.1, 0.1}, .expected = 0.1, .mean = true},
        {"float64", 2, {1e308, 1e308}, .expected = 1e308, .mean = true},
        {"float64", 2, {0x1p-1074, 0}, .expected = 0, .mean = true},
        {"float64", 2, {0x3p-1074, 0}, .expected = 0x2p-1074, .mean = true},
        {"float64", 3, {-0x1p-1074, 0, 0}, .expected = -0.0, .mean = true},
        /* Only what is lost in adding the remainder of the division decides this one. */
        {"float64",
         5,
         {-0x1.26de033656b70p-983, 0x1.a50f374eed240p-981, 0x1.3beccf580c5dfp-923,
          -0x1.56d5eda055ddbp-979, 0},
         .expected = 0x1.f97ae559ad631p-926,
         .mean = true},
    };
    check_examples(examples, COUNT_OF(examples));
}

void sum_of_special_values(void **state) {
    (void)state;
    static const char *const types[] = {"float16", "float32", "float64"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *type = types[i];
        const example examples[] = {
            {type, 0, {0}, .expected = 0},
            {type, 0, {0}, .expected = NAN, .mean = true},
            {type, 1, {-0.0}, .expected = 0},
            {type, 2, {-0.0, -0.0}, .expected = 0, .mean = true},
            {type, 2, {-3, 3}, .expected = 0},
            {type, 2, {1, NAN}, .expected = NAN},
            {type, 2, {INFINITY, -INFINITY}, .expected = NAN},
            {type, 3, {1, -INFINITY, 2}, .expected = -INFINITY, .mean = true},
            {type, 3, {1, NAN, 2}, .expected = 3, .skip_nan = true},
            {type, 3, {1, NAN, 2}, .expected = 1.5, .mean = true, .skip_nan = true},
            {type, 2, {NAN, NAN}, .expected = 0, .skip_nan = true},
            {type, 2, {NAN, NAN}, .expected = NAN, .mean = true, .skip_nan = true},
            {type, 2, {INFINITY, -INFINITY}, .expected = NAN, .skip_nan = true},
        };
        check_examples(examples, COUNT_OF(examples));
    }
    /* An infinite term wins over a passing overflow of the other sign. */
    static const example overflow[] = {
        {"float64", 3, {DBL_MAX, DBL_MAX, -INFINITY}, .expected = -INFINITY}};
    check_examples(overflow, 1);
}

void sum_follows_the_storage_order(void **state) {
    (void)state;
    float buffer[24];
    for (int i = 0; i < 24; i++) {
        buffer[i] = (float)i;
    }
    static const float expected[2][2] = {{66, 210}, {132, 144}};
    for (int i = 0; i < 2 * (IN_FLAT_FILE + 1); i++) {
        trial t = {.input = {axfold_dtype_named("float32"), 3, .shape = {2, 3, 4}},
                   .axes = 6,
                   .buffer = buffer,
                   .from = (source)(i / 2),
                   .column_major = i % 2};
        lay_out_densely(&t.input, t.column_major, 0);
        verdict outcome = run_trial(&t);
        assert_int_equal(outcome.first[0], bits_of(t.input.dtype, expected[i % 2][0]));
        assert_int_equal(outcome.first[1], bits_of(t.input.dtype, expected[i % 2][1]));
    }
}

void sum_of_integers_overflows_only_at_the_end(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int64_t terms[3];
        const char *dtype;
        bool fits;
        int64_t expected;
    } examples[] = {
        {"int64", {INT64_MAX, INT64_MAX, -INT64_MAX}, NULL, true, INT64_MAX},
        {"int64", {INT64_MIN, -1, 1}, NULL, true, INT64_MIN},
        {"int64", {INT64_MAX, 1, 0}, NULL, false, 0},
        {"int64", {INT64_MIN, -1, 0}, NULL, false, 0},
        {"int64", {INT64_MAX, INT64_MAX, 1}, "uint64", true, -1},
        {"int64", {1, -2, 0}, "uint64", false, 0},
        {"int64", {-100, -28, 0}, "int8", true, 0x80},
        {"int64", {100, 28, 0}, "int8", false, 0},
        {"uint64", {-2, 1, 0}, NULL, true, -1},
        {"uint64", {-2, 1, 1}, NULL, false, 0},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(examples); i++) {
        trial t = {.input = {axfold_dtype_named(examples[i / 2].type), 1, {3}, {1}, 0, 3},
                   .axes = 1,
                   .dtype = examples[i / 2].dtype,
                   .buffer = examples[i / 2].terms,
                   .run_with = i % 2 ? ALWAYS_EXACT : USUAL};
        verdict outcome = run_trial(&t);
        assert_int_equal(!outcome.overflowed, examples[i / 2].fits);
        assert_true(outcome.overflowed || (int64_t)outcome.first[0] == examples[i / 2].expected);
    }
}

void sum_reports_the_lowest_overflow(void **state) {
    (void)state;
    /* In column-major memory, output [5, 1] comes before [2, 7]. */
    static int64_t buffer[2][9][8];
    buffer[0][1][5] = buffer[1][1][5] = buffer[0][7][2] = buffer[1][7][2] = INT64_MAX;
    for (int which = 0; which < SETTINGS; which++) {
        trial t = {.input = {axfold_dtype_named("int64"), 3, .shape = {8, 9, 2}},
                   .axes = 4,
                   .buffer = buffer,
                   .run_with = (setting)which};
        lay_out_densely(&t.input, true, 0);
        assert_true(run_trial(&t).overflowed);
        assert_contains(last_error.message, "[2, 7]");
    }
}

void sum_takes_the_fallback_only_when_it_must(void **state) {
    (void)state;
    for (int i = 0; i < 8; i++) {
        trial t = {
            .input = {axfold_dtype_named(i & 1 ? "float64" : "float32"), 2, .shape = {500, 64}},
            .axes = 1,
            .run_with = i & 2 ? SMALL_TILES : USUAL};
        lay_out_densely(&t.input, i & 4, 0);
        assert_int_equal(run_trial(&t).recomputed, 0);
        t.data = MOSTLY_NAN;
        assert_int_equal(run_trial(&t).recomputed, 0);
        t.data = CANCELLING;
        assert_int_equal(run_trial(&t).recomputed, 64);
    }
    /* Enough small negative integers for the sum of their low halves to pass 2^53. */
    trial t = {.input = {axfold_dtype_named("int64"), 1, {(1 << 22) + 1}, {0}, 0, 1},
               .axes = 1,
               .buffer = &(int64_t){-1},
               .from = IN_BACKEND_MEMORY};
    assert_int_equal(run_trial(&t).recomputed, 0);
}

void sum_ignores_the_hosts_floating_point_mode(void **state) {
    (void)state;
    enum { COUNT = 1 << 19 };
    static float terms[COUNT][2];
    for (int i = 0; i < COUNT; i++) {
        terms[i][0] = FLT_TRUE_MIN;
        terms[i][1] = i == 0 ? 1 : 0x1p-60F;
    }
    record arguments = {0};
    int64_t shape[] = {COUNT, 2};
    put(&arguments, "x", axfold_array(terms, axfold_dtype_named("float32"), 2, shape, NULL));
    put(&arguments, "axes", axfold_integer(0));

    fenv_t before;
    fegetenv(&before);
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    const unsigned flush = 0x8040; /* subnormal results and inputs */
    _mm_setcsr(_mm_getcsr() | flush);
#endif
    /* A new context, so that its threads too are born in that mode. */
    record settings = {0};
    put(&settings, "simd", axfold_text(current_target->simd ? current_target->simd : "portable"));
    axfold_context *context = new_context((axfold_options){
        .backend = current_target->backend, .threads = 4, .settings = &settings.value});
    axfold_value *result = must_run(host()->sum, context, &arguments.value);
    bool kept = fegetround() == FE_UPWARD;
#ifdef __x86_64__
    kept = kept && (_mm_getcsr() & (flush | _MM_ROUND_MASK)) == (flush | _MM_ROUND_UP);
#endif
    fesetenv(&before);

    assert_true(kept);
    axfold_value *copy = must_copy(context, result, NULL);
    assert_memory_equal(copy->array.data, ((float[]){0x1p-130F, 1}), 2 * sizeof(float));
    axfold_release(copy);
    host()->plugin->destroy_context(context);
    axfold_release(result);
}

void sum_feeds_the_next_step_where_it_ran(void **state) {
    (void)state;
    double terms[2][3] = {{1, 2, 3}, {4, 5, 6}};
    int64_t shape[] = {2, 3};
    record first = {0};
    put(&first, "x", axfold_array(terms, axfold_dtype_named("float64"), 2, shape, NULL));
    put(&first, "axes", axfold_integer(0));
    axfold_value *columns = must_run(host()->sum, context_with(USUAL), &first.value);
    assert_int_equal(columns->array.device.device_type, current_target->device_type);

    /* `auto` follows the data, and any named backend can still fetch it. */
    bool on_device = current_target->device_type != AXFOLD_DEVICE_CPU;
    const char *const asked[] = {"auto", "cpu", "cuda"};
    const char *const chosen[] = {on_device ? current_target->backend : "cpu", "cpu", "cuda"};
    record second = {0};
    put(&second, "x", *columns);
    for (size_t i = 0; i < COUNT_OF(asked); i++) {
        axfold_value *mean = NULL;
        axfold_call call = {.arguments = &second.value, .backend = asked[i]};
        axfold_status status =
            try_call(host()->mean->run, host()->mean, context_with(USUAL), call, &mean);
        if (status == AXFOLD_UNAVAILABLE && strcmp(asked[i], "cuda") == 0) {
            continue;
        }
        assert_succeeds(status);
        assert_string_equal(axfold_member_text(mean->meta, "backend"), chosen[i]);
        axfold_value *copy = must_copy(context_with(USUAL), mean, NULL);
        assert_true(*(const double *)copy->array.data == 7);
        axfold_release(copy);
        axfold_release(mean);
    }
    axfold_release(columns);
}

/* count times a tie of the result's type, spread over several doubles, and nudged or not. */
void mean_near_ties(void **state) {
    (void)state;
    enum { OUTPUTS = 3000, MOST = 7 };
    static const char *const types[] = {"float16", "float32", "float64"};
    static double terms[OUTPUTS][MOST];
    random_state random = {6};
    for (int i = 0; i < 3 * (MOST - 3); i++) {
        int count = 4 + i / 3;
        int bits = significand_bits(axfold_dtype_named(types[i % 3]));
        for (int o = 0; o < OUTPUTS; o++) {
            double digits = (double)(random_bits(&random) >> (64 - bits) | 1ULL << (bits - 1));
            double product = digits * count;
            double nudge =
                ldexp((double)random_below(&random, 3) - 1, -(int)random_below(&random, 90));
            double parts[] = {product, fma(digits, count, -product), 0.5 * count, nudge};
            for (int k = 0; k < 4; k++) {
                terms[o][(k + o) % 4] = ldexp(parts[k], -bits);
            }
        }
        run_trial(&(trial){.input = {axfold_dtype_named("float64"),
                                     2,
                                     {OUTPUTS, count},
                                     {MOST, 1},
                                     0,
                                     (int64_t)OUTPUTS * MOST},
                           .axes = 2,
                           .mean = true,
                           .dtype = types[i % 3],
                           .buffer = terms,
                           .from = IN_BACKEND_MEMORY});
    }
}

void sum_of_every_float16(void **state) {
    (void)state;
    static uint16_t all[1 << 16];
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i] = (uint16_t)i;
    }
    /* Each alone, and the mean of each with the next, which is a tie. */
    trial t = {.input = {axfold_dtype_named("float16"), 2, {65535, 2}, {1, 1}, 0, 65536},
               .buffer = all,
               .from = IN_BACKEND_MEMORY};
    run_trial(&t);
    t.axes = 2;
    t.mean = true;
    run_trial(&t);
    t.run_with = ALWAYS_EXACT;
    run_trial(&t);
}
