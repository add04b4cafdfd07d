#include "handover.h"

#include "convert.h"
#include "matrix.h"
#include "missing.h"

#include <axfold/helpers.h>

#include <inttypes.h>

void handles_add(scope *s, handles *held, axfold_value *value) {
    held->items = scope_grow(s, held->items, held->count, sizeof(axfold_value *));
    held->items[held->count++] = value;
}

void handles_release(handles *held) {
    while (held->count > 0) {
        axfold_release(held->items[--held->count]);
    }
}

static bool is_number(const axfold_value *value) {
    return value->kind == AXFOLD_BOOL || value->kind == AXFOLD_INTEGER ||
           value->kind == AXFOLD_REAL;
}

static const axfold_value *number_as_array(scope *s, const axfold_value *number) {
    axfold_value *kept = value_adopt(s, number);
    axfold_value array = axfold_array(&kept->integer, axfold_dtype_named("int64"), 0, NULL, NULL);
    if (number->kind == AXFOLD_REAL) {
        array = axfold_array(&kept->real, axfold_dtype_named("float64"), 0, NULL, NULL);
    } else if (number->kind == AXFOLD_BOOL) {
        uint8_t *truth = scope_alloc(s, 1, 1);
        *truth = number->integer != 0;
        array = axfold_array(truth, axfold_dtype_named("bool"), 0, NULL, NULL);
    }
    array.meta = number->meta;
    array.options = number->options;
    return value_keep(s, array);
}

/* Reads a file or applies an array's options, for a reader that cannot do that itself. */
static const axfold_value *resolve(scope *s, const handover *h, const axfold_value *value) {
    const plugin *builtin = h->plugins->builtin;
    axfold_value *resolved = NULL;
    axfold_error error = NO_ERROR;
    axfold_status status = AXFOLD_OK;
    if (h->planning) {
        status = h->plugins->files->describe(builtin->context, value, &resolved, &error);
    } else if (value->kind == AXFOLD_FILE) {
        status = h->plugins->files->read(builtin->context, value, &resolved, &error);
    } else {
        status = builtin->table.copy(builtin->context, value, NULL, &resolved, &error);
    }
    handles_add(s, h->copies, resolved);
    return succeeded(s, status, &error, field_place(h->fields, error.argument)) ? resolved : NULL;
}

static bool is_on_host(int32_t device) {
    return device == AXFOLD_DEVICE_CPU || device == AXFOLD_DEVICE_CUDA_HOST;
}

static bool can_reach(const handover *h, int32_t device) {
    if (is_on_host(device)) {
        return true;
    }
    /* Each plugin may carry its own OpenMP runtime, to which another's pointers mean nothing. */
    return (h->takes & AXFOLD_TAKES_DEVICE) &&
           (device != AXFOLD_DEVICE_OPENMP || h->reader == h->maker);
}

static const axfold_value *move_to_host(scope *s, const handover *h, const axfold_value *array) {
    axfold_value *moved = value_adopt(s, array);
    if (h->planning) {
        moved->array.device = (axfold_device){AXFOLD_DEVICE_CPU, 0};
        return moved;
    }
    const plugin *mover = h->maker && h->maker->table.copy ? h->maker : h->plugins->builtin;
    if (h->maker && mover != h->maker && array->array.device.device_type == AXFOLD_DEVICE_OPENMP) {
        scope_fail(s, AXFOLD_UNSUPPORTED, h->fields->where,
                   "the plugin %s left a result on an OpenMP device and cannot copy it back",
                   h->maker->table.name);
        return NULL;
    }
    axfold_value *copy = NULL;
    axfold_error error = NO_ERROR;
    moved->options = NULL;
    if (!succeeded(s, mover->table.copy(mover->context, moved, NULL, &copy, &error), &error,
                   h->fields->where)) {
        return NULL;
    }
    handles_add(s, h->copies, copy);
    moved->array = copy->array;
    moved->options = array->options;
    return moved;
}

