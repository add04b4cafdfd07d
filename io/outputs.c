/* A set of outputs: what it has claimed and staged. */
#include "io/outputs.h"

#include "io/kept.h"
#include "io/matlab.h"
#include "io/sparse.h"

#include <stdlib.h>

axfold_status io_begin(uint64_t flags, io_outputs **outputs, axfold_error *error) {
    *outputs = NULL;
    axfold_status status = io_check_library(error);
    if (status != AXFOLD_OK) {
        return status;
    }
    *outputs = calloc(1, sizeof **outputs);
    if (!*outputs) {
        return IO_NO_MEMORY(error);
    }
    (*outputs)->force = flags & AXFOLD_FORCE;
    (*outputs)->seal.spoilt = flags & AXFOLD_NO_SEAL;
    return AXFOLD_OK;
}

static axfold_status add_inputs(io_outputs *outputs, const io_sources *sources,
                                axfold_error *error) {
    if (sources->object_count == 0) {
        return AXFOLD_OK;
    }
    size_t count = outputs->input_count + sources->object_count;
    io_object_id *inputs = realloc(outputs->inputs, count * sizeof *inputs);
    if (!inputs) {
        return IO_NO_MEMORY(error);
    }
    memcpy(inputs + outputs->input_count, sources->objects, sources->object_count * sizeof *inputs);
    outputs->inputs = inputs;
    outputs->input_count = count;
    return AXFOLD_OK;
}

/* *alone tells whether a change to what is read is sure to be a change to this one file. */
static axfold_status find_sources(const io_outputs *outputs, const io_input *input, hid_t file,
                                  io_sources *sources, bool *alone, axfold_error *error) {
    io_place place;
    axfold_status status = io_find(file, input->dataset, &place, NULL, error);
    if (status == AXFOLD_OK) {
        status = io_add_source(sources, &place, 0, error);
    }
    if (status == AXFOLD_OK) {
        status = io_add_member_sources(sources, &place, error);
    }
    if (status == AXFOLD_OK) {
        /* A virtual dataset may gain sources, and only a sparse group's members are known. */
        H5D_layout_t layout = io_is_dataset(place.object) ? sources->layout : H5D_LAYOUT_ERROR;
        *alone = sources->file_count == 1 && sources->routes == 0 && layout != H5D_VIRTUAL &&
                 (layout != H5D_LAYOUT_ERROR || sources->object_count > 1);
        /* An open chunked dataset would impose its cache on those who open it later. */
        hid_t object = *alone && layout == H5D_CONTIGUOUS ? place.object : H5I_INVALID_HID;
        io_keep_open(file, object, input, *alone && layout != H5D_LAYOUT_ERROR, outputs);
    }
    io_leave(&place);
    return status;
}

axfold_status io_protect(io_outputs *outputs, const char *file, const char *dataset,
                         axfold_error *error) {
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    io_sources sources = {0};
    hid_t id = H5I_INVALID_HID;
    bool alone = false;
    io_lock();
    axfold_status status = io_file_open(file, &id, error);
    if (status == AXFOLD_OK) {
        io_input input = {.file = file, .dataset = dataset};
        status = find_sources(outputs, &input, id, &sources, &alone, error);
    }
    for (size_t i = 0; i < sources.file_count; i++) {
        int64_t settles = io_stamp_settles(&sources.files[i].stamp);
        outputs->inputs_settle =
            settles > outputs->inputs_settle ? settles : outputs->inputs_settle;
    }
    io_seal_input(&outputs->seal, file, alone ? &sources.files[0].stamp : NULL);
    /* What is missing or unreadable is for io_open to report. A busy file may yet be read. */
    if (status != AXFOLD_BUSY && status != AXFOLD_NO_MEMORY) {
        status = add_inputs(outputs, &sources, error);
    }
    io_release_sources(&sources);
    io_release(id);
    io_unlock();
    return io_blame(status, file, dataset, error);
}

