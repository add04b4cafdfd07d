/* What `run` and `check` tell of a job. */
#ifndef HOST_REPORT_H
#define HOST_REPORT_H

#include "job.h"

void report_run(scope *s, const job *j, bool as_json);
void report_plan(scope *s, const job *j, bool as_json);

#endif
