/* A strided copy in a backend's memory, at about the speed of a plain one. */
#ifndef AXF_PERMUTE_H
#define AXF_PERMUTE_H

#include "backends/backend.h"

/* copy is as axf_plan_copy leaves it, and not empty. threads are those that the queue has. */
axfold_status axf_run_permute(const axf_backend *table, axf_queue *queue, int threads,
                              const axf_copy *copy, axfold_error *error);

#endif
