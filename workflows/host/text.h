/* Text for people. Whatever comes from a file or a plugin may hold control characters. */
#ifndef HOST_TEXT_H
#define HOST_TEXT_H

#include "scope.h"

#include <stdio.h>

/* The length of the UTF-8 character at the start of the text, or 0 if it is not valid. */
size_t utf8_length(const char *text);
/* The code of the control character at the start of the text, or -1. */
int control_code(const char *text);

/* Writes the text with control characters and stray bytes as \n or \x1b. */
void put_escaped(FILE *out, const char *text);
/* Formats, escapes and ends the line. */
void put_line(FILE *out, const char *format, ...) PRINTF_LIKE(2);
/* Fills lines with the words of the text and keeps its own line breaks. The cursor is at the
 * indent already. */
void put_wrapped(FILE *out, const char *text, int indent);
/* Rows of cells, padded to line up. */
void put_table(FILE *out, const char *indent, const char *const *cells, size_t count,
               size_t columns);

/* "1.5 MiB" */
const char *size_text(scope *s, int64_t bytes);

#endif
