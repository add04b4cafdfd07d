/* Lines for plugin/registry.h. */
#define DOT_OPERATIONS(X)
