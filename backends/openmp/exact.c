/* The OpenMP backend's exact fallback. Items keep their accumulators in device memory, interleaved,
 * because a compiler may give a device thread almost no stack. */
#include "backends/openmp/queue.h"

/* Items in one launch, which bounds the memory of their accumulators. */
enum { ITEMS = OMP_DEVICE_THREADS };

typedef struct adding {
    axf_terms terms;
    omp_spread spread;
    axf_picks picks;
    int64_t *words;
    int64_t *scratch;
    int64_t pitch;
    int64_t first; /* item */
} adding;

typedef struct settling {
    axf_type type;
    axf_picks picks;
    int64_t *words;
    axf_result result;
    axf_indices indices;
    int64_t overflow;
} settling;

#pragma omp declare target

AXF_INLINE void add_terms(axf_type type, const adding *job, omp_cursor cursor, int64_t *own) {
    int64_t output = axf_pick(&job->picks, cursor.column);
    int64_t start = axf_offset(&job->terms.kept, output);
    int64_t stride = job->spread.rows.stride[0];
    int64_t pitch = job->pitch;
    int since_carry = 0;
    while (cursor.row < cursor.end) {
        int64_t at;
        int64_t count = omp_advance(&job->spread, &cursor, &at);
        for (int64_t i = 0; i < count; i++) {
            axf_fixed_add_term(type, own, pitch, &job->terms, output, start + at + i * stride);
            if (++since_carry == axf_carry_period(type)) {
                axf_fixed_carry(type, own, pitch);
                since_carry = 0;
            }
        }
    }
}

AXF_INLINE void add_item(const adding *job, int64_t item) {
    axf_type type = job->terms.type;
    int64_t size = axf_words(type);
    int64_t *own = job->scratch + item;
    for (int64_t i = 0; i < size; i++) {
        own[i * job->pitch] = 0;
    }
    omp_cursor cursor = omp_start(&job->spread, job->first + item);
    if (type == AXF_F32) {
        add_terms(AXF_F32, job, cursor, own);
    } else if (type == AXF_F64) {
        add_terms(AXF_F64, job, cursor, own);
    } else {
        add_terms(type, job, cursor, own);
    }
    axf_fixed_carry(type, own, job->pitch);
    for (int64_t i = 0; i < size; i++) {
        int64_t word = own[i * job->pitch];
        if (word != 0) {
            __atomic_fetch_add(job->words + cursor.column * size + i, word, __ATOMIC_RELAXED);
        }
    }
}

AXF_INLINE void settle_item(settling *job, int64_t item) {
    int64_t output = axf_pick(&job->picks, item);
    if (!axf_fixed_settle(job->type, job->words + item * axf_words(job->type), &job->result,
                          output)) {
        int64_t index = job->indices.first + axf_offset(&job->indices.dims, output);
        int64_t lowest = AXF_NO_OVERFLOW;
        while (index < lowest && !__atomic_compare_exchange_n(&job->overflow, &lowest, index, false,
                                                              __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        }
    }
}

#pragma omp end declare target

axfold_status omp_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error) {
    adding job = {.terms = *terms, .picks = *picks, .words = words};
    omp_plan_spread(queue, terms, picks->count, &job.spread);
    job.pitch = axf_min(job.spread.items, ITEMS);
    size_t bytes = (size_t)(job.pitch * axf_words(terms->type)) * sizeof *words;
    AXF_TRY(omp_reserve(queue, &queue->partials, bytes, error));
    job.scratch = queue->partials.data;
    for (; job.first < job.spread.items; job.first += ITEMS) {
        OMP_EACH_ITEM(queue, axf_min(ITEMS, job.spread.items - job.first), add_item);
    }
    return AXFOLD_OK;
}

axfold_status omp_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                 int64_t *words, const axf_result *result,
                                 const axf_indices *indices, int64_t *overflow,
                                 axfold_error *error) {
    (void)error;
    settling job = {type, *picks, words, *result, *indices, AXF_NO_OVERFLOW};
    OMP_EACH_ITEM(queue, picks->count, settle_item);
    *overflow = job.overflow;
    return AXFOLD_OK;
}
