/* The cpu backend's fast path for the elements of one array. */
#include "backends/cpu/strips.h"

/* Short runs keep intervals tight. */
enum { RUN = 2048 };

typedef struct summing {
    cpu_strips strips;
    const axf_terms *terms;
    cpu_adder add;
} summing;

static const void *start_of(const summing *job, const cpu_strip *s) {
    return axf_element(job->terms->type, job->terms->data,
                       axf_offset(&job->strips.walk.groups, s->group));
}

/* Adds rows [begin, end) to running sums that start from zero. */
static void add_rows(const summing *job, const cpu_strip *s, int64_t begin, int64_t end,
                     double *running) {
    const cpu_walk *walk = &job->strips.walk;
    axf_type type = job->terms->type;
    const void *data = start_of(job, s);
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
            block.data = axf_element(type, data, offset + b * walk->groups.stride[0]);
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

static void enclose_rows(const cpu_strips *what, const cpu_strip *s, int64_t begin, int64_t end,
                         double *lanes, double *spare) {
    (void)spare;
    const summing *job = (const summing *)what;
    const axf_terms *terms = job->terms;
    bool interval = terms->type == AXF_F16 || terms->type == AXF_F32;
    if (interval) {
        cpu_round_down(true);
    }
    add_rows(job, s, begin, end, lanes);
    if (interval) {
        cpu_round_down(false);
    }
    what->simd->enclose(terms->type, terms->skip_nan, lanes, s->lanes);
}

/* Short sums would spend most of their time after the adds, so they first try a short cut. */
static bool summed_at_once(const cpu_strips *what, const cpu_strip *s, cpu_outlet *outlet) {
    const summing *job = (const summing *)what;
    const axf_terms *terms = job->terms;
    const cpu_simd *simd = what->simd;
    const cpu_walk *walk = &what->walk;
    if (terms->terms < 2 || terms->terms > CPU_FEW_TERMS || walk->fold * walk->period > 1 ||
        walk->rows.rank > 1 || s->outputs % simd->step != 0 || terms->skip_nan ||
        !axf_is_float(terms->type) || outlet->result->mean || outlet->result->type != terms->type) {
        return false;
    }
    void *out;
    cpu_block block = {.data = start_of(job, s),
                       .width = s->outputs,
                       .lane_stride = walk->lane_stride,
                       .rows = terms->terms,
                       .row_stride = walk->rows.stride[0]};
    return cpu_outlet_span(outlet, s->first, s->outputs, &out) &&
           simd->sum_few(terms->type, &block, out);
}

static void plan(const axf_queue *queue, const axf_terms *terms, summing *job) {
    *job = (summing){.strips = {.simd = queue->simd,
                                .outputs = terms->outputs,
                                .bytes = terms->outputs * terms->terms * axf_size(terms->type),
                                .run = RUN,
                                .skips = terms->skip_nan,
                                .enclose = enclose_rows,
                                .at_once = summed_at_once},
                     .terms = terms,
                     .add = queue->simd->adder(terms->type, terms->skip_nan)};
    cpu_plan_walk(terms, queue->simd->step, &job->strips.walk);
}

axfold_status cpu_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error) {
    summing job;
    plan(queue, terms, &job);
    return cpu_enclose_strips(queue, &job.strips, enclosures, error);
}

axfold_status cpu_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error) {
    summing job;
    plan(queue, terms, &job);
    return cpu_sum_strips(queue, &job.strips, result, doubts, error);
}
