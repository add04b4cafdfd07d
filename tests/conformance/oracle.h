/* Expected values from MPFR. It shares no code with the product. */
#ifndef TESTS_CONFORMANCE_ORACLE_H
#define TESTS_CONFORMANCE_ORACLE_H

#include <axfold/axfold.h>

#include <mpfr.h>
#include <stdbool.h>

/* The type of a complex number's parts; any other type itself. */
axfold_dtype part_type(axfold_dtype dtype);
int significand_bits(axfold_dtype real);

/* Elements travel as their bits, in the low end of a word. */
uint64_t get_bits(const void *data, axfold_dtype real, int64_t at);
void set_bits(void *data, axfold_dtype real, int64_t at, uint64_t bits);
double value_of(axfold_dtype floating, uint64_t bits);
/* The nearest number of a floating-point type. */
uint64_t bits_of(axfold_dtype floating, double value);
/* `to` has 64 bits or more. */
void set_exactly(mpfr_t to, axfold_dtype real, uint64_t bits);

/* A sum wide enough that adding to it never rounds. */
typedef struct exact_sum {
    mpfr_t total;
    mpfr_t term;
    uint64_t count;
} exact_sum;

void begin_sum(exact_sum *sum);
void add_to_sum(exact_sum *sum, axfold_dtype real, uint64_t bits, uint64_t times);
/* Rounds once. Returns false if an integer does not fit. */
bool round_sum(const exact_sum *sum, bool mean, axfold_dtype real, uint64_t *bits);
/* The same, and frees the sum. */
bool end_sum(exact_sum *sum, bool mean, axfold_dtype real, uint64_t *bits);

#endif
