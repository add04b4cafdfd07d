#include "plugin/spin_inputs.h"

#include <inttypes.h>

bool axf_is_given(const axf_array *array) {
    return array->form.dtype.bits != 0;
}

static bool is_row(const axf_array *array) {
    return array->form.rank == 2 && array->form.shape[0] == 1;
}

bool axf_is_vector(const axf_array *array) {
    const io_array *form = &array->form;
    return form->rank == 1 || is_row(array) ||
           (form->rank == 2 && (form->shape[1] == 1 || form->shape[0] + form->shape[1] == 0));
}

bool axf_is_scalar(const axf_array *array) {
    return array->form.rank == 0 || (is_row(array) && array->form.shape[1] == 1);
}

int axf_item_axis(const axf_array *array, int64_t columns) {
    return columns == 1 && is_row(array) ? 1 : 0;
}

axf_plane_input axf_spin_planes(const axf_array *array, int64_t columns, int parts,
                                double otherwise) {
    int axis = axf_is_scalar(array) ? AXF_SAME_FOR_ALL : axf_item_axis(array, columns);
    return (axf_plane_input){axf_is_given(array) ? array : NULL, axis, columns, parts, otherwise};
}

axfold_status axf_open_spin_input(axf_step *step, const axfold_port *port, bool may_be_complex,
                                  axf_array *array) {
    const axfold_value *value = axfold_member(step->call.arguments, port->name);
    *array = (axf_array){0};
    if (!value) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_open_input(step, port, array));
    /* A single range is meant for the vector if that is stored as a row, but one row of a matrix
     * stays a row. */
    const char *slice = axfold_member_text(value->options, "slice");
    axf_array vector;
    if (slice && strchr(slice, ':') && !strchr(slice, ',') && array->form.rank == 2 &&
        array->cut[0].count == 0 &&
        axf_open_vector(value, port->name, port->name, step->planning ? 0 : AXF_WITH_DATA, &vector,
                        &(axfold_error){0}) == AXFOLD_OK) {
        axf_close_array(array);
        *array = vector;
    }
    if (!may_be_complex && axf_is_complex(array->form.dtype)) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, port->name, "%s must be real, not %s",
                           port->name, axfold_dtype_name(array->form.dtype));
    }
    return AXFOLD_OK;
}

/* ---- Shapes ---------------------------------------------------------------------------------- */

axfold_status axf_refuse_shape(axf_step *step, const axfold_port *port, const axf_array *array,
                               const char *wanted) {
    axf_label label = axf_input_label(step, port);
    char form[256];
    bool named = strcmp(label.text, port->name) == 0;
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, port->name, "%s%s%s%s is %s, but %s",
                       port->name, named ? "" : " (", named ? "" : label.text, named ? "" : ")",
                       axf_form_text(&array->form, form, sizeof form), wanted);
}

axfold_status axf_agree(axf_step *step, const axfold_port *port, const axf_array *array, int axis,
                        axf_extent *e) {
    int64_t count = array->form.shape[axis];
    if (!e->from) {
        *e = (axf_extent){e->noun, count, port->name, array->dims[axis]};
    }
    if (count == e->count) {
        return AXFOLD_OK;
    }
    char wanted[128];
    snprintf(wanted, sizeof wanted, "%s has %" PRId64 " %s%s", e->from, e->count, e->noun,
             e->count == 1 ? "" : "s");
    return axf_refuse_shape(step, port, array, wanted);
}

axfold_status axf_agree_by_rows(axf_step *step, const axfold_port *port, const axf_array *array,
                                int64_t columns, const char *why, axf_extent *e) {
    if (axf_is_scalar(array)) {
        return AXFOLD_OK;
    }
    if (columns == 1 ? axf_is_vector(array)
                     : array->form.rank == 2 && array->form.shape[1] == columns) {
        return axf_agree(step, port, array, axf_item_axis(array, columns), e);
    }
    char shape[48] = "a vector";
    if (columns != 1) {
        snprintf(shape, sizeof shape, "[%ss, %" PRId64 "]", e->noun, columns);
    }
    char wanted[160];
    snprintf(wanted, sizeof wanted, "it must be a scalar or %s%s", shape, why);
    return axf_refuse_shape(step, port, array, wanted);
}
