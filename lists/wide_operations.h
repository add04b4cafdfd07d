/* Lines for plugin/registry.h. */
#define WIDE_OPERATIONS(X) X(axf_wide_sum_operation)
