/* The cpu backend's fast path: threads walk strips of lanes, as walk.h lays them out. */
#include "backends/cpu/queue.h"
#include "backends/cpu/walk.h"

#include <pthread.h>

enum {
    /* Rows that a lane takes before it becomes an enclosure. Short runs keep intervals tight. */
    RUN = 2048,
    /* The most that a task reads, so that a cancellation is soon noticed. */
    TASK_BYTES = 32 << 20,
    LOCKS = 16
};

typedef struct summing {
    axf_queue *queue;
    const axf_terms *terms;
    cpu_walk walk;
    cpu_adder add;
    int threads;
    int64_t splits;          /* of each strip's rows among tasks */
    int64_t strips_per_task; /* when there is one split */

    /* One or the other. */
    cpu_outlet *outlet;
    double *enclosures;
    pthread_mutex_t locks[LOCKS]; /* for tasks that share a strip */
} summing;

typedef struct strip {
    int64_t number;
    const void *data;
    int64_t groups;
    int64_t lanes;
    int64_t first; /* output */
    int64_t outputs;
} strip;

static strip strip_at(const summing *job, int64_t number) {
    const cpu_walk *walk = &job->walk;
    int64_t across = walk->groups.extent[0];
    int64_t start = number % walk->strips_across * walk->strip;
    int64_t group = number / walk->strips_across * across + start;
    int64_t groups = axf_min(walk->strip, across - start);
    return (strip){
        .number = number,
        .data = axf_element(job->terms->type, job->terms->data, axf_offset(&walk->groups, group)),
        .groups = groups,
        .lanes = groups * walk->fold * walk->period,
        .first = group * walk->period,
        .outputs = groups * walk->period};
}

/* Adds rows [begin, end) to running sums that start from zero. */
static void add_rows(const summing *job, const strip *s, int64_t begin, int64_t end,
                     double *running) {
    const cpu_walk *walk = &job->walk;
    axf_type type = job->terms->type;
    int64_t blocks = walk->joined ? 1 : s->groups;
    int64_t width = s->lanes / blocks;
    int64_t run = walk->rows.extent[0];
    cpu_block block = {.lane_stride = walk->lane_stride,
                       .row_stride = walk->rows.stride[0],
                       .paired = job->terms->paired};
    for (int64_t row = begin; row < end;) {
        int64_t left = run - row % run;
        int64_t rows = axf_min(left, end - row);
        int64_t offset = axf_offset(&walk->rows, row);
        for (int64_t b = 0; b < blocks; b++) {
            block.data = axf_element(type, s->data, offset + b * walk->groups.stride[0]);
            block.width = width;
            block.rows = rows;
            block.fresh = row == begin;
            job->add(&block, running + b * width);
            if (rows == left && walk->tail) {
                block.data = axf_element(type, block.data, rows * block.row_stride);
                block.width = walk->tail;
                block.rows = 1;
                block.fresh = false;
                job->add(&block, running + b * width);
            }
        }
        row += rows;
    }
}

