/* The small eigenproblem of a Lanczos run, on the host. */
#ifndef AXF_TRIDIAGONAL_H
#define AXF_TRIDIAGONAL_H

#include "plugin/resident.h"

/* A real symmetric matrix that grows. Zero-initialise it; its memory lasts until the step ends. */
typedef struct axf_tridiagonal {
    int64_t size;
    int64_t capacity;
    double *diagonal;
    double *beside; /* element i joins rows i and i + 1; all but the last are positive */
    double *lowest; /* a unit eigenvector of the lowest eigenvalue, once it has been asked for */
    double *spare;
} axf_tridiagonal;

axfold_status axf_extend_tridiagonal(axf_step *step, axf_tridiagonal *t, double diagonal,
                                     double beside);
/* Sets `lowest` in a time proportional to the size, which is cheap enough to watch it converge. */
axfold_status axf_track_lowest(axf_step *step, axf_tridiagonal *t);
/* Sets it by a full diagonalisation, or as above where that would take too long. */
axfold_status axf_solve_lowest(axf_step *step, axf_tridiagonal *t);

#endif
