/* The first half of a job: see job.h. */
#include "convert.h"
#include "invoke.h"
#include "job.h"
#include "paths.h"
#include "recipe.h"

#include <axfold/helpers.h>

#include <fnmatch.h>
#include <glob.h>

/* ---- A step that reads what an earlier one writes -------------------------------------------- */

static const char *one_name(scope *s, const char *file) {
    return real_name(&(resolver){.s = s}, file);
}

/* Outputs appear only at the end, so such a step would get nothing or, worse, the last run's.
 * written holds the earlier steps by their real "file:/dataset". */
static bool check_not_written(scope *s, const name_table *written, const operand *o,
                              const char *file) {
    char *name = scope_format(s, "%s:%s", one_name(s, file), o->value.dataset);
    const char *dataset = name + strlen(name) - strlen(o->value.dataset);
    for (char *cut = strchr(name, '\0'); cut > dataset; cut = strrchr(name, '/')) {
        *cut = '\0';
        const step *writer = table_get(written, name);
        if (writer) {
            const char *advice = writer->name
                                     ? scope_format(s, "use its name, %s", quoted(s, writer->name))
                                     : "give that step a name and use it";
            return MISTAKE(s, o->fields->where,
                           "%s:%s is written by the step on line %d only when the run ends; %s, "
                           "as the input",
                           file, o->value.dataset, writer->source->where.line, advice);
        }
    }
    return true;
}

/* Whether a pattern matches a file, or will once that exists. */
static bool will_match(scope *s, const char *pattern, const char *file) {
    const char *slash = strrchr(pattern, '/');
    const char *real = one_name(s, file);
    const char *name = strrchr(real, '/');
    if (!name || fnmatch(slash ? slash + 1 : pattern, name + 1, FNM_PERIOD) != 0) {
        return false;
    }
    const char *folder = slash ? scope_copy(s, pattern, (size_t)(slash - pattern) + 1) : ".";
    glob_t folders = {0};
    bool found = false;
    if (glob(folder, GLOB_NOSORT, NULL, &folders) == 0) {
        for (size_t i = 0; i < folders.gl_pathc && !found; i++) {
            found =
                strcmp(one_name(s, scope_format(s, "%s%s", folders.gl_pathv[i], name)), real) == 0;
        }
    }
    globfree(&folders);
    return found;
}

