#include "conformance/products.h"

#include <inttypes.h>

/* Products of doubles reach from 2^-2148 to 2^2048. */
enum { PRODUCT_BITS = 4288 };

static bool is_complex(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX;
}

/* The width of the floating-point type that NumPy takes to hold this one. */
static int floating_bits(axfold_dtype dtype) {
    axfold_dtype real = part_type(dtype);
    return real.code == AXFOLD_TYPE_FLOAT ? real.bits : real.bits >= 32 ? 64 : 2 * real.bits;
}

static axfold_dtype product_type(axfold_dtype a, axfold_dtype b) {
    int bits = floating_bits(floating_bits(a) > floating_bits(b) ? a : b);
    if (is_complex(a) || is_complex(b)) {
        return (axfold_dtype){AXFOLD_TYPE_COMPLEX, (uint8_t)(2 * bits), 1};
    }
    if (a.code == AXFOLD_TYPE_FLOAT || b.code == AXFOLD_TYPE_FLOAT) {
        return (axfold_dtype){AXFOLD_TYPE_FLOAT, (uint8_t)bits, 1};
    }
    bool is_unsigned = a.code == AXFOLD_TYPE_UINT && b.code == AXFOLD_TYPE_UINT;
    return axfold_dtype_named(is_unsigned ? "uint64" : "int64");
}

static bool is_row_vector(const strided *x, int64_t n) {
    return x->view.rank == 2 && x->view.shape[0] == 1 && x->view.shape[1] == n;
}

typedef struct product {
    triplets whole; /* sorted by rows */
    const strided *x;
    axfold_dtype dtype;
    int64_t vectors;
    uint64_t *expected; /* [rows, vectors, 2] */
    int64_t overflow;   /* the first output that does not fit, or -1 */
} product;

/* One part of one output. A real factor has no imaginary part, not even a zero. */
static bool add_products(const product *p, const triplet *row, int64_t count, int64_t vector,
                         int part, uint64_t *bits) {
    axfold_dtype x_real = part_type(p->x->view.dtype);
    bool across = is_row_vector(p->x, p->whole.shape[1]);
    MPFR_DECL_INIT(a, 64);
    MPFR_DECL_INIT(b, 64);
    exact_sum sum;
    begin_sum(&sum);
    mpfr_prec_round(sum.total, PRODUCT_BITS, MPFR_RNDN);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = across ? strided_offset(p->x, 0, row[i].column, 0)
                            : strided_offset(p->x, row[i].column, vector, 0);
        for (int a_part = 0; a_part <= is_complex(p->whole.dtype); a_part++) {
            int x_part = a_part ^ part;
            if (x_part <= is_complex(p->x->view.dtype)) {
                set_exactly(a, part_type(p->whole.dtype), row[i].bits[a_part]);
                set_exactly(b, x_real, get_bits(p->x->buffer, x_real, at + x_part));
                int inexact = mpfr_mul(sum.term, a, b, MPFR_RNDN);
                inexact |= (a_part && x_part ? mpfr_sub : mpfr_add)(sum.total, sum.total, sum.term,
                                                                    MPFR_RNDN);
                require(!inexact);
            }
        }
    }
    return end_sum(&sum, false, part_type(p->dtype), bits);
}

static void consult_oracle(product *p) {
    p->expected = calloc((size_t)(p->whole.shape[0] * p->vectors * 2) + 2, sizeof *p->expected);
    require(p->expected);
    for (int64_t first = 0, end = 0; first < p->whole.count; first = end) {
        int64_t row = p->whole.items[first].row;
        while (end < p->whole.count && p->whole.items[end].row == row) {
            end++;
        }
        for (int64_t j = 0; j < p->vectors; j++) {
            for (int part = 0; part <= is_complex(p->dtype); part++) {
                uint64_t *bits = &p->expected[(row * p->vectors + j) * 2 + part];
                if (!add_products(p, &p->whole.items[first], end - first, j, part, bits) &&
                    p->overflow < 0) {
                    p->overflow = row * p->vectors + j;
                }
            }
        }
    }
}

