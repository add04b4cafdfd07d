/* Lists and tables of names, and the nearest one to a name that was mistyped. */
#ifndef HOST_NAMES_H
#define HOST_NAMES_H

#include "scope.h"

/* Starts as {0}. Unless it is empty, items ends in NULL. */
typedef struct name_list {
    const char **items;
    size_t count;
} name_list;

void names_add(scope *s, name_list *list, const char *name);

/* In these three, names ends in NULL or is NULL. */
bool names_have(const char *const *names, const char *name);
/* "a, b or c", with the last word given. */
const char *names_joined(scope *s, const char *const *names, const char *last_word);
/* The end of a message: "; did you mean 'x'?", or the names if none is near, or "" without any. */
const char *suggest(scope *s, const char *typed, const char *const *names);

/* Starts as NULL. */
typedef struct name_table name_table;

void table_put(scope *s, name_table **table, const char *name, void *value);
void *table_get(const name_table *table, const char *name);

#endif
