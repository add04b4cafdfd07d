/* The numbers of bloch_simulate and bloch_gradient. */
#include "conformance/bloch_trial.h"
#include "conformance/seeds.h"
#include "conformance/spectrum.h"

#include <inttypes.h>
#include <math.h>

static void expect_near(const double *got, const double *expected, int64_t count,
                        double tolerance) {
    for (int64_t i = 0; i < count; i++) {
        if (!(fabs(got[i] - expected[i]) <= tolerance)) {
            fail_msg("double %" PRId64 " is %.17g, not %.17g", i, got[i], expected[i]);
        }
    }
}

/* The portable path's answer, if it is within `error` a step and spin of the model's. */
static bloch_answer checked_answer(const bloch_problem *p, double error) {
    bloch_answer answer = run_portable_bloch(p);
    bloch_answer model = model_bloch(p);
    for (int i = 0; i < BLOCH_RESULTS; i++) {
        int64_t roundings = p->steps * (i < BLOCH_GRAD_RF ? 1 : p->spins);
        expect_near(answer.of[i], model.of[i], model.length[i], error * (double)roundings);
    }
    free_bloch_answer(&model);
    return answer;
}

static void check_problem(const bloch_problem *p, double error, axfold_context *context,
                          random_state *random) {
    bloch_answer expected = checked_answer(p, error);
    expect_bloch_bits(p, &expected, run_bloch(p, context, random));
    free_bloch_answer(&expected);
}

void bloch_gives_the_reference_values(void **state) {
    (void)state;
    random_state random = {1};
    bloch_problem p = {.spins = 1, .steps = 2, .coils = 1, .dims = 1};
    double complex *rf = draw_bloch_input(&p, BLOCH_RF, "complex128", false, 0, &random);
    double complex *g = draw_bloch_input(&p, BLOCH_G, "float64", false, 0, &random);
    rf[0] = 0.5;
    rf[1] = 0.25 * _Complex_I;
    g[0] = 0.3;
    g[1] = -0.1;
    *draw_bloch_input(&p, BLOCH_X, "int64", true, 0, &random) = 1;
    *draw_bloch_input(&p, BLOCH_B0, "float64", true, 0, &random) = 0.05;
    *draw_bloch_input(&p, BLOCH_B1, "float64", true, 0, &random) = 0.9;
    bloch_answer got = run_bloch(&p, context_with(USUAL), NULL);
    expect_near(got.of[BLOCH_A], (double[]){0.962731280522, 0.169297847331}, 2, 1e-12);
    expect_near(got.of[BLOCH_B], (double[]){-0.074121945739, 0.197465585744}, 2, 1e-12);
    expect_near(got.of[BLOCH_GRAD_RF], (double[4]){0}, 4, 0);

    /* L = |b - i|^2 / 2 */
    *draw_bloch_input(&p, BLOCH_AUX_B, "complex128", true, 0, &random) =
        got.of[BLOCH_B][0] + (got.of[BLOCH_B][1] - 1) * _Complex_I;
    free_bloch_answer(&got);
    got = run_bloch(&p, context_with(USUAL), NULL);
    expect_near(got.of[BLOCH_GRAD_RF],
                (double[]){-0.353328151569, -0.020679629561, -0.337847042078, 0.110230140077}, 4,
                1e-12);
    expect_near(got.of[BLOCH_GRAD_G], (double[]){0.047400787650, -0.037060972870}, 2, 1e-12);
    free_bloch_answer(&got);

    drop_bloch_input(&p, BLOCH_B0);
    drop_bloch_input(&p, BLOCH_B1);
    rf[0] = asin(1);
    rf[1] = g[0] = g[1] = 0;
    for (int simultaneous = 0; simultaneous < 2; simultaneous++) {
        p.simultaneous = simultaneous;
        got = run_bloch(&p, context_with(USUAL), NULL);
        expect_near(got.of[BLOCH_MXY], (double[]){0, simultaneous ? -1 : 1}, 2, 1e-15);
        expect_near(got.of[BLOCH_MZ], &(double){0}, 1, 1e-15);
        free_bloch_answer(&got);
    }
    free_bloch_problem(&p);
}

static double central_difference(const bloch_problem *p, double complex *value, double complex by) {
    double complex before = *value;
    *value = before + by;
    long double above = model_bloch_cost(p);
    *value = before - by;
    long double below = model_bloch_cost(p);
    *value = before;
    return (double)(above - below) / (2 * cabs(by));
}

