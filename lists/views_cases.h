/* Lines for tests/conformance/target.h. */
#define VIEWS_CASES(X)
