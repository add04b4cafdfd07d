/* Lines for plugin/registry.h. */
#define PERMUTE_OPERATIONS(X)
