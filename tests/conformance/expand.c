/* hermitian_expand, against a list of triplets with their mirror images. */
#include "conformance/matrices.h"

#include <inttypes.h>
#include <math.h>

typedef enum row_layout { BY_ROWS, BY_COLUMNS, ANY_STRIDES, ROW_LAYOUTS } row_layout;

typedef struct padding {
    row_layout layout;
    const char *index_type; /* NULL: any */
    int base;
    bool pairs;
    int64_t spare; /* slots beyond the longest row */
} padding;

typedef struct padded_rows {
    strided cols;
    strided vals;
    record options;
} padded_rows;

static strided lay_out(view v, row_layout layout, random_state *random) {
    if (layout == ANY_STRIDES) {
        lay_out_at_random(&v, random, false);
    } else {
        lay_out_densely(&v, layout == BY_COLUMNS, 0);
    }
    return new_strided(v);
}

/* side is 1 for a column or a count, and 0 for the row of a pair. */
static void set_slot(padded_rows *rows, int64_t row, int64_t slot, int side, int64_t number) {
    axfold_dtype type = rows->cols.view.dtype;
    set_bits(rows->cols.buffer, type, strided_offset(&rows->cols, row, slot, side),
             type.code == AXFOLD_TYPE_FLOAT ? bits_of(type, (double)number) : (uint64_t)number);
}

/* What no entry fills stays poisoned: no index, and not real. */
static padded_rows pad(const triplets *upper, padding how, random_state *random) {
    int64_t n = upper->shape[0];
    int64_t *counts = calloc((size_t)n + 1, sizeof *counts);
    require(counts);
    int64_t width = 0;
    for (int64_t i = 0; i < upper->count; i++) {
        width += ++counts[upper->items[i].row] > width;
    }
    const char *type = how.index_type ? how.index_type : any_index_type(random, n + width);
    view cols = {axfold_dtype_named(type), how.pairs ? 3 : 2,
                 .shape = {n, 1 + width + how.spare, 2}};
    view vals = {upper->dtype, 2, .shape = {n, cols.shape[1]}};
    padded_rows rows = {.cols = lay_out(cols, how.layout, random)};
    rows.vals = lay_out(vals, how.layout, random);
    put(&rows.options, "base", axfold_integer(how.base));

    for (int64_t row = 0; row < n; row++) {
        set_slot(&rows, row, 0, 1, counts[row]);
        counts[row] = 0;
    }
    for (int64_t i = 0; i < upper->count; i++) {
        const triplet *entry = &upper->items[i];
        int64_t slot = ++counts[entry->row];
        if (how.pairs) {
            set_slot(&rows, entry->row, slot, 0, entry->row + how.base);
        }
        set_slot(&rows, entry->row, slot, 1, entry->column + how.base);
        for (int part = 0; part <= (upper->dtype.code == AXFOLD_TYPE_COMPLEX); part++) {
            set_bits(rows.vals.buffer, part_type(upper->dtype),
                     strided_offset(&rows.vals, entry->row, slot, 0) + part, entry->bits[part]);
        }
    }
    free(counts);
    return rows;
}

static void put_rows(record *arguments, padded_rows *rows, bool on_backend) {
    axfold_value cols = strided_value(&rows->cols, on_backend);
    int64_t base = rows->options.values[0].integer;
    rows->options = (record){0};
    put(&rows->options, "base", axfold_integer(base));
    cols.options = base ? &rows->options.value : NULL;
    *arguments = (record){0};
    put(arguments, "cols", cols);
    put(arguments, "vals", strided_value(&rows->vals, on_backend));
}

static void free_rows(padded_rows *rows) {
    free_strided(&rows->cols);
    free_strided(&rows->vals);
}

