#include "conformance/rig.h"

#include "support/fixtures.h"

#include <inttypes.h>

enum { POISON = 0x5b };

int64_t parts_of(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
}

size_t buffer_bytes(const view *v) {
    return (size_t)v->length * (part_type(v->dtype).bits / 8U);
}

void lay_out_densely(view *v, bool column_major, int64_t start) {
    int64_t stride = 1;
    for (int k = 0; k < v->rank; k++) {
        int axis = column_major ? k : v->rank - 1 - k;
        v->strides[axis] = stride;
        stride *= v->shape[axis];
    }
    v->start = start;
    v->length = start + stride * parts_of(v->dtype);
}

void lay_out_at_random(view *v, random_state *random, bool broadcast) {
    int order[AXFOLD_MAX_RANK] = {0};
    for (int k = 0; k < v->rank; k++) {
        int64_t other = random_below(random, k + 1);
        order[k] = order[other];
        order[other] = k;
    }
    int64_t parts = parts_of(v->dtype);
    int64_t stride = one_in(random, 5) ? 2 + random_below(random, 2) : 1;
    v->start = random_below(random, 9);
    v->length = v->start + parts + random_below(random, 9);
    for (int k = 0; k < v->rank; k++) {
        int axis = order[k];
        int64_t reach = (v->shape[axis] ? v->shape[axis] - 1 : 0) * stride * parts;
        v->strides[axis] = one_in(random, 5) ? -stride : stride;
        if (broadcast && one_in(random, 10)) {
            v->strides[axis] = 0;
            continue;
        }
        v->start += v->strides[axis] < 0 ? reach : 0;
        v->length += reach;
        if (v->shape[axis] > 1) {
            stride = stride * v->shape[axis] + (one_in(random, 4) ? random_below(random, 5) : 0);
        }
    }
}

offsets offsets_along(const view *v, uint64_t axes) {
    require(v->rank >= 0 && v->rank <= AXFOLD_MAX_RANK);
    offsets all = {1, NULL};
    for (int i = 0; i < v->rank; i++) {
        all.count *= axes >> i & 1 ? v->shape[i] : 1;
    }
    all.at = calloc((size_t)all.count + 1, sizeof *all.at);
    require(all.at);
    int64_t filled = 1;
    for (int i = v->rank - 1; i >= 0 && all.count > 0; i--) {
        int64_t extent = axes >> i & 1 ? v->shape[i] : 1;
        for (int64_t j = filled; j < filled * extent; j++) {
            all.at[j] = all.at[j - filled] + v->strides[i] * parts_of(v->dtype);
        }
        filled *= extent;
    }
    return all;
}

char *poisoned_buffer(const view *v) {
    void *buffer = NULL;
    require(posix_memalign(&buffer, 64, buffer_bytes(v) + (v->length == 0)) == 0);
    return memset(buffer, POISON, buffer_bytes(v));
}

hid_t hdf5_type(axfold_dtype dtype) {
    axfold_dtype real = part_type(dtype);
    hid_t type = H5Tcopy(real.code != AXFOLD_TYPE_FLOAT ? H5T_NATIVE_INT8
                         : real.bits == 64              ? H5T_NATIVE_DOUBLE
                                                        : H5T_NATIVE_FLOAT);
    if (real.code != AXFOLD_TYPE_FLOAT) {
        H5Tset_precision(type, real.bits);
        H5Tset_sign(type, real.code == AXFOLD_TYPE_INT ? H5T_SGN_2 : H5T_SGN_NONE);
    } else if (real.bits == 16) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    if (dtype.code == AXFOLD_TYPE_COMPLEX) {
        hid_t pair = H5Tcreate(H5T_COMPOUND, dtype.bits / 8U);
        H5Tinsert(pair, "r", 0, type);
        H5Tinsert(pair, "i", real.bits / 8U, type);
        H5Tclose(type);
        type = pair;
    }
    return type;
}

