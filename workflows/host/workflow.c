#include "workflow.h"

#include "convert.h"
#include "literal.h"
#include "operand.h"
#include "variables.h"

#include <axfold/helpers.h>

const char *const backend_names[] = {"auto", "cpu", "cuda", "openmp", NULL};

static const char *const reserved_keys[] = {"name", "op", "backend", "output", NULL};

bool step_prints(const step *st) {
    return !st->output && !st->is_read;
}

const axfold_port *port_named(const axfold_port *const *ports, const char *name, size_t length) {
    for (; *ports; ports++) {
        if (strncmp((*ports)->name, name, length) == 0 && !(*ports)->name[length]) {
            return *ports;
        }
    }
    return NULL;
}

place field_place(const node *fields, const char *argument) {
    const char *dot = strrchr(argument, '.');
    const node *field = node_get(fields, dot ? dot + 1 : argument);
    return field ? field->where : fields->where;
}

place step_place(const step *st, const char *argument) {
    const axfold_port *input = port_named(st->op->about.inputs, argument, strcspn(argument, "."));
    const node *typed = node_get(st->source, argument);
    for (size_t i = 0; !typed && i < st->operand_count; i++) {
        if (st->operands[i].port == input) {
            return field_place(st->operands[i].fields, argument);
        }
    }
    return typed ? typed->where : st->source->where;
}

/* ---- One step -------------------------------------------------------------------------------- */

static bool find_operation(scope *s, const workflow *w, step *st) {
    const node *typed = node_get(st->source, "op");
    if (!typed) {
        return MISTAKE(s, st->source->where, "the step has no key 'op' to name its operation");
    }
    if (!expect_kind(s, typed, NODE_TEXT, "op")) {
        return false;
    }
    st->op = registry_need(s, w->plugins, typed->text, typed->where);
    return st->op != NULL;
}

static bool check_key(scope *s, const axfold_operation *op, const node *key) {
    size_t length = strcspn(key->text, ".");
    const char *head = scope_copy(s, key->text, length);
    bool takes_options = port_named(op->inputs, head, length) || strcmp(head, "output") == 0;
    if (port_named(op->parameters, head, length) || names_have(reserved_keys, head) ||
        takes_options) {
        return takes_options || !key->text[length] ||
               MISTAKE(s, key->where, "%s takes no options, so %s means nothing", head,
                       quoted(s, key->text));
    }
    name_list known = {0};
    for (const axfold_port *const *port = op->inputs; *port; port++) {
        names_add(s, &known, (*port)->name);
    }
    for (const axfold_port *const *port = op->parameters; *port; port++) {
        names_add(s, &known, (*port)->name);
    }
    for (const char *const *name = reserved_keys; *name; name++) {
        names_add(s, &known, *name);
    }
    if (op->inputs[0] && is_input_option(head)) {
        return MISTAKE(s, key->where, "%s has no key %s; did you mean the option '%s.%s'?",
                       op->name, quoted(s, head), op->inputs[0]->name, head);
    }
    return MISTAKE(s, key->where, "%s has no key %s%s", op->name, quoted(s, head),
                   suggest(s, head, known.items));
}

static bool read_name(scope *s, const workflow *w, step *st) {
    const node *typed = node_get(st->source, "name");
    st->label = scope_format(s, "step %zu", st->index + 1);
    if (!typed) {
        return true;
    }
    if (!expect_kind(s, typed, NODE_TEXT, "name")) {
        return false;
    }
    if (!typed->text[0] || strstr(typed->text, ":/") || is_literal(typed->text)) {
        return MISTAKE(
            s, typed->where,
            "%s cannot name a step, as an input would read it as a location or a literal",
            quoted(s, typed->text));
    }
    const step *first = table_get(w->named, typed->text);
    if (first) {
        return MISTAKE(s, typed->where, "the step on line %d is already named %s",
                       first->source->where.line, quoted(s, typed->text));
    }
    st->name = st->label = typed->text;
    return true;
}

static bool may_be_absent(scope *s, const step *st, const axfold_port *port) {
    return !(port->flags & AXFOLD_REQUIRED) ||
           MISTAKE(s, st->source->where, "%s needs '%s'; see 'axfold ops %s'", st->op->about.name,
                   port->name, st->op->about.name);
}

