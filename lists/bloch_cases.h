/* Lines for tests/conformance/target.h. */
#define BLOCH_CASES(X) X(sincos_is_within_2_ulp) X(sincos_near_multiples_of_half_pi)
