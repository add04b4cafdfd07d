#include "conformance/oracle.h"

#include "support/check.h"

#include <math.h>

enum { WIDE_ENOUGH = 2304 };

axfold_dtype part_type(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX
               ? (axfold_dtype){AXFOLD_TYPE_FLOAT, (uint8_t)(dtype.bits / 2), 1}
               : dtype;
}

int significand_bits(axfold_dtype real) {
    return real.bits == 16 ? 11 : real.bits == 32 ? 24 : 53;
}

uint64_t get_bits(const void *data, axfold_dtype real, int64_t at) {
    return real.bits == 8    ? ((const uint8_t *)data)[at]
           : real.bits == 16 ? ((const uint16_t *)data)[at]
           : real.bits == 32 ? ((const uint32_t *)data)[at]
                             : ((const uint64_t *)data)[at];
}

void set_bits(void *data, axfold_dtype real, int64_t at, uint64_t bits) {
    if (real.bits == 8) {
        ((uint8_t *)data)[at] = (uint8_t)bits;
    } else if (real.bits == 16) {
        ((uint16_t *)data)[at] = (uint16_t)bits;
    } else if (real.bits == 32) {
        ((uint32_t *)data)[at] = (uint32_t)bits;
    } else {
        ((uint64_t *)data)[at] = bits;
    }
}

typedef union number {
    uint64_t bits64;
    uint32_t bits32;
    double real64;
    float real32;
} number;

double value_of(axfold_dtype floating, uint64_t bits) {
    if (floating.bits != 16) {
        return floating.bits == 64 ? (number){.bits64 = bits}.real64
                                   : (double)(number){.bits32 = (uint32_t)bits}.real32;
    }
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 31  ? (fraction != 0 ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(1024 + fraction, exponent - 25);
    return bits & 0x8000 ? -size : size;
}

/* For a value that the type holds exactly. */
static uint64_t encode(axfold_dtype floating, double value) {
    if (isnan(value)) {
        return floating.bits == 16 ? 0x7e00 : floating.bits == 32 ? 0x7fc00000 : 0x7ff8ULL << 48;
    }
    if (floating.bits != 16) {
        return floating.bits == 64 ? (number){.real64 = value}.bits64
                                   : (number){.real32 = (float)value}.bits32;
    }
    uint64_t bits = 0;
    for (uint64_t bit = 0x4000; bit; bit >>= 1) {
        bits |= value_of(floating, bits | bit) <= fabs(value) ? bit : 0;
    }
    return bits | (signbit(value) ? 0x8000 : 0);
}

static uint64_t round_quotient(const mpfr_t total, uint64_t divisor, axfold_dtype floating) {
    int precision = significand_bits(floating);
    mpfr_exp_t largest = 1 << (floating.bits - precision - 1);
    mpfr_exp_t old_least = mpfr_get_emin();
    mpfr_exp_t old_largest = mpfr_get_emax();
    mpfr_t rounded;
    mpfr_init2(rounded, precision);
    int direction = mpfr_div_ui(rounded, total, divisor, MPFR_RNDN);
    mpfr_set_emin(4 - largest - precision);
    mpfr_set_emax(largest);
    direction = mpfr_check_range(rounded, direction, MPFR_RNDN);
    mpfr_subnormalize(rounded, direction, MPFR_RNDN);
    mpfr_set_emin(old_least);
    mpfr_set_emax(old_largest);
    double value = mpfr_get_d(rounded, MPFR_RNDN);
    mpfr_clear(rounded);
    return encode(floating, value);
}

uint64_t bits_of(axfold_dtype floating, double value) {
    if (floating.bits != 16) {
        return encode(floating, value);
    }
    MPFR_DECL_INIT(exact, 53);
    mpfr_set_d(exact, value, MPFR_RNDN);
    return round_quotient(exact, 1, floating);
}

void begin_sum(exact_sum *sum) {
    mpfr_init2(sum->total, WIDE_ENOUGH);
    mpfr_init2(sum->term, 128);
    mpfr_set_zero(sum->total, 1);
    sum->count = 0;
}

void set_exactly(mpfr_t to, axfold_dtype real, uint64_t bits) {
    int unused = 64 - real.bits;
    if (real.code == AXFOLD_TYPE_FLOAT) {
        mpfr_set_d(to, value_of(real, bits), MPFR_RNDN);
    } else if (real.code == AXFOLD_TYPE_INT) {
        mpfr_set_si(to, (int64_t)(bits << unused) >> unused, MPFR_RNDN);
    } else {
        mpfr_set_ui(to, real.code == AXFOLD_TYPE_BOOL ? bits != 0 : bits, MPFR_RNDN);
    }
}

void add_to_sum(exact_sum *sum, axfold_dtype real, uint64_t bits, uint64_t times) {
    set_exactly(sum->term, real, bits);
    int inexact = times == 1 ? 0 : mpfr_mul_ui(sum->term, sum->term, times, MPFR_RNDN);
    inexact |= mpfr_add(sum->total, sum->total, sum->term, MPFR_RNDN);
    require(!inexact);
    sum->count += times;
}

bool round_sum(const exact_sum *sum, bool mean, axfold_dtype real, uint64_t *bits) {
    bool fits = true;
    if (real.code == AXFOLD_TYPE_FLOAT) {
        *bits = round_quotient(sum->total, mean ? sum->count : 1, real);
    } else if (real.code == AXFOLD_TYPE_INT) {
        fits = mpfr_cmp_si_2exp(sum->total, -1, real.bits - 1) >= 0 &&
               mpfr_cmp_si_2exp(sum->total, 1, real.bits - 1) < 0;
        *bits = (uint64_t)mpfr_get_si(sum->total, MPFR_RNDN) & UINT64_MAX >> (64 - real.bits);
    } else {
        fits = mpfr_sgn(sum->total) >= 0 && mpfr_cmp_ui_2exp(sum->total, 1, real.bits) < 0;
        *bits = mpfr_get_ui(sum->total, MPFR_RNDN);
    }
    return fits;
}

bool end_sum(exact_sum *sum, bool mean, axfold_dtype real, uint64_t *bits) {
    bool fits = round_sum(sum, mean, real, bits);
    mpfr_clear(sum->total);
    mpfr_clear(sum->term);
    return fits;
}
