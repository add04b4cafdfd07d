#include "matrix.h"

#include "names.h"
#include "print.h"

#include <axfold/helpers.h>

#include <inttypes.h>

static bool has(const axfold_value *record, const char *name, uint32_t kind) {
    const axfold_value *member = axfold_member(record, name);
    return member && member->kind == kind;
}

bool is_sparse(const axfold_value *value) {
    static const char *const known[] = {"data",  "indices", "indptr", "row",       "col",
                                        "shape", "format",  "base",   "structure", NULL};
    if (!has(value, "data", AXFOLD_ARRAY) || !has(value, "shape", AXFOLD_LIST)) {
        return false;
    }
    for (uint64_t i = 0; i < value->count; i++) {
        if (value->items[i] && value->items[i]->kind != AXFOLD_NONE &&
            !names_have(known, value->names[i])) {
            return false;
        }
    }
    return axfold_member(value, "indptr")
               ? has(value, "indices", AXFOLD_ARRAY) && has(value, "format", AXFOLD_TEXT)
               : has(value, "row", AXFOLD_ARRAY) && has(value, "col", AXFOLD_ARRAY);
}

static const char *format_of(const axfold_value *matrix) {
    const char *format = axfold_member_text(matrix, "format");
    return format ? format : "coo";
}

/* The values may be Nx1 or 1xN. */
static int64_t count_entries(const axfold_value *values, bool *bounded) {
    int64_t count = 1;
    *bounded = false;
    for (int axis = 0; axis < values->array.ndim; axis++) {
        count *= values->array.shape[axis];
        *bounded |= is_bounded(values, axis);
    }
    return count;
}

const char *sparse_text(scope *s, const axfold_value *matrix) {
    const axfold_value *values = axfold_member(matrix, "data");
    const char *type = axfold_dtype_name(values->array.dtype);
    const char *structure = axfold_member_text(matrix, "structure");
    bool bounded = false;
    int64_t entries = count_entries(values, &bounded);
    return scope_format(s, "%s %s %s, %s%" PRId64 " %s%s%s%s", format_of(matrix),
                        type ? type : "unknown", integers_text(s, axfold_member(matrix, "shape")),
                        bounded ? "<=" : "", entries, entries == 1 ? "entry" : "entries",
                        axfold_member_integer(matrix, "base") ? ", base 1" : "",
                        structure ? ", " : "", structure ? structure : "");
}

void json_sparse_members(json *j, const axfold_value *matrix, bool with_data) {
    const axfold_value *values = axfold_member(matrix, "data");
    const axfold_value *shape = axfold_member(matrix, "shape");
    json_text(j, "kind", "sparse");
    json_text(j, "format", format_of(matrix));
    json_text(j, "dtype", axfold_dtype_name(values->array.dtype));
    json_open(j, "shape", '[');
    for (uint64_t i = 0; i < shape->count; i++) {
        json_integer(j, NULL, shape->items[i]->integer);
    }
    json_close(j, ']');
    json_integer(j, "base", axfold_member_integer(matrix, "base"));
    json_text(j, "structure", axfold_member_text(matrix, "structure"));
    bool bounded = false;
    json_integer(j, "entries", count_entries(values, &bounded));
    json_bool(j, "bounded", bounded);
    json_text(j, "producer", axfold_member_text(matrix->meta, "producer"));
    json_open(j, "members", '{');
    for (uint64_t i = 0; i < matrix->count; i++) {
        if (matrix->items[i] && matrix->items[i]->kind == AXFOLD_ARRAY) {
            json_value(j, matrix->names[i], matrix->items[i], with_data);
        }
    }
    json_close(j, '}');
}
