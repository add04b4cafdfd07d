/* Lines for plugin/registry.h. */
#define SPIN_OPERATIONS(X) X(axf_spin_accumulate_operation)
