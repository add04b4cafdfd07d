/* The Krylov kernels a row at a time, which vectorises. Each lane does what it does in the common
 * walk, which is left the last block if that is short. */
#include "backends/common/krylov.h"
#include "backends/cpu/vector.h"

enum { LANES = AXF_KRYLOV_LANES };

/* A row of a term. spare is room for it. */
AXF_INLINE const double *row_of(const axf_summand *term, int64_t at, double *spare) {
    const double *row = term->vector + at;
    if (!term->turned) {
        return row;
    }
    for (int lane = 0; lane < LANES; lane += 2) {
        spare[lane] = -row[lane + 1];
        spare[lane + 1] = row[lane];
    }
    return spare;
}

AXF_INLINE bool has_whole_block(const axf_krylov_dots_job *job, int64_t item, int64_t end) {
    return item % LANES == 0 && item + LANES <= end &&
           axf_lane_start(item) + AXF_KRYLOV_BLOCK <= job->length;
}

bool FOR_PATH(cpu_krylov_dots)(const axf_krylov_dots_job *job, int64_t begin, int64_t end) {
    for (; has_whole_block(job, begin, end); begin += LANES) {
        int64_t first = axf_lane_start(begin);
        for (int t = 0; t < job->count; t++) {
            double sums[LANES] = {0};
            for (int64_t at = first; at < first + AXF_KRYLOV_BLOCK; at += LANES) {
                double spare[LANES];
                const double *row = row_of(&job->terms[t], at, spare);
                for (int lane = 0; lane < LANES; lane++) {
                    sums[lane] = fma(row[lane], job->target[at + lane], sums[lane]);
                }
            }
            memcpy(job->partials + t * job->items + begin, sums, sizeof sums);
        }
    }
    axf_krylov_dots(job, begin, end);
    return true;
}

bool FOR_PATH(cpu_krylov_combine)(const axf_krylov_combine_job *job, int64_t begin, int64_t end) {
    for (; has_whole_block(job, begin, end); begin += LANES) {
        int64_t first = axf_lane_start(begin);
        double squares[LANES] = {0};
        for (int64_t at = first; at < first + AXF_KRYLOV_BLOCK; at += LANES) {
            double sums[LANES] = {0};
            for (int t = 0; t < job->count; t++) {
                double spare[LANES];
                const double *row = row_of(&job->terms[t], at, spare);
                for (int lane = 0; lane < LANES; lane++) {
                    sums[lane] = fma(job->terms[t].factor, row[lane], sums[lane]);
                }
            }
            double *target = job->target + at;
            for (int lane = 0; lane < LANES; lane++) {
                target[lane] = sums[lane];
                squares[lane] = fma(sums[lane], sums[lane], squares[lane]);
            }
        }
        memcpy(job->partials + begin, squares, sizeof squares);
    }
    axf_krylov_combine(job, begin, end);
    return true;
}
