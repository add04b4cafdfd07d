/* Lines for plugin/registry.h. */
#define LEAD_OPERATIONS(X) X(axf_merge_operation)
