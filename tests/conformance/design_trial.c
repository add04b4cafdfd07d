#include "conformance/design_trial.h"

#include "conformance/spin_trial.h"

#include <math.h>

const char *const design_input_names[] = {"rf", "x", "g", "b0", "b1", "target", "weight"};

int64_t doubles_in(const design_input *input) {
    return input->shape[0] * input->shape[1] * parts_of(input->dtype);
}

double *add_design_input(design_problem *p, int which, const char *dtype, int rank, int64_t rows,
                         int64_t columns) {
    design_input *in = &p->of[which];
    free(in->values);
    *in = (design_input){
        axfold_dtype_named(dtype), rank, {rank > 0 ? rows : 1, rank > 1 ? columns : 1}, NULL};
    in->values = calloc((size_t)doubles_in(in) + 1, sizeof *in->values);
    require(in->values);
    return in->values;
}

design_problem random_design(random_state *random, const char *model, const char *kind,
                             int64_t spins, int64_t steps, int64_t coils, int64_t dims) {
    design_problem p = {spins,          steps,        coils,         dims,
                        .model = model, .kind = kind, .power = 0.03, .max_iter = 3};
    add_design_input(&p, OF_RF, "complex128", coils > 1 ? 2 : 1, coils > 1 ? coils : steps, steps);
    add_design_input(&p, OF_X, "float64", dims > 1 ? 2 : 1, spins, dims);
    add_design_input(&p, OF_G, "float64", dims > 1 ? 2 : 1, steps, dims);
    add_design_input(&p, OF_B0, "float64", 1, spins, 1);
    add_design_input(&p, OF_B1, "complex128", coils > 1 ? 2 : 1, spins, coils);
    add_design_input(&p, OF_TARGET, strcmp(kind, "mz") ? "complex128" : "float64", 1, spins, 1);
    add_design_input(&p, OF_WEIGHT, "float64", 1, spins, 1);
    for (int which = 0; which < DESIGN_INPUTS; which++) {
        for (int64_t i = 0; i < doubles_in(&p.of[which]); i++) {
            p.of[which].values[i] =
                (double)(float)uniform_between(random, which == OF_WEIGHT ? 0 : -1, 1);
        }
    }
    return p;
}

void free_design_problem(design_problem *p) {
    for (int i = 0; i < DESIGN_INPUTS; i++) {
        free(p->of[i].values);
    }
    *p = (design_problem){0};
}

/* ---- The definition -------------------------------------------------------------------------- */

typedef long double real;
typedef long double complex number;

static number element(const design_problem *p, int which, int64_t i) {
    const design_input *in = &p->of[which];
    if (!in->values) {
        return which != OF_B0;
    }
    const double *at = in->values + (in->rank ? i * parts_of(in->dtype) : 0);
    return at[0] + (parts_of(in->dtype) == 2 ? at[1] : 0.0) * I;
}

static real squared(number z) {
    return creall(z * conjl(z));
}

number defined_profile(const design_problem *p, const double *rf, int64_t spin) {
    bool hard = strcmp(p->model, "hard") == 0;
    number a = 1;
    number b = 0;
    for (int64_t t = 0; t < p->steps; t++) {
        number w = 0;
        real theta = creall(element(p, OF_B0, spin));
        for (int64_t c = 0; c < p->coils; c++) {
            const double *at = rf + 2 * (c * p->steps + t);
            w += element(p, OF_B1, spin * p->coils + c) * (at[0] + at[1] * I);
        }
        for (int64_t k = 0; k < p->dims; k++) {
            theta +=
                creall(element(p, OF_X, spin * p->dims + k) * element(p, OF_G, t * p->dims + k));
        }
        real phi = sqrtl(squared(w) + (hard ? 0 : theta * theta));
        real c = cosl(phi / 2);
        real s = phi > 0 ? sinl(phi / 2) / phi : 0.5L;
        number turn = cexpl(I * theta / 2);
        number alpha = hard ? c * turn : c - I * theta * s;
        number beta = hard ? I * w * s * conjl(turn) : -I * w * s;
        number next = alpha * a - conjl(beta) * b;
        b = beta * a + conjl(alpha) * b;
        a = next;
    }
    return strcmp(p->kind, "b") == 0     ? b
           : strcmp(p->kind, "mxy") == 0 ? 2 * conjl(a) * b
                                         : squared(a) - squared(b);
}

