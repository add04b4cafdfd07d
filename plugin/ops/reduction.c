#include "plugin/ops/reduction.h"

#include "io/missing.h"
#include "plugin/ops/state_result.h"
#include "plugin/ops/sum_types.h"
#include "plugin/sparse_reduce.h"

#include <stdlib.h>

const axfold_port axf_axes_port = {
    AXF_PORT_OF("axes", AXFOLD_PORT_AXES),
    .help = "The logical axes to reduce: numbers from 0, or names of dimensions. Negative ones "
            "count from the end. Default: all."};
const axfold_port axf_keepdims_port = {AXF_PORT_OF("keepdims", AXFOLD_PORT_BOOL),
                                       .default_text = "false",
                                       .help = "Keep the reduced axes, with an extent of 1."};
const axfold_port axf_skip_nan_port = {
    AXF_PORT_OF("skip_nan", AXFOLD_PORT_BOOL), .default_text = "false",
    .help = "Leave out the elements that are NaN (complex: in either part), and count them."};
const axfold_port axf_partial_port = {
    AXF_PORT_OF("partial", AXFOLD_PORT_BOOL), .default_text = "false",
    .help = "Give the exact state, not yet rounded, for merge to combine with those of the other "
            "pieces of the data."};

void axf_shape_reduced(const axf_step *step, const axf_sweep *sweep, axf_array *result) {
    const axf_array *input = sweep->input;
    bool keep = axf_flag(step->call.arguments, &axf_keepdims_port);
    io_array *form = &result->form;
    form->order = input->form.order;
    for (int i = 0; i < input->form.rank; i++) {
        if (keep || !sweep->reduced[i]) {
            result->dims[form->rank] = input->dims[i];
            form->shape[form->rank++] = sweep->reduced[i] ? 1 : input->form.shape[i];
        }
    }
}

axf_array axf_with_all_axes(const axf_sweep *sweep, const axf_array *result) {
    axf_array view = *result;
    view.form.rank = sweep->input->form.rank;
    bool kept = result->form.rank == view.form.rank;
    for (int i = 0, from = 0; i < view.form.rank && !kept; i++) {
        view.form.shape[i] = sweep->reduced[i] ? 1 : result->form.shape[from];
        view.strides[i] = sweep->reduced[i] ? 0 : result->strides[from++];
    }
    return view;
}

static axfold_status reduce_dense(axf_step *step, const axf_reduction *what,
                                  const axf_array *output, axf_reduced *outcome,
                                  int64_t *working_bytes) {
    axf_tiles tiles;
    axf_plan_reduction(step->context, step->engine, what, output, &tiles);
    *working_bytes = tiles.workers * tiles.worker_bytes;
    return step->planning ? AXFOLD_OK
                          : axf_reduce(step->context, step->engine, what, output, &tiles, outcome,
                                       step->error);
}

void axf_count_in_meta(axf_step *step, const axf_reduction *what, const axf_reduced *outcome) {
    if (what->skip_nan || what->sweep.mask) {
        axf_put(&step->values, &step->meta, "skipped", axfold_integer(outcome->skipped));
    }
    axf_put(&step->values, &step->meta, "recomputed", axfold_integer(outcome->recomputed));
}

static axfold_status take_sums(axf_step *step, const axf_reduction *what, const axf_sparse *sparse,
                               axf_array *result) {
    axf_mask *mask = what->sweep.mask;
    AXF_TRY(axf_place_result(step, result));
    axf_array output = axf_with_all_axes(&what->sweep, result);
    AXF_TRY(mask ? axf_open_holes(step, &output.form, &mask->holes) : AXFOLD_OK);

    axf_reduced outcome = {.overflow = AXF_NO_OVERFLOW};
    int64_t working_bytes = 0;
    AXF_TRY(sparse ? axf_reduce_sparse(step, sparse, what, &output, &outcome, &working_bytes)
                   : reduce_dense(step, what, &output, &outcome, &working_bytes));
    if (!step->planning) {
        if (outcome.overflow != AXF_NO_OVERFLOW) {
            return axf_report_overflow(step, step->operation->inputs[0], &result->form,
                                       outcome.overflow);
        }
        bool is_signed = what->dtype.code == AXFOLD_TYPE_INT;
        uint64_t fill = (is_signed ? io_top_bit : io_all_bits)(what->dtype);
        AXF_TRY(mask ? axf_fill_holes(step, &mask->holes, fill, result) : AXFOLD_OK);
        axf_count_in_meta(step, what, &outcome);
    }
    axf_return_array(step, result, working_bytes);
    return AXFOLD_OK;
}

axfold_status axf_return_sums(axf_step *step, const axf_reduction *what, const axf_sparse *sparse,
                              axf_array *result) {
    result->form.dtype = what->dtype;
    if (axf_flag(step->call.arguments, &axf_partial_port)) {
        return axf_return_state(step, what, sparse, result);
    }
    axfold_status status = take_sums(step, what, sparse, result);
    if (what->sweep.mask) {
        free(what->sweep.mask->holes.bits);
    }
    return status;
}
