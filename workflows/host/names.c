#include "names.h"

#include <ctype.h>
#include <string.h>

void names_add(scope *s, name_list *list, const char *name) {
    list->items = scope_grow(s, list->items, list->count, sizeof(const char *));
    list->items[list->count++] = name;
}

bool names_have(const char *const *names, const char *name) {
    for (; names && *names; names++) {
        if (strcmp(*names, name) == 0) {
            return true;
        }
    }
    return false;
}

const char *names_joined(scope *s, const char *const *names, const char *last_word) {
    enum { MOST = 20 };
    const char *text = names && names[0] ? names[0] : "";
    for (size_t i = 1; names && names[0] && names[i]; i++) {
        if (i == MOST) {
            return scope_format(s, "%s, ...", text);
        }
        text = names[i + 1] ? scope_format(s, "%s, %s", text, names[i])
                            : scope_format(s, "%s %s %s", text, last_word, names[i]);
    }
    return text;
}

enum { COMPARED = 64 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The edits between two names, where a swap of neighbours is one and letter case is none. */
static size_t distance(const char *a, const char *b) {
    size_t rows = strnlen(a, COMPARED);
    size_t columns = strnlen(b, COMPARED);
    size_t cost[3][COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        size_t *row = cost[i % 3];
        const size_t *above = cost[(i + 2) % 3];
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                row[j] = smaller(row[j], cost[(i + 1) % 3][j - 2] + 1);
            }
        }
    }
    return cost[rows % 3][columns];
}

const char *suggest(scope *s, const char *typed, const char *const *names) {
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (const char *const *name = names; name && *name; name++) {
        size_t edits = distance(typed, *name);
        /* A name that was cut short counts as one slip. */
        if (strlen(typed) > 2 && strncmp(typed, *name, strlen(typed)) == 0) {
            edits = smaller(edits, 1);
        }
        if (edits < least) {
            least = edits;
            nearest = *name;
        }
    }
    if (!nearest) {
        return "";
    }
    if (least <= (strnlen(typed, COMPARED) + 2) / 3) {
        return scope_format(s, "; did you mean %s?", quoted(s, nearest));
    }
    return scope_format(s, "; expected %s", names_joined(s, names, "or"));
}

/* A trie on the name's hash, two bits a level: it needs no resizing. */
struct name_table {
    name_table *below[4];
    const char *name;
    void *value;
};

static uint64_t hash_of(const char *name) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *name; name++) {
        hash = (hash ^ (unsigned char)*name) * 0x9e3779b97f4a7c15U;
    }
    return hash;
}

void table_put(scope *s, name_table **table, const char *name, void *value) {
    for (uint64_t hash = hash_of(name); *table && strcmp((*table)->name, name) != 0; hash <<= 2) {
        table = &(*table)->below[hash >> 62];
    }
    if (!*table) {
        *table = scope_alloc(s, 1, sizeof(name_table));
        (*table)->name = name;
    }
    (*table)->value = value;
}

void *table_get(const name_table *table, const char *name) {
    for (uint64_t hash = hash_of(name); table && strcmp(table->name, name) != 0; hash <<= 2) {
        table = table->below[hash >> 62];
    }
    return table ? table->value : NULL;
}
