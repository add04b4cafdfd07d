/* Lines for tests/conformance/target.h. */
#define DOT_CASES(X)
