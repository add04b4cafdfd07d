#include "json.h"

#include "text.h"

#include <inttypes.h>

/* The character's code if it needs an escape, or else -1. Our JSON is read as YAML too, which takes
 * U+2028 and U+2029 for line breaks, and refuses U+FFFE and U+FFFF. */
static int escaped_code(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (utf8_length(text) != 3) {
        return control_code(text);
    }
    int code = (bytes[0] & 0xf) << 12 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f);
    return code == 0x2028 || code == 0x2029 || code >= 0xfffe ? code : -1;
}

static void put_string(FILE *out, const char *text) {
    fputc('"', out);
    while (*text) {
        size_t length = utf8_length(text);
        if (length == 0) {
            /* A file name need not be UTF-8. Python's os.fsencode turns this back into the byte. */
            fprintf(out, "\\udc%02x", (unsigned char)*text);
        } else if (escaped_code(text) >= 0) {
            fprintf(out, "\\u%04x", (unsigned)escaped_code(text));
        } else {
            if (*text == '"' || *text == '\\') {
                fputc('\\', out);
            }
            fwrite(text, 1, length, out);
        }
        text += length ? length : 1;
    }
    fputc('"', out);
}

void json_begin_value(json *j, const char *key) {
    if (j->after_value) {
        fputs(", ", j->out);
    }
    if (key) {
        put_string(j->out, key);
        fputs(": ", j->out);
    }
    j->after_value = true;
}

void json_open(json *j, const char *key, char bracket) {
    json_begin_value(j, key);
    fputc(bracket, j->out);
    j->after_value = false;
}

void json_close(json *j, char bracket) {
    fputc(bracket, j->out);
    j->after_value = true;
}

void json_text(json *j, const char *key, const char *text) {
    json_begin_value(j, key);
    if (text) {
        put_string(j->out, text);
    } else {
        fputs("null", j->out);
    }
}

void json_integer(json *j, const char *key, int64_t value) {
    json_begin_value(j, key);
    fprintf(j->out, "%" PRId64, value);
}

void json_bool(json *j, const char *key, bool truth) {
    json_begin_value(j, key);
    fputs(truth ? "true" : "false", j->out);
}
