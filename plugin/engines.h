/* Finding, starting and stopping backends. */
#ifndef AXF_ENGINES_H
#define AXF_ENGINES_H

#include "plugin/context.h"

/* Notes where the modules are, before the host can change its working directory. */
void axf_locate_modules(void);

/* A NULL name gives `otherwise`. */
axfold_status axf_parse_backend(const char *name, axf_backend_id otherwise, axf_backend_id *id,
                                axfold_error *error);
/* The backend that owns memory of this kind. */
axf_backend_id axf_backend_of(axfold_device device);

/* Whether a parent of this process had started the backend's device. No driver survives a fork, and
 * a call to one may hang, so its queues and memory are then left as they are. */
bool axf_lost_in_fork(axf_backend_id id);

/* Starts a backend if need be: on the device where `near` is, if that is one of its own. */
axfold_status axf_start_engine(axfold_context *context, axf_backend_id id, axfold_device near,
                               axf_engine **engine, axfold_error *error);
/* The queue of a tile loop's worker, opened if need be. One that works alone gets the engine's own,
 * whose kernels have the threads. */
axfold_status axf_worker_queue(axfold_context *context, axf_engine *engine, int worker, bool alone,
                               axf_queue **queue, axfold_error *error);
void axf_stop_engines(axfold_context *context);

/* The `backends` slot of the plugin's table. */
axfold_status axf_list_backends(axfold_context *context, axfold_value **result,
                                axfold_error *error);

static const axfold_device axf_host_memory = {AXFOLD_DEVICE_CPU, 0};

static inline bool axf_on_host(axfold_device device) {
    return device.device_type == AXFOLD_DEVICE_CPU;
}

static inline bool axf_same_device(axfold_device a, axfold_device b) {
    return a.device_type == b.device_type && a.device_id == b.device_id;
}

#endif
