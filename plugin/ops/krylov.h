/* Arithmetic on float64 or complex128 vectors in the backend's memory, with the same bits on every
 * backend. */
#ifndef AXF_KRYLOV_H
#define AXF_KRYLOV_H

#include "backends/common/krylov.h"
#include "plugin/primitives.h"

typedef struct axf_space {
    axf_step *step;
    int64_t dimension;
    int parts;      /* 2 if the vectors are complex */
    int64_t length; /* of a vector, in doubles */
    int64_t items;  /* the partial sums of a dot product */
    int most_dots;  /* at once */
    double *partials;
    double *folds;
    double *fetched; /* on the host */
} axf_space;

/* A space without memory, in which up to `spanning` vectors are projected out. */
axf_space axf_shape_space(axf_step *step, int64_t dimension, int parts, int64_t spanning);
/* What axf_open_space takes of the backend's memory. */
double axf_space_bytes(const axf_space *space);
axfold_status axf_open_space(axf_space *space);

/* The real part of the dot product. */
axfold_status axf_dot(const axf_space *space, const double *a, double *b, double *dot);

/* A linear combination in the making; name the space and the target. Its terms are added in turn,
 * so it may be ended and taken up again without changing a bit. The target may be the first. */
typedef struct axf_mixture {
    const axf_space *space;
    double *target;
    axf_summand terms[AXF_KRYLOV_TERMS];
    int count;
} axf_mixture;

axfold_status axf_mix_in(axf_mixture *mixture, axf_summand term);
/* Brings the target up to date. norm, which is then its norm, may be NULL. */
axfold_status axf_end_mixture(axf_mixture *mixture, double *norm);
/* A whole combination of a few terms. */
axfold_status axf_combine(const axf_space *space, double *target, const axf_summand *terms,
                          int count, double *norm);

/* Takes from the target its parts along orthonormal vectors that lie end to end. */
axfold_status axf_project_out(const axf_space *space, double *target, const double *vectors,
                              int64_t count, double *norm);

/* Fills a vector with numbers that depend on nothing but the seed, the draw and their place. */
axfold_status axf_draw(const axf_space *space, double *target, uint64_t seed, uint64_t draw);

/* The largest size among `count` elements, and the first whose size is not below the bar, or
 * AXF_NONE_FOUND. Sizes are those of axf_krylov_peak_job. */
axfold_status axf_find_peak(axf_step *step, const double *vector, int64_t count, int parts,
                            double bar, double *largest, int64_t *first);

/* Makes a vector a unit one, in which the first of the largest elements is real and positive. */
axfold_status axf_standardise(const axf_space *space, double *vector, double *spare);

#endif