static bool read_inputs(scope *s, const workflow *w, step *st) {
    for (const axfold_port *const *port = st->op->about.inputs; *port; port++) {
        size_t before = st->operand_count;
        if (!operands_read(s, w, st, *port) ||
            (st->operand_count == before && !may_be_absent(s, st, *port))) {
            return false;
        }
    }
    return true;
}

static bool read_parameters(scope *s, step *st) {
    st->parameters = axfold_record(0, NULL, NULL);
    for (const axfold_port *const *each = st->op->about.parameters; *each; each++) {
        const axfold_port *port = *each;
        const node *typed = node_get(st->source, port->name);
        const axfold_value *value = typed ? convert(s, typed, port, port->name) : NULL;
        if (value) {
            value_append(s, &st->parameters, port->name, value);
        } else if (typed || !may_be_absent(s, st, port)) {
            return false;
        }
    }
    return true;
}

static bool read_step(scope *s, const workflow *w, step *st) {
    if (!expect_kind(s, st->source, NODE_MAP, "a step") || !find_operation(s, w, st)) {
        return false;
    }
    for (size_t i = 0; i < st->source->count; i++) {
        if (!check_key(s, &st->op->about, st->source->keys[i])) {
            return false;
        }
    }
    const node *backend = node_get(st->source, "backend");
    if (backend) {
        st->backend = convert_choice(s, backend, backend_names, "backend");
    }
    return (!backend || st->backend) && read_name(s, w, st) && read_inputs(s, w, st) &&
           read_parameters(s, st) && output_read(s, st);
}

/* ---- The whole ------------------------------------------------------------------------------- */

const workflow *workflow_from_steps(scope *s, const registry *plugins, const node *steps) {
    workflow *w = scope_alloc(s, 1, sizeof *w);
    *w = (workflow){plugins, scope_alloc(s, steps->count, sizeof(step)), steps->count, NULL};
    for (size_t i = 0; i < w->count; i++) {
        w->steps[i] = (step){.index = i, .source = steps->items[i]};
    }
    for (size_t i = 0; i < w->count; i++) {
        step *st = &w->steps[i];
        if (!read_step(s, w, st)) {
            return NULL;
        }
        if (st->name) {
            table_put(s, &w->named, st->name, st);
        }
    }
    return w;
}

static bool check_document(scope *s, const node *document) {
    static const char *const keys[] = {"version", "vars", "steps", NULL};
    if (document->kind != NODE_MAP) {
        return MISTAKE(s, document->where, "a workflow is a map of version, vars and steps");
    }
    /* First, as another version may well have other keys. */
    const node *version = node_get(document, "version");
    if (version && strcmp(version->text, "1") != 0) {
        return MISTAKE(s, version->where, "unknown version %s; this Axfold reads version 1",
                       quoted(s, version->text));
    }
    const node *vars = node_get(document, "vars");
    return expect_keys(s, document, keys, "a workflow") &&
           (!vars || vars->kind == NODE_NULL || expect_kind(s, vars, NODE_MAP, "vars")) &&
           (node_get(document, "steps") ||
            MISTAKE(s, document->where, "the workflow has no key 'steps'"));
}

static bool check_steps(scope *s, const node *steps) {
    if (steps->kind == NODE_MAP) {
        return MISTAKE(s, steps->where, "steps must be a list: start each step with '- '");
    }
    if (!expect_kind(s, steps, NODE_LIST, "steps")) {
        return false;
    }
    if (steps->count > MAX_STEPS) {
        return MISTAKE(s, steps->items[MAX_STEPS]->where, "more steps than the limit of %d",
                       MAX_STEPS);
    }
    return steps->count > 0 || MISTAKE(s, steps->where, "the workflow has no steps");
}

const workflow *workflow_from_document(scope *s, const registry *plugins, const node *document,
                                       const node *given) {
    if (!check_document(s, document)) {
        return NULL;
    }
    const node *steps =
        fill_variables(s, node_get(document, "steps"), node_get(document, "vars"), given);
    return steps && check_steps(s, steps) ? workflow_from_steps(s, plugins, steps) : NULL;
}
