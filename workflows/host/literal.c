#include "literal.h"

#include "convert.h"
#include "names.h"
#include "number.h"

#include <axfold/helpers.h>

#include <strings.h>

/* In order: a type that holds one kind holds those before it. */
typedef enum number_kind {
    KIND_BOOL,
    KIND_INTEGER,
    KIND_REAL,
    KIND_COMPLEX,
    KIND_NONE
} number_kind;

typedef struct number {
    number_kind kind;
    double parts[2];
    bool overflowed;
} number;

static bool is_imaginary_unit(const char *text, bool in_parentheses) {
    return text && strcasecmp(text, in_parentheses ? "j)" : "j") == 0;
}

static number read_number(const char *text, int part_bits) {
    number found = {.kind = KIND_NONE};
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        return (number){.kind = KIND_BOOL, .parts = {strcasecmp(text, "true") == 0}};
    }
    bool in_parentheses = *text == '('; /* as Python prints a complex number */
    const char *end =
        read_real(text + in_parentheses, part_bits, &found.parts[0], &found.overflowed);
    if (!end) {
        return found;
    }
    if (!*end && !in_parentheses) {
        found.kind = is_integer(text) ? KIND_INTEGER : KIND_REAL;
    } else if (is_imaginary_unit(end, in_parentheses)) {
        found = (number){KIND_COMPLEX, {0, found.parts[0]}, found.overflowed};
    } else if ((*end == '+' || *end == '-') &&
               is_imaginary_unit(read_real(end, part_bits, &found.parts[1], &found.overflowed),
                                 in_parentheses)) {
        found.kind = KIND_COMPLEX;
    }
    return found;
}

bool is_literal(const char *text) {
    return *text == '[' || read_number(text, 64).kind != KIND_NONE;
}

/* ---- Shape ----------------------------------------------------------------------------------- */

typedef struct literal {
    scope *s;
    const char *what;
    int rank;
    int64_t *shape;
    node *elements; /* in row-major order */
    number_kind widest;
} literal;

/* Takes the shape from the first item at each depth and holds the others to it. */
static bool gather(literal *l, const node *typed, int axis) {
    scope *s = l->s;
    if (typed->kind == NODE_TEXT && typed->text[0] == '[') {
        typed = split_list(s, typed, l->what);
        if (!typed) {
            return false;
        }
    }
    bool is_list = typed->kind == NODE_LIST;
    if (is_list && axis == l->rank && l->elements->count == 0) {
        if (l->rank == AXFOLD_MAX_RANK) {
            return MISTAKE(s, typed->where, "%s has more than %d axes", l->what, AXFOLD_MAX_RANK);
        }
        l->shape[l->rank++] = (int64_t)typed->count;
    }
    if (is_list != (axis < l->rank) || (is_list && l->shape[axis] != (int64_t)typed->count)) {
        return MISTAKE(s, typed->where, "%s is ragged: its rows differ in length", l->what);
    }
    if (!is_list) {
        number_kind kind = read_number(typed->text, 64).kind;
        if (kind == KIND_NONE) {
            return MISTAKE(s, typed->where, "%s is one array, and %s in it is not a number",
                           l->what, typed->kind == NODE_TEXT ? quoted(s, typed->text) : "an item");
        }
        l->widest = kind > l->widest ? kind : l->widest;
        node_append(s, l->elements, NULL, typed);
    }
    for (size_t i = 0; is_list && i < typed->count; i++) {
        if (!gather(l, typed->items[i], axis + 1)) {
            return false;
        }
    }
    return true;
}

/* ---- Elements -------------------------------------------------------------------------------- */

static bool store_integer(const char *text, axfold_dtype dtype, void *element) {
    uint64_t code = 0;
    if (dtype.code == AXFOLD_TYPE_INT) {
        int64_t value = 0;
        int64_t most = INT64_MAX >> (64 - dtype.bits);
        if (!read_int64(text, &value) || value > most || value < -most - 1) {
            return false;
        }
        code = (uint64_t)value;
    } else if (!read_uint64(text, &code) ||
               code > (dtype.code == AXFOLD_TYPE_BOOL ? 1 : UINT64_MAX >> (64 - dtype.bits))) {
        return false;
    }
    if (dtype.bits == 8) {
        *(uint8_t *)element = (uint8_t)code;
    } else if (dtype.bits == 16) {
        *(uint16_t *)element = (uint16_t)code;
    } else if (dtype.bits == 32) {
        *(uint32_t *)element = (uint32_t)code;
    } else {
        *(uint64_t *)element = code;
    }
    return true;
}

static bool store(const char *text, axfold_dtype dtype, char *element) {
    bool is_complex = dtype.code == AXFOLD_TYPE_COMPLEX;
    if (!is_complex && dtype.code != AXFOLD_TYPE_FLOAT) {
        number found = read_number(text, 64);
        const char *as_digit = found.parts[0] == 0 ? "0" : "1";
        return store_integer(found.kind == KIND_BOOL ? as_digit : text, dtype, element);
    }
    int part_bits = is_complex ? dtype.bits / 2 : dtype.bits;
    number found = read_number(text, part_bits);
    store_real(element, part_bits, found.parts[0]);
    if (is_complex) {
        store_real(element + part_bits / 8, part_bits, found.parts[1]);
    }
    return !found.overflowed && (is_complex || found.kind != KIND_COMPLEX);
}

static const char *type_name(const literal *l, const node *dtype) {
    static const char *const defaults[] = {"bool", "int64", "float64", "complex128"};
    if (!dtype) {
        return defaults[l->elements->count ? l->widest : KIND_REAL];
    }
    name_list names = {0};
    for (const axfold_named_dtype *each = axfold_dtypes(); each->name; each++) {
        names_add(l->s, &names, each->name);
    }
    return convert_choice(l->s, dtype, names.items, scope_format(l->s, "%s.dtype", l->what));
}

bool literal_read(scope *s, const node *typed, const node *dtype, const char *what,
                  axfold_value *array) {
    literal l = {.s = s,
                 .what = what,
                 .shape = scope_alloc(s, AXFOLD_MAX_RANK, sizeof(int64_t)),
                 .elements = node_new(s, NODE_LIST, typed->where)};
    const char *name = gather(&l, typed, 0) ? type_name(&l, dtype) : NULL;
    if (!name) {
        return false;
    }
    axfold_dtype type = axfold_dtype_named(name);
    size_t size = type.bits / 8U;
    char *data = scope_alloc(s, l.elements->count, size);
    for (size_t i = 0; i < l.elements->count; i++) {
        const node *element = l.elements->items[i];
        if (!store(element->text, type, data + i * size)) {
            return MISTAKE(s, element->where, "%s: %s does not fit %s; %s.dtype sets the type",
                           what, quoted(s, element->text), name, what);
        }
    }
    *array = axfold_array(data, type, l.rank, l.shape, NULL);
    return true;
}
