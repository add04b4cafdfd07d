/* The Bloch recurrence and its gradient, a spin at a time. */
#ifndef AXF_COMMON_BLOCH_H
#define AXF_COMMON_BLOCH_H

#include "backends/common/sincos.h"

typedef double bloch_real;
#define bloch_fma fma
#define bloch_of AXF_SCALAR
#define bloch_sqrt sqrt
#define bloch_sincos axf_sincos
#define bloch_any_above(x, limit) ((x) > (limit))
#define bloch_if_above(x, limit, a, b) (a) /* only asked where it is */
#define bloch_load(address, count) ((void)(count), *(address))

#include "backends/common/bloch_step.h"

/* Fills in a step's row after g. The rf of one coil is `stride` doubles from that of the next. */
AXF_INLINE void axf_set_bloch_row(const axf_bloch_pulse *pulse, const double *rf, int64_t stride,
                                  double *row) {
    if (pulse->mapped) {
        for (int64_t coil = 0; coil < pulse->coils; coil++) {
            memcpy(row + AXF_ROW_RF + 2 * coil, rf + coil * stride, 2 * sizeof *rf);
        }
        return;
    }
    bloch_complex b1 = {pulse->b1_re, pulse->b1_im};
    bloch_complex w = {0.0, 0.0};
    for (int64_t coil = 0; coil < pulse->coils; coil++) {
        w = bloch_add_coil(w, b1, rf + coil * stride);
    }
    bloch_vector field = {w.re, w.im, 0.0};
    bloch_rotation r = bloch_rotation_by(bloch_rf_squared(field));
    row[AXF_ROW_RF] = w.re;
    row[AXF_ROW_RF + 1] = w.im;
    row[AXF_ROW_COSINE] = r.cosine;
    row[AXF_ROW_HALF_SINC] = r.half_sinc;
    row[AXF_ROW_FIRST] = r.first;
    row[AXF_ROW_SECOND] = r.second;
    row[AXF_ROW_THIRD] = r.third;
}

AXF_INLINE axf_spinor axf_simulate_spin(const axf_bloch_pulse *pulse, const double *planes,
                                        int64_t pitch) {
    bloch_spin spin = bloch_spin_at(pulse, planes, pitch, 1);
    bloch_spinor s = bloch_at_rest();
    for (int64_t t = 0; t < pulse->steps; t++) {
        s = bloch_advance(pulse, pulse->rows + t * pulse->width, &spin, s);
    }
    axf_spinor last = {s.a.re, s.a.im, s.b.re, s.b.im};
    return last;
}

AXF_INLINE void axf_bloch_simulate(const axf_bloch_simulate_job *job, int64_t begin, int64_t end) {
    const axf_bloch_pulse pulse = job->pulse;
    for (int64_t j = begin; j < end; j++) {
        axf_store_spinor(job, j, axf_simulate_spin(&pulse, job->inputs + j, job->pitch));
    }
}

AXF_INLINE void axf_seed_spin(const axf_bloch_gradient_job *job, axf_bloch_pulse pulse,
                              int64_t spin) {
    if (job->a) {
        axf_seed_from_held(job, spin);
    } else {
        const double *planes = job->pass.inputs + spin;
        axf_seed_from_planes(job, spin, axf_simulate_spin(&pulse, planes, job->pass.input_pitch));
    }
}

AXF_INLINE bloch_vector axf_get_torque(const axf_spin_pass *pass, int64_t spin) {
    const double *state = pass->state + spin;
    bloch_vector torque = {state[0], state[pass->pitch], state[2 * pass->pitch]};
    return torque;
}

AXF_INLINE void axf_put_torque(const axf_spin_pass *pass, int64_t spin, bloch_vector torque) {
    pass->state[spin] = torque.x;
    pass->state[pass->pitch + spin] = torque.y;
    pass->state[2 * pass->pitch + spin] = torque.z;
}

AXF_INLINE void axf_bloch_gradient(const axf_bloch_gradient_job *job, int64_t begin, int64_t end) {
    const axf_spin_pass pass = job->pass;
    const axf_bloch_pulse pulse = job->pulse;
    for (int64_t j = begin; j < end; j++) {
        if (pass.first == 0) {
            axf_seed_spin(job, pulse, j);
        }
        bloch_spin spin = bloch_spin_at(&pulse, pass.inputs + j, pass.input_pitch, 1);
        bloch_vector torque = axf_get_torque(&pass, j);
        for (int64_t turn = pass.first; turn < pass.stop; turn++) {
            bloch_undone undone = bloch_undo(&pulse, axf_row_of_turn(&pulse, turn), &spin, torque);
            torque = undone.torque;
            for (int64_t coil = 0; coil < pulse.coils; coil++) {
                bloch_complex term = bloch_rf_term(&pulse, &spin, coil, undone.slope);
                axf_put_spin_term(&pass, turn, 2 * coil, j, term.re);
                axf_put_spin_term(&pass, turn, 2 * coil + 1, j, term.im);
            }
            for (int64_t k = 2 * pulse.coils; k < pass.sums; k++) {
                double term = bloch_waveform_term(&spin, k - 2 * pulse.coils, undone.slope);
                axf_put_spin_term(&pass, turn, k, j, term);
            }
        }
        axf_put_torque(&pass, j, torque);
    }
}

#endif
