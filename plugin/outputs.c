#include "plugin/outputs.h"

#include "plugin/arguments.h"
#include "plugin/boxes.h"
#include "plugin/sparse.h"
#include "plugin/state.h"

#include <stdlib.h>

struct axfold_outputs {
    axfold_context *context;
    io_outputs *staged;
};

axfold_status axf_check_location(const axfold_value *location, const char *name,
                                 axfold_error *error) {
    AXF_TRY(axf_check_value(location, name, error));
    return location->kind == AXFOLD_FILE && location->text && location->dataset
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s must name a file and a path in it",
                             name);
}

axfold_status axf_begin_outputs(axfold_context *context, uint64_t flags, axfold_outputs **created,
                                axfold_error *error) {
    if (created) {
        *created = NULL;
    }
    if (!context || !created || flags & ~(uint64_t)(AXFOLD_FORCE | AXFOLD_NO_SEAL)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "begin needs a context, known flags and a place for the set");
    }
    axfold_outputs *outputs = calloc(1, sizeof *outputs);
    if (!outputs) {
        return AXF_OUT_OF_MEMORY(error);
    }
    outputs->context = context;
    axfold_status status = io_begin(flags, &outputs->staged, error);
    if (status != AXFOLD_OK) {
        free(outputs);
        return status;
    }
    *created = outputs;
    return AXFOLD_OK;
}

static axfold_status check_set(const axfold_outputs *outputs, axfold_error *error) {
    return outputs ? AXFOLD_OK
                   : AXFOLD_FAIL(error, AXFOLD_INVALID, NULL, "the call needs a set of outputs");
}

axfold_status axf_protect_input(axfold_outputs *outputs, const axfold_value *location,
                                axfold_error *error) {
    AXF_TRY(check_set(outputs, error));
    AXF_TRY(axf_check_location(location, "input", error));
    AXF_TRY(axf_check_input_options(location, "input", true, error));
    if (!axfold_member_integer(location->options, "glob")) {
        return io_protect(outputs->staged, location->text, location->dataset, error);
    }
    io_matches matches;
    axfold_status status = io_match(location->text, &matches, error);
    for (int64_t i = 0; i < matches.count && status == AXFOLD_OK; i++) {
        status = io_protect(outputs->staged, matches.files[i], location->dataset, error);
    }
    io_free_matches(&matches);
    return status;
}

/* A claim or a write, as it goes down through the members of a record. */
typedef struct request {
    axfold_outputs *outputs;
    io_output output;
    io_recipe recipe;
    bool writing;
    bool up_to_date;
} request;

static axfold_status read_request(const axfold_value *location, const axfold_value *value,
                                  const axfold_value *recipe, request *r, axfold_error *error) {
    static const axfold_port compression = AXF_PORT("compression", AXFOLD_PORT_TEXT);
    static const axfold_port chunks = AXF_PORT("chunks", AXFOLD_PORT_INTEGERS);
    static const axfold_port *const options[] = {&compression, &chunks, NULL};
    static const axfold_port step = AXF_PORT("step", AXFOLD_PORT_TEXT);
    static const axfold_port inputs = AXF_PORT("inputs", AXFOLD_PORT_TEXT);
    static const axfold_port workflow = AXF_PORT("workflow", AXFOLD_PORT_TEXT);
    static const axfold_port *const fields[] = {&step, &inputs, &workflow, NULL};

    AXF_TRY(check_set(r->outputs, error));
    AXF_TRY(axf_check_location(location, "output", error));
    AXF_TRY(axf_check_options(location->options, options, "output", error));
    AXF_TRY(axf_check_value(value, "value", error));
    AXF_TRY(recipe ? axf_check_value(recipe, "recipe", error) : AXFOLD_OK);
    AXF_TRY(axf_check_options(recipe, fields, "recipe", error));

    r->output = (io_output){.file = location->text,
                            .dataset = location->dataset,
                            .compression = axfold_member_text(location->options, "compression")};
    r->recipe = (io_recipe){.step = axfold_member_text(recipe, "step"),
                            .inputs = axfold_member_text(recipe, "inputs"),
                            .workflow = axfold_member_text(recipe, "workflow"),
                            .version = AXFOLD_VERSION,
                            .backend = axfold_member_text(value->meta, "backend")};
    return axf_read_extents(axfold_member(location->options, "chunks"), "output.chunks",
                            &r->output.chunk_rank, r->output.chunks, error);
}

