/* Lines for plugin/registry.h. */
#define PERMUTE_OPERATIONS(X) X(axf_transpose_operation)