static const axfold_value *hand_over_array(scope *s, const handover *h, const axfold_value *value) {
    const axfold_tensor *array = &value->array;
    if (!axfold_dtype_name(array->dtype) || array->ndim < 0 || array->ndim > AXFOLD_MAX_RANK) {
        scope_fail(s, AXFOLD_UNSUPPORTED, h->fields->where,
                   "a plugin returned an array of a type or rank that the command does not know");
        return NULL;
    }
    return can_reach(h, array->device.device_type) ? value : move_to_host(s, h, value);
}

static const axfold_value *adapt(scope *s, const handover *h, const axfold_value *value);

static const axfold_value *hand_over_items(scope *s, const handover *h, const axfold_value *value) {
    axfold_value *rebuilt = value_adopt(s, value);
    rebuilt->count = 0;
    bool is_matrix = is_sparse(value);
    for (uint64_t i = 0; i < value->count; i++) {
        const axfold_value *item = value->items[i];
        if (!item || item->kind == AXFOLD_NONE) {
            continue;
        }
        bool stays = is_matrix ? item->kind != AXFOLD_ARRAY && item->kind != AXFOLD_FILE
                               : is_number(item) && h->reader && h->reader == h->maker;
        if (!stays) {
            item = adapt(s, h, item);
        }
        if (!item) {
            return NULL;
        }
        value_append(s, rebuilt, value->kind == AXFOLD_RECORD ? value->names[i] : NULL, item);
    }
    return rebuilt;
}

static const axfold_value *adapt(scope *s, const handover *h, const axfold_value *value) {
    const axfold_value *handed = value;
    if (is_number(value)) {
        handed = number_as_array(s, value);
    } else if (value->kind == AXFOLD_ARRAY) {
        handed = hand_over_array(s, h, value);
    } else if (value->kind == AXFOLD_LIST || value->kind == AXFOLD_RECORD) {
        handed = hand_over_items(s, h, value);
    }
    if (!handed || (h->takes & AXFOLD_TAKES_FILES) ||
        (handed->kind != AXFOLD_FILE && !handed->options)) {
        return handed;
    }
    return resolve(s, h, handed);
}

/* Fails if an element is missing. */
static bool is_complete(scope *s, const handover *h, const axfold_value *value) {
    if (!value || axfold_member_integer(value->options, "raw")) {
        return true;
    }
    if (value->kind == AXFOLD_LIST || value->kind == AXFOLD_RECORD) {
        bool complete = true;
        for (uint64_t i = 0; complete && i < value->count; i++) {
            complete = is_complete(s, h, value->items[i]);
        }
        return complete;
    }
    if (value->kind != AXFOLD_ARRAY || !fill_of(value)) {
        return true;
    }
    const axfold_value *near =
        is_on_host(value->array.device.device_type) ? value : move_to_host(s, h, value);
    int64_t index[AXFOLD_MAX_RANK];
    if (!near || !find_missing(near, index)) {
        return near != NULL;
    }
    const char *where = "";
    for (int axis = 0; axis < near->array.ndim; axis++) {
        where = scope_format(s, "%s%s%" PRId64 "%s", where, axis ? ", " : " at index [",
                             index[axis], axis == near->array.ndim - 1 ? "]" : "");
    }
    scope_fail(s, AXFOLD_BAD_INPUT, h->fields->where,
               "the element%s is missing, and the plugin %s would take it for a value; the option "
               "raw=true takes the stored numbers as they are",
               where, h->reader->table.name);
    return false;
}

const axfold_value *hand_over(scope *s, const handover *h, const axfold_value *value) {
    const axfold_value *handed = adapt(s, h, value);
    /* Plugins pass over facts that they do not know, as a fill value may be. */
    bool heeds_fills = !h->reader || h->reader == h->plugins->builtin || h->reader == h->maker;
    return heeds_fills || h->planning || is_complete(s, h, handed) ? handed : NULL;
}
