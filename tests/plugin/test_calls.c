/* Arguments, plans, budgets and callbacks, with operands in memory. */
#include "support/check.h"
#include "support/fixtures.h"
#include "support/host.h"

#include <pthread.h>
#include <stdbool.h>

enum { ROWS = 4, COLUMNS = 1 << 20 };

/* Row r holds r + 1 throughout. */
static axfold_value large_array(void) {
    static float data[ROWS][COLUMNS];
    static int64_t shape[] = {ROWS, COLUMNS};
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < COLUMNS; i++) {
            data[row][i] = (float)(row + 1);
        }
    }
    return axfold_array(data, axfold_dtype_named("float32"), 2, shape, NULL);
}

static axfold_value small_array(void) {
    static double data[] = {0, 1, 2, 3, 4, 5};
    static int64_t shape[] = {2, 3};
    return axfold_array(data, axfold_dtype_named("float64"), 2, shape, NULL);
}

static void expect_refusal(axfold_call call, axfold_status status, const char *argument,
                           const char *cause) {
    axfold_context *context = new_context((axfold_options){0});
    axfold_value *result = &(axfold_value){0};
    assert_int_equal(try_call(host()->sum->run, host()->sum, context, call, &result), status);
    assert_null(result);
    assert_int_equal(last_error.status, status);
    assert_string_equal(last_error.argument, argument);
    assert_contains(last_error.message, cause);
    host()->plugin->destroy_context(context);
}

static void expect_bad_parameter(const char *name, axfold_value value, const char *cause) {
    record arguments = {0};
    put(&arguments, "x", small_array());
    expect_refusal((axfold_call){.arguments = put(&arguments, name, value)}, AXFOLD_INVALID, name,
                   cause);
}

static void expect_bad_operand(axfold_value x, axfold_status status, const char *argument,
                               const char *cause) {
    record arguments = {0};
    expect_refusal((axfold_call){.arguments = put(&arguments, "x", x)}, status, argument, cause);
}

static void wrong_parameters_are_named(void **state) {
    (void)state;
    integers axes;
    expect_refusal((axfold_call){.flags = 1}, AXFOLD_INVALID, "", "unknown flags");
    expect_refusal((axfold_call){0}, AXFOLD_INVALID, "x", "sum needs the argument 'x'");
    expect_bad_parameter("axis", axfold_integer(0), "it takes x, axes, dtype");
    expect_bad_parameter("x", small_array(), "given twice");
    expect_bad_parameter("axes", axfold_real(1), "not a real number");
    expect_bad_parameter("axes", axfold_integer(2), "axis 2 is out of range");
    expect_bad_parameter("axes", axfold_integer(-3), "has axes 0 to 1");
    expect_bad_parameter("axes", integer_list(&axes, 2, (int64_t[]){1, -1}), "1 is repeated");
    expect_bad_parameter("axes", axfold_text("time"), "no dimension named 'time'");
    expect_bad_parameter("keepdims", axfold_integer(1), "true or false");
    expect_bad_parameter("dtype", axfold_text("float"), "one of int8");
    expect_bad_parameter("dtype", axfold_text("INT32"), "cannot be int32");
    expect_bad_parameter("dtype", axfold_text("complex64"), "a real floating-point type");
}

