/* spin_accumulate, bit for bit against a plain loop whose terms MPFR sums. */
#include "conformance/seeds.h"
#include "conformance/spin_trial.h"

#include <math.h>

static double *fill(spin_problem *p, int which, const char *dtype, int64_t length,
                    random_state *random, double reach) {
    double *values = add_spin_input(p, which, dtype, length);
    axfold_dtype real = part_type(p->of[which].dtype);
    for (int64_t i = 0; i < length * parts_of(p->of[which].dtype); i++) {
        double x = uniform_between(random, -reach, reach);
        values[i] = real.code == AXFOLD_TYPE_FLOAT  ? value_of(real, bits_of(real, x))
                    : real.code == AXFOLD_TYPE_INT  ? round(x)
                    : real.code == AXFOLD_TYPE_UINT ? round(fabs(x))
                                                    : x > 0;
    }
    return values;
}

/* The two lowest bits of kind make af and z complex. */
static spin_problem ordinary_problem(random_state *random, int64_t spins, int64_t steps, int kind,
                                     double reach) {
    spin_problem p = {0};
    fill(&p, SPIN_X, "float64", spins, random, reach);
    fill(&p, SPIN_AF, kind & 1 ? "complex128" : "float64", spins, random, 1);
    fill(&p, SPIN_G, "float64", steps, random, 2);
    fill(&p, SPIN_Z, kind & 2 ? "complex128" : "float64", steps, random, 8);
    return p;
}

/* Frees the problem. */
static int64_t check_once(spin_problem *p, setting how, random_state *random, bool anywhere) {
    uint64_t *expected = expected_spin_sums(p);
    int64_t recomputed = check_spin_problem(p, expected, how, random, anywhere);
    free(expected);
    free_spin_problem(p);
    return recomputed;
}

void spin_accumulate_of_random_types_and_places(void **state) {
    (void)state;
    static const char *const types[] = {"float64", "float32", "float16",   "int8",
                                        "int32",   "int64",   "uint16",    "uint64",
                                        "bool",    "float64", "complex64", "complex128"};
    random_state random = seeded(510);
    for (int64_t trial = 0; trial < scaled(160); trial++) {
        setting how = (setting)(trial % SETTINGS);
        bool cramped = how >= TINY_TILES;
        int64_t spins = one_in(&random, 6) ? random_below(&random, 3)
                                           : random_below(&random, cramped ? 70 : 1500);
        int64_t steps = random_below(&random, cramped ? 6 : 12);
        spin_problem p = {0};
        for (int i = 0; i < SPIN_INPUTS; i++) {
            bool factor = i == SPIN_AF || i == SPIN_Z;
            const char *type = factor && one_in(&random, 3) ? types[10 + random_below(&random, 2)]
                                                            : types[random_below(&random, 10)];
            int64_t length = factor && one_in(&random, 3) ? 1 : i < SPIN_G ? spins : steps;
            if (i != SPIN_Z || !one_in(&random, 4)) {
                fill(&p, i, type, length, &random, 5);
            }
        }
        check_once(&p, how, &random, true);
    }
}

/* Either side of a vector, a group, a block, a launch's spins and its steps, and the 32 outputs
 * that a warp keeps; with angles that need no reduction, the usual one, and the far one. */
void spin_accumulate_of_each_kind_of_shape(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{1, 70},    {7, 33},   {17, 32},   {129, 16}, {513, 31},
                                        {1024, 17}, {1025, 5}, {2300, 40}, {9000, 3}, {70000, 2}};
    static const double reaches[] = {0.7, 9, 3e9};
    random_state random = seeded(511);
    for (int i = 0; i < (int)COUNT_OF(shapes); i++) {
        for (int kind = 0; kind<4; kind += shapes[i][0]> 2000 ? 3 : 1) {
            spin_problem p = ordinary_problem(&random, shapes[i][0], shapes[i][1], kind,
                                              reaches[(i + kind) % 3]);
            uint64_t *expected = expected_spin_sums(&p);
            check_spin_problem(&p, expected, kind % 2 ? ONE_THREAD : MANY_THREADS, &random, false);
            check_spin_problem(&p, expected, ALWAYS_EXACT, &random, false);
            free(expected);
            free_spin_problem(&p);
        }
    }
}

