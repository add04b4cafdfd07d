/* Seeded random sums. */
#include "conformance/random_trial.h"

void sum_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(1);
    for (int64_t i = 0; i < scaled(2000); i++) {
        trial t = random_trial(&random, NULL);
        choose_shape(&random, 1 + (int)random_below(&random, 5), 30000, &t);
        run_in_memory(&random, &t);
    }
}

void sum_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(2);
    for (int64_t i = 0; i < scaled(300); i++) {
        trial t = random_trial(&random, NULL);
        choose_shape(&random, 1 + (int)random_below(&random, 3), 30000, &t);
        run_from_file(&random, &t);
    }
}

void sum_of_every_rank(void **state) {
    (void)state;
    random_state random = seeded(3);
    for (int rank = 0; rank <= AXFOLD_MAX_RANK; rank++) {
        trial t = random_trial(&random, NULL);
        choose_shape(&random, rank, 30000, &t);
        run_in_memory(&random, &t);
        run_from_file(&random, &t);
    }
}

/* Large enough for every kernel to use its vector loads, several threads and several blocks. */
void sum_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int rank;
        int64_t shape[5];
        uint64_t axes;
    } kinds[] = {
        {1, {300032}, 1},            /* everything */
        {1, {300007}, 1},            /* the same, with ragged ends */
        {2, {5, 60013}, 2},          /* long rows, each aligned differently */
        {2, {700, 400}, 2},          /* rows */
        {2, {3000, 101}, 2},         /* rows with ragged ends */
        {2, {6000, 48}, 2},          /* shorter rows */
        {2, {20001, 3}, 2},          /* very short rows */
        {2, {3, 20001}, 1},          /* very short columns */
        {2, {19, 9000}, 1},          /* short columns */
        {2, {4500, 68}, 1},          /* long columns */
        {2, {70, 4400}, 1},          /* wide columns */
        {2, {333, 901}, 1},          /* columns that do not align */
        {2, {100001, 3}, 1},         /* narrow columns */
        {3, {40, 70, 112}, 5},       /* a kept axis between reduced ones */
        {3, {9, 4, 7001}, 5},        /* the same with long runs */
        {3, {11, 300, 92}, 2},       /* a reduced axis between kept ones */
        {3, {900, 5, 7}, 2},         /* the same, short */
        {5, {8, 6, 16, 12, 32}, 21}, /* every other axis */
    };
    static const char *const types[] = {"float32", "float64", "complex64", "float16", NULL};
    static const setting settings[] = {USUAL, MANY_THREADS, MANY_THREADS, SMALL_TILES};
    random_state random = seeded(4);
    for (int64_t i = 0; i < scaled((int64_t)(COUNT_OF(kinds) * COUNT_OF(types))); i++) {
        size_t kind = (size_t)i % COUNT_OF(kinds);
        const char *type = types[(size_t)i / COUNT_OF(kinds) % COUNT_OF(types)];
        trial t = random_trial(&random, type ? type : random_whole_type(&random));
        t.input.rank = kinds[kind].rank;
        memcpy(t.input.shape, kinds[kind].shape, sizeof kinds[kind].shape);
        t.axes = kinds[kind].axes;
        t.from = IN_BACKEND_MEMORY;
        lay_out_densely(&t.input, false, 0);
        /* First the path that most calls take, then any. */
        run_trial(&(trial){.input = t.input, .axes = t.axes, .seed = t.seed, .from = t.from});
        t.run_with = ANY_OF(&random, settings);
        t.from = one_in(&random, 3) ? IN_HOST_MEMORY : t.from;
        lay_out_densely(&t.input, false, random_below(&random, 2));
        run_trial(&t);
    }
}

/* Long enough for a limb to overflow if its carries were not passed on. */
void sum_of_long_hard_columns_and_rows(void **state) {
    (void)state;
    static const char *const types[] = {"float32", "float64", "int64"};
    static const flavour flavours[] = {CANCELLING, HUGE_TERMS};
    for (size_t i = 0; i < COUNT_OF(types) * COUNT_OF(flavours) * 2; i++) {
        trial t = {.input = {axfold_dtype_named(types[i / 4]), 2, .shape = {40001, 5}},
                   .axes = 1,
                   .mean = true,
                   .seed = i,
                   .data = flavours[i / 2 % 2],
                   .run_with = ALWAYS_EXACT,
                   .from = IN_BACKEND_MEMORY};
        lay_out_densely(&t.input, i % 2, 0);
        assert_int_equal(run_trial(&t).recomputed, 5);
    }
    /* A limb fills fastest with terms of one sign that have every bit set and lie at its top.
     * Trying 32 exponents in a row is sure to find that place. */
    for (int i = 0; i < 2 * 32; i++) {
        axfold_dtype type = axfold_dtype_named(types[i / 32]);
        uint64_t term[1] = {0};
        set_bits(term, type, 0, bits_of(type, (double)((int64_t)1 << i % 32)) - 1);
        run_trial(&(trial){.input = {type, 1, {20000}, {0}, 0, 1},
                           .axes = 1,
                           .buffer = term,
                           .run_with = ALWAYS_EXACT,
                           .from = IN_BACKEND_MEMORY});
    }
}
