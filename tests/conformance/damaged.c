/* Sparse inputs that have no answer, given to each operation that loads a whole matrix. */
#include "conformance/matrices.h"

#include <inttypes.h>
#include <math.h>

enum { N = 20000, ENTRIES = 2 * N - 1 };

static const char *const operations[] = {"sparse_convert", "hermitian_expand", "spmv"};

/* Returns the name under which the operation takes the matrix. */
static const char *put_matrix(record *arguments, const char *operation, sparse_operand *matrix,
                              int64_t *columns) {
    static double one = 1;
    static int64_t no_stride = 0;
    if (strcmp(operation, "spmv") != 0) {
        put(arguments, "x", matrix->record.value);
        return "x";
    }
    put(arguments, "matrix", matrix->record.value);
    put(arguments, "x", axfold_array(&one, axfold_dtype_named("float64"), 1, columns, &no_stride));
    return "matrix";
}

/* Frees the matrix, which has N columns. */
static void expect_fault(const char *operation, sparse_operand *matrix, random_state *random,
                         const char *member, int64_t index, const char *why) {
    if (one_in(random, 2)) {
        move_sparse(matrix, context_with(USUAL), current_target->backend);
    }
    record arguments = {0};
    int64_t columns = N;
    const char *name = put_matrix(&arguments, operation, matrix, &columns);
    expect_bad_input(operation, any_roomy_setting(random), &arguments, "%s.%s[%" PRId64 "]", name,
                     member, index);
    assert_string_equal(last_error.argument, name);
    assert_contains(last_error.message, why);
    free_sparse(matrix);
}

void sparse_inputs_name_the_first_bad_pointer(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int64_t at;
        double number;
        const char *why;
    } all[] = {{"int64", 0, 2, "must start at"},
               {"int32", 0, -1, "must start at"},
               {"int64", 7001, 13998, "never fall"},
               {"int32", 7001, INT32_MIN, "wrapped"},
               {"uint64", 7001, 0x1p63, "must end at"},
               {"int64", 7001, 0x1p40, "must end at"},
               {"float64", 7001, 14002.5, "whole numbers"},
               {"float32", 7001, NAN, "whole numbers"},
               {"int64", N, ENTRIES - 1, "must end at"},
               {"uint32", N, ENTRIES + 2, "must end at"}};
    random_state random = seeded(331);
    triplets lists[] = {two_diagonals(N, false), two_diagonals(N, true)};
    for (size_t i = 0; i < 3 * COUNT_OF(all); i++) {
        sparse_storage storage = {sparse_formats[i % 2], .pointer_type = all[i / 3].type};
        sparse_operand *matrix = new_sparse(&lists[i % 2], storage);
        for (int64_t at = N; at > all[i / 3].at; at -= 1 + random_below(&random, 3000)) {
            set_member(matrix, "indptr", at, at % 2 ? 0 : 1e9);
        }
        set_member(matrix, "indptr", all[i / 3].at, all[i / 3].number);
        set_member(matrix, "indices", 5, N);
        expect_fault(operations[i % 3], matrix, &random, "indptr", all[i / 3].at, all[i / 3].why);
    }
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        sparse_operand *matrix = new_sparse(&lists[0], (sparse_storage){.pointer_type = "int16"});
        expect_fault(operations[i], matrix, &random, "indptr", 16384, "have wrapped");
    }
    free_triplets(&lists[0]);
    free_triplets(&lists[1]);
}

void sparse_inputs_name_the_first_bad_index(void **state) {
    (void)state;
    static const struct {
        const char *type;
        int base;
        double number;
    } all[] = {{"int32", 0, N},         {"int32", 0, -1},      {"int32", 1, 0},
               {"int32", 1, INT32_MIN}, {"int64", 1, N + 1},   {"int64", 0, 0x1p32 + N - 1},
               {"int64", 1, -0x1p63},   {"uint64", 0, 0x1p63}, {"uint16", 0, UINT16_MAX},
               {"float64", 0, N - 1.5}, {"float32", 1, NAN},   {"float64", 0, INFINITY}};
    random_state random = seeded(332);
    triplets lists[] = {two_diagonals(N, false), two_diagonals(N, true)};
    for (size_t i = 0; i < 3 * COUNT_OF(all); i++) {
        size_t format = (i + i / 3) % 3;
        sparse_storage storage = {sparse_formats[format], all[i / 3].type, .base = all[i / 3].base};
        sparse_operand *matrix = new_sparse(&lists[format == 1], storage);
        const char *members[] = {format == 2 ? "row" : "indices", format == 2 ? "col" : "indices"};
        int64_t first = i % 5 == 0 ? 0 : i % 5 == 1 ? ENTRIES - 1 : random_below(&random, ENTRIES);
        for (int64_t at = first; at < ENTRIES; at += 1 + random_below(&random, 5000)) {
            set_member(matrix, members[(i + (at > first)) % 2], at, all[i / 3].number);
        }
        expect_fault(operations[i % 3], matrix, &random, members[i % 2], first,
                     fmod(all[i / 3].number, 1) == 0 ? "out of range" : "not a whole number");
    }
    free_triplets(&lists[0]);
    free_triplets(&lists[1]);
}

