/* The kernel table that every backend fills in.
 *
 * Pointers in a kernel's arguments are in the backend's own memory. A queue serves one thread at a
 * time, queues are independent, and a call's work is finished when it returns. The calling thread
 * has the default floating-point environment. */
#ifndef AXF_BACKEND_H
#define AXF_BACKEND_H

#include "backends/common/enclosure.h"
#include "backends/common/factors.h"

#include "backends/pool.h"

#include <axfold/helpers.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns from the caller unless the call succeeds. */
#define AXF_TRY(call)                                                                              \
    do {                                                                                           \
        axfold_status status_ = (call);                                                            \
        if (status_ != AXFOLD_OK) {                                                                \
            return status_;                                                                        \
        }                                                                                          \
    } while (0)

#define AXF_OUT_OF_MEMORY(error) AXFOLD_FAIL(error, AXFOLD_NO_MEMORY, NULL, "out of memory")

#define AXF_LACKS_KERNEL(error) AXFOLD_FAIL(error, AXFOLD_INTERNAL, NULL, "no such kernel here")

typedef struct axf_queue axf_queue;

typedef struct axf_queue_setup {
    int device;       /* negative: the default one */
    axf_pool *pool;   /* host threads for the kernels, or NULL to use the caller's alone */
    int threads;      /* how many host threads a kernel may use */
    const char *simd; /* a path of the cpu backend, or NULL for the best */
    /* axf_pool_run, which a module cannot link. */
    axfold_status (*run_tasks)(axf_pool *pool, int workers, int64_t tasks, axf_task task,
                               void *user, axfold_error *error);
} axf_queue_setup;

typedef struct axf_device_info {
    axfold_device device; /* AXFOLD_DEVICE_CPU if the kernels run on the host */
    uint64_t memory;      /* of the device, or 0 if that is not known */
    int64_t call_bytes;   /* the most to give one kernel call, which cannot be cancelled; 0: any */
    bool loose;           /* its enclosures cannot be trusted, and its own sums do not use them */
    char detail[256];
} axf_device_info;

/* What rounding a set of enclosures left to do. */
typedef struct axf_doubts {
    axf_picks picks; /* valid until the queue's next sum or settle */
    int64_t skipped; /* terms left out, over all outputs */
} axf_doubts;

/* Past this many doubts a backend drops the list and picks every output. */
AXF_INLINE int64_t axf_doubt_capacity(int64_t outputs) {
    return axf_min(outputs, axf_max(outputs / 8, 4096));
}

AXF_INLINE axf_picks axf_doubt_picks(const int64_t *list, int64_t doubts, int64_t outputs) {
    bool listed = doubts < outputs && doubts <= axf_doubt_capacity(outputs);
    axf_picks picks = {listed ? list : NULL, 0, listed ? doubts : outputs};
    return picks;
}

#define AXF_NO_OVERFLOW INT64_MAX

typedef struct axf_backend {
    const char *version; /* a module serves only the plugin that it was built with */

    /* Starts the device if need be. AXFOLD_UNAVAILABLE says what is missing. */
    axfold_status (*open)(const axf_queue_setup *setup, axf_queue **queue, axf_device_info *info,
                          axfold_error *error);
    void (*close)(axf_queue *queue);
    /* Waits for the work in a host's stream. NULL in a backend without streams. */
    axfold_status (*follow)(axf_queue *queue, void *stream, axfold_error *error);

    axfold_status (*allocate)(axf_queue *queue, size_t bytes, void **memory, axfold_error *error);
    /* Needs no queue: a result may outlive its context. */
    void (*free)(axfold_device device, void *memory);
    /* A host buffer that moves to and from the device fastest; the queue keeps it until the next
     * call. */
    axfold_status (*staging)(axf_queue *queue, size_t bytes, void **memory, axfold_error *error);
    axfold_status (*upload)(axf_queue *queue, void *target, const void *source, size_t bytes,
                            axfold_error *error);
    axfold_status (*download)(axf_queue *queue, void *target, const void *source, size_t bytes,
                              axfold_error *error);
    /* Zeroes whole 8-byte words. */
    axfold_status (*clear)(axf_queue *queue, void *memory, size_t bytes, axfold_error *error);
    axfold_status (*copy)(axf_queue *queue, const axf_copy *copy, axfold_error *error);

    /* Sums whose terms are all here: stores each output that its enclosure settles. */
    axfold_status (*sum)(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error);
    /* Sums with more terms to come: merges these into an array of terms->outputs enclosures. */
    axfold_status (*enclose)(axf_queue *queue, const axf_terms *terms, double *enclosures,
                             axfold_error *error);
    /* Merges `parts` such arrays, which lie end to end, and stores what they settle. */
    axfold_status (*settle)(axf_queue *queue, double *enclosures, int parts,
                            const axf_result *result, axf_doubts *doubts, axfold_error *error);

    /* Adds the terms of pick i to fixed-point accumulator i. Queues may share the accumulators. */
    axfold_status (*add_exactly)(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                                 int64_t *words, axfold_error *error);
    /* Stores the picks, from accumulators of any type, AXF_PRODUCTS too. *overflow is the lowest
     * index that does not fit, or AXF_NO_OVERFLOW. */
    axfold_status (*settle_exactly)(axf_queue *queue, axf_type type, const axf_picks *picks,
                                    int64_t *words, const axf_result *result,
                                    const axf_indices *indices, int64_t *overflow,
                                    axfold_error *error);
    /* Runs one of common/kernels.h over its items, of which there is at least one. */
    axfold_status (*run)(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                         axfold_error *error);
    /* A library's, or NULL for the item kernels that plugin/primitives.h then uses. prefix replaces
     * each count by the sum of those before it. sort is stable, for keys below 2^bits. */
    axfold_status (*prefix)(axf_queue *queue, int64_t *counts, int64_t length, axfold_error *error);
    axfold_status (*sort)(axf_queue *queue, axf_pairs *pairs, int bits, axfold_error *error);

    /* sum, enclose and add_exactly for products. The accumulators are of the type that
     * axf_accumulator_for gives. */
    axfold_status (*sum_products)(axf_queue *queue, const axf_products *products,
                                  const axf_result *result, axf_doubts *doubts,
                                  axfold_error *error);
    axfold_status (*enclose_products)(axf_queue *queue, const axf_products *products,
                                      double *enclosures, axfold_error *error);
    axfold_status (*add_products_exactly)(axf_queue *queue, const axf_products *products,
                                          const axf_picks *picks, int64_t *words,
                                          axfold_error *error);
} axf_backend;

/* Always built in. */
const axf_backend *axf_cpu_backend(void);

/* The one symbol that a module exports. */
#define AXF_MODULE_SYMBOL "axfold_backend_module"
__attribute__((visibility("default"))) const axf_backend *axfold_backend_module(void);

#ifdef __cplusplus
}
#endif

#endif
