/* Lines for tests/conformance/target.h. */
#define PERMUTE_CASES(X)                                                                           \
    X(transpose_of_random_layouts)                                                                 \
    X(transpose_of_random_files) X(transpose_of_each_kind_of_shape) X(transpose_of_large_arrays)   \
        X(transpose_beyond_the_budget) X(transpose_at_offsets_beyond_2_to_32)                      \
            X(transpose_gives_the_reference_values) X(transpose_plans_and_carries_names)           \
                X(transpose_refuses_anything_but_a_permutation)
