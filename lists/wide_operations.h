/* Lines for plugin/registry.h. */
#define WIDE_OPERATIONS(X)
