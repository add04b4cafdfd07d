/* Prefix sums of counts, for a backend without a library for them. Item i is span i of the counts.
 */
#ifndef AXF_COMMON_PREFIX_H
#define AXF_COMMON_PREFIX_H

#include "backends/common/portable.h"

typedef struct axf_prefix_totals_job {
    int64_t *counts;
    int64_t length;
    int64_t span;
    int64_t *totals; /* of each span, and then of all the spans before it; NULL for a single one */
} axf_prefix_totals_job;
typedef axf_prefix_totals_job axf_prefix_spread_job;

AXF_INLINE void axf_prefix_totals(const axf_prefix_totals_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t stop = axf_min((item + 1) * job->span, job->length);
        int64_t total = 0;
        for (int64_t i = item * job->span; i < stop; i++) {
            total += job->counts[i];
        }
        job->totals[item] = total;
    }
}

AXF_INLINE void axf_prefix_spread(const axf_prefix_spread_job *job, int64_t begin, int64_t end) {
    int64_t *counts = job->counts;
    for (int64_t item = begin; item < end; item++) {
        int64_t stop = axf_min((item + 1) * job->span, job->length);
        int64_t before = job->totals ? job->totals[item] : 0;
        for (int64_t i = item * job->span; i < stop; i++) {
            int64_t count = counts[i];
            counts[i] = before;
            before += count;
        }
    }
}

#endif
