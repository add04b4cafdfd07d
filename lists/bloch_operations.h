/* Lines for plugin/registry.h. */
#define BLOCH_OPERATIONS(X)
