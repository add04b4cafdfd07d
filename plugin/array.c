#include "plugin/array.h"

#include "plugin/arguments.h"

#include <inttypes.h>
#include <stdlib.h>

axf_type axf_kernel_type(axfold_dtype dtype) {
    int bits = axf_is_complex(dtype) ? dtype.bits / 2 : dtype.bits;
    int doublings = __builtin_ctz((unsigned)bits / 8);
    switch (dtype.code) {
    case AXFOLD_TYPE_BOOL:
        return AXF_BOOL;
    case AXFOLD_TYPE_INT:
        return (axf_type)(AXF_I8 + doublings);
    case AXFOLD_TYPE_UINT:
        return (axf_type)(AXF_U8 + doublings);
    default:
        return (axf_type)(AXF_F16 + doublings - 1);
    }
}

int64_t axf_product(int rank, const int64_t *extents) {
    int64_t product = 1;
    for (int i = 0; i < rank; i++) {
        product *= extents[i];
    }
    return product;
}

int64_t axf_array_bytes(const io_array *form) {
    return axf_product(form->rank, form->shape) * axf_item_size(form->dtype);
}

const char *axf_form_text(const io_array *form, char *text, size_t size) {
    int used = snprintf(text, size, "%s [", axfold_dtype_name(form->dtype));
    for (int i = 0; i < form->rank && (size_t)used < size; i++) {
        used +=
            snprintf(text + used, size - (size_t)used, "%s%" PRId64, i ? ", " : "", form->shape[i]);
    }
    if ((size_t)used < size) {
        snprintf(text + used, size - (size_t)used, "]");
    }
    return text;
}

axfold_status axf_check_shape(const io_array *form, const char *name, axfold_error *error) {
    /* An extent of zero counts as one, since a reduction may take that axis away. */
    int64_t elements = 1;
    char text[256];
    for (int i = 0; i < form->rank; i++) {
        if (form->shape[i] < 0) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s: %s has a negative extent", name,
                               axf_form_text(form, text, sizeof text));
        }
        if (__builtin_mul_overflow(elements, axf_max(form->shape[i], 1), &elements) ||
            elements >= (int64_t)1 << 53) {
            return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, name,
                               "%s: %s is too large; the limit is 2^53 elements", name,
                               axf_form_text(form, text, sizeof text));
        }
    }
    return AXFOLD_OK;
}

void axf_dense_strides(const io_array *form, const int64_t *extents, int64_t *strides) {
    int64_t stride = 1;
    for (int k = 0; k < form->rank; k++) {
        int axis = axf_axis_by_speed(form, k);
        strides[axis] = stride;
        stride *= axf_max(extents[axis], 1);
    }
}

void axf_row_major_strides(const io_array *form, int64_t *strides) {
    io_array row_major = *form;
    row_major.order = IO_ROW_MAJOR;
    axf_dense_strides(&row_major, form->shape, strides);
}

/* ---- Operands -------------------------------------------------------------------------------- */

static axfold_status read_options(const axfold_value *value, const char *name, bool indices,
                                  io_input *input, axfold_error *error) {
    static const axfold_port order = AXF_PORT("order", AXFOLD_PORT_TEXT);
    static const axfold_port shape = AXF_PORT("shape", AXFOLD_PORT_INTEGERS);
    static const axfold_port raw = AXF_PORT("raw", AXFOLD_PORT_BOOL);
    static const axfold_port base = AXF_PORT("base", AXFOLD_PORT_INTEGER);
    const axfold_port *const known[] = {&order, &shape, &raw, indices ? &base : NULL, NULL};
    AXF_TRY(axf_check_options(value->options, known, name, error));

    char argument[64];
    *input = (io_input){.file = value->text, .dataset = value->dataset};
    input->raw = axfold_member_integer(value->options, "raw") != 0;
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
    for (int i = 0; dims && dims->count == (uint64_t)form->rank && i < form->rank; i++) {
        const axfold_value *dim = dims->items[i];
        array->dims[i] = dim->kind == AXFOLD_TEXT && dim->text[0] ? dim->text : NULL;
    }

    array->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    if ((uintptr_t)array->data % (unsigned)axf_size(axf_kernel_type(form->dtype)) != 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s is not aligned to its element type",
                           name);
    }
    const axf_storage *storage = axf_storage_of(value);
    array->spilled = storage && storage->scratch_file >= 0 ? storage : NULL;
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
    axfold_status status = axf_check_shape(&array->form, name, error);
    if (status != AXFOLD_OK) {
        axf_close_array(array);
        return status;
    }
    axf_dense_strides(&array->form, array->form.shape, array->strides);
    return AXFOLD_OK;
}

