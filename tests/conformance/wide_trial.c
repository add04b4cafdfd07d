#include "conformance/wide_trial.h"

#include "conformance/seeds.h"

#include <gmp.h>
#include <inttypes.h>

view view_of_rows(int64_t rows, int64_t width, bool column_major, int64_t start) {
    view v = {.dtype = axfold_dtype_named("uint8"), .rank = 2, .shape = {rows, width}};
    lay_out_densely(&v, column_major, start);
    return v;
}

static uint8_t *byte_at(const placed *x, int64_t row, int64_t column) {
    return (uint8_t *)x->buffer + x->v.start + row * x->v.strides[0] + column * x->v.strides[1];
}

static void make_row(const wide_trial *t, random_state *random, int64_t width, uint8_t *row) {
    static const uint8_t edges[] = {0x00, 0xff, 0x00, 0xff, 0x01, 0x7f, 0x80, 0xfe};
    if (t->data == ANY_BYTES) {
        for (int64_t k = 0; k < width; k += 8) {
            uint64_t bits = random_bits(random);
            memcpy(row + k, &bits, sizeof bits);
        }
    } else if (t->data == EDGE_BYTES) {
        for (int64_t k = 0; k < width;) {
            uint8_t byte = ANY_OF(random, edges);
            int64_t run = byte == 0 || byte == 0xff ? 1 + random_below(random, width - k) : 1;
            memset(row + k, byte, (size_t)run);
            k += run;
        }
    } else {
        int64_t number = t->data == ALL_FF ? -1 : random_below(random, 5) - (t->is_signed ? 2 : 0);
        memset(row, number < 0 ? 0xff : 0, (size_t)width);
        row[t->little ? 0 : width - 1] = (uint8_t)number;
    }
}

static void fill(const wide_trial *t, random_state *random, placed *x) {
    int64_t width = t->x.shape[1];
    uint8_t *made = malloc((size_t)width + 8);
    require(made);
    for (int64_t i = 0; i < t->x.shape[0]; i++) {
        if (!t->rows) {
            make_row(t, random, width, made);
        }
        const uint8_t *row = t->rows ? t->rows + i * width : made;
        uint8_t *to = byte_at(x, i, 0);
        for (int64_t k = 0, step = x->v.strides[1]; k < width; k++) {
            to[k * step] = row[k];
        }
    }
    free(made);
}

typedef struct expectation {
    int64_t segments;
    int64_t width;
    uint64_t *totals; /* a byte in each */
    uint64_t *flags;
} expectation;

static void add_rows(const wide_trial *t, const placed *x, int64_t first, int64_t end, uint8_t *row,
                     mpz_t total) {
    int64_t width = x->v.shape[1];
    unsigned long negatives = 0;
    mpz_t term;
    mpz_init(term);
    mpz_set_ui(total, 0);
    for (int64_t i = first; i < end; i++) {
        const uint8_t *from = byte_at(x, i, 0);
        for (int64_t k = 0, step = x->v.strides[1]; k < width; k++) {
            row[k] = from[k * step];
        }
        mpz_import(term, 1, 1, (size_t)width, t->little ? -1 : 1, 0, row);
        mpz_add(total, total, term);
        negatives += t->is_signed && row[t->little ? width - 1 : 0] >= 0x80;
    }
    mpz_set_ui(term, negatives);
    mpz_mul_2exp(term, term, (mp_bitcnt_t)(8 * width));
    mpz_sub(total, total, term);
    mpz_clear(term);
}

static expectation expect(const wide_trial *t, const placed *x) {
    bool widens = t->overflow && strcmp(t->overflow, "widen") == 0;
    expectation e = {t->bounds ? t->segments : 1,
                     t->out_width ? t->out_width : x->v.shape[1] + (widens ? 8 : 0), NULL, NULL};
    e.totals = calloc((size_t)(e.segments * e.width) + 1, sizeof *e.totals);
    e.flags = calloc((size_t)e.segments + 1, sizeof *e.flags);
    uint8_t *bytes = calloc((size_t)(x->v.shape[1] + e.width), 1);
    require(e.totals && e.flags && bytes);
    mp_bitcnt_t bits = (mp_bitcnt_t)(8 * e.width);
    mpz_t total;
    mpz_t beyond;
    mpz_inits(total, beyond, NULL);
    for (int64_t s = 0; s < e.segments; s++) {
        add_rows(t, x, t->bounds ? t->bounds[s] : 0, t->bounds ? t->bounds[s + 1] : x->v.shape[0],
                 bytes, total);
        mpz_fdiv_q_2exp(beyond, total, bits - t->is_signed);
        e.flags[s] = mpz_sgn(beyond) != 0 && mpz_cmp_si(beyond, -1) != 0;
        mpz_fdiv_r_2exp(total, total, bits);
        size_t used = 0;
        mpz_export(bytes, &used, -1, 1, 0, 0, total);
        for (int64_t k = 0; k < (int64_t)used; k++) {
            e.totals[s * e.width + (t->little ? k : e.width - 1 - k)] = bytes[k];
        }
    }
    mpz_clears(total, beyond, NULL);
    free(bytes);
    return e;
}