/* Angles close to pi + 0.2, and a z that makes up for their sines, so that no term underflows. */
void spin_accumulate_of_many_steps(void **state) {
    (void)state;
    random_state random = seeded(512);
    for (int kind = 0; kind < 4; kind++) {
        const int64_t steps = kind ? 2100 : 4500;
        spin_problem p = ordinary_problem(&random, 5, steps, kind, 1e-4);
        for (int j = 0; j < 5; j++) {
            p.of[SPIN_X].values[j] += 1;
        }
        for (int64_t t = 0; t < steps; t++) {
            p.of[SPIN_G].values[t] = uniform_between(&random, 6.68, 6.69);
        }
        double *z = add_spin_input(&p, SPIN_Z, kind & 2 ? "complex128" : "float64", 1);
        z[0] = kind & 2 ? 3 : 5;
        z[1] = 4;
        uint64_t *expected = expected_spin_sums(&p);
        assert_true(isnormal(value_of(p.of[SPIN_X].dtype, expected[0])));
        check_spin_problem(&p, expected, USUAL, &random, false);
        check_spin_problem(&p, expected, ALWAYS_EXACT, &random, false);
        free(expected);
        free_spin_problem(&p);
    }
}

/* The last step has an angle too small to change the cosine, so its terms are af itself. */
void spin_accumulate_of_hard_terms(void **state) {
    (void)state;
    static const int64_t counts[] = {2, 3, 40, 300, 1100, 2500};
    const axfold_dtype real = axfold_dtype_named("float64");
    random_state random = seeded(513);
    for (int64_t trial = 0; trial < scaled((int64_t)FLAVOURS * 18); trial++) {
        int64_t spins = counts[trial / FLAVOURS % (int64_t)COUNT_OF(counts)];
        int64_t parts = 1 + one_in(&random, 3);
        spin_problem p = {0};
        double *x = add_spin_input(&p, SPIN_X, "float64", spins);
        double *af = add_spin_input(&p, SPIN_AF, parts == 2 ? "complex128" : "float64", spins);
        uint64_t terms[2500];
        for (int64_t k = 0; k < parts; k++) {
            make_terms(&random, (flavour)(trial % FLAVOURS), real, spins, terms);
            for (int64_t j = 0; j < spins; j++) {
                x[j] = 1;
                af[j * parts + k] = value_of(real, terms[j]);
            }
        }
        double *g = add_spin_input(&p, SPIN_G, "float64", 3);
        g[0] = 1;
        g[1] = g[2] = 0x1p-40;
        check_once(&p, one_in(&random, 4) ? SMALL_TILES : USUAL, &random, false);
    }
}

void spin_accumulate_of_special_values(void **state) {
    (void)state;
    static const double specials[] = {NAN, INFINITY, -INFINITY, 1e300, -0.0, 0x1p-1074, 0x1p31};
    random_state random = seeded(514);
    for (int trial = 0; trial < 4 * SPIN_INPUTS * (int)COUNT_OF(specials); trial++) {
        spin_problem p = ordinary_problem(&random, 37, 4, trial % 4, trial % 3 ? 4 : 0.5);
        spin_input *in = &p.of[trial / 4 % SPIN_INPUTS];
        in->values[random_below(&random, in->length)] = specials[trial / 4 / SPIN_INPUTS];
        bool is_nan = trial < 4 * SPIN_INPUTS;
        int64_t recomputed = check_once(&p, USUAL, &random, false);
        assert_true(!is_nan || recomputed == 0);
    }
}

/* Terms that are an odd power of x cancel, over a range that no enclosure holds. */
void spin_accumulate_of_symmetric_spins(void **state) {
    (void)state;
    enum { SPINS = 1200, STEPS = 40 };
    static const setting settings[] = {USUAL, MANY_THREADS, SMALL_TILES};
    random_state random = seeded(515);
    spin_problem p = ordinary_problem(&random, SPINS, STEPS, 0, 1);
    for (int j = 0; j < SPINS / 2; j++) {
        p.of[SPIN_X].values[SPINS - 1 - j] = -p.of[SPIN_X].values[j];
        p.of[SPIN_AF].values[SPINS - 1 - j] = p.of[SPIN_AF].values[j];
    }
    uint64_t *expected = expected_spin_sums(&p);
    for (int t = 0; t < STEPS; t++) {
        assert_int_equal(expected[t] == 0, t % 2 == 0);
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        assert_in_range(check_spin_problem(&p, expected, settings[i], &random, true), 1, STEPS / 2);
    }
    free(expected);
    free_spin_problem(&p);
}