/* spmv checks plain CSR while it multiplies, in each of its walks. */
void spmv_names_the_first_bad_index_in_rows_of_any_length(void **state) {
    (void)state;
    static const int64_t lengths[] = {1, 3, 7, 15, 30, 70, 300, 600, 9000, 40000};
    static const int64_t wrong[] = {N, -1, INT32_MAX, INT32_MIN};
    static double ones[N];
    for (int64_t j = 0; j < N; j++) {
        ones[j] = 1;
    }
    random_state random = seeded(334);
    for (size_t i = 0; i < 3 * COUNT_OF(lengths); i++) {
        int64_t length = lengths[i / 3];
        int64_t entries = (1 + 30000 / length) * length;
        triplets list = new_triplets(entries / length, N, "float64");
        int64_t first = i % 3 ? random_below(&random, entries) : entries - 1;
        /* The low half of this one would be in range. */
        int64_t astray = one_in(&random, 3) ? ((int64_t)1 << 32) + 5 : ANY_OF(&random, wrong);
        for (int64_t e = 0; e < entries; e++) {
            bool bad = e == first || (e > first && one_in(&random, 500));
            double value = i % 3 == 2 && e % 5 == 0 ? NAN : (double)(i % 2);
            add_entry(&list, e / length, bad ? astray : e % N, value, 0);
        }
        sparse_operand *matrix = place_sparse(
            &list, (sparse_storage){.index_type = astray > INT32_MAX ? "int64" : NULL}, true);
        record arguments = {0};
        put(&arguments, "matrix", matrix->record.value);
        put(&arguments, "x", axfold_array(ones, list.dtype, 1, &list.shape[1], NULL));
        expect_bad_input("spmv", i % 3 ? USUAL : any_roomy_setting(&random), &arguments,
                         "matrix.indices[%" PRId64 "]", first);
        free_sparse(matrix);
        free_triplets(&list);
    }
}

void triangles_name_the_first_entry_that_is_astray(void **state) {
    (void)state;
    random_state random = seeded(333);
    for (int i = 0; i < 24; i++) {
        int format = i % 3;
        bool not_real = i / 3 % 2;
        /* hermitian_expand takes a triangle that is not declared, too. */
        const char *operation = operations[i < 18 ? i / 6 : 1];
        sparse_storage storage = {.format = sparse_formats[format]};
        storage.structure = i >= 18 ? NULL : format == 1 ? "hermitian_lower" : "hermitian_upper";
        triplets list = two_diagonals(N, format == 1);
        int64_t first = 2 + 2 * random_below(&random, N / 2);
        for (int64_t at = first; at < ENTRIES; at += 2 + 2 * random_below(&random, 2000)) {
            if (at == first ? not_real : one_in(&random, 2)) {
                list.items[at].bits[1] = i % 2 ? 1 : 0x7fc00000;
            } else {
                --*(format == 1 ? &list.items[at].row : &list.items[at].column);
            }
        }
        expect_fault(operation, new_sparse(&list, storage), &random,
                     not_real      ? "data"
                     : format == 2 ? "col"
                                   : "indices",
                     first,
                     not_real      ? "not real"
                     : format == 1 ? "above the diagonal"
                                   : "below the diagonal");
        free_triplets(&list);
    }
}

