#include "support/sparse.h"

#include "support/check.h"

#include <inttypes.h>
#include <math.h>

static int parts_of(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
}

static size_t part_size(axfold_dtype dtype) {
    return (size_t)(dtype.bits / 8 / parts_of(dtype));
}

static uint64_t half_bits(double number) {
    uint64_t sign = signbit(number) ? 0x8000 : 0;
    if (!isfinite(number)) {
        return sign | (isnan(number) ? 0x7e00 : 0x7c00);
    }
    int exponent = fabs(number) < 0x1p-14 ? -14 : ilogb(number);
    return sign |
           (((uint64_t)(exponent + 14) << 10) + (uint64_t)ldexp(fabs(number), 10 - exponent));
}

static uint64_t number_bits(axfold_dtype dtype, double number) {
    size_t size = part_size(dtype);
    uint64_t bits = 0;
    if (dtype.code != AXFOLD_TYPE_FLOAT && dtype.code != AXFOLD_TYPE_COMPLEX) {
        bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    } else if (size == 2) {
        bits = half_bits(number);
    } else if (size == 4) {
        memcpy(&bits, &(float){(float)number}, size);
    } else {
        memcpy(&bits, &number, size);
    }
    return bits & UINT64_MAX >> (64 - 8 * size);
}

triplets new_triplets(int64_t rows, int64_t columns, const char *dtype) {
    triplets list = {.shape = {rows, columns}, .dtype = axfold_dtype_named(dtype)};
    require(list.dtype.bits);
    return list;
}

void free_triplets(triplets *list) {
    free(list->items);
    list->items = NULL;
    list->count = list->room = 0;
}

void add_triplet(triplets *list, triplet entry) {
    if (list->count == list->room) {
        list->room = 2 * list->room + 16;
        triplet *items = realloc(list->items, (size_t)list->room * sizeof entry);
        require(items);
        list->items = items;
    }
    uint64_t used = UINT64_MAX >> (64 - 8 * part_size(list->dtype));
    entry.bits[0] &= used;
    entry.bits[1] &= parts_of(list->dtype) == 2 ? used : 0;
    list->items[list->count++] = entry;
}

void add_entry(triplets *list, int64_t row, int64_t column, double real, double imaginary) {
    triplet entry = {row, column, {number_bits(list->dtype, real)}};
    entry.bits[1] = number_bits(list->dtype, imaginary);
    add_triplet(list, entry);
}

static bool precedes(const triplet *a, const triplet *b, bool by_columns) {
    bool by_column = by_columns ? a->column != b->column : a->row == b->row;
    return by_column ? a->column < b->column : a->row < b->row;
}

static void merge_sort(triplet *items, triplet *spare, int64_t count, bool by_columns) {
    if (count < 2) {
        return;
    }
    int64_t half = count / 2;
    merge_sort(items, spare, half, by_columns);
    merge_sort(items + half, spare, count - half, by_columns);
    memcpy(spare, items, (size_t)half * sizeof *items);
    for (int64_t left = 0, right = half, to = 0; left < half; to++) {
        bool from_right = right < count && precedes(&items[right], &spare[left], by_columns);
        items[to] = from_right ? items[right++] : spare[left++];
    }
}

void sort_triplets(triplets *list, bool by_columns) {
    triplet *spare = malloc((size_t)(list->count / 2 + 1) * sizeof *spare);
    require(spare);
    merge_sort(list->items, spare, list->count, by_columns);
    free(spare);
}

void assert_same_triplets(const triplets *got, const triplets *expected) {
    assert_int_equal(got->shape[0], expected->shape[0]);
    assert_int_equal(got->shape[1], expected->shape[1]);
    assert_string_equal(axfold_dtype_name(got->dtype), axfold_dtype_name(expected->dtype));
    for (int64_t i = 0; i < got->count && i < expected->count; i++) {
        const triplet *a = &got->items[i];
        const triplet *b = &expected->items[i];
        if (memcmp(a, b, sizeof *a) != 0) {
            fail_msg("entry %" PRId64 " of %s is (%" PRId64 ", %" PRId64 ") %" PRIx64 " %" PRIx64
                     ", not (%" PRId64 ", %" PRId64 ") %" PRIx64 " %" PRIx64,
                     i, axfold_dtype_name(got->dtype), a->row, a->column, a->bits[0], a->bits[1],
                     b->row, b->column, b->bits[0], b->bits[1]);
        }
    }
    assert_int_equal(got->count, expected->count);
}

