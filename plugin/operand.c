/* Opening a dense operand, and applying its options. */
#include "io/missing.h"
#include "plugin/arguments.h"
#include "plugin/array.h"
#include "plugin/fill.h"
#include "plugin/slice.h"

#include <stdlib.h>

axfold_status axf_check_input_options(const axfold_value *value, const char *name, bool indices,
                                      axfold_error *error) {
    static const axfold_port order = AXF_PORT("order", AXFOLD_PORT_TEXT);
    static const axfold_port shape = AXF_PORT("shape", AXFOLD_PORT_INTEGERS);
    static const axfold_port raw = AXF_PORT("raw", AXFOLD_PORT_BOOL);
    static const axfold_port base = AXF_PORT("base", AXFOLD_PORT_INTEGER);
    static const axfold_port slice = AXF_PORT("slice", AXFOLD_PORT_TEXT);
    static const axfold_port glob = AXF_PORT("glob", AXFOLD_PORT_BOOL);
    const axfold_port *const known[] = {&order, &shape, &slice, &glob, &raw, indices ? &base : NULL,
                                        NULL};
    return axf_check_options(value->options, known, name, error);
}

static axfold_status read_options(const axfold_value *value, const char *name, bool indices,
                                  io_input *input, axfold_error *error) {
    AXF_TRY(axf_check_input_options(value, name, indices, error));
    char argument[64];
    *input = (io_input){.file = value->text, .dataset = value->dataset};
    input->raw = axfold_member_integer(value->options, "raw") != 0;
    input->glob = axfold_member_integer(value->options, "glob") != 0;
    if (input->glob && value->kind != AXFOLD_FILE) {
        snprintf(argument, sizeof argument, "%s.glob", name);
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s makes a pattern of a file's name, and %s is not in a file", argument,
                           name);
    }
    const char *order_text = axfold_member_text(value->options, "order");
    input->order = order_text ? io_parse_order(order_text) : IO_ORDER_UNSET;
    if (order_text && input->order == IO_ORDER_UNSET) {
        snprintf(argument, sizeof argument, "%s.order", name);
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s is '%s'; it must be row_major or column_major", argument,
                           order_text);
    }
    if ((uint64_t)axfold_member_integer(value->options, "base") > 1) {
        snprintf(argument, sizeof argument, "%s.base", name);
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s must be 0 or 1", argument);
    }
    const axfold_value *extents = axfold_member(value->options, "shape");
    input->has_shape = extents != NULL;
    snprintf(argument, sizeof argument, "%s.shape", name);
    return axf_read_extents(extents, argument, &input->rank, input->shape, error);
}

/* The order that strides suggest: which end of the axes that matter is the fast one. */
static io_order order_of_strides(const axf_array *array) {
    int64_t first = 0;
    int64_t last = 0;
    for (int i = 0; i < array->form.rank; i++) {
        if (array->form.shape[i] > 1 && array->strides[i] != 0) {
            last = llabs(array->strides[i]);
            first = first ? first : last;
        }
    }
    return first < last ? IO_COLUMN_MAJOR : IO_ROW_MAJOR;
}

static axfold_status take_device(axfold_device device, const char *name, axf_array *array,
                                 axfold_error *error) {
    switch (device.device_type) {
    case 0: /* the default */
    case AXFOLD_DEVICE_CPU:
    case AXFOLD_DEVICE_CUDA_HOST:
        array->device = axf_host_memory;
        return AXFOLD_OK;
    case AXFOLD_DEVICE_CUDA:
    case AXFOLD_DEVICE_CUDA_MANAGED:
        array->device = (axfold_device){AXFOLD_DEVICE_CUDA, device.device_id};
        return AXFOLD_OK;
    case AXFOLD_DEVICE_OPENMP:
        array->device = device;
        return AXFOLD_OK;
    default:
        return AXFOLD_FAIL(error, AXFOLD_UNSUPPORTED, name,
                           "%s is on a device of type %d, which no backend can reach", name,
                           device.device_type);
    }
}

