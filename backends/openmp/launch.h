/* Starting a kernel.
 *
 * Every kernel is one flat loop over independent items, with no barriers or shared memory, which is
 * what every offload compiler can do well. Its arguments are one struct, mapped to the device. */
#ifndef AXF_OPENMP_LAUNCH_H
#define AXF_OPENMP_LAUNCH_H

#include "backends/backend.h"

/* With more, gcc's runtime no longer keeps their stacks from one launch to the next, and allocating
 * those anew costs more than the extra threads gain. */
#define OMP_DEVICE_THREADS (1 << 15)

typedef struct omp_launch {
    int64_t items;
    int teams;
    int threads;
    int64_t share; /* the items of one thread, if there is one team */
} omp_launch;

omp_launch omp_plan_launch(const axf_queue *queue, int64_t items);

#define OMP_PRAGMA(text) _Pragma(#text)

/* OMP_EACH_ITEM runs function(&job, item) for each item. job is a variable of the caller, which
 * goes to the device and comes back. */

#ifdef __clang__

#define OMP_LANES 1
#define OMP_TEAM_THREADS 256

#define OMP_EACH_ITEM(queue, count, function)                                                      \
    do {                                                                                           \
        omp_launch launch_ = omp_plan_launch(queue, count);                                        \
        int64_t end_ = launch_.items;                                                              \
        OMP_PRAGMA(omp target teams distribute parallel for device((queue)->device)                \
                   num_teams(launch_.teams) thread_limit(launch_.threads)                          \
                   num_threads(launch_.threads) map(tofrom : job) firstprivate(end_))              \
        for (int64_t item_ = 0; item_ < end_; item_++) {                                           \
            function(&job, item_);                                                                 \
        }                                                                                          \
    } while (0)

#else

/* gcc makes an OpenMP thread a warp, and only `simd` lanes the threads in it.
 *
 * A team is one warp, and `parallel` stays on the host, where each thread runs a target region of
 * its own. On a device, `parallel` brings in libgomp's barriers and malloc, which cost up to a
 * millisecond a launch and, in gcc 12, now and then abort the process. */
#define OMP_LANES 32
#define OMP_TEAM_THREADS 1

/* On `teams` the limit makes the device call malloc too, but gcc 11 takes it nowhere else. */
#if __GNUC__ >= 12
#define OMP_TARGET_LIMIT thread_limit(1)
#define OMP_TEAMS_LIMIT
#else
#define OMP_TARGET_LIMIT
#define OMP_TEAMS_LIMIT thread_limit(1)
#endif

#define OMP_EACH_ITEM(queue, count, function)                                                      \
    do {                                                                                           \
        omp_launch launch_ = omp_plan_launch(queue, count);                                        \
        OMP_PRAGMA(omp parallel for num_threads(launch_.threads))                                  \
        for (int thread_ = 0; thread_ < launch_.threads; thread_++) {                              \
            int64_t begin_ = thread_ * launch_.share;                                              \
            int64_t end_ = axf_min(begin_ + launch_.share, launch_.items);                         \
            int teams_ = launch_.teams;                                                            \
            OMP_PRAGMA(omp target device((queue)->device) OMP_TARGET_LIMIT map(tofrom              \
                                                                               : job)              \
                           firstprivate(begin_, end_, teams_))                                     \
            OMP_PRAGMA(omp teams distribute num_teams(teams_)                                      \
                           OMP_TEAMS_LIMIT dist_schedule(static, 1))                               \
            for (int64_t first_ = begin_; first_ < end_; first_ += OMP_LANES) {                    \
                OMP_PRAGMA(omp simd)                                                               \
                for (int lane_ = 0; lane_ < OMP_LANES; lane_++) {                                  \
                    if (first_ + lane_ < end_) {                                                   \
                        function(&job, first_ + lane_);                                            \
                    }                                                                              \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#endif

#endif
