/* dense_to_sparse, against a plain loop that compares values with MPFR. */
#include "conformance/matrices.h"
#include "support/fixtures.h"

#include <math.h>

static const char *const operation = "dense_to_sparse";

typedef struct sifting {
    strided x; /* of rank 3 at most */
    axfold_value threshold;
    sparse_storage storage;
    setting run_with;
    source from;
    bool column_major; /* of a file, whose view must be dense in that order */
    int64_t chunks[3];
} sifting;

static bool exceeds(axfold_dtype real, uint64_t bits, const axfold_value *threshold) {
    MPFR_DECL_INIT(value, 64);
    MPFR_DECL_INIT(limit, 64);
    int spare = 64 - real.bits;
    if (real.code == AXFOLD_TYPE_FLOAT) {
        mpfr_set_d(value, value_of(real, bits), MPFR_RNDN);
    } else if (real.code == AXFOLD_TYPE_INT) {
        mpfr_set_si(value, (int64_t)(bits << spare) >> spare, MPFR_RNDN);
    } else {
        mpfr_set_ui(value, real.code == AXFOLD_TYPE_BOOL ? bits != 0 : bits, MPFR_RNDN);
    }
    if (threshold->kind == AXFOLD_INTEGER) {
        mpfr_set_si(limit, threshold->integer, MPFR_RNDN);
    } else {
        mpfr_set_d(limit, threshold->real, MPFR_RNDN);
    }
    return mpfr_nan_p(value) || mpfr_cmpabs(value, limit) > 0;
}

static int64_t columns_of(const view *v) {
    return v->rank ? v->shape[v->rank - 1] : 1;
}

static int64_t rows_of(const view *v) {
    return v->rank == 3 ? v->shape[0] * v->shape[1] : v->rank == 2 ? v->shape[0] : 1;
}

static int64_t offset_of(const strided *x, int64_t row, int64_t column) {
    const view *v = &x->view;
    return v->rank == 3   ? strided_offset(x, row / v->shape[1], row % v->shape[1], column)
           : v->rank == 2 ? strided_offset(x, row, column, 0)
                          : strided_offset(x, column, 0, 0);
}

static triplets consult_oracle(const sifting *s) {
    const view *v = &s->x.view;
    axfold_dtype real = part_type(v->dtype);
    triplets list = new_triplets(rows_of(v), columns_of(v), axfold_dtype_name(v->dtype));
    bool by_columns = s->storage.format && strcmp(s->storage.format, "csc") == 0;
    for (int64_t line = 0; line < list.shape[by_columns]; line++) {
        for (int64_t minor = 0; minor < list.shape[!by_columns]; minor++) {
            triplet entry = {.row = by_columns ? minor : line, .column = by_columns ? line : minor};
            int64_t at = offset_of(&s->x, entry.row, entry.column);
            bool kept = false;
            for (int part = 0; part < parts_of(v->dtype); part++) {
                entry.bits[part] = get_bits(s->x.buffer, real, at + part);
                kept |= entry.bits[part] && exceeds(real, entry.bits[part], &s->threshold);
            }
            if (kept) {
                add_triplet(&list, entry);
            }
        }
    }
    return list;
}

static axfold_value write_input(const sifting *s) {
    const view *v = &s->x.view;
    bool flat = s->from == IN_FLAT_FILE;
    hsize_t dims[3] = {(hsize_t)(rows_of(v) * columns_of(v))};
    hsize_t chunks[3] = {dims[0] / 7 + 1};
    for (int i = 0; i < v->rank && !flat; i++) {
        int axis = s->column_major ? v->rank - 1 - i : i;
        dims[i] = (hsize_t)v->shape[axis];
        chunks[i] = (hsize_t)s->chunks[axis];
    }
    hid_t type = hdf5_type(v->dtype);
    (void)remove("input.h5");
    write_dataset("input.h5", "/x", type, flat ? 1 : v->rank, dims,
                  s->from != IN_FILE && v->length > 0 ? chunks : NULL, s->x.buffer);
    H5Tclose(type);
    write_text_attribute("input.h5", "/x", "storage_order",
                         s->column_major ? "column_major" : "row_major");
    if (flat) {
        write_integers_attribute("input.h5", "/x", "logical_shape", v->rank, v->shape);
    }
    return axfold_file("input.h5", "/x");
}

