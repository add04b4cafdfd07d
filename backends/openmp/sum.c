/* The OpenMP backend's fast path. */
#include "backends/common/lane.h"
#include "backends/openmp/queue.h"

enum { FEW_TERMS = 16, AT_ONCE = 8 };

/* Where finished enclosures go. */
typedef struct outlet {
    enum { KEEP_PART, MERGE, SETTLE } use;
    double *enclosures;
    axf_result result; /* its number of outputs counts for every use */
    int64_t *doubts;
    int64_t doubt_count;
    int64_t skipped;
} outlet;

typedef struct summing {
    axf_terms terms;
    omp_spread spread;
    outlet out;
} summing;

/* Item (group, output) merges the parts group, group + groups, ... of its output. */
typedef struct merging {
    const double *parts;
    int64_t count;
    int64_t groups;
    outlet out;
} merging;

#pragma omp declare target

AXF_INLINE void emit(outlet *out, int64_t output, int64_t part, axf_enclosure e) {
    int64_t outputs = out->result.outputs;
    if (out->use != SETTLE) {
        double *fields = out->enclosures + part * AXF_ENCLOSURE_FIELDS * outputs;
        if (out->use == MERGE) {
            e = axf_merge(axf_get_enclosure(fields, outputs, output), e);
        }
        axf_put_enclosure(fields, outputs, output, e);
        return;
    }
    if (e.skipped != 0.0) {
        __atomic_fetch_add(&out->skipped, (int64_t)e.skipped, __ATOMIC_RELAXED);
    }
    if (!axf_settle(&out->result, output, e)) {
        int64_t place = __atomic_fetch_add(&out->doubt_count, 1, __ATOMIC_RELAXED);
        if (place < axf_doubt_capacity(outputs)) {
            out->doubts[place] = output;
        }
    }
}

/* A device hides the wait for memory only if several loads are under way before the first add. */
#define ADD_BATCHES(count)                                                                         \
    for (; left >= (count); left -= (count), at += (count)*stride) {                               \
        double reals[count];                                                                       \
        int64_t integers[count];                                                                   \
        OMP_PRAGMA(GCC unroll count)                                                               \
        for (int64_t i = 0; i < (count); i++) {                                                    \
            reals[i] = real ? axf_load_float(type, data, at + i * stride) : 0.0;                   \
            integers[i] = real ? 0 : axf_load_integer(type, data, at + i * stride);                \
        }                                                                                          \
        OMP_PRAGMA(GCC unroll count)                                                               \
        for (int i = 0; i < (count); i++) {                                                        \
            if (real) {                                                                            \
                axf_lane_add_float(type, &lane, reals[i]);                                         \
            } else {                                                                               \
                axf_lane_add_integer(type, &lane, integers[i]);                                    \
            }                                                                                      \
        }                                                                                          \
    }

AXF_INLINE axf_enclosure add_terms(axf_type type, const summing *job, omp_cursor cursor) {
    const bool real = axf_is_float(type);
    const void *data =
        axf_element(type, job->terms.data, axf_offset(&job->terms.kept, cursor.column));
    int64_t stride = job->spread.rows.stride[0];
    axf_lane lane = axf_empty_lane();
    while (cursor.row < cursor.end) {
        int64_t at;
        int64_t left = omp_advance(&job->spread, &cursor, &at);
        if (real && job->terms.skip_nan) {
            int partner = axf_partner(job->terms.paired, cursor.column);
            for (int64_t i = 0; i < left; i++) {
                axf_lane_add_unless_nan(type, &lane, data, at + i * stride, partner);
            }
            continue;
        }
        if (type == AXF_F32 || type == AXF_F64) {
            ADD_BATCHES(32)
        }
        ADD_BATCHES(8)
        ADD_BATCHES(1)
    }
    return axf_lane_enclosure(type, &lane);
}

AXF_INLINE void sum_item(summing *job, int64_t item) {
    omp_cursor cursor = omp_start(&job->spread, item);
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    switch (job->terms.type) {
#define CASE(type)                                                                                 \
    case type:                                                                                     \
        e = add_terms(type, job, cursor);                                                          \
        break;
        AXF_EACH_TYPE(CASE)
    }
    emit(&job->out, cursor.column, cursor.part, e);
}

AXF_INLINE void add_few_terms(axf_type type, const axf_terms *terms, const int64_t *starts,
                              axf_enclosure *sums) {
    axf_lane lanes[AT_ONCE];
#pragma GCC unroll 8
    for (int o = 0; o < AT_ONCE; o++) {
        lanes[o] = axf_empty_lane();
    }
    for (int64_t t = 0; t < terms->terms; t++) {
        const void *data = axf_element(type, terms->data, axf_offset(&terms->reduced, t));
#pragma GCC unroll 8
        for (int o = 0; o < AT_ONCE; o++) {
            axf_lane_add(type, &lanes[o], data, starts[o]);
        }
    }
#pragma GCC unroll 8
    for (int o = 0; o < AT_ONCE; o++) {
        sums[o] = axf_lane_enclosure(type, &lanes[o]);
    }
}

