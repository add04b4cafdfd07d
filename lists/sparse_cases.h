/* Lines for tests/conformance/target.h. */
#define SPARSE_CASES(X)