/* arguments already holds the triangle. */
static void check_expansion(const triplets *triangle, record *arguments, random_state *random) {
    sparse_storage to = {.base = one_in(random, 3)};
    put(arguments, "base", axfold_integer(to.base));
    if (one_in(random, 3)) {
        to.index_type = one_in(random, 2) ? "int32" : "int64";
        put(arguments, "index_type", axfold_text(to.index_type));
    }
    setting which = any_roomy_setting(random);
    triplets expected = whole_matrix(triangle, "hermitian");
    int64_t stored = expected.count;
    if (!merge_entries(&expected, false)) {
        expect_bad_input("hermitian_expand", which, arguments, "does not fit %s",
                         axfold_dtype_name(triangle->dtype));
    } else if (expected.count < stored) {
        expect_matrix("hermitian_expand", which, arguments, &expected, to);
        put(arguments, "duplicates", axfold_text("error"));
        expect_bad_input("hermitian_expand", which, arguments, " and column ");
    } else {
        put(arguments, "duplicates", axfold_text(stored % 2 ? "error" : "sum"));
        expect_matrix("hermitian_expand", which, arguments, &expected, to);
    }
    free_triplets(&expected);
}

static void check_padded(const triplets *upper, padding how, random_state *random) {
    padded_rows rows = pad(upper, how, random);
    record arguments;
    put_rows(&arguments, &rows, one_in(random, 2));
    check_expansion(upper, &arguments, random);
    free_rows(&rows);
}

static void check_sparse(const triplets *triangle, sparse_storage storage, random_state *random) {
    sparse_operand *x = place_sparse(triangle, storage, one_in(random, 2));
    record arguments = {0};
    put(&arguments, "x", x->record.value);
    check_expansion(triangle, &arguments, random);
    free_sparse(x);
}

static triplets random_triangle(random_state *random, const char *structure, bool by_columns) {
    int64_t n = random_below(random, one_in(random, 3) ? 700 : 30);
    triplets list = new_triplets(n, n, one_in(random, 3) ? "complex128" : any_value_type(random));
    flavour kind = (flavour)random_below(random, FLAVOURS);
    scatter_runs(&list, random, kind, random_below(random, one_in(random, 4) ? 5 : 600),
                 one_in(random, 2) ? 1 : 5);
    for (int64_t row = one_in(random, 2) ? 0 : n; row < n; row++) {
        add_run(&list, random, kind, (triplet){.row = row, .column = row}, 1);
    }
    fold_into_triangle(&list, structure);
    if (one_in(random, 2)) {
        merge_entries(&list, false);
    }
    arrange_entries(&list, random, (entry_order)random_below(random, ENTRY_ORDERS), by_columns);
    return list;
}

void expand_of_random_padded_rows(void **state) {
    (void)state;
    random_state random = seeded(311);
    for (int64_t i = 0; i < matrix_trials(180); i++) {
        triplets upper = random_triangle(&random, "hermitian_upper", false);
        padding how = {.layout = (row_layout)(i % ROW_LAYOUTS), .pairs = i / 3 % 3 == 0};
        how.index_type = one_in(&random, 2) ? NULL : how.pairs ? "int64" : "int32";
        how.base = one_in(&random, 3);
        how.spare = random_below(&random, 3);
        check_padded(&upper, how, &random);
        free_triplets(&upper);
    }
}

void expand_of_random_sparse_triangles(void **state) {
    (void)state;
    random_state random = seeded(312);
    for (int64_t i = 0; i < matrix_trials(144); i++) {
        const char *structure = i / 3 % 2 ? "hermitian_lower" : "hermitian_upper";
        triplets triangle = random_triangle(&random, structure, i % 3 == 1);
        sparse_storage storage = any_storage(&random, &triangle, sparse_formats[i % 3]);
        storage.structure = one_in(&random, 3) ? structure : NULL;
        check_sparse(&triangle, storage, &random);
        free_triplets(&triangle);
    }
}