static void fill_arguments(sifting *s, record *arguments) {
    put(arguments, "x",
        s->from >= IN_FILE ? write_input(s) : strided_value(&s->x, s->from == IN_BACKEND_MEMORY));
    put(arguments, "base", axfold_integer(s->storage.base));
    if (s->threshold.kind != AXFOLD_NONE) {
        put(arguments, "threshold", s->threshold);
    }
    if (s->storage.format) {
        put(arguments, "format", axfold_text(s->storage.format));
    }
    if (s->storage.index_type) {
        put(arguments, "index_type", axfold_text(s->storage.index_type));
    }
}

static void check_sifting(sifting *s) {
    record arguments = {0};
    triplets expected = consult_oracle(s);
    fill_arguments(s, &arguments);
    expect_matrix(operation, s->run_with, &arguments, &expected, s->storage);
    free_triplets(&expected);
}

static strided new_matrix(const char *type, int64_t rows, int64_t columns, bool column_major) {
    view v = {.dtype = axfold_dtype_named(type), .rank = 2, .shape = {rows, columns}};
    lay_out_densely(&v, column_major, 0);
    return new_strided(v);
}

/* One element in `rarity` gets random bits, in one part or both. The others are zero. */
static void sprinkle(strided *x, random_state *random, int64_t rarity) {
    const view *v = &x->view;
    for (int64_t row = 0; row < rows_of(v); row++) {
        for (int64_t column = 0; column < columns_of(v); column++) {
            uint64_t parts = one_in(random, rarity) ? 1 + random_bits(random) % 3 : 0;
            for (int part = 0; part < parts_of(v->dtype); part++) {
                bool set = parts_of(v->dtype) == 1 ? parts : parts >> part & 1;
                set_bits(x->buffer, part_type(v->dtype), offset_of(x, row, column) + part,
                         set ? random_bits(random) : 0);
            }
        }
    }
}

static void check_example(const double *values, int64_t rows, int64_t columns, bool column_major,
                          const int *pointers, const int *indices, const double *kept) {
    sifting s = {.x = new_matrix("float64", rows, columns, column_major),
                 .column_major = column_major};
    memcpy(s.x.buffer, values, (size_t)(rows * columns) * sizeof *values);
    triplets expected = new_triplets(rows, columns, "float64");
    for (int64_t row = 0; row < rows; row++) {
        for (int i = pointers[row]; i < pointers[row + 1]; i++) {
            triplet entry = {.row = row, .column = indices[i]};
            memcpy(entry.bits, &kept[i], sizeof *kept);
            add_triplet(&expected, entry);
        }
    }
    const source sources[] = {IN_HOST_MEMORY, IN_BACKEND_MEMORY, IN_FILE, IN_FLAT_FILE};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        record arguments = {0};
        s.from = sources[i];
        fill_arguments(&s, &arguments);
        expect_matrix(operation, USUAL, &arguments, &expected, s.storage);
    }
    free_triplets(&expected);
    free_strided(&s.x);
}

void dense_to_sparse_gives_the_reference_values(void **state) {
    (void)state;
    const double flat[] = {0, 1, 0, 3, 0, 0, 6, 0, 8, 0, 0, 11, 0, 13, 0, 0, 16, 0, 18, 0};
    const int even[] = {0, 2, 4, 6, 8};
    check_example(flat, 4, 5, false, even, (const int[]){1, 3, 1, 3, 1, 3, 1, 3},
                  (const double[]){1, 3, 6, 8, 11, 13, 16, 18});
    check_example(flat, 4, 5, true, even, (const int[]){2, 4, 0, 3, 1, 4, 0, 2},
                  (const double[]){8, 16, 1, 13, 6, 18, 3, 11});
    const double few[] = {5, 0, 0, 0, 7, 8};
    const double kept[] = {5, 7, 8};
    check_example(few, 2, 3, false, (const int[]){0, 1, 3}, (const int[]){0, 1, 2}, kept);
    check_example(few, 2, 3, true, (const int[]){0, 2, 3}, (const int[]){0, 2, 2}, kept);
    check_example((const double[]){-0.0, NAN, 0, -5.2, 5e-324, INFINITY}, 2, 3, false,
                  (const int[]){0, 1, 4}, (const int[]){1, 0, 1, 2},
                  (const double[]){NAN, -5.2, 5e-324, INFINITY});
}

