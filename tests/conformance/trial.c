#include "conformance/trial.h"

#include "conformance/pieces.h"

#include <inttypes.h>
#include <math.h>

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

static cutting choose_cut(bench *b) {
    const view *input = &b->t->input;
    cutting cut = {.pieces = b->t->pieces, .inputs = {"x"}};
    for (int i = 0, found = 0; i < input->rank; i++) {
        if (b->t->axes >> i & 1 && one_in(&b->random, ++found)) {
            cut.from_end = input->rank - i;
            cut.extent = input->shape[i];
        }
    }
    return cut;
}

verdict run_trial(const trial *t) {
    bench b = {.t = t, .context = context_with(t->run_with), .random = {t->seed}};
    b.outputs = offsets_along(&t->input, ~t->axes);
    b.terms = offsets_along(&t->input, t->axes);
    fill_input(&b);
    describe_result(&b);
    (t->scan ? consult_oracle_for_scan : consult_oracle)(&b);

    placed x = {.v = t->input, .buffer = b.buffer};
    place_operand(&x, b.context, &b.random, t->from, t->column_major, "input.h5");
    record arguments = {0};
    integers axes;
    axfold_call call = {.arguments = arguments_for(&b, x.value, &axes, &arguments)};
    placed out = {.v = b.result};
    call.destination = place_result(&out, b.context, &b.random, t->to);

    const axfold_operation *operation = t->scan   ? operation_named("scan")
                                        : t->mean ? host()->mean
                                                  : host()->sum;
    axfold_value *result = NULL;
    axfold_status status = t->pieces
                               ? run_in_pieces(operation, t->run_with, &arguments, call,
                                               choose_cut(&b), &b.random, &result)
                               : try_call(operation->run, operation, b.context, call, &result);
    verdict outcome = {b.overflow >= 0, 0, {b.expected[0], b.expected[1]}};
    if (outcome.overflowed) {
        check_overflow(&b, status);
    } else if (status != AXFOLD_OK) {
        fail_trial(t, last_error.message);
    } else {
        const char *fault = fault_of_result(&out, b.context, result, b.expected);
        if (fault || axfold_member_integer(result->meta, "skipped") != b.skipped) {
            fail_trial(t, fault ? fault : "the number skipped is wrong");
        }
        outcome.recomputed = axfold_member_integer(result->meta, "recomputed");
    }

    axfold_release(result);
    free_placed(&x);
    free_placed(&out);
    free(b.expected);
    free(b.outputs.at);
    free(b.terms.at);
    return outcome;
}
