#include "inspect.h"

#include "console.h"
#include "operand.h"
#include "print.h"
#include "text.h"

#include <axfold/helpers.h>

#include <unistd.h>

/* ---- Datasets -------------------------------------------------------------------------------- */

static const char *storage_text(scope *s, const axfold_value *meta) {
    const char *layout = axfold_member_text(meta, "layout");
    const char *filters = axfold_member_text(meta, "filters");
    const axfold_value *chunks = axfold_member(meta, "chunks");
    const char *text = layout ? layout : "";
    if (chunks) {
        text = scope_format(s, "%s %s", text, integers_text(s, chunks));
    }
    return filters && *filters ? scope_format(s, "%s, %s", text, filters) : text;
}

/* Its order, and then what stands between its stored numbers and its values. */
static const char *reading_text(scope *s, const axfold_value *item, const axfold_value *meta) {
    const char *text = order_text(s, item);
    const char *missing = axfold_member_text(meta, "missing");
    const char *packing = axfold_member_text(meta, "packing");
    text = missing ? scope_format(s, "%s%smissing: %s", text, *text ? "; " : "", missing) : text;
    return packing ? scope_format(s, "%s%spacked: %s", text, *text ? "; " : "", packing) : text;
}

static void print_datasets(scope *s, const axfold_value *listing) {
    name_list cells = {0};
    for (uint64_t i = 0; i < listing->count; i++) {
        const axfold_value *item = listing->items[i];
        names_add(s, &cells, listing->names[i]);
        names_add(s, &cells,
                  item->kind == AXFOLD_TEXT ? scope_format(s, "cannot be read: %s", item->text)
                                            : type_text(s, item));
        const axfold_value *values = axfold_member(item, "data"); /* of a sparse matrix */
        const axfold_value *meta = values ? values->meta : item->meta;
        names_add(s, &cells, storage_text(s, meta));
        names_add(s, &cells, reading_text(s, item, meta));
    }
    put_table(stdout, "", cells.items, cells.count, 4);
    if (listing->count == 0) {
        console_note("no datasets");
    }
}

static void json_datasets(const char *file, const axfold_value *listing) {
    json out = {stdout, false};
    json_open(&out, NULL, '{');
    json_text(&out, "file", file);
    json_open(&out, "datasets", '[');
    for (uint64_t i = 0; i < listing->count; i++) {
        const axfold_value *item = listing->items[i];
        bool readable = item->kind != AXFOLD_TEXT;
        json_open(&out, NULL, '{');
        json_text(&out, "dataset", listing->names[i]);
        json_value(&out, "value", readable ? item : NULL, false);
        json_text(&out, "problem", readable ? NULL : item->text);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_close(&out, '}');
    putchar('\n');
}

bool show_file(scope *s, const registry *plugins, const char *target, bool as_json) {
    axfold_value location = axfold_file(target, "/");
    if (access(target, F_OK) != 0) {
        split_location(s, target, &location);
    }
    axfold_value *listing = NULL;
    axfold_error error = NO_ERROR;
    axfold_status status =
        plugins->files->list(plugins->builtin->context, &location, &listing, &error);
    if (!succeeded(s, status, &error, NOWHERE)) {
        return false;
    }
    if (as_json) {
        json_datasets(location.text, listing);
    } else {
        print_datasets(s, listing);
    }
    axfold_release(listing);
    return true;
}

/* ---- Backends -------------------------------------------------------------------------------- */

static void print_backends(scope *s, const axfold_value *backends) {
    name_list cells = {0};
    for (uint64_t i = 0; i < backends->count; i++) {
        const axfold_value *backend = backends->items[i];
        const char *detail = axfold_member_text(backend, "detail");
        names_add(s, &cells, axfold_member_text(backend, "name"));
        names_add(s, &cells, axfold_member_integer(backend, "available") ? "available" : "missing");
        names_add(s, &cells, detail ? detail : "");
    }
    put_table(stdout, "", cells.items, cells.count, 3);
}

static void json_backends(const axfold_value *backends) {
    json out = {stdout, false};
    json_open(&out, NULL, '{');
    json_open(&out, "backends", '[');
    for (uint64_t i = 0; i < backends->count; i++) {
        const axfold_value *backend = backends->items[i];
        json_open(&out, NULL, '{');
        json_text(&out, "name", axfold_member_text(backend, "name"));
        json_bool(&out, "available", axfold_member_integer(backend, "available"));
        json_bool(&out, "on_device", axfold_member_integer(backend, "on_device"));
        json_text(&out, "detail", axfold_member_text(backend, "detail"));
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_close(&out, '}');
    putchar('\n');
}

bool show_devices(scope *s, const registry *plugins, bool as_json) {
    const plugin *builtin = plugins->builtin;
    axfold_value *backends = NULL;
    axfold_error error = NO_ERROR;
    if (!succeeded(s, builtin->table.backends(builtin->context, &backends, &error), &error,
                   NOWHERE)) {
        return false;
    }
    if (as_json) {
        json_backends(backends);
    } else {
        print_backends(s, backends);
    }
    axfold_release(backends);
    return true;
}
