/* A record that is a sparse matrix, and how it is described. */
#ifndef HOST_MATRIX_H
#define HOST_MATRIX_H

#include "json.h"
#include "scope.h"

/* Told by its members, whichever plugin made it. */
bool is_sparse(const axfold_value *value);
/* "csr float64 [4, 5], <=20 entries" */
const char *sparse_text(scope *s, const axfold_value *matrix);
/* The members of its JSON object. */
void json_sparse_members(json *j, const axfold_value *matrix, bool with_data);

#endif
