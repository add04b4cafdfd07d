/* hermitian_expand: one triangle, as the full sorted matrix. */
#include "plugin/ops/sparse_ports.h"
#include "plugin/padded.h"
#include "plugin/registry.h"

#include <inttypes.h>

static const axfold_port cols = {
    AXF_INPUT_OF("cols"),
    .help =
        "[n, 1+W]: a row's count, then that many columns from the diagonal upward, in any order. "
        "Or [n, 1+W, 2]: pairs of the row and a column, with the count in [r, 0, 1]. From 1 "
        "with the option base=1."};
static const axfold_port vals = {
    AXF_INPUT_OF("vals"),
    .help = "[n, 1+W]: the entry for each of those columns. Slot 0 and the padding are ignored."};
static const axfold_port x = {AXF_INPUT_OF("x"),
                              .help = "In place of both: a sparse upper or lower triangle."};

static axfold_status read_call(axf_step *step, axf_rewrite *rewrite, axf_sparse *result) {
    *rewrite =
        (axf_rewrite){axf_read_duplicates(step), false, axf_read_index_type(step), &step->values};
    return axf_read_sparse_form(step, result);
}

static axfold_status expand_sparse(axf_step *step, const axf_sparse *input) {
    axf_rewrite rewrite;
    axf_sparse result;
    AXF_TRY(read_call(step, &rewrite, &result));
    if (input->shape[0] != input->shape[1]) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, x.name,
                           "%s is %" PRId64 " by %" PRId64 "; a triangle must be square",
                           input->label, input->shape[0], input->shape[1]);
    }
    if (input->mirror == AXF_SYMMETRIC && axf_is_complex(input->members[AXF_DATA].form.dtype)) {
        return AXFOLD_FAIL(
            step->error, AXFOLD_BAD_INPUT, x.name,
            "%s declares itself complex symmetric, and not Hermitian; sparse_convert "
            "gives the full matrix",
            input->label);
    }
    AXF_TRY(axf_run_where_members_are(step, input));
    return axf_rewrite_sparse(step, input, true, &rewrite, &result);
}

static axfold_status expand_rows(axf_step *step, const axf_padded *padded) {
    axf_rewrite rewrite;
    axf_sparse result;
    AXF_TRY(read_call(step, &rewrite, &result));
    const io_array *form = &padded->vals.form;
    int64_t rows = form->shape[0];
    result.shape[0] = result.shape[1] = rows;
    AXF_TRY(axf_run_where_data_is(step, &padded->vals));
    double copies = axf_copy_bytes(step, &padded->cols) + axf_copy_bytes(step, &padded->vals);
    int64_t slots = rows * (form->shape[1] - 1);
    double most = copies + axf_most_rewrite_bytes(result.shape, AXF_CSR, form->dtype, slots, true);
    axf_note_enough(step, most);
    AXF_TRY(
        axf_check_rewrite(step, &rewrite, form->dtype, 0, padded->bounded ? 0.0 : copies, &result));
    if (step->planning) {
        AXF_TRY(axf_describe_rewrite(step, &rewrite, form->dtype, 2 * slots, &result));
    } else {
        axf_listing listing;
        AXF_TRY(axf_list_padded(step, padded, &listing));
        AXF_TRY(axf_write_canonical(step, &listing, &rewrite, &result));
    }
    axf_return_sparse(step, &result, (int64_t)(most - axf_sparse_bytes(&result)));
    return AXFOLD_OK;
}

static axfold_status perform(axf_step *step) {
    const axfold_value *arguments = step->call.arguments;
    bool sparse = axfold_member(arguments, x.name) != NULL;
    if (!axfold_member(arguments, cols.name) != sparse ||
        !axfold_member(arguments, vals.name) != sparse) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, sparse ? x.name : NULL,
                           "hermitian_expand takes either x, or both cols and vals");
    }
    if (sparse) {
        return axf_with_sparse(step, &x, expand_sparse);
    }
    axf_padded padded = {0};
    axfold_status status = axf_open_padded(step, &padded);
    status = status == AXFOLD_OK ? expand_rows(step, &padded) : status;
    axf_close_padded(&padded);
    return status;
}

const axfold_operation axf_hermitian_expand_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "hermitian_expand",
    .summary = "The full CSR matrix, from one triangle of a Hermitian one",
    .help = "Each entry (r, c, v) off the diagonal also gives (c, r, conj v). A row may lack its "
            "diagonal, or be empty. A count above the width, a column that is out of range or on "
            "the wrong side of the diagonal, and a diagonal entry that is not real are errors. "
            "Input and result must fit the backend's memory.",
    .inputs = (const axfold_port *const[]){&cols, &vals, &x, NULL},
    .parameters = (const axfold_port *const[]){&axf_duplicates_port, &axf_base_port,
                                               &axf_index_type_port, NULL},
    .results = (const axfold_port *const[]){&axf_matrix_port, NULL},
};
