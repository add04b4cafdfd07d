/* Opening a sparse operand. */
#include "plugin/sparse.h"

#include "plugin/arguments.h"

#include <inttypes.h>
#include <strings.h>

/* Keeps the end of a long file name, and the message on one line. */
static void write_label(char label[512], const char *file, const char *path) {
    enum { MOST = 300 };
    size_t length = strlen(file);
    snprintf(label, 512, "%s%.300s:%.200s", length > MOST ? "..." : "",
             file + (length > MOST ? length - MOST : 0), path);
    for (; *label; label++) {
        *label = (char)((unsigned char)*label < ' ' ? '?' : *label);
    }
}

static axfold_status take_format(const char *name, axf_sparse *sparse, axfold_error *error) {
    for (int i = 0; axf_format_names[i]; i++) {
        if (strcasecmp(name, axf_format_names[i]) == 0) {
            sparse->format = (axf_format)i;
            return AXFOLD_OK;
        }
    }
    return AXFOLD_FAIL(error, AXFOLD_INVALID, sparse->argument,
                       "%s has the format '%s'; it must be csr, csc or coo", sparse->label, name);
}

static axfold_status take_structure(const char *name, axf_sparse *sparse, axfold_error *error) {
    for (axf_mirror mirror = AXF_SYMMETRIC; mirror <= AXF_HERMITIAN; mirror++) {
        for (axf_triangle triangle = AXF_UPPER; triangle <= AXF_LOWER; triangle++) {
            if (strcasecmp(name, axf_structure_name(mirror, triangle)) == 0) {
                sparse->mirror = mirror;
                sparse->triangle = triangle;
                return AXFOLD_OK;
            }
        }
    }
    return AXFOLD_FAIL(error, AXFOLD_INVALID, sparse->argument,
                       "%s has the structure '%s'; it must be symmetric_upper, symmetric_lower, "
                       "hermitian_upper or hermitian_lower",
                       sparse->label, name);
}

/* ---- Records --------------------------------------------------------------------------------- */

static axfold_status check_members(const axfold_value *record, const char *argument,
                                   axfold_error *error) {
    static const axfold_port data = {AXF_REQUIRED_INPUT_OF("data")};
    static const axfold_port indices = {AXF_REQUIRED_INPUT_OF("indices")};
    static const axfold_port indptr = {AXF_REQUIRED_INPUT_OF("indptr")};
    static const axfold_port row = {AXF_REQUIRED_INPUT_OF("row")};
    static const axfold_port col = {AXF_REQUIRED_INPUT_OF("col")};
    static const axfold_port shape = {AXF_PORT_OF("shape", AXFOLD_PORT_INTEGERS),
                                      .flags = AXFOLD_REQUIRED};
    static const axfold_port format = AXF_PORT("format", AXFOLD_PORT_TEXT);
    static const axfold_port base = AXF_PORT("base", AXFOLD_PORT_INTEGER);
    static const axfold_port structure = AXF_PORT("structure", AXFOLD_PORT_TEXT);
    bool coo = !axfold_member(record, "indptr") && !axfold_member(record, "indices");
    if (coo && !axfold_member(record, "row") && !axfold_member(record, "col")) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s is a record, but no sparse matrix: that has the members data, "
                           "indices and indptr, or data, row and col",
                           argument);
    }
    const axfold_port *const known[] = {
        &data, coo ? &row : &indices, coo ? &col : &indptr, &shape, &format, &base, &structure,
        NULL};
    return axf_check_members(record, known, argument, error);
}

static axfold_status read_header(const axfold_value *record, axf_sparse *sparse,
                                 axfold_error *error) {
    const char *argument = sparse->argument;
    bool coo = !axfold_member(record, "indptr");
    const char *format = axfold_member_text(record, "format");
    if (!format && !coo) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s needs the member 'format', csr or csc", argument);
    }
    AXF_TRY(take_format(format ? format : "coo", sparse, error));
    if (coo != (sparse->format == AXF_COO)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument,
                           "%s has the format %s, so it needs the members %s and %s", argument,
                           format, axf_member_name(sparse, AXF_MAJOR),
                           axf_member_name(sparse, AXF_MINOR));
    }
    const axfold_value *shape = axfold_member(record, "shape");
    if (axf_item_count(shape) != 2) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s.shape must have two extents",
                           argument);
    }
    sparse->shape[0] = axf_item(shape, 0)->integer;
    sparse->shape[1] = axf_item(shape, 1)->integer;
    int64_t base = axfold_member_integer(record, "base");
    if ((uint64_t)base > 1) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, argument, "%s.base must be 0 or 1", argument);
    }
    sparse->base = (int)base;
    const char *structure = axfold_member_text(record, "structure");
    return structure ? take_structure(structure, sparse, error) : AXFOLD_OK;
}

