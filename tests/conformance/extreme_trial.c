#include "conformance/extreme_trial.h"

#include <inttypes.h>
#include <math.h>

const char *const search_names[SEARCHES] = {"min", "max", "argmin", "argmax"};

static uint64_t sign_of(axfold_dtype type) {
    return (uint64_t)1 << (type.bits - 1);
}

static bool is_nan(axfold_dtype type, uint64_t bits) {
    return type.code == AXFOLD_TYPE_FLOAT && isnan(value_of(type, bits));
}

static uint64_t any_number(random_state *random, axfold_dtype type) {
    uint64_t bits = random_bits(random) >> (64 - type.bits);
    return is_nan(type, bits) ? bits ^ sign_of(type) >> 1 : bits;
}

/* For an integer type, one of its largest or smallest. */
static uint64_t any_nan(random_state *random, axfold_dtype type) {
    uint64_t sign = sign_of(type);
    uint64_t lowest = type.code == AXFOLD_TYPE_FLOAT ? bits_of(type, INFINITY) + 1 : sign - 2;
    uint64_t kinds[] = {lowest, sign - 1, lowest | (random_bits(random) & (sign - 1))};
    return kinds[random_below(random, 3)] | (one_in(random, 2) ? sign : 0);
}

static uint64_t any_edge(random_state *random, axfold_dtype type) {
    uint64_t sign = sign_of(type);
    uint64_t largest = type.code == AXFOLD_TYPE_FLOAT ? bits_of(type, INFINITY) : sign - 1;
    uint64_t kinds[] = {0, 0, 1, largest, largest, largest - 1};
    return kinds[random_below(random, 6)] | (one_in(random, 2) ? sign : 0);
}

static void fill(random_state *random, contest data, const view *v, int64_t terms, char *buffer) {
    axfold_dtype type = v->dtype;
    uint64_t few[] = {any_edge(random, type), any_number(random, type), any_number(random, type),
                      one_in(random, 2) ? 0 : any_number(random, type)};
    int64_t rarity = 1 + terms / 4;
    for (int64_t i = 0; i < v->length; i++) {
        uint64_t bits = few[0];
        switch (data) {
        case ANY_BITS:
            bits = any_number(random, type);
            break;
        case FEW_VALUES:
            bits = few[random_bits(random) & 3];
            break;
        case RARE_PEAKS:
            bits = one_in(random, rarity / 2) ? few[random_below(random, 3)] : few[3];
            break;
        case EDGES:
            bits = one_in(random, 8 * rarity) ? any_nan(random, type) : any_edge(random, type);
            break;
        case RARE_NANS:
            bits = (one_in(random, rarity) ? any_nan : any_number)(random, type);
            break;
        case NEARLY_NANS:
            bits = (one_in(random, 1 + rarity) ? any_edge : any_nan)(random, type);
            break;
        case RISING:
            bits = (uint64_t)(i / 3);
            break;
        default:
            break;
        }
        set_bits(buffer, type, i, bits);
    }
}

/* Neither is NaN. */
static bool is_less(axfold_dtype type, uint64_t a, uint64_t b) {
    if (type.code == AXFOLD_TYPE_FLOAT) {
        double x = value_of(type, a);
        double y = value_of(type, b);
        return x < y || (x == y && signbit(x) && !signbit(y));
    }
    int unused = 64 - type.bits;
    return type.code == AXFOLD_TYPE_INT ? (int64_t)(a << unused) < (int64_t)(b << unused) : a < b;
}

typedef struct answers {
    uint64_t *of[SEARCHES];
    int64_t skipped;
    int64_t unanswered; /* the first output with no index, or -1 */
} answers;

static void answer(const trial *t, const char *buffer, const offsets *terms, int64_t start,
                   int64_t output, answers *a) {
    axfold_dtype type = t->input.dtype;
    int64_t where[2] = {-1, -1};
    uint64_t best[2] = {0};
    bool nan = false;
    for (int64_t i = 0; i < terms->count && !nan; i++) {
        uint64_t bits = get_bits(buffer, type, start + terms->at[i]);
        bits = type.code == AXFOLD_TYPE_BOOL ? bits != 0 : bits;
        nan = is_nan(type, bits);
        if (nan && t->skip_nan) {
            nan = false;
            a->skipped++;
            continue;
        }
        for (int end = FIND_MIN; end <= FIND_MAX; end++) {
            if (where[end] < 0 || nan ||
                (end == FIND_MIN ? is_less(type, bits, best[end])
                                 : is_less(type, best[end], bits))) {
                where[end] = i;
                best[end] = bits;
            }
        }
    }
    uint64_t quiet = type.bits == 16 ? 0x7e00 : type.bits == 32 ? 0x7fc00000 : 0x7ff8000000000000;
    for (int end = FIND_MIN; end <= FIND_MAX; end++) {
        a->of[end][output] = nan || where[end] < 0 ? quiet : best[end];
        a->of[FIND_ARGMIN + end][output] = (uint64_t)where[end];
    }
    a->unanswered = a->unanswered < 0 && where[0] < 0 ? output : a->unanswered;
}

