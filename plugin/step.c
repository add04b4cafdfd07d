#include "plugin/step.h"

#include "plugin/fill.h"
#include "plugin/sparse_slice.h"

#include <inttypes.h>

axf_label axf_input_label(const axf_step *step, const axfold_port *port) {
    axf_label label;
    axf_label_of(axfold_member(step->call.arguments, port->name), port->name, label.text,
                 sizeof label.text);
    return label;
}

axfold_status axf_open_input(axf_step *step, const axfold_port *port, axf_array *array) {
    return axf_open_array(axfold_member(step->call.arguments, port->name), port->name,
                          axf_input_needs(step), array, step->error);
}

axfold_status axf_with_array(axf_step *step, const axfold_port *port,
                             axfold_status (*work)(axf_step *step, const axf_array *array)) {
    axf_array array;
    AXF_TRY(axf_open_input(step, port, &array));
    axfold_status status = work(step, &array);
    axf_close_array(&array);
    return status;
}

axfold_status axf_with_sparse(axf_step *step, const axfold_port *port,
                              axfold_status (*work)(axf_step *step, const axf_sparse *sparse)) {
    const axfold_value *value = axfold_member(step->call.arguments, port->name);
    axf_sparse sparse;
    AXF_TRY(axf_open_sparse_input(step, value, port->name, &sparse));
    axfold_status status = work(step, &sparse);
    axf_close_sparse(&sparse);
    /* The work checks a window's entries, but counts them from the window's start. */
    bool has_read = !step->planning && step->engine && !step->lacks_room;
    if (status == AXFOLD_BAD_INPUT && sparse.window && has_read) {
        AXF_TRY(axf_check_window(step, value, port->name));
    }
    return status;
}

static axfold_status find_name(const axf_step *step, const char *argument, const char *name,
                               const axf_array *array, int *axis) {
    char form[256];
    char names[1024] = "";
    size_t used = 0;
    int found = 0;
    for (int i = 0; i < array->form.rank; i++) {
        const char *own = array->dims[i];
        if (own && strcmp(own, name) == 0) {
            *axis = i;
            found++;
        }
        if (own && used < sizeof names) {
            used += (size_t)snprintf(names + used, sizeof names - used, "%s'%s'",
                                     used ? ", " : ", or ", own);
        }
    }
    return found == 1 ? AXFOLD_OK
                      : AXFOLD_FAIL(
                            step->error, AXFOLD_INVALID, argument,
                            "the input, %s, has %s dimension named '%s'; axes are numbers from 0%s",
                            axf_form_text(&array->form, form, sizeof form),
                            found ? "more than one" : "no", name, found ? "" : names);
}

static axfold_status find_axis(const axf_step *step, const char *argument, const axfold_value *item,
                               const axf_array *array, int *axis) {
    int rank = array->form.rank;
    char form[256];
    if (item->kind == AXFOLD_TEXT) {
        return find_name(step, argument, item->text, array, axis);
    }
    if (item->integer < -rank || item->integer >= rank) {
        char range[48] = "no axes";
        if (rank > 0) {
            snprintf(range, sizeof range, rank > 1 ? "axes 0 to %d" : "only axis %d", rank - 1);
        }
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, argument,
                           "axis %" PRId64 " is out of range: the input, %s, has %s", item->integer,
                           axf_form_text(&array->form, form, sizeof form), range);
    }
    *axis = (int)(item->integer < 0 ? item->integer + rank : item->integer);
    return AXFOLD_OK;
}

axfold_status axf_read_axes(axf_step *step, const axfold_port *port, const axf_array *array,
                            bool *flags) {
    const axfold_value *axes = axfold_member(step->call.arguments, port->name);
    for (int i = 0; i < array->form.rank; i++) {
        flags[i] = !axes;
    }
    for (uint64_t i = 0; axes && i < axf_item_count(axes); i++) {
        int axis = 0;
        AXF_TRY(find_axis(step, port->name, axf_item(axes, i), array, &axis));
        if (flags[axis]) {
            return AXFOLD_FAIL(step->error, AXFOLD_INVALID, port->name, "axis %d is repeated",
                               axis);
        }
        flags[axis] = true;
    }
    return AXFOLD_OK;
}

axfold_status axf_follow_host(const axf_step *step, axfold_device device) {
    axf_engine *owner = NULL;
    if (axf_on_host(device) || step->planning) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_start_engine(step->context, axf_backend_of(device), device, &owner, step->error));
    return owner->table->follow ? owner->table->follow(owner->queue, step->call.stream, step->error)
                                : AXFOLD_OK;
}

axfold_status axf_run_where_data_is(axf_step *step, const axf_array *input) {
    axf_backend_id id = step->wanted;
    if (id == AXF_AUTO) {
        id = axf_backend_of(input->device);
        step->reason = id != AXF_CPU    ? "the data is on its device"
                       : input->dataset ? "one pass over a file is fastest on the CPU"
                                        : "the data is in host memory";
    }
    AXF_TRY(axf_start_engine(step->context, id, input->device, &step->engine, step->error));
    return axf_follow_host(step, input->device);
}

