/* The recurrence of spin_accumulate. Turn n is step Nt - 1 - n. */
#ifndef AXF_COMMON_SPIN_ACCUMULATE_H
#define AXF_COMMON_SPIN_ACCUMULATE_H

#include "backends/common/sincos.h"
#include "backends/common/spin_sums.h"

/* The planes of the spins are x and the parts of af, and those of the steps g and the parts of z.
 * A spin's state is the parts of f, then those of r. */
typedef struct axf_spin_accumulate_job {
    axf_spin_pass pass;
    const double *steps;
    int64_t step_pitch;
    int f_parts;
    int r_parts;
} axf_spin_accumulate_job;

typedef struct axf_spin_turn {
    double half_g;
    double z_real;
    double z_imag;
} axf_spin_turn;

AXF_INLINE axf_spin_turn axf_spin_turn_of(const axf_spin_accumulate_job *job, int r_parts,
                                          int64_t turn) {
    const double *step = job->steps + (job->pass.turns - 1 - turn);
    axf_spin_turn t = {0.5 * step[0], step[job->step_pitch],
                       r_parts == 2 ? step[2 * job->step_pitch] : 0.0};
    return t;
}

/* Where a part of f is at the start of a launch. */
AXF_INLINE const double *axf_f_plane(const axf_spin_pass *pass, int part) {
    return pass->first ? pass->state + part * pass->pitch
                       : pass->inputs + (1 + part) * pass->input_pitch;
}

AXF_INLINE double *axf_r_plane(const axf_spin_pass *pass, int f_parts, int part) {
    return pass->state + (f_parts + part) * pass->pitch;
}

/* The order of a spin's roundings, with T, FMA and K as in sincos.h. The angle is a fused product
 * only so that no compiler can merge it with the sum that it feeds. */
#define AXF_SPIN_ANGLE(FMA, K, x, turn) FMA(x, K((turn).half_g), K(0.0))

/* f, r and term have the fields real and imag, of which a real number uses the first. */
#define AXF_SPIN_STEP(T, FMA, K, f_parts, r_parts, turn, sine, cosine, f, r, term)                 \
    do {                                                                                           \
        (f).real *= (cosine);                                                                      \
        (f).imag *= (cosine);                                                                      \
        if ((r_parts) == 2) {                                                                      \
            T real_ = FMA((r).real, K((turn).z_real), (r).imag * K(-(turn).z_imag));               \
            (r).imag = FMA((r).real, K((turn).z_imag), (r).imag * K((turn).z_real));               \
            (r).real = real_;                                                                      \
        } else {                                                                                   \
            (r).real *= K((turn).z_real);                                                          \
        }                                                                                          \
        if ((f_parts) + (r_parts) == 4) {                                                          \
            (term).real = FMA((f).real, (r).real, -((f).imag * (r).imag));                         \
            (term).imag = FMA((f).real, (r).imag, (f).imag * (r).real);                            \
        } else {                                                                                   \
            (term).real = (f).real * (r).real;                                                     \
            (term).imag = (r_parts) == 2 ? (f).real * (r).imag : (f).imag * (r).real;              \
        }                                                                                          \
        (r).real *= (sine);                                                                        \
        (r).imag *= (sine);                                                                        \
    } while (0)

typedef struct axf_spin_number {
    double real;
    double imag;
} axf_spin_number;

typedef struct axf_spin {
    double x;
    axf_spin_number f;
    axf_spin_number r;
} axf_spin;

AXF_INLINE axf_spin axf_load_spin(const axf_spin_pass *pass, int f_parts, int r_parts, int64_t j) {
    axf_spin s = {pass->inputs[j], {axf_f_plane(pass, 0)[j], 0.0}, {1.0, 0.0}};
    s.f.imag = f_parts == 2 ? axf_f_plane(pass, 1)[j] : 0.0;
    if (pass->first) {
        s.r.real = axf_r_plane(pass, f_parts, 0)[j];
        s.r.imag = r_parts == 2 ? axf_r_plane(pass, f_parts, 1)[j] : 0.0;
    }
    return s;
}

AXF_INLINE void axf_save_spin(const axf_spin_pass *pass, int f_parts, int r_parts, int64_t j,
                              axf_spin s) {
    pass->state[j] = s.f.real;
    if (f_parts == 2) {
        pass->state[pass->pitch + j] = s.f.imag;
    }
    axf_r_plane(pass, f_parts, 0)[j] = s.r.real;
    if (r_parts == 2) {
        axf_r_plane(pass, f_parts, 1)[j] = s.r.imag;
    }
}

AXF_INLINE void axf_spin_accumulate(const axf_spin_accumulate_job *job, int64_t begin,
                                    int64_t end) {
    const axf_spin_pass *pass = &job->pass;
    int f_parts = job->f_parts;
    int r_parts = job->r_parts;
    for (int64_t j = begin; j < end; j++) {
        axf_spin s = axf_load_spin(pass, f_parts, r_parts, j);
        for (int64_t n = pass->first; n < pass->stop; n++) {
            axf_spin_turn turn = axf_spin_turn_of(job, r_parts, n);
            double sine;
            double cosine;
            axf_sincos(AXF_SPIN_ANGLE(fma, AXF_SCALAR, s.x, turn), &sine, &cosine);
            axf_spin_number term;
            AXF_SPIN_STEP(double, fma, AXF_SCALAR, f_parts, r_parts, turn, sine, cosine, s.f, s.r,
                          term);
            axf_put_spin_term(pass, n, 0, j, term.real);
            if (pass->sums == 2) {
                axf_put_spin_term(pass, n, 1, j, term.imag);
            }
        }
        axf_save_spin(pass, f_parts, r_parts, j, s);
    }
}

/* Spins in a thread of the cuda walk. */
enum { AXF_ACCUMULATE_CUDA_SPINS = 8 };

#endif