void bloch_gradient_agrees_with_central_differences(void **state) {
    (void)state;
    enum { STEPS = 8, COILS = 2, DIMS = 3 };
    const double step = 0x1p-17;
    random_state random = {2};
    for (int simultaneous = 0; simultaneous < 2; simultaneous++) {
        bloch_problem p = {5, STEPS, COILS, DIMS, .simultaneous = simultaneous};
        draw_bloch_inputs(&p, 1, &random);
        bloch_answer got = run_bloch(&p, context_with(USUAL), NULL);
        for (int64_t i = 0; i < got.length[BLOCH_GRAD_RF]; i++) {
            double slope = central_difference(&p, &p.of[BLOCH_RF].values[i / 2],
                                              i % 2 ? step * _Complex_I : step);
            expect_near(&got.of[BLOCH_GRAD_RF][i], &slope, 1, 1e-7 * fabs(slope));
        }
        for (int64_t i = 0; i < got.length[BLOCH_GRAD_G]; i++) {
            double slope = central_difference(&p, &p.of[BLOCH_G].values[i], step);
            expect_near(&got.of[BLOCH_GRAD_G][i], &slope, 1, 1e-7 * fabs(slope));
        }
        free_bloch_answer(&got);
        free_bloch_problem(&p);
    }
}

void bloch_of_random_problems(void **state) {
    (void)state;
    static const char *const types[] = {"float64", "float64", "float32",    "float16",
                                        "int16",   "uint64",  "complex128", "complex64"};
    static const double angles[] = {1e-9, 0.05, 1, 3};
    random_state random = seeded(540);
    /* Room for a few spins, but not for their results. */
    axfold_context *cramped =
        own_context((axfold_options){.memory = 100000, .device_memory = 80000});
    for (int64_t trial = 0; trial < scaled(96); trial++) {
        setting how = (setting)(trial % SETTINGS);
        bool tight = how == TIGHT_MEMORY;
        int64_t most_spins = tight ? 3000 : one_in(&random, 4) ? 300 : 20;
        bloch_problem p = {.spins = 1 + random_below(&random, most_spins),
                           .steps = 1 + random_below(&random, tight ? 3 : 12),
                           .coils = one_in(&random, 2) ? 1 : 2 + random_below(&random, 3),
                           .dims = 1 + random_below(&random, 3),
                           .simultaneous = one_in(&random, 2)};
        /* A single row is a vector, where nothing else shows that it is not. */
        p.steps += p.steps == 1 && p.coils > 1;
        double angle = angles[random_below(&random, COUNT_OF(angles))];
        for (int i = 0; i < BLOCH_INPUTS; i++) {
            bool is_real = i == BLOCH_X || i == BLOCH_G || i == BLOCH_B0;
            bool is_angle = i == BLOCH_RF || i == BLOCH_G || i == BLOCH_B0;
            bool optional = i > BLOCH_G;
            bool scalar = (optional || (i == BLOCH_G && p.spins > 1)) && one_in(&random, 4);
            if (!optional || !one_in(&random, 4)) {
                draw_bloch_input(&p, i, types[random_below(&random, is_real ? 6 : 8)], scalar,
                                 is_angle ? angle : 1.5, &random);
            }
        }
        check_problem(&p, 1e-14, tight ? cramped : context_with(how), &random);
        free_bloch_problem(&p);
    }
    host()->plugin->destroy_context(cramped);
}

/* Lanes on both sides of each change of method, in whole and partial groups, with more outputs than
 * one launch takes. */
void bloch_of_each_kind_of_shape(void **state) {
    (void)state;
    static const struct {
        int64_t spins, steps, coils, dims;
        double angle;
    } shapes[] = {{1100, 13, 1, 1, 1}, {512, 3, 2, 2, 0.3}, {3, 800, 1, 1, 0.5},
                  {5, 2, 40, 3, 0.2},  {9000, 1, 1, 1, 2},  {1, 5, 1, 3, 1},
                  {1, 1, 1, 2, 1},     {37, 4, 1, 2, 3e9}};
    random_state random = {3};
    for (size_t i = 0; i < 4 * COUNT_OF(shapes); i++) {
        bloch_problem p = {shapes[i / 4].spins, shapes[i / 4].steps, shapes[i / 4].coils,
                           shapes[i / 4].dims, .simultaneous = i % 2};
        draw_bloch_inputs(&p, shapes[i / 4].angle, &random);
        if (i % 4 >= 2) {
            drop_bloch_input(&p, BLOCH_B1);
        }
        bloch_answer expected = checked_answer(&p, 2e-15 * (1 + shapes[i / 4].angle));
        expect_bloch_bits(&p, &expected, run_bloch(&p, context_with(MANY_THREADS), NULL));
        expect_bloch_bits(&p, &expected, run_bloch(&p, context_with(ALWAYS_EXACT), NULL));
        free_bloch_answer(&expected);
        free_bloch_problem(&p);
    }
}

void bloch_with_one_b1_has_the_bits_of_a_map(void **state) {
    (void)state;
    random_state random = {4};
    for (int i = 0; i < 4; i++) {
        bloch_problem p = {21, 9, 1 + i / 2, 2, .simultaneous = i % 2};
        draw_bloch_inputs(&p, 2, &random);
        double complex b1 = *draw_bloch_input(&p, BLOCH_B1, "complex128", true, 1, &random);
        bloch_answer shared = run_bloch(&p, context_with(USUAL), NULL);
        double complex *map = draw_bloch_input(&p, BLOCH_B1, "complex128", false, 0, &random);
        for (int64_t k = 0; k < p.spins * p.coils; k++) {
            map[k] = b1;
        }
        expect_bloch_bits(&p, &shared, run_bloch(&p, context_with(USUAL), NULL));
        free_bloch_answer(&shared);
        free_bloch_problem(&p);
    }
}