typedef struct pulling {
    axfold_context *context;
    const axf_array *array;
} pulling;

static axfold_status pull_box(void *user, const io_box *box, void *buffer, axfold_error *error) {
    const pulling *from = user;
    AXF_TRY(axf_read_box(from->context, from->array, box, buffer, error));
    /* The writer may pull a box twice. */
    uint64_t count = (uint64_t)axf_product(from->array->form.rank, box->count);
    uint64_t left = from->context->progress.total - from->context->progress.done;
    from->context->progress.done += count < left ? count : left;
    return axf_poll_host(from->context, error);
}

static axfold_status run_on_pool(void *pool, int workers, int64_t tasks, io_task task, void *job,
                                 axfold_error *error) {
    return axf_pool_run(pool, workers, tasks, task, job, error);
}

static io_result result_of(pulling *from) {
    int64_t budget = axf_tile_budget(from->context, from->array->device);
    return (io_result){
        .array = from->array->form,
        .buffer_bytes = (size_t)budget,
        .read = pull_box,
        .user = from,
        .crew = {(int)from->context->options.threads, run_on_pool, from->context->pool}};
}

static axfold_status write_array(const request *r, const axfold_value *value,
                                 const axf_array *array, axfold_error *error) {
    axfold_context *context = r->outputs->context;
    const char *dims[AXFOLD_MAX_RANK];
    pulling from = {context, array};
    io_result result = result_of(&from);
    result.has_skipped = axfold_member(value->meta, "skipped") != NULL;
    result.skipped = axfold_member_integer(value->meta, "skipped");
    for (int i = 0; i < array->form.rank; i++) {
        dims[i] = array->dims[i] ? array->dims[i] : "";
        result.dims = array->dims[i] ? dims : result.dims;
    }
    axf_start_progress(context, (uint64_t)axf_product(array->form.rank, array->form.shape));
    AXF_TRY(axf_blame(io_write(r->outputs->staged, &r->output, &result, &r->recipe, error),
                      "output", error));
    return axf_verify_array(array, error);
}

static axfold_status submit(request *r, const axfold_value *value, axfold_error *error);

static axfold_status write_member(request *r, const axfold_value *value, axfold_error *error) {
    if (value->kind != AXFOLD_TEXT) {
        return submit(r, value, error);
    }
    return axf_blame(
        io_write_text_member(r->outputs->staged, &r->output, value->text, &r->recipe, error),
        "output", error);
}

static axfold_status write_members(const request *group, const axfold_value *record,
                                   axfold_error *error) {
    io_fact facts[AXF_STATE_FACTS];
    int count = 0;
    if (axf_is_state(record)) {
        axf_state state;
        AXF_TRY(axf_open_state(record, "value", "value", AXF_WITH_DATA, &state, error));
        count = axf_state_facts(&state, facts);
        axf_close_state(&state);
    }
    AXF_TRY(axf_blame(
        io_write_group(group->outputs->staged, &group->output, facts, count, &group->recipe, error),
        "output", error));
    for (uint64_t i = 0; i < record->count; i++) {
        const char *name = record->names[i];
        uint32_t kind = record->items[i]->kind;
        if (kind == AXFOLD_NONE || (count && (kind == AXFOLD_TEXT || kind == AXFOLD_INTEGER))) {
            continue;
        }
        if (!name[0] || strchr(name, '/')) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, "value",
                               "a member named '%s' cannot be stored in a group", name);
        }
        char *path = NULL;
        if (asprintf(&path, "%s/%s", group->output.dataset, name) < 0) {
            return AXF_OUT_OF_MEMORY(error);
        }
        request member = *group;
        member.output.dataset = path;
        /* Chunks are asked for in the result's shape, which these rows do not have. */
        if (count && strcmp(name, axf_state_array_names[AXF_REST]) == 0) {
            member.output.chunk_rank = 0;
        }
        axfold_status status = write_member(&member, record->items[i], error);
        free(path);
        AXF_TRY(status);
    }
    return AXFOLD_OK;
}

static axfold_status claim_array(request *r, const io_array *form, axfold_error *error) {
    return axf_blame(
        io_claim(r->outputs->staged, &r->output, form, &r->recipe, &r->up_to_date, error), "output",
        error);
}

