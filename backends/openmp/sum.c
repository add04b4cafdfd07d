/* The OpenMP backend's fast path. */
#include "backends/common/lane.h"
#include "backends/openmp/outlet.h"

enum { FEW_TERMS = 16, AT_ONCE = 8 };

typedef struct summing {
    axf_terms terms;
    omp_spread spread;
    omp_outlet out;
} summing;

#pragma omp declare target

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
    omp_emit(&job->out, cursor.column, cursor.part, e);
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
    bool quick = job->out.use == OMP_SETTLE && axf_is_plain_sum(&job->out.result, terms->type);
    void *data = job->out.result.data;
    int64_t stride = job->out.result.place.stride[0];
    axf_type type = terms->type;
#pragma GCC unroll 8
    for (int64_t o = 0; o < AT_ONCE; o++) {
        int64_t output = first + 32 * o;
        if (output < outputs &&
            !(quick && axf_store_if_exact(type, sums[o], data, output * stride))) {
            omp_emit(&job->out, output, 0, sums[o]);
        }
    }
}

#pragma omp end declare target

OMP_KERNEL(launch_sum, summing, sum_item)
OMP_KERNEL(launch_short, summing, short_item)

static axfold_status run_sum(axf_queue *queue, const axf_terms *terms, omp_outlet *out,
                             axfold_error *error) {
    summing job = {.terms = *terms, .out = *out};
    if (terms->terms <= FEW_TERMS && terms->type >= AXF_F32 && !terms->skip_nan) {
        AXF_TRY(launch_short(queue, &job, axf_pieces(terms->outputs, 32L * AT_ONCE) * 32, error));
        *out = job.out;
        return AXFOLD_OK;
    }
    omp_plan_spread(queue, terms, terms->outputs, &job.spread);
    AXF_TRY(omp_open_parts(queue, job.spread.parts, out, &job.out, error));
    AXF_TRY(launch_sum(queue, &job, job.spread.items, error));
    return omp_close_parts(queue, job.spread.parts, &job.out, out, error);
}

axfold_status omp_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error) {
    omp_outlet out;
    AXF_TRY(omp_open_outlet(queue, result, &out, error));
    AXF_TRY(run_sum(queue, terms, &out, error));
    omp_close_outlet(&out, doubts);
    return AXFOLD_OK;
}

axfold_status omp_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error) {
    omp_outlet out = {.use = OMP_MERGE, .enclosures = enclosures, .result.outputs = terms->outputs};
    return run_sum(queue, terms, &out, error);
}
