/* How far each spin ends from its target, and the derivatives of that by its spinor. */
#ifndef AXF_COMMON_MISFIT_H
#define AXF_COMMON_MISFIT_H

#include "backends/common/bits.h"
#include "backends/common/bloch_job.h"

typedef enum axf_profile_kind { AXF_PROFILE_B, AXF_PROFILE_MXY, AXF_PROFILE_MZ } axf_profile_kind;

/* An item is a spin. weight and terms are real, and so are target and profile for Mz. */
typedef struct axf_misfit_job {
    axf_profile_kind kind;
    const double *a, *b;
    const double *target;
    const double *weight;
    double *profile;
    double *terms;
    double *aux_a, *aux_b; /* aux_a stays as it is for b */
} axf_misfit_job;

AXF_INLINE void axf_put_complex(double *array, int64_t at, double re, double im) {
    array[2 * at] = re;
    array[2 * at + 1] = im;
}

AXF_INLINE void axf_misfit_of_mz(const axf_misfit_job *job, int64_t j, axf_spinor s, double mz) {
    double miss = mz - job->target[j];
    double e = job->weight[j] * miss;
    job->profile[j] = mz;
    job->terms[j] = 0.5 * e * miss;
    e *= 2.0;
    axf_put_complex(job->aux_a, j, e * s.a_re, e * s.a_im);
    axf_put_complex(job->aux_b, j, -e * s.b_re, -e * s.b_im);
}

/* f is b or Mxy. */
AXF_INLINE void axf_misfit_of_complex(const axf_misfit_job *job, int64_t j, axf_spinor s,
                                      double f_re, double f_im) {
    double miss_re = f_re - job->target[2 * j];
    double miss_im = f_im - job->target[2 * j + 1];
    double re = job->weight[j] * miss_re;
    double im = job->weight[j] * miss_im;
    axf_put_complex(job->profile, j, f_re, f_im);
    job->terms[j] = 0.5 * fma(re, miss_re, im * miss_im);
    if (job->kind == AXF_PROFILE_B) {
        axf_put_complex(job->aux_b, j, re, im);
        return;
    }
    re *= 2.0;
    im *= 2.0;
    axf_put_complex(job->aux_a, j, fma(s.b_re, re, s.b_im * im), fma(s.b_im, re, -s.b_re * im));
    axf_put_complex(job->aux_b, j, fma(s.a_re, re, -s.a_im * im), fma(s.a_im, re, s.a_re * im));
}

AXF_INLINE void axf_misfit(const axf_misfit_job *job, int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; j++) {
        axf_spinor s = {job->a[2 * j], job->a[2 * j + 1], job->b[2 * j], job->b[2 * j + 1]};
        if (job->kind == AXF_PROFILE_MZ) {
            axf_misfit_of_mz(job, j, s, axf_mz(s));
        } else if (job->kind == AXF_PROFILE_MXY) {
            axf_misfit_of_complex(job, j, s, axf_mxy_re(s), axf_mxy_im(s));
        } else {
            axf_misfit_of_complex(job, j, s, s.b_re, s.b_im);
        }
    }
}

/* Lowers *first to the lowest index of a negative number. */
typedef struct axf_find_negative_job {
    const double *numbers;
    int64_t *first;
} axf_find_negative_job;

AXF_INLINE void axf_find_negative(const axf_find_negative_job *job, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        if (job->numbers[i] < 0.0) {
            axf_atomic_min(job->first, i);
            return;
        }
    }
}

#endif
