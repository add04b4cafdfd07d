#include "plugin/arguments.h"

#include <inttypes.h>
#include <strings.h>

/* Deep enough for a list of records with options; deeper is taken for a cycle. */
enum { MAX_DEPTH = 16 };

const char *axf_kind_name(const axfold_value *value) {
    static const char *const names[] = {"nothing",       "true or false", "an integer",
                                        "a real number", "text",          "an array",
                                        "a dataset",     "a list",        "a record"};
    return value->kind <= AXFOLD_RECORD ? names[value->kind] : "a value of an unknown kind";
}

axfold_status axf_blame(axfold_status status, const char *argument, axfold_error *error) {
    if (status == AXFOLD_OK || !error) {
        return status;
    }
    char option[sizeof error->argument];
    memcpy(option, error->argument, sizeof option);
    snprintf(error->argument, sizeof error->argument, "%.30s%s%.30s", argument,
             option[0] ? "." : "", option);
    return status;
}

static bool is_sound(const axfold_value *value, int depth) {
    /* The fields of the first version, which every host has. */
    const size_t least = offsetof(axfold_value, owner) + sizeof value->owner;
    if (!value || value->struct_size < least || depth > MAX_DEPTH ||
        (value->kind == AXFOLD_TEXT && !value->text)) {
        return false;
    }
    bool record = value->kind == AXFOLD_RECORD;
    for (uint64_t i = 0; (record || value->kind == AXFOLD_LIST) && i < value->count; i++) {
        if (!value->items || !is_sound(value->items[i], depth + 1) ||
            (record && (!value->names || !value->names[i]))) {
            return false;
        }
    }
    return (!value->options || is_sound(value->options, depth + 1)) &&
           (!value->meta || is_sound(value->meta, depth + 1));
}

axfold_status axf_check_value(const axfold_value *value, const char *name, axfold_error *error) {
    return is_sound(value, 0)
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_INVALID, name,
                             "%s: a value is NULL, or lacks its struct_size, text, items or names",
                             name);
}

uint64_t axf_item_count(const axfold_value *value) {
    return value->kind == AXFOLD_LIST ? value->count : 1;
}

const axfold_value *axf_item(const axfold_value *value, uint64_t i) {
    return value->kind == AXFOLD_LIST ? value->items[i] : value;
}

static void append(char *list, size_t size, const char *name) {
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", name);
}

static const char *find_choice(const axfold_port *port, const char *text) {
    const char *const *choice = port->choices;
    while (*choice && strcasecmp(*choice, text) != 0) {
        choice++;
    }
    return *choice;
}

#define KIND(kind) (1U << AXFOLD_##kind)

static axfold_status check_type(const axfold_port *port, const axfold_value *value,
                                const char *argument, axfold_error *error) {
    static const struct {
        unsigned kinds;
        bool several;
        const char *wanted;
    } types[] = {
        [AXFOLD_PORT_OPERAND] = {KIND(ARRAY) | KIND(FILE) | KIND(RECORD), false,
                                 "an array or a dataset"},
        [AXFOLD_PORT_OPERANDS] = {KIND(ARRAY) | KIND(FILE) | KIND(RECORD), true,
                                  "arrays or datasets"},
        [AXFOLD_PORT_BOOL] = {KIND(BOOL), false, "true or false"},
        [AXFOLD_PORT_INTEGER] = {KIND(INTEGER), false, "an integer"},
        [AXFOLD_PORT_REAL] = {KIND(REAL) | KIND(INTEGER), false, "a number"},
        [AXFOLD_PORT_TEXT] = {KIND(TEXT), false, "text"},
        [AXFOLD_PORT_CHOICE] = {KIND(TEXT), false, "text"},
        [AXFOLD_PORT_INTEGERS] = {KIND(INTEGER), true, "integers"},
        [AXFOLD_PORT_AXES] = {KIND(INTEGER) | KIND(TEXT), true, "axis numbers or names"},
    };
    bool several = types[port->type].several;
    for (uint64_t i = 0; i < (several ? axf_item_count(value) : 1); i++) {
        const axfold_value *item = several ? axf_item(value, i) : value;
        if (item->kind > AXFOLD_RECORD || !(types[port->type].kinds >> item->kind & 1)) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s must be %s, not %s", argument,
                               types[port->type].wanted, axf_kind_name(item));
        }
        bool is_operand = types[port->type].kinds & KIND(ARRAY);
        AXF_TRY(is_operand ? AXFOLD_OK : axf_refuse_options(item, argument, error));
    }
    AXF_TRY(value->kind == AXFOLD_LIST ? axf_refuse_options(value, argument, error) : AXFOLD_OK);
    if (port->type == AXFOLD_PORT_CHOICE && !find_choice(port, value->text)) {
        char choices[512] = "";
        for (const char *const *choice = port->choices; *choice; choice++) {
            append(choices, sizeof choices, *choice);
        }
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s is '%s'; it must be one of %s",
                           argument, value->text, choices);
    }
    return AXFOLD_OK;
}

