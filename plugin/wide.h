/* Sums of wide integers. A panel is as many segments as the budget has tables for. Its rows come in
 * tiles, which settle the short segments that they hold and count the others; those are settled
 * last. */
#ifndef AXF_WIDE_H
#define AXF_WIDE_H

#include "backends/common/wide_count.h"
#include "backends/common/wide_settle.h"
#include "plugin/step.h"
#include "plugin/tiles.h"

typedef struct axf_wide {
    const axf_array *input;   /* bytes [n, W] */
    const axf_array *offsets; /* a vector, or NULL for one segment */
    const axf_array *totals;  /* [segments, Wout] */
    const axf_array *flags;   /* [segments] */
    bool big_endian;
    bool is_signed;
    bool wraps; /* or else the first overflow ends the work */
} axf_wide;

typedef struct axf_wide_plan {
    axf_tiles tiles;
    bool staged;       /* tiles pass through a buffer */
    bool converted;    /* the offsets are not the bounds as they stand */
    int64_t bands;     /* of rows; with several, the host needs to know the bounds */
    int64_t long_rows; /* as in axf_wide_segments */
    int64_t pieces;    /* these two as in axf_wide_settle_job */
    int64_t piece_limbs;
    int64_t window; /* the segments whose bounds are at hand together, and the most in a panel */
    int64_t slots;  /* the most in a panel */
    int64_t working_bytes;
} axf_wide_plan;

/* Each is the lowest index, or AXF_NONE_FOUND. */
typedef struct axf_wide_faults {
    int64_t offset;
    int64_t overflow;
} axf_wide_faults;

void axf_plan_wide(const axf_step *step, const axf_wide *what, axf_wide_plan *plan);
/* Whether its bands or panels would decode the input's chunks again and again. */
bool axf_wide_rereads(const axf_wide *what, const axf_wide_plan *plan);
/* These lay items over a job whose tile, or whose entries, are set, and return their number. */
int64_t axf_spread_count(const axf_step *step, axf_wide_count_job *job);
int64_t axf_spread_settle(const axf_step *step, axf_wide_settle_job *job);

axfold_status axf_run_wide(axf_step *step, const axf_wide *what, const axf_wide_plan *plan,
                           axf_wide_faults *faults);

#endif
