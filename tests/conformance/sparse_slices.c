/* Slices of sparse inputs, against a list of triplets that is filtered and renumbered. */
#include "conformance/sparse_trial.h"

#include <inttypes.h>

typedef struct range {
    int64_t start;
    int64_t step;
    int64_t count;
} range;

/* A sliced matrix as an argument. It points into itself. */
typedef struct sliced {
    sparse_operand *matrix;
    axfold_value *held;
    char text[160];
    record options;
    record arguments;
} sliced;

static range any_range(random_state *random, int64_t extent) {
    static const int64_t steps[] = {1, 1, 1, 1, -1, -1, 2, 3, -2, -6, 12, 35};
    if (extent == 0 || one_in(random, 4)) {
        return (range){0, 1, extent};
    }
    int64_t step = ANY_OF(random, steps);
    int64_t start = random_below(random, extent) / (1 + random_below(random, 4));
    int64_t most = (extent - 1 - start) / llabs(step) + 1;
    return (range){step > 0 ? start : extent - 1 - start, step,
                   one_in(random, 2) ? most : random_below(random, most + 1)};
}

/* Odd starts count from the end. */
static int write_range(char *text, size_t size, range r, int64_t extent) {
    int64_t start = r.start - (r.start % 2 ? extent : 0);
    int64_t stop = r.start + r.count * r.step;
    return stop < 0 ? snprintf(text, size, "%" PRId64 "::%" PRId64, start, r.step)
                    : snprintf(text, size, "%" PRId64 ":%" PRId64 ":%" PRId64, start, stop, r.step);
}

static void give_slice(sliced *x, axfold_value operand, const char *text) {
    x->options = x->arguments = (record){0};
    operand.options = put(&x->options, "slice", axfold_text(text));
    put(&x->arguments, "x", operand);
}

static void place_sliced(sliced *x, const triplets *list, sparse_storage storage, home from,
                         const range *of, random_state *random) {
    storage.stride = from == IN_DATASETS || from == SCATTERED ? 1 : storage.stride;
    x->matrix = new_sparse(list, storage);
    size_t used = (size_t)write_range(x->text, sizeof x->text, of[0], list->shape[0]);
    x->text[used++] = ',';
    write_range(x->text + used, sizeof x->text - used, of[1], list->shape[1]);
    give_slice(x, rehouse(x->matrix, from, random, &x->held), x->text);
}

static void free_sliced(sliced *x) {
    axfold_release(x->held);
    free_sparse(x->matrix);
}

static bool renumber(range r, int64_t *index) {
    int64_t distance = *index - r.start;
    *index = distance / r.step;
    return distance % r.step == 0 && *index >= 0 && *index < r.count;
}

static triplets expected_slice(const triplets *list, const char *structure, const range *of) {
    triplets whole = whole_matrix(list, structure);
    triplets part = new_triplets(of[0].count, of[1].count, axfold_dtype_name(list->dtype));
    for (int64_t i = 0; i < whole.count; i++) {
        triplet entry = whole.items[i];
        if (renumber(of[0], &entry.row) && renumber(of[1], &entry.column)) {
            add_triplet(&part, entry);
        }
    }
    free_triplets(&whole);
    return part;
}

static void check_conversion(const triplets *list, sparse_storage storage, home from,
                             const range *of, setting which, random_state *random) {
    sliced x;
    place_sliced(&x, list, storage, from, of, random);
    put(&x.arguments, "format", axfold_text("coo"));
    put(&x.arguments, "index_type", axfold_text("int64"));
    triplets expected = expected_slice(list, storage.structure, of);
    if (merge_entries(&expected, false)) {
        expect_matrix("sparse_convert", which, &x.arguments, &expected,
                      (sparse_storage){.format = "coo", .index_type = "int64"});
    } else {
        expect_bad_input("sparse_convert", which, &x.arguments, "the sum of the duplicates");
    }
    free_triplets(&expected);
    free_sliced(&x);
}

static triplets any_matrix(random_state *random, const char *dtype, flavour kind, int64_t places,
                           const char *format, sparse_storage *storage, range *of) {
    const char *structure = one_in(random, 3) ? ANY_OF(random, sparse_structures) : NULL;
    int64_t rows = random_below(random, one_in(random, 4) ? 700 : 40);
    int64_t columns = structure ? rows : random_below(random, one_in(random, 4) ? 700 : 40);
    triplets list = new_triplets(rows, columns, dtype);
    scatter_runs(&list, random, kind, random_below(random, places), 3);
    if (structure) {
        fold_into_triangle(&list, structure);
    }
    arrange_entries(&list, random, (entry_order)random_below(random, ENTRY_ORDERS), false);
    *storage = any_storage(random, &list, format);
    storage->structure = structure;
    of[0] = any_range(random, rows);
    of[1] = structure && one_in(random, 3) ? of[0] : any_range(random, columns);
    return list;
}

