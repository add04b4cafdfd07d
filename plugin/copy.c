#include "plugin/copy.h"

#include "plugin/arguments.h"
#include "plugin/boxes.h"
#include "plugin/engines.h"
#include "plugin/sparse.h"

typedef struct copying {
    axfold_context *context;
    axf_backend_id backend;
    axf_values values;
    axfold_error *error;
} copying;

/* How a result came about stays true of its copy. */
static axfold_value lasting_meta(copying *c, const axfold_value *operand) {
    static const char *const lasting[] = {"backend", "backend_reason", "skipped", "recomputed"};
    axfold_value meta = axfold_value_of_kind(AXFOLD_RECORD);
    for (size_t i = 0; i < sizeof lasting / sizeof *lasting; i++) {
        const axfold_value *fact = axfold_member(operand->meta, lasting[i]);
        if (fact) {
            axf_put(&c->values, &meta, lasting[i],
                    fact->kind == AXFOLD_TEXT ? axfold_text(fact->text)
                                              : axfold_integer(fact->integer));
        }
    }
    return meta;
}

static axfold_status copy_elements(copying *c, const axf_array *from, axf_array *to) {
    axf_engine *engine = NULL;
    AXF_TRY(axf_start_engine(c->context, c->backend, from->device, &engine, c->error));
    *to = (axf_array){.form = from->form};
    memcpy(to->dims, from->dims, sizeof to->dims);
    axf_place place =
        axf_on_host(engine->info.device)
            ? axf_choose_place(c->context, axf_host_memory, (size_t)axf_array_bytes(&to->form))
            : AXF_ON_DEVICE;
    AXF_TRY(axf_create_array(c->context, engine, place, false, &c->values, to, c->error));
    to->form.fill = from->form.fill;
    return axf_copy_array(c->context, engine, from, to, true, c->error);
}

static axfold_status copy_dense(copying *c, const axfold_value *operand, axfold_value *copy) {
    axf_array from;
    AXF_TRY(axf_open_array(operand, "input", AXF_WITH_DATA, &from, c->error));
    axf_array to;
    axfold_status status = copy_elements(c, &from, &to);
    if (status == AXFOLD_OK) {
        *copy = axf_array_value(&c->values, &to, lasting_meta(c, operand));
    }
    axf_close_array(&from);
    return status;
}

static axfold_status copy_sparse(copying *c, const axfold_value *operand, axfold_value *copy) {
    axf_sparse from;
    AXF_TRY(axf_read_sparse(c->context, operand, "input", &from, c->error));
    axf_sparse to = from;
    axfold_status status = AXFOLD_OK;
    for (int i = 0; i < AXF_MEMBERS && status == AXFOLD_OK; i++) {
        status = copy_elements(c, &from.members[i], &to.members[i]);
    }
    if (status == AXFOLD_OK) {
        *copy = axf_sparse_value(&c->values, &to, lasting_meta(c, operand));
    }
    axf_close_sparse(&from);
    return status;
}

static axfold_status copy_value(copying *c, const axfold_value *value, axfold_value *copy);

static axfold_status copy_items(copying *c, const axfold_value *value, axfold_value *copy) {
    for (uint64_t i = 0; i < value->count; i++) {
        axfold_value item;
        AXF_TRY(copy_value(c, value->items[i], &item));
        axf_put(&c->values, copy, value->kind == AXFOLD_RECORD ? value->names[i] : NULL, item);
    }
    axfold_value meta = lasting_meta(c, value);
    copy->meta = meta.count ? axf_keep(&c->values, &meta, sizeof meta) : NULL;
    return AXFOLD_OK;
}

static axfold_status copy_value(copying *c, const axfold_value *value, axfold_value *copy) {
    *copy = axfold_value_of_kind(value->kind);
    switch (value->kind) {
    case AXFOLD_ARRAY:
    case AXFOLD_FILE:
        return axf_is_sparse(value) ? copy_sparse(c, value, copy) : copy_dense(c, value, copy);
    case AXFOLD_RECORD:
        /* No other record takes options. */
        return value->options && value->options->count ? copy_sparse(c, value, copy)
                                                       : copy_items(c, value, copy);
    case AXFOLD_LIST:
        AXF_TRY(axf_refuse_options(value, "input", c->error));
        return copy_items(c, value, copy);
    case AXFOLD_NONE:
        return AXFOLD_OK;
    case AXFOLD_BOOL:
    case AXFOLD_INTEGER:
    case AXFOLD_REAL:
    case AXFOLD_TEXT:
        copy->integer = value->integer;
        copy->real = value->real;
        copy->text = value->kind == AXFOLD_TEXT ? value->text : NULL;
        return axf_refuse_options(value, "input", c->error);
    default:
        return AXFOLD_FAIL(c->error, AXFOLD_INVALID, "input", "input holds %s",
                           axf_kind_name(value));
    }
}

axfold_status axf_copy_operand(axfold_context *context, const axfold_value *operand,
                               const char *backend, axfold_value **result, axfold_error *error) {
    AXF_TRY(axf_check_call(context, result, error));
    AXF_TRY(axf_check_value(operand, "input", error));
    copying c = {.context = context, .error = error};
    AXF_TRY(axf_parse_backend(backend, AXF_CPU, &c.backend, error));
    c.backend = c.backend == AXF_AUTO ? AXF_CPU : c.backend;
    axfold_value copy = {0};
    fenv_t saved;
    axf_enter(&saved);
    bool composite = operand->kind == AXFOLD_RECORD || operand->kind == AXFOLD_FILE;
    axfold_status status =
        composite ? copy_value(&c, operand, &copy) : copy_dense(&c, operand, &copy);
    axf_leave(&saved);
    return axf_hand_over(&c.values, status, copy, result, error);
}
