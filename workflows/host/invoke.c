#include "invoke.h"

#include "convert.h"

#include <axfold/helpers.h>

/* Follows "a.b" down through records. */
static const axfold_value *find_member(scope *s, const operand *o, const axfold_value *value) {
    for (const char *path = o->member; path;) {
        size_t length = strcspn(path, ".");
        const char *name = scope_copy(s, path, length);
        const axfold_value *member = axfold_member(value, name);
        if (!member) {
            name_list members = {0};
            for (uint64_t i = 0; value->kind == AXFOLD_RECORD && i < value->count; i++) {
                names_add(s, &members, value->names[i]);
            }
            scope_fail(s, AXFOLD_INVALID, o->fields->where, "the step %s has no result %s%s",
                       quoted(s, o->from->name), quoted(s, o->member),
                       members.count ? suggest(s, name, members.items)
                                     : "; leave out the part after the last '.'");
            return NULL;
        }
        value = member;
        path = path[length] ? path + length + 1 : NULL;
    }
    return value;
}

const axfold_value *operand_value(scope *s, const job *j, const operand *o, bool planning) {
    if (!o->from) {
        return &o->value;
    }
    const stage *source = &j->stages[o->from->index];
    const axfold_value *found = find_member(s, o, planning ? source->plan : source->result);
    if (!found) {
        return NULL;
    }
    axfold_value *view = value_adopt(s, found);
    view->options = o->value.options;
    return view;
}

const axfold_value *output_value(scope *s, const job *j, const step *st, bool planning,
                                 handles *copies) {
    const stage *own = &j->stages[st->index];
    handover h = {.plugins = j->flow->plugins,
                  .maker = st->op->owner,
                  .reader = j->flow->plugins->builtin,
                  .takes = AXFOLD_TAKES_FILES | AXFOLD_TAKES_DEVICE,
                  .planning = planning,
                  .fields = st->output_fields,
                  .copies = copies};
    return hand_over(s, &h, planning ? own->plan : own->result);
}

static const axfold_value *arguments_of(scope *s, const job *j, const step *st, bool planning,
                                        handles *copies) {
    axfold_value *arguments = value_keep(s, axfold_record(0, NULL, NULL));
    axfold_value *list = NULL;
    for (size_t i = 0; i < st->operand_count; i++) {
        const operand *o = &st->operands[i];
        handover h = {.plugins = j->flow->plugins,
                      .maker = o->from ? o->from->op->owner : NULL,
                      .reader = st->op->owner,
                      .takes = o->port->flags,
                      .planning = planning,
                      .fields = o->fields,
                      .copies = copies};
        const axfold_value *value = operand_value(s, j, o, planning);
        value = value ? hand_over(s, &h, value) : NULL;
        if (!value) {
            return NULL;
        }
        if (o->port->type != AXFOLD_PORT_OPERANDS) {
            value_append(s, arguments, o->port->name, value);
            continue;
        }
        if (!list || st->operands[i - 1].port != o->port) {
            list = value_keep(s, axfold_list(0, NULL));
            value_append(s, arguments, o->port->name, list);
        }
        value_append(s, list, NULL, value);
    }
    for (uint64_t i = 0; i < st->parameters.count; i++) {
        value_append(s, arguments, st->parameters.names[i], st->parameters.items[i]);
    }
    return arguments;
}

axfold_value *invoke(scope *s, job *j, const step *st, bool planning) {
    const operation *op = st->op;
    handles copies = {0};
    axfold_value *result = NULL;
    axfold_call call = {.struct_size = sizeof call,
                        .arguments = arguments_of(s, j, st, planning, &copies),
                        .backend = st->backend};
    if (call.arguments) {
        axfold_step function = planning ? op->about.plan : op->about.run;
        axfold_error error = NO_ERROR;
        axfold_status status = function(op->registered, op->owner->context, &call, &result, &error);
        if (!succeeded(s, status, &error, step_place(st, error.argument))) {
            result = NULL;
        } else if (!result) {
            scope_fail(s, AXFOLD_INTERNAL, st->source->where, "%s succeeded but gave no result",
                       op->about.name);
        }
    }
    handles_release(&copies);
    return result;
}
