/* sum and mean of sparse matrices. */
#include "conformance/sparse_trial.h"

#include <math.h>

static uint64_t float64_bits(double x) {
    return bits_of(axfold_dtype_named("float64"), x);
}

void sparse_sum_gives_the_reference_values(void **state) {
    (void)state;
    /* [[1e16 + 1 - 1e16, 0, 5, 0], [0, 0, 0, 0], [2, NaN, 0, 0]] */
    triplets list = new_triplets(3, 4, "float64");
    static const double entries[][3] = {{0, 0, 1e16}, {2, 1, NAN}, {0, 2, 5},
                                        {0, 0, 1},    {2, 0, 2},   {0, 0, -1e16}};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        add_entry(&list, (int64_t)entries[i][0], (int64_t)entries[i][1], entries[i][2], 0);
    }
    static const struct {
        int axes;
        bool mean;
        bool skip_nan;
        double first;
    } all[] = {{ALONG_ROWS, false, false, 6},    {ALONG_ROWS, true, false, 1.5},
               {DOWN_COLUMNS, false, false, 3},  {DOWN_COLUMNS, true, true, 1},
               {BOTH_AXES, false, false, NAN},   {BOTH_AXES, false, true, 8},
               {BOTH_AXES, true, true, 8.0 / 11}};
    for (size_t i = 0; i < 3 * COUNT_OF(all); i++) {
        sparse_trial t = {&list,
                          {.format = sparse_formats[i % 3]},
                          .axes = all[i / 3].axes,
                          .mean = all[i / 3].mean,
                          .skip_nan = all[i / 3].skip_nan};
        verdict got = run_sparse_trial(&t);
        assert_int_equal(got.first[0], float64_bits(all[i / 3].first));
        assert_int_equal(got.recomputed, 0);
    }

    /* Duplicates can skip more entries than a line has elements. */
    add_entry(&list, 0, 1, INFINITY, 0);
    for (int i = 0; i < 5; i++) {
        add_entry(&list, 0, 3, NAN, 0);
    }
    for (setting which = USUAL; which < SETTINGS; which++) {
        sparse_trial t = {&list, .axes = ALONG_ROWS, .mean = true, .skip_nan = true,
                          .run_with = which};
        assert_int_equal(run_sparse_trial(&t).first[0], float64_bits(NAN));
    }
    free_triplets(&list);
}

static void choose_call(random_state *random, flavour kind, sparse_trial *t) {
    static const char *const reals[] = {"float16", "float32", "float64"};
    static const char *const complexes[] = {"complex64", "complex128"};
    static const char *const wholes[] = {"int8", "int32", "int64", "uint16", "uint64"};
    t->seed = random_bits(random);
    t->from = (home)random_below(random, HOMES);
    t->mean = one_in(random, 3);
    t->skip_nan = one_in(random, kind >= SPECIALS ? 2 : 10);
    t->keepdims = one_in(random, 4);
    t->to = one_in(random, 2) ? TO_HANDLE : one_in(random, 2) ? TO_HOST_BUFFER : TO_BACKEND_BUFFER;
    t->pieces = one_in(random, 4) ? 1 + (int)random_below(random, 3) : 0;
    uint8_t code = t->list->dtype.code;
    t->dtype = !one_in(random, 3)            ? NULL
               : code == AXFOLD_TYPE_COMPLEX ? ANY_OF(random, complexes)
               : code == AXFOLD_TYPE_FLOAT || t->mean || one_in(random, 2) ? ANY_OF(random, reals)
                                                                           : ANY_OF(random, wholes);
}

/* Adds entries to one output, whose sum is of that flavour. */
static void add_terms(triplets *list, random_state *random, flavour kind, int axes, int64_t output,
                      int64_t count) {
    int64_t first = list->count;
    add_run(list, random, kind, (triplet){.row = output, .column = output}, count);
    for (triplet *entry = list->items + first; entry < list->items + first + count; entry++) {
        entry->row = axes & DOWN_COLUMNS ? random_below(random, list->shape[0]) : output;
        entry->column = axes & ALONG_ROWS ? random_below(random, list->shape[1]) : output;
    }
}

static void run_random_trial(random_state *random, setting which, int64_t entries) {
    sparse_trial t = {.axes = 1 + (int)random_below(random, 3), .run_with = which};
    const char *structure = one_in(random, 4) ? ANY_OF(random, sparse_structures) : NULL;
    int64_t rows = 1 + random_below(random, 1 + (entries >> random_below(random, 10)));
    int64_t columns = 1 + random_below(random, 1 + (entries >> random_below(random, 10)));
    triplets list = new_triplets(rows, structure ? rows : columns, any_value_type(random));
    flavour kind = one_in(random, 4) ? ORDINARY : (flavour)random_below(random, FLAVOURS);
    int64_t outputs = t.axes == BOTH_AXES ? 1 : list.shape[t.axes == DOWN_COLUMNS];
    for (int64_t o = 0; o < outputs; o++) {
        int64_t most = one_in(random, 2 * outputs) ? entries : 2 * entries / outputs + 2;
        add_terms(&list, random, one_in(random, 4) ? ORDINARY : kind, t.axes, o,
                  outputs > 1 && one_in(random, 5) ? 0 : random_below(random, most));
    }
    if (structure) {
        fold_into_triangle(&list, structure);
    }
    arrange_entries(&list, random, one_in(random, 2) ? RISING : SHUFFLED, one_in(random, 2));
    t.list = &list;
    t.storage = any_storage(random, &list, ANY_OF(random, sparse_formats));
    t.storage.structure = structure;
    choose_call(random, kind, &t);
    run_sparse_trial(&t);
    free_triplets(&list);
}

