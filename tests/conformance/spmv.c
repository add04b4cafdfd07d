/* spmv, on rows that are made to be hard. */
#include "conformance/products.h"

#include <math.h>

/* What x holds at a column, by the column's remainder. Rows choose their columns by it. */
enum { AT_ONE, AT_ORDINARY, AT_TWIN, AT_OTHER_TWIN, COLUMN_KINDS };

typedef enum row_kind {
    PLAIN_ROW,
    ROW_OF_TERMS,    /* times ones, so that the terms' ties and cancellation are the products' */
    ROW_OF_PAIRS,    /* products from all over the range and beyond it, which cancel */
    ROW_OF_RESIDUES, /* products less their rounded values */
    ROW_OF_ANYTHING,
    ROW_KINDS
} row_kind;

/* Twins are equal, and of that flavour. across is for a [1, n]. */
static strided make_vectors(random_state *random, view layout, bool across, flavour twins) {
    strided x = new_strided(layout);
    axfold_dtype real = part_type(layout.dtype);
    int64_t n = layout.shape[across];
    int64_t parts = layout.dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
    int64_t vectors = layout.rank == 1 || across ? 1 : layout.shape[1];
    uint64_t *terms = calloc((size_t)n + 1, sizeof *terms);
    require(terms);
    for (int64_t v = 0; v < vectors * parts; v++) {
        make_terms(random, twins, real, n / COLUMN_KINDS + 1, terms);
        for (int64_t j = 0; j < n; j++) {
            uint64_t bits = terms[j / COLUMN_KINDS];
            if (j % COLUMN_KINDS == AT_ONE) {
                bits = v % parts ? 0 : real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, 1) : 1;
            } else if (j % COLUMN_KINDS == AT_ORDINARY) {
                make_terms(random, ORDINARY, real, 1, &bits);
            }
            int64_t at = across ? strided_offset(&x, 0, j, 0) : strided_offset(&x, j, v / parts, 0);
            set_bits(x.buffer, real, at + v % parts, bits);
        }
    }
    free(terms);
    return x;
}

static strided make_vector(random_state *random, const char *type, int64_t n, flavour twins) {
    view layout = {axfold_dtype_named(type), 1, .shape = {n}};
    lay_out_densely(&layout, false, random_below(random, 2));
    return make_vectors(random, layout, false, twins);
}

static int64_t any_column(random_state *random, const triplets *matrix, int64_t kind) {
    return random_below(random, matrix->shape[1] / COLUMN_KINDS) * COLUMN_KINDS + kind;
}

/* Rewrites `second` so that its product cancels that of `first`, wholly or but for a residue. */
static void pair_up(random_state *random, const triplets *matrix, const strided *x, row_kind kind,
                    triplet *first, triplet *second) {
    axfold_dtype real = part_type(matrix->dtype);
    bool floating = real.code == AXFOLD_TYPE_FLOAT;
    if (kind == ROW_OF_RESIDUES && floating && x->view.dtype.code == AXFOLD_TYPE_FLOAT &&
        x->view.rank == 1) {
        first->column = any_column(random, matrix, AT_ORDINARY);
        second->column = any_column(random, matrix, AT_ONE);
        uint64_t bits = get_bits(x->buffer, x->view.dtype, strided_offset(x, first->column, 0, 0));
        second->bits[0] =
            bits_of(real, -value_of(real, first->bits[0]) * value_of(x->view.dtype, bits));
        return;
    }
    first->column = any_column(random, matrix, AT_TWIN);
    second->column = first->column + 1;
    for (int part = 0; part <= (matrix->dtype.code == AXFOLD_TYPE_COMPLEX); part++) {
        uint64_t bits = first->bits[part];
        bits = floating ? bits ^ (uint64_t)1 << (real.bits - 1) : 0 - bits;
        second->bits[part] = bits & UINT64_MAX >> (64 - real.bits);
    }
}

static void add_row(triplets *matrix, random_state *random, const strided *x, row_kind kind,
                    int64_t row, int64_t length) {
    flavour values = kind == ROW_OF_PAIRS                           ? WIDE
                     : kind == PLAIN_ROW || kind == ROW_OF_RESIDUES ? ORDINARY
                     : one_in(random, 3)                            ? TIES
                                         : (flavour)random_below(random, FLAVOURS);
    int64_t first = matrix->count;
    add_run(matrix, random, values, (triplet){.row = row}, length);
    for (int64_t i = 0; i < length; i++) {
        triplet *entry = &matrix->items[first + i];
        entry->column =
            kind == ROW_OF_ANYTHING
                ? random_below(random, matrix->shape[1])
                : any_column(random, matrix, kind == ROW_OF_TERMS ? AT_ONE : AT_ORDINARY);
        if (i % 2 && (kind == ROW_OF_PAIRS || kind == ROW_OF_RESIDUES)) {
            pair_up(random, matrix, x, kind, entry - 1, entry);
        }
    }
}

static row_kind any_row_kind(random_state *random) {
    return (row_kind)random_below(random, ROW_KINDS);
}

