#include "conformance/dot_trial.h"

#include "conformance/pieces.h"

#include <inttypes.h>

/* The products of two doubles span 4196 bits. */
enum { WIDE_ENOUGH = 4352 };

/* An operand over the broadcast shape. */
typedef struct spread {
    view v;
    offsets outputs;
    offsets terms;
    char *buffer;
} spread;

static void fail_dot(const dot_trial *t, const char *what) {
    print_error("dot with seed %" PRIu64 ", axes %#" PRIx64
                ", norm %d, conj_b %d, real %d, setting %d, sink %d, to %s\n",
                t->seed, t->axes, t->norm, t->conj_b, t->real, t->run_with, t->to,
                t->dtype ? t->dtype : "its default");
    for (int i = 0; i < 2 - t->norm; i++) {
        const factor *f = i ? &t->b : &t->a;
        print_error("  %s, flavour %d, source %d:", axfold_dtype_name(f->v.dtype), f->data,
                    f->from);
        for (int d = 0; d < f->v.rank; d++) {
            print_error(" %" PRId64 " by %" PRId64 ",", f->v.shape[d], f->v.strides[d]);
        }
        print_error("\n");
    }
    fail_msg("%s", what);
    abort();
}

static spread broadcast(const view *own, const view *other, uint64_t axes) {
    spread s = {.v = *own};
    s.v.rank = own->rank > other->rank ? own->rank : other->rank;
    for (int back = 1; back <= s.v.rank; back++) {
        int64_t mine = back <= own->rank ? own->shape[own->rank - back] : 1;
        int64_t theirs = back <= other->rank ? other->shape[other->rank - back] : 1;
        s.v.shape[s.v.rank - back] = mine == 1 ? theirs : mine;
        s.v.strides[s.v.rank - back] = mine == 1 ? 0 : own->strides[own->rank - back];
    }
    s.outputs = offsets_along(&s.v, ~axes);
    s.terms = offsets_along(&s.v, axes);
    return s;
}

/* With `plain`, all are ones, so that the other operand's ties and cancellations survive. */
static void fill(spread *s, const factor *f, bool plain, random_state *random) {
    axfold_dtype real = part_type(f->v.dtype);
    int64_t parts = parts_of(f->v.dtype);
    s->buffer = poisoned_buffer(&f->v);
    if (f->buffer) {
        memcpy(s->buffer, f->buffer, buffer_bytes(&f->v));
        return;
    }
    uint64_t one = real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, 1.0) : 1;
    uint64_t *terms = calloc((size_t)s->terms.count + 1, sizeof *terms);
    require(terms);
    for (int64_t o = 0; o < s->outputs.count * parts; o++) {
        make_terms(random, f->data, real, s->terms.count, terms);
        int64_t first = s->v.start + s->outputs.at[o / parts] + o % parts;
        for (int64_t i = 0; i < s->terms.count; i++) {
            set_bits(s->buffer, real, first + s->terms.at[i], plain ? one : terms[i]);
        }
    }
    free(terms);
}

/* NumPy's promotion, with integers widened as a sum's are. */
static axfold_dtype default_type(axfold_dtype a, axfold_dtype b, bool real) {
    int bits = 0;
    bool inexact = false;
    for (int i = 0; i < 2; i++) {
        axfold_dtype part = part_type(i ? b : a);
        int needs = part.code == AXFOLD_TYPE_FLOAT ? part.bits
                    : part.bits == 8               ? 16
                    : part.bits == 16              ? 32
                                                   : 64;
        bits = needs > bits ? needs : bits;
        inexact |= part.code == AXFOLD_TYPE_FLOAT;
    }
    if (!inexact) {
        return axfold_dtype_named(a.code == AXFOLD_TYPE_UINT && b.code == a.code ? "uint64"
                                                                                 : "int64");
    }
    if (parts_of(a) + parts_of(b) > 2 && !real) {
        return axfold_dtype_named(bits == 32 ? "complex64" : "complex128");
    }
    return (axfold_dtype){AXFOLD_TYPE_FLOAT, (uint8_t)bits, 1};
}

