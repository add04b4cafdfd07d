/* Lines for plugin/registry.h. */
#define SPIN_OPERATIONS(X)