static strided any_vectors(random_state *random, const char *type, int64_t n) {
    view layout = {axfold_dtype_named(type), 1, .shape = {n}};
    bool across = one_in(random, 8);
    if (across || one_in(random, 3)) {
        layout.rank = 2;
        layout.shape[0] = across ? 1 : n;
        layout.shape[1] = across ? n : random_below(random, one_in(random, 8) ? 40 : 5);
    }
    lay_out_at_random(&layout, random, true);
    return make_vectors(random, layout, across, (flavour)random_below(random, FLAVOURS));
}

static void check_types(random_state *random, const char *matrix_type, const char *x_type) {
    const char *structure = one_in(random, 4) ? ANY_OF(random, sparse_structures) : NULL;
    int64_t n = COLUMN_KINDS + random_below(random, 60);
    triplets matrix = new_triplets(structure ? n : random_below(random, 40), n, matrix_type);
    strided x = any_vectors(random, x_type, n);
    /* Integers would nearly always overflow in one of many kinds of row. */
    row_kind only = one_in(random, 2) ? any_row_kind(random) : ROW_KINDS;
    for (int64_t row = 0; row < matrix.shape[0]; row++) {
        add_row(&matrix, random, &x, only == ROW_KINDS ? any_row_kind(random) : only, row,
                random_below(random, one_in(random, 60) ? 700 : 9));
    }
    if (structure) {
        fold_into_triangle(&matrix, structure);
    }
    const char *format = ANY_OF(random, sparse_formats);
    arrange_entries(&matrix, random, (entry_order)random_below(random, ENTRY_ORDERS),
                    strcmp(format, "csc") == 0);
    multiplication how = {.storage = any_storage(random, &matrix, format)};
    how.storage.structure = structure;
    how.run_with = any_roomy_setting(random);
    how.on_backend = one_in(random, 2);
    how.to = one_in(random, 2) ? TO_HANDLE : one_in(random, 2) ? TO_HOST_BUFFER : TO_BACKEND_BUFFER;
    check_product(&matrix, &x, how, random);
    free_strided(&x);
    free_triplets(&matrix);
}

void spmv_of_every_pair_of_types(void **state) {
    (void)state;
    enum { TYPES = 14 };
    random_state random = seeded(321);
    /* The step is prime to the number of pairs, so that a part of them is well spread. */
    for (int64_t i = 0; i < matrix_trials((int64_t)TYPES * TYPES); i++) {
        int64_t pair = i * 45 % ((int64_t)TYPES * TYPES);
        check_types(&random, axfold_dtypes()[pair / TYPES].name,
                    axfold_dtypes()[pair % TYPES].name);
    }
}

void spmv_of_random_floating_point_matrices(void **state) {
    (void)state;
    static const char *const types[] = {"float32", "float64", "complex64", "complex128"};
    random_state random = seeded(322);
    for (int64_t i = 0; i < matrix_trials(128); i++) {
        check_types(&random, types[i % 4], types[i / 4 % 4]);
    }
}

/* In plain CSR, which a float64 matrix with one unbroken vector needs for its own walks. */
static int64_t check_plain(triplets *matrix, strided *x, setting which, random_state *random) {
    arrange_entries(matrix, random, RISING, false);
    verdict outcome =
        check_product(matrix, x, (multiplication){.run_with = which, .on_backend = true}, random);
    assert_false(outcome.overflowed);
    free_strided(x);
    free_triplets(matrix);
    return outcome.recomputed;
}

void spmv_of_float64_at_every_mean_length(void **state) {
    (void)state;
    static const int64_t means[] = {1, 2, 3, 5, 8, 12, 16, 23, 32, 47, 64, 100, 200, 500, 2000};
    static const flavour twins[] = {WIDE, TINY, SPECIALS, HUGE_TERMS};
    random_state random = seeded(323);
    for (int64_t i = 0; i < scaled(3) * (int64_t)COUNT_OF(means); i++) {
        int64_t mean = means[i % (int64_t)COUNT_OF(means)];
        int64_t round = i / (int64_t)COUNT_OF(means) % 3;
        int64_t rows = 9 + 9000 / mean + random_below(&random, 9);
        triplets matrix = new_triplets(rows, 40000, "float64");
        strided x = make_vector(&random, "float64", 40000, round ? ANY_OF(&random, twins) : WIDE);
        for (int64_t row = 0; row < rows; row++) {
            row_kind kind = round == 2 && !one_in(&random, 20) ? PLAIN_ROW : any_row_kind(&random);
            add_row(&matrix, &random, &x, kind, row,
                    round == 1 ? mean : random_below(&random, 2 * mean + 1));
        }
        check_plain(&matrix, &x, round ? USUAL : any_roomy_setting(&random), &random);
    }
}