/* Compares the outputs, and overwrites each with what the buffer ends in. */
static void compare(const product *p, const strided *y, uint64_t poison) {
    axfold_dtype real = part_type(p->dtype);
    for (int64_t o = 0; o < p->whole.shape[0] * p->vectors; o++) {
        for (int part = 0; part <= is_complex(p->dtype); part++) {
            int64_t at = strided_offset(y, o / p->vectors, o % p->vectors, 0) + part;
            uint64_t bits = get_bits(y->buffer, real, at);
            if (bits != p->expected[2 * o + part]) {
                fail_msg("%s times %s, %" PRId64 " entries in %" PRId64 " rows: part %d of output "
                         "%" PRId64 " is %#" PRIx64 ", not %#" PRIx64,
                         axfold_dtype_name(p->whole.dtype), axfold_dtype_name(p->x->view.dtype),
                         p->whole.count, p->whole.shape[0], part, o, bits,
                         p->expected[2 * o + part]);
            }
            set_bits(y->buffer, real, at, poison);
        }
    }
}

static void check_handle(const product *p, view form, const axfold_value *result) {
    assert_int_equal(result->array.device.device_type, current_target->device_type);
    axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
    memcpy(form.strides, copy->array.strides, (size_t)form.rank * sizeof *form.strides);
    compare(p, &(strided){form, copy->array.data, NULL}, 0);
    axfold_release(copy);
}

static void check_destination(const product *p, const strided *y) {
    axfold_dtype real = part_type(p->dtype);
    uint64_t poison = get_bits(y->buffer, real, y->view.length);
    axfold_value *copy = y->held ? must_copy(context_with(USUAL), y->held, NULL) : NULL;
    strided filled = {y->view, copy ? copy->array.data : y->buffer, NULL};
    compare(p, &filled, poison);
    for (int64_t i = 0; i < y->view.length; i++) {
        require(get_bits(filled.buffer, real, i) == poison);
    }
    axfold_release(copy);
}

static int64_t check_result(const product *p, const record *arguments, multiplication how,
                            random_state *random) {
    bool vector = p->x->view.rank == 1 || p->vectors == 1;
    view form = {p->dtype, vector ? 1 : 2, .shape = {p->whole.shape[0], p->vectors}};
    axfold_call call = {.arguments = &arguments->value};
    strided y = {0};
    axfold_value destination;
    if (how.to != TO_HANDLE) {
        lay_out_at_random(&form, random, false);
        y = new_strided(form);
        destination = strided_value(&y, how.to == TO_BACKEND_BUFFER);
        call.destination = &destination;
    }
    axfold_value *result = run_as_planned("spmv", how.run_with, call);
    assert_string_equal(axfold_dtype_name(result->array.dtype), axfold_dtype_name(p->dtype));
    assert_int_equal(result->array.ndim, form.rank);
    assert_memory_equal(result->array.shape, form.shape, (size_t)form.rank * sizeof(int64_t));
    if (how.to == TO_HANDLE) {
        check_handle(p, form, result);
    } else {
        check_destination(p, &y);
    }
    int64_t recomputed = axfold_member_integer(result->meta, "recomputed");
    axfold_release(result);
    free_strided(&y);
    return recomputed;
}

verdict check_product(const triplets *matrix, strided *x, multiplication how,
                      random_state *random) {
    product p = {.whole = whole_matrix(matrix, how.storage.structure), .x = x, .overflow = -1};
    p.dtype = product_type(matrix->dtype, x->view.dtype);
    p.vectors = x->view.rank == 1 || is_row_vector(x, matrix->shape[1]) ? 1 : x->view.shape[1];
    sort_triplets(&p.whole, false);
    consult_oracle(&p);

    sparse_operand *operand = place_sparse(matrix, how.storage, how.on_backend);
    record arguments = {0};
    put(&arguments, "matrix", operand->record.value);
    put(&arguments, "x", strided_value(x, how.on_backend));
    verdict outcome = {p.overflow >= 0, 0, {p.expected[0], p.expected[1]}};
    if (outcome.overflowed) {
        expect_bad_input("spmv", how.run_with, &arguments,
                         p.vectors > 1 ? "[%" PRId64 ", %" PRId64 "] does not fit"
                                       : "[%" PRId64 "] does not fit",
                         p.overflow / p.vectors, p.overflow % p.vectors);
        assert_contains(last_error.message, axfold_dtype_name(p.dtype));
    } else {
        outcome.recomputed = check_result(&p, &arguments, how, random);
    }
    free_sparse(operand);
    free_triplets(&p.whole);
    free(p.expected);
    return outcome;
}
