/* Sums too large for the oracle to add term by term. */
#include "conformance/trial.h"

#include <sys/mman.h>

/* Billions of terms would take a sanitizer many minutes. */
static void skip_if_slow(void) {
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
}

/* The result on the host. */
static axfold_value *reduce(const axfold_operation *operation, axfold_value x, int64_t axis) {
    axfold_context *context = context_with(USUAL);
    record arguments = {0};
    put(&arguments, "x", x);
    if (axis >= 0) {
        put(&arguments, "axes", axfold_integer(axis));
    }
    axfold_value *result = must_run(operation, context, &arguments.value);
    axfold_value *copy = must_copy(context, result, NULL);
    axfold_release(result);
    return copy;
}

void sum_of_ones_beyond_float32s_reach(void **state) {
    (void)state;
    int64_t shape[] = {16777218, 2};
    float *ones = malloc((size_t)(shape[0] * shape[1]) * sizeof *ones);
    require(ones);
    for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
        ones[i] = 1;
    }
    int64_t strides[2][2] = {{2, 1}, {1, shape[0]}};
    for (int order = 0; order < 2; order++) {
        axfold_value x =
            axfold_array(ones, axfold_dtype_named("float32"), 2, shape, strides[order]);
        axfold_value *sums = reduce(host()->sum, x, 0);
        assert_memory_equal(sums->array.data, ((float[]){16777218, 16777218}), 2 * sizeof(float));
        axfold_release(sums);
    }
    free(ones);
}

/* Element [i, j] is buffer[i + j], so a small buffer stands for a huge array of real numbers. */
void sum_of_more_than_2_to_32_terms(void **state) {
    (void)state;
    skip_if_slow();
    enum { SIDE = 65537, LENGTH = 2 * SIDE - 1 };
    static uint64_t terms[LENGTH];
    static float buffer[LENGTH];
    axfold_dtype type = axfold_dtype_named("float32");
    random_state random = {5};
    make_terms(&random, ORDINARY, type, LENGTH, terms);
    exact_sum sum;
    begin_sum(&sum);
    for (int64_t i = 0; i < LENGTH; i++) {
        set_bits(buffer, type, i, terms[i]);
        add_to_sum(&sum, type, terms[i], (uint64_t)(i < SIDE ? i + 1 : LENGTH - i));
    }
    assert_true(sum.count > (uint64_t)1 << 32);
    uint64_t expected = 0;
    end_sum(&sum, true, type, &expected);

    axfold_value whole = axfold_array(buffer, type, 1, (int64_t[]){LENGTH}, NULL);
    axfold_value *held = must_copy(context_with(USUAL), &whole, current_target->backend);
    axfold_value x =
        axfold_array(held->array.data, type, 2, (int64_t[]){SIDE, SIDE}, (int64_t[]){1, 1});
    x.array.device = held->array.device;
    axfold_value *mean = reduce(host()->mean, x, -1);
    assert_int_equal(get_bits(mean->array.data, type, 0), expected);
    axfold_release(mean);
    axfold_release(held);
}

/* Untouched pages read as zeros and take no memory. */
void sum_at_offsets_beyond_2_to_32(void **state) {
    (void)state;
    skip_if_slow();
    int64_t shape[] = {65540, 65536};
    size_t bytes = (size_t)(shape[0] * shape[1]);
    uint8_t *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(data != MAP_FAILED);
    (void)madvise(data, bytes, MADV_HUGEPAGE);
    data[7] = 1;
    data[((size_t)1 << 31) + 7] = 2;
    data[((size_t)1 << 32) + 7] = 4;
    data[bytes - 1] = 8;

    axfold_value x = axfold_array(data, axfold_dtype_named("uint8"), 2, shape, NULL);
    bool on_device = current_target->device_type != AXFOLD_DEVICE_CPU;
    axfold_value *held =
        on_device ? must_copy(context_with(USUAL), &x, current_target->backend) : NULL;
    for (int axis = 0; axis < 2; axis++) {
        axfold_value *result = reduce(host()->sum, held ? *held : x, axis);
        const uint64_t *sums = result->array.data;
        int64_t count = shape[1 - axis];
        uint64_t total = 0;
        for (int64_t i = 0; i < count; i++) {
            total += sums[i];
        }
        assert_int_equal(total, 15);
        assert_int_equal(sums[count - 1], 8);
        assert_int_equal(sums[axis ? 65536 : 7], axis ? 4 : 7);
        axfold_release(result);
    }
    axfold_release(held);
    munmap(data, bytes);
}