axfold_status axf_run_where_members_are(axf_step *step, const axf_sparse *sparse) {
    const axf_array *lead = &sparse->members[AXF_DATA];
    for (int i = 0; i < AXF_MEMBERS; i++) {
        const axf_array *member = &sparse->members[i];
        lead = axf_on_host(lead->device) && !axf_on_host(member->device) ? member : lead;
        if (!axf_on_host(member->device) && !axf_same_device(member->device, lead->device)) {
            return AXFOLD_FAIL(step->error, AXFOLD_UNSUPPORTED, sparse->argument,
                               "the arrays of %s are on different devices", sparse->label);
        }
    }
    return axf_run_where_data_is(step, lead);
}

static axfold_status take_destination(axf_step *step, axf_array *result) {
    const axfold_value *destination = step->call.destination;
    const char *name = "destination";
    AXF_TRY(axf_check_value(destination, name, step->error));
    if (destination->kind != AXFOLD_ARRAY) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, name, "%s must be an array, not %s", name,
                           axf_kind_name(destination));
    }
    axf_array given;
    AXF_TRY(
        axf_open_array(destination, name, step->planning ? 0 : AXF_WITH_DATA, &given, step->error));
    const io_array *form = &result->form;
    bool fits = axfold_same_dtype(given.form.dtype, form->dtype) && given.form.rank == form->rank;
    for (int i = 0; fits && i < form->rank; i++) {
        fits = given.form.shape[i] == form->shape[i];
        if (form->shape[i] > 1 && given.strides[i] == 0 && axf_array_bytes(form) > 0) {
            return AXFOLD_FAIL(step->error, AXFOLD_INVALID, name,
                               "%s overlaps itself: axis %d has a stride of 0", name, i);
        }
    }
    if (!fits) {
        char has[256];
        char needs[256];
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, name, "%s is %s, but the result is %s",
                           name, axf_form_text(&given.form, has, sizeof has),
                           axf_form_text(form, needs, sizeof needs));
    }
    /* One engine serves one device at a time. */
    if (axf_backend_of(given.device) != AXF_CPU) {
        const axf_engine *owner = &step->context->engines[axf_backend_of(given.device)];
        if (owner == step->engine && !axf_same_device(owner->info.device, given.device)) {
            return AXFOLD_FAIL(step->error, AXFOLD_UNSUPPORTED, name,
                               "%s is on device %d, and the step runs on device %d", name,
                               given.device.device_id, owner->info.device.device_id);
        }
    }
    memcpy(result->strides, given.strides, sizeof result->strides);
    result->form.fill = (io_fill){0};
    result->device = given.device;
    result->data = step->planning ? NULL : given.data;
    return axf_follow_host(step, given.device);
}

axfold_status axf_place_result(axf_step *step, axf_array *result) {
    if (step->call.destination) {
        return take_destination(step, result);
    }
    axfold_context *context = step->context;
    size_t bytes = (size_t)axf_array_bytes(&result->form);
    axf_place place = axf_choose_place(context, step->engine->info.device, bytes);
    axfold_status status = axf_create_array(context, step->engine, place, step->planning,
                                            &step->values, result, step->error);
    if (status == AXFOLD_NO_MEMORY && place == AXF_ON_DEVICE) {
        place = axf_choose_place(context, axf_host_memory, bytes);
        status = axf_create_array(context, step->engine, place, false, &step->values, result,
                                  step->error);
    }
    return status;
}

enum { STAGING_BYTES = 16 << 20 };

static void describe_step(axf_step *step, int64_t working_bytes, int64_t result_bytes,
                          axfold_device place) {
    axf_values *values = &step->values;
    axf_put(values, &step->meta, "backend", axfold_text(step->engine->name));
    axf_put(values, &step->meta, "backend_reason", axfold_text(step->reason));
    if (step->planning) {
        int64_t held[2];
        for (int i = 0; i < 2; i++) {
            held[i] = step->slice_bytes[i] + step->copied_bytes[i];
        }
        held[!axf_on_host(place)] += result_bytes;
        working_bytes = axf_max(working_bytes, step->copying_bytes);
        int64_t device_work = axf_on_host(step->engine->info.device) ? 0 : working_bytes;
        /* Tiles pass through the host, but of work on whole arrays only the copying does. */
        bool resident = device_work > 0 && step->enough > 0.0;
        int64_t host_work = resident ? axf_min(working_bytes, STAGING_BYTES) : working_bytes;
        axf_put(values, &step->meta, "host_bytes", axfold_integer(host_work + held[0]));
        axf_put(values, &step->meta, "device_bytes", axfold_integer(device_work + held[1]));
    }
}

