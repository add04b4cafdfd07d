/* Prefix sums along an axis: the loop over tiles, and the kernels' passes over one tile. */
#ifndef AXF_SCAN_H
#define AXF_SCAN_H

#include "backends/common/scan.h"
#include "plugin/step.h"
#include "plugin/tiles.h"

typedef struct axf_scan {
    const axf_array *input;
    const axf_array *output;
    int axis;
    bool leading_zero; /* the output starts with the empty sum, and its length says where it ends */
} axf_scan;

typedef struct axf_scanned {
    int64_t recomputed; /* prefixes that took the exact fallback */
    int64_t overflow;   /* the lowest row-major index that does not fit, or AXF_NO_OVERFLOW */
} axf_scanned;

void axf_plan_scan(const axf_step *step, const axf_scan *what, axf_tiles *tiles);
axfold_status axf_run_scan(axf_step *step, const axf_scan *what, const axf_tiles *tiles,
                           axf_scanned *outcome);

/* A temporary in the backend's memory that only grows. */
typedef struct axf_growing {
    void *data;
    int64_t bytes;
} axf_growing;

/* Its contents are lost if it grows. */
axfold_status axf_grow(axf_step *step, axf_growing *table, int64_t bytes);

/* What the passes keep from tile to tile. */
typedef struct axf_scanner {
    axf_step *step;
    axf_scanned outcome;
    axf_growing starts;
    axf_growing doubts;
    axf_growing words;
} axf_scanner;

/* What lines that cross tiles have summed to so far. Both are NULL for whole lines. */
typedef struct axf_carries {
    void *running;
    int64_t *exact;
} axf_carries;

/* Cuts a job's lines into pieces that suit the backend. */
void axf_cut_lines(const axf_step *step, axf_scan_job *job);
/* Stores the prefixes that enclosures settle, and moves the running carries past the tile. */
axfold_status axf_scan_tile(axf_scanner *scanner, axf_scan_job *job, axf_carries carries,
                            bool *doubted);
/* Stores the others, unless only_carry, and moves both carries past the tile from the exact one. */
axfold_status axf_scan_tile_exactly(axf_scanner *scanner, const axf_scan_job *job,
                                    axf_carries carries, bool only_carry);

#endif
