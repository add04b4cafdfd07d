/* Sums of sparse matrices that have no answer, or that the host stops. */
#include "conformance/sparse_trial.h"

#include <inttypes.h>
#include <math.h>

enum { N = 400, ENTRIES = 2 * N - 1 };

static sparse_operand *stored_diagonals(sparse_storage storage) {
    triplets list = two_diagonals(N, strcmp(storage.format, "csc") == 0);
    sparse_operand *matrix = new_sparse(&list, storage);
    free_triplets(&list);
    return matrix;
}

/* Frees the matrix. */
static void expect_fault(sparse_operand *matrix, random_state *random, const char *member,
                         int64_t index, const char *why) {
    axfold_value *held = NULL;
    axfold_value x = rehouse(matrix, (home)random_below(random, HOMES), random, &held);
    for (int axes = DOWN_COLUMNS; axes <= BOTH_AXES; axes++) {
        record arguments = {0};
        put(&arguments, "x", x);
        if (axes != BOTH_AXES) {
            put(&arguments, "axes", axfold_integer(axes - 1));
        }
        expect_bad_input(one_in(random, 2) ? "sum" : "mean",
                         (setting)random_below(random, SETTINGS), &arguments, "%s[%" PRId64 "]",
                         member, index);
        assert_contains(last_error.message, why);
    }
    axfold_release(held);
    free_sparse(matrix);
}

void sparse_sum_names_the_first_bad_pointer(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int64_t at;
        double number;
        const char *why;
    } all[] = {{"int64", 0, 2, "must start at"},         {"int32", 0, -1, "must start at"},
               {"int64", 360, 717, "never fall"},        {"int32", 361, INT32_MIN, "wrapped"},
               {"uint64", 375, 0x1p63, "must end at"},   {"int64", 12, 0x1p40, "must end at"},
               {"float64", 200, 400.5, "whole"},         {"int64", N, ENTRIES - 1, "must end at"},
               {"uint32", N, ENTRIES + 1, "must end at"}};
    random_state random = seeded(411);
    for (size_t i = 0; i < 2 * COUNT_OF(all); i++) {
        sparse_operand *matrix = stored_diagonals(
            (sparse_storage){sparse_formats[i % 2], .pointer_type = all[i / 2].type});
        for (int64_t at = N; at > all[i / 2].at; at -= 1 + random_below(&random, 100)) {
            set_member(matrix, "indptr", at, at % 2 ? 0 : 1e9);
        }
        set_member(matrix, "indptr", all[i / 2].at, all[i / 2].number);
        set_member(matrix, "indices", 5, N);
        expect_fault(matrix, &random, "indptr", all[i / 2].at, all[i / 2].why);
    }
}

void sparse_sum_names_the_first_bad_index(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int base;
        double number;
    } all[] = {{"int32", 0, N},         {"int32", 0, -1},        {"int32", 1, 0},
               {"int32", 1, INT32_MIN}, {"uint32", 1, 0},        {"int64", 1, N + 1},
               {"int64", 0, 0x1p32},    {"int64", 1, -0x1p63},   {"uint64", 0, 0x1p63},
               {"int16", 0, -7},        {"float64", 0, N - 1.5}, {"float32", 1, NAN}};
    random_state random = seeded(412);
    for (size_t i = 0; i < 3 * COUNT_OF(all); i++) {
        bool coo = i % 3 == 2;
        sparse_operand *matrix = stored_diagonals(
            (sparse_storage){sparse_formats[i % 3], all[i / 3].type, .base = all[i / 3].base});
        const char *members[] = {coo ? "row" : "indices", coo ? "col" : "indices"};
        int64_t first = i % 5 == 0 ? 0 : i % 5 == 1 ? ENTRIES - 1 : random_below(&random, ENTRIES);
        for (int64_t at = first; at < ENTRIES; at += 1 + random_below(&random, 200)) {
            set_member(matrix, members[(i + (at > first)) % 2], at, all[i / 3].number);
        }
        expect_fault(matrix, &random, members[i % 2], first,
                     fmod(all[i / 3].number, 1) == 0 ? "out of range" : "not a whole number");
    }

    /* There are no outputs to put them in. */
    triplets list = new_triplets(2, 0, "float32");
    add_entry(&list, 1, 0, 1, 0);
    expect_fault(new_sparse(&list, (sparse_storage){0}), &random, "indices", 0, "0 columns");
    free_triplets(&list);
}

