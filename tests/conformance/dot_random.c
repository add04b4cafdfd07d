/* Seeded random sums of products. */
#include "conformance/dot_trial.h"
#include "conformance/random_trial.h"

static const char *const usual_types[] = {"float32", "complex64", "float64", "complex128"};
static const char *const all_types[] = {"int8",    "int16",     "int32",      "int64",   "uint8",
                                        "uint16",  "uint32",    "uint64",     "float16", "float32",
                                        "float64", "complex64", "complex128", "bool"};

/* Everything but the shapes, the layouts and where the data is. */
static dot_trial random_dot(random_state *random, const char *a, const char *b) {
    dot_trial t = {.seed = random_bits(random)};
    t.a.v.dtype = axfold_dtype_named(a);
    t.b.v.dtype = axfold_dtype_named(b);
    t.a.data = (flavour)random_below(random, FLAVOURS);
    t.b.data = one_in(random, 2) ? ORDINARY : (flavour)random_below(random, FLAVOURS);
    t.norm = a == b && one_in(random, 6);
    t.conj_b = one_in(random, 2);
    t.real = one_in(random, 3);
    t.keepdims = one_in(random, 4);
    t.to = (sink)random_below(random, 3);
    t.run_with = (setting)random_below(random, SETTINGS);
    if (one_in(random, 3)) {
        bool is_complex = parts_of(t.a.v.dtype) + parts_of(t.b.v.dtype) > 2 && !t.real;
        bool whole = part_type(t.a.v.dtype).code != AXFOLD_TYPE_FLOAT &&
                     part_type(t.b.v.dtype).code != AXFOLD_TYPE_FLOAT;
        t.dtype = all_types[is_complex ? 11 + random_below(random, 2)
                            : whole    ? random_below(random, 11)
                                       : 8 + random_below(random, 3)];
    }
    return t;
}

static dot_trial any_dot(random_state *random) {
    const char *a = one_in(random, 3) ? ANY_OF(random, all_types) : ANY_OF(random, usual_types);
    return random_dot(random, a, one_in(random, 2) ? a : ANY_OF(random, all_types));
}

/* Each operand may lack leading axes, and have others broadcast. */
static void choose_shapes(random_state *random, int rank, int64_t elements, dot_trial *t) {
    trial whole = {.run_with = t->run_with};
    choose_shape(random, rank, elements, &whole);
    t->axes = whole.axes;
    for (int i = 0; i < 2; i++) {
        view *v = i ? &t->b.v : &t->a.v;
        bool broadcast = one_in(random, i ? 2 : 5);
        v->rank = broadcast && one_in(random, 3) ? (int)random_below(random, rank + 1) : rank;
        for (int d = 0; d < v->rank; d++) {
            v->shape[d] =
                broadcast && one_in(random, 3) ? 1 : whole.input.shape[rank - v->rank + d];
        }
    }
}

static void place_at_random(random_state *random, bool in_file, factor *f) {
    in_file &= f->v.dtype.code != AXFOLD_TYPE_BOOL;
    f->from = (source)(in_file ? IN_FILE + random_below(random, 3) : random_below(random, 2));
    f->column_major = one_in(random, 2);
    if (!in_file && one_in(random, 3)) {
        lay_out_at_random(&f->v, random, true);
    } else {
        lay_out_densely(&f->v, f->column_major,
                        !in_file && one_in(random, 3) ? random_below(random, 9) : 0);
    }
}

static void run_anywhere(random_state *random, unsigned files, dot_trial *t) {
    place_at_random(random, files & 1, &t->a);
    place_at_random(random, files & 2, &t->b);
    run_dot(t);
}

void dot_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(401);
    for (int64_t i = 0; i < scaled(800); i++) {
        dot_trial t = any_dot(&random);
        choose_shapes(&random,
                      i % 40 ? 1 + (int)random_below(&random, 4)
                             : (int)random_below(&random, AXFOLD_MAX_RANK + 1),
                      6000, &t);
        run_anywhere(&random, 0, &t);
    }
}

void dot_in_pieces_merges_to_the_same_bits(void **state) {
    (void)state;
    random_state random = seeded(405);
    for (int64_t i = 0; i < scaled(200); i++) {
        dot_trial t = any_dot(&random);
        t.pieces = 1 + (int)random_below(&random, 4);
        choose_shapes(&random, 1 + (int)random_below(&random, 4), 4000, &t);
        run_anywhere(&random, i % 5 ? 0 : 2, &t);
    }
}

void dot_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(402);
    for (int64_t i = 0; i < scaled(150); i++) {
        dot_trial t = any_dot(&random);
        choose_shapes(&random, 1 + (int)random_below(&random, 3), 10000, &t);
        run_anywhere(&random, 1 + (unsigned)random_below(&random, 3), &t);
    }
}

