/* Lines for tests/conformance/target.h. */
#define EXTREMES_CASES(X)
