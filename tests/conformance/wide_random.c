/* Wide sums of random data, in every layout and of every kind of shape. */
#include "conformance/seeds.h"
#include "conformance/view_trial.h"
#include "conformance/wide_trial.h"

typedef enum cutting { WHOLE, SHORT, MEDIUM, LONG, SKEWED, CUTTINGS } cutting;

/* The caller frees the bounds. */
static int64_t *cut(random_state *random, cutting kind, wide_trial *t) {
    int64_t rows = (t->slice ? &t->sliced : &t->x)->shape[0];
    int64_t most = 2 * rows + 4;
    int64_t *bounds = kind == WHOLE ? NULL : calloc((size_t)most + 1, sizeof *bounds);
    t->bounds = bounds;
    t->segments = 0;
    for (int64_t row = 0; bounds && t->segments < most && (row < rows || one_in(random, 3));) {
        row += kind == LONG                            ? random_below(random, rows + 2)
               : kind == MEDIUM                        ? random_below(random, 150)
               : kind == SKEWED && one_in(random, 100) ? random_below(random, 3000)
                                                       : random_below(random, 6);
        row = row > rows || t->segments == most - 1 ? rows : row;
        bounds[++t->segments] = row;
    }
    return bounds;
}

static void choose_parameters(random_state *random, wide_trial *t) {
    static const char *const overflows[] = {NULL, "error", "wrap", "wrap", "wrap", "widen"};
    int64_t width = t->x.shape[1];
    t->seed = random_bits(random);
    t->data = (wide_data)random_below(random, WIDE_DATA_KINDS);
    t->little = one_in(random, 2);
    t->is_signed = one_in(random, 2);
    t->overflow = ANY_OF(random, overflows);
    t->out_width = one_in(random, 2) ? 0 : 1 + random_below(random, width + 20);
    if (t->out_width && t->overflow && strcmp(t->overflow, "widen") == 0) {
        t->out_width = width + 8 + random_below(random, 20);
    }
}

static void run_at_random(random_state *random, bool from_file) {
    static const int64_t widths[] = {1, 2, 4, 8, 9, 16, 24, 32, 64, 128, 264};
    /* Small tiles need few bytes to make many tiles, each of which is a launch on a device. */
    static const int64_t most[SETTINGS] = {
        [TINY_TILES] = 1500, [TIGHT_MEMORY] = 20000, [EXACT_IN_TILES] = 30000};
    static const char *const types[] = {"int64",  "int64", "int32", "uint32", "uint64",
                                        "uint16", "int16", "int8",  "uint8",  "float64"};
    wide_trial t = {.run_with = (setting)random_below(random, SETTINGS)};
    int64_t room = most[t.run_with] ? most[t.run_with] : 60000;
    int64_t width = one_in(random, 2)   ? ANY_OF(random, widths)
                    : one_in(random, 4) ? 1 + random_below(random, room / 8)
                                        : 1 + random_below(random, 40);
    int64_t rows = random_below(random, one_in(random, 8) ? 4 : room / (width + 4));
    t.column_major = one_in(random, 2);
    t.x = view_of_rows(rows, width, t.column_major,
                       from_file || one_in(random, 2) ? 0 : random_below(random, 17));
    t.x.dtype.code = one_in(random, 8) ? AXFOLD_TYPE_INT : AXFOLD_TYPE_UINT;
    if (!from_file && one_in(random, 2)) {
        lay_out_at_random(&t.x, random, true);
    }
    t.from = (source)(from_file ? IN_FILE + random_below(random, 3) : random_below(random, 2));
    choose_parameters(random, &t);
    char slice[256];
    t.sliced = t.x;
    slice_at_random(random, &t.sliced, slice);
    if (one_in(random, 2) && t.sliced.rank == 2 && t.sliced.shape[1] > 0) {
        t.slice = slice;
    }

    int64_t *bounds = cut(random, (cutting)random_below(random, CUTTINGS), &t);
    t.offsets_from = (source)random_below(random, from_file ? IN_FLAT_FILE : IN_FILE);
    t.offsets_type = ANY_OF(random, types);
    if (axfold_dtype_named(t.offsets_type).bits == 8 && rows > 126) {
        t.offsets_type = NULL;
    }
    t.base = one_in(random, 6);
    run_wide_trial(&t);
    free(bounds);
}

