/* Calls one step's operation, with the results or the plans of the steps before it. */
#ifndef HOST_INVOKE_H
#define HOST_INVOKE_H

#include "job.h"

/* Gives a value that the caller releases. */
axfold_value *invoke(scope *s, job *j, const step *st, bool planning);
/* A literal, a location, or an earlier step's result or plan, each with its options. */
const axfold_value *operand_value(scope *s, const job *j, const operand *o, bool planning);
/* The step's result or plan, in a form that the file services take. */
const axfold_value *output_value(scope *s, const job *j, const step *st, bool planning,
                                 handles *copies);

#endif
