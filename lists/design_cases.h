/* Lines for tests/conformance/target.h. */
#define DESIGN_CASES(X)