void sparse_slice_of_random_matrices(void **state) {
    (void)state;
    random_state random = seeded(901);
    for (int64_t i = 0; i < matrix_trials(400); i++) {
        sparse_storage storage;
        range of[2];
        const char *dtype = any_value_type(&random);
        flavour kind = (flavour)random_below(&random, FLAVOURS);
        triplets list = any_matrix(&random, dtype, kind, 300, sparse_formats[i % 3], &storage, of);
        setting which = one_in(&random, 3) ? TINY_TILES : any_roomy_setting(&random);
        check_conversion(&list, storage, (home)random_below(&random, HOMES), of, which, &random);
        free_triplets(&list);
    }
}

/* Gathers the entries by lines, and keeps their order otherwise. */
static void group_by_lines(triplets *list, const char *format) {
    bool csc = strcmp(format, "csc") == 0;
    triplets grouped = new_triplets(list->shape[0], list->shape[1], axfold_dtype_name(list->dtype));
    bool coo = strcmp(format, "coo") == 0;
    for (int64_t line = 0; line < (coo ? 1 : list->shape[csc]); line++) {
        for (int64_t i = 0; i < list->count; i++) {
            if (coo || (csc ? list->items[i].column : list->items[i].row) == line) {
                add_triplet(&grouped, list->items[i]);
            }
        }
    }
    free_triplets(list);
    *list = grouped;
}

void sparse_slice_is_copied_in_stored_order(void **state) {
    (void)state;
    random_state random = seeded(905);
    for (int64_t i = 0; i < matrix_trials(120); i++) {
        sparse_storage storage;
        range of[2];
        const char *format = sparse_formats[i % 3];
        triplets list = any_matrix(&random, "complex64", SPECIALS, 300, format, &storage, of);
        storage.index_type = storage.pointer_type = i % 2 ? "int32" : "int64";
        sliced x;
        place_sliced(&x, &list, storage, (home)random_below(&random, HOMES), of, &random);
        axfold_context *context = context_with((setting)random_below(&random, SETTINGS));
        axfold_value *copy = NULL;
        assert_succeeds(host()->files->read(context, x.arguments.values, &copy, &last_error));
        bool triangle = axfold_member(copy, "structure");
        if (storage.structure && memcmp(&of[0], &of[1], sizeof *of) == 0) {
            assert_true(triangle);
        }
        const char *kept = storage.structure && !triangle ? "coo" : format;
        assert_string_equal(axfold_member_text(copy, "format"), kept);
        group_by_lines(&list, format);
        triplets expected = expected_slice(&list, triangle ? NULL : storage.structure, of);
        group_by_lines(&expected, kept);
        triplets got = read_sparse(context, copy, NULL);
        assert_same_triplets(&got, &expected);
        free_triplets(&got);
        free_triplets(&expected);
        axfold_release(copy);
        free_sliced(&x);
        free_triplets(&list);
    }
}

static void check_sums(const triplets *part, int axis, const axfold_value *result) {
    axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
    assert_int_equal(copy->array.shape[0], part->shape[!axis]);
    for (int64_t o = 0, e = 0; o < part->shape[!axis]; o++) {
        exact_sum sum;
        begin_sum(&sum);
        for (; e < part->count && (axis ? part->items[e].row : part->items[e].column) == o; e++) {
            add_to_sum(&sum, part->dtype, part->items[e].bits[0], 1);
        }
        uint64_t bits = 0;
        end_sum(&sum, false, part->dtype, &bits);
        assert_int_equal(get_bits(copy->array.data, part->dtype, o), bits);
    }
    axfold_release(copy);
}

void sparse_slice_is_summed_within_any_budget(void **state) {
    (void)state;
    static const setting settings[] = {TIGHT_MEMORY, TIGHT_MEMORY, SMALL_TILES, EXACT_IN_TILES};
    random_state random = seeded(902);
    for (int64_t i = 0; i < matrix_trials(90); i++) {
        sparse_storage storage;
        range of[2];
        triplets list =
            any_matrix(&random, "float64", CANCELLING, 3000, sparse_formats[i % 3], &storage, of);
        /* Often a plain range of lines, whose entries stay where they are. */
        if (i % 3 < 2 && one_in(&random, 2)) {
            of[i % 3] = (range){list.shape[i % 3] / 3, 1, list.shape[i % 3] / 2};
            of[1 - i % 3] = (range){0, 1, list.shape[1 - i % 3]};
        }
        sliced x;
        place_sliced(&x, &list, storage, (home)random_below(&random, HOMES), of, &random);
        int axis = one_in(&random, 2);
        axfold_call call = {.arguments = put(&x.arguments, "axes", axfold_integer(axis))};
        axfold_value *result = run_as_planned("sum", ANY_OF(&random, settings), call);
        triplets expected = expected_slice(&list, storage.structure, of);
        sort_triplets(&expected, axis == 0);
        check_sums(&expected, axis, result);
        axfold_release(result);
        free_triplets(&expected);
        free_sliced(&x);
        free_triplets(&list);
    }
}

