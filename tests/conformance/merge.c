/* Partial states: their documented contents, and merging them. */
#include "conformance/random_trial.h"

#include <math.h>

void merge_of_random_pieces(void **state) {
    (void)state;
    random_state random = seeded(401);
    for (int64_t i = 0; i < scaled(500); i++) {
        trial t = random_trial(&random, NULL);
        t.pieces = 1 + (int)random_below(&random, 6);
        choose_shape(&random, (int)random_below(&random, 5), 8000, &t);
        (i % 5 ? run_in_memory : run_from_file)(&random, &t);
    }
}

/* Long enough for many tiles on several threads, of which only some are exact. */
void merge_of_long_pieces(void **state) {
    (void)state;
    static const char *const types[] = {"float32", "float64", "complex64", "int64"};
    static const flavour flavours[] = {ORDINARY, WIDE, CANCELLING, HUGE_TERMS, SPECIALS};
    static const setting settings[] = {USUAL, MANY_THREADS, SMALL_TILES};
    static const int64_t widths[] = {1, 3, 40, 700};
    random_state random = seeded(402);
    for (int64_t i = 0; i < scaled((int64_t)(COUNT_OF(types) * COUNT_OF(flavours))); i++) {
        trial t = random_trial(&random, types[(size_t)i % COUNT_OF(types)]);
        t.data = flavours[(size_t)i / COUNT_OF(types) % COUNT_OF(flavours)];
        t.run_with = ANY_OF(&random, settings);
        t.pieces = 3;
        t.axes = 1;
        t.input.rank = 2;
        t.input.shape[1] = ANY_OF(&random, widths);
        t.input.shape[0] = (t.run_with == SMALL_TILES ? 100000 : 600000) / t.input.shape[1];
        (i % 2 ? run_in_memory : run_from_file)(&random, &t);
    }
}

/* ---- The format ------------------------------------------------------------------------------ */

enum { EXACT_BITS = 4400, OUTPUTS = 5, TERMS = 90 };

/* Takes the nearest double out of a sum, or nothing if that is an infinity. */
static double take_double(mpfr_t sum) {
    double x = mpfr_get_d(sum, MPFR_RNDN);
    x = isinf(x) ? 0.0 : x + 0.0;
    mpfr_sub_d(sum, sum, x, MPFR_RNDN);
    return x;
}

static void assert_same_double(double got, double expected) {
    axfold_dtype float64 = axfold_dtype_named("float64");
    assert_int_equal(get_bits(&got, float64, 0), bits_of(float64, expected));
}

/* Compares one number of a state with docs/partial.md. Returns the row of `rest` after its own. */
static int64_t check_number(const axfold_value *state, int64_t index, int64_t row, mpfr_t sum) {
    double high = ((const double *)axfold_member(state, "high")->array.data)[index];
    double low = ((const double *)axfold_member(state, "low")->array.data)[index];
    if (!mpfr_number_p(sum)) {
        assert_same_double(high, mpfr_get_d(sum, MPFR_RNDN));
        assert_same_double(low, 0.0);
        return row;
    }
    assert_same_double(high, take_double(sum));
    assert_same_double(low, take_double(sum));
    const axfold_tensor *rest = &axfold_member(state, "rest")->array;
    mpz_t digits;
    mpz_init(digits);
    int64_t exponent = mpfr_zero_p(sum) ? 0 : mpfr_get_z_2exp(digits, sum);
    int64_t sign = mpz_sgn(digits);
    for (mpz_abs(digits, digits); mpz_sgn(digits); row++) {
        mp_bitcnt_t zeros = mpz_scan1(digits, 0);
        mpz_tdiv_q_2exp(digits, digits, zeros);
        exponent += (int64_t)zeros;
        require(row < rest->shape[0]);
        const int64_t *got = (const int64_t *)rest->data + 3 * row;
        assert_int_equal(got[0], index);
        assert_int_equal(got[1], sign * (int64_t)(mpz_get_ui(digits) % (UINT64_C(1) << 53)));
        assert_int_equal(got[2], exponent);
        mpz_tdiv_q_2exp(digits, digits, 53);
        exponent += 53;
    }
    mpz_clear(digits);
    return row;
}

static void check_state(const axfold_value *state, axfold_dtype real, const uint64_t *a,
                        const uint64_t *b) {
    int64_t row = 0;
    MPFR_DECL_INIT(sum, EXACT_BITS);
    MPFR_DECL_INIT(term, 128);
    MPFR_DECL_INIT(factor, 64);
    for (int64_t o = 0; o < OUTPUTS; o++) {
        mpfr_set_zero(sum, 1);
        for (int64_t i = o * TERMS; i < (o + 1) * TERMS; i++) {
            set_exactly(term, real, a[i]);
            if (b) {
                set_exactly(factor, real, b[i]);
                mpfr_mul(term, term, factor, MPFR_RNDN);
            }
            mpfr_add(sum, sum, term, MPFR_RNDN);
        }
        row = check_number(state, o, row, sum);
    }
    assert_int_equal(axfold_member(state, "rest")->array.shape[0], row);
    assert_int_equal(axfold_member_integer(state, "partial_version"), 1);
    assert_int_equal(axfold_member_integer(state, "terms"), TERMS);
    assert_string_equal(axfold_member_text(state, "operation"), b ? "dot" : "sum");
    assert_int_equal(axfold_member_integer(state, "kept_axes"), 2);
}

