/* The Bloch recurrence and its gradient, for the operations that are built on them. One that
 * evaluates many pulses calls, in this order:
 *
 *     axf_open_bloch, axf_open_per_spin for inputs of its own, axf_choose_bloch_backend;
 *     unless it is planning, axf_load_pulse, axf_hold_spins and axf_load_per_spin;
 *     for each pulse axf_simulate, a kernel that turns a and b into aux, and axf_differentiate;
 *     axf_close_bloch, whatever happened.
 *
 * A complex number is two doubles. None of those starts or advances the progress. */
#ifndef AXF_BLOCH_H
#define AXF_BLOCH_H

#include "backends/common/bloch_job.h"
#include "plugin/spin_inputs.h"
#include "plugin/spin_sums.h"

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

    /* From axf_open_bloch. An input that is not given has a type without bits. */
    axf_array given_rf, x, given_g, b0, b1;
    /* The form and dims of a result like the pulse, complex [Nt] or [C, Nt], and of one like the
     * waveform, [Nt] or [Nt, D]. They have the order of the first input that is a matrix. */
    axf_array rf, g;
    int64_t spins;
    int64_t steps;
    int64_t coils;
    int dims;
    bool simultaneous;
    const char *spins_from; /* the input that sets their number */
    const char *spin_dim;   /* the name of their dimension, or NULL */

    /* From axf_load_pulse: the input rf on the host, complex [C, Nt] in row-major order. */
    double *pulse;

    /* From axf_hold_spins: complex [Ns] each, in the backend's memory. aux starts as zero. */
    double *a, *b;
    double *aux_a, *aux_b;

    axf_bloch_pulse table; /* the steps as kernels take them */
    double *rows;          /* its rows, on the host */
    axf_spin_sums sums;
    double *totals;  /* [Nt, sums] */
    double *fetched; /* the same on the host */
} axf_bloch;

/* ---- Inputs ---------------------------------------------------------------------------------- */

/* Opens the inputs of those ports, and checks their shapes against each other. */
axfold_status axf_open_bloch(axf_bloch *bloch);
void axf_close_bloch(axf_bloch *bloch);

/* Opens an input that is a scalar or has one element a spin. If it is not given, the array's type
 * has no bits. The caller closes it, also after a failure. */
axfold_status axf_open_per_spin(const axf_bloch *bloch, const axfold_port *port,
                                bool may_be_complex, axf_array *array);

typedef struct axf_bloch_numbers {
    int64_t count;
    int parts;
    double otherwise; /* if it is not given */
    double *target;
    bool on_backend;
} axf_bloch_numbers;

/* Reads an input as `count` numbers of `parts` doubles, in row-major order, to the host or to the
 * backend's memory. Without a target it only applies finite_only. */
axfold_status axf_read_bloch_input(const axf_bloch *bloch, const axfold_port *port,
                                   const axf_array *array, axf_bloch_numbers numbers);

/* ---- Evaluating pulses ----------------------------------------------------------------------- */

/* passes is about how often the spins will go through the pulse; a gradient counts as three. */
axfold_status axf_choose_bloch_backend(axf_bloch *bloch, double passes);
/* What axf_load_pulse and axf_hold_spins take of the backend's memory. */
double axf_held_bytes(const axf_bloch *bloch);

axfold_status axf_load_pulse(axf_bloch *bloch);
/* Makes room for a, b and aux, or refuses. The spins stay on the backend too if they fit. */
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

/* ---- A single pulse, with the spins streamed ------------------------------------------------- */

/* Each follows axf_choose_bloch_backend, and says what it takes of the backend's memory beside the
 * results, whose forms are set and which it places. These report their progress. */

/* The results are a, b, mxy and mz. */
axfold_status axf_stream_profile(axf_bloch *bloch, axf_array *results, double *bytes);
/* aux is two inputs from axf_open_per_spin, and the results are grad_rf and grad_g. */
axfold_status axf_stream_gradient(axf_bloch *bloch, const axf_array *aux, axf_array *results,
                                  double *bytes);

#endif
