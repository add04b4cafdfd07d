/* Literals in, printed numbers out. MPFR is the judge of what a text means. */
#include "command/command.h"

#include <math.h>
#include <mpfr.h>
#include <stdbool.h>

static void expect_literal(const char *arguments, const char *printed) {
    char words[512];
    char out[256];
    snprintf(words, sizeof words, "same %s" WITH_GUEST, arguments);
    snprintf(out, sizeof out, "%s\n", printed);
    expect_output(words, out);
}

static void literals_of_every_type_and_rank(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"x=3", "3"},
        {"x=-0.0", "-0.0"},
        {"x=1e-5", "1e-05"},
        {"x=0.00025", "0.00025"},
        {"x=1e15", "1000000000000000.0"},
        {"x=1e16", "1e+16"},
        {"x=[nan,-inf,.inf,-.INF]", "[nan, -inf, inf, -inf]"},
        {"x=[1+2j,-3j,0.5,1e3-1e-2j,nan+infj]",
         "[1.0+2.0j, 0.0-3.0j, 0.5+0.0j, 1000.0-0.01j, nan+infj]"},
        {"x=(1+2j)", "1.0+2.0j"},
        {"'x=[(1+2j), (3+0j), 4j]'", "[1.0+2.0j, 3.0+0.0j, 0.0+4.0j]"},
        {"'x=[(1+2j), (3+0j)]'", "[1.0+2.0j, 3.0+0.0j]"},
        {"'x=[(1, ), (2,)]'", "[[1],\n [2]]"},
        {"x=[True,false]", "[true, false]"},
        {"x=[true,2]", "[1, 2]"},
        {"'x=[[0, 1], [2, 3.5]]'", "[[0.0, 1.0],\n [2.0, 3.5]]"},
        {"x=[[],[]]", "[]"},
        {"x=[-128,127] x.dtype=INT8", "[-128, 127]"},
        {"x=[-32768,5] x.dtype=int16", "[-32768, 5]"},
        {"x=[4294967295] x.dtype=uint32", "[4294967295]"},
        {"x=-9223372036854775808", "-9223372036854775808"},
        {"x=18446744073709551615 x.dtype=uint64", "18446744073709551615"},
        {"x=[0x1e,-0X10,010]", "[30, -16, 10]"},
        {"x=0xFFFFFFFFFFFFFFFF x.dtype=uint64", "18446744073709551615"},
        {"x=[0x10,0x1p-1]", "[16.0, 0.5]"},
        {"x=[0,1] x.dtype=bool", "[false, true]"},
        {"x=0.1+0.2j x.dtype=complex64", "0.1+0.2j"},
        {"x=134217744 x.dtype=float32", "134217744.0"},
        {"x=65519 x.dtype=float16", "65504.0"},
        {"x=[0,1,2,3,4,5] x.shape=2,3 x.order=column_major", "[[0, 2, 4],\n [1, 3, 5]]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_literal(cases[i][0], cases[i][1]);
    }
}

/* Each text is a hair off a tie, and would land on the tie if it went through a double. */
static void literals_are_rounded_once(void **state) {
    (void)state;
    expect_literal("x=1.000000059604644775390625000001 x.dtype=float32", "1.0000001");
    expect_literal("x=1.00048828125000000000001 x.dtype=float16", "1.001");
    expect_literal("x=-1.00146484374999999999999 x.dtype=float16", "-1.001");
    expect_literal("x=[1.00048828125,1.00146484375] x.dtype=float16", "[1.0, 1.002]");
    expect_literal("x=2.98023223876953125000001e-8 x.dtype=float16", "6e-08");
}

static void literals_that_are_wrong(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"sum x=128 x.dtype=int8", "'128' does not fit int8"},
        {"sum x=0x100 x.dtype=uint8", "'0x100' does not fit uint8"},
        {"sum x=-1 x.dtype=uint64", "does not fit uint64"},
        {"sum x=2 x.dtype=bool", "does not fit bool"},
        {"sum x=9223372036854775808", "does not fit int64"},
        {"sum x=1.5 x.dtype=int32", "does not fit int32"},
        {"sum x=1j x.dtype=float64", "does not fit float64"},
        {"sum x=65520 x.dtype=float16", "does not fit float16"},
        {"sum x=1e39 x.dtype=float32", "does not fit float32"},
        {"sum x=1e309j", "does not fit complex128"},
        {"sum x=1 x.dtype=flaot32", "did you mean 'float32'?"},
        {"sum x=[[1,2],[3]]", "ragged"},
        {"sum x=[1,[2]]", "ragged"},
        {"sum x=[[],1]", "ragged"},
        {"sum x=[[],[[]]]", "ragged"},
        {"sum x=[1,two]", "'two' in it is not a number"},
        {"sum x=(1", "not a file:/dataset, a literal"},
        {"sum x=[1,2", "brackets and commas"},
        {"sum x=[1,,2]", "brackets and commas"},
        {"sum x=[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", "32 axes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_failure(cases[i][0], 2, cases[i][1]);
    }
}