/* The terms shrink through the subnormals to zero, each spin's at its own pace. */
void spin_accumulate_underflows_on_the_fast_path(void **state) {
    (void)state;
    enum { SPINS = 300, STEPS = 512 };
    random_state random = seeded(516);
    spin_problem p = {0};
    fill(&p, SPIN_X, "float64", SPINS, &random, 8);
    fill(&p, SPIN_AF, "float64", SPINS, &random, 1);
    double *g = add_spin_input(&p, SPIN_G, "float64", STEPS);
    for (int t = 0; t < STEPS; t++) {
        g[t] = 2 * M_PI / STEPS;
    }
    uint64_t *expected = expected_spin_sums(&p);
    int subnormal = 0;
    for (int t = 0; t < STEPS; t++) {
        subnormal += fpclassify(value_of(p.of[SPIN_X].dtype, expected[t])) == FP_SUBNORMAL;
    }
    assert_true(subnormal > 5 && expected[200] == 0);
    assert_in_range(check_spin_problem(&p, expected, USUAL, &random, false), 0, 2);
    free(expected);
    free_spin_problem(&p);
}

void spin_accumulate_of_shuffled_spins(void **state) {
    (void)state;
    enum { SPINS = 150000, STEPS = 12 };
    random_state random = seeded(517);
    spin_problem p = ordinary_problem(&random, SPINS, STEPS, 0, 8);
    double before[STEPS];
    double after[STEPS];
    assert_int_equal(run_spin_problem(&p, context_with(USUAL), before), 0);
    for (int j = 1; j < SPINS; j++) {
        int64_t other = random_below(&random, j + 1);
        for (int i = SPIN_X; i <= SPIN_AF; i++) {
            double moved = p.of[i].values[j];
            p.of[i].values[j] = p.of[i].values[other];
            p.of[i].values[other] = moved;
        }
    }
    run_spin_problem(&p, context_with(MANY_THREADS), after);
    assert_memory_equal(before, after, sizeof before);
    free_spin_problem(&p);
}

/* More spins than any backend loads or launches at once. All but a few cancel in pairs. */
void spin_accumulate_of_more_spins_than_a_tile(void **state) {
    (void)state;
    const int64_t few = 1001;
    const int64_t half = 550000;
    random_state random = seeded(518);
    spin_problem p = ordinary_problem(&random, few + 2 * half, 2, 0, 8);
    for (int64_t j = few; j < few + half; j++) {
        p.of[SPIN_X].values[j + half] = p.of[SPIN_X].values[j];
        p.of[SPIN_AF].values[j + half] = -p.of[SPIN_AF].values[j];
    }
    spin_problem rest = p;
    rest.of[SPIN_X].length = rest.of[SPIN_AF].length = few;
    uint64_t *expected = expected_spin_sums(&rest);
    check_spin_problem(&p, expected, USUAL, &random, false);
    check_spin_problem(&p, expected, ALWAYS_EXACT, &random, false);
    free(expected);
    free_spin_problem(&p);
}

/* Within the help's bound, and as much again for libm's own roundings. */
void spin_accumulate_is_close_to_libm(void **state) {
    (void)state;
    enum { SPINS = 500, STEPS = 60 };
    random_state random = seeded(519);
    spin_problem p = ordinary_problem(&random, SPINS, STEPS, 0, 20);
    double d[STEPS];
    run_spin_problem(&p, context_with(USUAL), d);
    long double sums[STEPS] = {0};
    double sizes[STEPS] = {0};
    for (int j = 0; j < SPINS; j++) {
        double f = p.of[SPIN_AF].values[j];
        double r = 1;
        for (int t = STEPS - 1; t >= 0; t--) {
            double h = p.of[SPIN_X].values[j] * p.of[SPIN_G].values[t] / 2;
            f *= cos(h);
            r *= p.of[SPIN_Z].values[t];
            sums[t] += f * r;
            sizes[t] += fabs(f * r);
            r *= sin(h);
        }
    }
    for (int t = 0; t < STEPS; t++) {
        assert_true(fabs(d[t] - (double)sums[t]) <= 24 * (STEPS - t) * 0x1p-53 * sizes[t]);
    }
    free_spin_problem(&p);
}
