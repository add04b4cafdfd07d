/* lanczos's plans, its progress, and what it refuses. */
#include "conformance/spectrum.h"
#include "conformance/watcher.h"

#include <math.h>

static void expect_failure(axfold_context *context, const triplets *list, request asked,
                           axfold_status status, const char *argument, const char *message) {
    sparse_operand *matrix = new_sparse(list, (sparse_storage){0});
    axfold_value *result = NULL;
    assert_int_equal(try_lanczos(context, &matrix->record.value, asked, &result), status);
    assert_null(result);
    assert_string_equal(last_error.argument, argument);
    assert_contains(last_error.message, message);
    free_sparse(matrix);
}

/* Frees the list. */
static void expect_bad_matrix(triplets *list, const char *message) {
    expect_failure(context_with(MANY_THREADS), list, (request){0}, AXFOLD_BAD_INPUT, "matrix",
                   message);
    free_triplets(list);
}

void lanczos_plans_its_results(void **state) {
    (void)state;
    triplets list = new_triplets(9, 9, "complex64");
    add_entry(&list, 0, 1, 1, 0); /* a plan does not see that this lacks its image */
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){0});
    const axfold_operation *lanczos = operation_named("lanczos");
    for (int with_vectors = 0; with_vectors < 2; with_vectors++) {
        record arguments = {0};
        put(&arguments, "matrix", matrix->record.value);
        put(&arguments, "k", axfold_integer(4));
        axfold_call call = {.arguments = put(&arguments, "vectors", axfold_bool(with_vectors))};
        axfold_value *plan = NULL;
        assert_succeeds(try_call(lanczos->plan, lanczos, context_with(USUAL), call, &plan));
        assert_int_equal(plan->count, 3 + with_vectors);
        assert_int_equal(axfold_member(plan, "values")->array.shape[0], 4);
        assert_int_equal(axfold_member(plan, "residuals")->array.shape[0], 4);
        assert_int_equal(axfold_member(plan, "iterations")->array.ndim, 0);
        assert_true(axfold_member_integer(plan->meta, "host_bytes") +
                        axfold_member_integer(plan->meta, "device_bytes") >=
                    (int64_t)(4 + 3) * 9 * 16);
        if (with_vectors) {
            const axfold_tensor *vectors = &axfold_member(plan, "vectors")->array;
            assert_string_equal(axfold_dtype_name(vectors->dtype), "complex128");
            assert_true(vectors->shape[0] == 4 && vectors->shape[1] == 9 && !vectors->data);
        }
        axfold_release(plan);
    }
    free_sparse(matrix);
    free_triplets(&list);
}

void lanczos_reports_progress_and_can_be_cancelled(void **state) {
    (void)state;
    triplets list = second_differences(30);
    sort_triplets(&list, false);
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){0});
    watcher w = {.patience = 1};
    axfold_context *context = own_context(
        (axfold_options){.user = &w, .progress = note_progress, .cancelled = has_had_enough});
    axfold_release(spectrum_of(context, &matrix->record.value, (request){.k = 2}).copy);
    assert_true(w.share == 1 && w.reports > 10);

    w = (watcher){.patience = 0.5};
    expect_failure(context, &list, (request){.k = 2}, AXFOLD_CANCELLED, "", "cancelled");
    assert_true(w.share < 0.9);
    host()->plugin->destroy_context(context);
    free_sparse(matrix);
    free_triplets(&list);
}

void lanczos_refuses_bad_matrices(void **state) {
    (void)state;
    triplets list = new_triplets(2, 3, "float64");
    expect_bad_matrix(&list, "matrix is not square: it has 2 rows and 3 columns");

    list = second_differences(20000);
    add_entry(&list, 19000, 5, 1, 0);
    add_entry(&list, 9000, 12000, 1, 0);
    add_entry(&list, 12000, 9000, 1 + 0x1p-52, 0);
    expect_bad_matrix(&list, "matrix is not Hermitian: the entry at row 9000 and column 12000 "
                             "differs from that at row 12000 and column 9000");
    list = new_triplets(5, 5, "float32");
    add_entry(&list, 3, 1, 0x1p-149, 0);
    expect_bad_matrix(&list, "the entry at row 3 and column 1 differs");
    list = new_triplets(2, 2, "int64");
    add_triplet(&list, (triplet){0, 1, {(uint64_t)1 << 60}});
    add_triplet(&list, (triplet){1, 0, {((uint64_t)1 << 60) + 1}});
    expect_bad_matrix(&list, "the entry at row 0 and column 1 differs");
    list = new_triplets(3, 3, "complex128");
    add_entry(&list, 1, 2, 1, 2);
    add_entry(&list, 2, 1, 1, 2);
    expect_bad_matrix(&list, "row 1 and column 2 is not the conjugate of that at row 2");
    list = new_triplets(3, 3, "complex64");
    add_entry(&list, 2, 2, 1, 2);
    expect_bad_matrix(&list, "row 2 and column 2 is on the diagonal, and is not real");

    const double specials[] = {(double)NAN, -(double)INFINITY};
    for (size_t i = 0; i < COUNT_OF(specials); i++) {
        list = second_differences(6);
        add_pair(&list, 1, 4, specials[i], 0);
        expect_bad_matrix(&list, "the entry at row 1 and column 4 is not finite");
    }
    list = new_triplets(2, 2, "float64");
    add_pair(&list, 0, 0, -1.7e308, 0);
    add_pair(&list, 0, 1, 1.7e308, 0);
    expect_bad_matrix(&list, "level 0 of matrix overflows float64");
}

