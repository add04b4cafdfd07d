/* Lines for plugin/registry.h. */
#define VIEWS_OPERATIONS(X)