void expand_of_many_entries(void **state) {
    (void)state;
    enum { N = 70000 };
    random_state random = seeded(313);
    for (int i = 0; i < 6; i++) {
        /* Short rows that all end in the last column, whose mirror image is one long row. */
        triplets list = new_triplets(N, N, i % 2 ? "complex64" : "float64");
        for (int64_t row = 0; row < N; row += 1 + (row % 7 == 0)) {
            add_entry(&list, row, row + random_below(&random, N - 1 - row), (double)row, 3);
            add_entry(&list, row, N - 1, (double)-row, 0.5);
        }
        const char *structure = i < 4 ? "hermitian_upper" : "hermitian_lower";
        fold_into_triangle(&list, structure);
        if (i % 3 == 2) {
            arrange_entries(&list, &random, SHUFFLED, false);
        }
        if (i < 3) {
            padding how = {(row_layout)i, i == 2 ? "int64" : "int32", .pairs = i == 2};
            check_padded(&list, how, &random);
        } else {
            check_sparse(&list, (sparse_storage){.format = sparse_formats[(i + 2) % 3]}, &random);
        }
        free_triplets(&list);
    }
}

static void expect_rows(const triplets *upper, const triplets *expected) {
    for (int i = 0; i < 4; i++) {
        padded_rows rows =
            pad(upper, (padding){(row_layout)(i % 2), "int64", .pairs = i / 2}, NULL);
        record arguments;
        put_rows(&arguments, &rows, false);
        expect_matrix("hermitian_expand", USUAL, &arguments, expected, (sparse_storage){0});
        free_rows(&rows);
    }
}

/* Each entry is a row, a column, and a value's two parts. */
static triplets listed(int64_t n, const char *type, size_t count, const double (*entries)[4]) {
    triplets list = new_triplets(n, n, type);
    for (size_t i = 0; i < count; i++) {
        const double *e = entries[i];
        add_entry(&list, (int64_t)e[0], (int64_t)e[1], e[2], e[3]);
    }
    return list;
}

#define LISTED(n, type, entries) listed(n, type, COUNT_OF(entries), entries)

static const double five_rows[][4] = {{0, 0, 1}, {0, 4, 2}, {1, 1, 3}, {1, 3, 4}, {1, 4, 5},
                                      {2, 2, 6}, {2, 4, 7}, {3, 3, 8}, {4, 4, 9}};

