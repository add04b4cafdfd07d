/* The inputs of the Bloch operations: their ports, their shapes, and reading them on the host. */
#include "backends/common/planes.h"
#include "plugin/bloch.h"
#include "plugin/boxes.h"

#include <inttypes.h>
#include <stdlib.h>

const axfold_port axf_rf_port = {
    AXF_REQUIRED_INPUT_OF("rf"),
    .help = "The pulse in radians a step, real or complex: [Nt], or [C, Nt] for C coils."};
const axfold_port axf_positions_port = {
    AXF_REQUIRED_INPUT_OF("x"),
    .help = "The spins' positions: [Ns], or [Ns, D] in D dimensions, up to 3."};
const axfold_port axf_waveform_port = {
    AXF_REQUIRED_INPUT_OF("g"),
    .help = "The gradient waveform, in radians for each step and unit of x: [Nt] or [Nt, D]."};
const axfold_port axf_b0_port = {
    AXF_INPUT_OF("b0"), .help = "The spins' off-resonance in radians a step, [Ns]. Default: 0."};
const axfold_port axf_b1_port = {
    AXF_INPUT_OF("b1"),
    .help = "The factor on rf at each spin, real or complex: [Ns] or [Ns, C]. Default: 1."};
const axfold_port axf_model_port = {
    AXF_PORT_OF("model", AXFOLD_PORT_CHOICE),
    .choices = (const char *const[]){"hard", "simultaneous", NULL}, .default_text = "hard",
    .help = "hard turns by the RF and then precesses, as SigPy's blochsim does. simultaneous does "
            "both at once, with the opposite signs, as its abrm_nd does."};

enum { MOST_DIMS = 3, MOST_PIECE_BYTES = 16 << 20 };

/* The flags say whether rf and x are read as matrices if they could be vectors. */
static axfold_status read_shapes(axf_bloch *bloch, bool rf_matrix, bool x_matrix) {
    axf_step *step = bloch->step;
    const axf_array *rf = &bloch->given_rf;
    const axf_array *x = &bloch->x;
    bool has_coils = rf->form.rank == 2 && (rf_matrix || !axf_is_vector(rf));
    bloch->coils = has_coils ? rf->form.shape[0] : 1;
    if (rf->form.rank > 2 || bloch->coils == 0) {
        return axf_refuse_shape(step, &axf_rf_port, rf,
                                "it must be a vector, or [coils, steps] with at least one coil");
    }
    int64_t dims = x->form.rank == 2 && (x_matrix || !axf_is_vector(x)) ? x->form.shape[1] : 1;
    if (x->form.rank > 2 || dims < 1 || dims > MOST_DIMS) {
        return axf_refuse_shape(
            step, &axf_positions_port, x,
            "it must be a vector, or [spins, dimensions] with 1 to 3 dimensions");
    }
    bloch->dims = (int)dims;

    axf_extent steps = {.noun = "step", .count = 1};
    axf_extent spins = {.noun = "spin", .count = 1};
    if (!axf_is_scalar(rf)) {
        AXF_TRY(axf_agree(step, &axf_rf_port, rf, has_coils ? 1 : axf_item_axis(rf, 1), &steps));
    }
    AXF_TRY(axf_agree_by_rows(step, &axf_positions_port, x, dims, "", &spins));
    AXF_TRY(axf_agree_by_rows(step, &axf_waveform_port, &bloch->given_g, dims,
                              ", to suit the dimensions of x", &steps));
    AXF_TRY(axf_agree_by_rows(step, &axf_b0_port, &bloch->b0, 1, "", &spins));
    AXF_TRY(axf_agree_by_rows(step, &axf_b1_port, &bloch->b1, bloch->coils,
                              ", to suit the coils of rf", &spins));
    bloch->steps = steps.count;
    bloch->spins = spins.count;
    bloch->spins_from = spins.from ? spins.from : axf_positions_port.name;
    bloch->spin_dim = spins.dim;

    bloch->rf = (axf_array){.form = {.rank = 1, .shape = {steps.count}}, .dims = {steps.dim}};
    bloch->g = bloch->rf;
    if (bloch->coils > 1) {
        bloch->rf = (axf_array){.form = {.rank = 2, .shape = {bloch->coils, steps.count}},
                                .dims = {rf->dims[0], steps.dim}};
    }
    if (dims > 1) {
        bloch->g = (axf_array){.form = {.rank = 2, .shape = {steps.count, dims}},
                               .dims = {steps.dim, bloch->given_g.dims[1]}};
    }
    return AXFOLD_OK;
}

