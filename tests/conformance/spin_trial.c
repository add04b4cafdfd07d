#include "conformance/spin_trial.h"

#include "backends/common/sincos.h"

#include <inttypes.h>

static const char *const names[] = {"x", "af", "g", "z"};

double *add_spin_input(spin_problem *p, int which, const char *dtype, int64_t length) {
    spin_input *in = &p->of[which];
    free(in->values);
    in->dtype = axfold_dtype_named(dtype);
    in->length = length;
    in->values = calloc((size_t)(2 * length + 1), sizeof *in->values);
    require(in->values);
    return in->values;
}

void free_spin_problem(spin_problem *p) {
    for (int i = 0; i < SPIN_INPUTS; i++) {
        free(p->of[i].values);
    }
    *p = (spin_problem){0};
}

double uniform_between(random_state *random, double low, double high) {
    return low + (high - low) * ((double)(random_bits(random) >> 11) * 0x1p-53);
}

static bool is_complex(const spin_input *in) {
    return in->values && parts_of(in->dtype) == 2;
}

static int64_t result_parts(const spin_problem *p) {
    return is_complex(&p->of[SPIN_AF]) || is_complex(&p->of[SPIN_Z]) ? 2 : 1;
}

/* ---- The definition, as the operation's help states it --------------------------------------- */

typedef struct number {
    double re;
    double im;
    bool is_complex;
} number;

static number element(const spin_input *in, int64_t i) {
    if (!in->values) {
        return (number){1, 0, false};
    }
    const double *at = in->values + (in->length == 1 ? 0 : i * parts_of(in->dtype));
    return (number){at[0], is_complex(in) ? at[1] : 0, is_complex(in)};
}

static number scale(number a, double b) {
    return (number){a.re * b, a.im * b, a.is_complex};
}

static number times(number a, number b) {
    if (a.is_complex && b.is_complex) {
        return (number){fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re), true};
    }
    return a.is_complex ? scale(a, b.re) : scale(b, a.re);
}

uint64_t *expected_spin_sums(const spin_problem *p) {
    const axfold_dtype real = axfold_dtype_named("float64");
    int64_t spins = p->of[SPIN_X].length;
    int64_t steps = p->of[SPIN_G].length;
    int64_t parts = result_parts(p);
    uint64_t *expected = calloc((size_t)(steps * parts + 1), sizeof *expected);
    number *f = calloc((size_t)(2 * spins + 1), sizeof *f);
    require(expected && f);
    number *r = f + spins;
    for (int64_t j = 0; j < spins; j++) {
        f[j] = element(&p->of[SPIN_AF], j);
        r[j] = (number){1, 0, is_complex(&p->of[SPIN_Z])};
    }
    for (int64_t t = steps - 1; t >= 0; t--) {
        exact_sum sums[2];
        begin_sum(&sums[0]);
        begin_sum(&sums[1]);
        for (int64_t j = 0; j < spins; j++) {
            double sine;
            double cosine;
            axf_sincos(p->of[SPIN_X].values[j] * (p->of[SPIN_G].values[t] / 2), &sine, &cosine);
            f[j] = scale(f[j], cosine);
            r[j] = times(r[j], element(&p->of[SPIN_Z], t));
            number term = times(f[j], r[j]);
            for (int64_t k = 0; k < parts; k++) {
                add_to_sum(&sums[k], real, axf_double_bits(k ? term.im : term.re), 1);
            }
            r[j] = scale(r[j], sine);
        }
        uint64_t bits[2];
        require(end_sum(&sums[0], false, real, &bits[0]));
        require(end_sum(&sums[1], false, real, &bits[1]));
        memcpy(expected + t * parts, bits, (size_t)parts * sizeof *bits);
    }
    free(f);
    return expected;
}

/* ---- Calls ----------------------------------------------------------------------------------- */

void prepare_spin_call(spin_problem *p, spin_call *c) {
    *c = (spin_call){0};
    for (int i = 0; i < SPIN_INPUTS; i++) {
        spin_input *in = &p->of[i];
        int rank = in->length != 1 || i == SPIN_X || i == SPIN_G;
        if (in->values) {
            c->call.arguments = put(&c->arguments, names[i],
                                    axfold_array(in->values, in->dtype, rank, &in->length, NULL));
        }
    }
}

