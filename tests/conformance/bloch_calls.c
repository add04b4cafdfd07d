/* The shapes that the Bloch operations take and refuse, their plans and their progress. */
#include "conformance/bloch_trial.h"
#include "conformance/spectrum.h"
#include "conformance/watcher.h"

enum { NONE = -1, SCALAR = -2, MOST_ZEROS = 1 << 15 };

/* The extents of an input; one that is left out as 0 makes a vector. */
typedef int64_t extents[3];

typedef struct zero_call {
    extents of[BLOCH_AUX_B + 1];
    record arguments;
} zero_call;

static axfold_status try_zeros(zero_call *c, const char *name, bool planning,
                               axfold_context *context, axfold_value **result) {
    static const char *const names[] = {"rf", "x", "g", "b0", "b1", "aux_a", "aux_b"};
    static double zeros[MOST_ZEROS];
    c->arguments = (record){0};
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        int64_t *shape = c->of[i];
        int rank = shape[0] == SCALAR ? 0 : shape[2] ? 3 : shape[1] ? 2 : 1;
        if (shape[0] != 0 && shape[0] != NONE) {
            put(&c->arguments, names[i],
                axfold_array(planning ? NULL : zeros, axfold_dtype_named("float64"), rank, shape,
                             NULL));
        }
    }
    const axfold_operation *operation = operation_named(name);
    return try_call(planning ? operation->plan : operation->run, operation, context,
                    (axfold_call){.arguments = &c->arguments.value}, result);
}

static void expect_shape(const axfold_value *result, const char *name, const int64_t *shape) {
    const axfold_tensor *array = &axfold_member(result, name)->array;
    assert_int_equal(array->ndim, shape[1] ? 2 : 1);
    assert_memory_equal(array->shape, shape, (size_t)array->ndim * sizeof *shape);
}

void bloch_reads_rows_as_vectors_first(void **state) {
    (void)state;
    struct {
        zero_call call;
        extents a, grad_rf, grad_g;
    } cases[] = {
        {{.of = {{1, 3}, {1, 3}, {1, 3}}}, {3}, {3}, {3}},
        {{.of = {{3, 1}, {3, 1}, {3, 1}, {1, 1}, {1, 3}}}, {3}, {3}, {3}},
        {{.of = {{5}, {1, 3}, {5, 3}}}, {1}, {5}, {5, 3}},
        {{.of = {{1}, {1, 3}, {1, 3}}}, {1}, {1}, {1, 3}},
        {{.of = {{4, 1}, {6}, {1}, {NONE}, {6, 4}}}, {6}, {4, 1}, {1}},
        {{.of = {{2, 5}, {6, 2}, {SCALAR}}}, {6}, {2, 5}, {5, 2}},
        {{.of = {{SCALAR}, {SCALAR}, {7}, {NONE}, {9}}}, {9}, {7}, {7}},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        bool planning = i % 2;
        zero_call *c = &cases[i / 2].call;
        axfold_value *result = NULL;
        assert_succeeds(try_zeros(c, "bloch_simulate", planning, context_with(USUAL), &result));
        expect_shape(result, "a", cases[i / 2].a);
        expect_shape(result, "mz", cases[i / 2].a);
        axfold_release(result);
        assert_succeeds(try_zeros(c, "bloch_gradient", planning, context_with(USUAL), &result));
        expect_shape(result, "grad_rf", cases[i / 2].grad_rf);
        expect_shape(result, "grad_g", cases[i / 2].grad_g);
        axfold_release(result);
    }
}

