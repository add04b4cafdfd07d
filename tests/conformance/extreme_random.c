/* Seeded random extremes. */
#include "conformance/extreme_trial.h"
#include "conformance/random_trial.h"

static const char *const floats[] = {"float16", "float32", "float64"};

static trial any_trial(random_state *random, const char *type) {
    type = type ? type : one_in(random, 3) ? random_whole_type(random) : ANY_OF(random, floats);
    trial t = random_trial(random, type);
    t.skip_nan = one_in(random, 3);
    return t;
}

/* One search for a value, and one for an index. */
static void search_twice(random_state *random, const trial *t, contest data) {
    run_searches(t, data,
                 1U << random_below(random, 2) | 1U << (FIND_ARGMIN + random_below(random, 2)));
}

static void search_in_memory(random_state *random, trial *t) {
    put_in_memory(random, t);
    search_twice(random, t, (contest)random_below(random, CONTESTS));
}

static void search_file(random_state *random, trial *t) {
    put_in_file(random, t);
    search_twice(random, t, (contest)random_below(random, CONTESTS));
}

void extremes_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(401);
    for (int64_t i = 0; i < scaled(1000); i++) {
        trial t = any_trial(&random, NULL);
        choose_shape(&random, 1 + (int)random_below(&random, 5), 30000, &t);
        search_in_memory(&random, &t);
    }
}

void extremes_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(402);
    for (int64_t i = 0; i < scaled(120); i++) {
        trial t = any_trial(&random, NULL);
        choose_shape(&random, 1 + (int)random_below(&random, 3), 30000, &t);
        search_file(&random, &t);
    }
}

void extremes_of_every_rank(void **state) {
    (void)state;
    random_state random = seeded(403);
    for (int rank = 0; rank <= AXFOLD_MAX_RANK; rank++) {
        trial t = any_trial(&random, NULL);
        choose_shape(&random, rank, 10000, &t);
        search_in_memory(&random, &t);
        search_file(&random, &t);
    }
}

/* Large enough for every walk to use its vector loads, several threads and several blocks. */
void extremes_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int rank;
        int64_t shape[5];
        uint64_t axes;
    } kinds[] = {
        {1, {150016}, 1},           /* everything */
        {1, {150007}, 1},           /* the same, with ragged ends */
        {2, {304, 400}, 3},         /* the same, in two axes */
        {2, {40001, 3}, 3},         /* the same, one of them short */
        {2, {3, 30013}, 2},         /* long rows, each aligned differently */
        {2, {150, 400}, 2},         /* rows */
        {2, {600, 101}, 2},         /* rows with ragged ends */
        {2, {1100, 48}, 2},         /* shorter rows */
        {2, {1100, 19}, 2},         /* rows too short for a vector each */
        {2, {5001, 3}, 2},          /* very short rows */
        {2, {3, 5001}, 1},          /* very short columns */
        {2, {19, 2400}, 1},         /* short columns */
        {2, {2200, 68}, 1},         /* long columns */
        {2, {33, 4400}, 1},         /* wide columns */
        {2, {333, 201}, 1},         /* columns that do not align */
        {2, {50001, 3}, 1},         /* narrow columns */
        {3, {90, 301, 4}, 3},       /* the same, over two axes */
        {3, {12, 30, 256}, 3},      /* wide columns over two axes */
        {3, {20, 30, 112}, 5},      /* a kept axis between reduced ones */
        {3, {5, 4, 3001}, 5},       /* the same with long runs */
        {3, {9001, 2, 3}, 5},       /* the same with very short runs */
        {3, {100, 70, 8}, 5},       /* the same with short runs and many outputs */
        {3, {7, 100, 92}, 2},       /* a reduced axis between kept ones */
        {3, {900, 5, 7}, 2},        /* the same, short */
        {3, {3, 4, 1500}, 3},       /* few terms in two axes */
        {5, {4, 6, 8, 12, 32}, 21}, /* every other axis */
    };
    static const char *const types[] = {"float32", "float64", NULL};
    static const setting settings[] = {USUAL, MANY_THREADS, MANY_THREADS, SMALL_TILES};
    static const contest usual[] = {ANY_BITS, RARE_PEAKS, RARE_NANS};
    random_state random = seeded(404);
    for (int64_t i = 0; i < scaled((int64_t)(COUNT_OF(kinds) * COUNT_OF(types))); i++) {
        size_t kind = (size_t)i % COUNT_OF(kinds);
        const char *type = types[(size_t)i / COUNT_OF(kinds) % COUNT_OF(types)];
        trial t = any_trial(&random, type                 ? type
                                     : one_in(&random, 3) ? "float16"
                                                          : random_whole_type(&random));
        int rank = t.input.rank = kinds[kind].rank;
        memcpy(t.input.shape, kinds[kind].shape, sizeof kinds[kind].shape);
        t.axes = kinds[kind].axes;
        t.from = IN_BACKEND_MEMORY;
        lay_out_densely(&t.input, false, 0);
        /* First the path that most calls take. */
        search_twice(&random,
                     &(trial){.input = t.input, .axes = t.axes, .seed = t.seed, .from = t.from},
                     ANY_OF(&random, usual));

        /* Then the same memory with its axes in the other logical order, where ties are hard. */
        t.axes = 0;
        for (int a = 0; a < rank; a++) {
            t.input.shape[a] = kinds[kind].shape[rank - 1 - a];
            t.axes |= (kinds[kind].axes >> (rank - 1 - a) & 1) << a;
        }
        t.run_with = ANY_OF(&random, settings);
        lay_out_densely(&t.input, true, one_in(&random, 3));
        search_twice(&random, &t,
                     one_in(&random, 2) ? RARE_PEAKS : (contest)random_below(&random, CONTESTS));
    }
}
