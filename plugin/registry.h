/* Every operation, in the order that hosts see them. Each is defined in ops/. */
#ifndef AXF_REGISTRY_H
#define AXF_REGISTRY_H

#include "lists/dot_operations.h"
#include "lists/extremes_operations.h"
#include "lists/lead_operations.h"
#include "lists/permute_operations.h"
#include "lists/sparse_operations.h"
#include "lists/views_operations.h"
#include "lists/wide_operations.h"
#include "lists/spin_operations.h"
#include "lists/bloch_operations.h"
#include "lists/design_operations.h"

#include <axfold/axfold.h>

#define AXF_EACH_OPERATION(X)                                                                      \
    X(axf_sum_operation)                                                                           \
    X(axf_mean_operation)                                                                          \
    X(axf_scan_operation)                                                                          \
    X(axf_sparse_convert_operation)                                                                \
    X(axf_hermitian_expand_operation)                                                              \
    X(axf_spmv_operation)                                                                          \
    X(axf_dense_to_sparse_operation)                                                               \
    X(axf_sparse_to_dense_operation)                                                               \
    X(axf_xxz_hamiltonian_operation)                                                               \
    X(axf_lanczos_operation)                                                                       \
    WIDE_OPERATIONS(X)                                                                             \
    EXTREMES_OPERATIONS(X)                                                                         \
    PERMUTE_OPERATIONS(X)                                                                          \
    DOT_OPERATIONS(X) VIEWS_OPERATIONS(X) SPARSE_OPERATIONS(X) LEAD_OPERATIONS(X) SPIN_OPERATIONS(X) BLOCH_OPERATIONS(X) DESIGN_OPERATIONS(X)

#define AXF_DECLARE_OPERATION(name) extern const axfold_operation name;
AXF_EACH_OPERATION(AXF_DECLARE_OPERATION)

#endif
