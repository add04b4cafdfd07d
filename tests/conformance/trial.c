#include "conformance/trial.h"

#include "support/fixtures.h"

#include <inttypes.h>
#include <math.h>

enum { POISON = 0x5b };

static int64_t parts_of(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
}

static size_t buffer_bytes(const view *v) {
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

/* The offsets of all the elements along some axes, in row-major order. */
typedef struct offsets {
    int64_t count;
    int64_t *at;
} offsets;

static offsets offsets_along(const view *v, uint64_t axes) {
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

/* A trial in progress. */
typedef struct bench {
    const trial *t;
    axfold_context *context;
    random_state random;
    offsets outputs;
    offsets terms;
    char *buffer;
    view result;
    uint64_t *expected;
    int64_t skipped;
    int64_t overflow; /* the first output that does not fit, or -1 */
} bench;

static void fail_trial(const trial *t, const char *what) {
    print_error("%s%s of %s, seed %" PRIu64 ", flavour %d, setting %d, source %d, sink %d, to %s\n",
                t->scan   ? t->scan
                : t->mean ? "mean"
                          : "sum",
                t->skip_nan ? " without NaN" : "", axfold_dtype_name(t->input.dtype), t->seed,
                t->data, t->run_with, t->from, t->to, t->dtype ? t->dtype : "its default");
    for (int i = 0; i < t->input.rank; i++) {
        print_error("  extent %" PRId64 ", stride %" PRId64 "%s\n", t->input.shape[i],
                    t->input.strides[i], t->axes >> i & 1 ? ", reduced" : "");
    }
    fail_msg("%s", what);
    abort();
}

static char *poisoned_buffer(const view *v) {
    void *buffer = NULL;
    require(posix_memalign(&buffer, 64, buffer_bytes(v) + (v->length == 0)) == 0);
    return memset(buffer, POISON, buffer_bytes(v));
}

static void fill_input(bench *b) {
    const view *input = &b->t->input;
    axfold_dtype real = part_type(input->dtype);
    int64_t parts = parts_of(input->dtype);
    b->buffer = poisoned_buffer(input);
    if (b->t->buffer) {
        memcpy(b->buffer, b->t->buffer, buffer_bytes(input));
        return;
    }
    uint64_t *terms = calloc((size_t)b->terms.count + 1, sizeof *terms);
    require(terms);
    for (int64_t o = 0; o < b->outputs.count * parts; o++) {
        make_terms(&b->random, b->t->data, real, b->terms.count, terms);
        int64_t first = input->start + b->outputs.at[o / parts] + o % parts;
        for (int64_t i = 0; i < b->terms.count; i++) {
            set_bits(b->buffer, real, first + b->terms.at[i], terms[i]);
        }
    }
    free(terms);
}

static void describe_result(bench *b) {
    const trial *t = b->t;
    axfold_dtype input = t->input.dtype;
    bool floating = part_type(input).code == AXFOLD_TYPE_FLOAT;
    const char *name = input.code == AXFOLD_TYPE_UINT ? "uint64" : "int64";
    name = t->dtype ? t->dtype : floating ? axfold_dtype_name(input) : t->mean ? "float64" : name;
    b->result.dtype = axfold_dtype_named(name);
    for (int i = 0; i < t->input.rank; i++) {
        bool reduced = t->axes >> i & 1;
        if (t->scan) {
            b->result.shape[b->result.rank++] =
                t->input.shape[i] + (reduced && strcmp(t->scan, "offsets") == 0);
        } else if (t->keepdims || !reduced) {
            b->result.shape[b->result.rank++] = reduced ? 1 : t->input.shape[i];
        }
    }
}

static void consult_oracle(bench *b) {
    const trial *t = b->t;
    axfold_dtype real = part_type(t->input.dtype);
    int64_t parts = parts_of(t->input.dtype);
    bool skipping = t->skip_nan && real.code == AXFOLD_TYPE_FLOAT;
    b->expected = calloc((size_t)(b->outputs.count * parts) + 2, sizeof *b->expected);
    require(b->expected);
    b->overflow = -1;
    for (int64_t o = 0; o < b->outputs.count * parts; o++) {
        exact_sum sum;
        begin_sum(&sum);
        for (int64_t i = 0; i < b->terms.count; i++) {
            int64_t at = t->input.start + b->outputs.at[o / parts] + b->terms.at[i];
            if (skipping && (isnan(value_of(real, get_bits(b->buffer, real, at))) ||
                             isnan(value_of(real, get_bits(b->buffer, real, at + parts - 1))))) {
                b->skipped += o % parts == 0;
            } else {
                add_to_sum(&sum, real, get_bits(b->buffer, real, at + o % parts), 1);
            }
        }
        if (!end_sum(&sum, t->mean, part_type(b->result.dtype), &b->expected[o]) &&
            b->overflow < 0) {
            b->overflow = o;
        }
    }
}

static void consult_oracle_for_scan(bench *b) {
    const trial *t = b->t;
    axfold_dtype real = part_type(t->input.dtype);
    int64_t parts = parts_of(t->input.dtype);
    view dense = b->result;
    lay_out_densely(&dense, false, 0);
    offsets lines = offsets_along(&dense, ~t->axes);
    offsets places = offsets_along(&dense, t->axes);
    int64_t lag = strcmp(t->scan, "inclusive") != 0;
    b->expected = calloc((size_t)dense.length + 2, sizeof *b->expected);
    require(b->expected);
    b->overflow = -1;
    for (int64_t o = 0; o < lines.count * parts; o++) {
        int64_t first = t->input.start + b->outputs.at[o / parts] + o % parts;
        exact_sum sum;
        begin_sum(&sum);
        for (int64_t i = lag; i < places.count; i++) {
            int64_t at = lines.at[o / parts] + places.at[i] + o % parts;
            add_to_sum(&sum, real, get_bits(b->buffer, real, first + b->terms.at[i - lag]), 1);
            if (!round_sum(&sum, false, part_type(dense.dtype), &b->expected[at]) &&
                (b->overflow < 0 || at < b->overflow)) {
                b->overflow = at;
            }
        }
        end_sum(&sum, false, part_type(dense.dtype), &(uint64_t){0});
    }
    free(lines.at);
    free(places.at);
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

static void write_input_file(bench *b) {
    const trial *t = b->t;
    const view *input = &t->input;
    bool flat = t->from == IN_FLAT_FILE && input->rank > 0;
    int rank = flat ? 1 : input->rank;
    hsize_t dims[AXFOLD_MAX_RANK];
    hsize_t chunks[AXFOLD_MAX_RANK];
    bool chunked =
        rank > 0 && input->length > 0 && (t->from == IN_CHUNKS || (flat && one_in(&b->random, 2)));
    for (int i = 0; i < rank; i++) {
        int64_t extent = flat ? b->outputs.count * b->terms.count
                              : input->shape[t->column_major ? rank - 1 - i : i];
        dims[i] = (hsize_t)extent;
        chunks[i] = (hsize_t)(extent - random_below(&b->random, extent - extent / 8));
    }
    hid_t type = hdf5_type(input->dtype);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (chunked) {
        H5Pset_chunk(creation, rank, chunks);
        if (one_in(&b->random, 3)) {
            H5Pset_deflate(creation, 1);
        }
    }
    (void)remove("input.h5");
    write_dataset_with("input.h5", "/x", type, rank, dims, creation, b->buffer);
    H5Pclose(creation);
    H5Tclose(type);
    write_text_attribute("input.h5", "/x", "storage_order",
                         t->column_major ? "column_major" : "row_major");
    if (flat) {
        write_integers_attribute("input.h5", "/x", "logical_shape", input->rank, input->shape);
    }
}

/* The view as an operand. With `held`, its whole buffer is first copied to the backend. */
static axfold_value operand_for(const bench *b, view *v, char *buffer, axfold_value **held) {
    axfold_dtype real = part_type(v->dtype);
    axfold_value operand = axfold_array(buffer, v->dtype, v->rank, v->shape, v->strides);
    operand.array.byte_offset = (uint64_t)v->start * (real.bits / 8U);
    if (held) {
        axfold_value whole = axfold_array(buffer, real, 1, &v->length, NULL);
        *held = must_copy(b->context, &whole, current_target->backend);
        operand.array.data = (*held)->array.data;
        operand.array.device = (*held)->array.device;
    }
    return operand;
}

/* Compares the outputs in a buffer, and poisons them again as it goes. */
static void compare(const bench *b, const view *v, char *buffer) {
    axfold_dtype real = part_type(v->dtype);
    int64_t parts = parts_of(v->dtype);
    offsets all = offsets_along(v, UINT64_MAX);
    for (int64_t o = 0; o < all.count * parts; o++) {
        int64_t at = v->start + all.at[o / parts] + o % parts;
        uint64_t bits = get_bits(buffer, real, at);
        if (bits != b->expected[o]) {
            char what[128];
            (void)snprintf(what, sizeof what, "number %" PRId64 " is %#" PRIx64 ", not %#" PRIx64,
                           o, bits, b->expected[o]);
            fail_trial(b->t, what);
        }
        set_bits(buffer, real, at, UINT64_MAX / 255 * POISON);
    }
    free(all.at);
}

static void check_overflow(const bench *b, axfold_status status) {
    char index[512] = "the sum does not fit";
    for (int i = 0, used = 0; i < b->result.rank; i++) {
        int64_t after = 1;
        for (int j = i + 1; j < b->result.rank; j++) {
            after *= b->result.shape[j];
        }
        used += snprintf(index + used, sizeof index - (size_t)used, "%s%" PRId64 "%s",
                         i ? ", " : "[", b->overflow / after % b->result.shape[i],
                         i + 1 == b->result.rank ? "] does not fit" : "");
    }
    if (status != AXFOLD_BAD_INPUT || !strstr(last_error.message, index)) {
        print_error("expected \"%s\", got \"%s\"\n", index, last_error.message);
        fail_trial(b->t, "the overflow was not reported");
    }
}

static void check_description(const bench *b, const axfold_value *result) {
    const axfold_tensor *array = &result->array;
    bool right = axfold_same_dtype(array->dtype, b->result.dtype) && array->ndim == b->result.rank;
    for (int i = 0; right && i < array->ndim; i++) {
        right = array->shape[i] == b->result.shape[i];
    }
    if (!right || axfold_member_integer(result->meta, "skipped") != b->skipped) {
        fail_trial(b->t, "the type, shape or number skipped is wrong");
    }
    assert_string_equal(axfold_member_text(result->meta, "backend"), current_target->backend);
}

static void check_handle(const bench *b, const axfold_value *result) {
    axfold_value *copy = must_copy(b->context, result, NULL);
    view dense = b->result;
    memcpy(dense.strides, copy->array.strides, (size_t)dense.rank * sizeof *dense.strides);
    compare(b, &dense, copy->array.data);
    axfold_release(copy);
}

static void check_buffer(const bench *b, char *buffer, const axfold_value *held) {
    axfold_value *copy = held ? must_copy(b->context, held, NULL) : NULL;
    buffer = copy ? copy->array.data : buffer;
    compare(b, &b->result, buffer);
    for (size_t i = 0; i < buffer_bytes(&b->result); i++) {
        if (buffer[i] != POISON) {
            fail_trial(b->t, "a byte between the outputs was written");
        }
    }
    axfold_release(copy);
}

static const axfold_value *arguments_for(bench *b, axfold_value x, integers *storage, record *r) {
    const trial *t = b->t;
    int64_t axes[AXFOLD_MAX_RANK];
    int count = 0;
    for (int i = t->input.rank - 1; i >= 0; i--) {
        if (t->axes >> i & 1) {
            axes[count++] = one_in(&b->random, 3) ? i - t->input.rank : i;
        }
    }
    if (count < t->input.rank || one_in(&b->random, 2)) {
        put(r, t->scan ? "axis" : "axes", integer_list(storage, count, axes));
    }
    if (t->dtype) {
        put(r, "dtype", axfold_text(t->dtype));
    }
    if (t->scan) {
        put(r, "mode", axfold_text(t->scan));
    } else {
        put(r, "keepdims", axfold_bool(t->keepdims));
        put(r, "skip_nan", axfold_bool(t->skip_nan));
    }
    return put(r, "x", x);
}

verdict run_trial(const trial *t) {
    bench b = {.t = t, .context = context_with(t->run_with), .random = {t->seed}};
    b.outputs = offsets_along(&t->input, ~t->axes);
    b.terms = offsets_along(&t->input, t->axes);
    fill_input(&b);
    describe_result(&b);
    (t->scan ? consult_oracle_for_scan : consult_oracle)(&b);

    view input = t->input;
    axfold_value *held_input = NULL;
    axfold_value x = axfold_file("input.h5", "/x");
    if (t->from >= IN_FILE) {
        write_input_file(&b);
    } else {
        x = operand_for(&b, &input, b.buffer, t->from == IN_BACKEND_MEMORY ? &held_input : NULL);
    }
    record arguments = {0};
    integers axes;
    axfold_call call = {.arguments = arguments_for(&b, x, &axes, &arguments)};

    char *out = NULL;
    axfold_value *held_out = NULL;
    axfold_value destination;
    if (t->to != TO_HANDLE) {
        lay_out_at_random(&b.result, &b.random, false);
        out = poisoned_buffer(&b.result);
        destination = operand_for(&b, &b.result, out, t->to == TO_HOST_BUFFER ? NULL : &held_out);
        call.destination = &destination;
    }

    const axfold_operation *operation = t->scan   ? operation_named("scan")
                                        : t->mean ? host()->mean
                                                  : host()->sum;
    axfold_value *result = NULL;
    axfold_status status = try_call(operation->run, operation, b.context, call, &result);
    verdict outcome = {b.overflow >= 0, 0, {b.expected[0], b.expected[1]}};
    if (outcome.overflowed) {
        check_overflow(&b, status);
    } else if (status != AXFOLD_OK) {
        fail_trial(t, last_error.message);
    } else {
        check_description(&b, result);
        outcome.recomputed = axfold_member_integer(result->meta, "recomputed");
        if (out) {
            check_buffer(&b, out, held_out);
        } else {
            check_handle(&b, result);
        }
    }

    axfold_release(result);
    axfold_release(held_input);
    axfold_release(held_out);
    free(out);
    free(b.buffer);
    free(b.expected);
    free(b.outputs.at);
    free(b.terms.at);
    return outcome;
}
