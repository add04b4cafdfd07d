#include "conformance/bloch_trial.h"

#include <inttypes.h>
#include <math.h>

static const char *const inputs[] = {"rf", "x", "g", "b0", "b1", "aux_a", "aux_b"};
static const char *const results[] = {"a", "b", "mxy", "mz", "grad_rf", "grad_g"};

bool is_per_spin(int which) {
    return which != BLOCH_RF && which != BLOCH_G;
}

static double draw(axfold_dtype real, double size, random_state *random) {
    double x = size * (double)(int64_t)random_bits(random) * 0x1p-63;
    if (real.code == AXFOLD_TYPE_FLOAT) {
        return value_of(real, bits_of(real, x));
    }
    return round(real.code == AXFOLD_TYPE_INT ? x : fabs(x));
}

double complex *draw_bloch_input(bloch_problem *p, int which, const char *dtype, bool scalar,
                                 double size, random_state *random) {
    const int64_t shapes[BLOCH_INPUTS][2] = {
        {p->coils, p->steps}, {p->spins, p->dims}, {p->steps, p->dims}, {p->spins, 1},
        {p->spins, p->coils}, {p->spins, 1},       {p->spins, 1}};
    bloch_input *in = &p->of[which];
    free(in->values);
    *in = (bloch_input){axfold_dtype_named(dtype), scalar, scalar ? 1 : shapes[which][0],
                        scalar ? 1 : shapes[which][1], NULL};
    in->values = calloc((size_t)(in->rows * in->columns + 1), sizeof *in->values);
    require(in->values);
    for (int64_t i = 0; i < in->rows * in->columns; i++) {
        for (int64_t part = 0; part < parts_of(in->dtype); part++) {
            ((double *)&in->values[i])[part] = draw(part_type(in->dtype), size, random);
        }
    }
    return in->values;
}

void draw_bloch_inputs(bloch_problem *p, double angle, random_state *random) {
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        bool is_real = i == BLOCH_X || i == BLOCH_G || i == BLOCH_B0;
        bool is_angle = i == BLOCH_RF || i == BLOCH_G || i == BLOCH_B0;
        draw_bloch_input(p, i, is_real ? "float64" : "complex128", false, is_angle ? angle : 1,
                         random);
    }
}

void drop_bloch_input(bloch_problem *p, int which) {
    free(p->of[which].values);
    p->of[which] = (bloch_input){0};
}

void free_bloch_problem(bloch_problem *p) {
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        drop_bloch_input(p, i);
    }
}

void free_bloch_answer(bloch_answer *answer) {
    for (int i = 0; i < BLOCH_RESULTS; i++) {
        free(answer->of[i]);
    }
}

static view shape_of(const bloch_problem *p, int which, random_state *random) {
    const bloch_input *in = &p->of[which];
    view v = {.dtype = in->dtype, .rank = 2, .shape = {in->rows, in->columns}};
    int64_t count = in->rows * in->columns;
    if (in->scalar) {
        v.rank = random && one_in(random, 2) ? 2 : 0;
    } else if (which == BLOCH_RF ? in->rows == 1 : in->columns == 1) {
        v.rank = random && count != 1 && one_in(random, 2) ? 2 : 1;
        v.shape[0] = v.shape[1] = count;
        v.shape[v.rank == 2 ? random_below(random, 2) : 1] = 1;
    }
    return v;
}

static void place_input(const bloch_problem *p, int which, random_state *random, placed *to) {
    const bloch_input *in = &p->of[which];
    to->v = shape_of(p, which, random);
    source from = random ? (source)random_below(random, IN_FLAT_FILE + 1) : IN_HOST_MEMORY;
    bool column_major = random && one_in(random, 2);
    if (random && from < IN_FILE) {
        lay_out_at_random(&to->v, random, false);
    } else {
        lay_out_densely(&to->v, column_major, 0);
    }
    to->buffer = poisoned_buffer(&to->v);
    axfold_dtype real = part_type(in->dtype);
    offsets all = offsets_along(&to->v, UINT64_MAX);
    for (int64_t i = 0; i < all.count; i++) {
        for (int64_t part = 0; part < parts_of(in->dtype); part++) {
            double x = part ? cimag(in->values[i]) : creal(in->values[i]);
            set_bits(to->buffer, real, to->v.start + all.at[i] + part,
                     real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, x) : (uint64_t)(int64_t)x);
        }
    }
    free(all.at);
    static const char *const files[] = {"rf.h5", "x.h5", "g.h5", "b0.h5", "b1.h5", "a.h5", "b.h5"};
    place_operand(to, context_with(USUAL), random, from, column_major, files[which]);
}

