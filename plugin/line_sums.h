/* Running the kernels of backends/common/line_sums.h, and their fallback. */
#ifndef AXF_LINE_SUMS_H
#define AXF_LINE_SUMS_H

#include "backends/common/line_sums.h"
#include "plugin/primitives.h"

/* Each is the lowest, or AXF_NONE_FOUND. After a bad entry the sums mean nothing. */
typedef struct axf_line_faults {
    int64_t bad_entry;  /* whose minor index is out of range */
    int64_t overflow;   /* an item whose integer does not fit */
    int64_t recomputed; /* no fault: the number of items that took the fallback */
} axf_line_faults;

/* Whether long lines go through the tree, which takes a byte for each entry and output. */
bool axf_needs_tree(const axf_step *step, int64_t entries, int64_t longest);

/* The job has its entries, x, y and width. No line is longer than `longest`. */
axfold_status axf_sum_lines(axf_step *step, axf_line_sums_job *job, int64_t longest,
                            axf_line_faults *faults);

#endif