/* A record's names, and what may be in it. */
typedef struct signature {
    const char *owner;
    const char *noun;
    bool qualified; /* errors name its members as owner.member */
    const axfold_port *const *lists[2];
} signature;

static axfold_status check_member(const signature *takes, const axfold_value *record, uint64_t i,
                                  axfold_error *error) {
    const char *name = record->names[i];
    char argument[64];
    snprintf(argument, sizeof argument, "%s%s%s", takes->qualified ? takes->owner : "",
             takes->qualified ? "." : "", name);
    if (axfold_member(record, name) != record->items[i]) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s is given twice", argument);
    }
    char known[512] = "";
    for (int pass = 0; pass < 2; pass++) {
        for (int list = 0; list < 2 && takes->lists[list]; list++) {
            for (const axfold_port *const *port = takes->lists[list]; *port; port++) {
                if (pass == 1) {
                    append(known, sizeof known, (*port)->name);
                } else if (strcmp((*port)->name, name) == 0) {
                    return check_type(*port, record->items[i], argument, error);
                }
            }
        }
    }
    return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s takes no %s '%s'; it takes %s",
                       takes->owner, takes->noun, name, known[0] ? known : "none");
}

static axfold_status check_record(const signature *takes, const axfold_value *record,
                                  axfold_error *error) {
    if (record && record->kind != AXFOLD_RECORD) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL, "the %ss of %s must be a record, not %s",
                           takes->noun, takes->owner, axf_kind_name(record));
    }
    for (uint64_t i = 0; record && i < record->count; i++) {
        if (record->items[i]->kind != AXFOLD_NONE) {
            AXF_TRY(check_member(takes, record, i, error));
        }
    }
    for (int list = 0; list < 2 && takes->lists[list]; list++) {
        for (const axfold_port *const *port = takes->lists[list]; *port; port++) {
            if ((*port)->flags & AXFOLD_REQUIRED && !axfold_member(record, (*port)->name)) {
                return AXFOLD_FAIL(error, AXFOLD_INVALID, (*port)->name, "%s needs the %s '%s'",
                                   takes->owner, takes->noun, (*port)->name);
            }
        }
    }
    return AXFOLD_OK;
}

axfold_status axf_check_arguments(const axfold_operation *operation, const axfold_value *arguments,
                                  axfold_error *error) {
    if (arguments) {
        AXF_TRY(axf_check_value(arguments, "arguments", error));
    }
    signature takes = {
        operation->name, "argument", false, {operation->inputs, operation->parameters}};
    return check_record(&takes, arguments, error);
}

axfold_status axf_check_options(const axfold_value *options, const axfold_port *const *known,
                                const char *owner, axfold_error *error) {
    signature takes = {owner, "option", true, {known, NULL}};
    return check_record(&takes, options, error);
}

axfold_status axf_refuse_options(const axfold_value *value, const char *owner,
                                 axfold_error *error) {
    static const axfold_port *const none[] = {NULL};
    return value->options ? axf_check_options(value->options, none, owner, error) : AXFOLD_OK;
}

axfold_status axf_check_members(const axfold_value *record, const axfold_port *const *known,
                                const char *owner, axfold_error *error) {
    signature takes = {owner, "member", true, {known, NULL}};
    return check_record(&takes, record, error);
}

bool axf_flag(const axfold_value *arguments, const axfold_port *port) {
    const axfold_value *value = axfold_member(arguments, port->name);
    return value ? value->integer != 0 : strcmp(port->default_text, "true") == 0;
}

const char *axf_choice(const axfold_value *arguments, const axfold_port *port) {
    const char *text = axfold_member_text(arguments, port->name);
    return text ? find_choice(port, text) : port->default_text;
}

axfold_status axf_read_extents(const axfold_value *value, const char *name, int *rank,
                               int64_t *extents, axfold_error *error) {
    uint64_t count = value ? axf_item_count(value) : 0;
    if (count > AXFOLD_MAX_RANK) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s has %" PRIu64 " axes; the most is %d",
                           name, count, AXFOLD_MAX_RANK);
    }
    *rank = (int)count;
    for (uint64_t i = 0; i < count; i++) {
        extents[i] = axf_item(value, i)->integer;
        if (extents[i] < 0) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s has the negative extent %" PRId64,
                               name, extents[i]);
        }
    }
    return AXFOLD_OK;
}

void axf_label_of(const axfold_value *value, const char *name, char *label, size_t size) {
    if (value->kind == AXFOLD_FILE) {
        snprintf(label, size, "%s:%s", value->text, value->dataset);
    } else {
        snprintf(label, size, "%s", name);
    }
}
