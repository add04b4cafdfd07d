/* pulse_design's pulses, costs and profiles. */
#include "conformance/design_trial.h"
#include "conformance/seeds.h"

#include <math.h>

static const char *const models[] = {"hard", "simultaneous"};
static const char *const kinds[] = {"b", "mxy", "mz"};

static int64_t profile_parts(const design_problem *p) {
    return strcmp(p->kind, "mz") == 0 ? 1 : 2;
}

static void expect_near(long double got, long double expected, long double tolerance) {
    if (!(fabsl(got - expected) <= tolerance)) {
        fail_msg("%.17Lg is not within %Lg of %.17Lg", got, tolerance, expected);
    }
}

/* The history's ends and the profile are those of the two pulses. */
static void check_against_definition(const design_problem *p, const designed *d) {
    expect_near(d->cost[0], defined_cost(p, p->of[OF_RF].values), 1e-12 * d->cost[0]);
    expect_near(d->cost[d->iterations], defined_cost(p, d->rf), 1e-12 * d->cost[0]);
    int64_t parts = profile_parts(p);
    for (int64_t j = 0; j < p->spins; j++) {
        long double complex f = defined_profile(p, d->rf, j);
        expect_near(d->profile[parts * j], creall(f), 1e-12);
        expect_near(parts == 2 ? d->profile[2 * j + 1] : 0, cimagl(f), 1e-12);
    }
}

void pulse_design_finds_the_slice(void **state) {
    (void)state;
    design_problem p = {257, 64, 1, 1, .model = "hard", .kind = "b", .power = 1e-4, .max_iter = 99};
    add_design_input(&p, OF_RF, "complex128", 1, 64, 1);
    double *g = add_design_input(&p, OF_G, "float64", 1, 64, 1);
    double *x = add_design_input(&p, OF_X, "float64", 1, 257, 1);
    double *wanted = add_design_input(&p, OF_TARGET, "complex128", 1, 257, 1);
    double *weight = add_design_input(&p, OF_WEIGHT, "float64", 1, 257, 1);
    for (int64_t j = 0; j < 257; j++) {
        g[j % 64] = 2 * M_PI / 64;
        x[j] = (double)j / 4 - 32;
        wanted[2 * j + 1] = fabs(x[j]) <= 3 ? M_SQRT1_2 : 0;
        weight[j] = fabs(x[j]) <= 3 || fabs(x[j]) >= 5;
    }
    designed d = run_design(&p, context_with(USUAL));
    expect_near(d.cost[0], 6.25, 1e-14);
    /* SciPy's L-BFGS-B ends there too. */
    expect_near(d.cost[d.iterations], 8.2708277977e-4, 1e-13);
    assert_string_equal(d.stop_reason, "no_progress");
    check_against_definition(&p, &d);
    free_designed(&d);
    free_design_problem(&p);
}

/* ---- The gradient ---------------------------------------------------------------------------- */

static bool stops_at_once(design_problem *p, long double gtol) {
    p->max_iter = 0;
    p->gtol = (double)gtol;
    designed d = run_design(p, context_with(USUAL));
    bool converged = strcmp(d.stop_reason, "converged") == 0;
    free_designed(&d);
    return converged;
}

