/* Lines for tests/conformance/target.h. */
#define BLOCH_CASES(X)
