/* The cost of a pulse and its gradient, with all that concerns the spins in the backend's memory.
 */
#ifndef AXF_PULSE_COST_H
#define AXF_PULSE_COST_H

#include "backends/common/misfit.h"
#include "plugin/bloch.h"
#include "plugin/ops/minimise.h"

extern const axfold_port axf_target_port;
extern const axfold_port axf_weight_port;

/* Zero-initialise it, and set bloch.step, kind and power. */
typedef struct axf_pulse_cost {
    axf_bloch bloch;
    axf_profile_kind kind;
    double power;

    axf_array target, weight;
    axf_misfit_job job;
    double *total;
    int64_t *words; /* for a total that is in doubt */
} axf_pulse_cost;

/* The doubles in a pulse, which is a point of the objective. */
static inline int64_t axf_pulse_doubles(const axf_bloch *bloch) {
    return 2 * bloch->coils * bloch->steps;
}

/* Opens the inputs and checks their shapes. Close it after a failure too. */
axfold_status axf_open_pulse_cost(axf_pulse_cost *cost);
void axf_close_pulse_cost(axf_pulse_cost *cost);

/* What loading takes of the backend's memory, if the caller first takes `beside` bytes. */
double axf_pulse_cost_bytes(const axf_pulse_cost *cost, double beside);
/* Loads and checks the inputs. Each evaluation then stores its profile there, on the backend. */
axfold_status axf_load_pulse_cost(axf_pulse_cost *cost, double *profile, axf_objective *objective);

#endif
