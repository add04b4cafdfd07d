/* Lines for plugin/registry.h. */
#define EXTREMES_OPERATIONS(X)