int64_t run_spin_problem(spin_problem *p, axfold_context *context, double *d) {
    spin_call c;
    prepare_spin_call(p, &c);
    axfold_value *result = must_run(operation_named("spin_accumulate"), context, c.call.arguments);
    axfold_value *copy = must_copy(context, result, "cpu");
    memcpy(d, copy->array.data, (size_t)(p->of[SPIN_G].length * result_parts(p)) * sizeof *d);
    int64_t recomputed = axfold_member_integer(result->meta, "recomputed");
    axfold_release(copy);
    axfold_release(result);
    return recomputed;
}

static void place_input(const spin_problem *p, int which, random_state *random, bool anywhere,
                        placed *to) {
    const spin_input *in = &p->of[which];
    bool may_be_scalar = in->length == 1 && (which == SPIN_AF || which == SPIN_Z);
    to->v = (view){.dtype = in->dtype, .rank = 1, .shape = {in->length}};
    if (may_be_scalar && (!anywhere || one_in(random, 2))) {
        to->v.rank = 0;
    } else if (may_be_scalar || (anywhere && one_in(random, 2))) {
        to->v.rank = 2;
        to->v.shape[1] = in->length;
        to->v.shape[random_below(random, 2)] = 1;
    }
    source from = anywhere ? (source)random_below(random, IN_FLAT_FILE + 1) : IN_HOST_MEMORY;
    bool column_major = one_in(random, 2);
    if (anywhere && from < IN_FILE) {
        lay_out_at_random(&to->v, random, false);
    } else {
        lay_out_densely(&to->v, column_major, 0);
    }
    to->buffer = poisoned_buffer(&to->v);
    axfold_dtype real = part_type(in->dtype);
    int64_t parts = parts_of(in->dtype);
    offsets all = offsets_along(&to->v, UINT64_MAX);
    for (int64_t i = 0; i < all.count * parts; i++) {
        double value = in->values[i];
        set_bits(to->buffer, real, to->v.start + all.at[i / parts] + i % parts,
                 real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, value) : (uint64_t)(int64_t)value);
    }
    free(all.at);
    static const char *const files[] = {"x.h5", "af.h5", "g.h5", "z.h5"};
    place_operand(to, context_with(USUAL), random, from, column_major, files[which]);
}

int64_t check_spin_problem(const spin_problem *p, const uint64_t *expected, setting how,
                           random_state *random, bool anywhere) {
    placed inputs[SPIN_INPUTS] = {0};
    record arguments = {0};
    for (int i = 0; i < SPIN_INPUTS; i++) {
        if (p->of[i].values) {
            place_input(p, i, random, anywhere, &inputs[i]);
            put(&arguments, names[i], inputs[i].value);
        }
    }
    placed d = {.v = {.dtype = axfold_dtype_named(result_parts(p) == 2 ? "complex128" : "float64"),
                      .rank = 1,
                      .shape = {p->of[SPIN_G].length}}};
    sink to = anywhere ? (sink)random_below(random, TO_BACKEND_BUFFER + 1) : TO_HANDLE;
    axfold_call call = {.arguments = &arguments.value,
                        .destination = place_result(&d, context_with(USUAL), random, to)};
    const axfold_operation *operation = operation_named("spin_accumulate");
    axfold_value *result = NULL;
    assert_succeeds(try_call(operation->run, operation, context_with(how), call, &result));
    const char *fault = fault_of_result(&d, context_with(USUAL), result, expected);
    if (fault) {
        fail_msg("%" PRId64 " spins, %" PRId64 " steps, setting %d: %s", p->of[SPIN_X].length,
                 p->of[SPIN_G].length, how, fault);
    }
    int64_t recomputed = axfold_member_integer(result->meta, "recomputed");
    axfold_release(result);
    free_placed(&d);
    for (int i = 0; i < SPIN_INPUTS; i++) {
        free_placed(&inputs[i]);
    }
    return recomputed;
}
