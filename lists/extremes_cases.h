/* Lines for tests/conformance/target.h. */
#define EXTREMES_CASES(X)                                                                          \
    X(extremes_give_the_reference_values)                                                          \
    X(extremes_of_every_short_number)                                                              \
    X(extremes_refuse_what_has_no_answer)                                                          \
    X(extremes_at_indices_beyond_2_to_32)                                                          \
    X(extremes_of_random_layouts)                                                                  \
    X(extremes_of_random_files)                                                                    \
    X(extremes_of_every_rank)                                                                      \
    X(extremes_of_each_kind_of_shape)