void spmv_of_rows_of_every_length(void **state) {
    (void)state;
    random_state random = seeded(324);
    triplets matrix = new_triplets(530, 3000, "float64");
    strided x = make_vector(&random, "float64", 3000, WIDE);
    for (int64_t row = 0; row < 530; row++) {
        add_row(&matrix, &random, &x, any_row_kind(&random), row, row);
    }
    check_plain(&matrix, &x, MANY_THREADS, &random);

    /* Lengths at and beside each power of two, among many short rows and long gaps. */
    matrix = new_triplets(70000, 3000, "float64");
    x = make_vector(&random, "float64", 3000, WIDE);
    for (int64_t row = 1000, long_rows = 0; row < 69000; row += row % 9000 ? 1 : 3000) {
        int64_t length = row % 3;
        if (row % 1000 == 7 && long_rows < 30) {
            length = (32 << long_rows / 3) + long_rows % 3 - 1;
            long_rows++;
        }
        add_row(&matrix, &random, &x, length > 2 ? any_row_kind(&random) : PLAIN_ROW, row, length);
    }
    check_plain(&matrix, &x, MANY_THREADS, &random);
}

/* Each kind with a walk of its own, and mixed ones, in short rows and beside the tree's groups. */
void spmv_of_each_kind_in_rows_of_many_lengths(void **state) {
    (void)state;
    static const char *const kinds[][3] = {
        {"float32", "int32", "float64"},       {"int32", "int32", "float32"},
        {"complex128", "int32", "complex128"}, {"complex64", "int32", "complex64"},
        {"float64", "int64", "float64"},       {"float32", "int64", "float32"},
        {"float64", "int32", "complex128"},    {"complex128", "int64", "float64"}};
    random_state random = seeded(327);
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        const char *const *kind = kinds[i / 2];
        triplets matrix = new_triplets(300, 3000, kind[0]);
        strided x = make_vector(&random, kind[2], 3000, WIDE);
        for (int64_t row = 0; row < 300; row++) {
            add_row(&matrix, &random, &x, one_in(&random, 8) ? any_row_kind(&random) : PLAIN_ROW,
                    row, i % 2 && row % 50 == 9 ? 100 + 3 * row : random_below(&random, 20));
        }
        arrange_entries(&matrix, &random, RISING, false);
        multiplication how = {
            .storage = {.index_type = kind[1]}, .run_with = USUAL, .on_backend = true};
        assert_false(check_product(&matrix, &x, how, &random).overflowed);
        free_strided(&x);
        free_triplets(&matrix);
    }
}

void spmv_of_very_long_rows_beside_short_ones(void **state) {
    (void)state;
    static const struct {
        const char *matrix;
        const char *x;
        row_kind kind;
        int64_t length;
        setting which;
    } all[] = {{"float64", "float64", PLAIN_ROW, 300007, MANY_THREADS},
               {"float64", "float64", ROW_OF_PAIRS, 70001, USUAL},
               {"float64", "float64", ROW_OF_RESIDUES, 40000, MANY_THREADS},
               {"float64", "float64", ROW_OF_TERMS, 40000, ONE_THREAD},
               {"float64", "float64", ROW_OF_ANYTHING, 20000, ALWAYS_EXACT},
               {"float32", "float32", ROW_OF_PAIRS, 40001, USUAL},
               {"complex128", "complex128", ROW_OF_PAIRS, 20001, MANY_THREADS},
               {"float64", "complex64", PLAIN_ROW, 20000, USUAL},
               {"int64", "int64", ROW_OF_PAIRS, 20000, MANY_THREADS}};
    random_state random = seeded(325);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        enum { ROWS = 2000, N = 50000 };
        triplets matrix = new_triplets(ROWS, N, all[i].matrix);
        strided x = make_vector(&random, all[i].x, N, WIDE);
        /* First, last or amid the rest, with another long one next to it. */
        int64_t longest = (int64_t)(i % 3) * (ROWS - 1) / 2;
        for (int64_t row = 0; row < ROWS; row++) {
            int64_t length = row == longest         ? all[i].length
                             : (row ^ 1) == longest ? 5000
                                                    : row % 3 * 2;
            add_row(&matrix, &random, &x, all[i].kind, row, length);
        }
        check_plain(&matrix, &x, all[i].which, &random);
    }
}

void spmv_takes_the_fallback_only_when_it_must(void **state) {
    (void)state;
    /* With always_exact, more rows than the fallback takes at a time. */
    enum { ROWS = 36000 };
    random_state random = {326};
    for (int i = 0; i < 3; i++) {
        triplets matrix = new_triplets(ROWS, 400, "float64");
        strided x = make_vector(&random, "float64", 400, WIDE);
        for (int64_t row = 0; row < ROWS; row++) {
            bool hard = i == 1 && row % 100 == 0;
            add_row(&matrix, &random, &x, hard ? ROW_OF_PAIRS : PLAIN_ROW, row,
                    hard ? 60 : 1 + (row % 10 ? row % 2 : row % 13));
        }
        int64_t recomputed = check_plain(&matrix, &x, i == 2 ? ALWAYS_EXACT : USUAL, &random);
        assert_int_equal(recomputed, i == 0 ? 0 : i == 1 ? ROWS / 100 : ROWS);
    }
}
