/* From finished enclosures to stored outputs and a list of doubts. */
#include "backends/cpu/queue.h"

#include <stdatomic.h>

/* Outputs handled at once, so that one doubt sends only its neighbours through the scalar code. */
enum { SPAN = 256 };

axfold_status cpu_open_outlet(axf_queue *queue, const axf_result *result, cpu_outlet *outlet,
                              axfold_error *error) {
    /* Pages that no doubt touches cost nothing. */
    size_t bytes = (size_t)axf_doubt_capacity(result->outputs) * sizeof(int64_t);
    AXF_TRY(cpu_reserve(&queue->doubts, bytes, error));
    *outlet = (cpu_outlet){.result = result,
                           .simd = queue->simd,
                           .trusted = queue->directed_rounding_works && !result->doubt_all,
                           .doubts = queue->doubts.data};
    return AXFOLD_OK;
}

void cpu_close_outlet(const cpu_outlet *outlet, axf_doubts *doubts) {
    doubts->picks = axf_doubt_picks(outlet->doubts, outlet->doubt_count, outlet->result->outputs);
    doubts->skipped = outlet->skipped;
}

bool cpu_outlet_span(const cpu_outlet *outlet, int64_t first, int64_t count, void **out) {
    const axf_result *result = outlet->result;
    const axf_dims *place = &result->place;
    *out = (char *)result->data + axf_offset(place, first) * axf_size(result->type);
    return outlet->trusted && (result->type == AXF_F32 || axf_size(result->type) == 8) &&
           place->stride[0] == 1 &&
           (place->rank == 1 || first % place->extent[0] + count <= place->extent[0]);
}

static void emit_singly(cpu_outlet *outlet, const double *enclosures, int64_t length, int64_t first,
                        int64_t count) {
    int64_t doubts[SPAN];
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!outlet->trusted ||
            !axf_settle(outlet->result, first + i, axf_get_enclosure(enclosures, length, i))) {
            doubts[found++] = first + i;
        }
    }
    if (found > 0) {
        int64_t at = atomic_fetch_add(&outlet->doubt_count, found);
        if (at + found <= axf_doubt_capacity(outlet->result->outputs)) {
            memcpy(outlet->doubts + at, doubts, (size_t)found * sizeof *doubts);
        }
    }
}

void cpu_emit(cpu_outlet *outlet, const double *enclosures, int64_t length, int64_t first,
              int64_t count, bool count_skipped) {
    for (int64_t at = 0; at < count; at += SPAN) {
        int64_t span = axf_min(SPAN, count - at);
        void *out;
        if (!cpu_outlet_span(outlet, first + at, span, &out) ||
            !outlet->simd->round(enclosures + at, length, span, outlet->result, out)) {
            emit_singly(outlet, enclosures + at, length, first + at, span);
        }
    }
    if (count_skipped) {
        int64_t skipped = 0;
        for (int64_t i = 0; i < count; i++) {
            skipped += (int64_t)axf_get_enclosure(enclosures, length, i).skipped;
        }
        if (skipped > 0) {
            outlet->skipped += skipped;
        }
    }
}

typedef struct settling {
    cpu_outlet outlet;
    double *enclosures;
    int parts;
} settling;

static axfold_status settle_strip(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    (void)error;
    settling *job = user;
    int64_t outputs = job->outlet.result->outputs;
    int64_t first = task * CPU_LANES;
    int64_t count = axf_min(CPU_LANES, outputs - first);
    double *strip = job->enclosures + first;
    for (int64_t part = 1; part < job->parts; part++) {
        job->outlet.simd->merge(strip, outputs, strip + part * AXF_ENCLOSURE_FIELDS * outputs,
                                outputs, count);
    }
    cpu_emit(&job->outlet, strip, outputs, first, count, true);
    return AXFOLD_OK;
}

axfold_status cpu_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                         axf_doubts *doubts, axfold_error *error) {
    settling job = {.enclosures = enclosures, .parts = parts};
    AXF_TRY(cpu_open_outlet(queue, result, &job.outlet, error));
    double bytes = (double)result->outputs * parts * (double)sizeof(axf_enclosure);
    AXF_TRY(axf_pool_run(queue->pool, cpu_threads_for(queue, bytes),
                         axf_pieces(result->outputs, CPU_LANES), settle_strip, &job, error));
    cpu_close_outlet(&job.outlet, doubts);
    return AXFOLD_OK;
}
