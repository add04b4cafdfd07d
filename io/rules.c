/* What may be replaced, and what may be added to. docs/files.md has the rules. */
#include "io/attributes.h"
#include "io/conventions.h"
#include "io/matlab.h"
#include "io/outputs.h"
#include "io/sparse.h"

/* A walk over all that lies below a group. It stops at the first object that is not Axfold's. */
typedef struct walk {
    hid_t file;
    bool matlab;
    const io_outputs *outputs; /* when the objects are about to be replaced, otherwise NULL */
    io_survey *survey;
    axfold_status status;
    axfold_error *error;
} walk;

static herr_t find_reference(hid_t object, const char *name, const H5A_info_t *info, void *user) {
    (void)info;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t type = H5Aget_type(attribute);
    *(bool *)user |= H5Tdetect_class(type, H5T_REFERENCE) != 0;
    io_release(type);
    io_release(attribute);
    return 0;
}

static bool is_input(const io_outputs *outputs, const io_object_id *id) {
    io_sources inputs = {.objects = outputs->inputs, .object_count = outputs->input_count};
    return io_has_source(&inputs, id);
}

static axfold_status check_not_input(const walk *w, hid_t object, io_object_facts *facts) {
    if (io_examine(w->file, object, facts, w->error) != AXFOLD_OK) {
        return IO_FAIL(w->error, AXFOLD_NO_OUTPUT, "%s", w->error->message);
    }
    if (w->outputs && is_input(w->outputs, &facts->id)) {
        return IO_FAIL(w->error, AXFOLD_NO_OUTPUT,
                       "the run reads it, and an input is never replaced");
    }
    return AXFOLD_OK;
}

/* Whether a group could be one that was made only to hold a result. */
static bool is_bare_group(const walk *w, hid_t object, const io_object_facts *facts) {
    H5G_info_t info;
    int struct_marks =
        io_has_attribute(object, IO_MATLAB_CLASS) + io_has_attribute(object, IO_MATLAB_FIELDS);
    return io_is_group(object) && facts->attributes == (uint64_t)(w->matlab ? struct_marks : 0) &&
           H5Gget_info(object, &info) >= 0 && info.nlinks > 0;
}

static axfold_status note_result(const walk *w, hid_t object, const char *name) {
    io_survey *survey = w->survey;
    io_names *results = &survey->results;
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, find_reference, &survey->referenced);
    char path[IO_PATH_SIZE];
    if (!io_format(path, sizeof path, "/%s", name)) {
        survey->foreign = true;
    }
    bool is_member = results->count > 0 && io_is_within(path, results->items[results->count - 1]);
    return is_member ? AXFOLD_OK : io_names_add(results, path, w->error);
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *user) {
    walk *w = user;
    hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(group, name, H5P_DEFAULT) : -1;
    io_object_facts facts = {0};
    if (object >= 0) {
        w->status = check_not_input(w, object, &facts);
    }
    if (w->status == AXFOLD_OK && facts.links == 1 && io_is_result(object) &&
        (!w->outputs || io_is_in_place(object))) {
        w->status = note_result(w, object, name);
    } else if (facts.links != 1 || !is_bare_group(w, object, &facts)) {
        w->survey->foreign = true;
    }
    io_release(object);
    return w->status != AXFOLD_OK || w->survey->foreign;
}

static axfold_status walk_below(walk *w, hid_t group) {
    if (H5Lvisit(group, H5_INDEX_NAME, H5_ITER_NATIVE, visit_link, w) < 0) {
        return IO_FAIL(w->error, AXFOLD_NO_OUTPUT, "the file is damaged (%s)", io_cause());
    }
    return w->status;
}

static hsize_t user_block_size(hid_t file) {
    hsize_t size = 0;
    hid_t creation = H5Fget_create_plist(file);
    H5Pget_userblock(creation, &size);
    io_release(creation);
    return size;
}

/* Brings destination->survey up to date. */
static axfold_status survey_file(io_destination *destination, hid_t file, axfold_error *error) {
    io_survey *survey = &destination->survey;
    struct stat stamp;
    if (fstat(io_file_descriptor(file), &stamp) != 0) {
        return io_system_failure("examine the file", error);
    }
    if (survey->done && io_unchanged(&survey->stamp, &stamp)) {
        return AXFOLD_OK;
    }
    io_names_clear(&survey->results);
    *survey = (io_survey){.stamp = stamp};
    walk w = {.file = file, .matlab = destination->matlab, .survey = survey, .error = error};
    io_object_facts facts;
    hid_t root = H5Oopen(file, "/", H5P_DEFAULT);
    axfold_status status = check_not_input(&w, root, &facts);
    survey->foreign = facts.attributes > 0 ||
                      user_block_size(file) != (destination->matlab ? IO_MATLAB_HEADER_SIZE : 0);
    if (status == AXFOLD_OK && !survey->foreign) {
        status = walk_below(&w, root);
    }
    io_release(root);
    survey->done = status == AXFOLD_OK;
    return status;
}

