/* Lines for plugin/registry.h. */
#define LEAD_OPERATIONS(X)