static bool check_input(scope *s, const job *j, const step *st, const name_table *written,
                        const operand *o) {
    if (!axfold_member_integer(o->value.options, "glob")) {
        return check_not_written(s, written, o, o->value.text);
    }
    for (size_t i = 0; i < st->index; i++) {
        const axfold_value *output = j->flow->steps[i].output;
        if (output && will_match(s, o->value.text, output->text) &&
            !check_not_written(s, written, o, output->text)) {
            return false;
        }
    }
    return true;
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static const axfold_value *describe(scope *s, job *j, const axfold_value *value,
                                    const node *fields) {
    handover h = {
        .plugins = j->flow->plugins, .planning = true, .fields = fields, .copies = &j->kept};
    return value ? hand_over(s, &h, value) : NULL;
}

static bool plan_step(scope *s, job *j, const step *st, const name_table *written) {
    for (size_t i = 0; written && i < st->operand_count; i++) {
        const operand *o = &st->operands[i];
        if (o->value.kind == AXFOLD_FILE && !check_input(s, j, st, written, o)) {
            return false;
        }
    }
    /* The operation goes first, as its messages know the inputs by name. */
    axfold_value *plan = invoke(s, j, st, true);
    if (!plan) {
        return false;
    }
    handles_add(s, &j->kept, plan);
    stage *planned = &j->stages[st->index];
    planned->plan = plan;
    planned->inputs = scope_alloc(s, st->operand_count, sizeof(const axfold_value *));
    for (size_t i = 0; i < st->operand_count; i++) {
        const operand *o = &st->operands[i];
        planned->inputs[i] = describe(s, j, operand_value(s, j, o, true), o->fields);
        if (!planned->inputs[i]) {
            return false;
        }
    }
    planned->outcome = describe(s, j, plan, st->source);
    return planned->outcome != NULL;
}

/* ---- Outputs --------------------------------------------------------------------------------- */

static bool protect_inputs(scope *s, job *j, bool patterns) {
    for (const step *st = j->flow->steps; st < j->flow->steps + j->flow->count; st++) {
        for (size_t i = 0; i < st->operand_count; i++) {
            const operand *o = &st->operands[i];
            axfold_error error = NO_ERROR;
            if (o->value.kind == AXFOLD_FILE &&
                patterns == (axfold_member_integer(o->value.options, "glob") != 0) &&
                !succeeded(s, j->flow->plugins->files->protect(j->outputs, &o->value, &error),
                           &error, o->fields->where)) {
                return false;
            }
        }
    }
    return true;
}

/* Before the steps are planned, as the set keeps protected files open, which spares them that. */
static bool begin_outputs(scope *s, job *j) {
    axfold_error error = NO_ERROR;
    axfold_status status = AXFOLD_OK;
    j->outputs = j->rules.shared;
    if (!j->outputs) {
        status = registry_begin(j->flow->plugins, j->rules.force, &j->outputs, &error);
    }
    return succeeded(s, status, &error, NOWHERE) && protect_inputs(s, j, false);
}

static bool claim_output(scope *s, job *j, const step *st, const char *flow_text) {
    stage *planned = &j->stages[st->index];
    bool traceable = false;
    planned->recipe = recipe_of(s, j, st, flow_text, &traceable);
    const axfold_value *description = output_value(s, j, st, true, &j->kept);
    if (!description) {
        return false;
    }
    int32_t up_to_date = 0;
    axfold_error error = NO_ERROR;
    axfold_status status = j->flow->plugins->files->claim(j->outputs, st->output, description,
                                                          planned->recipe, &up_to_date, &error);
    planned->up_to_date = up_to_date && traceable && !j->rules.redo;
    return succeeded(s, status, &error, field_place(st->output_fields, error.argument));
}

static bool claim_outputs(scope *s, job *j) {
    const workflow *flow = j->flow;
    bool ok = protect_inputs(s, j, true);
    const char *flow_text = workflow_text(s, flow);
    for (size_t i = 0; ok && i < flow->count; i++) {
        ok = !flow->steps[i].output || claim_output(s, j, &flow->steps[i], flow_text);
    }
    return ok;
}

/* ---- The whole ------------------------------------------------------------------------------- */

static void choose_steps(job *j) {
    for (size_t index = j->flow->count; index-- > 0;) {
        const step *st = &j->flow->steps[index];
        stage *planned = &j->stages[index];
        if (!planned->runs) {
            planned->runs = step_prints(st) || (st->output && !planned->up_to_date);
            planned->last_user = index;
        }
        for (size_t i = 0; planned->runs && i < st->operand_count; i++) {
            const step *from = st->operands[i].from;
            if (from && !j->stages[from->index].runs) {
                j->stages[from->index].runs = true;
                j->stages[from->index].last_user = index;
            }
        }
    }
}

bool job_has_work(const job *j) {
    for (size_t i = 0; i < j->flow->count; i++) {
        if (j->stages[i].runs) {
            return true;
        }
    }
    return false;
}

/* Whether the step depends on nothing but the workflow, Axfold's version and the files it names. */
static bool is_plain(const workflow *flow, const step *st) {
    for (size_t i = 0; i < st->operand_count; i++) {
        if (axfold_member_integer(st->operands[i].value.options, "glob")) {
            return false;
        }
    }
    return st->op->owner == flow->plugins->builtin;
}

bool job_plan_nothing(scope *s, job *j, const workflow *flow) {
    *j = (job){.flow = flow, .stages = scope_alloc(s, flow->count, sizeof(stage))};
    const axfold_files *files = flow->plugins->files;
    axfold_context *context = flow->plugins->builtin->context;
    const char *text = workflow_text(s, flow);
    bool ok = true;
    for (size_t i = 0; ok && i < flow->count; i++) {
        const step *st = &flow->steps[i];
        int32_t up_to_date = 0;
        ok = is_plain(flow, st) && !step_prints(st);
        if (ok && st->output) {
            files->unchanged(context, st->output->text, text, &up_to_date, NULL);
            ok = j->stages[i].up_to_date = up_to_date;
        }
    }
    return ok;
}

bool job_plan(scope *s, job *j, const workflow *flow, job_rules rules) {
    *j = (job){.flow = flow, .rules = rules, .stages = scope_alloc(s, flow->count, sizeof(stage))};
    if (!begin_outputs(s, j)) {
        return false;
    }
    name_table *written = NULL;
    for (size_t i = 0; i < flow->count; i++) {
        step *st = &flow->steps[i];
        if (!plan_step(s, j, st, written)) {
            return false;
        }
        if (st->output) {
            const char *file = one_name(s, st->output->text);
            table_put(s, &written, scope_format(s, "%s:%s", file, st->output->dataset), st);
        }
    }
    if (written && !claim_outputs(s, j)) {
        return false;
    }
    choose_steps(j);
    return true;
}
