#include "conformance/matrices.h"

#include <inttypes.h>

const char *const sparse_formats[] = {"csr", "csc", "coo"};
const char *const sparse_structures[] = {"symmetric_upper", "symmetric_lower", "hermitian_upper",
                                         "hermitian_lower"};

int64_t matrix_trials(int64_t count) {
    /* A sparse operation is dozens of launches, and one costs 0.4 ms there. */
    return scaled(current_target->device_type == AXFOLD_DEVICE_OPENMP ? count / 4 : count);
}

setting any_roomy_setting(random_state *random) {
    static const setting roomy[] = {USUAL,        USUAL,        ONE_THREAD,
                                    MANY_THREADS, ALWAYS_EXACT, SMALL_TILES};
    return ANY_OF(random, roomy);
}

const char *any_value_type(random_state *random) {
    static const char *const floating[] = {"float16", "float32", "float64", "complex64",
                                           "complex128"};
    static const char *const whole[] = {"int8",   "int16",  "int32",  "int64", "uint8",
                                        "uint16", "uint32", "uint64", "bool"};
    return one_in(random, 3) ? ANY_OF(random, whole) : ANY_OF(random, floating);
}

const char *any_index_type(random_state *random, int64_t largest) {
    static const struct {
        const char *name;
        int bits;
    } types[] = {{"int8", 7},     {"uint8", 8},    {"float16", 11}, {"int16", 15},
                 {"uint16", 16},  {"float32", 24}, {"int32", 31},   {"uint32", 32},
                 {"float64", 53}, {"int64", 63},   {"uint64", 63}};
    for (;;) {
        int64_t i = random_below(random, (int64_t)COUNT_OF(types));
        if (largest >> types[i].bits == 0) {
            return types[i].name;
        }
    }
}

sparse_storage any_storage(random_state *random, const triplets *list, const char *format) {
    static const int64_t strides[] = {1, 1, 1, 1, 2, 3, -1, -2};
    int64_t extent = list->shape[list->shape[0] < list->shape[1]];
    sparse_storage storage = {.format = format};
    /* The usual types, from 0 and unbroken, are used where they lie. */
    if (extent > INT32_MAX || !one_in(random, 3)) {
        storage.index_type = any_index_type(random, extent);
        storage.pointer_type = any_index_type(random, list->count + 1);
        storage.base = one_in(random, 2);
        storage.stride = ANY_OF(random, strides);
    }
    return storage;
}

void add_run(triplets *list, random_state *random, flavour kind, triplet place, int64_t count) {
    uint64_t *terms = calloc((size_t)(2 * count + 1), sizeof *terms);
    require(terms);
    make_terms(random, kind, part_type(list->dtype), count, terms);
    if (list->dtype.code == AXFOLD_TYPE_COMPLEX) {
        make_terms(random, kind, part_type(list->dtype), count, terms + count);
    }
    for (int64_t i = 0; i < count; i++) {
        add_triplet(list, (triplet){place.row, place.column, {terms[i], terms[count + i]}});
    }
    free(terms);
}

void scatter_runs(triplets *list, random_state *random, flavour kind, int64_t places,
                  int64_t longest) {
    for (int64_t i = 0; i < places && list->shape[0] > 0 && list->shape[1] > 0; i++) {
        triplet place = {.row = random_below(random, list->shape[0])};
        place.column = random_below(random, list->shape[1]);
        add_run(list, random, kind, place,
                one_in(random, 2) ? 1 : 1 + random_below(random, longest));
    }
}

static uint64_t sign_bit(axfold_dtype dtype) {
    return (uint64_t)1 << (part_type(dtype).bits - 1);
}

triplets two_diagonals(int64_t n, bool by_columns) {
    triplets list = new_triplets(n, n, "complex64");
    for (int64_t e = 0; e < 2 * n - 1; e++) {
        add_entry(&list, (e + by_columns) / 2, (e + !by_columns) / 2, 1, (double)(e % 2));
    }
    return list;
}