void sparse_slice_of_long_lines_and_long_steps(void **state) {
    (void)state;
    enum { ROWS = 9000, COLUMNS = 500 };
    static const range rows[] = {{7, 1, 8000},     {ROWS - 1, -1, ROWS}, {100, 4000, 3},
                                 {8100, -4000, 3}, {99, 2, 4000},        {8101, -2, 4051}};
    random_state random = seeded(903);
    triplets list = new_triplets(ROWS, COLUMNS, "float32");
    scatter_runs(&list, &random, ORDINARY, 4000, 1);
    for (int64_t j = 0; j < 9000; j++) {
        add_entry(&list, 100 + j % 3 * 4000, random_below(&random, COLUMNS), (double)(j % 7), 0);
    }
    for (int64_t i = 0; i < 2 * (int64_t)COUNT_OF(rows); i++) {
        range of[] = {rows[i / 2], i % 2 ? (range){400, -3, 100} : (range){0, 1, COLUMNS}};
        check_conversion(&list, (sparse_storage){0}, (home)(i % SCATTERED), of,
                         i % 4 ? SMALL_TILES : USUAL, &random);
    }
    free_triplets(&list);
}

void sparse_slice_of_huge_extents(void **state) {
    (void)state;
    const int64_t extent = (1LL << 53) - 1;
    static const int64_t steps[] = {1, 3LL << 33, -((1LL << 40) + 1), -(1LL << 45), 1000003};
    random_state random = seeded(904);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int64_t step = steps[i];
        range r = {step > 0 ? 1LL << 32 : extent - 5, step, (1LL << 52) / llabs(step)};
        triplets list = new_triplets(extent, extent, "int16");
        /* On the range's ends and inside it, and beside each of those places. */
        int64_t places[] = {0, 1, r.count / 3, r.count - 1, r.count};
        for (int64_t j = 0; j < 15; j++) {
            int64_t index = r.start + places[j / 3] * step + j % 3 - 1;
            add_entry(&list, index, r.start, (double)j, 0);
            add_entry(&list, r.start + step, index, (double)-j, 0);
        }
        check_conversion(&list, (sparse_storage){.format = "coo", .index_type = "int64"},
                         ON_BACKEND, (range[]){r, r}, USUAL, &random);
        free_triplets(&list);
    }
}

/* ---- Damage ---------------------------------------------------------------------------------- */

/* For the lines 100 to 199 of two_diagonals(300), whose entries are 200 to 399. */
static const char *const middles[][2] = {{"100:200", ":,100:200"},
                                         {"199:99:-1", ":,199:99:-1"},
                                         {"100:200,:5", ":5,100:200"},
                                         {"100:200:5,::-1", "::-1,100:200:5"}};

static void expect_sum(sliced *x, setting which) {
    axfold_release(run_as_planned("sum", which, (axfold_call){.arguments = &x->arguments.value}));
}

void sparse_slice_names_stored_entries(void **state) {
    (void)state;
    for (int i = 0; i < 2 * (int)COUNT_OF(middles); i++) {
        int csc = i % 2;
        triplets list = two_diagonals(300, csc);
        sliced x = {.matrix = new_sparse(
                        &list, (sparse_storage){.format = sparse_formats[csc], .base = i / 2 % 2})};
        set_member(x.matrix, "indices", 199, 999);
        set_member(x.matrix, "indices", 400, -5);
        give_slice(&x, x.matrix->record.value, middles[i / 2][csc]);
        expect_sum(&x, SMALL_TILES);

        set_member(x.matrix, "indices", 371, -1);
        set_member(x.matrix, "indices", 231, 301);
        move_sparse(x.matrix, context_with(USUAL), current_target->backend);
        give_slice(&x, x.matrix->record.value, middles[i / 2][csc]);
        static const char *const operations[] = {"sum", "sparse_convert", "sparse_to_dense"};
        for (size_t k = 0; k < COUNT_OF(operations); k++) {
            expect_bad_input(operations[k], k ? USUAL : TINY_TILES, &x.arguments,
                             "x.indices[231] is 301, which is out of range: the matrix has 300 %s",
                             csc ? "rows" : "columns");
        }
        free_sliced(&x);
        free_triplets(&list);
    }
    triplets list = two_diagonals(300, false);
    sliced x = {.matrix = new_sparse(&list, (sparse_storage){.format = "coo"})};
    set_member(x.matrix, "row", 590, 300);
    give_slice(&x, x.matrix->record.value, ":10");
    expect_bad_input("sum", TINY_TILES, &x.arguments, "x.row[590] is 300");
    free_sliced(&x);
    free_triplets(&list);
}

