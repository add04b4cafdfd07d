/* The cpu backend's exact fallback. */
#include "backends/cpu/queue.h"

#include <stdatomic.h>

/* Picks that are summed together, so that neighbouring columns share their cache lines. */
enum { BUNCH = 128, SETTLED_AT_ONCE = 1024 };

_Static_assert((size_t)BUNCH *AXF_WORDS(AXF_F64) * sizeof(int64_t) <= sizeof(cpu_scratch),
               "a bunch of accumulators fits in a thread's scratch");

typedef struct adding {
    axf_queue *queue;
    const axf_terms *terms;
    const axf_picks *picks;
    int64_t *words;
    int64_t bunch;
    int64_t bunches;
    int64_t span; /* terms in a task */
} adding;

/* Adds terms [begin, end) of some picks, without a carry. */
AXF_INLINE void add_terms(axf_type type, const axf_terms *shared, const int64_t *outputs,
                          const int64_t *starts, int64_t count, int64_t begin, int64_t end,
                          int64_t *words) {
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
                axf_fixed_add_term(type, words + i * axf_words(type), 1, &terms, outputs[i],
                                   starts[i] + at);
            }
        }
        begin += length;
    }
}

static axfold_status add_task(void *user, int worker, int64_t task, axfold_error *error) {
    const adding *job = user;
    const axf_terms *terms = job->terms;
    cpu_buffer *scratch = &job->queue->scratch[worker];
    AXF_TRY(cpu_reserve(scratch, sizeof(cpu_scratch), error));

    int64_t first = task % job->bunches * job->bunch;
    int64_t count = axf_min(job->bunch, job->picks->count - first);
    int64_t outputs[BUNCH];
    int64_t starts[BUNCH];
    for (int64_t i = 0; i < count; i++) {
        outputs[i] = axf_pick(job->picks, first + i);
        starts[i] = axf_offset(&terms->kept, outputs[i]);
    }
    int64_t size = axf_words(terms->type);
    int64_t *words = memset(scratch->data, 0, (size_t)(count * size) * sizeof *words);

    int64_t period = axf_carry_period(terms->type);
    int64_t begin = task / job->bunches * job->span;
    int64_t end = axf_min(begin + job->span, terms->terms);
    for (; begin < end; begin += period) {
        int64_t stop = axf_min(begin + period, end);
        switch (terms->type) {
#define CASE(type)                                                                                 \
    case type:                                                                                     \
        add_terms(type, terms, outputs, starts, count, begin, stop, words);                        \
        break;
            AXF_EACH_TYPE(CASE)
        }
        for (int64_t i = 0; i < count; i++) {
            axf_fixed_carry(terms->type, words + i * size, 1);
        }
    }
    for (int64_t i = 0; i < count * size; i++) {
        if (words[i] != 0) {
            __atomic_fetch_add(job->words + first * size + i, words[i], __ATOMIC_RELAXED);
        }
    }
    return AXFOLD_OK;
}

axfold_status cpu_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error) {
    /* A few rows at a time are enough to keep one add from waiting for the last. */
    bool long_rows = axf_runs_along_terms(terms) && terms->terms > BUNCH;
    adding job = {.queue = queue, .terms = terms, .picks = picks, .words = words};
    job.bunch = axf_min(long_rows ? 4 : BUNCH, picks->count);
    job.bunches = axf_pieces(picks->count, job.bunch);
    job.span = (1 << 20) / job.bunch;
    int threads = cpu_threads_for(queue, 32.0 * (double)picks->count * (double)terms->terms);
    return axf_pool_run(queue->pool, threads, job.bunches * axf_pieces(terms->terms, job.span),
                        add_task, &job, error);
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