static view result_of(const trial *t, int search) {
    view v = {.dtype = search >= FIND_ARGMIN ? axfold_dtype_named("int64") : t->input.dtype};
    for (int i = 0; i < t->input.rank; i++) {
        bool reduced = t->axes >> i & 1;
        if (t->keepdims || !reduced) {
            v.shape[v.rank++] = reduced ? 1 : t->input.shape[i];
        }
    }
    return v;
}

static const char *fault_of_error(axfold_status status, const view *result, int64_t output) {
    char text[512] = "";
    int64_t place[AXFOLD_MAX_RANK];
    for (int i = result->rank - 1; i >= 0 && output >= 0; output /= result->shape[i--]) {
        place[i] = output % result->shape[i];
    }
    int used = 0;
    for (int i = 0; i < result->rank && output >= 0; i++) {
        used += snprintf(text + used, sizeof text - (size_t)used, "%s%" PRId64 "%s", i ? ", " : "[",
                         place[i], i + 1 == result->rank ? "]" : "");
    }
    (void)snprintf(text + used, sizeof text - (size_t)used,
                   output < 0 ? "of nothing" : " has only NaN");
    return status == AXFOLD_BAD_INPUT && strstr(last_error.message, text) ? NULL
                                                                          : "not the right error";
}

static void fail_search(const trial *t, contest data, int search, const char *what) {
    print_error("%s%s of %s, seed %" PRIu64 ", data %d, setting %d, source %d, sink %d\n",
                search_names[search], t->skip_nan ? " without NaN" : "",
                axfold_dtype_name(t->input.dtype), t->seed, data, t->run_with, t->from, t->to);
    for (int i = 0; i < t->input.rank; i++) {
        print_error("  extent %" PRId64 ", stride %" PRId64 "%s\n", t->input.shape[i],
                    t->input.strides[i], t->axes >> i & 1 ? ", reduced" : "");
    }
    fail_msg("%s", what);
    abort();
}

/* What is wrong with one search, or NULL. */
static const char *try_search(const trial *t, int search, random_state *random, axfold_value x,
                              const answers *a, bool empty) {
    int64_t axes[AXFOLD_MAX_RANK];
    int count = 0;
    for (int i = t->input.rank - 1; i >= 0; i--) {
        if (t->axes >> i & 1) {
            axes[count++] = one_in(random, 3) ? i - t->input.rank : i;
        }
    }
    record arguments = {0};
    integers storage;
    if (count < t->input.rank || one_in(random, 2)) {
        put(&arguments, "axes", integer_list(&storage, count, axes));
    }
    put(&arguments, "keepdims", axfold_bool(t->keepdims));
    put(&arguments, "skip_nan", axfold_bool(t->skip_nan));
    axfold_context *context = context_with(t->run_with);
    placed out = {.v = result_of(t, search)};
    axfold_call call = {.arguments = put(&arguments, "x", x)};
    call.destination = place_result(&out, context, random, t->to);

    const axfold_operation *operation = operation_named(search_names[search]);
    axfold_value *result = NULL;
    axfold_status status = try_call(operation->run, operation, context, call, &result);
    const char *fault = last_error.message;
    if (empty || (search >= FIND_ARGMIN && a->unanswered >= 0)) {
        fault = fault_of_error(status, &out.v, empty ? -1 : a->unanswered);
    } else if (status == AXFOLD_OK) {
        fault = axfold_member_integer(result->meta, "skipped") != a->skipped
                    ? "the number skipped is wrong"
                    : fault_of_result(&out, context, result, a->of[search]);
    }
    axfold_release(result);
    free_placed(&out);
    return fault;
}

uint64_t run_searches(const trial *t, contest data, unsigned searches) {
    random_state random = {t->seed};
    offsets outputs = offsets_along(&t->input, ~t->axes);
    offsets terms = offsets_along(&t->input, t->axes);
    placed x = {.v = t->input, .buffer = poisoned_buffer(&t->input)};
    if (t->buffer) {
        memcpy(x.buffer, t->buffer, buffer_bytes(&x.v));
    } else {
        fill(&random, data, &x.v, terms.count, x.buffer);
    }
    answers a = {.unanswered = -1};
    for (int search = 0; search < SEARCHES; search++) {
        a.of[search] = calloc((size_t)outputs.count + 1, sizeof(uint64_t));
        require(a.of[search]);
    }
    for (int64_t o = 0; o < outputs.count; o++) {
        answer(t, x.buffer, &terms, t->input.start + outputs.at[o], o, &a);
    }

    place_operand(&x, context_with(t->run_with), &random, t->from, t->column_major, "input.h5");
    uint64_t first = 0;
    for (int search = 0; search < SEARCHES; search++) {
        if (searches >> search & 1) {
            const char *fault = try_search(t, search, &random, x.value, &a, terms.count == 0);
            if (fault) {
                fail_search(t, data, search, fault);
            }
            first = a.of[search][0];
        }
    }
    for (int search = 0; search < SEARCHES; search++) {
        free(a.of[search]);
    }
    free_placed(&x);
    free(outputs.at);
    free(terms.at);
    return first;
}
