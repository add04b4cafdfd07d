/* Values and their descriptions, as text and as JSON. Arrays with data must be in host memory. */
#ifndef HOST_PRINT_H
#define HOST_PRINT_H

#include "json.h"
#include "scope.h"

/* Writes "label = value", a line for each member, or the value alone if label is NULL. Returns
 * whether it left anything out, which it does only if it may abridge. */
bool print_value(scope *s, FILE *out, const char *label, const axfold_value *value, bool abridge);
/* NULL gives null. */
void json_value(json *j, const char *key, const axfold_value *value, bool with_data);

/* Whether the extent of that axis is only an upper bound. */
bool is_bounded(const axfold_value *array, int axis);
/* "float32 [time: 16, <=200]", or the members of a record. */
const char *type_text(scope *s, const axfold_value *value);
/* "column_major (the reason)", "written by MATLAB" for a sparse matrix, or "" if the value does not
 * say. */
const char *order_text(scope *s, const axfold_value *value);
/* "[2, 3]" for a list of integers. */
const char *integers_text(scope *s, const axfold_value *list);

#endif
