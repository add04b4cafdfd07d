/* Lines for plugin/registry.h. */
#define EXTREMES_OPERATIONS(X)                                                                     \
    X(axf_min_operation) X(axf_max_operation) X(axf_argmin_operation) X(axf_argmax_operation)