void sparse_slice_names_stored_pointers(void **state) {
    (void)state;
    triplets list = two_diagonals(300, false);
    for (size_t i = 0; i < COUNT_OF(middles); i++) {
        sliced x = {.matrix = new_sparse(&list, (sparse_storage){0})};
        set_member(x.matrix, "indptr", 99, -1);
        set_member(x.matrix, "indptr", 201, 0);
        give_slice(&x, x.matrix->record.value, middles[i][0]);
        expect_sum(&x, TINY_TILES);
        /* Pointers come first, whichever way the lines are taken. */
        set_member(x.matrix, "indices", 200, 999);
        set_member(x.matrix, "indices", 399, 999);
        set_member(x.matrix, "indptr", 150, 250);
        expect_bad_input("sum", TINY_TILES, &x.arguments, "x.indptr[150] is 250; the one before");
        set_member(x.matrix, "indptr", 150, 600);
        expect_bad_input("sum", USUAL, &x.arguments, "x.indptr[150] is 600; with 599 entries");
        free_sliced(&x);
    }
    /* They wrap at line 128, and those of the slice look sound. */
    sliced x = {.matrix = new_sparse(&list, (sparse_storage){.pointer_type = "uint8"})};
    give_slice(&x, x.matrix->record.value, "130:140");
    expect_bad_input("sum", USUAL, &x.arguments, "x.indptr[128] is 0; it falls from 254");
    free_sliced(&x);
    free_triplets(&list);
}

void sparse_slice_checks_a_triangle(void **state) {
    (void)state;
    triplets list = two_diagonals(300, false);
    for (int i = 0; i < 4; i++) {
        sparse_storage storage = {.format = i % 2 ? "coo" : "csr", .structure = "hermitian_upper"};
        sliced x = {.matrix = new_sparse(&list, storage)};
        give_slice(&x, x.matrix->record.value, i / 2 ? "100:200,100:200" : "100:200");
        set_member(x.matrix, i % 2 ? "col" : "indices", 301, 7);
        expect_bad_input("sum", TINY_TILES, &x.arguments,
                         "[301], at row 150 and column 7, is below the diagonal");
        set_member(x.matrix, i % 2 ? "col" : "indices", 251, 125);
        expect_bad_input("sum", TINY_TILES, &x.arguments,
                         "x.data[251], at row 125 and column 125, is on the diagonal");
        free_sliced(&x);
    }
    free_triplets(&list);
}

/* ---- Descriptions ---------------------------------------------------------------------------- */

void sparse_slice_of_a_description(void **state) {
    (void)state;
    static const struct {
        const char *slice;
        int64_t shape[2];
        int64_t entries;
        const char *format;
        const char *structure;
    } all[] = {{"10:20,10:20", {10, 10}, 599, "csr", "hermitian_upper"},
               {"::-2,::-2", {150, 150}, 599, "csr", "hermitian_lower"},
               {"-1", {1, 300}, 1198, "coo", NULL}};
    triplets list = two_diagonals(300, false);
    sliced x = {.matrix = new_sparse(&list, (sparse_storage){.structure = "hermitian_upper"})};
    axfold_context *context = context_with(USUAL);
    axfold_value *whole = NULL;
    assert_succeeds(host()->files->describe(context, &x.matrix->record.value, &whole, &last_error));
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        give_slice(&x, *whole, all[i].slice);
        axfold_value *part = NULL;
        assert_succeeds(host()->files->describe(context, x.arguments.values, &part, &last_error));
        const axfold_value *data = axfold_member(part, "data");
        require(!data->array.data && axfold_member(data->meta, "bounded_axes"));
        assert_int_equal(data->array.shape[0], all[i].entries);
        assert_string_equal(axfold_member_text(part, "format"), all[i].format);
        const char *structure = axfold_member_text(part, "structure");
        assert_string_equal(structure ? structure : "", all[i].structure ? all[i].structure : "");

        const axfold_operation *to_dense = operation_named("sparse_to_dense");
        axfold_call call = {.arguments = &x.arguments.value};
        axfold_value *plan = NULL;
        assert_succeeds(try_call(to_dense->plan, to_dense, context, call, &plan));
        for (int axis = 0; axis < 2; axis++) {
            assert_int_equal(axfold_member(part, "shape")->items[axis]->integer,
                             all[i].shape[axis]);
            assert_int_equal(plan->array.shape[axis], all[i].shape[axis]);
        }
        axfold_release(plan);
        axfold_release(part);
    }
    axfold_release(whole);
    free_sliced(&x);
    free_triplets(&list);
}