static void wrong_operands_are_named(void **state) {
    (void)state;
    expect_bad_operand(axfold_text("a"), AXFOLD_INVALID, "x", "not text");
    axfold_value x = small_array();
    x.struct_size = 0;
    expect_bad_operand(x, AXFOLD_INVALID, "arguments", "struct_size");
    x = small_array();
    x.array.data = NULL;
    expect_bad_operand(x, AXFOLD_INVALID, "x", "without data");
    x = small_array();
    x.array.byte_offset = 1;
    expect_bad_operand(x, AXFOLD_INVALID, "x", "not aligned");
    x = small_array();
    x.array.ndim = 33;
    expect_bad_operand(x, AXFOLD_INVALID, "x", "rank from 0 to 32");
    x = small_array();
    x.array.dtype.bits = 128;
    expect_bad_operand(x, AXFOLD_UNSUPPORTED, "x", "unknown element type");
    x = small_array();
    x.array.device.device_type = 7;
    expect_bad_operand(x, AXFOLD_UNSUPPORTED, "x", "device of type 7");
    x = small_array();
    x.array.shape = (int64_t[]){INT64_MAX, 3};
    expect_bad_operand(x, AXFOLD_BAD_INPUT, "x", "too large");
    x.array.shape = (int64_t[]){-1, 3};
    expect_bad_operand(x, AXFOLD_INVALID, "x", "negative extent");

    record options[3] = {0};
    x = small_array();
    x.options = put(&options[0], "stride", axfold_integer(2));
    expect_bad_operand(x, AXFOLD_INVALID, "x.stride", "takes no option 'stride'");
    x.options = put(&options[1], "order", axfold_text("up"));
    expect_bad_operand(x, AXFOLD_INVALID, "x.order", "row_major or column_major");
    x.options = put(&options[2], "shape", axfold_integer(7));
    expect_bad_operand(x, AXFOLD_BAD_INPUT, "x.shape", "float64 [7]");
}

static void no_option_is_passed_over(void **state) {
    (void)state;
    record options = {0};
    axfold_value axis = axfold_integer(0);
    axis.options = put(&options, "base", axfold_integer(1));
    axfold_value plain = axfold_integer(0);
    axfold_value axes[] = {axis, axfold_list(1, &(const axfold_value *){&axis}),
                           axfold_list(1, &(const axfold_value *){&plain})};
    axes[2].options = axis.options;
    axfold_context *context = new_context((axfold_options){0});
    for (size_t i = 0; i < COUNT_OF(axes); i++) {
        record arguments = {0};
        put(&arguments, "x", small_array());
        expect_refusal((axfold_call){.arguments = put(&arguments, "axes", axes[i])}, AXFOLD_INVALID,
                       "axes.base", "axes takes no option 'base'; it takes none");
        axfold_value *copy = NULL;
        assert_int_equal(host()->plugin->copy(context, &arguments.value, NULL, &copy, &last_error),
                         AXFOLD_INVALID);
        assert_contains(last_error.message, "takes no option 'base'");
    }
    host()->plugin->destroy_context(context);
}

static void an_unknown_kind_is_refused_except_among_the_facts(void **state) {
    (void)state;
    axfold_value unknown = axfold_value_of_kind(1000);
    unknown.count = 2;
    expect_bad_parameter("axes", unknown, "an unknown kind");
    axfold_context *context = new_context((axfold_options){0});
    record members = {0};
    axfold_value *result = NULL;
    assert_int_equal(
        host()->plugin->copy(context, put(&members, "a", unknown), NULL, &result, &last_error),
        AXFOLD_INVALID);
    assert_contains(last_error.message, "an unknown kind");

    record meta = {0};
    record arguments = {0};
    axfold_value x = small_array();
    put(&meta, "later", unknown);
    x.meta = put(&meta, "dims", unknown);
    result = must_run(host()->sum, context, put(&arguments, "x", x));
    assert_true(*(const double *)result->array.data == 15);
    axfold_release(result);
    host()->plugin->destroy_context(context);
}

/* Read as a vector, this x does not suit g; it then serves as one spin in three dimensions. */
static void a_call_that_succeeds_leaves_the_error_alone(void **state) {
    (void)state;
    axfold_value x = small_array();
    x.array.shape = (int64_t[]){1, 3};
    record arguments = {0};
    put(&arguments, "rf", axfold_array(x.array.data, x.array.dtype, 0, NULL, NULL));
    put(&arguments, "x", x);
    axfold_call call = {.struct_size = sizeof call,
                        .arguments = put(&arguments, "g", small_array())};
    const axfold_operation *simulate = operation_named("bloch_simulate");
    axfold_context *context = new_context((axfold_options){0});
    axfold_error error = {.struct_size = sizeof error};
    axfold_value *result = NULL;
    assert_int_equal(simulate->run(simulate, context, &call, &result, &error), AXFOLD_OK);
    assert_int_equal(axfold_member(result, "mz")->array.shape[0], 1);
    assert_int_equal(error.status, AXFOLD_OK);
    assert_string_equal(error.message, "");
    axfold_release(result);
    host()->plugin->destroy_context(context);
}

