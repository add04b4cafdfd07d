/* How the cpu backend lays a reduction onto SIMD lanes.
 *
 * Every shape becomes the same loop: rows are added to a strip of lanes, and the lanes are folded
 * into outputs at the end. A group is `period` neighbouring outputs, spread over `fold` positions
 * of the fastest reduced axis:
 *
 *     lane = (group * fold + position) * period + output within the group
 *
 *   wide columns, short rows   fold 1: each lane is an output
 *   long rows                  period 1, and a fold of a few vectors
 *   narrow columns             the period is their number, and a fold lets the lanes read
 *                              unbroken memory
 *   short rows, many times     the fold is the whole row
 */
#ifndef AXF_CPU_WALK_H
#define AXF_CPU_WALK_H

#include "backends/common/layout.h"

/* A sum of at most this many terms spends more on its output than on its adds. */
#define CPU_FEW_TERMS 12

typedef struct cpu_walk {
    int64_t period;
    int64_t fold;
    int64_t lane_stride;

    axf_dims groups;       /* where each group starts; a strip stays within the first axis */
    int64_t strip;         /* groups in a strip */
    int64_t strips_across; /* along that axis */
    int64_t strips;
    bool joined; /* a strip's groups continue each other's lanes, and make one block */

    axf_dims rows;
    int64_t row_count;
    int64_t tail; /* lanes of a shorter row that follows each run along the first axis of rows */
} cpu_walk;

/* step is the number of lanes that the adders work on at once. */
void cpu_plan_walk(const axf_terms *terms, int step, cpu_walk *walk);
/* The same where each lane of the walk stands for `parts` real ones. */
void cpu_plan_wide_walk(const axf_terms *terms, int step, int parts, cpu_walk *walk);
/* The groups and rows of a walk in any array whose maps have the same extents. */
void cpu_lay_walk(const cpu_walk *walk, const axf_terms *terms, axf_dims *groups, axf_dims *rows);

#endif
