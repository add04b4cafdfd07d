/* sum and mean: one reduction, with or without a division before its one rounding. */
#include "plugin/ops/sum_types.h"
#include "plugin/reduce.h"
#include "plugin/registry.h"
#include "plugin/sparse_reduce.h"

static const axfold_port x = {AXF_REQUIRED_INPUT_OF("x"),
                              .help = "An array of any element type and rank, or a sparse matrix."};
static const axfold_port axes = {
    AXF_PORT_OF("axes", AXFOLD_PORT_AXES),
    .help = "The logical axes to reduce, from 0; negative ones count from the end. Default: all."};
static const axfold_port keepdims = {AXF_PORT_OF("keepdims", AXFOLD_PORT_BOOL),
                                     .default_text = "false",
                                     .help = "Keep the reduced axes, with an extent of 1."};
static const axfold_port skip_nan = {
    AXF_PORT_OF("skip_nan", AXFOLD_PORT_BOOL), .default_text = "false",
    .help = "Leave out the elements that are NaN (complex: in either part), and count them."};
static const axfold_port sums = {AXF_PORT_OF("sum", AXFOLD_PORT_OPERAND),
                                 .help = "The sums, in the input's storage order."};
static const axfold_port means = {AXF_PORT_OF("mean", AXFOLD_PORT_OPERAND),
                                  .help = "The means, in the input's storage order."};

static void shape_result(const axf_reduction *what, bool keep, axf_array *result) {
    const axf_array *input = what->input;
    io_array *form = &result->form;
    form->order = input->form.order;
    for (int i = 0; i < input->form.rank; i++) {
        if (keep || !what->reduced[i]) {
            result->dims[form->rank] = input->dims[i];
            form->shape[form->rank++] = what->reduced[i] ? 1 : input->form.shape[i];
        }
    }
}

/* The result with the input's axes, as the reduction wants it. */
static axf_array with_all_axes(const axf_reduction *what, const axf_array *result) {
    axf_array view = *result;
    view.form.rank = what->input->form.rank;
    bool kept = result->form.rank == view.form.rank;
    for (int i = 0, from = 0; i < view.form.rank && !kept; i++) {
        view.form.shape[i] = what->reduced[i] ? 1 : result->form.shape[from];
        view.strides[i] = what->reduced[i] ? 0 : result->strides[from++];
    }
    return view;
}

static axfold_status reduce_dense(axf_step *step, const axf_reduction *what, axf_reduced *outcome,
                                  int64_t *working_bytes) {
    axf_tiles tiles;
    axf_plan_reduction(step->context, step->engine, what, &tiles);
    *working_bytes = tiles.workers * tiles.worker_bytes;
    return step->planning
               ? AXFOLD_OK
               : axf_reduce(step->context, step->engine, what, &tiles, outcome, step->error);
}

static axfold_status run_where_members_are(axf_step *step, const axf_sparse *sparse) {
    const axf_array *lead = &sparse->members[AXF_DATA];
    for (int i = 0; i < AXF_MEMBERS; i++) {
        const axf_array *member = &sparse->members[i];
        lead = axf_on_host(lead->device) && !axf_on_host(member->device) ? member : lead;
        if (!axf_on_host(member->device) && !axf_same_device(member->device, lead->device)) {
            return AXFOLD_FAIL(step->error, AXFOLD_UNSUPPORTED, x.name,
                               "the arrays of %s are on different devices", sparse->label);
        }
    }
    return axf_run_where_data_is(step, lead);
}

/* With a sparse matrix, input has only its shape and type. */
static axfold_status reduce(axf_step *step, const axf_array *input, const axf_sparse *sparse) {
    const axfold_value *arguments = step->call.arguments;
    axf_reduction what = {.input = input,
                          .mean = step->operation == &axf_mean_operation,
                          .skip_nan = axf_flag(arguments, &skip_nan)};
    axf_array result = {0};
    AXF_TRY(axf_read_axes(step, &axes, input, what.reduced));
    if (sparse && !what.reduced[0] && !what.reduced[1]) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, axes.name,
                           "with no axes to reduce, the %s would be the whole sparse matrix made "
                           "dense; use sparse_to_dense for that",
                           step->operation->name);
    }
    AXF_TRY(axf_choose_sum_dtype(step, input->form.dtype, what.mean, &result.form.dtype));
    shape_result(&what, axf_flag(arguments, &keepdims), &result);
    AXF_TRY(sparse ? run_where_members_are(step, sparse) : axf_run_where_data_is(step, input));
    AXF_TRY(axf_place_result(step, &result));

    axf_array output = with_all_axes(&what, &result);
    what.output = &output;
    axf_reduced outcome = {.overflow = AXF_NO_OVERFLOW};
    int64_t working_bytes = 0;
    AXF_TRY(sparse ? axf_reduce_sparse(step, sparse, &what, &outcome, &working_bytes)
                   : reduce_dense(step, &what, &outcome, &working_bytes));
    if (!step->planning) {
        if (outcome.overflow != AXF_NO_OVERFLOW) {
            return axf_report_overflow(step, &x, &result.form, outcome.overflow);
        }
        if (what.skip_nan) {
            axf_put(&step->values, &step->meta, "skipped", axfold_integer(outcome.skipped));
        }
        axf_put(&step->values, &step->meta, "recomputed", axfold_integer(outcome.recomputed));
    }
    axf_return_array(step, &result, working_bytes);
    return AXFOLD_OK;
}

static axfold_status perform_on_sparse(axf_step *step, const axf_sparse *sparse) {
    axf_array whole = {.form = {.dtype = sparse->members[AXF_DATA].form.dtype,
                                .order = IO_ROW_MAJOR,
                                .rank = 2,
                                .shape = {sparse->shape[0], sparse->shape[1]}}};
    return reduce(step, &whole, sparse);
}

static axfold_status perform_on_array(axf_step *step, const axf_array *input) {
    return reduce(step, input, NULL);
}

static axfold_status perform(axf_step *step) {
    return axf_is_sparse(axfold_member(step->call.arguments, x.name))
               ? axf_with_sparse(step, &x, perform_on_sparse)
               : axf_with_array(step, &x, perform_on_array);
}

const axfold_operation axf_sum_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "sum",
    .summary = "The correctly rounded sum over axes",
    .help = "Each result is the exact sum of its terms, rounded once to nearest, ties to even; a "
            "complex one part by part. Only that final value can overflow. A sum of no terms, or "
            "one that cancels exactly, is +0. A NaN term, or both infinities, gives NaN. An "
            "integer sum is exact, and one that does not fit its type is an error. The terms of a "
            "sparse matrix are its stored entries, duplicates too; the result is dense.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters = (const axfold_port *const[]){&axes, &axf_sum_dtype, &keepdims, &skip_nan, NULL},
    .results = (const axfold_port *const[]){&sums, NULL},
};

const axfold_operation axf_mean_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "mean",
    .summary = "The correctly rounded mean over axes",
    .help = "Each result is the exact sum of its terms divided by their number, rounded once to "
            "nearest, ties to even; a complex one part by part. The sum itself is never rounded "
            "and cannot overflow. The mean of no terms is NaN, as is one with a NaN term or with "
            "both infinities. A sparse matrix's absent zeros count as terms, and each NaN entry "
            "that is skipped takes one off their number.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters = (const axfold_port *const[]){&axes, &axf_mean_dtype, &keepdims, &skip_nan, NULL},
    .results = (const axfold_port *const[]){&means, NULL},
};
