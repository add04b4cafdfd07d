/* Starting a kernel.
 *
 * Every kernel is one flat loop over independent items, with no barriers or shared memory, which is
 * what every offload compiler can do well. Its arguments are one struct, mapped to the device.
 *
 * Without a device, each of the context's threads runs the target region on a share of the items.
 * OpenMP's own threads would spin between launches, and would not survive a fork. */
#ifndef AXF_OPENMP_LAUNCH_H
#define AXF_OPENMP_LAUNCH_H

#include "backends/backend.h"

/* With more, gcc's runtime no longer keeps their stacks from one launch to the next, and allocating
 * those anew costs more than the extra threads gain. */
#define OMP_DEVICE_THREADS (1 << 15)

typedef struct omp_grid {
    int device;
    int teams;
    int threads; /* in a team */
} omp_grid;

typedef void (*omp_region)(omp_grid grid, void *job, int64_t begin, int64_t end);

axfold_status omp_launch(const axf_queue *queue, omp_region region, void *job, int64_t items,
                         axfold_error *error);

#define OMP_PRAGMA(text) _Pragma(#text)

#ifdef __clang__

#define OMP_LANES 1
#define OMP_TEAM_THREADS 256

#define OMP_TARGET_LOOP(function)                                                                  \
    OMP_PRAGMA(omp target teams distribute parallel for device(grid.device) num_teams(teams)       \
               thread_limit(grid.threads) num_threads(grid.threads) map(tofrom : job[0 : 1]))      \
    for (int64_t item = begin; item < end; item++) {                                               \
        function(job, item);                                                                       \
    }

#else

/* gcc makes an OpenMP thread a warp, and only `simd` lanes the threads in it.
 *
 * A team is one warp. `parallel` would bring in the device libgomp's barriers and malloc, which
 * cost up to a millisecond a launch, and with which gcc 12's code aborts now and then. */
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

#define OMP_TARGET_LOOP(function)                                                                  \
    OMP_PRAGMA(omp target device(grid.device) OMP_TARGET_LIMIT map(tofrom : job [0:1]))            \
    OMP_PRAGMA(omp teams distribute num_teams(teams) OMP_TEAMS_LIMIT dist_schedule(static, 1))     \
    for (int64_t first = begin; first < end; first += OMP_LANES) {                                 \
        OMP_PRAGMA(omp simd)                                                                       \
        for (int lane = 0; lane < OMP_LANES; lane++) {                                             \
            if (first + lane < end) {                                                              \
                function(job, first + lane);                                                       \
            }                                                                                      \
        }                                                                                          \
    }

#endif

/* Defines name(queue, job, items, error), which runs function(job, item) for each item. The job
 * goes to the device and comes back. */
#define OMP_KERNEL(name, type, function)                                                           \
    typedef type name##_job;                                                                       \
    static void name##_region(omp_grid grid, void *untyped, int64_t begin, int64_t end) {          \
        name##_job *job = untyped;                                                                 \
        int teams = grid.teams;                                                                    \
        OMP_TARGET_LOOP(function)                                                                  \
    }                                                                                              \
    static axfold_status name(const axf_queue *queue, name##_job *job, int64_t items,              \
                              axfold_error *error) {                                               \
        return omp_launch(queue, name##_region, job, items, error);                                \
    }

#endif