void sparse_sum_of_random_matrices(void **state) {
    (void)state;
    /* Small tiles need few entries to make many tiles, each of which is a launch on a device. */
    static const int64_t most[SETTINGS] = {
        [TINY_TILES] = 60, [TIGHT_MEMORY] = 300, [EXACT_IN_TILES] = 700};
    random_state random = seeded(401);
    for (int64_t i = 0; i < matrix_trials(600); i++) {
        setting which = (setting)(i % SETTINGS);
        run_random_trial(&random, which, most[which] ? most[which] : 3000);
    }
}

void sparse_sum_of_empty_matrices(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{0, 0}, {0, 5}, {5, 0}, {1, 1}, {40, 3}};
    random_state random = seeded(402);
    for (size_t i = 0; i < 9 * COUNT_OF(shapes); i++) {
        triplets list = new_triplets(shapes[i / 9][0], shapes[i / 9][1], any_value_type(&random));
        sparse_trial t = {&list, any_storage(&random, &list, sparse_formats[i % 3]),
                          .axes = 1 + (int)(i / 3 % 3),
                          .run_with = (setting)random_below(&random, SETTINGS)};
        choose_call(&random, ORDINARY, &t);
        run_sparse_trial(&t);
    }
}

/* Half of the entries are in one row and half in one column, with many threads adding to each. */
void sparse_sum_of_skewed_matrices(void **state) {
    (void)state;
    static const struct {
        const char *type;
        flavour kind;
        setting run_with;
    } all[] = {{"float32", ORDINARY, USUAL},        {"int32", WIDE, MANY_THREADS},
               {"float64", ORDINARY, SMALL_TILES},  {"int64", CANCELLING, SMALL_TILES},
               {"float64", ORDINARY, ALWAYS_EXACT}, {"complex64", CANCELLING, USUAL}};
    random_state random = seeded(403);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        triplets list = new_triplets(3000, 2000, all[i].type);
        add_terms(&list, &random, all[i].kind, BOTH_AXES, 0, i < 2 ? 150000 : 40000);
        for (int64_t e = 0; e < list.count; e++) {
            list.items[e].row = one_in(&random, 2) ? 1234 : list.items[e].row;
            list.items[e].column = one_in(&random, 2) ? 77 : list.items[e].column;
        }
        for (int axes = DOWN_COLUMNS; axes <= BOTH_AXES; axes++) {
            sparse_trial t = {&list,
                              {.format = sparse_formats[i % 3]},
                              ON_BACKEND,
                              axes,
                              .run_with = all[i].run_with};
            verdict got = run_sparse_trial(&t);
            if (all[i].kind == ORDINARY && t.run_with != ALWAYS_EXACT) {
                assert_int_equal(got.recomputed, 0);
            }
        }
        free_triplets(&list);
    }
}

void sparse_sum_takes_the_fallback_only_when_it_must(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) {
        triplets list = new_triplets(50, 50, "float64");
        for (int64_t k = 0; k < 50; k++) {
            add_entry(&list, k, k, k == 9 ? INFINITY : 0.1, 0);
        }
        /* They overflow on the way. */
        for (int k = 0; k < 4; k++) {
            add_entry(&list, 31, 31, k < 2 ? 0x1p1023 : -0x1p1023, 0);
        }
        sparse_trial t = {&list, {.format = sparse_formats[i % 3]}, .axes = 1 + i / 3};
        assert_int_equal(run_sparse_trial(&t).recomputed, 1);
        t.run_with = ALWAYS_EXACT;
        assert_int_equal(run_sparse_trial(&t).recomputed, 50);
        free_triplets(&list);
    }
}

void sparse_sum_reports_the_lowest_overflow(void **state) {
    (void)state;
    triplets list = new_triplets(300, 300, "int64");
    for (int k = 0; k < 2; k++) {
        add_entry(&list, 290, 290, 0x1p62, 0);
        add_entry(&list, 170, 170, 0x1p62, 0);
        add_entry(&list, 20, 20, 0x1p62, 0);
    }
    add_entry(&list, 20, 20, -1, 0);
    for (int i = 0; i < 2 * SETTINGS; i++) {
        sparse_trial t = {&list,
                          {.format = sparse_formats[i % 3]},
                          .axes = 1 + i % 2,
                          .run_with = (setting)(i / 2)};
        assert_true(run_sparse_trial(&t).overflowed);
        assert_contains(last_error.message, "[170]");
    }
    free_triplets(&list);
}

void sparse_mean_counts_more_zeros_than_a_double_can(void **state) {
    (void)state;
    random_state random = seeded(404);
    triplets list = new_triplets(3037000493, 3037000499, "float64");
    sparse_trial t = {&list,
                      {.format = "coo", .index_type = "int64"},
                      .axes = BOTH_AXES,
                      .mean = true,
                      .skip_nan = true};
    for (int i = 0; i < 12; i++) {
        list.shape[0] -= random_below(&random, 200000000);
        list.count = 0;
        add_terms(&list, &random, i % 2 ? ORDINARY : MOSTLY_NAN, BOTH_AXES, 0, 20);
        run_sparse_trial(&t);
    }

    list.shape[0] = list.shape[1] = (int64_t)1 << 32;
    t.mean = false;
    run_sparse_trial(&t);
    sparse_operand *matrix = new_sparse(&list, t.storage);
    record arguments = {0};
    put(&arguments, "x", matrix->record.value);
    expect_bad_input("mean", USUAL, &arguments, "4294967296 x 4294967296 elements");
    free_sparse(matrix);
    free_triplets(&list);
}