real defined_cost(const design_problem *p, const double *rf) {
    real cost = 0;
    for (int64_t j = 0; j < p->spins; j++) {
        number miss = defined_profile(p, rf, j) - element(p, OF_TARGET, j);
        cost += creall(element(p, OF_WEIGHT, j)) * squared(miss) / 2;
    }
    for (int64_t i = 0; i < 2 * p->coils * p->steps; i++) {
        cost += (real)p->power * rf[i] * rf[i] / 2;
    }
    return cost;
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static axfold_call with_parameters(const design_problem *p, record *arguments) {
    put(arguments, "model", axfold_text(p->model));
    put(arguments, "kind", axfold_text(p->kind));
    put(arguments, "power", axfold_real(p->power));
    put(arguments, "gtol", axfold_real(p->gtol));
    return (axfold_call){.arguments = put(arguments, "max_iter", axfold_integer(p->max_iter))};
}

axfold_call design_call(design_problem *p, record *arguments) {
    *arguments = (record){0};
    for (int i = 0; i < DESIGN_INPUTS; i++) {
        design_input *in = &p->of[i];
        if (in->values) {
            put(arguments, design_input_names[i],
                axfold_array(in->values, in->dtype, in->rank, in->shape, NULL));
        }
    }
    return with_parameters(p, arguments);
}

static const axfold_tensor *result_named(const designed *d, const char *name, const char *dtype,
                                         int rank) {
    const axfold_tensor *array = &axfold_member(d->copy, name)->array;
    assert_string_equal(axfold_dtype_name(array->dtype), dtype);
    assert_int_equal(array->ndim, rank);
    return array;
}

static designed run_call(const design_problem *p, axfold_context *context, axfold_call call) {
    axfold_value *result = must_run(operation_named("pulse_design"), context, call.arguments);
    designed d = {.copy = must_copy(context_with(USUAL), result, "cpu")};
    axfold_release(result);
    d.stop_reason = axfold_member_text(d.copy, "stop_reason");
    const axfold_tensor *cost = result_named(&d, "cost", "float64", 1);
    d.cost = cost->data;
    d.iterations = cost->shape[0] - 1;
    assert_in_range(d.iterations, 0, p->max_iter);
    for (int64_t i = 0; i < d.iterations; i++) {
        assert_true(d.cost[i + 1] < d.cost[i]);
    }
    const axfold_tensor *profile =
        result_named(&d, "profile", strcmp(p->kind, "mz") ? "complex128" : "float64", 1);
    assert_int_equal(profile->shape[0], p->spins);
    d.profile = profile->data;

    int last = p->coils > 1;
    const axfold_tensor *rf = result_named(&d, "rf", "complex128", last + 1);
    assert_true(rf->shape[last] == p->steps && (!last || rf->shape[0] == p->coils));
    d.rf = calloc((size_t)(2 * p->coils * p->steps + 1), sizeof *d.rf);
    require(d.rf);
    for (int64_t i = 0; i < p->coils * p->steps; i++) {
        int64_t at = i / p->steps * rf->strides[0] + i % p->steps * rf->strides[last];
        memcpy(d.rf + 2 * i, (const double *)rf->data + 2 * at, 2 * sizeof *d.rf);
    }
    return d;
}

designed run_design(design_problem *p, axfold_context *context) {
    record arguments;
    return run_call(p, context, design_call(p, &arguments));
}

static void place_input(const design_problem *p, int which, random_state *random, placed *to) {
    const design_input *in = &p->of[which];
    int64_t parts = parts_of(in->dtype);
    to->v = (view){.dtype = in->dtype, .rank = in->rank, .shape = {in->shape[0], in->shape[1]}};
    if (one_in(random, 2)) {
        to->v.dtype = axfold_dtype_named(parts == 2 ? "complex64" : "float32");
    }
    if (in->rank == 1 && one_in(random, 2)) {
        to->v.rank = 2;
        to->v.shape[1] = in->shape[0];
        to->v.shape[random_below(random, 2)] = 1;
    }
    source from = (source)random_below(random, IN_FLAT_FILE + 1);
    bool column_major = one_in(random, 2);
    if (from < IN_FILE) {
        lay_out_at_random(&to->v, random, false);
    } else {
        lay_out_densely(&to->v, column_major, 0);
    }
    to->buffer = poisoned_buffer(&to->v);
    axfold_dtype part = part_type(to->v.dtype);
    offsets all = offsets_along(&to->v, UINT64_MAX);
    for (int64_t i = 0; i < all.count * parts; i++) {
        set_bits(to->buffer, part, to->v.start + all.at[i / parts] + i % parts,
                 bits_of(part, in->values[i]));
    }
    free(all.at);
    static const char *const files[] = {"rf.h5", "x.h5", "g.h5", "b0.h5", "b1.h5", "d.h5", "w.h5"};
    place_operand(to, context_with(USUAL), random, from, column_major, files[which]);
}

designed run_design_anywhere(design_problem *p, axfold_context *context, random_state *random) {
    placed inputs[DESIGN_INPUTS] = {0};
    record arguments = {0};
    for (int i = 0; i < DESIGN_INPUTS; i++) {
        if (p->of[i].values) {
            place_input(p, i, random, &inputs[i]);
            put(&arguments, design_input_names[i], inputs[i].value);
        }
    }
    designed d = run_call(p, context, with_parameters(p, &arguments));
    for (int i = 0; i < DESIGN_INPUTS; i++) {
        free_placed(&inputs[i]);
    }
    return d;
}

void free_designed(designed *d) {
    free(d->rf);
    axfold_release(d->copy);
}