void dot_of_every_pair_of_types(void **state) {
    (void)state;
    random_state random = seeded(403);
    for (size_t i = 0; i < COUNT_OF(all_types) * COUNT_OF(all_types); i++) {
        dot_trial t = random_dot(&random, all_types[i / COUNT_OF(all_types)],
                                 all_types[i % COUNT_OF(all_types)]);
        t.norm = false;
        t.axes = 1 + (uint64_t)random_below(&random, 3);
        t.a.v = (view){.dtype = t.a.v.dtype, .rank = 2, .shape = {9, 21}};
        t.b.v = (view){.dtype = t.b.v.dtype, .rank = 2, .shape = {9, 21}};
        t.run_with = USUAL;
        run_anywhere(&random, 0, &t);
        t.run_with = ALWAYS_EXACT;
        t.a.data = t.b.data = WIDE;
        t.dtype =
            parts_of(t.a.v.dtype) + parts_of(t.b.v.dtype) > 2 && !t.real ? "complex128" : "float64";
        run_anywhere(&random, 0, &t);
        t.run_with = USUAL;
        run_anywhere(&random, 0, &t);
    }
}

/* Large enough for every kernel to use its vector loads and several blocks. */
void dot_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int64_t shape[3];
        uint64_t axes;
        unsigned broadcast; /* a bit for each such axis of b */
        bool crossed;
    } kinds[] = {
        {{1, 1, 70016}, 7, 0, false}, /* everything */
        {{1, 3, 9001}, 4, 0, false},  /* long rows, each aligned differently */
        {{1, 40, 400}, 4, 0, false},  /* rows */
        {{36, 9, 64}, 6, 1, false},   /* rows against one reference */
        {{5, 50, 64}, 6, 3, false},   /* weights along the fastest axis */
        {{5, 50, 64}, 6, 5, false},   /* and along another */
        {{1, 1, 9000}, 7, 7, false},  /* one weight */
        {{1, 3001, 3}, 4, 0, false},  /* very short rows */
        {{1, 1500, 7}, 4, 2, false},  /* the same against one vector */
        {{1, 3, 4500}, 2, 0, false},  /* very short columns */
        {{1, 300, 68}, 2, 0, false},  /* columns */
        {{1, 600, 40}, 2, 4, false},  /* columns against one reference */
        {{1, 19, 1100}, 2, 2, false}, /* a weight for each column */
        {{1, 77, 131}, 2, 0, false},  /* columns that do not align */
        {{1, 5001, 3}, 2, 4, false},  /* narrow columns, with weights */
        {{40, 10, 32}, 5, 0, false},  /* a kept axis between reduced ones */
        {{72, 10, 20}, 6, 0, true},   /* opposite orders */
        {{20, 10, 72}, 3, 0, true},   /* the same the other way round */
    };
    static const char *const types[][2] = {{"float32", "float32"},     {"complex64", "complex64"},
                                           {"complex64", "complex64"}, {"complex64", "float32"},
                                           {"float64", "float64"},     {"complex128", "complex128"},
                                           {"complex128", "float64"},  {"uint16", "float32"},
                                           {"float32", "float64"},     {"complex64", "float64"}};
    static const setting settings[] = {USUAL, MANY_THREADS, ALWAYS_EXACT, SMALL_TILES};
    random_state random = seeded(404);
    int64_t all = (int64_t)(COUNT_OF(kinds) * COUNT_OF(types));
    for (int64_t i = 0; i < scaled(all); i++) {
        /* A stride prime to their number, so that a few trials are a mixture too. */
        size_t kind = (size_t)(i * 37 % all) % COUNT_OF(kinds);
        size_t pair = (size_t)(i * 37 % all) / COUNT_OF(kinds);
        dot_trial t = random_dot(&random, types[pair][0], types[pair][1]);
        t.a.v.rank = t.b.v.rank = 3;
        for (int d = 0; d < 3; d++) {
            t.a.v.shape[d] = kinds[kind].shape[d];
            t.b.v.shape[d] = kinds[kind].broadcast >> d & 1 ? 1 : kinds[kind].shape[d];
        }
        lay_out_densely(&t.a.v, false, 0);
        lay_out_densely(&t.b.v, kinds[kind].crossed, 0);
        t.axes = kinds[kind].axes;
        t.a.from = t.b.from = IN_BACKEND_MEMORY;
        /* First the path that most calls take, then sometimes any. */
        verdict usual = run_dot(&(dot_trial){.a = {.v = t.a.v, .from = t.a.from},
                                             .b = {.v = t.b.v, .from = t.b.from},
                                             .axes = t.axes,
                                             .conj_b = t.conj_b,
                                             .real = pair == 2 || (pair == 5 && kind % 2),
                                             .seed = t.seed});
        assert_in_range(usual.recomputed, 0, 1);
        t.run_with = ANY_OF(&random, settings);
        if (one_in(&random, 3)) {
            run_dot(&t);
        }
    }
}
