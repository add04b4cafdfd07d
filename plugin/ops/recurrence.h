/* The Lanczos recurrence, without reorthogonalisation, so that each vector follows from the two
 * before it. It keeps as many of them as there is room for, and makes the others a second time when
 * they are wanted, with the same bits. */
#ifndef AXF_RECURRENCE_H
#define AXF_RECURRENCE_H

#include "plugin/matrix.h"
#include "plugin/ops/krylov.h"
#include "plugin/ops/tridiagonal.h"

enum { AXF_WORK_VECTORS = 3 };

/* Name the space and the matrix, and open it. */
typedef struct axf_recurrence {
    const axf_space *space;
    const axf_matrix *matrix;
    double *work[AXF_WORK_VECTORS]; /* free for other use between runs */
    double **kept;
    int64_t kept_count;
    bool full;
    void *reserve; /* memory that is held back from the kept vectors */

    /* Of the current run. Its vectors are stored as they come, and not as unit ones. */
    const double *locked;
    int64_t locked_count;
    double *home; /* the first */
    double home_norm;
    axf_tridiagonal t;
} axf_recurrence;

axfold_status axf_open_recurrence(axf_recurrence *r);

/* y = matrix x. */
axfold_status axf_apply(const axf_recurrence *r, double *x, double *y);

/* `count` orthonormal vectors lie end to end, and after them the start, which is orthogonal to them
 * and has this norm. The run stays orthogonal to them. */
void axf_begin_run(axf_recurrence *r, double *vectors, int64_t count, double norm);
/* Adds a row to t. Not after one whose `beside` was zero. */
axfold_status axf_advance_run(axf_recurrence *r);
/* Replaces the start by the Ritz vector of t.lowest. */
axfold_status axf_end_run(axf_recurrence *r);

#endif