axfold_status axf_open_array(const axfold_value *value, const char *name, unsigned needs,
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
    array->base = (int)axfold_member_integer(value->options, "base");
    if (value->kind == AXFOLD_FILE) {
        return open_dataset(&input, name, array, error);
    }
    AXF_TRY(take_tensor(value, name, array, error));
    if (needs & AXF_WITH_DATA && !array->data && axf_array_bytes(&array->form) > 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s is a description, without data", name);
    }
    return reinterpret(&input, name, array, error);
}

axfold_status axf_open_vector(const axfold_value *value, const char *name, const char *label,
                              unsigned needs, axf_array *array, axfold_error *error) {
    AXF_TRY(axf_open_array(value, name, needs, array, error));
    io_array *form = &array->form;
    if (form->rank == 1) {
        return AXFOLD_OK;
    }
    axf_close_array(array);
    if (form->rank != 2 || (form->shape[0] != 1 && form->shape[1] != 1)) {
        char text[256];
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, name, "%s must be a vector, but it is %s",
                           label, axf_form_text(form, text, sizeof text));
    }
    int axis = form->shape[0] == 1;
    *form = (io_array){form->dtype, IO_ROW_MAJOR, 1, {form->shape[axis]}};
    array->strides[0] = array->strides[axis];
    array->dims[0] = array->dims[axis];
    array->dims[1] = NULL;
    io_input flat = {.file = value->text,
                     .dataset = value->dataset,
                     .order = IO_ROW_MAJOR,
                     .has_shape = true,
                     .rank = 1,
                     .shape = {form->shape[0]},
                     .raw = axfold_member_integer(value->options, "raw") != 0};
    return value->kind == AXFOLD_FILE ? open_dataset(&flat, name, array, error) : AXFOLD_OK;
}

void axf_close_array(axf_array *array) {
    if (array->dataset) {
        io_close(array->dataset);
        array->dataset = NULL;
    }
}

/* ---- Results --------------------------------------------------------------------------------- */

axfold_status axf_create_array(axfold_context *context, const axf_engine *engine, axf_place place,
                               bool describe, axf_values *values, axf_array *array,
                               axfold_error *error) {
    /* Stands for the scratch file that a plan does not make. */
    static const axf_storage planned = {.scratch_file = -1};
    axf_dense_strides(&array->form, array->form.shape, array->strides);
    array->device = place == AXF_ON_DEVICE ? engine->info.device : axf_host_memory;
    array->spilled = place == AXF_IN_SCRATCH ? &planned : NULL;
    if (describe) {
        return AXFOLD_OK;
    }
    axf_storage *storage = NULL;
    AXF_TRY(axf_new_storage(context, engine, place, (size_t)axf_array_bytes(&array->form), &storage,
                            error));
    axf_own_storage(values, storage);
    array->data = storage->data;
    array->spilled = place == AXF_IN_SCRATCH ? storage : NULL;
    return AXFOLD_OK;
}

axfold_value axf_array_value(axf_values *values, const axf_array *array, axfold_value meta) {
    const io_array *form = &array->form;
    axf_put(values, &meta, "order", axfold_text(io_order_name(form->order)));
    bool named = false;
    for (int i = 0; i < form->rank; i++) {
        named |= array->dims[i] != NULL;
    }
    if (named) {
        axfold_value dims = axfold_value_of_kind(AXFOLD_LIST);
        for (int i = 0; i < form->rank; i++) {
            axf_put(values, &dims, NULL, axfold_text(array->dims[i] ? array->dims[i] : ""));
        }
        axf_put(values, &meta, "dims", dims);
    }
    if (array->spilled) {
        axf_put(values, &meta, "spilled", axfold_bool(true));
    }
    size_t size = (size_t)form->rank * sizeof(int64_t);
    axfold_value value =
        axfold_array(array->data, form->dtype, form->rank, axf_keep(values, form->shape, size),
                     axf_keep(values, array->strides, size));
    value.array.device = array->device;
    value.meta = axf_keep(values, &meta, sizeof meta);
    return value;
}

axfold_value axf_dataset_value(axf_values *values, const io_info *info) {
    axf_array array = {.form = info->array, .device = axf_host_memory};
    if (axf_check_shape(&array.form, "", NULL) == AXFOLD_OK) {
        axf_dense_strides(&array.form, array.form.shape, array.strides);
    }
    axfold_value meta = axfold_value_of_kind(AXFOLD_RECORD);
    axf_put(values, &meta, "order_rule", axfold_text(info->order_rule));
    axf_put(values, &meta, "layout", axfold_text(info->layout));
    axf_put(values, &meta, "filters", axfold_text(info->filters));
    axf_put(values, &meta, "identity", axfold_text(info->identity));
    if (info->chunked && !info->sequential) {
        axf_put(values, &meta, "chunks", axf_integer_list(values, array.form.rank, info->grain));
    }
    return axf_array_value(values, &array, meta);
}
