#include "text.h"

#include <stdlib.h>
#include <string.h>

size_t utf8_length(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) {
        return bytes[0] < 0x80;
    }
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

int control_code(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0) {
        return bytes[1];
    }
    return bytes[0] < 0x20 || bytes[0] == 0x7f ? bytes[0] : -1;
}

/* Returns the width in characters. With no stream it only measures. */
static size_t escape(FILE *out, const char *text, const char *end) {
    size_t width = 0;
    while (text < end) {
        size_t length = utf8_length(text);
        int code = length ? control_code(text) : (unsigned char)*text;
        char shown[16] = "";
        if (code < 0) {
            memcpy(shown, text, length);
        } else if (code == '\n' || code == '\t' || code == '\r') {
            shown[0] = '\\';
            shown[1] = "tn..r"[code - '\t'];
        } else {
            snprintf(shown, sizeof shown, "\\x%02x", (unsigned)code);
        }
        if (out) {
            fputs(shown, out);
        }
        width += code < 0 ? 1 : strlen(shown);
        text += length ? length : 1;
    }
    return width;
}

void put_escaped(FILE *out, const char *text) {
    escape(out, text, text + strlen(text));
}

void put_line(FILE *out, const char *format, ...) {
    char *text = NULL;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0) {
        out_of_memory();
    }
    put_escaped(out, text);
    fputc('\n', out);
    free(text);
}

void put_wrapped(FILE *out, const char *text, int indent) {
    enum { WIDTH = 80 };
    size_t column = (size_t)indent;
    while (*text) {
        const char *word = text + strspn(text, " ");
        const char *end = word + strcspn(word, " \n");
        if (column > (size_t)indent && column + escape(NULL, text, end) > WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = (size_t)indent;
            text = word;
        }
        column += escape(out, text, end);
        text = end + (*end == '\n');
        if (*end == '\n' && *text) {
            fprintf(out, "\n%*s", *text == '\n' ? 0 : indent, "");
            column = (size_t)indent;
        }
    }
    fputc('\n', out);
}

void put_table(FILE *out, const char *indent, const char *const *cells, size_t count,
               size_t columns) {
    enum { MOST_COLUMNS = 8 };
    size_t widths[MOST_COLUMNS] = {0};
    for (int writing = 0; writing < 2; writing++) {
        for (size_t row = 0; row < count; row += columns) {
            const char *const *cell = cells + row;
            size_t used = columns;
            while (used > 1 && !cell[used - 1][0]) {
                used--;
            }
            if (writing) {
                fputs(indent, out);
            }
            /* The last cell of a row may run on without widening its column. */
            for (size_t i = 0; i + 1 < used; i++) {
                size_t width = escape(writing ? out : NULL, cell[i], strchr(cell[i], '\0'));
                widths[i] = width > widths[i] ? width : widths[i];
                if (writing) {
                    fprintf(out, "%*s", (int)(widths[i] - width) + 2, "");
                }
            }
            if (writing) {
                put_line(out, "%s", cell[used - 1]);
            }
        }
    }
}

const char *size_text(scope *s, int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    while (unit < 6 && bytes >> (10 * (unit + 1)) > 0) {
        unit++;
    }
    double size = (double)bytes / (double)(INT64_C(1) << (10 * unit));
    return scope_format(s, "%.*f %s", unit > 0, size, units[unit]);
}
