/* sparse_convert, against a sorted list of triplets whose duplicates MPFR has added. */
#include "conformance/matrices.h"

#include <inttypes.h>
#include <math.h>

#define PLACE "row %" PRId64 " and column %" PRId64

typedef struct conversion {
    sparse_storage from;
    sparse_storage to;
    bool drop_zeros;
    bool on_backend;
    setting run_with;
} conversion;

static void drop_zeros(triplets *list) {
    axfold_dtype real = part_type(list->dtype);
    uint64_t sign = real.code == AXFOLD_TYPE_FLOAT ? (uint64_t)1 << (real.bits - 1) : 0;
    int64_t kept = 0;
    for (int64_t i = 0; i < list->count; i++) {
        if ((list->items[i].bits[0] | list->items[i].bits[1]) & ~sign) {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
}

/* Returns whether every sum fits. */
static bool check_conversion(const triplets *list, conversion how) {
    sparse_operand *x = place_sparse(list, how.from, how.on_backend);
    record arguments = {0};
    put(&arguments, "x", x->record.value);
    put(&arguments, "base", axfold_integer(how.to.base));
    put(&arguments, "drop_zeros", axfold_bool(how.drop_zeros));
    if (how.to.format) {
        put(&arguments, "format", axfold_text(how.to.format));
    }
    if (how.to.index_type) {
        put(&arguments, "index_type", axfold_text(how.to.index_type));
    } else if (list->shape[0] > INT32_MAX || list->shape[1] > INT32_MAX) {
        how.to.index_type = "int64";
    }

    triplets expected = whole_matrix(list, how.from.structure);
    int64_t stored = expected.count;
    bool fits = merge_entries(&expected, how.to.format && strcmp(how.to.format, "csc") == 0);
    if (fits) {
        if (expected.count == stored) {
            put(&arguments, "duplicates", axfold_text(stored % 2 ? "error" : "sum"));
        }
        if (how.drop_zeros) {
            drop_zeros(&expected);
        }
        expect_matrix("sparse_convert", how.run_with, &arguments, &expected, how.to);
    } else {
        triplet *last = &expected.items[expected.count - 1];
        const char *structure = how.from.structure;
        if (structure && (last->row < last->column) != (strstr(structure, "upper") != NULL)) {
            *last = (triplet){.row = last->column, .column = last->row}; /* where it is stored */
        }
        expect_bad_input("sparse_convert", how.run_with, &arguments, PLACE,
                         last->row + how.from.base, last->column + how.from.base);
        assert_contains(last_error.message, axfold_dtype_name(list->dtype));
    }
    free_triplets(&expected);
    free_sparse(x);
    return fits;
}

/* The numbers 0 to 8 give every pair of formats. */
static conversion any_conversion(random_state *random, const triplets *list, int64_t number) {
    static const char *const index_types[] = {NULL, "int32", "int64"};
    conversion how = {.from = any_storage(random, list, sparse_formats[number % 3])};
    how.to.format = sparse_formats[number / 3 % 3];
    how.to.index_type = ANY_OF(random, index_types);
    how.to.base = one_in(random, 2);
    how.drop_zeros = one_in(random, 3);
    how.on_backend = one_in(random, 2);
    how.run_with = any_roomy_setting(random);
    return how;
}

void convert_of_random_matrices(void **state) {
    (void)state;
    random_state random = seeded(301);
    for (int64_t i = 0; i < matrix_trials(324); i++) {
        const char *structure = one_in(&random, 4) ? ANY_OF(&random, sparse_structures) : NULL;
        int64_t rows = random_below(&random, one_in(&random, 4) ? 3000 : 40);
        int64_t columns = random_below(&random, one_in(&random, 4) ? 3000 : 40);
        triplets list = new_triplets(rows, structure ? rows : columns, any_value_type(&random));
        flavour kind = (flavour)random_below(&random, FLAVOURS);
        int64_t places = random_below(&random, one_in(&random, 4) ? 10 : 500);
        scatter_runs(&list, &random, kind, places, one_in(&random, 2) ? 1 : 7);
        if (structure) {
            fold_into_triangle(&list, structure);
        }
        if (one_in(&random, 3)) {
            merge_entries(&list, false);
        }
        arrange_entries(&list, &random, (entry_order)(i / 9 % ENTRY_ORDERS), i % 3 == 1);
        conversion how = any_conversion(&random, &list, i);
        how.from.structure = structure;
        check_conversion(&list, how);
        free_triplets(&list);
    }
}

void convert_keeps_lone_bits_and_rounds_sums_once(void **state) {
    (void)state;
    static const double runs[][4] = {
        {1e16, 1, -1e16, 1}, {1e308, 1e308, -1e308, 1e308},     {-0.0, -0.0, -0.0, 0},
        {2.5, -1, -1.5, 0},  {1, 0x1p-53, 5e-324, 1 + 0x1p-52}, {INFINITY, 1, -INFINITY, NAN}};
    /* -0, +0, a signalling NaN, a negative one with a payload, and the least subnormal. */
    static const uint64_t lone[] = {1ULL << 63, 0, 0x7ff0000000000123, 0xfff8000000abcdef, 1};
    for (int dropping = 0; dropping < 2; dropping++) {
        triplets list = new_triplets(3, 6, "float64");
        triplets expected = new_triplets(3, 6, "float64");
        for (int64_t j = 0; j < (int64_t)COUNT_OF(runs); j++) {
            for (int term = 0; term < 3; term++) {
                add_entry(&list, 0, j, runs[j][term], 0);
            }
            if (!dropping || runs[j][3] != 0) {
                add_entry(&expected, 0, j, runs[j][3], 0);
            }
        }
        for (int64_t j = 0; j < (int64_t)COUNT_OF(lone); j++) {
            add_triplet(&list, (triplet){2, j, {lone[j]}});
            if (!dropping || j >= 2) {
                add_triplet(&expected, (triplet){2, j, {lone[j]}});
            }
        }
        for (size_t f = 0; f < COUNT_OF(sparse_formats); f++) {
            sparse_operand *x = new_sparse(&list, (sparse_storage){.format = sparse_formats[f]});
            record arguments = {0};
            put(&arguments, "x", x->record.value);
            put(&arguments, "drop_zeros", axfold_bool(dropping));
            expect_matrix("sparse_convert", USUAL, &arguments, &expected, (sparse_storage){0});
            free_sparse(x);
        }
        free_triplets(&list);
        free_triplets(&expected);
    }
}

void convert_of_integers_overflows_only_at_the_end(void **state) {
    (void)state;
    static const char *const types[] = {"int8",  "int16",  "int32",  "int64",
                                        "uint8", "uint16", "uint32", "uint64"};
    random_state random = {302};
    for (int64_t i = 0; i < (int64_t)COUNT_OF(types); i++) {
        triplets list = new_triplets(50, 50, types[i]);
        bool is_signed = list.dtype.code == AXFOLD_TYPE_INT;
        uint64_t largest = UINT64_MAX >> (64 - list.dtype.bits + is_signed);
        for (int64_t j = 0; j < 50; j++) {
            add_triplet(&list, (triplet){j, 49 - j, {largest - 1}});
            add_triplet(&list, (triplet){j, 49 - j, {is_signed ? largest : 0}});
            add_triplet(&list, (triplet){j, 49 - j, {is_signed ? 1 - largest : 1}});
        }
        assert_true(check_conversion(&list, any_conversion(&random, &list, i)));
        for (int64_t j = 17; j < 50; j += 9) {
            add_triplet(&list, (triplet){j, 49 - j, {1}});
        }
        assert_false(check_conversion(&list, any_conversion(&random, &list, i)));
        free_triplets(&list);
    }
}

void convert_of_empty_matrices(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{0, 0}, {0, 5}, {5, 0}, {70000, 3}};
    random_state random = {303};
    for (int64_t i = 0; i < 9 * (int64_t)COUNT_OF(shapes); i++) {
        triplets list = new_triplets(shapes[i / 9][0], shapes[i / 9][1], any_value_type(&random));
        check_conversion(&list, any_conversion(&random, &list, i));
    }
    /* Every entry is dropped. */
    for (int64_t i = 0; i < 9; i += 4) {
        triplets list = new_triplets(4, 4, "complex64");
        add_entry(&list, 3, 1, -0.0, 0);
        add_entry(&list, 2, 2, 1, -2);
        add_entry(&list, 2, 2, -1, 2);
        conversion how = any_conversion(&random, &list, i);
        how.drop_zeros = true;
        check_conversion(&list, how);
        free_triplets(&list);
    }
}

void convert_of_huge_extents(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {
        {1000000000000, 1000000000000}, {7, 1000000000000}, {1000000000000, 7},
        {INT32_MAX, INT32_MAX},         {300, 1LL << 31},   {(1LL << 53) - 1, (1LL << 53) - 1}};
    random_state random = seeded(304);
    for (int64_t i = 0; i < 9 * (int64_t)COUNT_OF(shapes); i++) {
        const int64_t *shape = shapes[i / 9];
        int64_t from = i % 3;
        int64_t to = i / 3 % 3;
        if ((from < 2 && shape[from] > 300) || (to < 2 && shape[to] > 300)) {
            continue;
        }
        triplets list = new_triplets(shape[0], shape[1], "float32");
        scatter_runs(&list, &random, ORDINARY, 200, 3);
        /* Places that differ in one high bit alone, and the corners. */
        for (int bit = 0; bit < 53; bit++) {
            add_entry(&list, (1LL << bit) % shape[0], 5, bit, 0);
            add_entry(&list, 5, (1LL << bit) % shape[1], -bit, 0);
            add_entry(&list, bit % 2 * (shape[0] - 1), bit / 2 % 2 * (shape[1] - 1), 1, 0);
        }
        arrange_entries(&list, &random, SHUFFLED, false);
        conversion how = any_conversion(&random, &list, i);
        how.to.index_type = NULL;
        check_conversion(&list, how);

        free_triplets(&list);
    }
}

void convert_of_many_entries(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{90000, 70000}, {3, 200000}, {200000, 2}, {400, 500}};
    static const char *const types[] = {"float64", "float32", "complex128", "int64", "float16"};
    random_state random = seeded(305);
    for (int64_t i = 0; i < 9; i++) {
        triplets list = new_triplets(shapes[i % 4][0], shapes[i % 4][1], types[i % 5]);
        scatter_runs(&list, &random, ORDINARY, 50000, 2);
        /* And one long line each way. */
        for (int64_t j = 0; j < 10000; j++) {
            add_entry(&list, 1, random_below(&random, list.shape[1]), (double)(j % 5), 1);
            add_entry(&list, random_below(&random, list.shape[0]), 1, (double)(-j % 5), 0);
        }
        arrange_entries(&list, &random, i % 4 ? SHUFFLED : ONE_ASTRAY, i % 3 == 1);
        assert_true(check_conversion(&list, any_conversion(&random, &list, i)));
        free_triplets(&list);
    }
}

