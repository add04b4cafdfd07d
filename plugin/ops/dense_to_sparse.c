/* dense_to_sparse: turns the threshold into a test on bits, and sifts the matrix with it. */
#include "backends/common/rounding.h"
#include "plugin/ops/sparse_ports.h"
#include "plugin/registry.h"
#include "plugin/sift.h"

static const axfold_port x = {
    AXF_REQUIRED_INPUT_OF("x"),
    .help = "The matrix, of any element type. A vector is one row, and a batch [B, m, n] is one "
            "matrix of B*m rows, with row i of matrix b as row b*m + i."};
static const axfold_port threshold_port = {
    AXF_PORT_OF("threshold", AXFOLD_PORT_REAL), .default_text = "0",
    .help = "Elements of this magnitude or less are dropped; a complex one if both parts are."};

/* The threshold rounded down, to a double and to a whole number. */
typedef struct threshold {
    double real;
    uint64_t whole;
} threshold;

static axfold_status read_threshold(const axf_step *step, threshold *t) {
    const axfold_value *given = axfold_member(step->call.arguments, threshold_port.name);
    bool integer = given && given->kind == AXFOLD_INTEGER;
    t->real = integer ? (double)given->integer : given ? given->real : 0.0;
    if (!(t->real >= 0.0)) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, threshold_port.name,
                           "threshold is %g; it must be 0 or more", t->real);
    }
    t->whole = integer            ? (uint64_t)given->integer
               : t->real < 0x1p64 ? (uint64_t)t->real
                                  : UINT64_MAX;
    if (integer && (uint64_t)t->real > t->whole) {
        t->real = nextafter(t->real, 0.0);
    }
    return AXFOLD_OK;
}

static axf_sieve make_sieve(axf_type type, threshold t) {
    if (axf_is_float(type)) {
        /* Magnitudes rise with their bits, and NaN lies above them all. */
        uint64_t bits = axf_round_double(type, fabs(t.real));
        uint16_t half = (uint16_t)bits;
        double rounded = type == AXF_F16   ? (double)axf_half_to_float(half)
                         : type == AXF_F32 ? (double)axf_bits_float((uint32_t)bits)
                                           : t.real;
        return (axf_sieve){0, axf_sign_bit(type) - 1, bits - (rounded > t.real)};
    }
    if (t.whole > (type == AXF_BOOL ? 0 : axf_largest(type))) {
        return (axf_sieve){0, 0, 0};
    }
    /* The shift takes the integers from -t to t to those from 0 to 2t. */
    uint64_t shift = axf_is_signed(type) ? t.whole : 0;
    return (axf_sieve){shift, UINT64_MAX, t.whole + shift};
}

static axfold_status convert(axf_step *step, const axf_array *input) {
    threshold t;
    axf_sparse result;
    AXF_TRY(read_threshold(step, &t));
    AXF_TRY(axf_read_sparse_form(step, &result));
    const io_array *form = &input->form;
    axf_sifting what = {input, make_sieve(axf_kernel_type(form->dtype), t),
                        axf_read_index_type(step), &result};
    result.shape[0] = axf_product(form->rank - 1, form->shape);
    result.shape[1] = form->rank ? form->shape[form->rank - 1] : 1;
    int64_t elements = result.shape[0] * result.shape[1];
    AXF_TRY(axf_size_result(step, &what, 0));
    AXF_TRY(axf_run_where_data_is(step, input));

    axfold_device device = step->engine->info.device;
    axf_sift_axes axes = axf_order_axes(&what);
    axf_sift whole;
    axf_tiles tiles;
    axf_plan_sift(&what, &axes, input->data, form->shape, input->strides, &whole);
    int64_t working_bytes = whole.table_bytes;
    bool tiled = elements > 0 && (!axf_is_within_reach(input, device) ||
                                  2.0 * (double)whole.table_bytes > axf_room_left(step));
    if (tiled) {
        axf_plan_sift_tiles(step, &what, &tiles);
        working_bytes = tiles.workers * tiles.worker_bytes;
    }
    if (step->planning) {
        axf_found unused;
        AXF_TRY(axf_check_room(step, axf_sparse_bytes(&result)));
        result.bounded = true;
        AXF_TRY(axf_size_result(step, &what, elements));
        AXF_TRY(axf_place_members(step, &result, &unused));
    } else {
        AXF_TRY(tiled ? axf_sift_tiles(step, &what, &tiles) : axf_sift_whole(step, &what, &whole));
    }
    axf_return_sparse(step, &result, working_bytes);
    return AXFOLD_OK;
}

static axfold_status perform(axf_step *step) {
    return axf_with_array(step, &x, convert);
}

const axfold_operation axf_dense_to_sparse_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "dense_to_sparse",
    .summary = "The elements of a dense matrix that exceed a threshold, as CSR, CSC or COO",
    .help = "The result is the same from either storage order. The threshold is compared exactly, "
            "and kept values keep their bits: at 0, NaN, infinities and subnormal numbers stay and "
            "-0 goes. The dense matrix may be larger than memory. The result must fit the "
            "backend's memory; one that does not is refused once it is counted, with its size.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters = (const axfold_port *const[]){&axf_format_port, &threshold_port, &axf_base_port,
                                               &axf_index_type_port, NULL},
    .results = (const axfold_port *const[]){&axf_matrix_port, NULL},
};
