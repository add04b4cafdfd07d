#include "manual.h"

#include "json.h"
#include "text.h"

#include <string.h>

void print_help(void) {
    fputs("Correctly rounded sums over HDF5 arrays.\n"
          "\n"
          "Usage:\n"
          "  axfold OPERATION KEY=VALUE... [-o FILE:/PATH]  run one step\n"
          "  axfold run WORKFLOW [--set NAME=VALUE]...      run a workflow\n"
          "  axfold check WORKFLOW [--set NAME=VALUE]...    show its plan; read no array\n"
          "  axfold batch WORKFLOW FILE... [--out FOLDER]   run a workflow on each file\n"
          "  axfold ops [NAME] [--markdown]                 list or explain the operations\n"
          "  axfold show FILE[:/PATH]                       list datasets, shapes and orders\n"
          "  axfold devices                                 list the backends\n"
          "\n"
          "Examples:\n"
          "  axfold sum x=particles.h5:/A axes=1,2 -o scores.h5:/score\n"
          "  axfold sum x=flat.h5:/v x.shape=4,5 x.order=column_major axes=0\n"
          "  axfold sum 'x=[1e16, 1, -1e16]'\n"
          "  axfold run flow.yaml --set input=run7.h5\n"
          "  axfold batch flow.yaml runs/*.h5 --out results\n"
          "\n"
          "Flags:\n"
          "  -o, --output FILE:/PATH  write the step's result there instead of printing it\n"
          "  --set NAME=VALUE         set a variable of the workflow\n"
          "  --out FOLDER             where the relative outputs of a batch go\n"
          "  --list FILE              the inputs of a batch, one a line; - is standard input\n"
          "  --shard I/N              do only part I, from 0, of a batch in N parts\n"
          "  --redo                   do the files of a batch even if they are up to date\n"
          "  --backend NAME           auto (the default), cpu, cuda or openmp\n"
          "  --threads N              use at most N threads\n"
          "  --memory SIZE            the budget for host buffers, as in 64MiB or 2G\n"
          "  --device-memory SIZE     the budget for device buffers\n"
          "  --plugin FILE            load another plugin too; may be repeated\n"
          "  --force                  allow adding to an HDF5 file that Axfold did not write\n"
          "  --json                   print one JSON object, on failure too\n"
          "  --quiet                  print only results and errors\n"
          "  -h, --help, --version\n"
          "\n"
          "Exit codes:\n"
          "  0   done, or already up to date\n"
          "  1   an internal error\n"
          "  2   the command line or workflow is wrong\n"
          "  3   the input is missing or bad, or has no answer\n"
          "  4   the named backend or plugin is not available\n"
          "  5   the output could not, or may not, be written\n"
          "  75  worth retrying: a locked file, memory that others hold\n",
          stdout);
}

/* ---- What the three forms share -------------------------------------------------------------- */

typedef struct wording {
    const char *key; /* in JSON */
    const char *words;
} wording;

static wording port_type(const axfold_port *port) {
    static const wording types[] = {
        [AXFOLD_PORT_OPERAND] = {"operand", "array"},
        [AXFOLD_PORT_OPERANDS] = {"operands", "list of arrays"},
        [AXFOLD_PORT_BOOL] = {"bool", "true or false"},
        [AXFOLD_PORT_INTEGER] = {"integer", "integer"},
        [AXFOLD_PORT_REAL] = {"real", "real number"},
        [AXFOLD_PORT_TEXT] = {"text", "text"},
        [AXFOLD_PORT_CHOICE] = {"choice", "choice"},
        [AXFOLD_PORT_INTEGERS] = {"integers", "list of integers"},
        [AXFOLD_PORT_AXES] = {"axes", "list of axes"},
    };
    return port->type < sizeof types / sizeof *types ? types[port->type]
                                                     : (wording){"unknown", "unknown"};
}

static wording grade(const axfold_operation *op) {
    switch (op->grade) {
    case AXFOLD_GRADE_EXACT:
        return (wording){"exact", "Exact: the correctly rounded result of the inputs."};
    case AXFOLD_GRADE_REPRODUCIBLE:
        return (wording){"reproducible", "Reproducible: the same bits on every backend, thread "
                                         "count and memory budget."};
    default:
        return (wording){NULL, NULL};
    }
}

enum { SECTIONS = 3 };
static const wording sections[SECTIONS] = {
    {"inputs", "Input"}, {"parameters", "Parameter"}, {"results", "Result"}};

static const axfold_port *const *section_ports(const axfold_operation *op, int section) {
    const axfold_port *const *lists[SECTIONS] = {op->inputs, op->parameters, op->results};
    return lists[section];
}

/* "list of axes, required", or "csr or csc, default csr". */
static const char *port_terms(scope *s, const axfold_port *port, int section) {
    const char *type = port->choices ? names_joined(s, port->choices, "or") : port_type(port).words;
    if (port->default_text) {
        return scope_format(s, "%s; default %s", type, port->default_text);
    }
    bool is_result = section == SECTIONS - 1;
    return port->flags & AXFOLD_REQUIRED && !is_result ? scope_format(s, "%s; required", type)
                                                       : type;
}

/* ---- Text ------------------------------------------------------------------------------------ */

static void text_paragraph(const char *text) {
    if (text && *text) {
        putchar('\n');
        put_wrapped(stdout, text, 0);
    }
}

