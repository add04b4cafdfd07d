/* The OpenMP backend's exact fallback. Items keep their accumulators in device memory, interleaved,
 * because a compiler may give a device thread almost no stack. */
#include "backends/openmp/dot.h"

/* Items in one launch, which bounds the memory of their accumulators. */
enum { ITEMS = OMP_DEVICE_THREADS };

typedef struct accumulators {
    axf_type type;
    axf_picks picks;
    int64_t *words;
    int64_t *scratch;
    int64_t pitch;
    int64_t first; /* item */
} accumulators;

typedef struct adding {
    axf_terms terms;
    omp_spread spread;
    accumulators to;
} adding;

typedef struct multiplying {
    omp_products walk;
    accumulators to;
} multiplying;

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
    int64_t output = axf_pick(&job->to.picks, cursor.column);
    int64_t start = axf_offset(&job->terms.kept, output);
    int64_t stride = job->spread.rows.stride[0];
    int64_t pitch = job->to.pitch;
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

AXF_INLINE int64_t *clear_own(const accumulators *to, int64_t item) {
    int64_t *own = to->scratch + item;
    for (int64_t i = 0; i < axf_words(to->type); i++) {
        own[i * to->pitch] = 0;
    }
    return own;
}

AXF_INLINE void share_own(const accumulators *to, int64_t *own, int64_t pick) {
    int64_t size = axf_words(to->type);
    axf_fixed_carry(to->type, own, to->pitch);
    for (int64_t i = 0; i < size; i++) {
        int64_t word = own[i * to->pitch];
        if (word != 0) {
            __atomic_fetch_add(to->words + pick * size + i, word, __ATOMIC_RELAXED);
        }
    }
}

AXF_INLINE void add_item(const adding *job, int64_t item) {
    axf_type type = job->terms.type;
    int64_t *own = clear_own(&job->to, item);
    omp_cursor cursor = omp_start(&job->spread, job->to.first + item);
    if (type == AXF_F32) {
        add_terms(AXF_F32, job, cursor, own);
    } else if (type == AXF_F64) {
        add_terms(AXF_F64, job, cursor, own);
    } else {
        add_terms(type, job, cursor, own);
    }
    share_own(&job->to, own, cursor.column);
}

AXF_INLINE void multiply_item(const multiplying *job, int64_t item) {
    const axf_products *p = &job->walk.products;
    axf_dot_kind kind = axf_any_dot(p);
    int64_t *own = clear_own(&job->to, item);
    omp_cursor cursor = omp_start(&job->walk.a, job->to.first + item);
    int64_t output = axf_pick(&job->to.picks, cursor.column);
    int since_carry = 0;
    while (cursor.row < cursor.end) {
        omp_stretch s = omp_next_stretch(&job->walk, output / kind.parts, &cursor);
        for (int64_t i = 0; i < s.count; i++) {
            axf_fixed_add_part(
                kind, p->negated, own, job->to.pitch,
                axf_load_number(kind.a_type, kind.a_parts, p->a.data, s.a + i * s.a_stride),
                axf_load_number(kind.b_type, kind.b_parts, p->b.data, s.b + i * s.b_stride),
                (int)output & (kind.parts - 1));
            if (++since_carry == axf_dot_carry_period(kind)) {
                axf_fixed_carry(job->to.type, own, job->to.pitch);
                since_carry = 0;
            }
        }
    }
    share_own(&job->to, own, cursor.column);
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

OMP_KERNEL(launch_adding, adding, add_item)
OMP_KERNEL(launch_multiplying, multiplying, multiply_item)
OMP_KERNEL(launch_settling, settling, settle_item)

static axfold_status reserve_own(axf_queue *queue, int64_t items, accumulators *to,
                                 axfold_error *error) {
    to->pitch = axf_min(items, ITEMS);
    size_t bytes = (size_t)(to->pitch * axf_words(to->type)) * sizeof(int64_t);
    AXF_TRY(omp_reserve(queue, &queue->partials, bytes, error));
    to->scratch = queue->partials.data;
    return AXFOLD_OK;
}

axfold_status omp_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error) {
    adding job = {.terms = *terms, .to = {.type = terms->type, .picks = *picks, .words = words}};
    omp_plan_spread(queue, terms, picks->count, &job.spread);
    AXF_TRY(reserve_own(queue, job.spread.items, &job.to, error));
    for (; job.to.first < job.spread.items; job.to.first += ITEMS) {
        AXF_TRY(launch_adding(queue, &job, axf_min(ITEMS, job.spread.items - job.to.first), error));
    }
    return AXFOLD_OK;
}

axfold_status omp_add_products_exactly(axf_queue *queue, const axf_products *products,
                                       const axf_picks *picks, int64_t *words,
                                       axfold_error *error) {
    multiplying job = {.to = {.type = axf_accumulator_for(products->a.type, products->b.type),
                              .picks = *picks,
                              .words = words}};
    omp_plan_products(queue, products, picks->count, &job.walk);
    AXF_TRY(reserve_own(queue, job.walk.a.items, &job.to, error));
    for (; job.to.first < job.walk.a.items; job.to.first += ITEMS) {
        int64_t items = axf_min(ITEMS, job.walk.a.items - job.to.first);
        AXF_TRY(launch_multiplying(queue, &job, items, error));
    }
    return AXFOLD_OK;
}

axfold_status omp_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                 int64_t *words, const axf_result *result,
                                 const axf_indices *indices, int64_t *overflow,
                                 axfold_error *error) {
    settling job = {type, *picks, words, *result, *indices, AXF_NO_OVERFLOW};
    AXF_TRY(launch_settling(queue, &job, picks->count, error));
    *overflow = job.overflow;
    return AXFOLD_OK;
}
