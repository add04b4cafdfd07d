/* spin_accumulate's worked examples, its plans, its progress, and what it refuses. */
#include "conformance/spin_trial.h"
#include "conformance/watcher.h"

#include <math.h>

static void give(spin_problem *p, int which, int64_t length, const double *values) {
    memcpy(add_spin_input(p, which, "float64", length), values, (size_t)length * sizeof *values);
}

static spin_problem zeros(int64_t spins, int64_t steps) {
    spin_problem p = {0};
    add_spin_input(&p, SPIN_X, "float64", spins);
    add_spin_input(&p, SPIN_AF, "float64", spins);
    add_spin_input(&p, SPIN_G, "float64", steps);
    return p;
}

static void expect_sums(spin_problem *p, const double *expected) {
    double d[3];
    run_spin_problem(p, context_with(USUAL), d);
    for (int t = 0; t < 3; t++) {
        assert_true(fabs(d[t] - expected[t]) <= 1e-14);
    }
}

void spin_accumulate_gives_the_reference_values(void **state) {
    (void)state;
    spin_problem p = {0};
    give(&p, SPIN_X, 2, (double[]){1, 2});
    give(&p, SPIN_AF, 2, (double[]){1, 0.5});
    give(&p, SPIN_G, 3, (double[]){0.5, 1, 1.5});
    expect_sums(&p, (double[]){0.217393761643029, 0.456753969348114, 0.767057469707672});
    give(&p, SPIN_Z, 3, (double[]){2, 0.5, -1});
    expect_sums(&p, (double[]){-0.217393761643029, -0.228376984674057, -0.767057469707672});
    add_spin_input(&p, SPIN_X, "float64", 0);
    add_spin_input(&p, SPIN_AF, "float64", 0);
    expect_sums(&p, (double[]){0, 0, 0});
    free_spin_problem(&p);
}

static void expect_refusal(axfold_context *context, const spin_call *c, const char *argument,
                           const char *message) {
    const axfold_operation *operation = operation_named("spin_accumulate");
    for (int planning = 0; planning < 2; planning++) {
        axfold_value *result = NULL;
        assert_int_equal(try_call(planning ? operation->plan : operation->run, operation, context,
                                  c->call, &result),
                         AXFOLD_BAD_INPUT);
        assert_null(result);
        assert_string_equal(last_error.argument, argument);
        assert_contains(last_error.message, message);
    }
}

void spin_accumulate_refuses_inputs_that_disagree(void **state) {
    (void)state;
    static const struct {
        int which;
        const char *dtype;
        int64_t length;
        const char *argument;
        const char *message;
    } faults[] = {
        {SPIN_AF, "float64", 5, "af", "af is float64 [5], but x has 6 spins"},
        {SPIN_AF, "float64", 0, "af", "af is float64 [0], but x has 6 spins"},
        {SPIN_X, "float64", 1, "af", "af is float64 [6], but x has 1 spin"},
        {SPIN_Z, "complex128", 6, "z", "z is complex128 [6], but g has 4 steps"},
        {SPIN_X, "complex128", 6, "x", "x must be real"},
        {SPIN_G, "complex128", 4, "g", "g must be real"},
    };
    spin_call c;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        spin_problem p = zeros(6, 4);
        add_spin_input(&p, faults[i].which, faults[i].dtype, faults[i].length);
        prepare_spin_call(&p, &c);
        expect_refusal(context_with(USUAL), &c, faults[i].argument, faults[i].message);
        free_spin_problem(&p);
    }
    spin_problem p = zeros(6, 4);
    prepare_spin_call(&p, &c);
    int64_t shape[] = {2, 3};
    c.arguments.values[SPIN_AF] =
        axfold_array(p.of[SPIN_AF].values, p.of[SPIN_AF].dtype, 2, shape, NULL);
    expect_refusal(context_with(USUAL), &c, "af",
                   "af is float64 [2, 3], but it must be a scalar or a vector");

    add_spin_input(&p, SPIN_G, "float64", 1000);
    prepare_spin_call(&p, &c);
    expect_refusal(context_with(TIGHT_MEMORY), &c, "", "spin_accumulate needs at least");
    free_spin_problem(&p);
}

void spin_accumulate_plans_little_memory_for_many_spins(void **state) {
    (void)state;
    spin_problem p = zeros(1, 4096);
    add_spin_input(&p, SPIN_Z, "complex128", 1);
    p.of[SPIN_X].length = p.of[SPIN_AF].length = (int64_t)1 << 34;
    spin_call c;
    prepare_spin_call(&p, &c);
    for (int i = 0; i < SPIN_INPUTS; i++) {
        c.arguments.values[i].array.data = NULL;
    }
    const axfold_operation *operation = operation_named("spin_accumulate");
    axfold_value *plan = NULL;
    assert_succeeds(try_call(operation->plan, operation, context_with(ONE_THREAD), c.call, &plan));
    assert_string_equal(axfold_dtype_name(plan->array.dtype), "complex128");
    assert_true(plan->array.ndim == 1 && plan->array.shape[0] == 4096 && !plan->array.data);
    assert_in_range(axfold_member_integer(plan->meta, "host_bytes"), 4096 * 16, 1 << 30);
    assert_in_range(axfold_member_integer(plan->meta, "device_bytes"), 0, 1 << 30);
    axfold_release(plan);
    free_spin_problem(&p);
}

void spin_accumulate_reports_progress_and_can_be_cancelled(void **state) {
    (void)state;
    enum { STEPS = 20000 };
    watcher w = {.patience = 1};
    axfold_context *context = new_context((axfold_options){.backend = current_target->backend,
                                                           .user = &w,
                                                           .progress = note_progress,
                                                           .cancelled = has_had_enough});
    spin_problem p = zeros(3, STEPS);
    spin_call c;
    prepare_spin_call(&p, &c);
    const axfold_operation *operation = operation_named("spin_accumulate");
    axfold_release(must_run(operation, context, c.call.arguments));
    assert_true(w.share == 1 && w.reports > 5);

    w = (watcher){.patience = 0.5};
    axfold_value *result = NULL;
    assert_int_equal(try_call(operation->run, operation, context, c.call, &result),
                     AXFOLD_CANCELLED);
    assert_true(w.share < 0.8);
    host()->plugin->destroy_context(context);
    free_spin_problem(&p);
}
