#include "plugin/ops/pulse_cost.h"

#include "plugin/primitives.h"

#include <inttypes.h>

const axfold_port axf_target_port = {
    AXF_REQUIRED_INPUT_OF("target"),
    .help = "The profile to reach, [Ns], or one number for all. Real for kind=mz."};
const axfold_port axf_weight_port = {
    AXF_INPUT_OF("weight"),
    .help = "How much each spin counts, [Ns], or one number for all; by default 1. Real and not "
            "negative."};

enum { EXACT_WORDS = AXF_WORDS(AXF_F64) };

static int target_parts(const axf_pulse_cost *cost) {
    return cost->kind == AXF_PROFILE_MZ ? 1 : 2;
}

axfold_status axf_open_pulse_cost(axf_pulse_cost *cost) {
    axf_bloch *bloch = &cost->bloch;
    bloch->finite_only = true;
    bloch->without_waveform = true;
    AXF_TRY(axf_open_bloch(bloch));
    AXF_TRY(axf_open_per_spin(bloch, &axf_target_port, target_parts(cost) == 2, &cost->target));
    return axf_open_per_spin(bloch, &axf_weight_port, false, &cost->weight);
}

void axf_close_pulse_cost(axf_pulse_cost *cost) {
    axf_close_array(&cost->weight);
    axf_close_array(&cost->target);
    axf_close_bloch(&cost->bloch);
}

/* ---- Evaluating ------------------------------------------------------------------------------ */

static axfold_status sum_terms(const axf_pulse_cost *cost, double *sum) {
    axf_step *step = cost->bloch.step;
    const axf_backend *table = step->engine->table;
    axf_queue *queue = step->engine->queue;
    int64_t spins = cost->bloch.spins;
    const axf_dims one = {1, {1}, {1}};
    const axf_terms terms = {.data = cost->job.terms,
                             .type = AXF_F64,
                             .outputs = 1,
                             .terms = spins,
                             .kept = one,
                             .reduced = {1, {spins}, {1}}};
    const axf_result result = {.data = cost->total,
                               .type = AXF_F64,
                               .doubt_all = step->context->always_exact,
                               .outputs = 1,
                               .terms = spins,
                               .place = one};
    axf_doubts doubts = {0};
    AXF_TRY(table->sum(queue, &terms, &result, &doubts, step->error));
    if (doubts.picks.count > 0) {
        int64_t overflow = AXF_NO_OVERFLOW;
        step->recomputed++;
        AXF_TRY(table->clear(queue, cost->words, EXACT_WORDS * sizeof *cost->words, step->error));
        AXF_TRY(table->add_exactly(queue, &terms, &doubts.picks, cost->words, step->error));
        AXF_TRY(table->settle_exactly(queue, AXF_F64, &doubts.picks, cost->words, &result,
                                      &(axf_indices){0, one}, &overflow, step->error));
    }
    return axf_fetch(step, sum, cost->total, sizeof *sum);
}

static axfold_status take_cost(void *user, const double *rf, double *value) {
    axf_pulse_cost *cost = user;
    axf_bloch *bloch = &cost->bloch;
    double misfit = 0.0;
    if (bloch->spins > 0) {
        AXF_TRY(axf_simulate(bloch, rf));
        AXF_TRY(axf_run_kernel(bloch->step, AXF_KERNEL_misfit, &cost->job, bloch->spins));
        AXF_TRY(sum_terms(cost, &misfit));
    }
    double penalty = 0.0;
    for (int64_t i = 0; i < axf_pulse_doubles(bloch); i++) {
        penalty = fma(cost->power * rf[i], rf[i], penalty);
    }
    *value = fma(0.5, penalty, misfit);
    return AXFOLD_OK;
}

static axfold_status take_gradient(void *user, const double *rf, double *gradient) {
    axf_pulse_cost *cost = user;
    axf_bloch *bloch = &cost->bloch;
    AXF_TRY(bloch->spins > 0 ? axf_differentiate(bloch, gradient) : AXFOLD_OK);
    for (int64_t i = 0; i < axf_pulse_doubles(bloch); i++) {
        gradient[i] = fma(cost->power, rf[i], bloch->spins > 0 ? gradient[i] : 0.0);
    }
    return AXFOLD_OK;
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Target, weight and terms; the total and its accumulator. */
static double table_bytes(const axf_pulse_cost *cost) {
    return 8.0 * ((target_parts(cost) + 2) * (double)cost->bloch.spins + 1 + EXACT_WORDS);
}

double axf_pulse_cost_bytes(const axf_pulse_cost *cost, double beside) {
    const axf_step *step = cost->bloch.step;
    axf_ledger *ledger = step->context->ledger;
    _Atomic uint64_t *in_use =
        axf_engines_place(step) == AXF_ON_HOST ? &ledger->host : &ledger->device;
    /* The gradient's scratch fits itself to the room that is left once these are taken. */
    uint64_t taken = (uint64_t)(table_bytes(cost) + beside);
    *in_use += taken;
    double held = axf_held_bytes(&cost->bloch);
    *in_use -= taken;
    return held + table_bytes(cost);
}

static axfold_status check_weights(const axf_pulse_cost *cost) {
    axf_step *step = cost->bloch.step;
    const char *name = axf_weight_port.name;
    axf_find_negative_job job = {.numbers = cost->job.weight};
    int64_t first = AXF_NONE_FOUND;
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_find_negative, &job, cost->bloch.spins, &job.first,
                            &first, 1));
    if (first == AXF_NONE_FOUND) {
        return AXFOLD_OK;
    }
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, name,
                       "element %" PRId64 " of %s is negative; a weight must be 0 or more", first,
                       axf_input_label(step, &axf_weight_port).text);
}

axfold_status axf_load_pulse_cost(axf_pulse_cost *cost, double *profile, axf_objective *objective) {
    axf_bloch *bloch = &cost->bloch;
    void *memory = NULL;
    AXF_TRY(axf_kernel_table(bloch->step, (size_t)table_bytes(cost), &memory));
    double *terms = memory;
    double *weight = terms + bloch->spins;
    double *target = weight + bloch->spins;
    cost->total = target + target_parts(cost) * bloch->spins;
    cost->words = (void *)(cost->total + 1);

    AXF_TRY(axf_load_pulse(bloch));
    AXF_TRY(axf_hold_spins(bloch));
    AXF_TRY(
        axf_load_per_spin(bloch, &axf_target_port, &cost->target, 0.0, target_parts(cost), target));
    AXF_TRY(axf_load_per_spin(bloch, &axf_weight_port, &cost->weight, 1.0, 1, weight));
    cost->job = (axf_misfit_job){.kind = cost->kind,
                                 .a = bloch->a,
                                 .b = bloch->b,
                                 .target = target,
                                 .weight = weight,
                                 .terms = terms,
                                 .aux_a = bloch->aux_a,
                                 .aux_b = bloch->aux_b};
    cost->job.profile = profile;
    *objective = (axf_objective){cost, take_cost, take_gradient};
    return check_weights(cost);
}
