/* Lines for tests/conformance/target.h. */
#define PERMUTE_CASES(X)