/* The first iteration shows the gradient's direction, and gtol its norm. */
static void check_gradient(design_problem *p) {
    enum { MOST = 32 };
    int64_t count = doubles_in(&p->of[OF_RF]);
    double *rf = p->of[OF_RF].values;
    require(count <= MOST);
    p->max_iter = 1;
    designed d = run_design(p, context_with(USUAL));
    assert_int_equal(d.iterations, 1);
    long double slopes[MOST];
    long double norm = 0;
    long double distance = 0;
    for (int64_t i = 0; i < count; i++) {
        const double h = 0x1p-18;
        rf[i] += h;
        slopes[i] = defined_cost(p, rf);
        rf[i] -= 2 * h;
        slopes[i] = (slopes[i] - defined_cost(p, rf)) / (2 * h);
        rf[i] += h;
        norm = hypotl(norm, slopes[i]);
        distance = hypotl(distance, rf[i] - d.rf[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        expect_near((rf[i] - d.rf[i]) / distance, slopes[i] / norm, 1e-8);
    }
    assert_true(stops_at_once(p, norm * (1 + 1e-8)));
    assert_false(stops_at_once(p, norm * (1 - 1e-8)));
    free_designed(&d);
}

void pulse_design_follows_the_exact_gradient(void **state) {
    (void)state;
    random_state random = seeded(5101);
    for (int64_t i = 0; i < 12; i++) {
        design_problem p =
            random_design(&random, models[i % 2], kinds[i % 3], 7, 5, 1 + i / 6 * 2, 1 + i / 4);
        check_gradient(&p);
        free_design_problem(&p);
    }
}

/* ---- The same bits --------------------------------------------------------------------------- */

static designed run_portably(design_problem *p) {
    record settings = {0};
    axfold_context *context =
        new_context((axfold_options){.backend = "cpu",
                                     .threads = 1,
                                     .settings = put(&settings, "simd", axfold_text("portable"))});
    designed d = run_design(p, context);
    host()->plugin->destroy_context(context);
    return d;
}

/* Frees `got`, whose spin j is spin order[j] of the other. order may be NULL. */
static void expect_same(const design_problem *p, designed got, const designed *expected,
                        const int64_t *order) {
    assert_string_equal(got.stop_reason, expected->stop_reason);
    assert_int_equal(got.iterations, expected->iterations);
    assert_memory_equal(got.cost, expected->cost, (size_t)(got.iterations + 1) * sizeof(double));
    assert_memory_equal(got.rf, expected->rf, (size_t)(2 * p->coils * p->steps) * sizeof(double));
    int64_t parts = profile_parts(p);
    for (int64_t j = 0; j < p->spins; j++) {
        assert_memory_equal(got.profile + parts * j,
                            expected->profile + parts * (order ? order[j] : j),
                            (size_t)parts * sizeof(double));
    }
    free_designed(&got);
}

/* Returns where each spin came from. The caller frees that. */
static int64_t *shuffle_spins(design_problem *p, random_state *random) {
    static const int of_spins[] = {OF_X, OF_B0, OF_B1, OF_TARGET, OF_WEIGHT};
    int64_t *order = calloc((size_t)p->spins, sizeof *order);
    require(order);
    for (int64_t j = 0; j < p->spins; j++) {
        int64_t other = random_below(random, j + 1);
        order[j] = order[other];
        order[other] = j;
        for (size_t i = 0; i < COUNT_OF(of_spins); i++) {
            const design_input *in = &p->of[of_spins[i]];
            int64_t width = in->values && in->rank ? doubles_in(in) / p->spins : 0;
            for (int64_t k = 0; k < width; k++) {
                double kept = in->values[j * width + k];
                in->values[j * width + k] = in->values[other * width + k];
                in->values[other * width + k] = kept;
            }
        }
    }
    return order;
}

/* Makes some inputs scalars, leaves some out, and makes some targets real. */
static void simplify(design_problem *p, random_state *random) {
    static const int optional[] = {OF_B0, OF_B1, OF_WEIGHT, OF_TARGET};
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        design_input *in = &p->of[optional[i]];
        if ((optional[i] == OF_B1 && p->coils > 1) || one_in(random, 2)) {
            continue;
        }
        if (one_in(random, 2)) {
            *in = (design_input){in->dtype, 0, {1, 1}, in->values};
        } else if (optional[i] == OF_TARGET) {
            in->dtype = axfold_dtype_named("float64");
        } else {
            free(in->values);
            in->values = NULL;
        }
    }
}

void pulse_design_has_the_same_bits_everywhere(void **state) {
    (void)state;
    static const setting settings[] = {USUAL,       ONE_THREAD, MANY_THREADS,  ALWAYS_EXACT,
                                       SMALL_TILES, TINY_TILES, EXACT_IN_TILES};
    random_state random = seeded(5102);
    for (int64_t i = 0; i < scaled(21); i++) {
        setting how = settings[i % (int64_t)COUNT_OF(settings)];
        bool small = how == TINY_TILES || how == EXACT_IN_TILES;
        /* With one spin or step, a matrix could be read as a vector. */
        int64_t spins = 2 + random_below(&random, small ? 24 : 300);
        int64_t steps = 2 + random_below(&random, small ? 2 : 8);
        int64_t coils = one_in(&random, 2) ? 1 : 2 + random_below(&random, 2);
        design_problem p = random_design(&random, models[i % 2], kinds[i % 3], spins, steps, coils,
                                         1 + random_below(&random, 3));
        p.max_iter = small ? 1 : 3;
        simplify(&p, &random);
        designed expected = run_portably(&p);
        check_against_definition(&p, &expected);
        int64_t *order = shuffle_spins(&p, &random);
        expect_same(&p, run_design_anywhere(&p, context_with(how), &random), &expected, order);
        free(order);
        free_designed(&expected);
        free_design_problem(&p);
    }
}

void pulse_design_of_many_spins_or_little_memory(void **state) {
    (void)state;
    random_state random = seeded(5103);
    const struct {
        int64_t spins;
        setting how;
    } sizes[] = {{20011, MANY_THREADS}, {5, TIGHT_MEMORY}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        design_problem p = random_design(&random, "hard", "mxy", sizes[i].spins, 2, 1, 1);
        p.max_iter = 2;
        designed expected = run_portably(&p);
        expect_same(&p, run_design(&p, context_with(sizes[i].how)), &expected, NULL);
        free_designed(&expected);
        free_design_problem(&p);
    }
}

/* ---- The cost and the profile ---------------------------------------------------------------- */

/* Without a pulse Mz is 1, so for a target of 0 the terms are half the weights. */
void pulse_design_rounds_its_cost_once(void **state) {
    (void)state;
    random_state random = seeded(5104);
    design_problem p = random_design(&random, "hard", "mz", 4, 0, 1, 1);
    add_design_input(&p, OF_TARGET, "float64", 0, 1, 1);
    memcpy(p.of[OF_WEIGHT].values, (double[]){0x1p-52, 2, 0x1p-600, 0}, 4 * sizeof(double));
    designed d = run_design(&p, context_with(USUAL));
    assert_true(d.cost[0] == 1 + 0x1p-52);
    assert_string_equal(d.stop_reason, "converged");
    free_designed(&d);
    free_design_problem(&p);
}

/* Each runs until a line search fails, so the last pulse that was tried is not the best. */
void pulse_design_gives_the_profile_that_is_simulated(void **state) {
    (void)state;
    random_state random = {5105};
    for (int i = 0; i < 3; i++) {
        design_problem p = random_design(&random, models[i % 2], kinds[i], 19, 1, 1, 2);
        p.max_iter = INT64_MAX;
        designed d = run_design(&p, context_with(USUAL));
        assert_string_equal(d.stop_reason, "no_progress");
        record arguments = {0};
        for (int which = OF_RF; which <= OF_B1; which++) {
            design_input *in = &p.of[which];
            put(&arguments, design_input_names[which],
                axfold_array(which == OF_RF ? d.rf : in->values, in->dtype, in->rank, in->shape,
                             NULL));
        }
        axfold_value *result = must_run(operation_named("bloch_simulate"), context_with(USUAL),
                                        put(&arguments, "model", axfold_text(p.model)));
        axfold_value *copy = must_copy(context_with(USUAL), result, "cpu");
        assert_memory_equal(d.profile, axfold_member(copy, p.kind)->array.data,
                            (size_t)(profile_parts(&p) * p.spins) * sizeof(double));
        axfold_release(copy);
        axfold_release(result);
        free_designed(&d);
        free_design_problem(&p);
    }
}

/* One step of pi / 6 takes a spin to Mxy = i / 2. */
void pulse_design_takes_weights_of_any_size(void **state) {
    (void)state;
    const double weights[] = {1, 1e-30, 1e200};
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        design_problem p = {1, 1, 1, 1, .model = "hard", .kind = "mxy", .max_iter = 100};
        add_design_input(&p, OF_RF, "complex128", 1, 1, 1);
        add_design_input(&p, OF_X, "float64", 1, 1, 1);
        add_design_input(&p, OF_G, "float64", 1, 1, 1);
        add_design_input(&p, OF_TARGET, "complex128", 0, 1, 1)[1] = 0.5;
        add_design_input(&p, OF_WEIGHT, "float64", 0, 1, 1)[0] = weights[i];
        p.gtol = 1e-6 * weights[i];
        designed d = run_design(&p, context_with(USUAL));
        assert_string_equal(d.stop_reason, "converged");
        expect_near(d.rf[0], M_PI / 6, 2e-6);
        expect_near(d.rf[1], 0, 2e-6);
        free_designed(&d);
        free_design_problem(&p);
    }
}

void pulse_design_without_spins_minimises_the_power(void **state) {
    (void)state;
    random_state random = {5106};
    design_problem p = random_design(&random, "hard", "b", 0, 6, 2, 3);
    p.max_iter = 20;
    p.gtol = 1e-8;
    designed d = run_design(&p, context_with(USUAL));
    check_against_definition(&p, &d);
    assert_true(d.cost[0] > 0.01 && d.cost[d.iterations] < 1e-14);
    free_designed(&d);
    free_design_problem(&p);
}