/* Nx1 and 1xN are vectors, unless the others agree only with one step of several coils, or one spin
 * in several dimensions. An error is that of the first reading. */
static axfold_status settle_shapes(axf_bloch *bloch) {
    bool may_have_coils = bloch->b1.form.rank == 2 && !axf_is_scalar(&bloch->b1);
    /* A row that a slice took from several is one spin. */
    bool one_spin = bloch->x.form.rank == 2 && bloch->x.cut[0].count == 1 &&
                    bloch->x.form.shape[1] <= MOST_DIMS;
    for (int reading = 0; reading < (may_have_coils ? 4 : 2); reading++) {
        if (read_shapes(bloch, reading >= 2, reading % 2 != one_spin) == AXFOLD_OK) {
            return AXFOLD_OK;
        }
    }
    return read_shapes(bloch, false, one_spin);
}

axfold_status axf_open_bloch(axf_bloch *bloch) {
    axf_step *step = bloch->step;
    AXF_TRY(axf_open_spin_input(step, &axf_rf_port, true, &bloch->given_rf));
    AXF_TRY(axf_open_spin_input(step, &axf_positions_port, false, &bloch->x));
    AXF_TRY(axf_open_spin_input(step, &axf_waveform_port, false, &bloch->given_g));
    AXF_TRY(axf_open_spin_input(step, &axf_b0_port, false, &bloch->b0));
    AXF_TRY(axf_open_spin_input(step, &axf_b1_port, true, &bloch->b1));
    AXF_TRY(settle_shapes(bloch));
    bloch->simultaneous = strcmp(axf_choice(step->call.arguments, &axf_model_port), "hard") != 0;

    const axf_array *first_matrix = bloch->coils > 1 ? &bloch->given_rf : &bloch->x;
    bloch->rf.form.dtype = axfold_dtype_named("complex128");
    bloch->g.form.dtype = axfold_dtype_named("float64");
    bloch->rf.form.order = bloch->coils > 1 ? first_matrix->form.order : IO_ROW_MAJOR;
    bloch->g.form.order = bloch->dims > 1 ? first_matrix->form.order : IO_ROW_MAJOR;
    return AXFOLD_OK;
}

void axf_close_bloch(axf_bloch *bloch) {
    axf_close_array(&bloch->given_rf);
    axf_close_array(&bloch->x);
    axf_close_array(&bloch->given_g);
    axf_close_array(&bloch->b0);
    axf_close_array(&bloch->b1);
}

axfold_status axf_open_per_spin(const axf_bloch *bloch, const axfold_port *port,
                                bool may_be_complex, axf_array *array) {
    AXF_TRY(axf_open_spin_input(bloch->step, port, may_be_complex, array));
    axf_extent spins = {"spin", bloch->spins, bloch->spins_from, NULL};
    return axf_agree_by_rows(bloch->step, port, array, 1, "", &spins);
}

/* ---- Reading on the host --------------------------------------------------------------------- */

typedef struct reader {
    const axf_bloch *bloch;
    const axfold_port *port;
    const axf_array *array;
    axf_bloch_numbers numbers;
    int64_t columns; /* numbers in a row */
    int64_t piece;   /* rows that are read at once */
    double *widened;
    void *stored;
} reader;