static axfold_status check_replaceable(const io_outputs *outputs, bool matlab, hid_t file,
                                       hid_t object, axfold_error *error) {
    io_survey members = {0};
    walk w = {
        .file = file, .matlab = matlab, .outputs = outputs, .survey = &members, .error = error};
    io_object_facts facts;
    axfold_status status = check_not_input(&w, object, &facts);
    if (status == AXFOLD_OK && !io_is_result(object)) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "%s, and is never replaced; choose another name",
                       io_has_attribute(object, IO_FORMAT_TAG)
                           ? "it was written by a newer version of Axfold"
                           : "it exists and is not a result of Axfold's");
    }
    if (status == AXFOLD_OK && !io_is_in_place(object)) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT,
                       "it has the attributes of a result, but Axfold did not write it there, so "
                       "it is never replaced; choose another name");
    }
    if (status == AXFOLD_OK && io_is_group(object)) {
        status = walk_below(&w, object);
    }
    io_names_clear(&members.results);
    if (status == AXFOLD_OK && members.foreign) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT,
                       "it holds something that Axfold did not write, and is never replaced");
    }
    return status;
}

/* below is the rest of the output's path. */
static axfold_status check_parent(hid_t object, const char *path, const char *below,
                                  axfold_error *error) {
    const char *problem = NULL;
    if (!io_is_group(object)) {
        problem = "is not a group";
    } else if (io_has_attribute(object, IO_FORMAT_TAG)) {
        problem = "is a result, which is only ever replaced whole";
    } else if (io_is_octave_variable(object) ||
               (io_has_attribute(object, IO_MATLAB_CLASS) && !io_is_matlab_struct(object))) {
        problem = "is a variable that another member would spoil";
    } else if (io_is_sparse_part(object, below)) {
        problem = "is a sparse matrix, of which a member of that name is a part";
    }
    return problem ? IO_FAIL(error, AXFOLD_NO_OUTPUT, "%s %s", path, problem) : AXFOLD_OK;
}

/* Opens what is at the path, if anything is. A link could lead anywhere, so none is followed. */
static axfold_status open_target(hid_t file, const char *path, hid_t *target, axfold_error *error) {
    char prefix[IO_PATH_SIZE] = "";
    axfold_status status = AXFOLD_OK;
    while (status == AXFOLD_OK && io_next_prefix(path, prefix)) {
        if (H5Lexists(file, prefix, H5P_DEFAULT) == 0) {
            break;
        }
        H5L_type_t type = io_link_type(file, prefix);
        if (type != H5L_TYPE_HARD && type != H5L_TYPE_ERROR) {
            return IO_FAIL(error, AXFOLD_NO_OUTPUT,
                           "%s is a link, which is never replaced or written through", prefix);
        }
        hid_t object = H5Oopen(file, prefix, H5P_DEFAULT);
        if (object < 0) {
            return IO_FAIL(error, AXFOLD_NO_OUTPUT, "%s cannot be opened (%s)", prefix, io_cause());
        }
        if (strcmp(prefix, path) == 0) {
            *target = object;
        } else {
            status = check_parent(object, prefix, path + strlen(prefix) + 1, error);
            io_release(object);
        }
    }
    return status;
}

axfold_status io_check_rules(const io_outputs *outputs, io_destination *destination, hid_t file,
                             const char *path, const io_recipe *recipe, bool *up_to_date,
                             axfold_error *error) {
    hid_t target = H5I_INVALID_HID;
    axfold_status status = open_target(file, path, &target, error);
    if (target >= 0) {
        status = check_replaceable(outputs, destination->matlab, file, target, error);
        if (status == AXFOLD_OK && up_to_date) {
            *up_to_date = io_has_recipe(target, recipe);
        }
        io_release(target);
    }
    if (status != AXFOLD_OK || (up_to_date && *up_to_date)) {
        return status;
    }
    io_header header = io_file_header(file);
    if (destination->matlab != (header == IO_HEADER_MATLAB)) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "the file is %s MATLAB v7.3 file, against its name",
                       destination->matlab ? "not a" : "a");
    }
    if (header == IO_HEADER_JLD2) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "a JLD2 file is not added to; choose another file");
    }
    status = survey_file(destination, file, error);
    if (status == AXFOLD_OK && destination->survey.foreign && !outputs->force) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT,
                       "the file holds more than Axfold's results; choose another file, or add to "
                       "this one with --force");
    }
    return status;
}