static axfold_status open_member(const axfold_value *record, int member, unsigned needs,
                                 axf_sparse *sparse, axfold_error *error) {
    const axfold_value *value = axfold_member(record, axf_member_name(sparse, member));
    char name[64];
    snprintf(name, sizeof name, "%.40s.%s", sparse->argument, axf_member_name(sparse, member));
    char *label = sparse->labels[member];
    if (value->kind == AXFOLD_FILE && value->text && value->dataset) {
        write_label(label, value->text, value->dataset);
    } else {
        snprintf(label, sizeof sparse->label, "%s", name);
    }
    const axfold_value *bounded = axfold_member(value->meta, "bounded_axes");
    sparse->bounded |= bounded && bounded->count > 0;
    needs &= member == AXF_DATA ? ~0U : ~(unsigned)AXF_WITH_MISSING;
    needs |= axfold_member_integer(record->options, "raw") ? AXF_RAW : 0U;
    return axf_open_vector(value, name, label, needs, &sparse->members[member], error);
}

static axfold_status open_record(const axfold_value *record, unsigned needs, axf_sparse *sparse,
                                 axfold_error *error) {
    snprintf(sparse->label, sizeof sparse->label, "%s", sparse->argument);
    AXF_TRY(check_members(record, sparse->argument, error));
    AXF_TRY(read_header(record, sparse, error));
    for (int i = 0; i < AXF_MEMBERS; i++) {
        AXF_TRY(open_member(record, i, needs, sparse, error));
    }
    return AXFOLD_OK;
}

/* ---- Groups ---------------------------------------------------------------------------------- */

_Static_assert((int)AXF_MAJOR == IO_MAJOR && (int)AXF_MINOR == IO_MINOR && (int)AXF_DATA == IO_DATA,
               "the members are in the same order on both sides");

static axfold_status open_group(const axfold_value *value, unsigned needs, axf_sparse *sparse,
                                axfold_error *error) {
    io_input input = {.file = value->text,
                      .dataset = value->dataset,
                      .raw = axfold_member_integer(value->options, "raw") != 0};
    io_sparse group;
    AXF_TRY(axf_blame(io_open_sparse(&input, &group, error), sparse->argument, error));
    write_label(sparse->label, value->text, value->dataset);
    for (int i = 0; i < AXF_MEMBERS; i++) {
        write_label(sparse->labels[i], value->text, group.paths[i]);
        sparse->members[i] = (axf_array){.form = io_describe(group.members[i])->array,
                                         .strides = {1},
                                         .device = axf_host_memory,
                                         .dataset = group.members[i]};
    }
    memcpy(sparse->shape, group.form.shape, sizeof sparse->shape);
    memcpy(sparse->identity, group.identity, sizeof sparse->identity);
    sparse->base = group.form.base;
    sparse->producer = group.producer;
    AXF_TRY(axf_check_shape(&sparse->members[AXF_DATA].form, sparse->argument, error));
    AXF_TRY(needs & AXF_WITH_MISSING
                ? AXFOLD_OK
                : axf_guard_array(&sparse->members[AXF_DATA], sparse->labels[AXF_DATA], error));
    AXF_TRY(take_format(group.form.format, sparse, error));
    return group.form.structure ? take_structure(group.form.structure, sparse, error) : AXFOLD_OK;
}

/* ---- Checks ---------------------------------------------------------------------------------- */

static axfold_status check_shape(const axf_sparse *sparse, axfold_error *error) {
    const int64_t *shape = sparse->shape;
    if (axf_min(shape[0], shape[1]) < 0 || axf_max(shape[0], shape[1]) >= (int64_t)1 << 53) {
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, sparse->argument,
                           "%s has the shape [%" PRId64 ", %" PRId64
                           "]; each extent must be from 0 to 2^53 - 1",
                           sparse->label, shape[0], shape[1]);
    }
    if (sparse->mirror != AXF_NO_MIRROR && shape[0] != shape[1]) {
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, sparse->argument,
                           "%s is declared %s, but its shape [%" PRId64 ", %" PRId64
                           "] is not square",
                           sparse->label, axf_structure_name(sparse->mirror, sparse->triangle),
                           shape[0], shape[1]);
    }
    return AXFOLD_OK;
}

static axfold_status check_indices(const axf_sparse *sparse, int member, axfold_error *error) {
    const io_array *form = &sparse->members[member].form;
    const char *label = sparse->labels[member];
    if (axf_is_complex(form->dtype) || form->dtype.code == AXFOLD_TYPE_BOOL) {
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, sparse->argument,
                           "%s holds %s values, which cannot be indices", label,
                           axfold_dtype_name(form->dtype));
    }
    if (member == AXF_MAJOR && sparse->format != AXF_COO) {
        bool by_columns = sparse->format == AXF_CSC;
        int64_t lines = sparse->shape[by_columns];
        return form->shape[0] == lines + 1
                   ? AXFOLD_OK
                   : AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, sparse->argument,
                                 "%s has %" PRId64 " elements, but a matrix of %" PRId64
                                 " %s needs %" PRId64 " pointers",
                                 label, form->shape[0], lines, by_columns ? "columns" : "rows",
                                 lines + 1);
    }
    return form->shape[0] == sparse->entries || sparse->bounded
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, sparse->argument,
                             "%s has %" PRId64 " elements, but %s has %" PRId64, label,
                             form->shape[0], sparse->labels[AXF_DATA], sparse->entries);
}