void sparse_sum_names_the_first_entry_outside_its_triangle(void **state) {
    (void)state;
    random_state random = seeded(413);
    for (int i = 0; i < 12; i++) {
        bool by_columns = i % 3 == 1;
        sparse_operand *matrix = stored_diagonals(
            (sparse_storage){sparse_formats[i % 3],
                             .structure = by_columns ? "hermitian_lower" : "hermitian_upper"});
        const char *minor = i % 3 == 2 ? "col" : "indices";
        int64_t line = 1 + random_below(&random, N - 2);
        bool not_real = i % 2;
        set_member(matrix, minor, 2 * line + 1, not_real ? (double)line : 0);
        set_member(matrix, minor, ENTRIES - 1, N);
        char why[96];
        (void)snprintf(why, sizeof why,
                       "row %" PRId64 " and column %" PRId64 ", is %s the diagonal",
                       not_real || !by_columns ? line : 0, not_real || by_columns ? line : 0,
                       not_real     ? "on"
                       : by_columns ? "above"
                                    : "below");
        expect_fault(matrix, &random, not_real ? "data" : minor, 2 * line + 1, why);
    }
}

void sparse_sum_needs_an_axis(void **state) {
    (void)state;
    sparse_operand *matrix = stored_diagonals((sparse_storage){.format = "csr"});
    record arguments = {0};
    integers none;
    put(&arguments, "x", matrix->record.value);
    axfold_call call = {.arguments = put(&arguments, "axes", integer_list(&none, 0, NULL))};
    axfold_value *result = NULL;
    assert_int_equal(try_call(host()->sum->plan, host()->sum, context_with(USUAL), call, &result),
                     AXFOLD_INVALID);
    assert_contains(last_error.message, "sparse_to_dense");
    free_sparse(matrix);
}

typedef struct listener {
    uint64_t done;
    uint64_t total;
    bool cancels; /* once there is progress */
} listener;

static void on_progress(void *user, uint64_t done, uint64_t total) {
    listener *self = user;
    self->done = done;
    self->total = total;
}

static int32_t on_poll(void *user) {
    const listener *self = user;
    return self->cancels && self->done > 0;
}

void sparse_sum_reports_progress_and_can_be_cancelled(void **state) {
    (void)state;
    listener heard;
    record settings = {0};
    axfold_context *context =
        new_context((axfold_options){.backend = current_target->backend,
                                     .threads = 1,
                                     .settings = put(&settings, "tile_bytes", axfold_integer(1200)),
                                     .user = &heard,
                                     .progress = on_progress,
                                     .cancelled = on_poll});
    sparse_operand *matrix = stored_diagonals((sparse_storage){.format = "csr"});
    for (int i = 0; i < 4; i++) {
        heard = (listener){.cancels = i % 2 == 0};
        record arguments = {0};
        put(&arguments, "x", matrix->record.value);
        axfold_call call = {.arguments = put(&arguments, "axes", axfold_integer(i / 2))};
        axfold_value *result = NULL;
        assert_int_equal(try_call(host()->sum->run, host()->sum, context, call, &result),
                         heard.cancels ? AXFOLD_CANCELLED : AXFOLD_OK);
        assert_int_equal(heard.done, heard.cancels ? 100 : ENTRIES);
        assert_int_equal(heard.total, ENTRIES);
        axfold_release(result);
    }
    free_sparse(matrix);
    host()->plugin->destroy_context(context);
}