void fold_into_triangle(triplets *list, const char *structure) {
    bool upper = strstr(structure, "upper");
    bool hermitian = strstr(structure, "hermitian");
    for (int64_t i = 0; i < list->count; i++) {
        triplet *entry = &list->items[i];
        if ((entry->row > entry->column) == upper) {
            *entry = (triplet){entry->column, entry->row, {entry->bits[0], entry->bits[1]}};
        }
        if (hermitian && entry->row == entry->column) {
            entry->bits[1] &= sign_bit(list->dtype);
        }
    }
}

static void swap_entries(triplets *list, int64_t i, int64_t j) {
    triplet moved = list->items[i];
    list->items[i] = list->items[j];
    list->items[j] = moved;
}

void arrange_entries(triplets *list, random_state *random, entry_order order, bool by_columns) {
    if (order == SHUFFLED) {
        for (int64_t i = list->count - 1; i > 0; i--) {
            swap_entries(list, i, random_below(random, i + 1));
        }
        return;
    }
    sort_triplets(list, by_columns);
    for (int64_t i = 0; order == FALLING && i < list->count / 2; i++) {
        swap_entries(list, i, list->count - 1 - i);
    }
    if (order == ONE_ASTRAY && list->count > 1) {
        /* Often across a multiple of 32, where one thread's entries end and another's begin. */
        int64_t at = 1 + random_below(random, list->count - 1);
        at -= at > 32 && one_in(random, 2) ? at % 32 : 0;
        swap_entries(list, at - 1, at);
    }
}

strided new_strided(view layout) {
    size_t bytes = (size_t)(layout.length + 1) * (part_type(layout.dtype).bits / 8U);
    strided array = {layout, malloc(bytes), NULL};
    require(array.buffer);
    memset(array.buffer, 0xdb, bytes);
    return array;
}

int64_t strided_offset(const strided *array, int64_t i, int64_t j, int64_t k) {
    const view *v = &array->view;
    int64_t offset = i * v->strides[0] + (v->rank > 1 ? j * v->strides[1] : 0) +
                     (v->rank > 2 ? k * v->strides[2] : 0);
    return v->start + offset * (v->dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1);
}

axfold_value strided_value(strided *array, bool on_backend) {
    view *v = &array->view;
    axfold_dtype real = part_type(v->dtype);
    axfold_value value = axfold_array(array->buffer, v->dtype, v->rank, v->shape, v->strides);
    value.array.byte_offset = (uint64_t)v->start * (real.bits / 8U);
    axfold_release(array->held);
    array->held = NULL;
    if (on_backend) {
        axfold_value whole = axfold_array(array->buffer, real, 1, &v->length, NULL);
        array->held = must_copy(context_with(USUAL), &whole, current_target->backend);
        value.array.data = array->held->array.data;
        value.array.device = array->held->array.device;
    }
    return value;
}

void free_strided(strided *array) {
    axfold_release(array->held);
    free(array->buffer);
}

sparse_operand *place_sparse(const triplets *list, sparse_storage storage, bool on_backend) {
    sparse_operand *operand = new_sparse(list, storage);
    if (on_backend) {
        move_sparse(operand, context_with(USUAL), current_target->backend);
    }
    return operand;
}

triplets whole_matrix(const triplets *list, const char *structure) {
    triplets whole = new_triplets(list->shape[0], list->shape[1], axfold_dtype_name(list->dtype));
    uint64_t flip = structure && strstr(structure, "hermitian") ? sign_bit(list->dtype) : 0;
    for (int64_t i = 0; i < list->count; i++) {
        triplet e = list->items[i];
        add_triplet(&whole, e);
        if (structure && e.row != e.column) {
            add_triplet(&whole, (triplet){e.column, e.row, {e.bits[0], e.bits[1] ^ flip}});
        }
    }
    return whole;
}

static bool add_up(axfold_dtype real, const triplet *run, int64_t count, int part, uint64_t *bits) {
    exact_sum sum;
    begin_sum(&sum);
    for (int64_t i = 0; i < count; i++) {
        add_to_sum(&sum, real, run[i].bits[part], 1);
    }
    if (real.code != AXFOLD_TYPE_BOOL) {
        return end_sum(&sum, false, real, bits);
    }
    end_sum(&sum, false, axfold_dtype_named("uint64"), bits);
    *bits = *bits != 0;
    return true;
}

