/* How many teams and threads a kernel gets. */
#include "backends/openmp/queue.h"

omp_launch omp_plan_launch(const axf_queue *queue, int64_t items) {
    int64_t groups = axf_max(1, axf_pieces(items, OMP_LANES));
    omp_launch launch = {.items = items, .teams = 1};
    if (queue->on_device) {
        launch.threads = (int)axf_min(OMP_TEAM_THREADS, groups);
        launch.teams = (int)axf_min(axf_pieces(groups, launch.threads),
                                    OMP_DEVICE_THREADS / OMP_LANES / launch.threads);
    } else {
        launch.threads = (int)axf_min(queue->threads, groups);
    }
    launch.share = axf_pieces(groups, launch.threads) * OMP_LANES;
    return launch;
}