static axfold_status widen_piece(const reader *r, int64_t first, int64_t rows) {
    axf_step *step = r->bloch->step;
    const io_array *form = &r->array->form;
    bool scalar = axf_is_scalar(r->array);
    int axis = axf_item_axis(r->array, r->columns);
    io_box box = {{0}, {form->shape[0], form->shape[1]}};
    int64_t strides[AXFOLD_MAX_RANK] = {0};
    if (!scalar) {
        box.start[axis] = first;
        box.count[axis] = rows;
        axf_dense_strides(form, box.count, strides);
    }
    bool given = axf_is_given(r->array);
    AXF_TRY(given ? axf_read_box(step->context, r->array, &box, r->stored, step->error)
                  : AXFOLD_OK);
    axf_type type = given ? axf_kernel_type(form->dtype) : AXF_F64;
    const void *stored = given ? r->stored : &r->numbers.otherwise;
    int stored_parts = axf_is_complex(form->dtype) ? 2 : 1;
    double *next = r->widened;
    for (int64_t i = 0; i < rows * r->columns; i++) {
        int64_t at = i / r->columns * strides[axis] + i % r->columns * strides[1 - axis];
        for (int part = 0; part < r->numbers.parts; part++) {
            double x = part < stored_parts
                           ? axf_load_rounded(type, stored, at * stored_parts + part)
                           : 0.0;
            if (r->bloch->finite_only && !axf_finite(x)) {
                return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, r->port->name,
                                   "element %" PRId64 " of %s is not finite",
                                   first * r->columns + i, r->port->name);
            }
            *next++ = x;
        }
    }
    return AXFOLD_OK;
}

static axfold_status read_pieces(const reader *r) {
    axf_step *step = r->bloch->step;
    const axf_engine *engine = step->engine;
    int64_t all_rows = r->numbers.count / r->columns;
    int64_t width = r->columns * r->numbers.parts;
    AXF_TRY(axf_is_given(r->array) ? axf_follow_host(step, r->array->device) : AXFOLD_OK);
    for (int64_t first = 0; first < all_rows; first += r->piece) {
        int64_t rows = axf_min(r->piece, all_rows - first);
        size_t bytes = (size_t)(rows * width) * sizeof(double);
        AXF_TRY(widen_piece(r, first, rows));
        if (r->numbers.on_backend) {
            AXF_TRY(engine->table->upload(engine->queue, r->numbers.target + first * width,
                                          r->widened, bytes, step->error));
        } else if (r->numbers.target) {
            memcpy(r->numbers.target + first * width, r->widened, bytes);
        }
    }
    return axf_verify_array(r->array, step->error);
}

axfold_status axf_read_bloch_input(const axf_bloch *bloch, const axfold_port *port,
                                   const axf_array *array, axf_bloch_numbers numbers) {
    if (numbers.count == 0) {
        return AXFOLD_OK;
    }
    bool is_matrix = array->form.rank == 2 && !axf_is_vector(array);
    reader r = {bloch, port, array, numbers, .columns = is_matrix ? array->form.shape[1] : 1};
    /* A number takes at most 16 bytes as it is stored, and as many widened. */
    int64_t room =
        axf_min(MOST_PIECE_BYTES, axf_tile_budget(bloch->step->context, axf_host_memory));
    r.piece = axf_clamp(room / (32 * r.columns), 1, numbers.count / r.columns);
    r.widened = malloc((size_t)(32 * r.piece * r.columns));
    if (!r.widened) {
        return AXF_OUT_OF_MEMORY(bloch->step->error);
    }
    r.stored = r.widened + 2 * r.piece * r.columns;
    axfold_status status = read_pieces(&r);
    free(r.widened);
    return status;
}

axfold_status axf_load_per_spin(axf_bloch *bloch, const axfold_port *port, const axf_array *array,
                                double otherwise, int parts, double *target) {
    return axf_read_bloch_input(bloch, port, array,
                                (axf_bloch_numbers){bloch->spins, parts, otherwise, target, true});
}
