/* The `copy` slot of the plugin's table. */
#ifndef AXF_COPY_H
#define AXF_COPY_H

#include "plugin/values.h"

axfold_status axf_copy_operand(axfold_context *context, const axfold_value *operand,
                               const char *backend, axfold_value **result, axfold_error *error);

#endif