static axfold_status find_destination(io_outputs *outputs, const char *name,
                                      io_destination **destination, axfold_error *error) {
    char path[IO_PATH_SIZE];
    axfold_status status = io_resolve_destination(name, path, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    for (size_t i = 0; i < outputs->destination_count; i++) {
        if (strcmp(outputs->destinations[i].path, path) == 0) {
            *destination = &outputs->destinations[i];
            return AXFOLD_OK;
        }
    }
    io_destination *all =
        realloc(outputs->destinations, (outputs->destination_count + 1) * sizeof *all);
    if (!all) {
        return IO_NO_MEMORY(error);
    }
    outputs->destinations = all;
    io_destination added = {.name = strdup(name),
                            .path = strdup(path),
                            .matlab = io_is_matlab_file_name(name) || io_is_matlab_file_name(path),
                            .old = H5I_INVALID_HID};
    if (!added.name || !added.path) {
        free(added.name);
        free(added.path);
        return IO_NO_MEMORY(error);
    }
    *destination = &all[outputs->destination_count++];
    **destination = added;
    return AXFOLD_OK;
}

/* Checks what can be told from the output alone, and finds its file and clean path. */
static axfold_status locate(io_outputs *outputs, const io_output *output, const io_array *array,
                            io_destination **destination, char *path, axfold_error *error) {
    axfold_status status = io_clean_path(output->dataset, path, error);
    if (status == AXFOLD_OK && (!output->file || !output->file[0] || !path[1])) {
        return IO_FAIL(error, AXFOLD_INVALID,
                       "an output needs a file and a name in it, as in out.h5:/result");
    }
    if (status == AXFOLD_OK) {
        status = io_check_options(output, array, error);
    }
    if (status == AXFOLD_OK) {
        status = find_destination(outputs, output->file, destination, error);
    }
    if (status == AXFOLD_OK && (*destination)->matlab) {
        status = io_check_matlab_path(path, error);
    }
    return status;
}

/* Fails if one of the paths is this one (unless same_is_fine), holds it, or lies below it. */
static axfold_status check_apart(const io_names *paths, const char *path, bool same_is_fine,
                                 axfold_error *error) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *other = paths->items[i];
        bool same = strcmp(other, path) == 0;
        if (same && !same_is_fine) {
            return IO_FAIL(error, AXFOLD_INVALID, "two outputs of the run are written there");
        }
        if (!same && (io_is_within(path, other) || io_is_within(other, path))) {
            return IO_FAIL(error, AXFOLD_INVALID,
                           "it collides with the run's output %s, as one lies inside the other",
                           other);
        }
    }
    return AXFOLD_OK;
}

static axfold_status check_on_disk(const io_outputs *outputs, io_destination *destination,
                                   const char *path, const io_recipe *recipe, bool *up_to_date,
                                   axfold_error *error) {
    hid_t file = H5I_INVALID_HID;
    io_lock();
    axfold_status status = io_open_destination(destination, &file, error);
    if (file >= 0) {
        status = io_check_rules(outputs, destination, file, path, recipe, up_to_date, error);
    }
    io_release(file);
    io_unlock();
    if (status == AXFOLD_OK && !(up_to_date && *up_to_date)) {
        status = io_check_writable(destination, error);
    }
    return status;
}

static axfold_status blame_output(axfold_status status, const io_output *output,
                                  axfold_error *error) {
    return io_blame(status, output->file ? output->file : "", output->dataset, error);
}

axfold_status io_claim(io_outputs *outputs, const io_output *output, const io_array *array,
                       const io_recipe *recipe, bool *up_to_date, axfold_error *error) {
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    char path[IO_PATH_SIZE];
    io_destination *destination = NULL;
    bool current = false;
    axfold_status status = locate(outputs, output, array, &destination, path, error);
    if (status == AXFOLD_OK) {
        status = check_apart(&destination->claimed, path, false, error);
    }
    if (status == AXFOLD_OK) {
        status = check_apart(&destination->written, path, false, error);
    }
    if (status == AXFOLD_OK) {
        status = check_on_disk(outputs, destination, path, recipe, &current, error);
    }
    if (status == AXFOLD_OK) {
        status = io_names_add(&destination->claimed, path, error);
    }
    /* So that any change to an input after it is read shows in its identity. */
    if (status == AXFOLD_OK && !current) {
        io_wait_until(outputs->inputs_settle);
    }
    if (up_to_date) {
        *up_to_date = status == AXFOLD_OK && current;
    }
    return blame_output(status, output, error);
}

