/* Seeded random scans. */
#include "conformance/random_trial.h"

static const char *const modes[] = {"inclusive", "inclusive", "exclusive", "offsets"};

static trial random_scan(random_state *random, const char *type) {
    trial t = random_trial(random, type);
    t.scan = ANY_OF(random, modes);
    t.mean = t.skip_nan = t.keepdims = false;
    return t;
}

/* The oracle rounds every prefix, so scans get fewer elements than sums. */
static trial shaped_scan(random_state *random, int rank) {
    trial t = random_scan(random, NULL);
    choose_shape(random, rank, 2000, &t);
    t.axes = (uint64_t)1 << random_below(random, rank);
    return t;
}

void scan_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(41);
    for (int64_t i = 0; i < scaled(700); i++) {
        trial t = shaped_scan(&random, 1 + (int)random_below(&random, 4));
        run_in_memory(&random, &t);
    }
}

void scan_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(42);
    for (int64_t i = 0; i < scaled(200); i++) {
        trial t = shaped_scan(&random, 1 + (int)random_below(&random, 3));
        run_from_file(&random, &t);
    }
}

void scan_of_every_rank(void **state) {
    (void)state;
    random_state random = seeded(43);
    for (int rank = 1; rank <= AXFOLD_MAX_RANK; rank++) {
        trial t = shaped_scan(&random, rank);
        (rank % 2 ? run_in_memory : run_from_file)(&random, &t);
    }
}

/* Large enough for every walk, for several threads and blocks, and for totals of totals. */
void scan_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int rank;
        int64_t shape[3];
        int axis;
    } kinds[] = {
        {1, {70001}, 0},      /* one long line */
        {2, {5, 4013}, 1},    /* long rows, each aligned differently */
        {2, {150, 101}, 1},   /* rows */
        {2, {3001, 3}, 1},    /* very short rows */
        {2, {3, 3001}, 0},    /* very short columns */
        {2, {1800, 37}, 0},   /* long columns */
        {2, {19, 1100}, 0},   /* wide columns */
        {2, {5001, 3}, 0},    /* narrow columns */
        {3, {5, 130, 21}, 1}, /* an axis between others */
    };
    static const char *const types[] = {"float32", "float64", "int64", NULL};
    static const setting settings[] = {USUAL, MANY_THREADS, ONE_THREAD};
    random_state random = seeded(44);
    for (int64_t i = 0; i < scaled((int64_t)(COUNT_OF(kinds) * COUNT_OF(types))); i++) {
        size_t kind = (size_t)i / COUNT_OF(types) % COUNT_OF(kinds);
        const char *type = types[(size_t)i % COUNT_OF(types)];
        trial t = random_scan(&random, type);
        if (type) {
            t.dtype = NULL;
            t.data = one_in(&random, 3) ? t.data : ORDINARY;
            t.to = TO_HANDLE;
        }
        t.input.rank = kinds[kind].rank;
        memcpy(t.input.shape, kinds[kind].shape, sizeof kinds[kind].shape);
        t.axes = (uint64_t)1 << kinds[kind].axis;
        t.from = IN_BACKEND_MEMORY;
        t.run_with = ANY_OF(&random, settings);
        lay_out_densely(&t.input, false, random_below(&random, 2));
        run_trial(&t);
    }
}

/* Terms of every size, and then the same ones negated and backwards, so that the second half
 * uncovers digit after digit that no enclosure has kept. */
void scan_of_long_hard_lines(void **state) {
    (void)state;
    enum { LENGTH = 6000 };
    static const setting settings[] = {USUAL, SMALL_TILES, TIGHT_MEMORY};
    static uint64_t terms[LENGTH / 2];
    static uint64_t buffer[LENGTH];
    random_state random = seeded(45);
    for (size_t i = 0; i < 2 * COUNT_OF(settings); i++) {
        axfold_dtype type = axfold_dtype_named(i % 2 ? "float32" : "float64");
        make_terms(&random, WIDE, type, LENGTH / 2, terms);
        for (int64_t k = 0; k < LENGTH / 2; k++) {
            set_bits(buffer, type, k, terms[k]);
            set_bits(buffer, type, LENGTH - 1 - k, terms[k] ^ (uint64_t)1 << (type.bits - 1));
        }
        trial t = {.input = {type, 1, .shape = {LENGTH}},
                   .axes = 1,
                   .scan = "offsets",
                   .buffer = buffer,
                   .run_with = settings[i / 2],
                   .from = i < 2 ? IN_BACKEND_MEMORY : IN_CHUNKS};
        lay_out_densely(&t.input, false, 0);
        assert_in_range(run_trial(&t).recomputed, 1, LENGTH / 2);
    }
}