static void take_result(const bloch_problem *p, const axfold_value *all, int which,
                        bloch_answer *answer) {
    axfold_value *copy = must_copy(context_with(USUAL), axfold_member(all, results[which]), "cpu");
    const axfold_tensor *array = &copy->array;
    int64_t rows = which < BLOCH_GRAD_RF ? p->spins : p->steps;
    int64_t columns = which == BLOCH_GRAD_G ? p->dims : 1;
    bool is_matrix = columns > 1;
    if (which == BLOCH_GRAD_RF && p->coils > 1) {
        rows = p->coils;
        columns = p->steps;
        is_matrix = true;
    }
    int64_t parts = which == BLOCH_MZ || which == BLOCH_GRAD_G ? 1 : 2;
    assert_string_equal(axfold_dtype_name(array->dtype), parts == 1 ? "float64" : "complex128");
    require(array->ndim == 1 + is_matrix && array->shape[0] == rows);
    require(!is_matrix || array->shape[1] == columns);
    answer->length[which] = rows * columns * parts;
    double *next = answer->of[which] = calloc((size_t)answer->length[which] + 1, sizeof *next);
    require(next);
    for (int64_t i = 0; i < rows * columns; i++, next += parts) {
        int64_t at =
            i / columns * array->strides[0] + (is_matrix ? i % columns * array->strides[1] : 0);
        memcpy(next, (const double *)array->data + at * parts, (size_t)parts * sizeof *next);
    }
    axfold_release(copy);
}

bloch_answer run_bloch(const bloch_problem *p, axfold_context *context, random_state *random) {
    placed operands[BLOCH_INPUTS] = {0};
    record arguments = {0};
    bloch_answer answer = {0};
    put(&arguments, "model", axfold_text(p->simultaneous ? "simultaneous" : "hard"));
    axfold_value *profile = NULL;
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        if (i == BLOCH_AUX_A) {
            profile = must_run(operation_named("bloch_simulate"), context, &arguments.value);
        }
        if (p->of[i].values) {
            place_input(p, i, random, &operands[i]);
            put(&arguments, inputs[i], operands[i].value);
        }
    }
    axfold_value *gradient = must_run(operation_named("bloch_gradient"), context, &arguments.value);
    for (int i = 0; i < BLOCH_RESULTS; i++) {
        take_result(p, i < BLOCH_GRAD_RF ? profile : gradient, i, &answer);
    }
    answer.recomputed = axfold_member_integer(gradient->meta, "recomputed");
    axfold_release(profile);
    axfold_release(gradient);
    for (int i = 0; i < BLOCH_INPUTS; i++) {
        free_placed(&operands[i]);
    }
    return answer;
}

bloch_answer run_portable_bloch(const bloch_problem *p) {
    record settings = {0};
    put(&settings, "simd", axfold_text("portable"));
    axfold_context *context =
        new_context((axfold_options){.backend = "cpu", .threads = 1, .settings = &settings.value});
    bloch_answer answer = run_bloch(p, context, NULL);
    host()->plugin->destroy_context(context);
    return answer;
}

void expect_bloch_bits(const bloch_problem *p, const bloch_answer *expected, bloch_answer got) {
    const axfold_dtype real = axfold_dtype_named("float64");
    for (int i = 0; i < BLOCH_RESULTS; i++) {
        for (int64_t k = 0; k < expected->length[i]; k++) {
            if (get_bits(got.of[i], real, k) != get_bits(expected->of[i], real, k)) {
                fail_msg("%" PRId64 " spins, %" PRId64 " steps, %" PRId64 " coils, %" PRId64
                         " dimensions, model %d: double %" PRId64 " of %s is %a, not %a",
                         p->spins, p->steps, p->coils, p->dims, p->simultaneous, k, results[i],
                         got.of[i][k], expected->of[i][k]);
            }
        }
    }
    free_bloch_answer(&got);
}
