/* Lines for tests/conformance/target.h. */
#define DOT_CASES(X)                                                                               \
    X(dot_gives_the_reference_values)                                                              \
    X(dot_of_integers_overflows_only_at_the_end) X(dot_takes_the_fallback_only_when_it_must)       \
        X(dot_passes_its_carries_on) X(dot_of_more_than_2_to_32_products)                          \
            X(dot_plans_from_descriptions) X(dot_refuses_what_has_no_answer)                       \
                X(dot_of_random_layouts) X(dot_of_random_files) X(dot_of_every_pair_of_types)      \
                    X(dot_of_each_kind_of_shape)
