/* A matrix of more than 2^31 entries. It takes 26 GB, so it is made on the device, and only there.
 */
#include "conformance/matrices.h"

enum { ROWS = 65600, WIDTH = 32771 };

/* [ROWS, WIDTH] in the target's memory, with numbers[row * step + column] at each place: the sum
 * over an axis of one element. NULL if the device has no room for it. */
static axfold_value *spread_out(int32_t *numbers, int64_t step, const char *type) {
    axfold_context *context = context_with(USUAL);
    axfold_value whole =
        axfold_array(numbers, axfold_dtype_named("int32"), 1, (int64_t[]){ROWS + WIDTH}, NULL);
    axfold_value *held = must_copy(context, &whole, current_target->backend);
    axfold_value windows = axfold_array(held->array.data, whole.array.dtype, 3,
                                        (int64_t[]){ROWS, WIDTH, 1}, (int64_t[]){step, 1, 1});
    windows.array.device = held->array.device;
    record arguments = {0};
    put(&arguments, "x", windows);
    put(&arguments, "axes", axfold_integer(2));
    axfold_call call = {.arguments = put(&arguments, "dtype", axfold_text(type))};
    axfold_value *plan = NULL;
    assert_succeeds(try_call(host()->sum->plan, host()->sum, context, call, &plan));
    bool fits = plan->array.device.device_type == current_target->device_type;
    axfold_value *result = fits ? must_run(host()->sum, context, call.arguments) : NULL;
    require(!result || (result->array.strides[0] == WIDTH && result->array.strides[1] == 1));
    axfold_release(plan);
    axfold_release(held);
    return result;
}

static axfold_value flattened(const axfold_value *rows) {
    static int64_t entries = (int64_t)ROWS * WIDTH;
    axfold_value flat = axfold_array(rows->array.data, rows->array.dtype, 1, &entries, NULL);
    flat.array.device = rows->array.device;
    return flat;
}

/* x is 1 but for its last element, 3, so each row gives a moving sum. */
static void check_moving_sums(const axfold_value *matrix, const int32_t *values) {
    static double x[WIDTH];
    int64_t window = 0;
    for (int64_t j = 0; j < WIDTH; j++) {
        x[j] = j + 1 < WIDTH ? 1 : 3;
        window += values[j];
    }
    record arguments = {0};
    put(&arguments, "matrix", *matrix);
    put(&arguments, "x",
        axfold_array(x, axfold_dtype_named("float64"), 1, (int64_t[]){WIDTH}, NULL));
    axfold_value *y = must_run(operation_named("spmv"), context_with(USUAL), &arguments.value);
    axfold_value *copy = must_copy(context_with(USUAL), y, NULL);
    for (int64_t row = 0; row < ROWS; row++) {
        int64_t expected = window + 2 * (int64_t)values[row + WIDTH - 1];
        assert_true(((const double *)copy->array.data)[row] == (double)expected);
        window += values[row + WIDTH] - values[row];
    }
    axfold_release(copy);
    axfold_release(y);
}

void sparse_of_more_than_2_to_31_entries(void **state) {
    (void)state;
    if (current_target->device_type == AXFOLD_DEVICE_CPU || scaled(100) < 100) {
        skip();
    }
    static int32_t columns[ROWS + WIDTH];
    static int32_t values[ROWS + WIDTH];
    static int64_t pointers[ROWS + 1];
    random_state random = {341};
    for (int32_t i = 0; i < ROWS + WIDTH; i++) {
        columns[i] = i;
        values[i] = (int32_t)random_below(&random, 1000000);
    }
    for (int64_t row = 0; row <= ROWS; row++) {
        pointers[row] = row * WIDTH;
    }
    /* Half of a device's budget is for sums' results, so if both fit, a copy of them does too. */
    axfold_value *data = spread_out(values, 1, "float64");
    axfold_value *indices = data ? spread_out(columns, 0, "int32") : NULL;
    if (!indices) {
        axfold_release(data);
        skip();
        return;
    }
    record matrix = {0};
    integers shape;
    put(&matrix, "data", flattened(data));
    put(&matrix, "indices", flattened(indices));
    put(&matrix, "indptr",
        axfold_array(pointers, axfold_dtype_named("int64"), 1, (int64_t[]){ROWS + 1}, NULL));
    put(&matrix, "shape", integer_list(&shape, 2, (int64_t[]){ROWS, WIDTH}));
    put(&matrix, "format", axfold_text("csr"));
    check_moving_sums(&matrix.value, values);

    record arguments = {0};
    put(&arguments, "x", matrix.value);
    put(&arguments, "base", axfold_integer(1));
    axfold_value *from_one =
        must_run(operation_named("sparse_convert"), context_with(USUAL), &arguments.value);
    axfold_release(indices);
    axfold_release(data);
    check_moving_sums(from_one, values);
    axfold_release(from_one);
}