static void text_operation(scope *s, const axfold_operation *op) {
    put_wrapped(stdout, scope_format(s, "%s: %s", op->name, op->summary), 0);
    text_paragraph(op->help);
    text_paragraph(grade(op).words);
    for (int section = 0; section < SECTIONS; section++) {
        const axfold_port *const *port = section_ports(op, section);
        if (*port) {
            printf("\n%ss:\n", sections[section].words);
        }
        for (; *port; port++) {
            const char *terms = port_terms(s, *port, section);
            fputs("  ", stdout);
            put_wrapped(stdout, scope_format(s, "%s (%s)", (*port)->name, terms), 2);
            if ((*port)->help) {
                fputs("      ", stdout);
                put_wrapped(stdout, (*port)->help, 6);
            }
        }
    }
}

static void text_index(scope *s, const registry *plugins) {
    name_list cells = {0};
    for (size_t i = 0; i < plugins->names.count; i++) {
        const axfold_operation *op = &registry_find(plugins, plugins->names.items[i])->about;
        names_add(s, &cells, op->name);
        names_add(s, &cells, op->summary);
    }
    put_table(stdout, "", cells.items, cells.count, 2);
}

/* ---- Markdown -------------------------------------------------------------------------------- */

static const char *markdown_cell(scope *s, const char *text) {
    char *cell = scope_alloc(s, text ? strlen(text) + 1 : 1, 2);
    for (char *end = cell; text && *text; text++) {
        if (*text == '|') {
            *end++ = '\\';
        }
        *end++ = (char)(*text == '\n' ? ' ' : *text);
    }
    return cell;
}

static void markdown_operation(scope *s, const axfold_operation *op) {
    put_line(stdout, "## %s", op->name);
    text_paragraph(op->summary);
    text_paragraph(op->help);
    text_paragraph(grade(op).words);
    for (int section = 0; section < SECTIONS; section++) {
        const axfold_port *const *port = section_ports(op, section);
        if (*port) {
            printf("\n| %s | Type | Meaning |\n|---|---|---|\n", sections[section].words);
        }
        for (; *port; port++) {
            put_line(stdout, "| `%s` | %s | %s |", (*port)->name,
                     markdown_cell(s, port_terms(s, *port, section)),
                     markdown_cell(s, (*port)->help));
        }
    }
}

static void markdown_index(scope *s, const registry *plugins) {
    fputs("# Operations\n\n"
          "This page is the output of `axfold ops --markdown`. [Workflows](workflows.md) explains\n"
          "how to give inputs and parameters.\n\n"
          "| Operation | Summary |\n|---|---|\n",
          stdout);
    for (size_t i = 0; i < plugins->names.count; i++) {
        const axfold_operation *op = &registry_find(plugins, plugins->names.items[i])->about;
        put_line(stdout, "| [`%s`](#%s) | %s |", op->name, op->name, markdown_cell(s, op->summary));
    }
    for (size_t i = 0; i < plugins->names.count; i++) {
        putchar('\n');
        markdown_operation(s, &registry_find(plugins, plugins->names.items[i])->about);
    }
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static void json_port(json *out, const axfold_port *port) {
    json_open(out, NULL, '{');
    json_text(out, "name", port->name);
    json_text(out, "type", port_type(port).key);
    json_bool(out, "required", port->flags & AXFOLD_REQUIRED);
    json_text(out, "default", port->default_text);
    json_open(out, "choices", '[');
    for (const char *const *choice = port->choices; choice && *choice; choice++) {
        json_text(out, NULL, *choice);
    }
    json_close(out, ']');
    json_text(out, "help", port->help);
    json_close(out, '}');
}

static void json_operation(json *out, const operation *found) {
    const axfold_operation *op = &found->about;
    json_open(out, NULL, '{');
    json_text(out, "name", op->name);
    json_text(out, "plugin", found->owner->table.name);
    json_text(out, "grade", grade(op).key);
    json_text(out, "summary", op->summary);
    json_text(out, "help", op->help);
    for (int section = 0; section < SECTIONS; section++) {
        json_open(out, sections[section].key, '[');
        for (const axfold_port *const *port = section_ports(op, section); *port; port++) {
            json_port(out, *port);
        }
        json_close(out, ']');
    }
    json_close(out, '}');
}

static void json_operations(const registry *plugins, const operation *only) {
    json out = {stdout, false};
    json_open(&out, NULL, '{');
    json_open(&out, "operations", '[');
    for (size_t i = 0; i < plugins->names.count; i++) {
        const operation *op = registry_find(plugins, plugins->names.items[i]);
        if (!only || op == only) {
            json_operation(&out, op);
        }
    }
    json_close(&out, ']');
    json_close(&out, '}');
    putchar('\n');
}

bool print_operations(scope *s, const registry *plugins, const char *name, manual_form form) {
    const operation *only = name ? registry_need(s, plugins, name, NOWHERE) : NULL;
    if (name && !only) {
        return false;
    }
    if (form == MANUAL_JSON) {
        json_operations(plugins, only);
    } else if (only) {
        (form == MANUAL_MARKDOWN ? markdown_operation : text_operation)(s, &only->about);
    } else {
        (form == MANUAL_MARKDOWN ? markdown_index : text_index)(s, plugins);
    }
    return true;
}