bool merge_entries(triplets *list, bool by_columns) {
    sort_triplets(list, by_columns);
    int parts = list->dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
    int64_t kept = 0;
    bool fits = true;
    for (int64_t first = 0, end = 0; fits && first < list->count; first = end) {
        triplet entry = list->items[first];
        while (end < list->count && list->items[end].row == entry.row &&
               list->items[end].column == entry.column) {
            end++;
        }
        for (int part = 0; part < parts && end - first > 1; part++) {
            fits = add_up(part_type(list->dtype), &list->items[first], end - first, part,
                          &entry.bits[part]);
        }
        list->items[kept++] = entry;
    }
    list->count = kept;
    return fits;
}

static void check_foretold(const axfold_value *planned, const axfold_value *got) {
    require(planned && planned->kind == got->kind);
    assert_int_equal(planned->count, got->count);
    assert_int_equal(planned->integer, got->integer);
    for (uint64_t i = 0; i < got->count; i++) {
        check_foretold(planned->items[i], got->items[i]);
    }
    if (got->kind == AXFOLD_TEXT) {
        assert_string_equal(planned->text, got->text);
    } else if (got->kind == AXFOLD_ARRAY) {
        assert_null(planned->array.data);
        assert_true(axfold_same_dtype(planned->array.dtype, got->array.dtype));
        assert_int_equal(planned->array.ndim, got->array.ndim);
        assert_null(axfold_member(got->meta, "bounded_axes"));
        bool bounded = axfold_member(planned->meta, "bounded_axes");
        for (int i = 0; i < got->array.ndim; i++) {
            assert_in_range(got->array.shape[i], bounded ? 0 : planned->array.shape[i],
                            planned->array.shape[i]);
        }
    }
}

axfold_value *run_as_planned(const char *operation, setting which, axfold_call call) {
    const axfold_operation *named = operation_named(operation);
    axfold_value *plan = NULL;
    axfold_value *result = NULL;
    assert_succeeds(try_call(named->plan, named, context_with(which), call, &plan));
    assert_succeeds(try_call(named->run, named, context_with(which), call, &result));
    check_foretold(plan, result);
    assert_string_equal(axfold_member_text(plan->meta, "backend"), current_target->backend);
    assert_string_equal(axfold_member_text(result->meta, "backend"), current_target->backend);
    axfold_release(plan);
    return result;
}

void expect_matrix(const char *operation, setting which, const record *arguments,
                   const triplets *expected, sparse_storage storage) {
    axfold_call call = {.arguments = &arguments->value};
    axfold_value *result = run_as_planned(operation, which, call);
    assert_int_equal(axfold_member(result, "data")->array.device.device_type,
                     current_target->device_type);
    assert_null(axfold_member(result, "structure"));
    sparse_storage stored;
    triplets got = read_sparse(context_with(USUAL), result, &stored);
    assert_string_equal(stored.format, storage.format ? storage.format : "csr");
    assert_string_equal(stored.index_type, storage.index_type ? storage.index_type : "int32");
    assert_string_equal(stored.pointer_type,
                        strcmp(stored.format, "coo") == 0 ? stored.index_type : "int64");
    assert_int_equal(stored.base, storage.base);
    assert_same_triplets(&got, expected);
    free_triplets(&got);
    axfold_release(result);
}

void expect_bad_input(const char *operation, setting which, const record *arguments,
                      const char *format, ...) {
    char part[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(part, sizeof part, format, values);
    va_end(values);
    const axfold_operation *named = operation_named(operation);
    axfold_value *result = NULL;
    axfold_call call = {.arguments = &arguments->value};
    axfold_status status = try_call(named->run, named, context_with(which), call, &result);
    if (status != AXFOLD_BAD_INPUT || result || !strstr(last_error.message, part)) {
        fail_msg("%s gave status %d and \"%s\", and not \"%s\"", operation, status,
                 last_error.message, part);
    }
}
