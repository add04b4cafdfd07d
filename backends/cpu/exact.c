/* The cpu backend's exact fallback. */
#include "backends/common/dot.h"
#include "backends/cpu/queue.h"

#include <stdatomic.h>

/* Picks that are summed together, so that neighbouring columns share their cache lines. */
enum { BUNCH = 128, SETTLED_AT_ONCE = 1024 };

_Static_assert((size_t)BUNCH *AXF_WORDS(AXF_PRODUCTS) * sizeof(int64_t) <= sizeof(cpu_scratch),
               "a bunch of accumulators fits in a thread's scratch");

typedef struct adding {
    axf_queue *queue;
    const axf_terms *terms;       /* or the first factors */
    const axf_products *products; /* or NULL */
    axf_type accumulator;
    int64_t period; /* of the carries */
    const axf_picks *picks;
    int64_t *words;
    int64_t bunch;
    int64_t bunches;
    int64_t span; /* terms in a task */
} adding;

/* Some picks, and where their terms start in each array. */
typedef struct bunch {
    int64_t count;
    int64_t outputs[BUNCH];
    int64_t starts[2][BUNCH];
} bunch;

/* Adds terms [begin, end) of some picks, without a carry. */
AXF_INLINE void add_terms(axf_type type, const axf_terms *shared, const bunch *some, int64_t begin,
                          int64_t end, int64_t *words) {
    int64_t count = some->count;
    /* A local copy, which the compiler can tell from the words. */
    axf_terms terms;
    terms.data = shared->data;
    terms.skip_nan = shared->skip_nan;
    terms.paired = shared->paired;
    int64_t run = shared->reduced.extent[0];
    int64_t stride = shared->reduced.stride[0];
    while (begin < end) {
        int64_t length = axf_min(run - begin % run, end - begin);
        int64_t at = axf_offset(&shared->reduced, begin);
        for (int64_t t = 0; t < length; t++, at += stride) {
            for (int64_t i = 0; i < count; i++) {
                axf_fixed_add_term(type, words + i * axf_words(type), 1, &terms, some->outputs[i],
                                   some->starts[0][i] + at);
            }
        }
        begin += length;
    }
}

AXF_INLINE void add_products(axf_dot_kind kind, const axf_products *p, const bunch *some,
                             int64_t begin, int64_t end, int64_t *words) {
    const void *a = p->a.data;
    const void *b = p->b.data;
    unsigned negated = p->negated;
    int64_t count = some->count;
    int64_t size = axf_words(axf_accumulator_for(kind.a_type, kind.b_type));
    int64_t run = p->a.reduced.extent[0];
    int64_t a_stride = p->a.reduced.stride[0];
    int64_t b_stride = p->b.reduced.stride[0];
    while (begin < end) {
        int64_t length = axf_min(run - begin % run, end - begin);
        int64_t a_at = axf_offset(&p->a.reduced, begin);
        int64_t b_at = axf_offset(&p->b.reduced, begin);
        for (int64_t t = 0; t < length; t++, a_at += a_stride, b_at += b_stride) {
            for (int64_t i = 0; i < count; i++) {
                axf_fixed_add_part(
                    kind, negated, words + i * size, 1,
                    axf_load_number(kind.a_type, kind.a_parts, a, some->starts[0][i] + a_at),
                    axf_load_number(kind.b_type, kind.b_parts, b, some->starts[1][i] + b_at),
                    (int)some->outputs[i] & (kind.parts - 1));
            }
        }
        begin += length;
    }
}

static void add_some(const adding *job, const bunch *some, int64_t begin, int64_t end,
                     int64_t *words) {
    const axf_products *p = job->products;
    if (!p) {
        switch (job->terms->type) {
#define CASE(type)                                                                                 \
    case type:                                                                                     \
        add_terms(type, job->terms, some, begin, end, words);                                      \
        break;
            AXF_EACH_TYPE(CASE)
        }
    } else if (axf_is_like_dot(p, AXF_F32, 1)) {
        add_products(axf_like_dot(p, AXF_F32, 1), p, some, begin, end, words);
    } else if (axf_is_like_dot(p, AXF_F32, 2)) {
        add_products(axf_like_dot(p, AXF_F32, 2), p, some, begin, end, words);
    } else if (axf_is_like_dot(p, AXF_F64, 1)) {
        add_products(axf_like_dot(p, AXF_F64, 1), p, some, begin, end, words);
    } else if (axf_is_like_dot(p, AXF_F64, 2)) {
        add_products(axf_like_dot(p, AXF_F64, 2), p, some, begin, end, words);
    } else {
        add_products(axf_any_dot(p), p, some, begin, end, words);
    }
}

