/* Lines for tests/conformance/target.h. */
#define SPIN_CASES(X) \
    X(spin_accumulate_gives_the_reference_values) \
    X(spin_accumulate_refuses_inputs_that_disagree) \
    X(spin_accumulate_plans_little_memory_for_many_spins) \
    X(spin_accumulate_reports_progress_and_can_be_cancelled) \
    X(spin_accumulate_of_random_types_and_places) \
    X(spin_accumulate_of_each_kind_of_shape) \
    X(spin_accumulate_of_many_steps) \
    X(spin_accumulate_of_hard_terms) \
    X(spin_accumulate_of_special_values) \
    X(spin_accumulate_of_symmetric_spins) \
    X(spin_accumulate_underflows_on_the_fast_path) \
    X(spin_accumulate_of_shuffled_spins) \
    X(spin_accumulate_of_more_spins_than_a_tile) \
    X(spin_accumulate_is_close_to_libm)
