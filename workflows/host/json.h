/* Writes JSON on one line. key is the member's name inside an object, and NULL elsewhere. */
#ifndef HOST_JSON_H
#define HOST_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts as {stream}. */
typedef struct json {
    FILE *out;
    bool after_value;
} json;

/* Starts a value that the caller then writes to the stream itself. */
void json_begin_value(json *j, const char *key);
void json_open(json *j, const char *key, char bracket);
void json_close(json *j, char bracket);

/* NULL gives null. */
void json_text(json *j, const char *key, const char *text);
void json_integer(json *j, const char *key, int64_t value);
void json_bool(json *j, const char *key, bool truth);

#endif