void bloch_refuses_shapes_that_disagree(void **state) {
    (void)state;
    struct {
        zero_call call;
        const char *argument;
        const char *message;
    } cases[] = {
        {{.of = {{4}, {6}, {5}}}, "g", "g is float64 [5], but rf has 4 steps"},
        {{.of = {{4}, {6}, {1}}}, "g", "but rf has 4 steps"},
        {{.of = {{4, 1}, {6}, {1}}}, "g", "but rf has 4 steps"},
        {{.of = {{4}, {6, 2}, {5, 2}}}, "g", "but rf has 4 steps"},
        {{.of = {{4}, {6, 2}, {4}}}, "g", "must be a scalar or [steps, 2]"},
        {{.of = {{4}, {6, 2}, {2, 4}}}, "g", "must be a scalar or [steps, 2]"},
        {{.of = {{4}, {6}, {4, 2}}}, "g", "must be a scalar or a vector"},
        {{.of = {{4}, {6, 4}, {4, 4}}}, "x", "with 1 to 3 dimensions"},
        {{.of = {{4}, {2, 2, 2}, {4}}}, "x", "with 1 to 3 dimensions"},
        {{.of = {{2, 2, 2}, {6}, {2}}}, "rf", "[coils, steps]"},
        {{.of = {{4}, {6}, {4}, {5}}}, "b0", "b0 is float64 [5], but x has 6 spins"},
        {{.of = {{4}, {6}, {4}, {3, 2}}}, "b0", "a vector"},
        {{.of = {{4}, {SCALAR}, {4}, {5}, {1, 6}}}, "b1", "but b0 has 5 spins"},
        {{.of = {{4}, {6}, {4}, {NONE}, {6, 2}}}, "b1", "a vector, to suit the coils of rf"},
        {{.of = {{2, 4}, {6}, {4}, {NONE}, {6}}}, "b1", "[spins, 2], to suit the coils of rf"},
        {{.of = {{2, 4}, {6}, {4}, {NONE}, {5, 2}}}, "b1", "but x has 6 spins"},
        {{.of = {{4}, {6}, {4}, {NONE}, {NONE}, {7}}}, "aux_a", "but x has 6 spins"},
        {{.of = {{4}, {SCALAR}, {4}, {NONE}, {NONE}, {NONE}, {2}}}, "aux_b", "x has 1 spin"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        axfold_value *result = NULL;
        assert_int_equal(
            try_zeros(&cases[i / 2].call, "bloch_gradient", i % 2, context_with(USUAL), &result),
            AXFOLD_BAD_INPUT);
        assert_string_equal(last_error.argument, cases[i / 2].argument);
        assert_contains(last_error.message, cases[i / 2].message);
    }
}

void bloch_gradient_plans_no_matrix_of_terms(void **state) {
    (void)state;
    zero_call c = {.of = {{4096}, {(int64_t)1 << 33}, {4096}}};
    axfold_value *plan = NULL;
    assert_succeeds(try_zeros(&c, "bloch_gradient", true, context_with(USUAL), &plan));
    assert_in_range(axfold_member_integer(plan->meta, "host_bytes"), 4096 * 24, INT32_MAX);
    assert_in_range(axfold_member_integer(plan->meta, "device_bytes"), 0, INT32_MAX);
    axfold_release(plan);
    assert_int_equal(try_zeros(&c, "bloch_gradient", true, context_with(TIGHT_MEMORY), &plan),
                     AXFOLD_BAD_INPUT);
    assert_contains(last_error.message, "needs at least");
}

void bloch_reports_progress_and_can_be_cancelled(void **state) {
    (void)state;
    watcher w;
    axfold_context *context = own_context((axfold_options){.user = &w,
                                                           .progress = note_progress,
                                                           .cancelled = has_had_enough,
                                                           .memory = 200000,
                                                           .device_memory = 200000});
    zero_call c = {.of = {{2}, {MOST_ZEROS}, {2}}};
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "bloch_gradient" : "bloch_simulate";
        axfold_value *result = NULL;
        w = (watcher){.patience = 1};
        assert_succeeds(try_zeros(&c, name, false, context, &result));
        axfold_release(result);
        assert_true(w.share == 1 && w.reports > 4);

        w = (watcher){.patience = 0.3};
        assert_int_equal(try_zeros(&c, name, false, context, &result), AXFOLD_CANCELLED);
        assert_true(w.share < 0.9);
    }
    host()->plugin->destroy_context(context);
}
