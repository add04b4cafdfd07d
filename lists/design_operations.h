/* Lines for plugin/registry.h. */
#define DESIGN_OPERATIONS(X)