void axf_return_array(axf_step *step, const axf_array *result, int64_t working_bytes) {
    bool own = !result->spilled && !step->call.destination;
    describe_step(step, working_bytes, own ? axf_array_bytes(&result->form) : 0, result->device);
    step->result = axf_array_value(&step->values, result, step->meta);
}

void axf_return_arrays(axf_step *step, const axf_array *results, const int *bounded_axis,
                       int64_t working_bytes) {
    axf_values *values = &step->values;
    const axfold_port *const *ports = step->operation->results;
    int64_t bytes = 0;
    step->result = axfold_value_of_kind(AXFOLD_RECORD);
    for (int i = 0; ports[i]; i++) {
        if (results[i].form.dtype.bits == 0) {
            continue;
        }
        axfold_value meta = axfold_value_of_kind(AXFOLD_RECORD);
        axf_put(values, &meta, "backend", axfold_text(step->engine->name));
        if (step->planning && bounded_axis[i] >= 0) {
            axf_put(values, &meta, "bounded_axes",
                    axf_integer_list(values, 1, &(int64_t){bounded_axis[i]}));
        }
        axf_put(values, &step->result, ports[i]->name, axf_array_value(values, &results[i], meta));
        bytes += results[i].spilled ? 0 : axf_array_bytes(&results[i].form);
    }
    describe_step(step, working_bytes, bytes, results[0].device);
    step->result.meta = axf_keep(values, &step->meta, sizeof step->meta);
}

void axf_return_sparse(axf_step *step, const axf_sparse *result, int64_t working_bytes) {
    describe_step(step, working_bytes, (int64_t)axf_sparse_bytes(result),
                  result->members[AXF_DATA].device);
    step->result = axf_sparse_value(&step->values, result, step->meta);
}

static bool device_has_failed(const axf_step *step, axfold_status status) {
    return step->engine && step->engine != &step->context->engines[AXF_CPU] &&
           (step->lacks_room || status == AXFOLD_INTERNAL || status == AXFOLD_NO_MEMORY);
}

static axfold_status perform(axf_step *step) {
    if (step->call.flags) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, NULL, "the call has unknown flags");
    }
    if (step->call.destination && step->operation->results[1]) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, "destination",
                           "%s has several results, so it takes no destination",
                           step->operation->name);
    }
    AXF_TRY(axf_check_arguments(step->operation, step->call.arguments, step->error));
    AXF_TRY(
        axf_parse_backend(step->call.backend, step->context->backend, &step->wanted, step->error));
    const axf_work *work = step->operation->owner;
    AXF_TRY(step->planning ? AXFOLD_OK : axf_refuse_missing_arguments(step, work->masks));
    step->reason = "it was asked for";
    step->meta = axfold_value_of_kind(AXFOLD_RECORD);
    axfold_status status = work->perform(step);
    if (step->wanted != AXF_AUTO || !device_has_failed(step, status)) {
        return status;
    }
    axf_log(step->context, AXFOLD_LOG_WARNING, "%s failed on the GPU (%s); running it on the CPU",
            step->operation->name, step->error->message);
    axf_free_values(&step->values);
    axf_free_values(&step->temporaries);
    *step = (axf_step){.operation = step->operation,
                       .context = step->context,
                       .call = step->call,
                       .planning = step->planning,
                       .error = step->error,
                       .wanted = AXF_CPU,
                       .reason = "the GPU failed",
                       .meta = axfold_value_of_kind(AXFOLD_RECORD)};
    return work->perform(step);
}

static axfold_status take_step(const axfold_operation *operation, axfold_context *context,
                               const axfold_call *call, bool planning, axfold_value **result,
                               axfold_error *error) {
    AXF_TRY(axf_check_call(context, result, error));
    if (!operation || !call || call->struct_size == 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "a step needs its operation, and a call with its struct_size");
    }
    /* A step may recover from an error, and the host's stays as it is unless the call fails. */
    axfold_error own = {.struct_size = sizeof own};
    axf_step step = {
        .operation = operation, .context = context, .planning = planning, .error = &own};
    axfold_adopt(&step.call, sizeof step.call, call);
    axf_start_progress(context, 0);
    fenv_t saved;
    axf_enter(&saved);
    axfold_status status = perform(&step);
    axf_leave(&saved);
    axf_free_values(&step.temporaries);
    if (status != AXFOLD_OK) {
        axfold_set_error(error, status, own.argument, "%s", own.message);
    }
    return axf_hand_over(&step.values, status, step.result, result, error);
}

axfold_status axf_plan_step(const axfold_operation *operation, axfold_context *context,
                            const axfold_call *call, axfold_value **result, axfold_error *error) {
    return take_step(operation, context, call, true, result, error);
}

axfold_status axf_run_step(const axfold_operation *operation, axfold_context *context,
                           const axfold_call *call, axfold_value **result, axfold_error *error) {
    return take_step(operation, context, call, false, result, error);
}