static void a_destination_must_fit(void **state) {
    (void)state;
    record arguments = {0};
    axfold_value destination = small_array();
    axfold_call call = {.arguments = put(&arguments, "x", small_array()),
                        .destination = &destination};
    expect_refusal(call, AXFOLD_INVALID, "destination", "but the result is float64 []");
    put(&arguments, "axes", axfold_list(0, NULL));
    destination.array.strides = (int64_t[]){0, 1};
    expect_refusal(call, AXFOLD_INVALID, "destination", "overlaps itself");

    /* NumPy gives an empty array strides of zero. */
    destination.array.shape = (int64_t[]){2, 0};
    arguments.values[0] = destination;
    axfold_context *context = new_context((axfold_options){0});
    axfold_value *result = NULL;
    assert_succeeds(try_call(host()->sum->run, host()->sum, context, call, &result));
    axfold_release(result);
    host()->plugin->destroy_context(context);
}

static void options_reshape_a_buffer(void **state) {
    (void)state;
    record options = {0};
    integers shape;
    axfold_value x = small_array();
    x.array.ndim = 1;
    x.array.shape = (int64_t[]){6};
    put(&options, "shape", integer_list(&shape, 2, (int64_t[]){2, 3}));
    x.options = put(&options, "order", axfold_text("F"));
    record arguments = {0};
    put(&arguments, "x", x);
    axfold_context *context = new_context((axfold_options){0});
    axfold_value *sums = must_run(host()->sum, context, put(&arguments, "axes", axfold_integer(1)));
    assert_memory_equal(sums->array.data, ((double[]){6, 9}), 2 * sizeof(double));
    assert_string_equal(axfold_member_text(sums->meta, "order"), "column_major");
    axfold_release(sums);
    host()->plugin->destroy_context(context);
}

static void a_plan_needs_no_data_and_keeps_names(void **state) {
    (void)state;
    axfold_value names[] = {axfold_text("particle"), axfold_text("angle"), axfold_text("radius")};
    const axfold_value *items[] = {&names[0], &names[1], &names[2]};
    record meta = {0};
    axfold_value x = axfold_array(NULL, axfold_dtype_named("uint8"), 3, (int64_t[]){10, 20, 30},
                                  (int64_t[]){1, 10, 200});
    x.meta = put(&meta, "dims", axfold_list(3, items));
    record arguments = {0};
    put(&arguments, "x", x);
    axfold_call call = {.arguments = put(&arguments, "axes", names[1])};

    axfold_context *context = new_context((axfold_options){0});
    axfold_value *plan = NULL;
    assert_succeeds(try_call(host()->sum->plan, host()->sum, context, call, &plan));
    assert_null(plan->array.data);
    assert_string_equal(axfold_dtype_name(plan->array.dtype), "uint64");
    assert_int_equal(plan->array.ndim, 2);
    assert_memory_equal(plan->array.shape, ((int64_t[]){10, 30}), 2 * sizeof(int64_t));
    assert_memory_equal(plan->array.strides, ((int64_t[]){1, 10}), 2 * sizeof(int64_t));
    assert_string_equal(axfold_member(plan->meta, "dims")->items[1]->text, "radius");
    assert_string_equal(axfold_member_text(plan->meta, "backend"), "cpu");
    assert_int_equal(axfold_member_integer(plan->meta, "host_bytes"), 2400);
    axfold_release(plan);
    host()->plugin->destroy_context(context);
}

