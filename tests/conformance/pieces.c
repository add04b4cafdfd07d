#include "conformance/pieces.h"

#include <inttypes.h>

static axfold_value *state_of_piece(const axfold_operation *operation, axfold_context *context,
                                    const record *arguments, const cutting *cut, int64_t first,
                                    int64_t end, const char *backend) {
    char slice[256];
    int used = snprintf(slice, sizeof slice, "...,%" PRId64 ":%" PRId64, first, end);
    for (int i = 1; i < cut->from_end; i++) {
        used += snprintf(slice + used, sizeof slice - (size_t)used, ",:");
    }
    record options = {0};
    put(&options, "slice", axfold_text(slice));
    record own = {0};
    for (uint64_t i = 0; i < arguments->value.count; i++) {
        axfold_value value = arguments->values[i];
        for (int k = 0; k < 2 && cut->from_end; k++) {
            if (cut->inputs[k] && strcmp(cut->inputs[k], arguments->names[i]) == 0) {
                value.options = &options.value;
            }
        }
        put(&own, arguments->names[i], value);
    }
    axfold_call call = {.arguments = put(&own, "partial", axfold_bool(true)), .backend = backend};
    axfold_value *state = NULL;
    assert_succeeds(try_call(operation->run, operation, context, call, &state));
    return state;
}

static axfold_value stored(const axfold_value *state, int number) {
    static char names[MOST_PIECES][32];
    (void)snprintf(names[number], sizeof names[number], "part%d.h5", number);
    (void)remove(names[number]);
    axfold_value location = axfold_file(names[number], "/state");
    const axfold_files *files = host()->files;
    axfold_outputs *outputs = NULL;
    assert_succeeds(files->begin(context_with(USUAL), 0, &outputs, &last_error));
    assert_succeeds(files->write(outputs, &location, state, NULL, &last_error));
    assert_succeeds(files->commit(outputs, &last_error));
    return location;
}

static axfold_status merge(axfold_context *context, const axfold_value *const *parts, int count,
                           bool partial, axfold_call call, axfold_value **result) {
    const axfold_operation *operation = operation_named("merge");
    record arguments = {0};
    put(&arguments, "parts", axfold_list((uint64_t)count, parts));
    call.arguments = put(&arguments, "partial", axfold_bool(partial));
    return try_call(operation->run, operation, context, call, result);
}

axfold_status run_in_pieces(const axfold_operation *operation, setting run_with,
                            const record *arguments, axfold_call call, cutting cut,
                            random_state *random, axfold_value **result) {
    axfold_context *context = context_with(run_with);
    int count = cut.from_end ? cut.pieces : 1;
    require(count >= 1 && count <= MOST_PIECES);
    axfold_value *held[2 * MOST_PIECES + 1] = {0};
    axfold_value files[MOST_PIECES];
    const axfold_value *parts[MOST_PIECES] = {0};
    int64_t first = 0;
    for (int i = 0; i < count; i++) {
        int64_t end =
            i + 1 == count ? cut.extent : first + random_below(random, cut.extent - first + 1);
        const axfold_value *part = held[i] = state_of_piece(
            operation, context, arguments, &cut, first, end, one_in(random, 3) ? "cpu" : NULL);
        if (one_in(random, 12)) {
            files[i] = stored(part, i);
            part = &files[i];
        } else if (one_in(random, 6)) {
            part = held[count + i] = must_copy(context, part, current_target->backend);
        }
        int64_t other = random_below(random, i + 1);
        parts[i] = parts[other];
        parts[other] = part;
        first = end;
    }
    if (one_in(random, 3)) {
        int kept = (int)random_below(random, count);
        axfold_value **joined = &held[COUNT_OF(held) - 1];
        assert_succeeds(merge(context, parts + kept, count - kept, true, (axfold_call){0}, joined));
        parts[kept] = *joined;
        count = kept + 1;
    }
    axfold_status status = merge(context, parts, count, false, call, result);
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        axfold_release(held[i]);
    }
    return status;
}
