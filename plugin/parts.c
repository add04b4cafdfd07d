#include "plugin/parts.h"

#include "plugin/arguments.h"

#include <inttypes.h>

static axfold_status add_parts(const axfold_value *item, const char *argument, axf_values *values,
                               axfold_value *all, axfold_error *error) {
    static const axfold_port glob = AXF_PORT("glob", AXFOLD_PORT_BOOL);
    AXF_TRY(axf_check_options(item->options, (const axfold_port *const[]){&glob, NULL}, argument,
                              error));
    if (!axfold_member_integer(item->options, glob.name)) {
        axfold_value own;
        axfold_adopt(&own, sizeof own, item);
        axf_put(values, all, NULL, own);
        return AXFOLD_OK;
    }
    if (item->kind != AXFOLD_FILE || !item->text) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s.glob takes a pattern of file names, not %s", argument,
                           axf_kind_name(item));
    }
    io_matches matches;
    AXF_TRY(axf_blame(io_match(item->text, &matches, error), argument, error));
    for (int64_t i = 0; i < matches.count; i++) {
        axf_put(values, all, NULL, axfold_file(matches.files[i], item->dataset));
    }
    io_free_matches(&matches);
    return AXFOLD_OK;
}

axfold_status axf_list_states(const axfold_value *value, const char *argument, unsigned needs,
                              axf_values *values, axf_state_list *list, axfold_error *error) {
    axfold_value all = axfold_value_of_kind(AXFOLD_LIST);
    for (uint64_t i = 0; i < axf_item_count(value); i++) {
        AXF_TRY(add_parts(axf_item(value, i), argument, values, &all, error));
    }
    *list = (axf_state_list){argument, needs, (int64_t)all.count,
                             axf_reserve(values, all.count * sizeof(axf_part))};
    if (values->out_of_memory) {
        return AXF_OUT_OF_MEMORY(error);
    }
    for (uint64_t i = 0; i < all.count; i++) {
        list->parts[i] = (axf_part){.value = *all.items[i]};
    }
    return all.count
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s is an empty list", argument);
}

axfold_status axf_open_part(axf_state_list *list, int64_t number, axf_state *state,
                            axfold_error *error) {
    axf_part *part = &list->parts[number];
    char name[96];
    snprintf(name, sizeof name, "%s[%" PRId64 "]", list->argument, number);
    AXF_TRY(axf_open_state(&part->value, list->argument, name, list->needs, state, error));

    if (part->identity && part->identity != state->identity) {
        axf_close_state(state);
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, list->argument,
                           "%s changed while it was being read", state->label);
    }
    part->identity = state->identity;
    return AXFOLD_OK;
}