static void write_input_file(const placed *p, random_state *random, source from, bool column_major,
                             const char *file) {
    const view *input = &p->v;
    bool flat = from == IN_FLAT_FILE && input->rank > 0;
    int rank = flat ? 1 : input->rank;
    hsize_t dims[AXFOLD_MAX_RANK];
    hsize_t chunks[AXFOLD_MAX_RANK];
    bool chunked =
        rank > 0 && input->length > 0 && (from == IN_CHUNKS || (flat && one_in(random, 2)));
    for (int i = 0; i < rank; i++) {
        int64_t extent = flat ? input->length / parts_of(input->dtype)
                              : input->shape[column_major ? rank - 1 - i : i];
        dims[i] = (hsize_t)extent;
        chunks[i] = (hsize_t)(extent - random_below(random, extent - extent / 8));
    }
    hid_t type = hdf5_type(input->dtype);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (chunked) {
        H5Pset_chunk(creation, rank, chunks);
        if (one_in(random, 3)) {
            H5Pset_deflate(creation, 1);
        }
    }
    (void)remove(file);
    write_dataset_with(file, "/x", type, rank, dims, creation, p->buffer);
    H5Pclose(creation);
    H5Tclose(type);
    write_text_attribute(file, "/x", "storage_order", column_major ? "column_major" : "row_major");
    if (flat) {
        write_integers_attribute(file, "/x", "logical_shape", input->rank, input->shape);
    }
}

void place_operand(placed *p, axfold_context *context, random_state *random, source from,
                   bool column_major, const char *file) {
    view *v = &p->v;
    p->held = NULL;
    if (from >= IN_FILE) {
        write_input_file(p, random, from, column_major, file);
        p->value = axfold_file(file, "/x");
        return;
    }
    axfold_dtype real = part_type(v->dtype);
    p->value = axfold_array(p->buffer, v->dtype, v->rank, v->shape, v->strides);
    p->value.array.byte_offset = (uint64_t)v->start * (real.bits / 8U);
    if (from == IN_BACKEND_MEMORY) {
        axfold_value whole = axfold_array(p->buffer, real, 1, &v->length, NULL);
        p->held = must_copy(context, &whole, current_target->backend);
        p->value.array.data = p->held->array.data;
        p->value.array.device = p->held->array.device;
    }
}

const axfold_value *place_result(placed *p, axfold_context *context, random_state *random,
                                 sink to) {
    p->buffer = NULL;
    p->held = NULL;
    if (to == TO_HANDLE) {
        return NULL;
    }
    lay_out_at_random(&p->v, random, false);
    p->buffer = poisoned_buffer(&p->v);
    place_operand(p, context, random, to == TO_HOST_BUFFER ? IN_HOST_MEMORY : IN_BACKEND_MEMORY,
                  false, NULL);
    return &p->value;
}

/* Compares the outputs in a buffer, and poisons them again as it goes. */
static const char *compare(const view *v, char *buffer, const uint64_t *expected) {
    static char what[128];
    const char *fault = NULL;
    axfold_dtype real = part_type(v->dtype);
    int64_t parts = parts_of(v->dtype);
    offsets all = offsets_along(v, UINT64_MAX);
    for (int64_t o = 0; o < all.count * parts && !fault; o++) {
        int64_t at = v->start + all.at[o / parts] + o % parts;
        uint64_t bits = get_bits(buffer, real, at);
        if (bits != expected[o]) {
            (void)snprintf(what, sizeof what, "number %" PRId64 " is %#" PRIx64 ", not %#" PRIx64,
                           o, bits, expected[o]);
            fault = what;
        }
        set_bits(buffer, real, at, UINT64_MAX / 255 * POISON);
    }
    free(all.at);
    return fault;
}

const char *fault_of_result(placed *p, axfold_context *context, const axfold_value *result,
                            const uint64_t *expected) {
    const axfold_tensor *array = &result->array;
    bool right = axfold_same_dtype(array->dtype, p->v.dtype) && array->ndim == p->v.rank;
    for (int i = 0; right && i < array->ndim; i++) {
        right = array->shape[i] == p->v.shape[i];
    }
    if (!right) {
        return "the type or shape is wrong";
    }
    assert_string_equal(axfold_member_text(result->meta, "backend"), current_target->backend);
    const axfold_value *away = p->buffer ? p->held : result;
    axfold_value *copy = away ? must_copy(context, away, NULL) : NULL;
    char *buffer = copy ? copy->array.data : p->buffer;
    require(copy || p->buffer);
    view v = p->v;
    if (!p->buffer) {
        v.start = 0;
        memcpy(v.strides, copy->array.strides, (size_t)v.rank * sizeof *v.strides);
    }
    const char *fault = compare(&v, buffer, expected);
    for (size_t i = 0; p->buffer && !fault && i < buffer_bytes(&v); i++) {
        fault = buffer[i] == POISON ? NULL : "a byte between the outputs was written";
    }
    axfold_release(copy);
    return fault;
}

void free_placed(placed *p) {
    axfold_release(p->held);
    free(p->buffer);
}
