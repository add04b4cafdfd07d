/* Lines for plugin/registry.h. */
#define BLOCH_OPERATIONS(X) X(axf_bloch_simulate_operation) X(axf_bloch_gradient_operation)
