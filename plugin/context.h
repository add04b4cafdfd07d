/* A host's settings, its callbacks, and the backends that it has started. */
#ifndef AXF_CONTEXT_H
#define AXF_CONTEXT_H

#include "backends/backend.h"

#include <fenv.h>
#include <stdatomic.h>

typedef enum axf_backend_id {
    AXF_CPU,
    AXF_CUDA,
    AXF_OPENMP,
    AXF_BACKENDS,
    AXF_AUTO
} axf_backend_id;

/* A backend as one context uses it. */
typedef struct axf_engine {
    const char *name;
    const axf_backend *table;
    axf_device_info info;
    axf_queue *queue;    /* the calling thread's; NULL until the backend is started */
    axf_queue **workers; /* one for each thread of the tile loop, opened as needed */
} axf_engine;

/* The bytes that a context's results hold. They share it, since they may outlive the context. */
typedef struct axf_ledger {
    atomic_int users;
    _Atomic uint64_t host;
    _Atomic uint64_t device;
} axf_ledger;

struct axfold_context {
    axfold_options options; /* with the defaults filled in, and no borrowed pointers */
    axf_backend_id backend;
    char *scratch_folder;
    char simd[16];
    int64_t tile_bytes;
    bool always_exact;

    axf_pool *pool;
    axf_ledger *ledger;
    axf_engine engines[AXF_BACKENDS];

    /* Of the running call. A kernel's own progress fills the span that follows what is done. */
    struct {
        _Atomic uint64_t done;
        uint64_t span;
        uint64_t total;
        uint64_t reported;
    } progress;
};

axfold_status axf_create_context(const axfold_options *options, axfold_context **created,
                                 axfold_error *error);
void axf_destroy_context(axfold_context *context);
axfold_status axf_context_limits(axfold_context *context, uint32_t *threads, uint64_t *memory,
                                 axfold_error *error);
void axf_leave_ledger(axf_ledger *ledger);

/* Every call runs between these two: in the default floating-point environment and the C locale,
 * and safe from pthread_cancel, whatever the host has set. They may nest. */
void axf_enter(fenv_t *saved);
void axf_leave(const fenv_t *saved);

/* These call the host, in its own environment and locale. They are for the calling thread alone. */
__attribute__((format(printf, 3, 4))) void axf_log(axfold_context *context, int32_t level,
                                                   const char *format, ...);
void axf_start_progress(axfold_context *context, uint64_t total);
/* Reports progress, and returns AXFOLD_CANCELLED if the host says so. */
axfold_status axf_poll_host(axfold_context *context, axfold_error *error);

/* These go around a worker's kernel, which does so much of the total. If the worker is alone, the
 * kernel has the threads, and reports its own progress. */
static inline void axf_begin_span(axfold_context *context, bool alone, uint64_t span) {
    if (alone) {
        context->progress.span = span;
    }
}

static inline void axf_end_span(axfold_context *context, bool alone, uint64_t span) {
    axf_begin_span(context, alone, 0);
    context->progress.done += span;
}

/* NULL for a lone worker, which leaves the threads to its kernels. */
static inline axf_pool *axf_pool_for(const axfold_context *context, int workers) {
    return workers > 1 ? context->pool : NULL;
}

#endif