static sparse_member new_member(const char *name, axfold_dtype dtype, int64_t length,
                                int64_t stride) {
    sparse_member member = {.name = name, .dtype = dtype, .length = length, .stride = stride};
    member.room = length ? (length - 1) * llabs(stride) + 1 : 1;
    member.start = stride < 0 ? member.room - 1 : 0;
    size_t bytes = (size_t)member.room * dtype.bits / 8;
    member.buffer = malloc(bytes);
    require(member.buffer);
    memset(member.buffer, 0xee, bytes);
    return member;
}

static void store(sparse_member *member, int64_t at, int part, uint64_t bits) {
    int64_t offset = (member->start + at * member->stride) * parts_of(member->dtype) + part;
    size_t size = part_size(member->dtype);
    memcpy((char *)member->buffer + (size_t)offset * size, &bits, size);
}

static void store_index(sparse_member *member, int64_t at, int64_t index) {
    bool floating = member->dtype.code == AXFOLD_TYPE_FLOAT;
    store(member, at, 0, floating ? number_bits(member->dtype, (double)index) : (uint64_t)index);
}

static axfold_value member_value(sparse_member *member) {
    axfold_value value =
        axfold_array(member->buffer, member->dtype, 1, &member->length, &member->stride);
    value.array.byte_offset = (uint64_t)member->start * member->dtype.bits / 8;
    if (member->moved) {
        value.array.data = member->moved->array.data;
        value.array.device = member->moved->array.device;
        value.array.byte_offset += member->moved->array.byte_offset;
    }
    return value;
}

/* Where each line starts, and where the last one ends. */
static int64_t *line_starts(const triplets *list, bool by_columns) {
    int64_t lines = list->shape[by_columns];
    require(lines >= 0);
    int64_t *starts = calloc((size_t)lines + 1, sizeof *starts);
    require(starts);
    for (int64_t i = 0; i < list->count; i++) {
        int64_t line = by_columns ? list->items[i].column : list->items[i].row;
        require(line >= 0 && line < lines);
        starts[line + 1]++;
    }
    for (int64_t line = 0; line < lines; line++) {
        starts[line + 1] += starts[line];
    }
    return starts;
}

sparse_operand *new_sparse(const triplets *list, sparse_storage storage) {
    sparse_operand *operand = calloc(1, sizeof *operand);
    require(operand);
    const char *format = storage.format ? storage.format : "csr";
    bool coo = strcmp(format, "coo") == 0;
    bool csc = strcmp(format, "csc") == 0;
    int64_t stride = storage.stride ? storage.stride : 1;
    axfold_dtype index = axfold_dtype_named(storage.index_type ? storage.index_type : "int32");
    axfold_dtype pointer =
        axfold_dtype_named(storage.pointer_type ? storage.pointer_type : "int64");
    sparse_member *data = &operand->members[0];
    sparse_member *minor = &operand->members[1];
    sparse_member *major = &operand->members[2];
    *data = new_member("data", list->dtype, list->count, stride);
    *minor = new_member(coo ? "col" : "indices", index, list->count, stride);
    *major = coo ? new_member("row", index, list->count, stride)
                 : new_member("indptr", pointer, list->shape[csc] + 1, stride);

    int64_t *next = coo ? NULL : line_starts(list, csc);
    for (int64_t line = 0; next && line < major->length; line++) {
        store_index(major, line, next[line] + storage.base);
    }
    for (int64_t i = 0; i < list->count; i++) {
        const triplet *entry = &list->items[i];
        int64_t at = next ? next[csc ? entry->column : entry->row]++ : i;
        store_index(minor, at, (csc ? entry->row : entry->column) + storage.base);
        if (coo) {
            store_index(major, at, entry->row + storage.base);
        }
        for (int part = 0; part < parts_of(list->dtype); part++) {
            store(data, at, part, entry->bits[part]);
        }
    }
    free(next);

    for (size_t i = 0; i < COUNT_OF(operand->members); i++) {
        put(&operand->record, operand->members[i].name, member_value(&operand->members[i]));
    }
    put(&operand->record, "shape", integer_list(&operand->shape, 2, list->shape));
    put(&operand->record, "format", axfold_text(format));
    put(&operand->record, "base", axfold_integer(storage.base));
    if (storage.structure) {
        put(&operand->record, "structure", axfold_text(storage.structure));
    }
    return operand;
}