static axfold_status add_task(void *user, int worker, int64_t task, axfold_error *error) {
    const adding *job = user;
    const axf_terms *terms = job->terms;
    cpu_buffer *scratch = &job->queue->scratch[worker];
    AXF_TRY(cpu_reserve(scratch, sizeof(cpu_scratch), error));

    int64_t first = task % job->bunches * job->bunch;
    int64_t count = axf_min(job->bunch, job->picks->count - first);
    const axf_products *products = job->products;
    bunch some;
    some.count = count;
    for (int64_t i = 0; i < count; i++) {
        some.outputs[i] = axf_pick(job->picks, first + i);
        int64_t column = products ? some.outputs[i] / products->parts : some.outputs[i];
        some.starts[0][i] = axf_offset(&terms->kept, column);
        some.starts[1][i] = products ? axf_offset(&products->b.kept, column) : 0;
    }
    int64_t size = axf_words(job->accumulator);
    int64_t *words = memset(scratch->data, 0, (size_t)(count * size) * sizeof *words);

    int64_t begin = task / job->bunches * job->span;
    int64_t end = axf_min(begin + job->span, terms->terms);
    for (; begin < end; begin += job->period) {
        add_some(job, &some, begin, axf_min(begin + job->period, end), words);
        for (int64_t i = 0; i < count; i++) {
            axf_fixed_carry(job->accumulator, words + i * size, 1);
        }
    }
    for (int64_t i = 0; i < count * size; i++) {
        if (words[i] != 0) {
            __atomic_fetch_add(job->words + first * size + i, words[i], __ATOMIC_RELAXED);
        }
    }
    return AXFOLD_OK;
}

static axfold_status add_all(adding *job, axfold_error *error) {
    const axf_terms *terms = job->terms;
    int64_t count = job->picks->count;
    /* A few rows at a time are enough to keep one add from waiting for the last. */
    bool long_rows = axf_runs_along_terms(terms) && terms->terms > BUNCH;
    job->bunch = axf_min(long_rows ? 4 : BUNCH, count);
    job->bunches = axf_pieces(count, job->bunch);
    job->span = (1 << 20) / job->bunch;
    int threads = cpu_threads_for(job->queue, 32.0 * (double)count * (double)terms->terms);
    return axf_pool_run(job->queue->pool, threads,
                        job->bunches * axf_pieces(terms->terms, job->span), add_task, job, error);
}

axfold_status cpu_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error) {
    adding job = {.queue = queue,
                  .terms = terms,
                  .accumulator = terms->type,
                  .period = axf_carry_period(terms->type),
                  .picks = picks,
                  .words = words};
    return add_all(&job, error);
}

axfold_status cpu_add_products_exactly(axf_queue *queue, const axf_products *products,
                                       const axf_picks *picks, int64_t *words,
                                       axfold_error *error) {
    axf_terms first = axf_as_terms(products, &products->a);
    adding job = {.queue = queue,
                  .terms = &first,
                  .products = products,
                  .accumulator = axf_accumulator_for(products->a.type, products->b.type),
                  .period = axf_dot_carry_period(axf_any_dot(products)),
                  .picks = picks,
                  .words = words};
    return add_all(&job, error);
}

typedef struct settling {
    axf_type type;
    const axf_picks *picks;
    int64_t *words;
    const axf_result *result;
    const axf_indices *indices;
    _Atomic int64_t overflow;
} settling;

static axfold_status settle_task(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    (void)error;
    settling *job = user;
    int64_t first = task * SETTLED_AT_ONCE;
    for (int64_t i = first; i < axf_min(first + SETTLED_AT_ONCE, job->picks->count); i++) {
        int64_t output = axf_pick(job->picks, i);
        if (!axf_fixed_settle(job->type, job->words + i * axf_words(job->type), job->result,
                              output)) {
            int64_t index = job->indices->first + axf_offset(&job->indices->dims, output);
            int64_t lowest = job->overflow;
            while (index < lowest &&
                   !atomic_compare_exchange_weak(&job->overflow, &lowest, index)) {
            }
        }
    }
    return AXFOLD_OK;
}

axfold_status cpu_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                 int64_t *words, const axf_result *result,
                                 const axf_indices *indices, int64_t *overflow,
                                 axfold_error *error) {
    settling job = {type, picks, words, result, indices, AXF_NO_OVERFLOW};
    AXF_TRY(axf_pool_run(queue->pool, queue->threads, axf_pieces(picks->count, SETTLED_AT_ONCE),
                         settle_task, &job, error));
    *overflow = job.overflow;
    return AXFOLD_OK;
}