static view shape_of_result(const dot_trial *t, const spread *a, const spread *b) {
    view result = {.dtype = t->dtype ? axfold_dtype_named(t->dtype)
                                     : default_type(a->v.dtype, b->v.dtype, t->real)};
    for (int i = 0; i < a->v.rank; i++) {
        bool reduced = t->axes >> i & 1;
        if (t->keepdims || !reduced) {
            result.shape[result.rank++] = reduced ? 1 : a->v.shape[i];
        }
    }
    return result;
}

/* Adds or subtracts the products of part p of a and part q of b, for one output. */
static void add_products(exact_sum *sum, const spread *a, int p, const spread *b, int q,
                         int64_t output, bool minus) {
    MPFR_DECL_INIT(x, 64);
    MPFR_DECL_INIT(y, 64);
    axfold_dtype a_type = part_type(a->v.dtype);
    axfold_dtype b_type = part_type(b->v.dtype);
    int64_t a_start = a->v.start + a->outputs.at[output] + p;
    int64_t b_start = b->v.start + b->outputs.at[output] + q;
    int inexact = 0;
    for (int64_t i = 0; i < a->terms.count; i++) {
        set_exactly(x, a_type, get_bits(a->buffer, a_type, a_start + a->terms.at[i]));
        set_exactly(y, b_type, get_bits(b->buffer, b_type, b_start + b->terms.at[i]));
        inexact |= mpfr_mul(sum->term, x, y, MPFR_RNDN);
        inexact |= (minus ? mpfr_sub : mpfr_add)(sum->total, sum->total, sum->term, MPFR_RNDN);
    }
    require(!inexact);
}

/* Returns the first output that does not fit, or -1. */
static int64_t consult_oracle(const dot_trial *t, const spread *a, const spread *b,
                              axfold_dtype dtype, uint64_t *expected) {
    int64_t parts = parts_of(dtype);
    int64_t overflow = -1;
    bool narrow = part_type(a->v.dtype).bits <= 32 && part_type(b->v.dtype).bits <= 32;
    exact_sum sum;
    begin_sum(&sum);
    mpfr_set_prec(sum.total, narrow ? 640 : WIDE_ENOUGH);
    for (int64_t o = 0; o < a->outputs.count * parts; o++) {
        mpfr_set_zero(sum.total, 1);
        for (int p = 0; p < parts_of(a->v.dtype); p++) {
            for (int q = 0; q < parts_of(b->v.dtype); q++) {
                /* It is a multiple of i to this power. */
                int power = (p + (t->conj_b ? 3 * q : q)) % 4;
                if (power % 2 == o % parts) {
                    add_products(&sum, a, p, b, q, o / parts, power >= 2);
                }
            }
        }
        if (!round_sum(&sum, false, part_type(dtype), &expected[o]) && overflow < 0) {
            overflow = o;
        }
    }
    end_sum(&sum, false, part_type(dtype), &(uint64_t){0});
    return overflow;
}

static void check_overflow(const dot_trial *t, const view *result, int64_t overflow,
                           axfold_status status) {
    char index[512] = "does not fit";
    for (int i = result->rank - 1; i >= 0; i--) {
        char after[sizeof index];
        memcpy(after, index, sizeof index);
        (void)snprintf(index, sizeof index, "%s%" PRId64 "%s%.400s", i ? ", " : "[",
                       overflow % result->shape[i], i + 1 == result->rank ? "] " : "", after);
        overflow /= result->shape[i];
    }
    if (status != AXFOLD_BAD_INPUT || !strstr(last_error.message, index)) {
        print_error("expected \"%s\", got \"%s\"\n", index, last_error.message);
        fail_dot(t, "the overflow was not reported");
    }
}