static void results_beyond_the_budget_spill(void **state) {
    (void)state;
    /* Half of the budget is for results, which is room for one of these and not two. */
    axfold_context *context = new_context(
        (axfold_options){.memory = 3L * COLUMNS * sizeof(float), .scratch_folder = "."});
    record arguments = {0};
    put(&arguments, "x", large_array());
    put(&arguments, "axes", axfold_integer(0));
    axfold_value *first = must_run(host()->sum, context, &arguments.value);
    axfold_value *second = must_run(host()->sum, context, &arguments.value);
    assert_false(axfold_member_integer(first->meta, "spilled"));
    assert_true(axfold_member_integer(second->meta, "spilled"));
    assert_memory_equal(first->array.data, second->array.data, COLUMNS * sizeof(float));
    assert_int_equal(count_entries("."), 0);

    record next = {0};
    axfold_value *total = must_run(host()->sum, context, put(&next, "x", *second));
    assert_true(*(const float *)total->array.data == 10.0F * COLUMNS);
    axfold_release(first);
    axfold_value *third = must_run(host()->sum, context, &arguments.value);
    assert_false(axfold_member_integer(third->meta, "spilled"));

    host()->plugin->destroy_context(context);
    axfold_release(second);
    axfold_release(third);
    axfold_release(total);

    context = new_context((axfold_options){.memory = 1, .scratch_folder = "absent"});
    axfold_call call = {.arguments = &arguments.value};
    assert_int_equal(try_call(host()->sum->run, host()->sum, context, call, &first),
                     AXFOLD_NO_OUTPUT);
    assert_contains(last_error.message, "absent: No such file");
    host()->plugin->destroy_context(context);

    arguments.values[0].array.shape = (int64_t[]){1, 1L << 52};
    arguments.values[0].array.strides = (int64_t[]){0, 0};
    expect_refusal(call, AXFOLD_BAD_INPUT, "", "18014398509481984 bytes is too large");
}

typedef struct listener {
    pthread_t thread;
    bool strayed; /* a callback ran on another thread, or progress went back */
    int reports;
    uint64_t done;
    uint64_t total;
    int polls_left; /* before it cancels; negative for never */
    char log[256];
} listener;

static void on_progress(void *user, uint64_t done, uint64_t total) {
    listener *self = user;
    self->strayed |= !pthread_equal(self->thread, pthread_self()) || done <= self->done;
    self->reports++;
    self->done = done;
    self->total = total;
}

static int32_t on_poll(void *user) {
    listener *self = user;
    self->strayed |= !pthread_equal(self->thread, pthread_self());
    self->polls_left -= self->polls_left > 0;
    return self->polls_left == 0;
}

static void on_log(void *user, int32_t level, const char *message) {
    listener *self = user;
    (void)snprintf(self->log, sizeof self->log, "%d %s", level, message);
}

static void callbacks_run_on_the_calling_thread(void **state) {
    (void)state;
    axfold_value inputs[] = {large_array(), axfold_file("x.h5", "/x")};
    write_dataset("x.h5", "/x", H5T_NATIVE_FLOAT, 2, (hsize_t[]){ROWS, COLUMNS}, NULL,
                  inputs[0].array.data);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        listener heard = {.thread = pthread_self(), .polls_left = 1};
        axfold_context *context = new_context((axfold_options){.threads = 3,
                                                               .user = &heard,
                                                               .log = on_log,
                                                               .progress = on_progress,
                                                               .cancelled = on_poll});
        record arguments = {0};
        axfold_call call = {.arguments = put(&arguments, "x", inputs[i])};
        axfold_value *result = NULL;
        assert_int_equal(try_call(host()->sum->run, host()->sum, context, call, &result),
                         AXFOLD_CANCELLED);
        assert_contains(heard.log, "0 backend cpu: 3 threads");

        /* The context is as good as new. */
        heard.polls_left = -1;
        heard.done = 0;
        result = must_run(host()->sum, context, call.arguments);
        assert_true(*(const float *)result->array.data == 10.0F * COLUMNS);
        assert_false(heard.strayed);
        assert_int_equal(heard.done, (uint64_t)ROWS * COLUMNS);
        assert_int_equal(heard.total, heard.done);
        axfold_release(result);
        host()->plugin->destroy_context(context);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_parameters_are_named),
        cmocka_unit_test(wrong_operands_are_named),
        cmocka_unit_test(no_option_is_passed_over),
        cmocka_unit_test(an_unknown_kind_is_refused_except_among_the_facts),
        cmocka_unit_test(a_call_that_succeeds_leaves_the_error_alone),
        cmocka_unit_test(a_destination_must_fit),
        cmocka_unit_test(options_reshape_a_buffer),
        cmocka_unit_test(a_plan_needs_no_data_and_keeps_names),
        scratch_test(results_beyond_the_budget_spill),
        scratch_test(callbacks_run_on_the_calling_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
