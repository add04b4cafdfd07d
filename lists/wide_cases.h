/* Lines for tests/conformance/target.h. */
#define WIDE_CASES(X)                                                                              \
    X(wide_sum_gives_the_reference_values)                                                         \
    X(wide_sum_judges_the_edges_of_every_width)                                                    \
    X(wide_sum_of_2_to_25_rows_of_ff)                                                              \
    X(wide_sum_of_more_than_2_to_32_rows)                                                          \
    X(wide_sum_plans_its_results)                                                                  \
    X(wide_sum_names_the_first_bad_offset)                                                         \
    X(wide_sum_refuses_bad_arguments)                                                              \
    X(wide_sum_of_random_layouts)                                                                  \
    X(wide_sum_of_random_files)                                                                    \
    X(wide_sum_of_each_kind_of_shape)                                                              \
    X(wide_sum_carries_through_very_wide_rows)                                                     \
    X(wide_sum_spills_the_totals_of_many_segments)
