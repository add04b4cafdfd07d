/* Arrays that are typed out: 3, 0.5, nan, 1+2j, true, [[0,1],[2,3]]. */
#ifndef HOST_LITERAL_H
#define HOST_LITERAL_H

#include "node.h"

/* Whether the text is meant as a literal. It may still have a mistake inside its brackets. */
bool is_literal(const char *text);

/* Gives a row-major array in the scope. dtype is the option of that name, or NULL. */
bool literal_read(scope *s, const node *typed, const node *dtype, const char *what,
                  axfold_value *array);

#endif