void set_member(sparse_operand *operand, const char *name, int64_t at, double number) {
    size_t i = 0;
    while (strcmp(operand->members[i].name, name) != 0) {
        require(++i < COUNT_OF(operand->members));
    }
    sparse_member *member = &operand->members[i];
    require(!member->moved && at >= 0 && at < member->length);
    store(member, at, 0, number_bits(member->dtype, number));
}

void move_sparse(sparse_operand *operand, axfold_context *context, const char *backend) {
    for (size_t i = 0; i < COUNT_OF(operand->members); i++) {
        sparse_member *member = &operand->members[i];
        axfold_value whole = axfold_array(member->buffer, member->dtype, 1, &member->room, NULL);
        axfold_release(member->moved);
        member->moved = must_copy(context, &whole, backend);
        operand->record.values[i] = member_value(member);
    }
}

void free_sparse(sparse_operand *operand) {
    for (size_t i = 0; i < COUNT_OF(operand->members); i++) {
        axfold_release(operand->members[i].moved);
        free(operand->members[i].buffer);
    }
    free(operand);
}

static axfold_value *fetch(axfold_context *context, const axfold_value *result, const char *name) {
    const axfold_value *member = axfold_member(result, name);
    require(member && member->kind == AXFOLD_ARRAY && member->array.ndim == 1);
    return must_copy(context, member, NULL);
}

static uint64_t load(const axfold_value *vector, int64_t at, int part) {
    const axfold_tensor *array = &vector->array;
    size_t size = part_size(array->dtype);
    size_t offset = (size_t)(at * parts_of(array->dtype) + part) * size;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array->data + array->byte_offset + offset, size);
    return bits;
}

triplets read_sparse(axfold_context *context, const axfold_value *result, sparse_storage *storage) {
    const char *format = axfold_member_text(result, "format");
    const axfold_value *shape = axfold_member(result, "shape");
    require(format && shape && shape->count == 2 && axfold_member(result, "base"));
    bool coo = strcmp(format, "coo") == 0;
    bool csc = strcmp(format, "csc") == 0;
    require(coo || csc || strcmp(format, "csr") == 0);
    int64_t base = axfold_member_integer(result, "base");
    axfold_value *data = fetch(context, result, "data");
    axfold_value *minor = fetch(context, result, coo ? "col" : "indices");
    axfold_value *major = fetch(context, result, coo ? "row" : "indptr");
    triplets list = new_triplets(shape->items[0]->integer, shape->items[1]->integer,
                                 axfold_dtype_name(data->array.dtype));
    int64_t count = data->array.shape[0];
    int64_t lines = list.shape[csc];
    assert_int_equal(minor->array.shape[0], count);
    assert_int_equal(major->array.shape[0], coo ? count : lines + 1);
    if (!coo) {
        assert_int_equal(load(major, 0, 0), base);
        assert_int_equal(load(major, lines, 0), count + base);
    }
    for (int64_t line = 0; !coo && line < lines; line++) {
        require(load(major, line, 0) <= load(major, line + 1, 0));
    }

    for (int64_t i = 0, line = 0; i < count; i++) {
        while (!coo && (int64_t)load(major, line + 1, 0) - base <= i) {
            line++;
        }
        line = coo ? (int64_t)load(major, i, 0) - base : line;
        int64_t index = (int64_t)load(minor, i, 0) - base;
        triplet entry = {csc ? index : line, csc ? line : index, {load(data, i, 0)}};
        entry.bits[1] = load(data, i, parts_of(list.dtype) - 1);
        add_triplet(&list, entry);
    }
    if (storage) {
        *storage = (sparse_storage){.format = coo   ? "coo"
                                              : csc ? "csc"
                                                    : "csr",
                                    .index_type = axfold_dtype_name(minor->array.dtype),
                                    .pointer_type = axfold_dtype_name(major->array.dtype),
                                    .base = (int)base};
    }
    axfold_release(data);
    axfold_release(minor);
    axfold_release(major);
    return list;
}
