/* Lines for tests/conformance/target.h. */
#define LEAD_CASES(X)                                                                              \
    X(partial_states_hold_what_their_format_says)                                                  \
    X(merge_of_random_pieces) X(merge_of_long_pieces)                                              \
        X(merge_takes_the_whole_range_and_nothing_beyond)
