#include "plugin/ops/state_result.h"

#include "plugin/ops/reduction.h"
#include "plugin/partial.h"
#include "plugin/sparse_reduce.h"

#include <inttypes.h>

/* Axes count from the end, so that a stack of files and one of them alone agree. */
static void describe_kept_axes(const axf_sweep *sweep, axf_state_kind *kind) {
    const axf_array *input = sweep->input;
    char *axes = kind->kept_axes;
    char *slice = kind->kept_slice;
    bool cut = false;
    axes += sprintf(axes, "[");
    for (int i = 0, count = 0; i < input->form.rank; i++) {
        io_range range = input->cut[i];
        if (sweep->reduced[i]) {
            continue;
        }
        const char *comma = count++ ? "," : "";
        axes += sprintf(axes, "%s%d", comma, i - input->form.rank);
        slice += range.step
                     ? sprintf(slice, "%s%" PRId64 "::%" PRId64, comma, range.start, range.step)
                     : sprintf(slice, "%s:", comma);
        cut |= range.step != 0;
    }
    sprintf(axes, "]");
    kind->kept_slice[0] = cut ? kind->kept_slice[0] : (char)0;
}

static axfold_status place_arrays(axf_step *step, const axf_reduction *what, const axf_array *shape,
                                  axf_state_writer *writer, int64_t *bytes) {
    axf_state *state = writer->state;
    for (int i = 0; i < axf_state_arrays(&state->kind); i++) {
        axf_array *array = &state->arrays[i];
        *array = (axf_array){.form = shape->form, .device = axf_host_memory};
        array->form.dtype = axf_state_dtype(&state->kind, i);
        if (i == AXF_REST) {
            int64_t numbers =
                axf_product(shape->form.rank, shape->form.shape) * axf_result_parts(what);
            int64_t most = axf_min(numbers * axf_most_rests(what->accumulator), (int64_t)1 << 50);
            array->form = (io_array){array->form.dtype, IO_ROW_MAJOR, 2, {most, 3}};
            axf_dense_strides(&array->form, array->form.shape, array->strides);
            continue;
        }
        memcpy(array->dims, shape->dims, sizeof array->dims);
        int64_t size = axf_array_bytes(&array->form);
        axf_place place = axf_choose_place(step->context, axf_host_memory, (size_t)size);
        AXF_TRY(axf_create_array(step->context, step->engine, place, step->planning, &step->values,
                                 array, step->error));
        writer->views[i] = axf_with_all_axes(&what->sweep, array);
        *bytes += i == AXF_HIGH || array->spilled ? 0 : size;
    }
    return AXFOLD_OK;
}

static axfold_status fill(axf_step *step, const axf_reduction *what, const axf_sparse *sparse,
                          axf_state_writer *writer, int64_t *working_bytes) {
    if (sparse) {
        return axf_total_sparse(step, sparse, what, writer, working_bytes);
    }
    axf_tiles tiles;
    axf_plan_partial(step->context, step->engine, what, &tiles);
    *working_bytes = tiles.workers * tiles.worker_bytes;
    return step->planning ? AXFOLD_OK
                          : axf_reduce_partially(step->context, step->engine, what, &tiles, writer,
                                                 step->error);
}

axfold_status axf_return_state(axf_step *step, const axf_reduction *what, const axf_sparse *sparse,
                               const axf_array *shape) {
    if (step->call.destination) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, "destination",
                           "a partial state has several arrays, so it takes no destination");
    }
    axf_state state = {.kind = {.operation = step->operation->name,
                                .dtype = what->dtype,
                                .skip_nan = what->skip_nan,
                                .conj_b = what->conj_b,
                                .real = what->real},
                       .terms = axf_reduction_terms(what),
                       .rank = shape->form.rank,
                       .bounded = step->planning};
    if (what->merged) {
        state.kind = *what->merged;
    } else {
        describe_kept_axes(&what->sweep, &state.kind);
    }
    axf_state_writer writer = {
        .context = step->context, .state = &state, .lock = PTHREAD_MUTEX_INITIALIZER};
    int64_t other_bytes = 0;
    int64_t working_bytes = 0;
    AXF_TRY(place_arrays(step, what, shape, &writer, &other_bytes));
    axfold_status status = fill(step, what, sparse, &writer, &working_bytes);
    if (!step->planning) {
        axf_finish_rests(&writer, &step->values);
        axf_count_in_meta(step, what, &(axf_reduced){writer.skipped, writer.recomputed, 0});
    }
    AXF_TRY(status);
    axf_return_array(step, &state.arrays[AXF_HIGH], working_bytes + other_bytes);
    step->result = axf_state_value(&step->values, &state, step->meta);
    return AXFOLD_OK;
}