/* With few terms, an item takes several outputs to have several loads under way. */
AXF_INLINE void short_item(summing *job, int64_t item) {
    const axf_terms *terms = &job->terms;
    int64_t outputs = terms->outputs;
    int64_t first = item / 32 * 32 * AT_ONCE + item % 32;
    int64_t starts[AT_ONCE];
    axf_enclosure sums[AT_ONCE];
#pragma GCC unroll 8
    for (int64_t o = 0; o < AT_ONCE; o++) {
        starts[o] = axf_offset(&terms->kept, axf_min(first + 32 * o, outputs - 1));
    }
    if (terms->type == AXF_F32) {
        add_few_terms(AXF_F32, terms, starts, sums);
    } else {
        add_few_terms(AXF_F64, terms, starts, sums);
    }
    /* Read once, as the compiler cannot know that storing an output leaves the job as it is. */
    bool quick = job->out.use == SETTLE && axf_is_plain_sum(&job->out.result, terms->type);
    void *data = job->out.result.data;
    int64_t stride = job->out.result.place.stride[0];
    axf_type type = terms->type;
#pragma GCC unroll 8
    for (int64_t o = 0; o < AT_ONCE; o++) {
        int64_t output = first + 32 * o;
        if (output < outputs &&
            !(quick && axf_store_if_exact(type, sums[o], data, output * stride))) {
            emit(&job->out, output, 0, sums[o]);
        }
    }
}

AXF_INLINE void merge_item(merging *job, int64_t item) {
    int64_t outputs = job->out.result.outputs;
    int64_t output = item % outputs;
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    for (int64_t part = item / outputs; part < job->count; part += job->groups) {
        const double *fields = job->parts + part * AXF_ENCLOSURE_FIELDS * outputs;
        e = axf_merge(e, axf_get_enclosure(fields, outputs, output));
    }
    emit(&job->out, output, item / outputs, e);
}

#pragma omp end declare target

static void run_merge(axf_queue *queue, const double *parts, int64_t count, int64_t groups,
                      outlet *out) {
    merging job = {parts, count, groups, *out};
    OMP_EACH_ITEM(queue, groups * out->result.outputs, merge_item);
    *out = job.out;
}

static void merge_parts(axf_queue *queue, double *parts, int64_t count, outlet *out) {
    /* Many parts are first merged among themselves, in place, rather than all by one item. */
    if (count > 128) {
        outlet fewer = {.use = KEEP_PART, .enclosures = parts, .result = out->result};
        int64_t groups = (int64_t)sqrt((double)count);
        run_merge(queue, parts, count, groups, &fewer);
        count = groups;
    }
    run_merge(queue, parts, count, 1, out);
}

static axfold_status run_sum(axf_queue *queue, const axf_terms *terms, outlet *out,
                             axfold_error *error) {
    summing job = {.terms = *terms, .out = *out};
    if (terms->terms <= FEW_TERMS && terms->type >= AXF_F32 && !terms->skip_nan) {
        OMP_EACH_ITEM(queue, axf_pieces(terms->outputs, 32L * AT_ONCE) * 32, short_item);
        *out = job.out;
        return AXFOLD_OK;
    }
    omp_plan_spread(queue, terms, terms->outputs, &job.spread);
    bool parted = job.spread.parts > 1;
    if (parted) {
        size_t bytes = (size_t)job.spread.items * sizeof(axf_enclosure);
        AXF_TRY(omp_reserve(queue, &queue->partials, bytes, error));
        job.out.use = KEEP_PART;
        job.out.enclosures = queue->partials.data;
    }
    OMP_EACH_ITEM(queue, job.spread.items, sum_item);
    if (parted) {
        merge_parts(queue, job.out.enclosures, job.spread.parts, out);
    } else {
        *out = job.out;
    }
    return AXFOLD_OK;
}

static axfold_status open_outlet(axf_queue *queue, const axf_result *result, outlet *out,
                                 axfold_error *error) {
    size_t bytes = (size_t)axf_doubt_capacity(result->outputs) * sizeof(int64_t);
    AXF_TRY(omp_reserve(queue, &queue->doubts, bytes, error));
    *out = (outlet){.use = SETTLE, .result = *result, .doubts = queue->doubts.data};
    return AXFOLD_OK;
}

static void close_outlet(const outlet *out, axf_doubts *doubts) {
    doubts->picks = axf_doubt_picks(out->doubts, out->doubt_count, out->result.outputs);
    doubts->skipped = out->skipped;
}

axfold_status omp_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error) {
    outlet out;
    AXF_TRY(open_outlet(queue, result, &out, error));
    AXF_TRY(run_sum(queue, terms, &out, error));
    close_outlet(&out, doubts);
    return AXFOLD_OK;
}

axfold_status omp_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error) {
    outlet out = {.use = MERGE, .enclosures = enclosures, .result.outputs = terms->outputs};
    return run_sum(queue, terms, &out, error);
}

axfold_status omp_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error) {
    outlet out;
    AXF_TRY(open_outlet(queue, result, &out, error));
    merge_parts(queue, enclosures, parts, &out);
    close_outlet(&out, doubts);
    return AXFOLD_OK;
}