static axfold_status check_options(const axfold_value *options, const char *argument,
                                   axfold_error *error) {
    static const axfold_port base = AXF_PORT("base", AXFOLD_PORT_INTEGER);
    static const axfold_port raw = AXF_PORT("raw", AXFOLD_PORT_BOOL);
    static const axfold_port slice = AXF_PORT("slice", AXFOLD_PORT_TEXT);
    static const axfold_port glob = AXF_PORT("glob", AXFOLD_PORT_BOOL);
    const axfold_port *const known[] = {&base, &raw, &slice,
                                        axfold_member(options, "glob") ? &glob : NULL, NULL};
    char option[64];
    const char *dense = axfold_member(options, "order")   ? "order"
                        : axfold_member(options, "shape") ? "shape"
                                                          : NULL;
    if (dense) {
        snprintf(option, sizeof option, "%s.%s", argument, dense);
        return AXFOLD_FAIL(error, AXFOLD_INVALID, option,
                           "%s is a sparse matrix, which has its own shape and no storage order, "
                           "so it takes no option '%s'",
                           argument, dense);
    }
    AXF_TRY(axf_check_options(options, known, argument, error));
    if (axfold_member_integer(options, "glob")) {
        snprintf(option, sizeof option, "%s.glob", argument);
        return AXFOLD_FAIL(
            error, AXFOLD_INVALID, option,
            "%s is a sparse matrix, and glob stacks only dense arrays; give one file "
            "at a time, as a batch does",
            argument);
    }
    if ((uint64_t)axfold_member_integer(options, "base") > 1) {
        snprintf(option, sizeof option, "%s.base", argument);
        return AXFOLD_FAIL(error, AXFOLD_INVALID, option, "%s must be 0 or 1", option);
    }
    return AXFOLD_OK;
}

static axfold_status refuse_dense(const axfold_value *value, const char *argument,
                                  axfold_error *error) {
    axf_array array;
    AXF_TRY(axf_open_array(value, argument, AXF_AS_INDICES, &array, error));
    char form[256];
    axf_form_text(&array.form, form, sizeof form);
    char label[512] = "it";
    if (array.dataset) {
        write_label(label, value->text, value->dataset);
    }
    axf_close_array(&array);
    return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, argument,
                       "%s must be a sparse matrix, but %s is a dense array, %s; dense_to_sparse "
                       "converts it",
                       argument, label, form);
}

static axfold_status open_sparse(const axfold_value *value, unsigned needs, axf_sparse *sparse,
                                 axfold_error *error) {
    AXF_TRY(axf_check_value(value, sparse->argument, error));
    if (!axf_is_sparse(value)) {
        return refuse_dense(value, sparse->argument, error);
    }
    AXF_TRY(check_options(value->options, sparse->argument, error));
    AXF_TRY(value->kind == AXFOLD_FILE ? open_group(value, needs, sparse, error)
                                       : open_record(value, needs, sparse, error));
    if (axfold_member(value->options, "base")) {
        sparse->base = (int)axfold_member_integer(value->options, "base");
    }
    const io_array *data = &sparse->members[AXF_DATA].form;
    sparse->entries = data->shape[0];
    AXF_TRY(check_shape(sparse, error));
    for (int i = AXF_MAJOR; i <= AXF_MINOR; i++) {
        AXF_TRY(check_indices(sparse, i, error));
        sparse->members[i].base = sparse->base;
    }
    if (sparse->mirror == AXF_HERMITIAN && !axf_is_complex(data->dtype)) {
        sparse->mirror = AXF_SYMMETRIC;
    }
    return AXFOLD_OK;
}

static bool names_sparse(const axfold_value *location) {
    if (!location->text || !axfold_member_integer(location->options, "glob")) {
        return io_names_sparse(location->text, location->dataset);
    }
    io_matches matches;
    axfold_error ignored = {.struct_size = sizeof ignored};
    bool sparse = io_match(location->text, &matches, &ignored) == AXFOLD_OK &&
                  io_names_sparse(matches.files[0], location->dataset);
    io_free_matches(&matches);
    return sparse;
}

bool axf_is_sparse(const axfold_value *value) {
    return value &&
           (value->kind == AXFOLD_RECORD || (value->kind == AXFOLD_FILE && names_sparse(value)));
}

bool axf_is_sparse_record(const axfold_value *value) {
    return value->kind == AXFOLD_RECORD && check_members(value, "", NULL) == AXFOLD_OK;
}

axfold_status axf_open_stored_sparse(const axfold_value *value, const char *argument,
                                     unsigned needs, axf_sparse *sparse, axfold_error *error) {
    *sparse = (axf_sparse){.argument = argument};
    axfold_status status = open_sparse(value, needs, sparse, error);
    if (status != AXFOLD_OK) {
        axf_close_sparse(sparse);
    }
    return status;
}

void axf_close_sparse(axf_sparse *sparse) {
    for (int i = 0; i < AXF_MEMBERS; i++) {
        axf_close_array(&sparse->members[i]);
    }
    axf_free_values(&sparse->held);
    sparse->held = (axf_values){0};
}
