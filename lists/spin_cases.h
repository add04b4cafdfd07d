/* Lines for tests/conformance/target.h. */
#define SPIN_CASES(X)
