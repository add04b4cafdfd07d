/* Optional inline helpers over axfold.h, for hosts and for other plugins. Nothing to link. */
#ifndef AXFOLD_HELPERS_H
#define AXFOLD_HELPERS_H

#include <axfold/axfold.h>

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* Copies the fields that both sides know of a struct that begins with struct_size, and zeroes the
 * others. size is that of *own, and theirs may be NULL. */
static inline void axfold_adopt(void *own, size_t size, const void *theirs) {
    memset(own, 0, size);
    if (theirs) {
        uint32_t their_size = *(const uint32_t *)theirs;
        memcpy(own, theirs, their_size < size ? their_size : size);
    }
}

/* ---- Errors ---------------------------------------------------------------------------------- */

/* Fills in the error, if there is one. argument may be NULL. */
#ifdef __GNUC__
__attribute__((format(printf, 4, 5)))
#endif
static inline void
axfold_set_error(axfold_error *error, axfold_status status, const char *argument,
                 const char *format, ...) {
    if (error) {
        /* The old message may be among the arguments. */
        char message[sizeof error->message];
        va_list values;
        va_start(values, format);
        (void)vsnprintf(message, sizeof message, format, values);
        va_end(values);
        memcpy(error->message, message, strlen(message) + 1);
        if (argument != error->argument) {
            (void)snprintf(error->argument, sizeof error->argument, "%s", argument ? argument : "");
        }
        error->status = status;
    }
}

/* return AXFOLD_FAIL(error, AXFOLD_INVALID, "axes", "axis %d is repeated", axis);
 * A macro, so that compilers and analysers see the status; it is evaluated twice. */
#define AXFOLD_FAIL(error, status, ...) (axfold_set_error(error, status, __VA_ARGS__), (status))

/* ---- Element types --------------------------------------------------------------------------- */

typedef struct axfold_named_dtype {
    const char *name;
    axfold_dtype dtype;
} axfold_named_dtype;

/* Every type, under NumPy's name. The list ends in a NULL name. */
static inline const axfold_named_dtype *axfold_dtypes(void) {
    static const axfold_named_dtype all[] = {
        {"bool", {AXFOLD_TYPE_BOOL, 8, 1}},
        {"int8", {AXFOLD_TYPE_INT, 8, 1}},
        {"int16", {AXFOLD_TYPE_INT, 16, 1}},
        {"int32", {AXFOLD_TYPE_INT, 32, 1}},
        {"int64", {AXFOLD_TYPE_INT, 64, 1}},
        {"uint8", {AXFOLD_TYPE_UINT, 8, 1}},
        {"uint16", {AXFOLD_TYPE_UINT, 16, 1}},
        {"uint32", {AXFOLD_TYPE_UINT, 32, 1}},
        {"uint64", {AXFOLD_TYPE_UINT, 64, 1}},
        {"float16", {AXFOLD_TYPE_FLOAT, 16, 1}},
        {"float32", {AXFOLD_TYPE_FLOAT, 32, 1}},
        {"float64", {AXFOLD_TYPE_FLOAT, 64, 1}},
        {"complex64", {AXFOLD_TYPE_COMPLEX, 64, 1}},
        {"complex128", {AXFOLD_TYPE_COMPLEX, 128, 1}},
        {NULL, {0, 0, 0}},
    };
    return all;
}

static inline int axfold_same_dtype(axfold_dtype a, axfold_dtype b) {
    return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

/* NULL for a type that is not in the list. */
static inline const char *axfold_dtype_name(axfold_dtype dtype) {
    const axfold_named_dtype *entry = axfold_dtypes();
    while (entry->name && !axfold_same_dtype(entry->dtype, dtype)) {
        entry++;
    }
    return entry->name;
}

/* A type of 0 bits for a name that is not in the list. */
static inline axfold_dtype axfold_dtype_named(const char *name) {
    const axfold_named_dtype *entry = axfold_dtypes();
    while (entry->name && strcmp(entry->name, name) != 0) {
        entry++;
    }
    return entry->dtype;
}

/* ---- Values. Each borrows what it is given. -------------------------------------------------- */

static inline axfold_value axfold_value_of_kind(uint32_t kind) {
    axfold_value value;
    memset(&value, 0, sizeof value);
    value.struct_size = sizeof value;
    value.kind = kind;
    return value;
}

static inline axfold_value axfold_bool(int truth) {
    axfold_value value = axfold_value_of_kind(AXFOLD_BOOL);
    value.integer = truth != 0;
    return value;
}

static inline axfold_value axfold_integer(int64_t integer) {
    axfold_value value = axfold_value_of_kind(AXFOLD_INTEGER);
    value.integer = integer;
    return value;
}

static inline axfold_value axfold_real(double real) {
    axfold_value value = axfold_value_of_kind(AXFOLD_REAL);
    value.real = real;
    return value;
}

static inline axfold_value axfold_text(const char *text) {
    axfold_value value = axfold_value_of_kind(AXFOLD_TEXT);
    value.text = text;
    return value;
}

static inline axfold_value axfold_file(const char *file, const char *dataset) {
    axfold_value value = axfold_value_of_kind(AXFOLD_FILE);
    value.text = file;
    value.dataset = dataset;
    return value;
}

/* An array in host memory. */
static inline axfold_value axfold_array(void *data, axfold_dtype dtype, int32_t rank,
                                        int64_t *shape, int64_t *strides) {
    axfold_value value = axfold_value_of_kind(AXFOLD_ARRAY);
    value.array.data = data;
    value.array.device.device_type = AXFOLD_DEVICE_CPU;
    value.array.ndim = rank;
    value.array.dtype = dtype;
    value.array.shape = shape;
    value.array.strides = strides;
    return value;
}

static inline axfold_value axfold_list(uint64_t count, const axfold_value *const *items) {
    axfold_value value = axfold_value_of_kind(AXFOLD_LIST);
    value.count = count;
    value.items = items;
    return value;
}

static inline axfold_value axfold_record(uint64_t count, const char *const *names,
                                         const axfold_value *const *items) {
    axfold_value value = axfold_list(count, items);
    value.kind = AXFOLD_RECORD;
    value.names = names;
    return value;
}

/* The member of that name, or NULL. record may be NULL, as meta and options often are. */
static inline const axfold_value *axfold_member(const axfold_value *record, const char *name) {
    for (uint64_t i = 0; record && record->kind == AXFOLD_RECORD && i < record->count; i++) {
        const axfold_value *item = record->items[i];
        if (item && item->kind != AXFOLD_NONE && strcmp(record->names[i], name) == 0) {
            return item;
        }
    }
    return NULL;
}

/* The TEXT member of that name, or NULL. */
static inline const char *axfold_member_text(const axfold_value *record, const char *name) {
    const axfold_value *member = axfold_member(record, name);
    return member && member->kind == AXFOLD_TEXT ? member->text : NULL;
}

/* The INTEGER or BOOL member of that name, or 0. */
static inline int64_t axfold_member_integer(const axfold_value *record, const char *name) {
    const axfold_value *member = axfold_member(record, name);
    return member && (member->kind == AXFOLD_INTEGER || member->kind == AXFOLD_BOOL)
               ? member->integer
               : 0;
}

/* value may be NULL. */
static inline void axfold_release(axfold_value *value) {
    if (value && value->release) {
        value->release(value);
    }
}

#endif