/* As a vector, a column or a row, and in memory with any stride. */
static void place_offsets(const wide_trial *t, axfold_context *context, random_state *random,
                          placed *p) {
    axfold_dtype type = axfold_dtype_named(t->offsets_type ? t->offsets_type : "int64");
    int axis = one_in(random, 6);
    p->v = (view){.dtype = type, .rank = axis || one_in(random, 5) ? 2 : 1, .shape = {1, 1}};
    p->v.shape[axis] = t->segments + 1;
    if (t->offsets_from < IN_FILE && one_in(random, 3)) {
        lay_out_at_random(&p->v, random, false);
    } else {
        lay_out_densely(&p->v, false, 0);
    }
    p->buffer = poisoned_buffer(&p->v);
    for (int64_t i = 0; i <= t->segments; i++) {
        uint64_t bits = (uint64_t)(t->bounds[i] + t->base);
        if (type.code == AXFOLD_TYPE_FLOAT) {
            memcpy(&bits, &(double){(double)bits}, sizeof bits);
        }
        set_bits(p->buffer, type, p->v.start + i * p->v.strides[axis], bits);
    }
    place_operand(p, context, random, t->offsets_from, false, "offsets.h5");
}

static const char *fault_of_results(const wide_trial *t, axfold_context *context,
                                    const axfold_value *result, const expectation *e) {
    int rank = t->bounds ? 1 : 0;
    placed total = {
        .v = {.dtype = axfold_dtype_named("uint8"), .rank = rank + 1, .shape = {e->segments}}};
    placed flags = {
        .v = {.dtype = axfold_dtype_named("bool"), .rank = rank, .shape = {e->segments}}};
    total.v.shape[rank] = e->width;
    const char *fault = fault_of_result(&total, context, axfold_member(result, "total"), e->totals);
    return fault ? fault
                 : fault_of_result(&flags, context, axfold_member(result, "overflowed"), e->flags);
}

static const char *fault_of_refusal(const wide_trial *t, axfold_status status, int64_t segment) {
    char words[64] = "the total overflows";
    if (t->bounds) {
        snprintf(words, sizeof words, "the total of segment %" PRId64 " overflows", segment);
    }
    return status == AXFOLD_OK ? "it missed an overflow"
           : status != AXFOLD_BAD_INPUT || !strstr(last_error.message, words) ? last_error.message
                                                                              : NULL;
}

wide_verdict run_wide_trial(const wide_trial *t) {
    axfold_context *context = context_with(t->run_with);
    random_state random = {t->seed};
    placed x = {.v = t->x, .buffer = poisoned_buffer(&t->x)};
    fill(t, &random, &x);
    expectation e = expect(t, t->slice ? &(placed){.v = t->sliced, .buffer = x.buffer} : &x);
    place_operand(&x, context, &random, t->from, t->column_major, "x.h5");

    record arguments = {0};
    record options = {0};
    record slice = {0};
    placed cuts = {0};
    x.value.options = t->slice ? put(&slice, "slice", axfold_text(t->slice)) : NULL;
    put(&arguments, "x", x.value);
    if (t->bounds) {
        place_offsets(t, context, &random, &cuts);
        cuts.value.options = t->base ? put(&options, "base", axfold_integer(t->base)) : NULL;
        put(&arguments, "offsets", cuts.value);
    }
    if (t->little) {
        put(&arguments, "byteorder", axfold_text("little"));
    }
    if (t->is_signed) {
        put(&arguments, "signed", axfold_bool(true));
    }
    if (t->overflow) {
        put(&arguments, "overflow", axfold_text(t->overflow));
    }
    if (t->out_width) {
        put(&arguments, "out_width", axfold_integer(t->out_width));
    }
    const axfold_operation *operation = operation_named("wide_sum");
    axfold_value *result = NULL;
    axfold_status status = try_call(operation->run, operation, context,
                                    (axfold_call){.arguments = &arguments.value}, &result);

    wide_verdict verdict = {0};
    int64_t lowest = 0;
    for (int64_t s = e.segments - 1; s >= 0; s--) {
        verdict.wrapped += (int64_t)e.flags[s];
        lowest = e.flags[s] ? s : lowest;
    }
    verdict.refused = verdict.wrapped && (!t->overflow || strcmp(t->overflow, "error") == 0);
    const char *fault = verdict.refused       ? fault_of_refusal(t, status, lowest)
                        : status != AXFOLD_OK ? last_error.message
                                              : fault_of_results(t, context, result, &e);
    if (fault) {
        fail_msg("%s: [%" PRId64 ", %" PRId64 "] with strides [%" PRId64 ", %" PRId64
                 "] and slice '%s' to %" PRId64 " totals of %" PRId64
                 " bytes, little %d, signed %d, data %d, source %d, setting %d",
                 fault, t->x.shape[0], t->x.shape[1], t->x.strides[0], t->x.strides[1],
                 t->slice ? t->slice : "", e.segments, e.width, t->little, t->is_signed, t->data,
                 t->from, t->run_with);
    }
    for (int64_t k = 0; e.segments > 0 && k < e.width && k < 32; k++) {
        snprintf(verdict.first + 2 * k, 3, "%02x", (uint8_t)e.totals[k]);
    }
    axfold_release(result);
    free_placed(&x);
    free_placed(&cuts);
    free(e.totals);
    free(e.flags);
    return verdict;
}
