#include "io/json.h"

enum { MAX_DEPTH = 64 };

static const char *skip_blanks(const char *at) {
    return at ? at + strspn(at, " \t\r\n") : NULL;
}

/* What follows that character and the blanks around it. */
static const char *after(const char *at, char expected) {
    at = skip_blanks(at);
    return at && *at == expected ? skip_blanks(at + 1) : NULL;
}

static const char *skip_string(const char *at) {
    if (!at || *at != '"') {
        return NULL;
    }
    for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && at[1];
    }
    return *at ? at + 1 : NULL;
}

static const char *skip_value(const char *at, int depth) {
    if (!at || depth > MAX_DEPTH) {
        return NULL;
    }
    if (*at == '"') {
        return skip_string(at);
    }
    if (*at != '{' && *at != '[') {
        size_t length = strcspn(at, " \t\r\n,:[]{}\"");
        return length ? at + length : NULL;
    }
    char close = *at == '{' ? '}' : ']';
    at = skip_blanks(at + 1);
    while (at && *at != close) {
        at = skip_blanks(skip_value(close == '}' ? after(skip_string(at), ':') : at, depth + 1));
        at = at && *at == close ? at : after(at, ',');
    }
    return at ? at + 1 : NULL;
}

const char *io_json_object(const char *text) {
    const char *start = skip_blanks(text);
    const char *end = skip_blanks(skip_value(start, 0));
    return end && !*end && *start == '{' ? start : NULL;
}

const char *io_json_member(const char *object, const char *name) {
    size_t length = strlen(name);
    for (const char *key = after(object, '{'); key;) {
        const char *value = after(skip_string(key), ':');
        if (value && strncmp(key + 1, name, length) == 0 && key[length + 1] == '"') {
            return value;
        }
        key = after(skip_value(value, 0), ',');
    }
    return NULL;
}

void io_json_word(const char *value, char *word, size_t size) {
    const char *end = skip_value(value, 0);
    word[0] = '\0';
    if (end && *value != '{' && *value != '[') {
        int quote = *value == '"';
        size_t length = (size_t)(end - quote - (value + quote));
        io_format(word, size, "%.*s", (int)(length < size ? length : size), value + quote);
    }
}

bool io_json_count(const char *value, int64_t *count) {
    size_t digits = value ? strspn(value, "0123456789") : 0;
    if (digits == 0 || digits > 18 || skip_value(value, 0) != value + digits) {
        return false;
    }
    *count = 0;
    for (size_t i = 0; i < digits; i++) {
        *count = 10 * *count + (value[i] - '0');
    }
    return true;
}

bool io_json_pair(const char *value, int64_t pair[2]) {
    const char *first = after(value, '[');
    const char *second = after(skip_value(first, 0), ',');
    return io_json_count(first, &pair[0]) && io_json_count(second, &pair[1]) &&
           after(skip_value(second, 0), ']');
}
