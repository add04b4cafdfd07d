/* sum and mean: one reduction, with or without a division before its one rounding. */
#include "plugin/ops/sum_types.h"
#include "plugin/reduce.h"
#include "plugin/registry.h"
#include "plugin/step.h"

static const axfold_port x = {AXF_REQUIRED_INPUT_OF("x"),
                              .help = "The array, of any element type and rank."};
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

static axfold_status reduce_array(axf_step *step, const axf_array *input, bool mean) {
    const axfold_value *arguments = step->call.arguments;
    axf_reduction what = {.input = input, .mean = mean, .skip_nan = axf_flag(arguments, &skip_nan)};
    axf_array result = {0};
    AXF_TRY(axf_read_axes(step, &axes, input, what.reduced));
    AXF_TRY(axf_choose_sum_dtype(step, input->form.dtype, mean, &result.form.dtype));
    shape_result(&what, axf_flag(arguments, &keepdims), &result);
    AXF_TRY(axf_run_where_data_is(step, input));
    AXF_TRY(axf_place_result(step, &result));

    axf_array output = with_all_axes(&what, &result);
    what.output = &output;
    axf_tiles tiles;
    axf_plan_reduction(step->context, step->engine, &what, &tiles);
    if (!step->planning) {
        axf_reduced outcome;
        AXF_TRY(axf_reduce(step->context, step->engine, &what, &tiles, &outcome, step->error));
        if (outcome.overflow != AXF_NO_OVERFLOW) {
            return axf_report_overflow(step, &x, &result.form, outcome.overflow);
        }
        if (what.skip_nan) {
            axf_put(&step->values, &step->meta, "skipped", axfold_integer(outcome.skipped));
        }
        axf_put(&step->values, &step->meta, "recomputed", axfold_integer(outcome.recomputed));
    }
    axf_return_array(step, &result, tiles.workers * tiles.worker_bytes);
    return AXFOLD_OK;
}

static axfold_status perform(axf_step *step) {
    axf_array input;
    AXF_TRY(axf_open_input(step, &x, &input));
    axfold_status status = reduce_array(step, &input, step->operation == &axf_mean_operation);
    axf_close_array(&input);
    return status;
}

const axfold_operation axf_sum_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "sum",
    .summary = "The correctly rounded sum over axes",
    .help = "Each result is the exact sum of its terms, rounded once to nearest, ties to even; a "
            "complex one part by part. Only that final value can overflow. A sum of no terms, or "
            "one that cancels exactly, is +0. A NaN term, or both infinities, gives NaN. An "
            "integer sum is exact, and one that does not fit its type is an error.",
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
            "both infinities.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters = (const axfold_port *const[]){&axes, &axf_mean_dtype, &keepdims, &skip_nan, NULL},
    .results = (const axfold_port *const[]){&means, NULL},
};
