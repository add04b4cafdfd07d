#include "backends/cpu/strips.h"

#include <pthread.h>

enum {
    /* The most that a task reads, so that a cancellation is soon noticed. */
    TASK_BYTES = 32 << 20,
    LOCKS = 16
};

typedef struct summing {
    axf_queue *queue;
    const cpu_strips *what;
    int threads;
    int64_t splits;          /* of each strip's rows among tasks */
    int64_t strips_per_task; /* when there is one split */

    /* One or the other. */
    cpu_outlet *outlet;
    double *enclosures;
    pthread_mutex_t locks[LOCKS]; /* for tasks that share a strip */
} summing;

static cpu_strip strip_at(const cpu_walk *walk, int64_t number) {
    int64_t across = walk->groups.extent[0];
    int64_t start = number % walk->strips_across * walk->strip;
    int64_t group = number / walk->strips_across * across + start;
    int64_t groups = axf_min(walk->strip, across - start);
    return (cpu_strip){.number = number,
                       .group = group,
                       .groups = groups,
                       .lanes = groups * walk->fold * walk->period,
                       .first = group * walk->period,
                       .outputs = groups * walk->period};
}

/* Merges the lanes of each output. Returns the array that then holds the strip's outputs. */
static const double *fold(const summing *job, const cpu_strip *s, double *lanes, double *spare,
                          double *folded) {
    const cpu_simd *simd = job->queue->simd;
    int64_t period = job->what->walk.period;
    int64_t pitch = job->what->walk.fold * period;
    int64_t left = job->what->walk.fold;
    if (left == 1) {
        return lanes;
    }
    /* Halve each group while that fills vectors, then go across the groups. */
    while (left / 2 * period >= simd->step) {
        int64_t half = left / 2;
        left -= half;
        for (int64_t g = 0; g < s->groups; g++) {
            double *group = lanes + g * pitch;
            simd->merge(group, CPU_PITCH, group + left * period, CPU_PITCH, half * period);
        }
    }
    for (int64_t position = 0; position < left; position++) {
        double *into = position == 0 ? folded : spare;
        for (int64_t i = 0; i < period; i++) {
            for (int64_t g = 0; g < s->groups; g++) {
                axf_put_enclosure(
                    into, CPU_PITCH, g * period + i,
                    axf_get_enclosure(lanes, CPU_PITCH, g * pitch + position * period + i));
            }
        }
        if (position > 0) {
            simd->merge(folded, CPU_PITCH, spare, CPU_PITCH, s->outputs);
        }
    }
    return folded;
}

static void sum_strip(summing *job, cpu_scratch *scratch, const cpu_strip *s, int64_t begin,
                      int64_t end) {
    const cpu_strips *what = job->what;
    const cpu_simd *simd = job->queue->simd;
    double *total = scratch->total.fields;
    for (int64_t row = begin; row < end; row += what->run) {
        double *running = row == begin ? total : scratch->running.fields;
        what->enclose(what, s, row, axf_min(row + what->run, end), running, scratch->folded.fields);
        if (running != total) {
            simd->merge(total, CPU_PITCH, running, CPU_PITCH, s->lanes);
        }
    }

    const double *sums = fold(job, s, total, scratch->running.fields, scratch->folded.fields);
    if (job->outlet) {
        cpu_emit(job->outlet, sums, CPU_PITCH, s->first, s->outputs, what->skips);
        return;
    }
    pthread_mutex_t *lock = &job->locks[s->number % LOCKS];
    pthread_mutex_lock(lock);
    simd->merge(job->enclosures + s->first, what->outputs, sums, CPU_PITCH, s->outputs);
    pthread_mutex_unlock(lock);
}

static axfold_status sum_task(void *user, int worker, int64_t task, axfold_error *error) {
    summing *job = user;
    const cpu_walk *walk = &job->what->walk;
    cpu_buffer *scratch = &job->queue->scratch[worker];
    AXF_TRY(cpu_reserve(scratch, sizeof(cpu_scratch), error));

    int64_t per_split = axf_pieces(walk->strips, job->strips_per_task);
    int64_t rows = axf_pieces(walk->row_count, job->splits);
    int64_t begin = task / per_split * rows;
    int64_t first = task % per_split * job->strips_per_task;
    for (int64_t i = first; i < axf_min(first + job->strips_per_task, walk->strips); i++) {
        cpu_strip s = strip_at(walk, i);
        if (!job->outlet || !job->what->at_once ||
            !job->what->at_once(job->what, &s, job->outlet)) {
            sum_strip(job, scratch->data, &s, begin, axf_min(begin + rows, walk->row_count));
        }
    }
    return AXFOLD_OK;
}

static void plan(axf_queue *queue, const cpu_strips *what, summing *job) {
    job->queue = queue;
    job->what = what;

    /* Many more tasks than threads, so that they finish together. */
    int64_t bytes = what->bytes;
    job->threads = cpu_threads_for(queue, (double)bytes);
    int64_t tasks = axf_max(job->threads > 1 ? 16 * job->threads : 1, bytes / TASK_BYTES);
    int64_t rows = what->walk.row_count;
    /* Merging a split costs as much as adding dozens of rows, so short ones only fill the threads.
     */
    int64_t most =
        axf_max(rows / 1024, axf_min(axf_pieces(4L * job->threads, what->walk.strips), rows / 128));
    int64_t splits = axf_clamp(tasks / what->walk.strips, 1, most);
    job->splits = axf_pieces(rows, axf_pieces(rows, splits));
    job->strips_per_task = axf_max(1, what->walk.strips / tasks);
}

static axfold_status run(summing *job, axfold_error *error) {
    for (int i = 0; i < LOCKS; i++) {
        pthread_mutex_init(&job->locks[i], NULL);
    }
    int64_t tasks = job->splits * axf_pieces(job->what->walk.strips, job->strips_per_task);
    axfold_status status =
        axf_pool_run(job->queue->pool, job->threads, tasks, sum_task, job, error);
    for (int i = 0; i < LOCKS; i++) {
        pthread_mutex_destroy(&job->locks[i]);
    }
    return status;
}

axfold_status cpu_enclose_strips(axf_queue *queue, const cpu_strips *what, double *enclosures,
                                 axfold_error *error) {
    summing job = {.enclosures = enclosures};
    plan(queue, what, &job);
    return run(&job, error);
}

axfold_status cpu_sum_strips(axf_queue *queue, const cpu_strips *what, const axf_result *result,
                             axf_doubts *doubts, axfold_error *error) {
    summing job = {0};
    plan(queue, what, &job);
    if (job.splits > 1) {
        size_t bytes = (size_t)what->outputs * sizeof(axf_enclosure);
        AXF_TRY(cpu_reserve(&queue->enclosures, bytes, error));
        job.enclosures = memset(queue->enclosures.data, 0, bytes);
        AXF_TRY(run(&job, error));
        return cpu_settle(queue, job.enclosures, 1, result, doubts, error);
    }
    cpu_outlet outlet;
    AXF_TRY(cpu_open_outlet(queue, result, &outlet, error));
    job.outlet = &outlet;
    AXF_TRY(run(&job, error));
    cpu_close_outlet(&outlet, doubts);
    return AXFOLD_OK;
}
