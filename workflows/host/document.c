#include "document.h"

#include "names.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <yaml.h>

typedef struct reader {
    scope *s;
    const char *file;
    const char *source;
    size_t length;
    yaml_parser_t parser;
    yaml_event_t event; /* the latest */
    name_table *anchors;
    name_list anchor_names;
    int brackets; /* how many { } and [ ] are open */
} reader;

static place place_of(const reader *r, yaml_mark_t mark) {
    return (place){r->file, (int)mark.line + 1, (int)mark.column + 1};
}

/* ---- Syntax errors --------------------------------------------------------------------------- */

static place place_of_offset(const reader *r, size_t offset) {
    place where = {r->file, 1, 1};
    for (size_t i = 0; i < offset && i < r->length; i++) {
        if (r->source[i] == '\n') {
            where.line++;
            where.column = 1;
        } else if ((r->source[i] & 0xc0) != 0x80) {
            where.column++;
        }
    }
    return where;
}

static const char *source_line(const reader *r, size_t number) {
    const char *line = r->source;
    for (; number > 0 && strchr(line, '\n'); number--) {
        line = strchr(line, '\n') + 1;
    }
    return scope_copy(r->s, line, strcspn(line, "\n"));
}

/* libyaml speaks of tokens. The commonest slips get words that say what to type. */
static bool syntax_error(const reader *r) {
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_MEMORY_ERROR) {
        out_of_memory();
    }
    if (parser->error == YAML_READER_ERROR) {
        return MISTAKE(r->s, place_of_offset(r, parser->problem_offset),
                       "%s; a workflow is YAML text in UTF-8", parser->problem);
    }
    place where = place_of(r, parser->problem_mark);
    const char *line = source_line(r, parser->problem_mark.line);
    size_t indent = strspn(line, " -");
    if (line[indent] == '\t') {
        where.column = (int)indent + 1;
        return MISTAKE(r->s, where, "a tab in the indentation; YAML needs spaces");
    }
    const char *hint = "";
    const char *no_break = strstr(r->source, "\u00a0");
    if (r->brackets > 0 && strstr(line, "${")) {
        hint = "; inside { } or [ ], put quotes around text with a variable: \"${input}:/A\"";
    } else if (strstr(line, "slice:")) {
        hint = "; put quotes around a slice that ends in ':' or is inside { } or [ ]: \"0:100,:\"";
    } else if (no_break) {
        hint = scope_format(r->s, "; line %d has a no-break space, which YAML takes for a letter",
                            place_of_offset(r, (size_t)(no_break - r->source)).line);
    } else if (strstr(parser->problem, "mapping values are not allowed")) {
        hint = "; check the indentation, and put quotes around text with ': ' in it";
    } else if (strstr(parser->problem, "escape") || strstr(parser->problem, "hexdecimal")) {
        hint = "; put text with a backslash in 'single quotes'";
    }
    if (parser->context && parser->context_mark.line != parser->problem_mark.line) {
        return MISTAKE(r->s, where, "%s %s that starts on line %d%s", parser->problem,
                       parser->context, place_of(r, parser->context_mark).line, hint);
    }
    return MISTAKE(r->s, where, "%s%s", parser->problem, hint);
}

static bool advance(reader *r) {
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || syntax_error(r);
}

/* ---- Nodes. Each function starts on the node's first event and ends on its last. ------------- */

static bool read_node(reader *r, int depth, node **result);

static bool read_scalar(reader *r, place where, node **result) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)r->event.data.scalar.value;
    size_t length = r->event.data.scalar.length;
    if (strlen(text) != length) {
        return MISTAKE(r->s, where, "text cannot hold a NUL character");
    }
    bool is_null = r->event.data.scalar.plain_implicit && names_have(nulls, text);
    *result = is_null ? node_new(r->s, NODE_NULL, where)
                      : node_text(r->s, scope_copy(r->s, text, length), where);
    return true;
}

static bool append(reader *r, node *parent, const node *key, const node *item, place where) {
    node_append(r->s, parent, key, item);
    return within_limits(r->s, parent->bytes, parent->nesting, where);
}

static bool read_list(reader *r, int depth, node *list) {
    while (advance(r)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT) {
            return true;
        }
        place where = place_of(r, r->event.start_mark);
        node *item = NULL;
        if (!read_node(r, depth + 1, &item) || !append(r, list, NULL, item, where)) {
            return false;
        }
    }
    return false;
}

/* "<<: *defaults" adds the keys that the map does not have itself. */
static bool merge(reader *r, node *map, name_table **seen, const node *from, place where) {
    if (from->kind != NODE_MAP && from->kind != NODE_LIST) {
        return MISTAKE(r->s, where, "'<<' needs a map, as in '<<: *defaults'");
    }
    for (size_t i = 0; i < from->count; i++) {
        if (from->kind == NODE_LIST) {
            if (!merge(r, map, seen, from->items[i], where)) {
                return false;
            }
        } else if (!table_get(*seen, from->keys[i]->text)) {
            table_put(r->s, seen, from->keys[i]->text, map);
            if (!append(r, map, from->keys[i], from->items[i], where)) {
                return false;
            }
        }
    }
    return true;
}