static axfold_status write_sparse(const request *r, const axf_sparse *sparse, axfold_error *error) {
    bool whole = sparse->mirror == AXF_NO_MIRROR;
    io_sparse_result result = {
        .form = {.format = axf_format_names[sparse->format],
                 .structure = whole ? NULL : axf_structure_name(sparse->mirror, sparse->triangle),
                 .shape = {sparse->shape[0], sparse->shape[1]},
                 .base = sparse->base}};
    pulling from[AXF_MEMBERS];
    int64_t elements = 0;
    for (int i = 0; i < AXF_MEMBERS; i++) {
        from[i] = (pulling){r->outputs->context, &sparse->members[i]};
        result.members[i] = result_of(&from[i]);
        result.members[i].array.order = IO_ROW_MAJOR;
        elements += sparse->members[i].form.shape[0];
    }
    axf_start_progress(r->outputs->context, (uint64_t)elements);
    AXF_TRY(axf_blame(io_write_sparse(r->outputs->staged, &r->output, &result, &r->recipe, error),
                      "output", error));
    for (int i = 0; i < AXF_MEMBERS; i++) {
        AXF_TRY(axf_verify_array(&sparse->members[i], error));
    }
    return AXFOLD_OK;
}

static axfold_status submit_sparse(request *r, const axfold_value *value, axfold_error *error) {
    if (r->output.chunk_rank > 1) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "output.chunks",
                           "a sparse matrix is stored as vectors, so chunks takes one extent");
    }
    axf_sparse sparse;
    AXF_TRY(r->writing ? axf_read_sparse(r->outputs->context, value, "value", &sparse, error)
                       : axf_open_sparse(value, "value", 0, &sparse, error));
    axfold_status status = r->writing ? write_sparse(r, &sparse, error)
                                      : claim_array(r, &sparse.members[AXF_DATA].form, error);
    axf_close_sparse(&sparse);
    return status;
}

static axfold_status submit(request *r, const axfold_value *value, axfold_error *error) {
    if (value->kind == AXFOLD_RECORD ? axf_is_sparse_record(value) : axf_is_sparse(value)) {
        return submit_sparse(r, value, error);
    }
    AXF_TRY(value->kind == AXFOLD_RECORD ? axf_refuse_options(value, "value", error) : AXFOLD_OK);
    const axfold_value *high = axfold_member(value, axf_state_array_names[AXF_HIGH]);
    if (!r->writing && high && axf_is_state(value)) {
        return submit(r, high, error);
    }
    if (value->kind == AXFOLD_RECORD) {
        return r->writing ? write_members(r, value, error) : claim_array(r, NULL, error);
    }
    axf_array array;
    AXF_TRY(axf_open_array(value, "value", r->writing ? AXF_WITH_DATA : 0, &array, error));

    axfold_status status =
        r->writing ? write_array(r, value, &array, error) : claim_array(r, &array.form, error);
    axf_close_array(&array);
    return status;
}

axfold_status axf_claim_output(axfold_outputs *outputs, const axfold_value *location,
                               const axfold_value *description, const axfold_value *recipe,
                               int32_t *up_to_date, axfold_error *error) {
    request r = {.outputs = outputs};
    AXF_TRY(read_request(location, description, recipe, &r, error));
    AXF_TRY(submit(&r, description, error));
    if (up_to_date) {
        *up_to_date = r.up_to_date;
    }
    return AXFOLD_OK;
}

axfold_status axf_write_output(axfold_outputs *outputs, const axfold_value *location,
                               const axfold_value *value, const axfold_value *recipe,
                               axfold_error *error) {
    request r = {.outputs = outputs, .writing = true};
    AXF_TRY(read_request(location, value, recipe, &r, error));
    return submit(&r, value, error);
}

static axfold_status poll_host(void *context, axfold_error *error) {
    return axf_poll_host(context, error);
}

axfold_status axf_commit_outputs(axfold_outputs *outputs, axfold_error *error) {
    AXF_TRY(check_set(outputs, error));
    axf_start_progress(outputs->context, 0);
    io_set_poll(outputs->staged, (io_poll){poll_host, outputs->context});
    axfold_status status = io_commit(outputs->staged, error);
    free(outputs);
    return status;
}

void axf_discard_outputs(axfold_outputs *outputs) {
    if (outputs) {
        io_discard(outputs->staged);
        free(outputs);
    }
}
