/* How a kernel's items are divided among a device's teams, or the host's threads. */
#include "backends/openmp/queue.h"

typedef struct sharing {
    omp_region region;
    int device;
    void *job;
    int64_t items;
    int64_t share;
} sharing;

static axfold_status run_share(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    (void)error;
    const sharing *s = user;
    int64_t begin = task * s->share;
    s->region((omp_grid){s->device, 1, 1}, s->job, begin, axf_min(begin + s->share, s->items));
    return AXFOLD_OK;
}

axfold_status omp_launch(const axf_queue *queue, omp_region region, void *job, int64_t items,
                         axfold_error *error) {
    int64_t groups = axf_pieces(items, OMP_LANES);
    if (groups == 0) {
        return AXFOLD_OK;
    }
    if (queue->on_device) {
        int64_t threads = axf_min(groups, OMP_TEAM_THREADS);
        int64_t teams = axf_pieces(axf_min(groups, OMP_DEVICE_THREADS / OMP_LANES), threads);
        region((omp_grid){queue->device, (int)teams, (int)threads}, job, 0, items);
        return AXFOLD_OK;
    }
    const axf_queue_setup *host = &queue->host;
    sharing s = {region, queue->device, job, items, axf_pieces(groups, host->threads) * OMP_LANES};
    return host->run_tasks(host->pool, host->threads, axf_pieces(items, s.share), run_share, &s,
                           error);
}
