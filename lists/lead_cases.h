/* Lines for tests/conformance/target.h. */
#define LEAD_CASES(X)