void expand_gives_the_reference_values(void **state) {
    (void)state;
    static const double five_full[][4] = {{0, 0, 1}, {0, 4, 2}, {1, 1, 3}, {1, 3, 4}, {1, 4, 5},
                                          {2, 2, 6}, {2, 4, 7}, {3, 1, 4}, {3, 3, 8}, {4, 0, 2},
                                          {4, 1, 5}, {4, 2, 7}, {4, 4, 9}};
    static const double three[][4] = {{0, 2, 1, 2}, {0, 0, 4}, {1, 2, 0, -3}, {2, 2, 5}};
    static const double three_full[][4] = {{0, 0, 4},     {0, 2, 1, 2}, {1, 2, 0, -3},
                                           {2, 0, 1, -2}, {2, 1, 0, 3}, {2, 2, 5}};
    /* No diagonal, and rows without entries. The conjugate of +0 is -0. */
    static const double sparse[][4] = {{1, 3, 7, 0}};
    static const double sparse_full[][4] = {{1, 3, 7, 0}, {3, 1, 7, -0.0}};
    triplets cases[][2] = {
        {LISTED(5, "float64", five_rows), LISTED(5, "float64", five_full)},
        {LISTED(3, "complex128", three), LISTED(3, "complex128", three_full)},
        {LISTED(5, "complex64", sparse), LISTED(5, "complex64", sparse_full)},
        {new_triplets(4, 4, "float32"), new_triplets(4, 4, "float32")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_rows(&cases[i][0], &cases[i][1]);
        free_triplets(&cases[i][0]);
        free_triplets(&cases[i][1]);
    }
}

typedef enum row_damage {
    COUNT_ABOVE_WIDTH,
    COUNT_NEGATIVE,
    COLUMN_BEYOND,
    COLUMN_NEGATIVE,
    COLUMN_BELOW_DIAGONAL,
    DIAGONAL_NOT_REAL,
    ANOTHER_ROW,
    ROW_DAMAGES
} row_damage;

/* The rows have three slots for entries, and the diagonal in the second. Returns the bad slot. */
static int damage_row(padded_rows *rows, row_damage damage, int64_t row, int base) {
    int64_t n = rows->cols.view.shape[0];
    const struct {
        int slot;
        int64_t number;
    } all[] = {[COUNT_ABOVE_WIDTH] = {0, row % 2 ? 4 : INT32_MAX},
               [COUNT_NEGATIVE] = {0, -1},
               [COLUMN_BEYOND] = {3, row % 2 ? n + base : INT32_MAX},
               [COLUMN_NEGATIVE] = {1, base - 1},
               [COLUMN_BELOW_DIAGONAL] = {3, row - 1 + base},
               [DIAGONAL_NOT_REAL] = {2, row + base},
               [ANOTHER_ROW] = {1, row + 1 + base}};
    set_slot(rows, row, all[damage].slot, damage != ANOTHER_ROW, all[damage].number);
    if (damage == DIAGONAL_NOT_REAL) {
        axfold_dtype real = part_type(rows->vals.view.dtype);
        set_bits(rows->vals.buffer, real, strided_offset(&rows->vals, row, 2, 0) + 1,
                 bits_of(real, row % 2 ? NAN : 5e-324));
    }
    return all[damage].slot;
}

void expand_names_the_first_bad_slot(void **state) {
    (void)state;
    enum { N = 30000 };
    triplets upper = new_triplets(N, N, "complex128");
    for (int64_t row = 0; row < N - 2; row++) {
        add_entry(&upper, row, row + 2, 1, 1);
        add_entry(&upper, row, row, 2, 0);
        add_entry(&upper, row, row + 1, 3, -1);
    }
    random_state random = seeded(314);
    for (int i = 0; i < ROW_DAMAGES * ROW_LAYOUTS; i++) {
        row_damage damage = (row_damage)(i / ROW_LAYOUTS);
        padding how = {(row_layout)(i % ROW_LAYOUTS), i % 2 ? "int32" : "int64", one_in(&random, 2),
                       .pairs = damage == ANOTHER_ROW || i % 4 == 0};
        padded_rows rows = pad(&upper, how, &random);
        int64_t first = 1 + random_below(&random, N / 2);
        int slot = damage_row(&rows, damage, first, how.base);
        for (int64_t row = first + 1; row < N - 2; row += 1 + random_below(&random, 2000)) {
            /* Counts are all checked before any entry. */
            int64_t kinds = slot == 0 ? ANOTHER_ROW : ANOTHER_ROW - COLUMN_BEYOND;
            damage_row(&rows, (row_damage)(DIAGONAL_NOT_REAL - random_below(&random, kinds)), row,
                       how.base);
        }
        record arguments;
        put_rows(&arguments, &rows, i % 2);
        bool in_vals = damage == DIAGONAL_NOT_REAL;
        const char *side = in_vals || !how.pairs ? "" : damage == ANOTHER_ROW ? ", 0" : ", 1";
        expect_bad_input("hermitian_expand", any_roomy_setting(&random), &arguments,
                         "%s[%" PRId64 ", %d%s]", in_vals ? "vals" : "cols", first, slot, side);
        free_rows(&rows);
    }
    free_triplets(&upper);
}

void expand_refuses_shapes_that_disagree(void **state) {
    (void)state;
    triplets upper = LISTED(5, "float64", five_rows);
    padded_rows rows = pad(&upper, (padding){BY_ROWS, "int32", .pairs = true}, NULL);
    record arguments;
    put_rows(&arguments, &rows, false);
    int64_t *extents[] = {&rows.vals.view.shape[0], &rows.vals.view.shape[1],
                          &rows.cols.view.shape[2]};
    for (size_t i = 0; i < COUNT_OF(extents); i++) {
        --*extents[i];
        expect_bad_input("hermitian_expand", USUAL, &arguments, i < 2 ? "vals" : "cols");
        ++*extents[i];
    }
    free_rows(&rows);

    upper.shape[1] = 6;
    sparse_operand *x = new_sparse(&upper, (sparse_storage){0});
    arguments = (record){0};
    put(&arguments, "x", x->record.value);
    expect_bad_input("hermitian_expand", USUAL, &arguments, "square");
    free_sparse(x);
    free_triplets(&upper);
}
