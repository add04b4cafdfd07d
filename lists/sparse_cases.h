/* Lines for tests/conformance/target.h. */
#define SPARSE_CASES(X)                                                                            \
    X(sparse_slice_of_random_matrices)                                                             \
    X(sparse_slice_is_summed_within_any_budget)                                                    \
    X(sparse_slice_of_long_lines_and_long_steps)                                                   \
    X(sparse_slice_is_copied_in_stored_order)                                                      \
    X(sparse_slice_of_huge_extents)                                                                \
    X(sparse_slice_names_stored_entries)                                                           \
    X(sparse_slice_names_stored_pointers)                                                          \
    X(sparse_slice_checks_a_triangle)                                                              \
    X(sparse_slice_of_a_description)