static void put_parameters(const dot_trial *t, int rank, integers *storage, record *r) {
    int64_t axes[AXFOLD_MAX_RANK];
    int count = 0;
    for (int i = 0; i < rank; i++) {
        if (t->axes >> i & 1) {
            axes[count++] = t->seed % 3 ? i : i - rank;
        }
    }
    if (count < rank || t->seed % 2) {
        put(r, "axes", integer_list(storage, count, axes));
    }
    if (t->dtype) {
        put(r, "dtype", axfold_text(t->dtype));
    }
    put(r, "conj_b", axfold_bool(t->conj_b));
    put(r, "real", axfold_bool(t->real));
    put(r, "keepdims", axfold_bool(t->keepdims));
}

/* Along the longest reduced axis, of the operands that span it. */
static cutting choose_cut(const dot_trial *t, const view *a, const view *b, int rank) {
    cutting cut = {.pieces = t->pieces, .extent = 1};
    for (int from_end = 1; from_end <= rank; from_end++) {
        int64_t of_a = from_end <= a->rank ? a->shape[a->rank - from_end] : 1;
        int64_t of_b = from_end <= b->rank ? b->shape[b->rank - from_end] : 1;
        int64_t extent = of_a == 1 ? of_b : of_a;
        if (t->axes >> (rank - from_end) & 1 && extent > cut.extent) {
            cut = (cutting){
                t->pieces, from_end, extent, {of_a > 1 ? "a" : NULL, of_b > 1 ? "b" : NULL}};
        }
    }
    return cut;
}

verdict run_dot(const dot_trial *t) {
    axfold_context *context = context_with(t->run_with);
    random_state random = {t->seed};
    const factor *second = t->norm ? &t->a : &t->b;
    spread a = broadcast(&t->a.v, &second->v, t->axes);
    spread b = broadcast(&second->v, &t->a.v, t->axes);
    fill(&a, &t->a, false, &random);
    if (t->norm) {
        b.buffer = a.buffer;
    } else {
        fill(&b, second, second->data == ORDINARY && (t->a.data == TIES || t->a.data == CANCELLING),
             &random);
    }
    placed out = {.v = shape_of_result(t, &a, &b)};
    uint64_t *expected = calloc((size_t)a.outputs.count * 2 + 2, sizeof *expected);
    require(expected);
    int64_t overflow = consult_oracle(t, &a, &b, out.v.dtype, expected);

    placed x = {.v = t->a.v, .buffer = a.buffer};
    placed y = {.v = second->v, .buffer = t->norm ? NULL : b.buffer};
    place_operand(&x, context, &random, t->a.from, t->a.column_major, "a.h5");
    if (!t->norm) {
        place_operand(&y, context, &random, second->from, second->column_major, "b.h5");
    }
    record arguments = {0};
    integers axes;
    put_parameters(t, a.v.rank, &axes, &arguments);
    put(&arguments, "a", x.value);
    axfold_call call = {.arguments = put(&arguments, "b", t->norm ? x.value : y.value)};
    call.destination = place_result(&out, context, &random, t->to);

    const axfold_operation *dot = operation_named("dot");
    axfold_value *result = NULL;
    axfold_status status =
        t->pieces ? run_in_pieces(dot, t->run_with, &arguments, call,
                                  choose_cut(t, &t->a.v, &second->v, a.v.rank), &random, &result)
                  : try_call(dot->run, dot, context, call, &result);
    verdict outcome = {overflow >= 0, 0, {expected[0], expected[1]}};
    if (outcome.overflowed) {
        check_overflow(t, &out.v, overflow, status);
    } else {
        const char *fault = status == AXFOLD_OK ? fault_of_result(&out, context, result, expected)
                                                : last_error.message;
        if (fault) {
            fail_dot(t, fault);
        }
        outcome.recomputed = axfold_member_integer(result->meta, "recomputed");
    }

    axfold_release(result);
    free_placed(&x);
    free_placed(&y);
    free_placed(&out);
    free(expected);
    for (int i = 0; i < 2; i++) {
        free((i ? b : a).outputs.at);
        free((i ? b : a).terms.at);
    }
    return outcome;
}