static bool read_entry(reader *r, int depth, const node *map, node **key, node **item) {
    if (!read_node(r, depth + 1, key) || !expect_kind(r->s, *key, NODE_TEXT, "a key")) {
        return false;
    }
    size_t key_end = r->event.end_mark.index;
    if (!advance(r)) {
        return false;
    }
    bool no_colon = r->event.start_mark.index == key_end || strspn((*key)->text, "-0123456789");
    if (!read_node(r, depth + 1, item)) {
        return false;
    }
    /* YAML reads {axes: 1,2} as axes: 1 and a key 2 with no value. */
    const node *before = map->count ? map->items[map->count - 1] : NULL;
    if (r->brackets && no_colon && (*item)->kind == NODE_NULL && before &&
        before->kind == NODE_TEXT) {
        return MISTAKE(r->s, before->where,
                       "inside { }, a comma ends the value; put brackets around a list, as in "
                       "'%s: [%s,%s]', and quotes around text",
                       map->keys[map->count - 1]->text, before->text, (*key)->text);
    }
    return true;
}

static bool read_map(reader *r, int depth, node *map) {
    name_table *seen = NULL;
    const node *merged = NULL;
    while (advance(r)) {
        if (r->event.type == YAML_MAPPING_END_EVENT) {
            /* All that is merged counts towards the limit, even the keys that are passed over. */
            size_t bytes = map->bytes + (merged ? merged->bytes : 0);
            bool ok = !merged || merge(r, map, &seen, merged, map->where);
            map->bytes = bytes;
            return ok;
        }
        node *key = NULL;
        node *item = NULL;
        if (!read_entry(r, depth, map, &key, &item)) {
            return false;
        }
        const node *first = table_get(seen, key->text);
        if (first) {
            return MISTAKE(r->s, key->where, "duplicate key %s; the first is on line %d",
                           quoted(r->s, key->text), first->where.line);
        }
        table_put(r->s, &seen, key->text, key);
        if (strcmp(key->text, "<<") == 0) {
            merged = item;
        } else if (!append(r, map, key, item, key->where)) {
            return false;
        }
    }
    return false;
}

static bool read_alias(reader *r, place where, node **result) {
    const char *name = (const char *)r->event.data.alias.anchor;
    *result = table_get(r->anchors, name);
    return *result || MISTAKE(r->s, where, "no anchor %s is defined above%s", quoted(r->s, name),
                              suggest(r->s, name, r->anchor_names.items));
}

static bool read_node(reader *r, int depth, node **result) {
    const yaml_event_t *event = &r->event;
    place where = place_of(r, event->start_mark);
    const yaml_char_t *anchor = NULL;
    const yaml_char_t *tag = NULL;
    bool in_brackets = false;
    node_kind kind = NODE_TEXT;
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(r, where, result);
    case YAML_SEQUENCE_START_EVENT:
        kind = NODE_LIST;
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
        in_brackets = event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
        break;
    case YAML_MAPPING_START_EVENT:
        kind = NODE_MAP;
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
        in_brackets = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
        break;
    default:
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    }
    if (tag && tag[0] == '!' && tag[1]) {
        return MISTAKE(r->s, where, "the tag %s has no meaning in a workflow",
                       quoted(r->s, (const char *)tag));
    }
    const char *name = anchor ? scope_format(r->s, "%s", (const char *)anchor) : NULL;

    bool ok = false;
    if (kind == NODE_TEXT) {
        ok = read_scalar(r, where, result);
    } else if (within_limits(r->s, 0, depth + 1, where)) {
        *result = node_new(r->s, kind, where);
        r->brackets += in_brackets;
        ok = kind == NODE_LIST ? read_list(r, depth, *result) : read_map(r, depth, *result);
        r->brackets -= in_brackets;
    }
    /* An anchor is known only once its node is whole, so no node can contain itself. */
    if (ok && name) {
        table_put(r->s, &r->anchors, name, *result);
        names_add(r->s, &r->anchor_names, name);
    }
    return ok;
}

/* ---- The file -------------------------------------------------------------------------------- */

static bool read_stream(reader *r, node **root) {
    *root = NULL;
    while (advance(r)) {
        node *document = NULL;
        if (r->event.type == YAML_STREAM_END_EVENT) {
            return *root || MISTAKE(r->s, ((place){r->file, 1, 1}), "the workflow is empty");
        }
        if (r->event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }
        if (!advance(r) || !read_node(r, 0, &document)) {
            return false;
        }
        if (document->kind != NODE_NULL) {
            if (*root) {
                return MISTAKE(r->s, document->where,
                               "a second YAML document; a file holds one workflow");
            }
            *root = document;
        }
    }
    return false;
}

static bool read_source(reader *r) {
    FILE *stream = fopen(r->file, "rb");
    int cause = errno;
    if (stream) {
        /* Sized by the limit, as a pipe has no size. Pages that stay untouched cost nothing. */
        char *source = scope_alloc(r->s, MAX_WORKFLOW_BYTES + 2, 1);
        r->length = fread(source, 1, MAX_WORKFLOW_BYTES + 1, stream);
        cause = errno;
        r->source = ferror(stream) ? NULL : source;
        fclose(stream);
    }
    if (!r->source) {
        return MISTAKE(r->s, NOWHERE, "cannot read the workflow %s: %s", quoted(r->s, r->file),
                       strerror(cause));
    }
    place start = {r->file, 1, 1};
    if (strncmp(r->source, "\211HDF", 4) == 0) {
        return MISTAKE(r->s, start, "this is an HDF5 file, not a workflow");
    }
    return r->length <= MAX_WORKFLOW_BYTES ||
           MISTAKE(r->s, start, "the workflow is larger than the limit of %d MiB",
                   MAX_WORKFLOW_BYTES >> 20);
}

const node *document_read(scope *s, const char *file) {
    reader r = {.s = s, .file = file};
    if (!read_source(&r)) {
        return NULL;
    }
    if (!yaml_parser_initialize(&r.parser)) {
        out_of_memory();
    }
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)r.source, r.length);
    node *root = NULL;
    bool ok = read_stream(&r, &root);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    return ok ? root : NULL;
}
