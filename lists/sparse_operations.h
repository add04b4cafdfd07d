/* Lines for plugin/registry.h. */
#define SPARSE_OPERATIONS(X)