static void try_format(random_state *random, axfold_dtype real, flavour kind, bool products) {
    static uint64_t terms[2][OUTPUTS * TERMS];
    static uint64_t buffers[2][OUTPUTS * TERMS];
    static int64_t shape[] = {OUTPUTS, TERMS};
    static int64_t strides[2][2] = {{TERMS, 1}, {1, OUTPUTS}};
    int64_t *layout = strides[random_below(random, 2)];
    record arguments = {0};
    for (int k = 0; k <= products; k++) {
        for (int64_t o = 0; o < OUTPUTS; o++) {
            make_terms(random, kind, real, TERMS, terms[k] + o * TERMS);
            for (int64_t i = 0; i < TERMS; i++) {
                set_bits(buffers[k], real, o * layout[0] + i * layout[1], terms[k][o * TERMS + i]);
            }
        }
        put(&arguments,
            !products ? "x"
            : k       ? "b"
                      : "a",
            axfold_array(buffers[k], real, 2, shape, layout));
    }
    put(&arguments, "axes", axfold_integer(1));
    put(&arguments, "partial", axfold_bool(true));
    static const setting settings[] = {USUAL, ALWAYS_EXACT, TINY_TILES};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        axfold_value *state = must_run(operation_named(products ? "dot" : "sum"),
                                       context_with(settings[i]), &arguments.value);
        check_state(state, real, terms[0], products ? terms[1] : NULL);
        axfold_release(state);
    }
}

void partial_states_hold_what_their_format_says(void **state) {
    (void)state;
    static const char *const types[] = {"float16", "float32", "float64", "int64", "uint64"};
    random_state random = seeded(403);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        for (flavour kind = ORDINARY; kind < FLAVOURS; kind++) {
            try_format(&random, axfold_dtype_named(types[i]), kind, false);
            try_format(&random, axfold_dtype_named(types[i]), kind, true);
        }
    }
}

/* ---- States that are wrong ------------------------------------------------------------------- */

/* A state of two sums, written out as another program would. */
typedef struct handmade {
    double high[2];
    double low[2];
    int64_t rest[3];
    const char *dtype;
} handmade;

static axfold_status merge_twice(handmade h, axfold_value **result) {
    static int64_t two[] = {2};
    static int64_t one_row[] = {1, 3};
    axfold_dtype float64 = axfold_dtype_named("float64");
    record r = {0};
    put(&r, "partial_version", axfold_integer(1));
    put(&r, "operation", axfold_text("dot"));
    put(&r, "dtype", axfold_text(h.dtype));
    put(&r, "rank", axfold_integer(1));
    put(&r, "kept_axes", axfold_integer(1));
    static const char *const zeros[] = {"terms", "skip_nan", "conj_b", "real"};
    for (size_t i = 0; i < COUNT_OF(zeros); i++) {
        put(&r, zeros[i], axfold_integer(0));
    }
    put(&r, "high", axfold_array(h.high, float64, 1, two, NULL));
    put(&r, "low", axfold_array(h.low, float64, 1, two, NULL));
    put(&r, "rest", axfold_array(h.rest, axfold_dtype_named("int64"), 2, one_row, NULL));
    const axfold_value *both[] = {&r.value, &r.value};
    record arguments = {0};
    axfold_call call = {.arguments = put(&arguments, "parts", axfold_list(2, both))};
    const axfold_operation *merge = operation_named("merge");
    return try_call(merge->run, merge, context_with(USUAL), call, result);
}

void merge_takes_the_whole_range_and_nothing_beyond(void **state) {
    (void)state;
    static const struct {
        handmade state;
        double second; /* of the results */
    } sound[] = {
        /* The least bit breaks a tie, and the greatest overflows. */
        {{{0, 1}, {0, 0x1p-53}, {1, 1, -2148}, "float64"}, 2 + 0x1p-51},
        {{{0, 1}, {0, 0x1p-53}, {1, -1, -2148}, "float64"}, 2},
        {{{0, 1}, {0, 0}, {1, -1, 2111}, "float64"}, -INFINITY},
        {{{0, 1}, {0, 0}, {1, (INT64_C(1) << 53) - 1, 2059}, "float64"}, INFINITY},
        {{{0, 0x1p1000}, {0, 3}, {1, -4, 998}, "float64"}, 6},
    };
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        axfold_value *result = NULL;
        assert_succeeds(merge_twice(sound[i].state, &result));
        axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
        assert_same_double(((const double *)copy->array.data)[0], 0.0);
        assert_same_double(((const double *)copy->array.data)[1], sound[i].second);
        axfold_release(copy);
        axfold_release(result);
    }
    static const struct {
        handmade state;
        const char *fault;
    } damaged[] = {
        {{{0}, {0}, {2, 1, 0}, "float64"}, "rest"},
        {{{0}, {0}, {-1, 1, 0}, "float64"}, "rest"},
        {{{0}, {0}, {0, INT64_MIN, 0}, "float64"}, "rest"},
        {{{0}, {0}, {0, INT64_C(1) << 53, 0}, "float64"}, "rest"},
        {{{0}, {0}, {0, 1, -2149}, "float64"}, "rest"},
        {{{0}, {0}, {0, 2, 2111}, "float64"}, "rest"},
        {{{0}, {0}, {0, 1, INT64_MAX}, "float64"}, "rest"},
        {{{0}, {0}, {0, 1, -1}, "int64"}, "rest"},
        {{{0}, {0, NAN}, {0}, "float64"}, "low"},
        {{{0.5}, {0}, {0}, "int64"}, "high"},
        {{{INFINITY}, {0}, {0}, "int64"}, "high"},
        {{{0}, {0}, {0}, "complex64"}, "high"},
        {{{0}, {0}, {0}, "float128"}, "float128"},
    };
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        axfold_value *result = NULL;
        assert_int_equal(merge_twice(damaged[i].state, &result), AXFOLD_BAD_INPUT);
        assert_contains(last_error.message, "parts[0] is damaged");
        assert_contains(last_error.message, damaged[i].fault);
    }
}