static void json_keeps_what_a_double_cannot(void **state) {
    (void)state;
    assert_contains(expect_success("sum x=[nan,inf,-inf,0.1] axes=[] --json").out,
                    "\"data\": [\"NaN\", \"Infinity\", \"-Infinity\", 0.1]");
    assert_contains(expect_success("sum x=[[1+2j],[-infj]] axes=1 --json").out,
                    "\"data\": [[1.0, 2.0], [0.0, \"-Infinity\"]]");
    assert_contains(expect_success("sum x=[9007199254740991,-9007199254740993] axes=[] --json").out,
                    "\"data\": [9007199254740991, \"-9007199254740993\"]");
}

/* ---- Printed numbers read back, and no shorter ones do --------------------------------------- */

typedef struct format {
    const char *name;
    int precision, least_exponent, most_exponent; /* as MPFR counts them */
} format;

static double meaning(const char *text, const format *f) {
    mpfr_t value;
    mpfr_init2(value, f->precision);
    mpfr_exp_t least = mpfr_get_emin();
    mpfr_exp_t most = mpfr_get_emax();
    mpfr_set_emin(f->least_exponent);
    mpfr_set_emax(f->most_exponent);
    mpfr_subnormalize(value, mpfr_strtofr(value, text, NULL, 10, MPFR_RNDN), MPFR_RNDN);
    mpfr_set_emin(least);
    mpfr_set_emax(most);
    double result = mpfr_get_d(value, MPFR_RNDN);
    mpfr_clear(value);
    return result;
}

static bool has_form_of(int digits, double value, const format *f) {
    mpfr_t exact;
    mpfr_init2(exact, 53);
    mpfr_set_d(exact, value, MPFR_RNDN);
    char below[64];
    char above[64];
    mpfr_snprintf(below, sizeof below, "%.*RDe", digits - 1, exact);
    mpfr_snprintf(above, sizeof above, "%.*RUe", digits - 1, exact);
    mpfr_clear(exact);
    return meaning(below, f) == value || meaning(above, f) == value;
}

static void check_text(const char *text, double value, const format *f) {
    int digits = 0;
    for (const char *at = text + strspn(text, "-0."); *at && *at != 'e'; at++) {
        digits += *at != '.';
    }
    /* A whole number without an exponent takes the same room whatever its digits. */
    bool is_whole = value == floor(value) && !strchr(text, 'e');
    if (meaning(text, f) != value ||
        (!is_whole && digits > 1 && has_form_of(digits - 1, value, f))) {
        fail_msg("%s %a is printed as %s", f->name, value, text);
    }
}

static void check_printing(const double *values, size_t count, const format *f) {
    FILE *flow = fopen("flow.yaml", "w");
    require(flow);
    fprintf(flow, "steps:\n- op: same\n  x.dtype: %s\n  x: [", f->name);
    for (size_t i = 0; i < count; i++) {
        fprintf(flow, "%a,\n    ", values[i]);
    }
    fputs("]\n", flow);
    fclose(flow);
    const char *out = expect_success("run flow.yaml" WITH_GUEST).out;
    for (size_t i = 0; i < count; i++) {
        char text[64] = "";
        out += strspn(out, "[, ");
        size_t length = strcspn(out, ",]");
        require(length > 0 && length < sizeof text);
        check_text(memcpy(text, out, length), values[i], f);
        out += length;
    }
    assert_string_equal(out, "]\n");
}

static void every_float16_prints_in_its_shortest_form(void **state) {
    (void)state;
    static double values[0x7c00];
    for (int code = 0; code < 0x7c00; code++) {
        double size = code < 1024 ? ldexp(code, -24) : ldexp(1024 + code % 1024, code / 1024 - 25);
        values[code] = code % 3 ? size : -size;
    }
    check_printing(values, COUNT_OF(values), &(format){"float16", 11, -23, 16});
}

/* In every binade: the power of two, where the gaps are uneven, the last value, and a random one.
 */
static void wider_floats_print_in_their_shortest_form(void **state) {
    (void)state;
    static const format formats[] = {{"float32", 24, -148, 128}, {"float64", 53, -1073, 1024}};
    static double values[3 * 2100];
    uint64_t seed = 1;
    for (const format *f = formats; f < formats + COUNT_OF(formats); f++) {
        size_t count = 0;
        for (int exponent = f->least_exponent; exponent <= f->most_exponent; exponent++) {
            int bits = (int)fmin(exponent - f->least_exponent + 1, f->precision);
            uint64_t top = UINT64_C(1) << (bits - 1);
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            values[count++] = ldexp((double)top, exponent - bits);
            values[count++] = ldexp((double)(2 * top - 1), exponent - bits);
            values[count++] = -ldexp((double)(top + (seed >> 11) % top), exponent - bits);
        }
        check_printing(values, count, f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(literals_of_every_type_and_rank),
        scratch_test(literals_are_rounded_once),
        scratch_test(literals_that_are_wrong),
        scratch_test(json_keeps_what_a_double_cannot),
        scratch_test(every_float16_prints_in_its_shortest_form),
        scratch_test(wider_floats_print_in_their_shortest_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