void wide_sum_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(71);
    for (int64_t i = 0; i < scaled(500); i++) {
        run_at_random(&random, false);
    }
}

void wide_sum_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(72);
    for (int64_t i = 0; i < scaled(150); i++) {
        run_at_random(&random, true);
    }
}

/* Widths whose period is short, nearly a block, and several blocks; and gaps that are read with the
 * rows or not. All are long enough to fill 16-bit sums or to take several spans. */
void wide_sum_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int64_t rows;
        int64_t width;
        int64_t gap; /* between rows; negative for column-major */
    } shapes[] = {{100000, 1, 0},  {70000, 3, 0},  {60000, 9, 0},   {30000, 32, 0},
                  {20000, 20, 12}, {5000, 8, 200}, {5000, 40, 400}, {4000, 129, 0},
                  {3000, 255, 0},  {2200, 257, 0}, {2200, 512, 0},  {300, 4111, 0},
                  {1100, 4104, 8}, {70000, 9, -1}, {40000, 32, -1}, {300, 2000, -1},
                  {20, 9000, -1}};
    random_state random = seeded(73);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        bool large = shapes[i].rows * shapes[i].width > 2000000;
        for (int kind = WHOLE; kind < CUTTINGS; kind += large ? LONG : 1) {
            wide_trial t = {.from = IN_BACKEND_MEMORY, .offsets_from = IN_BACKEND_MEMORY};
            t.x =
                view_of_rows(shapes[i].rows, shapes[i].width + (shapes[i].gap > 0) * shapes[i].gap,
                             shapes[i].gap < 0, kind % 2 * random_below(&random, 17));
            t.x.shape[1] = shapes[i].width;
            choose_parameters(&random, &t);
            t.data = kind == LONG ? ALL_FF : ANY_BYTES;
            t.overflow = "wrap";
            t.run_with = one_in(&random, 2) ? USUAL : MANY_THREADS;
            int64_t *bounds = cut(&random, (cutting)kind, &t);
            run_wide_trial(&t);
            free(bounds);
        }
    }
}

void wide_sum_carries_through_very_wide_rows(void **state) {
    (void)state;
    enum { MIB = 1 << 20 };
    uint8_t *rows = calloc(2, MIB);
    require(rows);
    memset(rows, 0xff, MIB);
    rows[2 * MIB - 1] = 1;
    wide_trial t = {.x = view_of_rows(2, MIB, false, 0), .rows = rows, .overflow = "widen"};
    assert_contains(run_wide_trial(&t).first, "00000000000000010000");
    t.overflow = NULL;
    t.is_signed = true;
    t.out_width = 1;
    assert_string_equal(run_wide_trial(&t).first, "00");
    free(rows);

    /* Pieces are multiples of 2048 bytes. */
    static const int64_t widths[] = {3, 2040, 2047, 2048, 2049, 4096, 6150, 10240};
    random_state random = seeded(74);
    for (int64_t i = 0; i < scaled(150); i++) {
        t = (wide_trial){.from = IN_BACKEND_MEMORY};
        t.x =
            view_of_rows(random_below(&random, 7), ANY_OF(&random, widths), one_in(&random, 4), 0);
        choose_parameters(&random, &t);
        if (one_in(&random, 2)) {
            t.overflow = "wrap";
            t.out_width = ANY_OF(&random, widths);
        }
        t.data = (wide_data)(ALL_FF + random_below(&random, 3));
        t.run_with = one_in(&random, 4) ? SMALL_TILES : USUAL;
        int64_t *bounds = cut(&random, one_in(&random, 2) ? WHOLE : SHORT, &t);
        run_wide_trial(&t);
        free(bounds);
    }
}

void wide_sum_spills_the_totals_of_many_segments(void **state) {
    (void)state;
    random_state random = seeded(75);
    for (int order = 0; order < 2; order++) {
        wide_trial t = {.x = view_of_rows(20000, 16, order, 0),
                        .overflow = "widen",
                        .is_signed = true,
                        .run_with = TIGHT_MEMORY,
                        .from = IN_FILE,
                        .offsets_from = IN_CHUNKS,
                        .column_major = order};
        int64_t *bounds = cut(&random, SHORT, &t);
        assert_true(t.segments * 24 > 12000);
        run_wide_trial(&t);
        free(bounds);
    }
}
