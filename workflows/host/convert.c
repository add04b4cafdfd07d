#include "convert.h"

#include "names.h"
#include "number.h"

#include <axfold/helpers.h>

#include <strings.h>

#define BLANKS " \t\r\n"

axfold_value *value_keep(scope *s, axfold_value value) {
    axfold_value *kept = scope_alloc(s, 1, sizeof *kept);
    *kept = value;
    kept->struct_size = sizeof *kept;
    kept->release = NULL;
    return kept;
}

axfold_value *value_adopt(scope *s, const axfold_value *value) {
    axfold_value own;
    axfold_adopt(&own, sizeof own, value);
    return value_keep(s, own);
}

void value_append(scope *s, axfold_value *parent, const char *name, const axfold_value *item) {
    size_t count = (size_t)parent->count++;
    const axfold_value **items = scope_grow(s, parent->items, count, sizeof(const axfold_value *));
    items[count] = item;
    parent->items = items;
    if (name) {
        const char **names = scope_grow(s, parent->names, count, sizeof(const char *));
        names[count] = name;
        parent->names = names;
    }
}

static bool read_bool(const char *text, bool *truth) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}

/* ---- Lists in text --------------------------------------------------------------------------- */

/* Reads items up to the closing character, which is NUL for a list without brackets. */
static bool split_items(scope *s, const char **cursor, char closing, int depth, node *list) {
    const char *at = *cursor + strspn(*cursor, BLANKS);
    while (*at != closing) {
        size_t length = strcspn(at, ",[]()");
        if (*at == '[' || *at == '(') {
            node *inner = node_new(s, NODE_LIST, list->where);
            char inner_closing = *at++ == '[' ? ']' : ')';
            if (depth == MAX_NESTING || !split_items(s, &at, inner_closing, depth + 1, inner)) {
                return false;
            }
            /* As in Python, which prints a complex number so, (x) is x and (x,) is a list. */
            const char *last = at - 2;
            while (strchr(BLANKS, *last)) {
                last--;
            }
            bool only_groups = inner_closing == ')' && inner->count == 1 && *last != ',';
            node_append(s, list, NULL, only_groups ? inner->items[0] : inner);
        } else if (length > 0) {
            size_t trimmed = length;
            while (strchr(BLANKS, at[trimmed - 1])) {
                trimmed--;
            }
            node_append(s, list, NULL, node_text(s, scope_copy(s, at, trimmed), list->where));
            at += length;
        } else {
            return false;
        }
        at += strspn(at, BLANKS);
        if (*at == ',') {
            at += 1 + strspn(at + 1, BLANKS);
        } else if (*at != closing) {
            return false;
        }
    }
    *cursor = closing ? at + 1 : at;
    return true;
}

const node *split_list(scope *s, const node *typed, const char *what) {
    node *list = node_new(s, NODE_LIST, typed->where);
    const char *cursor = typed->text;
    if (!split_items(s, &cursor, '\0', 0, list) || list->count == 0) {
        scope_fail(s, AXFOLD_INVALID, typed->where,
                   "%s: cannot read %s as a list; check its brackets and commas", what,
                   quoted(s, typed->text));
        return NULL;
    }
    return list->count == 1 && list->items[0]->kind == NODE_LIST ? list->items[0] : list;
}

/* ---- Ports ----------------------------------------------------------------------------------- */

const char *convert_choice(scope *s, const node *typed, const char *const *choices,
                           const char *what) {
    if (!expect_kind(s, typed, NODE_TEXT, what)) {
        return NULL;
    }
    for (const char *const *choice = choices; choice && *choice; choice++) {
        if (strcasecmp(typed->text, *choice) == 0) {
            return *choice;
        }
    }
    scope_fail(s, AXFOLD_INVALID, typed->where, "%s cannot be %s%s", what, quoted(s, typed->text),
               suggest(s, typed->text, choices));
    return NULL;
}

static bool is_axis_name(const char *text) {
    double number = 0;
    bool overflowed = false;
    const char *end = read_real(text, 64, &number, &overflowed);
    return *text && (!end || *end);
}

/* One value of the port's type, or one item of it if the type is a list. */
static const axfold_value *convert_one(scope *s, const node *typed, uint32_t type,
                                       const char *what) {
    if (!expect_kind(s, typed, NODE_TEXT, what)) {
        return NULL;
    }
    const char *text = typed->text;
    const char *wanted = NULL;
    axfold_value value = axfold_text(text);
    if (type == AXFOLD_PORT_BOOL) {
        bool truth = false;
        wanted = read_bool(text, &truth) ? NULL : "true or false";
        value = axfold_bool(truth);
    } else if (type == AXFOLD_PORT_REAL) {
        bool overflowed = false;
        value = axfold_real(0);
        const char *end = read_real(text, 64, &value.real, &overflowed);
        wanted = end && !*end && !overflowed ? NULL : "a real number that fits float64";
        /* Rounding it would hide the difference from an operation that compares exactly. */
        int64_t whole = 0;
        if (read_int64(text, &whole) && (whole > INT64_C(1) << 53 || whole < -(INT64_C(1) << 53))) {
            value = axfold_integer(whole);
        }
    } else if (type != AXFOLD_PORT_TEXT && !(type == AXFOLD_PORT_AXES && is_axis_name(text))) {
        value = axfold_integer(0);
        if (!read_int64(text, &value.integer)) {
            wanted = is_integer(text) ? "an integer that fits int64" : "an integer";
        }
    }
    if (wanted) {
        scope_fail(s, AXFOLD_INVALID, typed->where, "%s needs %s, not %s", what, wanted,
                   quoted(s, text));
        return NULL;
    }
    return value_keep(s, value);
}

static const axfold_value *convert_list(scope *s, const node *typed, uint32_t type,
                                        const char *what) {
    const node *list = typed->kind == NODE_TEXT ? split_list(s, typed, what) : typed;
    if (!list || !expect_kind(s, list, NODE_LIST, what)) {
        return NULL;
    }
    axfold_value *values = value_keep(s, axfold_list(0, NULL));
    for (size_t i = 0; i < list->count; i++) {
        const axfold_value *item = convert_one(s, list->items[i], type, what);
        if (!item) {
            return NULL;
        }
        value_append(s, values, NULL, item);
    }
    return values;
}

const axfold_value *convert(scope *s, const node *typed, const axfold_port *port,
                            const char *what) {
    switch (port->type) {
    case AXFOLD_PORT_BOOL:
    case AXFOLD_PORT_INTEGER:
    case AXFOLD_PORT_REAL:
    case AXFOLD_PORT_TEXT:
        return convert_one(s, typed, port->type, what);
    case AXFOLD_PORT_CHOICE: {
        const char *choice = convert_choice(s, typed, port->choices, what);
        return choice ? value_keep(s, axfold_text(choice)) : NULL;
    }
    case AXFOLD_PORT_INTEGERS:
    case AXFOLD_PORT_AXES:
        return convert_list(s, typed, port->type, what);
    default:
        scope_fail(s, AXFOLD_UNAVAILABLE, typed->where,
                   "%s has a type that this version of the command does not know", what);
        return NULL;
    }
}
