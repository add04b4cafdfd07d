/* Picking values out of JSON text. A value is a pointer to its first character; each function takes
 * NULL for one that is missing. */
#ifndef AXFOLD_IO_JSON_H
#define AXFOLD_IO_JSON_H

#include "io/text.h"

/* The object that is the whole text, or NULL if it is anything else or is not well formed. */
const char *io_json_object(const char *text);
const char *io_json_member(const char *object, const char *name);
/* A string as it is spelt, or a number, true, false or null. Empty for anything else. */
void io_json_word(const char *value, char *word, size_t size);
/* False unless it is a whole number of 0 or more. */
bool io_json_count(const char *value, int64_t *count);
/* False unless it is a list of two such. */
bool io_json_pair(const char *value, int64_t pair[2]);

#endif
