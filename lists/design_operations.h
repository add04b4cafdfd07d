/* Lines for plugin/registry.h. */
#define DESIGN_OPERATIONS(X) X(axf_pulse_design_operation)
