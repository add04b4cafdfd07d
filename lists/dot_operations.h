/* Lines for plugin/registry.h. */
#define DOT_OPERATIONS(X) X(axf_dot_operation)
