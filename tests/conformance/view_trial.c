#include "conformance/view_trial.h"

#include <inttypes.h>

placed random_dense(random_state *random, view shape, bool column_major) {
    placed p = {.v = shape};
    lay_out_densely(&p.v, column_major, 0);
    p.buffer = poisoned_buffer(&p.v);
    axfold_dtype real = part_type(shape.dtype);
    for (int64_t i = 0; i < p.v.length; i++) {
        int64_t number = one_in(random, 4) ? 0 : random_below(random, 100000);
        set_bits(p.buffer, real, i,
                 real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, (double)number / 70001)
                                                : (uint64_t)number);
    }
    return p;
}

#define APPEND(text, ...) (void)snprintf((text) + strlen(text), 256 - strlen(text), __VA_ARGS__)

/* Writes a bound or leaves it out, and returns the index that it stands for. */
static int64_t random_bound(random_state *random, int64_t extent, int64_t absent, char *text) {
    if (one_in(random, 2)) {
        return absent;
    }
    int64_t bound = random_below(random, 2 * extent + 7) - extent - 3;
    APPEND(text, "%" PRId64, bound);
    return bound < 0 ? bound + extent : bound;
}

/* Walks over the axis in the step's direction, and takes what lies between the bounds. */
static void random_range(random_state *random, view *v, int axis, char *text) {
    int64_t extent = v->shape[axis];
    int64_t step =
        one_in(random, 2) ? 1 : 1 + random_below(random, one_in(random, 3) ? extent + 2 : 4);
    int64_t way = one_in(random, 3) ? -1 : 1;
    int64_t start = random_bound(random, extent, -way * extent * 2, text);
    APPEND(text, ":");
    int64_t stop =
        one_in(random, 2) ? way * extent * 2 : random_bound(random, extent, way * extent * 2, text);
    if (step * way != 1 || one_in(random, 4)) {
        APPEND(text, ":%" PRId64, step * way);
    }
    int64_t passed = 0;
    v->shape[axis] = 0;
    for (int64_t i = way > 0 ? 0 : extent - 1; i >= 0 && i < extent; i += way) {
        if (i * way >= start * way && i * way < stop * way && passed++ % step == 0) {
            v->start += v->shape[axis]++ ? 0 : i * v->strides[axis] * parts_of(v->dtype);
        }
    }
    v->strides[axis] *= step * way;
}

void slice_at_random(random_state *random, view *v, char text[256]) {
    int rank = v->rank;
    int skipped = one_in(random, 3) ? (int)random_below(random, rank + 1) : 0;
    int dots = (int)random_below(random, rank - skipped + 1);
    bool dotted = dots < rank - skipped ? skipped > 0 : skipped == rank || one_in(random, 4);
    bool dropped[AXFOLD_MAX_RANK] = {false};
    text[0] = '\0';
    for (int axis = 0; axis <= rank; axis++) {
        if (axis == dots) {
            APPEND(text, "%s%s", dotted && text[0] ? "," : "", dotted ? "..." : "");
            axis += skipped;
        }
        if (axis == rank) {
            break;
        }
        APPEND(text, "%s", !text[0] ? "" : one_in(random, 5) ? " , " : ",");
        dropped[axis] = v->shape[axis] > 0 && one_in(random, 6);
        if (dropped[axis]) {
            int64_t index = random_below(random, v->shape[axis]);
            APPEND(text, "%" PRId64, one_in(random, 2) ? index : index - v->shape[axis]);
            v->start += index * v->strides[axis] * parts_of(v->dtype);
        } else {
            random_range(random, v, axis, text);
        }
    }
    v->rank = 0;
    for (int axis = 0; axis < rank; axis++) {
        v->shape[v->rank] = v->shape[axis];
        v->strides[v->rank] = v->strides[axis];
        v->rank += !dropped[axis];
    }
}

static bool has_form(const axfold_tensor *array, const view *v) {
    bool same = axfold_same_dtype(array->dtype, v->dtype) && array->ndim == v->rank;
    for (int i = 0; same && i < v->rank; i++) {
        same = array->shape[i] == v->shape[i];
    }
    return same;
}

static view view_of(const axfold_tensor *array) {
    view v = {.dtype = array->dtype, .rank = array->ndim};
    for (int i = 0; i < v.rank; i++) {
        v.shape[i] = array->shape[i];
        v.strides[i] = array->strides[i];
    }
    return v;
}

/* Whether an array in host memory has the elements of a view. */
static bool holds(const axfold_tensor *array, const view *v, const char *buffer) {
    if (!has_form(array, v)) {
        return false;
    }
    view own = view_of(array);
    offsets got = offsets_along(&own, UINT64_MAX);
    offsets wanted = offsets_along(v, UINT64_MAX);
    int64_t size = part_type(v->dtype).bits / 8;
    bool same = true;
    for (int64_t i = 0; same && i < got.count; i++) {
        same = memcmp((const char *)array->data + got.at[i] * size,
                      buffer + (v->start + wanted.at[i]) * size, v->dtype.bits / 8U) == 0;
    }
    free(got.at);
    free(wanted.at);
    return same;
}

