#include "plugin/files.h"

#include "plugin/arguments.h"
#include "plugin/copy.h"
#include "plugin/outputs.h"
#include "plugin/parts.h"
#include "plugin/sparse.h"

#include <inttypes.h>

static axfold_status describe_sparse(const axfold_value *location, axf_values *values,
                                     axfold_value *description, axfold_error *error) {
    axf_sparse sparse;
    AXF_TRY(axf_open_sparse(location, "input", 0, &sparse, error));
    *description = axf_sparse_description(values, &sparse);
    axf_close_sparse(&sparse);
    return AXFOLD_OK;
}

/* Of a pattern, a list. */
static axfold_status describe_states(const axfold_value *location, axf_values *values,
                                     axfold_value *description, axfold_error *error) {
    axf_state_list list;
    AXF_TRY(axf_list_states(location, "input", 0, values, &list, error));
    axfold_value all = axfold_value_of_kind(AXFOLD_LIST);
    uint64_t identity = 0;
    for (int64_t i = 0; i < list.count; i++) {
        axf_state state;
        AXF_TRY(axf_open_part(&list, i, &state, error));
        axf_close_state(&state);
        for (int a = 0; a < AXF_STATE_ARRAYS; a++) {
            state.arrays[a].data = NULL;
        }
        *description = axf_state_value(values, &state, axfold_value_of_kind(AXFOLD_RECORD));
        axf_put(values, &all, NULL, *description);
        identity = identity * 31 + list.parts[i].identity;
    }
    *description = axfold_member_integer(location->options, "glob") ? all : *description;
    if (location->kind == AXFOLD_FILE) {
        char text[64];
        snprintf(text, sizeof text, "states=%" PRId64 " members=%016" PRIx64, list.count, identity);
        axfold_value meta = axfold_value_of_kind(AXFOLD_RECORD);
        axf_put(values, &meta, "identity", axfold_text(text));
        description->meta = axf_keep(values, &meta, sizeof meta);
    }
    return AXFOLD_OK;
}

static axfold_status describe(axfold_context *context, const axfold_value *location,
                              axfold_value **result, axfold_error *error) {
    AXF_TRY(axf_check_call(context, result, error));
    AXF_TRY(axf_check_value(location, "input", error));
    axf_values values = {0};
    bool states = axf_is_state(location);
    if (states || axf_is_sparse(location)) {
        axfold_value description = {0};
        axfold_status status =
            (states ? describe_states : describe_sparse)(location, &values, &description, error);
        return axf_hand_over(&values, status, description, result, error);
    }
    axf_array array;
    AXF_TRY(axf_open_array(location, "input", AXF_AS_INDICES, &array, error));
    array.data = NULL;
    axfold_value value =
        array.dataset ? axf_dataset_value(&values, io_describe(array.dataset))
                      : axf_array_value(&values, &array, axfold_value_of_kind(AXFOLD_RECORD));
    axf_close_array(&array);
    return axf_hand_over(&values, AXFOLD_OK, value, result, error);
}

typedef struct listing {
    const char *file;
    axf_values values;
    axfold_value record;
} listing;

/* The entry of a listing has its own path in front of it already. */
static const char *without_location(const char *message, const axfold_value *location) {
    char start[1024];
    size_t length =
        (size_t)snprintf(start, sizeof start, "%s:%s: ", location->text, location->dataset);
    return length < sizeof start && strncmp(message, start, length) == 0 ? message + length
                                                                         : message;
}

static axfold_status list_one(void *user, const char *path, const io_info *info,
                              const char *problem) {
    listing *found = user;
    axfold_value item = info ? axf_dataset_value(&found->values, info) : axfold_text(problem);
    axfold_error error = {.struct_size = sizeof error};
    axfold_value group = axfold_file(found->file, path);
    if (!info && !problem && describe_sparse(&group, &found->values, &item, &error) != AXFOLD_OK) {
        item = axfold_text(without_location(error.message, &group));
    }
    axf_put(&found->values, &found->record, path, item);
    return AXFOLD_OK;
}

static axfold_status list(axfold_context *context, const axfold_value *location,
                          axfold_value **result, axfold_error *error) {
    AXF_TRY(axf_check_call(context, result, error));
    AXF_TRY(axf_check_location(location, "input", error));
    AXF_TRY(axf_refuse_options(location, "input", error));
    listing found = {.file = location->text, .record = axfold_value_of_kind(AXFOLD_RECORD)};
    axfold_status status = io_list(location->text, location->dataset, list_one, &found, error);
    return axf_hand_over(&found.values, status, found.record, result, error);
}

static axfold_status read_whole(axfold_context *context, const axfold_value *location,
                                axfold_value **result, axfold_error *error) {
    return axf_copy_operand(context, location, NULL, result, error);
}

static axfold_status unchanged(axfold_context *context, const char *file, const char *workflow,
                               int32_t *answer, axfold_error *error) {
    if (!context || !file || !workflow || !answer) {
        return AXFOLD_FAIL(
            error, AXFOLD_INVALID, NULL,
            "the call needs a context, a file, a workflow and a place for its answer");
    }
    *answer = io_is_sealed(file, &(io_recipe){.workflow = workflow, .version = AXFOLD_VERSION});
    return AXFOLD_OK;
}

const axfold_files axf_files = {
    .struct_size = sizeof axf_files,
    .describe = describe,
    .list = list,
    .read = read_whole,
    .begin = axf_begin_outputs,
    .protect = axf_protect_input,
    .claim = axf_claim_output,
    .write = axf_write_output,
    .commit = axf_commit_outputs,
    .discard = axf_discard_outputs,
    .unchanged = unchanged,
};