/* The numbers on either side of the threshold and of the type's ends, with both signs. */
static void surround(sifting *s, double limit) {
    axfold_dtype real = part_type(s->x.view.dtype);
    bool floating = real.code == AXFOLD_TYPE_FLOAT;
    uint64_t sign = (uint64_t)1 << (real.bits - 1);
    uint64_t whole = s->threshold.kind == AXFOLD_INTEGER ? (uint64_t)s->threshold.integer
                     : limit < 0x1p64                    ? (uint64_t)limit
                                                         : 0;
    const uint64_t centres[] = {floating ? bits_of(real, limit) : whole, 0,
                                floating ? bits_of(real, INFINITY) : sign};
    memset(s->x.buffer, 0, (size_t)s->x.view.length * (real.bits / 8U));
    for (int64_t i = 0; i < 30; i++) {
        uint64_t bits = centres[i / 10] + (uint64_t)(i % 5) - 2;
        bits = i / 5 % 2 == 0 ? bits : floating ? bits ^ sign : 0 - bits;
        int64_t parts = parts_of(s->x.view.dtype);
        set_bits(s->x.buffer, real, i * parts + i % parts, bits);
    }
}

void dense_to_sparse_compares_exactly(void **state) {
    (void)state;
    static const double reals[] = {-0.0,   5e-324, 1e-45,  5e-8,  0.1,     0.999,
                                   1,      127,    127.5,  128,   255,     65519,
                                   0x1p31, 0x1p63, 0x1p64, 1e300, INFINITY};
    static const int64_t wholes[] = {2049, (1 << 24) + 3, (1LL << 53) + 1, (1LL << 53) + 3,
                                     INT64_MAX};
    for (const axfold_named_dtype *type = axfold_dtypes(); type->name; type++) {
        for (size_t i = 0; i < COUNT_OF(reals) + COUNT_OF(wholes); i++) {
            sifting s = {.x = new_matrix(type->name, 2, 16, i % 2), .from = IN_BACKEND_MEMORY};
            s.threshold = i < COUNT_OF(reals) ? axfold_real(reals[i])
                                              : axfold_integer(wholes[i - COUNT_OF(reals)]);
            surround(&s, i < COUNT_OF(reals) ? fabs(reals[i]) : (double)s.threshold.integer);
            check_sifting(&s);
            free_strided(&s.x);
        }
    }
}

static void check_random(random_state *random, bool file) {
    static const int64_t extents[] = {1, 2, 3, 7, 15, 16, 31, 32, 33, 64, 65, 129, 257, 1024, 1025};
    sifting s = {.run_with = (setting)random_below(random, SETTINGS),
                 .column_major = one_in(random, 2)};
    s.storage = (sparse_storage){.format = ANY_OF(random, sparse_formats),
                                 .index_type = one_in(random, 3) ? "int64" : NULL,
                                 .base = one_in(random, 3)};
    const char *type = any_value_type(random);
    view v = {.dtype = axfold_dtype_named(file && strcmp(type, "bool") == 0 ? "uint8" : type),
              .rank = one_in(random, 10) ? !one_in(random, 4) || file : 2 + one_in(random, 3)};
    /* Each tile is several launches on a device, and a tight budget must hold the result. */
    int64_t room = s.run_with == TIGHT_MEMORY     ? 24
                   : s.run_with == TINY_TILES     ? 120
                   : s.run_with == EXACT_IN_TILES ? 3000
                                                  : 20000;
    for (int i = 0, first = (int)random_below(random, 6); i < v.rank; i++) {
        int axis = (first + i) % v.rank;
        int64_t extent = ANY_OF(random, extents);
        extent =
            extent <= room && one_in(random, 2)
                ? extent
                : 1 + random_below(random,
                                   i + 1 < v.rank && room > 12 && one_in(random, 2) ? 12 : room);
        room /= extent;
        s.chunks[axis] = extent - random_below(random, extent - extent / 5);
        v.shape[axis] = one_in(random, 60) ? 0 : extent;
    }
    if (file || one_in(random, 2)) {
        lay_out_densely(&v, s.column_major, file ? 0 : random_below(random, 4));
    } else {
        lay_out_at_random(&v, random, true);
    }
    s.from = file ? (source)(IN_FILE + random_below(random, 3)) : (source)!one_in(random, 3);
    s.x = new_strided(v);
    sprinkle(&s.x, random, (int64_t)1 << random_below(random, 8));
    s.threshold =
        one_in(random, 3) ? axfold_real(ldexp(0.7, (int)random_below(random, 9))) : s.threshold;
    check_sifting(&s);
    free_strided(&s.x);
}

