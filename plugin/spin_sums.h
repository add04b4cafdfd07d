/* At each turn of a recurrence, the correctly rounded sums of its terms over the spins, in memory
 * that grows as spins + turns. backends/common/spin_sums.h says what the kernel has to do.
 *
 * The spins come in tiles. Each launch leaves enclosures, which are merged and then settled. For
 * the sums that are left in doubt the recurrence runs again, and their terms alone are added in
 * fixed point. */
#ifndef AXF_SPIN_SUMS_H
#define AXF_SPIN_SUMS_H

#include "backends/common/spin_sums.h"
#include "plugin/planes.h"

/* Start from zeros, and set the first two blocks. */
typedef struct axf_spin_sums {
    axf_planes spins; /* its items and inputs */
    /* Loads all spins as one tile, once for every call, if they fit. */
    bool keeps_spins;
    /* Leaves the progress alone, as a part of other work. */
    bool unreported;

    axf_kernel kernel; /* with a cpu batch of 1, and a walk of its own there */
    int64_t turns;
    int64_t sums;        /* at each turn; at least 1 */
    int64_t state_words; /* doubles that a spin carries from one launch to the next */

    int cuda_spins; /* in each thread of its cuda walk; 0 if it has none */

    /* From axf_plan_spin_sums. */
    double bytes; /* of the engine's memory, at most */
    int64_t tile; /* spins that are loaded at once */
    int64_t launch;
    int64_t group;
    int64_t folds;
    int64_t scratch_bytes;
    int64_t exact_outputs; /* in one exact pass */

    /* Tables, which last until the step ends. */
    double *state;
    double *totals;
    double *scratch;
    int64_t scratch_size;
} axf_spin_sums;

/* Fits the work into the room that the step's engine has left, less `beside` bytes that the caller
 * has yet to take; or refuses it. Reads no array. */
axfold_status axf_plan_spin_sums(axf_step *step, axf_spin_sums *sums, double beside);

/* Stores sum k of turn n at results[n * turn_stride + k * sum_stride], in the engine's memory;
 * strides may be negative. pass is the field of the kernel's job, which this fills in. Adds the
 * sums that took the exact pass to step->recomputed. May be called again and again. */
axfold_status axf_sum_over_spins(axf_step *step, axf_spin_sums *sums, const void *job,
                                 axf_spin_pass *pass, double *results, int64_t turn_stride,
                                 int64_t sum_stride);

#endif