/* Whether the path lies below a group that the set has staged. */
static bool is_member(const io_destination *destination, const char *path) {
    for (size_t i = 0; i < destination->groups.count; i++) {
        const char *group = destination->groups.items[i];
        if (io_is_within(path, group) && strcmp(path, group) != 0) {
            return true;
        }
    }
    return false;
}

/* Checks a write, and enters it in the destination's lists. */
static axfold_status admit(const io_outputs *outputs, io_destination *destination, const char *path,
                           bool is_group, axfold_error *error) {
    bool member = is_member(destination, path);
    io_names *list = member ? &destination->members : &destination->written;
    axfold_status status = check_apart(list, path, false, error);
    if (status == AXFOLD_OK && !member) {
        status = check_apart(&destination->claimed, path, true, error);
    }
    if (status == AXFOLD_OK && !member) {
        status = check_on_disk(outputs, destination, path, NULL, NULL, error);
    }
    if (status == AXFOLD_OK && is_group) {
        status = io_names_add(&destination->groups, path, error);
    }
    /* A group within a group stays off the list, or its own members would collide with it. */
    return status == AXFOLD_OK && !(member && is_group) ? io_names_add(list, path, error) : status;
}

axfold_status io_locate_output(io_outputs *outputs, const io_output *output, const io_array *array,
                               bool *matlab, axfold_error *error) {
    char path[IO_PATH_SIZE];
    io_destination *destination = NULL;
    axfold_status status = locate(outputs, output, array, &destination, path, error);
    *matlab = status == AXFOLD_OK && destination->matlab;
    return blame_output(status, output, error);
}

axfold_status io_stage(io_outputs *outputs, const io_output *output, const io_item *item,
                       const io_recipe *recipe, axfold_error *error) {
    const io_result *result = item->result;
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    char path[IO_PATH_SIZE];
    io_destination *destination = NULL;
    axfold_status status =
        outputs->broken
            ? IO_FAIL(error, AXFOLD_NO_OUTPUT, "an earlier output of the run failed")
            : locate(outputs, output, result ? &result->array : NULL, &destination, path, error);
    if (status == AXFOLD_OK) {
        status = admit(outputs, destination, path, !result, error);
    }
    if (status != AXFOLD_OK) {
        return blame_output(status, output, error);
    }
    io_seal_recipe(&outputs->seal, recipe);
    bool from_source = false;
    sigset_t signals;
    io_block_size_signal(&signals);
    io_lock();
    if (!destination->staged.name) {
        status = io_start_staging(destination, error);
    }
    if (status == AXFOLD_OK) {
        status = io_store(destination, path, output, item, recipe, &from_source, error);
    }
    io_unlock();
    io_restore_size_signal(&signals);
    outputs->broken = status != AXFOLD_OK;
    return from_source ? status : blame_output(status, output, error);
}

axfold_status io_write(io_outputs *outputs, const io_output *output, const io_result *result,
                       const io_recipe *recipe, axfold_error *error) {
    return io_stage(outputs, output, &(io_item){.result = result}, recipe, error);
}

axfold_status io_write_group(io_outputs *outputs, const io_output *output, const io_fact *facts,
                             int count, const io_recipe *recipe, axfold_error *error) {
    return io_stage(outputs, output, &(io_item){.facts = facts, .fact_count = count}, recipe,
                    error);
}

void io_discard(io_outputs *outputs) {
    if (!outputs) {
        return;
    }
    for (size_t i = 0; i < outputs->destination_count; i++) {
        io_destination *destination = &outputs->destinations[i];
        io_remove_temporary(&destination->staged);
        io_names_clear(&destination->survey.results);
        io_names_clear(&destination->claimed);
        io_names_clear(&destination->written);
        io_names_clear(&destination->groups);
        io_names_clear(&destination->members);
        free(destination->name);
        free(destination->path);
    }
    io_lock();
    io_let_go(outputs);
    io_unlock();
    free(outputs->destinations);
    free(outputs->inputs);
    free(outputs);
}