static axfold_status take_tensor(const axfold_value *value, const char *name, axf_array *array,
                                 axfold_error *error) {
    const axfold_tensor *tensor = &value->array;
    io_array *form = &array->form;
    if (!axfold_dtype_name(tensor->dtype)) {
        return AXFOLD_FAIL(error, AXFOLD_UNSUPPORTED, name,
                           "%s has an unknown element type (code %d, %d bits, %d lanes)", name,
                           tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
    }
    if (tensor->ndim < 0 || tensor->ndim > AXFOLD_MAX_RANK || (tensor->ndim && !tensor->shape)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name,
                           "%s needs a rank from 0 to %d, and a shape; its rank is %d", name,
                           AXFOLD_MAX_RANK, tensor->ndim);
    }
    *form = (io_array){.dtype = tensor->dtype, .order = IO_ROW_MAJOR, .rank = tensor->ndim};
    for (int i = 0; i < form->rank; i++) {
        form->shape[i] = tensor->shape[i];
    }
    AXF_TRY(axf_check_shape(form, name, error));
    AXF_TRY(take_device(tensor->device, name, array, error));
    axf_dense_strides(form, form->shape, array->strides);
    for (int i = 0; tensor->strides && i < form->rank; i++) {
        array->strides[i] = form->shape[i] > 1 ? tensor->strides[i] : array->strides[i];
    }
    const char *order = axfold_member_text(value->meta, "order");
    form->order = order ? io_parse_order(order) : IO_ORDER_UNSET;
    form->order = form->order != IO_ORDER_UNSET ? form->order : order_of_strides(array);

    const axfold_value *dims = axfold_member(value->meta, "dims");
    bool named = dims && dims->kind == AXFOLD_LIST && dims->count == (uint64_t)form->rank;
    for (int i = 0; named && i < form->rank; i++) {
        const axfold_value *dim = dims->items[i];
        array->dims[i] = dim->kind == AXFOLD_TEXT && dim->text[0] ? dim->text : NULL;
    }

    array->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    if ((uintptr_t)array->data % (unsigned)axf_size(axf_kernel_type(form->dtype)) != 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s is not aligned to its element type",
                           name);
    }
    array->spilled = axf_on_host(array->device) ? axf_scratch_at(array->data) : NULL;
    return AXFOLD_OK;
}

/* Strides already say where each element is, so `order` alone only sets the order of results. */
static axfold_status reinterpret(const io_input *input, const char *name, axf_array *array,
                                 axfold_error *error) {
    io_array before = array->form;
    io_array *form = &array->form;
    form->order = input->order != IO_ORDER_UNSET ? input->order : form->order;
    if (!input->has_shape) {
        return AXFOLD_OK;
    }
    char argument[64];
    snprintf(argument, sizeof argument, "%s.shape", name);
    form->rank = input->rank;
    memcpy(form->shape, input->shape, sizeof form->shape);
    AXF_TRY(axf_check_shape(form, argument, error));
    if (axf_array_bytes(form) != axf_array_bytes(&before)) {
        char from[256];
        char to[256];
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, argument,
                           "%s is %s, so it has the wrong number of elements to be %s", name,
                           axf_form_text(&before, from, sizeof from),
                           axf_form_text(form, to, sizeof to));
    }
    int64_t dense[AXFOLD_MAX_RANK];
    axf_dense_strides(&before, before.shape, dense);
    for (int i = 0; i < before.rank && axf_array_bytes(form) > 0; i++) {
        if (before.shape[i] > 1 && array->strides[i] != dense[i]) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                               "%s has gaps or permuted axes, so it cannot take another shape",
                               name);
        }
    }
    axf_dense_strides(form, form->shape, array->strides);
    memset(array->dims, 0, sizeof array->dims);
    return AXFOLD_OK;
}

static axfold_status open_dataset(const io_input *input, const char *name, axf_array *array,
                                  axfold_error *error) {
    if (!input->file || !input->dataset) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s needs a file and a dataset", name);
    }
    AXF_TRY(axf_blame(io_open(input, &array->dataset, error), name, error));
    array->form = io_describe(array->dataset)->array;
    memcpy((void *)array->dims, (const void *)io_describe(array->dataset)->dims,
           sizeof array->dims);
    AXF_TRY(axf_check_shape(&array->form, name, error));
    axf_dense_strides(&array->form, array->form.shape, array->strides);
    return AXFOLD_OK;
}

/* Applies every option but the slice. */
static axfold_status open_whole(const axfold_value *value, const char *name, unsigned needs,
                                axf_array *array, axfold_error *error) {
    *array = (axf_array){.device = axf_host_memory};
    AXF_TRY(axf_check_value(value, name, error));
    if (axfold_member(value, "indptr") ||
        (axfold_member(value, "row") && axfold_member(value, "col"))) {
        return AXFOLD_FAIL(error, AXFOLD_UNSUPPORTED, name,
                           "%s is a sparse matrix, where a dense array is needed; sparse_to_dense "
                           "converts it",
                           name);
    }
    if (value->kind != AXFOLD_ARRAY && value->kind != AXFOLD_FILE) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s must be an array or a dataset, not %s",
                           name, axf_kind_name(value));
    }
    io_input input;
    AXF_TRY(read_options(value, name, needs & AXF_AS_INDICES, &input, error));
    input.raw = input.raw || needs & AXF_RAW;
    array->base = (int)axfold_member_integer(value->options, "base");
    if (value->kind == AXFOLD_FILE) {
        return open_dataset(&input, name, array, error);
    }
    AXF_TRY(take_tensor(value, name, array, error));
    AXF_TRY(input.raw ? AXFOLD_OK : axf_read_fill(value->meta, name, &array->form, error));
    if (needs & AXF_WITH_DATA && !array->data && axf_array_bytes(&array->form) > 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s is a description, without data", name);
    }
    return reinterpret(&input, name, array, error);
}

