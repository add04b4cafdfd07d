#include "plugin/permute.h"

#include "backends/common/kernel_list.h"
#include "backends/common/permute.h"
#include "backends/common/tile_shape.h"

enum {
    /* Neighbouring strands that should write one run. */
    WARP = 32,
    /* A shorter strand does not repay finding its start. */
    USEFUL_STRAND = 16,
    /* A task repays waking a thread, and yet ends soon after the host cancels. */
    FEWEST_TILES = 4,
    MOST_TILES = 512,
    TASKS_PER_THREAD = 8
};

static int64_t plan_tiles(axf_permute_job *job, int threads) {
    const axf_copy *copy = &job->copy;
    axf_shape_copy_tile(copy, AXF_PERMUTE_TILE_BYTES / copy->size, job->tile);
    job->tiles = 1;
    for (int d = 0; d < copy->to.rank; d++) {
        job->tiles *= axf_pieces(copy->to.extent[d], axf_max(job->tile[d], 1));
    }
    job->tiles_in_item = axf_clamp(axf_pieces(job->tiles, (int64_t)TASKS_PER_THREAD * threads),
                                   FEWEST_TILES, MOST_TILES);
    return axf_pieces(job->tiles, job->tiles_in_item);
}

/* Strands take the source's fastest axis that is long enough, so that they use up the cache lines
 * that they touch; failing that, the one where they are longest. */
static int64_t plan_strands(axf_permute_job *job) {
    const axf_copy *copy = &job->copy;
    const int64_t *extent = copy->to.extent;
    int order[AXF_MAX_DIMS] = {0};
    axf_order_by_stride(copy->from.rank, copy->from.stride, order);
    int64_t longest = 0;
    for (int k = 0; k < copy->to.rank && longest < USEFUL_STRAND; k++) {
        int axis = order[k];
        int64_t faster = 1;
        for (int d = 0; d < axis; d++) {
            faster *= extent[d];
        }
        int64_t interleave = axf_min(axf_pieces(WARP, faster), extent[axis]);
        if (extent[axis] / interleave > longest) {
            longest = extent[axis] / interleave;
            job->along = axis;
            job->interleave = interleave;
        }
    }
    int64_t length = extent[job->along];
    return copy->count / length * job->interleave *
           axf_pieces(length, job->interleave * AXF_STRAND);
}

axfold_status axf_run_permute(const axf_backend *table, axf_queue *queue, int threads,
                              const axf_copy *copy, axfold_error *error) {
    axf_permute_job job = {.copy = *copy, .interleave = 1};
    bool tiled = table == axf_cpu_backend();
    axf_widen_copy(&job.copy, tiled ? 16 : 8);
    int64_t items = tiled ? plan_tiles(&job, threads) : plan_strands(&job);
    return table->run(queue, AXF_KERNEL_permute, &job, items, error);
}