static void copy_spin(bloch_problem *p, int64_t to, int64_t from) {
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        bloch_input *in = &p->of[i];
        for (int64_t k = 0; is_per_spin(i) && k < in->columns; k++) {
            in->values[to * in->columns + k] = in->values[from * in->columns + k];
        }
    }
}

/* A spin alone shows its terms, and MPFR adds those. Such a sum knows no order. */
static void check_sums_of_terms(const bloch_problem *p, const bloch_answer *got) {
    enum { OUTPUTS = 15 };
    const axfold_dtype real = axfold_dtype_named("float64");
    int64_t of_rf = got->length[BLOCH_GRAD_RF];
    require(of_rf + got->length[BLOCH_GRAD_G] == OUTPUTS);
    exact_sum sums[OUTPUTS];
    for (int k = 0; k < OUTPUTS; k++) {
        begin_sum(&sums[k]);
    }
    for (int64_t j = 0; j < p->spins; j++) {
        bloch_problem alone = *p;
        alone.spins = 1;
        for (int i = 0; i < BLOCH_INPUTS; i++) {
            if (is_per_spin(i)) {
                alone.of[i].rows = 1;
                alone.of[i].values += j * alone.of[i].columns;
            }
        }
        bloch_answer terms = run_portable_bloch(&alone);
        for (int k = 0; k < OUTPUTS; k++) {
            double term =
                k < of_rf ? terms.of[BLOCH_GRAD_RF][k] : terms.of[BLOCH_GRAD_G][k - of_rf];
            add_to_sum(&sums[k], real, bits_of(real, term), 1);
        }
        free_bloch_answer(&terms);
    }
    for (int k = 0; k < OUTPUTS; k++) {
        uint64_t bits = 0;
        require(end_sum(&sums[k], false, real, &bits));
        assert_int_equal(bits, k < of_rf ? get_bits(got->of[BLOCH_GRAD_RF], real, k)
                                         : get_bits(got->of[BLOCH_GRAD_G], real, k - of_rf));
    }
}

void bloch_gradient_rounds_each_sum_once(void **state) {
    (void)state;
    random_state random = {5};
    for (int i = 0; i < 4; i++) {
        bool cancelling = i >= 2;
        bloch_problem p = {151, 3, 1, 3, .simultaneous = i % 2};
        draw_bloch_inputs(&p, 1, &random);
        for (int64_t j = 0; cancelling && j < p.spins / 2; j++) {
            double scale = ldexp(1, (int)random_below(&random, 600));
            copy_spin(&p, p.spins - 1 - j, j);
            for (int aux = BLOCH_AUX_A; aux <= BLOCH_AUX_B; aux++) {
                p.of[aux].values[j] *= scale;
                p.of[aux].values[p.spins - 1 - j] *= -scale;
            }
        }
        bloch_answer got = run_bloch(&p, context_with(USUAL), NULL);
        assert_int_equal(got.recomputed > 0, cancelling);
        check_sums_of_terms(&p, &got);
        free_bloch_answer(&got);
        free_bloch_problem(&p);
    }
}

void bloch_of_special_values(void **state) {
    (void)state;
    const uint64_t canonical = 0x7ff8000000000000;
    const axfold_dtype real = axfold_dtype_named("float64");
    random_state random = {6};
    for (int i = 0; i < 2 * BLOCH_INPUTS; i++) {
        int which = i / 2;
        bloch_problem p = {11, 3, 1, 1, .simultaneous = i % 2};
        draw_bloch_inputs(&p, 1, &random);
        p.of[which].values[1] = one_in(&random, 2) ? -(double)NAN : (double)INFINITY;
        bloch_answer expected = run_portable_bloch(&p);
        for (int64_t j = 0; which < BLOCH_AUX_A && j < p.spins; j++) {
            assert_int_equal(get_bits(expected.of[BLOCH_MZ], real, j) == canonical,
                             j == 1 || !is_per_spin(which));
        }
        assert_int_equal(get_bits(expected.of[BLOCH_GRAD_G], real, 0), canonical);
        expect_bloch_bits(&p, &expected, run_bloch(&p, context_with(USUAL), NULL));
        free_bloch_answer(&expected);
        free_bloch_problem(&p);
    }
}

/* Without spins the sums are 0, and without steps or without a field nothing turns. */
void bloch_of_nothing(void **state) {
    (void)state;
    random_state random = {7};
    for (int i = 0; i < 16; i++) {
        bloch_problem p = {i & 1 ? 0 : 3, i & 2 ? 0 : 4, i & 4 ? 2 : 1, i & 4 ? 3 : 1,
                           .simultaneous = i & 8};
        draw_bloch_inputs(&p, 0, &random);
        check_problem(&p, 1e-15, context_with(USUAL), NULL);
        free_bloch_problem(&p);
    }
}
