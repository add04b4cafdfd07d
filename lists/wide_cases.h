/* Lines for tests/conformance/target.h. */
#define WIDE_CASES(X)
