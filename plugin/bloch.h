/* The Bloch recurrence and its gradient, for the operations that are built on them. One that
 * evaluates many pulses calls, in this order:
 *
 *     axf_open_bloch, axf_open_per_spin for inputs of its own, axf_choose_bloch_backend;
 *     unless it is planning, axf_load_pulse, axf_hold_spins and axf_load_per_spin;
 *     for each pulse axf_simulate, a kernel that turns a and b into aux, and axf_differentiate;
 *     axf_close_bloch, whatever happened.
 *
 * A complex number is two doubles. None of these starts or advances the progress. */
#ifndef AXF_BLOCH_H
#define AXF_BLOCH_H

#include "plugin/resident.h"

extern const axfold_port axf_rf_port;
extern const axfold_port axf_positions_port; /* x */
extern const axfold_port axf_waveform_port;  /* g */
extern const axfold_port axf_b0_port;
extern const axfold_port axf_b1_port;
extern const axfold_port axf_model_port;

/* Zero-initialise it, and set step. */
typedef struct axf_bloch {
    axf_step *step;
    bool finite_only;      /* set it to make a NaN or infinity in any input an error */
    bool without_waveform; /* set it if grad_g is not wanted */

    /* From axf_open_bloch. rf.form has the shape of a pulse as a result: [Nt] or [C, Nt]. */
    axf_array rf, x, g, b0, b1;
    int64_t spins;
    int64_t steps;
    int64_t coils;
    int dims;
    bool simultaneous;

    /* From axf_load_pulse: the input rf on the host, complex [C, Nt] in row-major order. */
    double *pulse;

    /* From axf_hold_spins: complex [Ns] each, in the backend's memory. aux starts as zero. */
    double *a, *b;
    double *aux_a, *aux_b;

    struct axf_bloch_work *work;
} axf_bloch;

/* Opens the inputs of those ports, and checks their shapes against each other. */
axfold_status axf_open_bloch(axf_bloch *bloch);
void axf_close_bloch(axf_bloch *bloch);

/* Opens an input that is a scalar or has one element a spin. If it is not given, the array's type
 * has no bits. The caller closes it, also after a failure. */
axfold_status axf_open_per_spin(const axf_bloch *bloch, const axfold_port *port,
                                bool may_be_complex, axf_array *array);

/* passes is about how often the spins will go through the pulse; a gradient counts as three. */
axfold_status axf_choose_bloch_backend(axf_bloch *bloch, double passes);
/* What axf_load_pulse and axf_hold_spins take of the backend's memory. */
double axf_held_bytes(const axf_bloch *bloch);

axfold_status axf_load_pulse(axf_bloch *bloch);
/* Brings all the spins to the backend for the rest of the step, or refuses for lack of room. */
axfold_status axf_hold_spins(axf_bloch *bloch);
/* Widens such an input into [Ns] numbers of `parts` doubles in the backend's memory. One that is
 * not given becomes `otherwise`. */
axfold_status axf_load_per_spin(axf_bloch *bloch, const axfold_port *port, const axf_array *array,
                                double otherwise, int parts, double *target);

/* Sets a and b for a pulse that is laid out as bloch->pulse is. */
axfold_status axf_simulate(axf_bloch *bloch, const double *rf);
/* The gradient at the last pulse simulated, for the present aux, laid out as the pulse, on the
 * host. It leaves a, b and aux as they are. */
axfold_status axf_differentiate(axf_bloch *bloch, double *grad_rf);

#endif
