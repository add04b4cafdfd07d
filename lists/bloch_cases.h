/* Lines for tests/conformance/target.h. */
/* clang-format off */
#define BLOCH_CASES(X) \
    X(sincos_is_within_2_ulp) \
    X(sincos_near_multiples_of_half_pi) \
    X(bloch_gives_the_reference_values) \
    X(bloch_gradient_agrees_with_central_differences) \
    X(bloch_of_random_problems) \
    X(bloch_of_each_kind_of_shape) \
    X(bloch_with_one_b1_has_the_bits_of_a_map) \
    X(bloch_gradient_rounds_each_sum_once) \
    X(bloch_of_special_values) \
    X(bloch_of_nothing) \
    X(bloch_reads_rows_as_vectors_first) \
    X(bloch_refuses_shapes_that_disagree) \
    X(bloch_gradient_plans_no_matrix_of_terms) \
    X(bloch_reports_progress_and_can_be_cancelled)
/* clang-format on */