/* Merges the lanes of each output. Returns the array that then holds the strip's outputs. */
static const double *fold(const summing *job, const strip *s, double *lanes, double *spare,
                          double *folded) {
    const cpu_simd *simd = job->queue->simd;
    int64_t period = job->walk.period;
    int64_t pitch = job->walk.fold * period;
    int64_t left = job->walk.fold;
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

/* Short sums would spend most of their time after the adds, so they first try a short cut. */
static bool summed_at_once(const summing *job, const strip *s) {
    const axf_terms *terms = job->terms;
    const cpu_simd *simd = job->queue->simd;
    const cpu_walk *walk = &job->walk;
    if (!job->outlet || terms->terms < 2 || terms->terms > CPU_FEW_TERMS ||
        walk->fold * walk->period > 1 || walk->rows.rank > 1 || s->outputs % simd->step != 0 ||
        terms->skip_nan || !axf_is_float(terms->type) || job->outlet->result->mean ||
        job->outlet->result->type != terms->type) {
        return false;
    }
    void *out;
    cpu_block block = {.data = s->data,
                       .width = s->outputs,
                       .lane_stride = walk->lane_stride,
                       .rows = terms->terms,
                       .row_stride = walk->rows.stride[0]};
    return cpu_outlet_span(job->outlet, s->first, s->outputs, &out) &&
           simd->sum_few(terms->type, &block, out);
}

static void sum_strip(summing *job, cpu_scratch *scratch, const strip *s, int64_t begin,
                      int64_t end) {
    const axf_terms *terms = job->terms;
    const cpu_simd *simd = job->queue->simd;
    bool interval = terms->type == AXF_F16 || terms->type == AXF_F32;
    double *total = scratch->total.fields;
    for (int64_t row = begin; row < end; row += RUN) {
        double *running = row == begin ? total : scratch->running.fields;
        if (interval) {
            cpu_round_down(true);
        }
        add_rows(job, s, row, axf_min(row + RUN, end), running);
        if (interval) {
            cpu_round_down(false);
        }
        simd->enclose(terms->type, terms->skip_nan, running, s->lanes);
        if (running != total) {
            simd->merge(total, CPU_PITCH, running, CPU_PITCH, s->lanes);
        }
    }

    const double *sums = fold(job, s, total, scratch->running.fields, scratch->folded.fields);
    if (job->outlet) {
        cpu_emit(job->outlet, sums, CPU_PITCH, s->first, s->outputs, terms->skip_nan);
        return;
    }
    pthread_mutex_t *lock = &job->locks[s->number % LOCKS];
    pthread_mutex_lock(lock);
    simd->merge(job->enclosures + s->first, terms->outputs, sums, CPU_PITCH, s->outputs);
    pthread_mutex_unlock(lock);
}

static axfold_status sum_task(void *user, int worker, int64_t task, axfold_error *error) {
    summing *job = user;
    const cpu_walk *walk = &job->walk;
    cpu_buffer *scratch = &job->queue->scratch[worker];
    AXF_TRY(cpu_reserve(scratch, sizeof(cpu_scratch), error));

    int64_t per_split = axf_pieces(walk->strips, job->strips_per_task);
    int64_t rows = axf_pieces(walk->row_count, job->splits);
    int64_t begin = task / per_split * rows;
    int64_t first = task % per_split * job->strips_per_task;
    for (int64_t i = first; i < axf_min(first + job->strips_per_task, walk->strips); i++) {
        strip s = strip_at(job, i);
        if (!summed_at_once(job, &s)) {
            sum_strip(job, scratch->data, &s, begin, axf_min(begin + rows, walk->row_count));
        }
    }
    return AXFOLD_OK;
}

static void plan(axf_queue *queue, const axf_terms *terms, summing *job) {
    job->queue = queue;
    job->terms = terms;
    job->add = queue->simd->adder(terms->type, terms->skip_nan);
    cpu_plan_walk(terms, queue->simd->step, &job->walk);

    /* Many more tasks than threads, so that they finish together. */
    int64_t bytes = terms->outputs * terms->terms * axf_size(terms->type);
    job->threads = cpu_threads_for(queue, (double)bytes);
    int64_t tasks = axf_max(job->threads > 1 ? 16 * job->threads : 1, bytes / TASK_BYTES);
    int64_t rows = job->walk.row_count;
    /* Merging a split costs as much as adding dozens of rows, so short ones only fill the threads.
     */
    int64_t most =
        axf_max(rows / 1024, axf_min(axf_pieces(4L * job->threads, job->walk.strips), rows / 128));
    int64_t splits = axf_clamp(tasks / job->walk.strips, 1, most);
    job->splits = axf_pieces(rows, axf_pieces(rows, splits));
    job->strips_per_task = axf_max(1, job->walk.strips / tasks);
}

static axfold_status run(summing *job, axfold_error *error) {
    for (int i = 0; i < LOCKS; i++) {
        pthread_mutex_init(&job->locks[i], NULL);
    }
    int64_t tasks = job->splits * axf_pieces(job->walk.strips, job->strips_per_task);
    axfold_status status =
        axf_pool_run(job->queue->pool, job->threads, tasks, sum_task, job, error);
    for (int i = 0; i < LOCKS; i++) {
        pthread_mutex_destroy(&job->locks[i]);
    }
    return status;
}

axfold_status cpu_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error) {
    summing job = {.enclosures = enclosures};
    plan(queue, terms, &job);
    return run(&job, error);
}

axfold_status cpu_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error) {
    summing job = {0};
    plan(queue, terms, &job);
    if (job.splits > 1) {
        size_t bytes = (size_t)terms->outputs * sizeof(axf_enclosure);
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
