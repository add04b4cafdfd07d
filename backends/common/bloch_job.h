/* The jobs of the Bloch kernels, and what they do once for a spin, at the end of the pulse. */
#ifndef AXF_COMMON_BLOCH_JOB_H
#define AXF_COMMON_BLOCH_JOB_H

#include "backends/common/sincos.h"
#include "backends/common/spin_sums.h"

enum { AXF_BLOCH_CUDA_SPINS = 4, AXF_BLOCH_STATE_WORDS = 3 };

/* The row of a step starts with g. If each spin has its own b1, the rf of each coil follows. If
 * not, the field w does, and for the hard model its whole rotation. */
enum {
    AXF_ROW_RF = 3,
    AXF_ROW_COSINE = AXF_ROW_RF + 2,
    AXF_ROW_HALF_SINC,
    AXF_ROW_FIRST,
    AXF_ROW_SECOND,
    AXF_ROW_THIRD,
    AXF_SHARED_ROW
};

/* The planes of a spin are x, b0, b1 if it is mapped, and then any aux. */
typedef struct axf_bloch_pulse {
    const double *rows;
    int64_t width;
    int64_t steps;
    int64_t coils;
    int dims;
    bool simultaneous;
    bool mapped; /* each spin has its own b1 */
    double b1_re, b1_im;
} axf_bloch_pulse;

/* An item is a spin. Results are dense, and mxy and mz may both be NULL. */
typedef struct axf_bloch_simulate_job {
    axf_bloch_pulse pulse;
    const double *inputs;
    int64_t pitch;
    double *a, *b, *mxy, *mz;
} axf_bloch_simulate_job;

/* A turn undoes a step, from the last. Its sums are the two parts of grad_rf for each coil, and
 * then grad_g if that is wanted. */
typedef struct axf_bloch_gradient_job {
    axf_spin_pass pass;
    axf_bloch_pulse pulse;
    /* Complex, for all spins. If NULL, the kernel simulates first, and aux is among the planes. */
    const double *a, *b, *aux_a, *aux_b;
} axf_bloch_gradient_job;

typedef struct axf_spinor {
    double a_re, a_im, b_re, b_im;
} axf_spinor;

/* Backends differ in their NaNs, and compilers in the sign of a zero. */
AXF_INLINE double axf_canonical(double x) {
    return x != x ? axf_bits_double(axf_nan_bits(AXF_F64)) : x == 0.0 ? 0.0 : x;
}

AXF_INLINE double axf_mxy_re(axf_spinor s) {
    return axf_canonical(2.0 * fma(s.a_re, s.b_re, s.a_im * s.b_im));
}

AXF_INLINE double axf_mxy_im(axf_spinor s) {
    return axf_canonical(2.0 * fma(s.a_re, s.b_im, -s.a_im * s.b_re));
}

AXF_INLINE double axf_mz(axf_spinor s) {
    double down = fma(s.b_re, s.b_re, s.b_im * s.b_im);
    return axf_canonical(fma(s.a_re, s.a_re, fma(s.a_im, s.a_im, -down)));
}

AXF_INLINE void axf_store_spinor(const axf_bloch_simulate_job *job, int64_t spin, axf_spinor s) {
    job->a[2 * spin] = axf_canonical(s.a_re);
    job->a[2 * spin + 1] = axf_canonical(s.a_im);
    job->b[2 * spin] = axf_canonical(s.b_re);
    job->b[2 * spin + 1] = axf_canonical(s.b_im);
    if (job->mxy) {
        job->mxy[2 * spin] = axf_mxy_re(s);
        job->mxy[2 * spin + 1] = axf_mxy_im(s);
        job->mz[spin] = axf_mz(s);
    }
}

/* Starts a spin's state: the derivatives of the cost by a small rotation of the spinor s about each
 * axis, Re <aux, i sigma s> / 2. */
AXF_INLINE void axf_seed_torque(const axf_spin_pass *pass, int64_t spin, axf_spinor s,
                                axf_spinor aux) {
    double x = fma(aux.a_im, s.b_re, -aux.a_re * s.b_im);
    double y = fma(aux.a_re, s.b_re, aux.a_im * s.b_im);
    double z = fma(aux.a_im, s.a_re, -aux.a_re * s.a_im);
    double *state = pass->state + spin;
    state[0] = 0.5 * fma(aux.b_im, s.a_re, fma(-aux.b_re, s.a_im, x));
    state[pass->pitch] = 0.5 * fma(-aux.b_re, s.a_re, fma(-aux.b_im, s.a_im, y));
    state[2 * pass->pitch] = 0.5 * fma(aux.b_re, s.b_im, fma(-aux.b_im, s.b_re, z));
}

AXF_INLINE void axf_seed_from_held(const axf_bloch_gradient_job *job, int64_t spin) {
    int64_t at = 2 * (job->pass.origin + spin);
    axf_spinor s = {job->a[at], job->a[at + 1], job->b[at], job->b[at + 1]};
    axf_spinor aux = {job->aux_a[at], job->aux_a[at + 1], job->aux_b[at], job->aux_b[at + 1]};
    axf_seed_torque(&job->pass, spin, s, aux);
}

AXF_INLINE void axf_seed_from_planes(const axf_bloch_gradient_job *job, int64_t spin,
                                     axf_spinor s) {
    int64_t pitch = job->pass.input_pitch;
    int64_t plane = job->pulse.dims + 1 + (job->pulse.mapped ? 2 * job->pulse.coils : 0);
    const double *at = job->pass.inputs + plane * pitch + spin;
    axf_spinor aux = {at[0], at[pitch], at[2 * pitch], at[3 * pitch]};
    axf_seed_torque(&job->pass, spin, s, aux);
}

AXF_INLINE const double *axf_row_of_turn(const axf_bloch_pulse *pulse, int64_t turn) {
    return pulse->rows + (pulse->steps - 1 - turn) * pulse->width;
}

#endif