static axfold_status narrow(axf_array *array, const axf_slice *slice, axfold_error *error) {
    AXF_TRY(array->dataset ? io_slice(&array->dataset, slice->of, slice->dropped, error)
                           : AXFOLD_OK);
    const axf_array whole = *array;
    io_array *form = &array->form;
    *form = (io_array){.dtype = form->dtype, .order = form->order, .fill = form->fill};
    memset(array->dims, 0, sizeof array->dims);
    memset(array->cut, 0, sizeof array->cut);
    int64_t first = 0;
    for (int i = 0; i < whole.form.rank; i++) {
        io_range range = slice->of[i];
        first += range.start * whole.strides[i];
        if (!slice->dropped[i]) {
            /* No axis is cut twice. */
            array->cut[form->rank] =
                whole.cut[i].step ? whole.cut[i] : axf_cut_of(range, whole.form.shape[i]);
            array->strides[form->rank] = whole.strides[i] * range.step;
            array->dims[form->rank] = whole.dims[i];
            form->shape[form->rank++] = range.count;
        }
    }
    if (array->dataset) {
        axf_dense_strides(form, form->shape, array->strides);
    } else if (array->data && axf_array_bytes(form) > 0) {
        array->data += first * axf_item_size(form->dtype);
    }
    return AXFOLD_OK;
}

/* text may be NULL. */
static axfold_status take_slice(const char *text, const char *name, axf_array *array,
                                axfold_error *error) {
    axf_slice slice;
    if (!text) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_read_slice(text, array->form.rank, array->form.shape, name, &slice, error));
    return narrow(array, &slice, error);
}

/* Makes a vector of Nx1 or 1xN, and leaves all else as it is. */
static axfold_status flatten(axf_array *array, axfold_error *error) {
    const int64_t *shape = array->form.shape;
    if (array->form.rank != 2 || (shape[0] != 1 && shape[1] != 1)) {
        return AXFOLD_OK;
    }
    axf_slice slice = {{{0, 1, shape[0]}, {0, 1, shape[1]}}, {shape[0] == 1, shape[0] != 1}};
    array->form.order = IO_ROW_MAJOR;
    return narrow(array, &slice, error);
}

static axfold_status open_array(const axfold_value *value, const char *name, unsigned needs,
                                axf_array *array, axfold_error *error) {
    AXF_TRY(open_whole(value, name, needs, array, error));
    return take_slice(axfold_member_text(value->options, "slice"), name, array, error);
}

static axfold_status open_vector(const axfold_value *value, const char *name, const char *label,
                                 unsigned needs, axf_array *array, axfold_error *error) {
    AXF_TRY(open_whole(value, name, needs, array, error));
    const char *slice = axfold_member_text(value->options, "slice");
    /* A single range is meant for the vector, even if that is stored as a row. */
    AXF_TRY(slice && strchr(slice, ':') && !strchr(slice, ',') ? flatten(array, error) : AXFOLD_OK);
    AXF_TRY(take_slice(slice, name, array, error));
    AXF_TRY(flatten(array, error));
    char text[256];
    return array->form.rank == 1
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, name, "%s must be a vector, but it is %s",
                             label, axf_form_text(&array->form, text, sizeof text));
}

axfold_status axf_guard_array(axf_array *array, const char *label, axfold_error *error) {
    if (!array->dataset) {
        return AXFOLD_OK;
    }
    array->form.fill = (io_fill){0};
    return io_guard(&array->dataset, label, error);
}

static axfold_status finish(axfold_status status, const axfold_value *value, const char *name,
                            unsigned needs, axf_array *array, axfold_error *error) {
    if (status == AXFOLD_OK && array->form.fill.declared && !(needs & AXF_WITH_MISSING)) {
        char label[1024];
        axf_label_of(value, name, label, sizeof label);
        status = axf_guard_array(array, label, error);
    }
    if (status != AXFOLD_OK) {
        axf_close_array(array);
    }
    return status;
}

axfold_status axf_open_array(const axfold_value *value, const char *name, unsigned needs,
                             axf_array *array, axfold_error *error) {
    return finish(open_array(value, name, needs, array, error), value, name, needs, array, error);
}

axfold_status axf_open_vector(const axfold_value *value, const char *name, const char *label,
                              unsigned needs, axf_array *array, axfold_error *error) {
    return finish(open_vector(value, name, label, needs, array, error), value, name, needs, array,
                  error);
}

void axf_close_array(axf_array *array) {
    if (array->dataset) {
        io_close(array->dataset);
        array->dataset = NULL;
        memset((void *)array->dims, 0, sizeof array->dims);
    }
}
