/* The shared sine and cosine, as the host compiles them. The cases of the spin operations show that
 * each backend has the same bits. */
#include "backends/common/sincos.h"
#include "conformance/target.h"
#include "conformance/values.h"

#include <mpfr.h>

static double ulps_from(mpfr_t exact, double got) {
    mpfr_exp_t exponent = mpfr_zero_p(exact) ? DBL_MIN_EXP : mpfr_get_exp(exact);
    mpfr_sub_d(exact, exact, got, MPFR_RNDN);
    mpfr_mul_2si(exact, exact, DBL_MANT_DIG - axf_max(exponent, DBL_MIN_EXP), MPFR_RNDN);
    return fabs(mpfr_get_d(exact, MPFR_RNDN));
}

static void expect_same(double x, double sine, double cosine, double s, double c) {
    if (axf_double_bits(s) != axf_double_bits(sine) ||
        axf_double_bits(c) != axf_double_bits(cosine)) {
        fail_msg("at %a: %a and %a, but also %a and %a", x, sine, cosine, s, c);
    }
}

static void check_angle(double x) {
    double sine;
    double cosine;
    axf_sincos(x, &sine, &cosine);

    MPFR_DECL_INIT(angle, 53);
    MPFR_DECL_INIT(exact_sine, 80);
    MPFR_DECL_INIT(exact_cosine, 80);
    mpfr_set_d(angle, x, MPFR_RNDN);
    mpfr_sin_cos(exact_sine, exact_cosine, angle, MPFR_RNDN);
    double sine_error = ulps_from(exact_sine, sine);
    double cosine_error = ulps_from(exact_cosine, cosine);
    if (!(sine_error <= 2 && cosine_error <= 2)) {
        fail_msg("at %a the sine is off by %g ulp and the cosine by %g", x, sine_error,
                 cosine_error);
    }

    double s;
    double c;
    axf_sincos(-x, &s, &c);
    expect_same(x, sine, cosine, -s, c);
    if (fabs(x) < AXF_SINCOS_NEAR) {
        axf_sincos_near(x, &s, &c);
        expect_same(x, sine, cosine, s, c);
    }
    if (fabs(x) <= AXF_SINCOS_SMALL) {
        axf_sincos_small(x, &s, &c);
        expect_same(x, sine, cosine, s, c);
    }
}

static void check_around(double x) {
    check_angle(nextafter(x, 0));
    check_angle(x);
    check_angle(nextafter(x, DBL_MAX));
}

void sincos_is_within_2_ulp(void **state) {
    (void)state;
    random_state random = {1};
    for (int i = 0; i < 10000; i++) {
        double mantissa = 1 + (double)(random_bits(&random) >> 12) * 0x1p-52;
        check_angle(ldexp(mantissa, (int)random_below(&random, 38) - 6));
        if (i < 1074 + 1024) {
            check_angle(ldexp(mantissa, i - 1074));
        }
    }
    const double edges[] = {0, DBL_MIN, AXF_SINCOS_SMALL, 1e9, AXF_SINCOS_NEAR, 1e22, DBL_MAX};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        check_around(edges[i]);
    }
    const double undefined[] = {INFINITY, -INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(undefined); i++) {
        double sine;
        double cosine;
        axf_sincos(undefined[i], &sine, &cosine);
        assert_true(isnan(sine) && isnan(cosine));
    }
}

/* The doubles of one binade that come closest to a multiple of pi/2 are found from the continued
 * fraction of pi/2 in units of their last place. */
static void check_closest_multiples(int exponent) {
    MPFR_DECL_INIT(rest, 1400);
    MPFR_DECL_INIT(whole, 1400);
    mpfr_const_pi(rest, MPFR_RNDN);
    mpfr_ui_div(rest, 2, rest, MPFR_RNDN);
    mpfr_mul_2si(rest, rest, exponent - 52, MPFR_RNDN);
    mpfr_frac(rest, rest, MPFR_RNDN);
    double before = 0;
    double denominator = 1;
    for (;;) {
        mpfr_ui_div(rest, 1, rest, MPFR_RNDN);
        mpfr_modf(whole, rest, rest, MPFR_RNDN);
        double next = mpfr_get_d(whole, MPFR_RNDN) * denominator + before;
        if (next >= 0x1p53) {
            break;
        }
        before = denominator;
        denominator = next;
    }
    check_around(ldexp(before, exponent - 52));
    check_around(ldexp(denominator, exponent - 52));
}

void sincos_near_multiples_of_half_pi(void **state) {
    (void)state;
    for (int exponent = 0; exponent < 1024; exponent += exponent < 64 ? 1 : 7) {
        check_closest_multiples(exponent);
    }
    check_around(ldexp(6381956970095103.0, 797)); /* the closest of all */

    random_state random = {2};
    MPFR_DECL_INIT(multiple, 128);
    for (int i = 0; i < 2000; i++) {
        mpfr_const_pi(multiple, MPFR_RNDN);
        mpfr_mul_si(multiple, multiple, i < 200 ? i : random_below(&random, INT32_MAX), MPFR_RNDN);
        check_around(mpfr_get_d(multiple, MPFR_RNDN) / 4);
    }
}