static const char *fault_of_sum(axfold_context *context, random_state *random,
                                const axfold_value *operand, const view *v, const char *buffer) {
    uint64_t axes = random_bits(random);
    axfold_dtype real = part_type(v->dtype);
    int64_t parts = parts_of(v->dtype);
    placed out = {.v.dtype = axfold_dtype_named(parts == 2 ? "complex128" : "float64")};
    int64_t reduced[AXFOLD_MAX_RANK];
    int count = 0;
    for (int i = 0; i < v->rank; i++) {
        if (axes >> i & 1) {
            reduced[count++] = i;
        } else {
            out.v.shape[out.v.rank++] = v->shape[i];
        }
    }
    offsets outputs = offsets_along(v, ~axes);
    offsets terms = offsets_along(v, axes);
    uint64_t *expected = calloc((size_t)(outputs.count * parts) + 1, sizeof *expected);
    require(expected);
    for (int64_t o = 0; o < outputs.count * parts; o++) {
        exact_sum sum;
        begin_sum(&sum);
        for (int64_t i = 0; i < terms.count; i++) {
            int64_t at = v->start + outputs.at[o / parts] + terms.at[i] + o % parts;
            add_to_sum(&sum, real, get_bits(buffer, real, at), 1);
        }
        end_sum(&sum, false, part_type(out.v.dtype), &expected[o]);
    }
    record arguments = {0};
    integers storage;
    put(&arguments, "axes", integer_list(&storage, count, reduced));
    put(&arguments, "dtype", axfold_text(axfold_dtype_name(out.v.dtype)));
    axfold_value *result = must_run(host()->sum, context, put(&arguments, "x", *operand));
    const char *fault = fault_of_result(&out, context, result, expected);
    axfold_release(result);
    free(expected);
    free(outputs.at);
    free(terms.at);
    return fault;
}

static bool same_results(const axfold_value *a, const axfold_value *b) {
    bool same = a->kind == b->kind && a->count == b->count;
    for (uint64_t i = 0; same && a->kind == AXFOLD_RECORD && i < a->count; i++) {
        same = same_results(a->items[i], b->items[i]);
    }
    if (same && a->kind == AXFOLD_ARRAY) {
        view v = view_of(&b->array);
        same = holds(&a->array, &v, b->array.data);
    }
    return same;
}

/* These operations cut tiles in their own ways. Their own cases prove them on plain arrays. */
static bool acts_alike(axfold_context *context, const char *operation, const char *parameter,
                       axfold_value choice, const axfold_value *const operands[2]) {
    axfold_value *copies[2];
    for (int i = 0; i < 2; i++) {
        record arguments = {0};
        put(&arguments, parameter, choice);
        axfold_value *result =
            must_run(operation_named(operation), i ? context_with(USUAL) : context,
                     put(&arguments, "x", *operands[i]));
        copies[i] = must_copy(context_with(USUAL), result, NULL);
        axfold_release(result);
    }
    bool same = same_results(copies[0], copies[1]);
    axfold_release(copies[0]);
    axfold_release(copies[1]);
    return same;
}

static const char *fault_of_view(axfold_context *context, random_state *random,
                                 const axfold_value *operand, const view *v, const char *buffer) {
    axfold_value *description = NULL;
    if (host()->files->describe(context, operand, &description, &last_error) != AXFOLD_OK) {
        return last_error.message;
    }
    axfold_value *copy = must_copy(context, operand, NULL);
    const char *fault = !has_form(&description->array, v) ? "the description is wrong"
                        : !holds(&copy->array, v, buffer)
                            ? "the copy is wrong"
                            : fault_of_sum(context, random, operand, v, buffer);
    const axfold_value *const both[] = {operand, copy};
    if (!fault && v->rank > 0 && one_in(random, 3) &&
        !acts_alike(context, "scan", "axis", axfold_integer(random_below(random, v->rank)), both)) {
        fault = "the scan is wrong";
    }
    axfold_value order = axfold_text(one_in(random, 2) ? "row_major" : "column_major");
    if (!fault && one_in(random, 3) && !acts_alike(context, "transpose", "order", order, both)) {
        fault = "the transposition is wrong";
    }
    axfold_value format = axfold_text(one_in(random, 2) ? "csr" : "csc");
    if (!fault && v->rank > 1 && context != context_with(TIGHT_MEMORY) && one_in(random, 3) &&
        !acts_alike(context, "dense_to_sparse", "format", format, both)) {
        fault = "the sparse matrix is wrong";
    }
    axfold_release(description);
    axfold_release(copy);
    return fault;
}

void expect_same_array(axfold_context *context, random_state *random, const axfold_value *operand,
                       const view *v, const char *buffer, const char *what) {
    const char *fault = fault_of_view(context, random, operand, v, buffer);
    if (fault) {
        fail_msg("%s, of %s: %s", what, axfold_dtype_name(v->dtype), fault);
    }
}