void lanczos_refuses_bad_arguments(void **state) {
    (void)state;
    axfold_context *context = context_with(USUAL);
    triplets list = second_differences(4);
    expect_failure(context, &list, (request){.k = 5}, AXFOLD_INVALID, "k", "from 1 to the 4 rows");
    expect_failure(context, &list, (request){.k = -1}, AXFOLD_INVALID, "k", "k is -1");
    expect_failure(context, &list, (request){.max_iter = -1}, AXFOLD_INVALID, "max_iter",
                   "at least 1");
    const double tolerances[] = {-1e-10, (double)NAN, (double)INFINITY};
    for (size_t i = 0; i < COUNT_OF(tolerances); i++) {
        expect_failure(context, &list, (request){.tol = tolerances[i]}, AXFOLD_INVALID, "tol",
                       "positive and finite");
    }

    double numbers[] = {0, -0.0, 0, 0, 1, (double)INFINITY, (double)NAN};
    axfold_dtype real = axfold_dtype_named("float64");
    const struct {
        axfold_value start;
        const char *message;
    } starts[] = {
        {axfold_array(numbers, real, 1, &(int64_t){4}, NULL), "start is zero"},
        {axfold_array(numbers + 3, real, 1, &(int64_t){4}, NULL), "element 2 of start is not"},
        {axfold_array(numbers, real, 1, &(int64_t){5}, NULL), "start has 5 elements"},
        {axfold_array(numbers, real, 2, (int64_t[]){2, 2}, NULL), "start must be a vector"}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        expect_failure(context, &list, (request){.start = &starts[i].start}, AXFOLD_BAD_INPUT,
                       "start", starts[i].message);
    }
    free_triplets(&list);

    list = new_triplets(0, 0, "float64");
    expect_failure(context, &list, (request){0}, AXFOLD_INVALID, "k", "the 0 rows");
    free_triplets(&list);
    /* Five vectors of 8000 bytes and a little more, and on a device the pointers. */
    bool on_host = current_target->device_type == AXFOLD_DEVICE_CPU;
    list = new_triplets(1000, 1000, "float64");
    expect_failure(context_with(TIGHT_MEMORY), &list, (request){.k = 2}, AXFOLD_BAD_INPUT, "",
                   on_host ? "needs at least 40552 bytes" : "needs at least 48560 bytes");
    free_triplets(&list);
}

void lanczos_never_hides_a_failure_to_converge(void **state) {
    (void)state;
    axfold_context *context = context_with(USUAL);
    triplets list = second_differences(30);
    expect_failure(context, &list, (request){.max_iter = 5}, AXFOLD_BAD_INPUT, "matrix",
                   "level 0 of matrix did not converge in 5 iterations: its residual is");
    expect_failure(context, &list, (request){.tol = 1e-30}, AXFOLD_BAD_INPUT, "matrix",
                   "raise tol");

    spectrum both = spectrum_of_list(&list, (request){.k = 2});
    request asked = {.k = 2, .max_iter = both.iterations};
    axfold_release(spectrum_of_list(&list, asked).copy);
    asked.max_iter -= 10;
    expect_failure(context, &list, asked, AXFOLD_BAD_INPUT, "matrix", "level 1 of matrix did not");
    axfold_release(both.copy);
    free_triplets(&list);

    /* The first level takes the only iteration, and leaves the second none. */
    list = new_triplets(3, 3, "float64");
    expect_failure(context, &list, (request){.k = 2, .max_iter = 1}, AXFOLD_BAD_INPUT, "matrix",
                   "level 1 of matrix did not converge in 1 iteration");
    free_triplets(&list);
}
