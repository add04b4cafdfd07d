/* Lines for tests/conformance/target.h. */
#define DESIGN_CASES(X) \
    X(pulse_design_finds_the_slice) \
    X(pulse_design_follows_the_exact_gradient) \
    X(pulse_design_has_the_same_bits_everywhere) \
    X(pulse_design_of_many_spins_or_little_memory) \
    X(pulse_design_rounds_its_cost_once) \
    X(pulse_design_gives_the_profile_that_is_simulated) \
    X(pulse_design_takes_weights_of_any_size) \
    X(pulse_design_without_spins_minimises_the_power) \
    X(pulse_design_plans_its_results) \
    X(pulse_design_reports_progress_and_can_be_cancelled) \
    X(pulse_design_names_the_first_bad_element) \
    X(pulse_design_refuses_bad_arguments)
