#include "recipe.h"

#include "convert.h"
#include "json.h"

#include <axfold/helpers.h>

#include <stdlib.h>

typedef struct buffer {
    json writer;
    char *text;
    size_t length;
} buffer;

static json *buffer_open(buffer *b) {
    *b = (buffer){0};
    b->writer.out = open_memstream(&b->text, &b->length);
    if (!b->writer.out) {
        out_of_memory();
    }
    return &b->writer;
}

static const char *buffer_close(scope *s, buffer *b) {
    bool failed = ferror(b->writer.out);
    if (fclose(b->writer.out) != 0 || failed) {
        out_of_memory();
    }
    const char *text = scope_copy(s, b->text, b->length);
    free(b->text);
    return text;
}

/* Writes ${ as $${, so that the text would not be taken for a variable if it were run again. */
static const char *without_variables(scope *s, const char *text) {
    if (!strstr(text, "${")) {
        return text;
    }
    char *safe = scope_alloc(s, strlen(text) + 1, 2);
    for (char *end = safe; *text; *end++ = *text++) {
        if (text[0] == '$' && text[1] == '{') {
            *end++ = '$';
        }
    }
    return safe;
}

static void put_node(scope *s, json *j, const char *key, const node *typed, bool is_step) {
    if (typed->kind == NODE_TEXT || typed->kind == NODE_NULL) {
        json_text(j, key, typed->kind == NODE_TEXT ? without_variables(s, typed->text) : NULL);
        return;
    }
    bool is_map = typed->kind == NODE_MAP;
    json_open(j, key, is_map ? '{' : '[');
    for (size_t i = 0; i < typed->count; i++) {
        const char *name = is_map ? typed->keys[i]->text : NULL;
        /* The backend never changes a result. */
        if (!is_step || !name || strcmp(name, "backend") != 0) {
            put_node(s, j, name, typed->items[i], false);
        }
    }
    json_close(j, is_map ? '}' : ']');
}

const char *workflow_text(scope *s, const workflow *flow) {
    buffer b;
    json *j = buffer_open(&b);
    json_open(j, NULL, '{');
    json_integer(j, "version", 1);
    json_open(j, "steps", '[');
    for (size_t i = 0; i < flow->count; i++) {
        put_node(s, j, NULL, flow->steps[i].source, true);
    }
    json_close(j, ']');
    json_close(j, '}');
    return buffer_close(s, &b);
}

static bool put_datasets(json *out, const step *st, const stage *planned) {
    bool traceable = true;
    for (size_t i = 0; i < st->operand_count; i++) {
        const axfold_value *location = &st->operands[i].value;
        if (location->kind == AXFOLD_FILE) {
            const char *identity = axfold_member_text(planned->inputs[i]->meta, "identity");
            traceable = traceable && identity;
            json_open(out, NULL, '{');
            json_text(out, "file", location->text);
            json_text(out, "dataset", location->dataset);
            json_text(out, "identity", identity);
            json_close(out, '}');
        }
    }
    return traceable;
}

/* Every dataset and every other party's plugin that the step's result depends on. */
static const char *inputs_text(scope *s, const job *j, const step *last, bool *traceable) {
    bool *needed = scope_alloc(s, last->index + 1, sizeof *needed);
    name_list plugins = {0};
    buffer b;
    json *out = buffer_open(&b);
    json_open(out, NULL, '[');
    needed[last->index] = true;
    *traceable = true;
    for (size_t index = last->index + 1; index-- > 0;) {
        const step *st = &j->flow->steps[index];
        if (!needed[index]) {
            continue;
        }
        for (size_t i = 0; i < st->operand_count; i++) {
            if (st->operands[i].from) {
                needed[st->operands[i].from->index] = true;
            }
        }
        *traceable &= put_datasets(out, st, &j->stages[index]);
        const plugin *owner = st->op->owner;
        if (owner != j->flow->plugins->builtin && !names_have(plugins.items, owner->file)) {
            names_add(s, &plugins, owner->file);
            json_open(out, NULL, '{');
            json_text(out, "plugin", owner->table.name);
            json_text(out, "version", owner->table.version);
            json_close(out, '}');
        }
    }
    json_close(out, ']');
    return buffer_close(s, &b);
}

const axfold_value *recipe_of(scope *s, const job *j, const step *st, const char *flow_text,
                              bool *traceable) {
    buffer b;
    put_node(s, buffer_open(&b), NULL, st->source, true);
    axfold_value *recipe = value_keep(s, axfold_record(0, NULL, NULL));
    value_append(s, recipe, "step", value_keep(s, axfold_text(buffer_close(s, &b))));
    value_append(s, recipe, "inputs", value_keep(s, axfold_text(inputs_text(s, j, st, traceable))));
    value_append(s, recipe, "workflow", value_keep(s, axfold_text(flow_text)));
    return recipe;
}
