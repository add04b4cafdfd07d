/* What the cpu backend's files share. */
#ifndef AXF_CPU_QUEUE_H
#define AXF_CPU_QUEUE_H

#include "backends/backend.h"
#include "backends/cpu/lanes.h"

/* One thread's working memory. */
typedef struct cpu_scratch {
    cpu_lanes running;
    cpu_lanes total;
    cpu_lanes folded;
} cpu_scratch;

/* A buffer that only grows. */
typedef struct cpu_buffer {
    void *data;
    size_t size;
} cpu_buffer;

struct axf_queue {
    axf_pool *pool;
    int threads;
    const cpu_simd *simd;
    bool directed_rounding_works;
    cpu_buffer staging;
    cpu_buffer doubts;
    cpu_buffer enclosures;
    cpu_buffer plan;      /* one that is too large for a stack */
    cpu_buffer scratch[]; /* a cpu_scratch for each thread, made on first use */
};

/* Makes the buffer at least this large. Its contents are lost. */
axfold_status cpu_reserve(cpu_buffer *buffer, size_t size, axfold_error *error);
/* How many threads are worth waking for this many bytes. */
int cpu_threads_for(const axf_queue *queue, double bytes);

/* Rounding toward minus infinity, and back to nearest. */
void cpu_round_down(bool down);

/* Where the threads of one call send their finished enclosures. */
typedef struct cpu_outlet {
    const axf_result *result;
    const cpu_simd *simd;
    bool trusted;
    int64_t *doubts;
    _Atomic int64_t doubt_count;
    _Atomic int64_t skipped;
} cpu_outlet;

axfold_status cpu_open_outlet(axf_queue *queue, const axf_result *result, cpu_outlet *outlet,
                              axfold_error *error);
/* Whether vector code may store these outputs one after another, from *out on. */
bool cpu_outlet_span(const cpu_outlet *outlet, int64_t first, int64_t count, void **out);
void cpu_emit(cpu_outlet *outlet, const double *enclosures, int64_t length, int64_t first,
              int64_t count, bool count_skipped);
void cpu_close_outlet(const cpu_outlet *outlet, axf_doubts *doubts);

axfold_status cpu_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                      axf_doubts *doubts, axfold_error *error);
axfold_status cpu_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                          axfold_error *error);
axfold_status cpu_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error);
axfold_status cpu_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                              int64_t *words, axfold_error *error);
axfold_status cpu_sum_products(axf_queue *queue, const axf_products *products,
                               const axf_result *result, axf_doubts *doubts, axfold_error *error);
axfold_status cpu_enclose_products(axf_queue *queue, const axf_products *products,
                                   double *enclosures, axfold_error *error);
axfold_status cpu_add_products_exactly(axf_queue *queue, const axf_products *products,
                                       const axf_picks *picks, int64_t *words, axfold_error *error);
axfold_status cpu_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                 int64_t *words, const axf_result *result,
                                 const axf_indices *indices, int64_t *overflow,
                                 axfold_error *error);

#endif