void convert_of_long_runs_of_duplicates(void **state) {
    (void)state;
    static const struct {
        const char *type;
        flavour kind;
        int64_t longest;
    } all[] = {
        {"float64", CANCELLING, 150001}, {"float32", TIES, 70000},      {"complex128", TIES, 9000},
        {"float64", SPECIALS, 9000},     {"float16", ORDINARY, 9000},   {"int64", CANCELLING, 9000},
        {"bool", ORDINARY, 9000},        {"float64", HUGE_TERMS, 9000}, {"complex64", WIDE, 9000}};
    random_state random = seeded(306);
    for (int64_t i = 0; i < (int64_t)COUNT_OF(all); i++) {
        triplets list = new_triplets(40, 40, all[i].type);
        for (int64_t count = all[i].longest, row = 0; count > 0; count /= 3, row += 2) {
            add_run(&list, &random, all[i].kind, (triplet){.row = row, .column = 20 - row / 2},
                    count);
            add_entry(&list, row, 39, 1, 0);
        }
        arrange_entries(&list, &random, SHUFFLED, false);
        assert_true(check_conversion(&list, any_conversion(&random, &list, i)));
        free_triplets(&list);
    }
}

void convert_refuses_duplicates_on_request(void **state) {
    (void)state;
    random_state random = {307};
    for (int64_t i = 0; i < 9; i++) {
        triplets list = new_triplets(9000, 9000, "float32");
        for (int64_t j = 0; j < 9000; j++) {
            add_entry(&list, j, j, 1, 0);
            if (j > 1234 && j % 700 == 0) {
                add_entry(&list, j, j + 1, 0, 0);
                add_entry(&list, j, j + 1, 2, 0);
            }
        }
        arrange_entries(&list, &random, i % 2 ? FALLING : RISING, false);
        sparse_operand *x =
            place_sparse(&list, (sparse_storage){.format = sparse_formats[i % 3]}, i % 2);
        record arguments = {0};
        put(&arguments, "x", x->record.value);
        put(&arguments, "format", axfold_text(sparse_formats[i / 3]));
        put(&arguments, "duplicates", axfold_text("error"));
        /* The first stored entry that repeats an earlier one. Only COO keeps a falling order. */
        const char *member = i % 3 == 2 ? "col" : "indices";
        bool falling = i % 3 == 2 && i % 2;
        int index = falling ? 600 : i % 3 == 1 ? 1402 + (int)(i % 2) : 1401 + !(i % 2);
        expect_bad_input("sparse_convert", MANY_THREADS, &arguments, "x.%s[%d] ", member, index);
        assert_contains(last_error.message,
                        falling ? "row 8400 and column 8401" : "row 1400 and column 1401");
        free_sparse(x);
        free_triplets(&list);
    }
}
