/* Turns what was typed into the value that a parameter or an option declares. */
#ifndef HOST_CONVERT_H
#define HOST_CONVERT_H

#include "node.h"

/* A copy in the scope that borrows what the original points to, and is never released. */
axfold_value *value_keep(scope *s, axfold_value value) __attribute__((returns_nonnull));
/* The same of a plugin's value, which is shorter if its header was older. */
axfold_value *value_adopt(scope *s, const axfold_value *value) __attribute__((returns_nonnull));
/* Adds to a list (name is NULL) or a record that began empty. */
void value_append(scope *s, axfold_value *parent, const char *name, const axfold_value *item);

/* Makes a list of "1,2", "[1,2]", "(1,2)" or "[[0,1],[2,3]]". This is no YAML: it knows only
 * brackets and commas. */
const node *split_list(scope *s, const node *typed, const char *what);

/* what names the value in messages. Each gives NULL on a mistake. */
const char *convert_choice(scope *s, const node *typed, const char *const *choices,
                           const char *what);
const axfold_value *convert(scope *s, const node *typed, const axfold_port *port, const char *what);

#endif