void sparse_work_fits_the_memory_that_is_named(void **state) {
    (void)state;
    random_state random = {77};
    triplets list = two_diagonals(N, false);
    add_entry(&list, 7, 8, 1, 0);
    for (size_t i = 0; i < 2 * COUNT_OF(operations); i++) {
        const axfold_operation *operation = operation_named(operations[i / 2]);
        arrange_entries(&list, &random, i % 2 ? SHUFFLED : RISING, true);
        sparse_operand *matrix =
            new_sparse(&list, (sparse_storage){.format = i % 2 ? "coo" : "csc"});
        record arguments = {0};
        put_matrix(&arguments, operation->name, matrix, &list.shape[1]);
        if (i / 2 == 0) {
            put(&arguments, "drop_zeros", axfold_bool(true));
        }
        expect_bad_input(operation->name, TIGHT_MEMORY, &arguments, "would do");
        uint64_t enough = strtoull(strrchr(last_error.message, ';') + 1, NULL, 10);
        axfold_call call = {.arguments = &arguments.value};
        axfold_context *context = new_context((axfold_options){.backend = current_target->backend,
                                                               .threads = 64,
                                                               .memory = enough,
                                                               .device_memory = enough});
        axfold_value *result = NULL;
        require(try_call(operation->plan, operation, context, call, &result) == AXFOLD_OK);
        bool on_host = current_target->device_type == AXFOLD_DEVICE_CPU;
        assert_int_equal(
            axfold_member_integer(result->meta, on_host ? "host_bytes" : "device_bytes"), enough);
        axfold_release(result);
        require(try_call(operation->run, operation, context, call, &result) == AXFOLD_OK);
        axfold_release(result);
        host()->plugin->destroy_context(context);
        free_sparse(matrix);
    }
    free_triplets(&list);
}

void sparse_errors_say_what_is_stored(void **state) {
    (void)state;
    triplets list = new_triplets(3, 3, "int8");
    add_entry(&list, 2, 0, 100, 0);
    add_entry(&list, 2, 0, 100, 0);
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){.index_type = "float64"});
    record arguments = {0};
    put(&arguments, "x", matrix->record.value);
    expect_bad_input("hermitian_expand", USUAL, &arguments, "at row 2 and column 0 does not fit");
    set_member(matrix, "indices", 1, 1.5);
    expect_bad_input("hermitian_expand", USUAL, &arguments, "[1] is 1.5, which is not a whole");
    free_sparse(matrix);
    free_triplets(&list);
}

void sparse_results_that_cannot_fit_are_refused(void **state) {
    (void)state;
    triplets large = two_diagonals(N, false);
    triplets tiny = two_diagonals(3, false);
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        sparse_operand *matrix = place_sparse(&large, (sparse_storage){.format = "coo"}, true);
        record arguments = {0};
        put_matrix(&arguments, operations[i], matrix, &large.shape[1]);
        expect_bad_input(operations[i], TIGHT_MEMORY, &arguments, "needs at least ");
        double needed = strtod(strstr(last_error.message, "at least ") + strlen("at least "), NULL);
        assert_true(needed >= 8.0 * N && needed < 200.0 * ENTRIES);
        free_sparse(matrix);

        matrix = new_sparse(&tiny, (sparse_storage){0});
        arguments = (record){0};
        put_matrix(&arguments, operations[i], matrix, &tiny.shape[1]);
        axfold_call call = {.arguments = &arguments.value};
        axfold_release(run_as_planned(operations[i], TIGHT_MEMORY, call));
        free_sparse(matrix);
    }

    /* Its pointers alone would take 8 PB, as its plan can tell. */
    tiny.shape[0] = tiny.shape[1] = 1000000000000000;
    sparse_operand *matrix = new_sparse(&tiny, (sparse_storage){"coo", .index_type = "int64"});
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        record arguments = {0};
        put_matrix(&arguments, operations[i], matrix, &tiny.shape[1]);
        expect_bad_input(operations[i], USUAL, &arguments, "needs at least ");
        const axfold_operation *operation = operation_named(operations[i]);
        axfold_call call = {.arguments = &arguments.value};
        axfold_value *plan = NULL;
        assert_int_equal(try_call(operation->plan, operation, context_with(USUAL), call, &plan),
                         AXFOLD_BAD_INPUT);
        assert_contains(last_error.message, "needs at least ");
    }
    record arguments = {0};
    put(&arguments, "x", matrix->record.value);
    put(&arguments, "format", axfold_text("coo"));
    put(&arguments, "index_type", axfold_text("int32"));
    expect_bad_input("sparse_convert", USUAL, &arguments, "does not fit int32");
    free_sparse(matrix);
    free_triplets(&tiny);
    free_triplets(&large);
}

void spmv_refuses_a_vector_of_another_length(void **state) {
    (void)state;
    triplets list = two_diagonals(7, false);
    sparse_operand *matrix = new_sparse(&list, (sparse_storage){0});
    for (int64_t length = 6; length <= 8; length += 2) {
        record arguments = {0};
        put_matrix(&arguments, "spmv", matrix, &length);
        expect_bad_input("spmv", USUAL, &arguments, "7 columns");
    }
    free_sparse(matrix);
    free_triplets(&list);
}