void dense_to_sparse_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(61);
    for (int64_t i = matrix_trials(600); i > 0; i--) {
        check_random(&random, false);
    }
}

void dense_to_sparse_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(62);
    for (int64_t i = matrix_trials(300); i > 0; i--) {
        check_random(&random, true);
    }
}

void dense_to_sparse_of_each_kind_of_shape(void **state) {
    (void)state;
    static const char *const types[] = {"int8",  "float16",   "float32",
                                        "int64", "complex64", "complex128"};
    static const int64_t shapes[][2] = {{3, 20011}, {20011, 3}, {2100, 37}, {260, 290}, {17, 4096}};
    random_state random = seeded(63);
    for (size_t i = 0; i < 2 * COUNT_OF(shapes) * COUNT_OF(types); i++) {
        const int64_t *shape = shapes[i / 2 % COUNT_OF(shapes)];
        sifting s = {.x = new_matrix(types[i / 2 / COUNT_OF(shapes)], shape[0], shape[1], i % 2),
                     .storage = {.format = one_in(&random, 2) ? "csr" : "coo"},
                     .run_with = MANY_THREADS,
                     .from = IN_BACKEND_MEMORY};
        sprinkle(&s.x, &random, i % 3 == 0 ? 1 : i % 3 == 1 ? 7 : 200);
        for (int64_t column = 0; column < shape[1]; column++) {
            set_bits(s.x.buffer, part_type(s.x.view.dtype), offset_of(&s.x, 1, column), 1);
        }
        check_sifting(&s);
        free_strided(&s.x);
    }
}

/* Under the tight budget no matrix here fits, nor its mask, nor all the pieces beside the result.
 */
void dense_to_sparse_streams_within_the_budget(void **state) {
    (void)state;
    random_state random = seeded(64);
    for (int i = 0; i < 24; i++) {
        sifting s = {.storage = {.format = sparse_formats[i % 3]},
                     .run_with = TIGHT_MEMORY,
                     .from = (source)(i / 6),
                     .column_major = i / 3 % 2,
                     .chunks = {30, 32}};
        bool csc = i % 3 == 1;
        s.x = new_matrix("uint8", csc ? 1600 : 32, csc ? 32 : 1600, s.column_major);
        sprinkle(&s.x, &random, current_target->device_type == AXFOLD_DEVICE_CPU ? 150 : 350);
        check_sifting(&s);
        free_strided(&s.x);
    }
}

void dense_to_sparse_refuses_what_has_no_answer(void **state) {
    (void)state;
    const axfold_operation *named = operation_named(operation);
    sifting s = {.x = new_matrix("float64", 100, 100, false)};
    const axfold_value thresholds[] = {axfold_real(-1e-300), axfold_real(NAN), axfold_integer(-1)};
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        record arguments = {0};
        axfold_value *result = NULL;
        s.threshold = thresholds[i];
        fill_arguments(&s, &arguments);
        axfold_call call = {.arguments = &arguments.value};
        assert_int_equal(try_call(named->plan, named, context_with(USUAL), call, &result),
                         AXFOLD_INVALID);
        assert_string_equal(last_error.argument, "threshold");
    }

    /* Every element is poison, which is kept: 12 bytes each, and the pointers. */
    s.threshold = axfold_real(0);
    for (s.from = IN_BACKEND_MEMORY; s.from <= IN_FILE; s.from++) {
        record arguments = {0};
        fill_arguments(&s, &arguments);
        expect_bad_input(operation, TIGHT_MEMORY, &arguments, "needs at least %d bytes",
                         100 * 100 * 12 + 101 * 8);
    }

    record arguments = {0};
    s.x.view = (view){.dtype = s.x.view.dtype, .rank = 2, .shape = {1, 1LL << 31}, .length = 1};
    s.from = IN_HOST_MEMORY;
    s.storage.index_type = "int32";
    fill_arguments(&s, &arguments);
    expect_bad_input(operation, USUAL, &arguments, "does not fit int32");
    free_strided(&s.x);
}
