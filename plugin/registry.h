/* Every operation, in the order that hosts see them. Each is defined in ops/. */
#ifndef AXF_REGISTRY_H
#define AXF_REGISTRY_H

#include <axfold/axfold.h>

#define AXF_EACH_OPERATION(X)                                                                      \
    X(axf_sum_operation)                                                                           \
    X(axf_mean_operation)                                                                          \
    X(axf_dot_operation)                                                                           \
    X(axf_merge_operation)                                                                         \
    X(axf_min_operation)                                                                           \
    X(axf_max_operation)                                                                           \
    X(axf_argmin_operation)                                                                        \
    X(axf_argmax_operation)                                                                        \
    X(axf_scan_operation)                                                                          \
    X(axf_transpose_operation)                                                                     \
    X(axf_wide_sum_operation)                                                                      \
    X(axf_dense_to_sparse_operation)                                                               \
    X(axf_sparse_to_dense_operation)                                                               \
    X(axf_sparse_convert_operation)                                                                \
    X(axf_hermitian_expand_operation)                                                              \
    X(axf_spmv_operation)                                                                          \
    X(axf_xxz_hamiltonian_operation)                                                               \
    X(axf_lanczos_operation)                                                                       \
    X(axf_spin_accumulate_operation)                                                               \
    X(axf_bloch_simulate_operation)                                                                \
    X(axf_bloch_gradient_operation)                                                                \
    X(axf_pulse_design_operation)

#define AXF_DECLARE_OPERATION(name) extern const axfold_operation name;
AXF_EACH_OPERATION(AXF_DECLARE_OPERATION)

#endif
