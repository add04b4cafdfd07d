/* pulse_design's plans, its progress, and what it refuses. */
#include "conformance/design_trial.h"
#include "conformance/spectrum.h"

#include <math.h>

static design_problem small_problem(const char *kind, int64_t spins) {
    random_state random = {5110};
    return random_design(&random, "hard", kind, spins, 4, 1, 1);
}

static void expect_failure(design_problem *p, axfold_context *context, axfold_status status,
                           const char *argument, const char *message) {
    const axfold_operation *design = operation_named("pulse_design");
    record arguments;
    axfold_value *result = NULL;
    assert_int_equal(try_call(design->run, design, context, design_call(p, &arguments), &result),
                     status);
    assert_null(result);
    assert_string_equal(last_error.argument, argument);
    assert_contains(last_error.message, message);
}

/* Frees the problem. */
static void expect_refusal(design_problem *p, axfold_status status, const char *argument,
                           const char *message) {
    expect_failure(p, context_with(MANY_THREADS), status, argument, message);
    assert_contains(last_error.message, argument);
    free_design_problem(p);
}

void pulse_design_plans_its_results(void **state) {
    (void)state;
    const axfold_operation *design = operation_named("pulse_design");
    design_problem p = small_problem("mz", 1000);
    p.max_iter = 70;
    record arguments;
    axfold_call call = design_call(&p, &arguments);
    for (int i = 0; i < DESIGN_INPUTS; i++) {
        arguments.values[i].array.data = NULL;
    }
    axfold_value *plan = NULL;
    assert_succeeds(try_call(design->plan, design, context_with(USUAL), call, &plan));
    const axfold_value *cost = axfold_member(plan, "cost");
    const axfold_tensor *profile = &axfold_member(plan, "profile")->array;
    assert_int_equal(cost->array.shape[0], 71);
    assert_int_equal(axfold_member(cost->meta, "bounded_axes")->count, 1);
    assert_int_equal(axfold_member(plan, "rf")->array.shape[0], 4);
    assert_string_equal(axfold_dtype_name(profile->dtype), "float64");
    assert_true(profile->shape[0] == 1000 && !profile->data);
    assert_non_null(axfold_member_text(plan, "stop_reason"));
    int64_t bytes = axfold_member_integer(
        plan->meta,
        current_target->device_type == AXFOLD_DEVICE_CPU ? "host_bytes" : "device_bytes");
    axfold_release(plan);

    /* What it says is enough, and the spins cannot do with much less. */
    p.max_iter = 1;
    axfold_context *context =
        own_context((axfold_options){.memory = (uint64_t)bytes, .device_memory = (uint64_t)bytes});
    designed d = run_design(&p, context);
    assert_string_equal(d.stop_reason, "max_iter");
    free_designed(&d);
    host()->plugin->destroy_context(context);
    expect_failure(&p, context_with(TIGHT_MEMORY), AXFOLD_BAD_INPUT, "", "needs at least");
    free_design_problem(&p);
}

typedef struct watcher {
    uint64_t done, total;
    int reports;
    int polls;
    int patience; /* polls; it says so only once */
} watcher;

static void note_progress(void *user, uint64_t done, uint64_t total) {
    watcher *w = user;
    assert_true(done > w->done && done <= total);
    w->done = done;
    w->total = total;
    w->reports++;
}

static int32_t has_had_enough(void *user) {
    watcher *w = user;
    return ++w->polls == w->patience;
}

void pulse_design_reports_progress_and_can_be_cancelled(void **state) {
    (void)state;
    design_problem p = small_problem("mxy", 9);
    watcher w = {0};
    axfold_context *context = own_context((axfold_options){
        .threads = 1, .user = &w, .progress = note_progress, .cancelled = has_had_enough});
    designed d = run_design(&p, context);
    assert_true(d.iterations == 3 && w.reports == 3 && w.done == 3 && w.total == 3);
    free_designed(&d);

    /* Most of these polls are within GSL's line search, and none may follow them. */
    int polls = w.polls;
    for (int patience = 1; patience <= polls; patience += 1 + patience / 8) {
        w = (watcher){.patience = patience};
        expect_failure(&p, context, AXFOLD_CANCELLED, "", "cancelled");
        assert_int_equal(w.polls, patience);
    }
    host()->plugin->destroy_context(context);
    free_design_problem(&p);
}

void pulse_design_names_the_first_bad_element(void **state) {
    (void)state;
    const double specials[] = {(double)NAN, (double)INFINITY, -(double)INFINITY};
    for (int which = 0; which < DESIGN_INPUTS; which++) {
        design_problem p = small_problem("b", 70000);
        design_input *in = &p.of[which];
        int64_t parts = parts_of(in->dtype);
        bool of_steps = in->shape[0] == p.steps;
        in->values[doubles_in(in) - 1] = specials[which % 3];
        in->values[(of_steps ? 2 : 4321) * parts + parts - 1] = specials[which % 3];
        expect_refusal(&p, AXFOLD_BAD_INPUT, design_input_names[which],
                       of_steps ? "element 2 of" : "element 4321 of");
    }
    design_problem p = small_problem("b", 70000);
    p.of[OF_WEIGHT].values[7] = -0.0;
    p.of[OF_WEIGHT].values[4321] = -0x1p-1074;
    p.of[OF_WEIGHT].values[69999] = -1;
    expect_refusal(&p, AXFOLD_BAD_INPUT, "weight", "element 4321 of weight is negative");
}

void pulse_design_refuses_bad_arguments(void **state) {
    (void)state;
    for (int which = OF_B0; which < DESIGN_INPUTS; which++) {
        design_problem p = small_problem("b", 9);
        add_design_input(&p, which, "float64", 1, 8, 1);
        expect_refusal(&p, AXFOLD_BAD_INPUT, design_input_names[which], "8");
    }
    design_problem p = small_problem("b", 9);
    add_design_input(&p, OF_G, "float64", 1, 5, 1);
    expect_refusal(&p, AXFOLD_BAD_INPUT, "g", "5");
    for (int which = OF_TARGET; which <= OF_WEIGHT; which++) {
        p = small_problem("mz", 9);
        add_design_input(&p, which, "complex128", 1, 9, 1);
        expect_refusal(&p, AXFOLD_BAD_INPUT, design_input_names[which], "must be real");
    }

    const double sizes[] = {-1e-300, (double)NAN, (double)INFINITY};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        p = small_problem("b", 9);
        *(i % 2 ? &p.power : &p.gtol) = sizes[i / 2];
        expect_refusal(&p, AXFOLD_INVALID, i % 2 ? "power" : "gtol", "finite and not negative");
    }
    p = small_problem("b", 9);
    p.max_iter = -1;
    expect_refusal(&p, AXFOLD_INVALID, "max_iter", "is -1");

    p = small_problem("b", 9);
    p.of[OF_X].values[3] = p.of[OF_G].values[1] = 1e200;
    expect_refusal(&p, AXFOLD_BAD_INPUT, "", "the cost of the starting pulse overflows");
    p = small_problem("b", 9);
    p.of[OF_TARGET].values[3] = 1e200;
    expect_refusal(&p, AXFOLD_BAD_INPUT, "", "the cost of the starting pulse overflows");
}
