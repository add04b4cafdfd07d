/* The tagging rule: from a dataspace, tags and the step's options to a logical shape. */
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/conventions.h"

#include <inttypes.h>

const char *io_order_name(io_order order) {
    return order == IO_COLUMN_MAJOR ? "column_major" : "row_major";
}

io_order io_parse_order(const char *text) {
    static const struct {
        const char *spelling;
        io_order order;
    } spellings[] = {{"row_major", IO_ROW_MAJOR},       {"c", IO_ROW_MAJOR},
                     {"column_major", IO_COLUMN_MAJOR}, {"col_major", IO_COLUMN_MAJOR},
                     {"fortran", IO_COLUMN_MAJOR},      {"f", IO_COLUMN_MAJOR}};
    char word[16];
    if (!text || !io_format(word, sizeof word, "%s", text)) {
        return IO_ORDER_UNSET;
    }
    for (char *c = word; *c; c++) { /* not tolower, which follows the host's locale */
        *c = (char)(*c == '-' ? '_' : *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    }
    for (size_t i = 0; i < IO_COUNT_OF(spellings); i++) {
        if (strcmp(word, spellings[i].spelling) == 0) {
            return spellings[i].order;
        }
    }
    return IO_ORDER_UNSET;
}

/* Leaves the order unset if the object has no tag. */
static axfold_status read_tag(hid_t object, const char *owner, io_info *info, axfold_error *error) {
    htri_t exists = H5Aexists(object, IO_ORDER_TAG);
    if (exists < 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "the attributes of %s are damaged (%s)", owner,
                       io_cause());
    }
    if (!exists) {
        return AXFOLD_OK;
    }
    char word[64];
    io_format(info->order_rule, sizeof info->order_rule, "the " IO_ORDER_TAG " attribute of %s",
              owner);
    if (!io_attribute_word(object, IO_ORDER_TAG, word, sizeof word)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "%s is not one string; it must be row_major or column_major",
                       info->order_rule);
    }
    info->array.order = io_parse_order(word);
    if (info->array.order == IO_ORDER_UNSET) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "%s is \"%s\"; it must be row_major or column_major", info->order_rule,
                       word);
    }
    return AXFOLD_OK;
}

/* Does nothing if the order is set already. */
static axfold_status read_parent_tags(hid_t file, const char *path, io_info *info,
                                      axfold_error *error) {
    char parent[IO_PATH_SIZE];
    axfold_status status = io_clean_path(path, parent, error);
    while (status == AXFOLD_OK && info->array.order == IO_ORDER_UNSET && io_to_parent(parent)) {
        char owner[160];
        io_format(owner, sizeof owner, "the group %s", parent);
        hid_t group = H5Oopen(file, parent, H5P_DEFAULT);
        status = read_tag(group, owner, info, error);
        io_release(group);
    }
    return status;
}

static const char *reading(const io_stored *stored, io_order order, char text[IO_SHAPE_SIZE]) {
    int64_t shape[AXFOLD_MAX_RANK];
    io_reorder(order, stored->rank, stored->dims, shape);
    return io_shape_text(stored->rank, shape, text);
}

static axfold_status decide_order(const io_input *input, hid_t file, const io_place *place,
                                  const io_stored *stored, io_info *info, axfold_error *error) {
    char *rule = info->order_rule;
    info->array.order = input->order;
    if (input->order != IO_ORDER_UNSET) {
        io_format(rule, sizeof info->order_rule, "the order option");
        return AXFOLD_OK;
    }
    /* The groups that hold the dataset come before those that only link to it. */
    axfold_status status = read_tag(place->object, "the dataset", info, error);
    if (status == AXFOLD_OK) {
        status = read_parent_tags(place->file, place->path, info, error);
    }
    if (status == AXFOLD_OK && !io_is_direct(place, input->dataset)) {
        status = read_parent_tags(file, input->dataset, info, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    if (info->array.order == IO_ROW_MAJOR && stored->producer) {
        char tagged[IO_SHAPE_SIZE];
        char marked[IO_SHAPE_SIZE];
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "%s says row_major, shape %s, but %s wrote it, which means column_major, "
                       "shape %s; choose with the order option",
                       rule, reading(stored, IO_ROW_MAJOR, tagged), stored->producer,
                       reading(stored, IO_COLUMN_MAJOR, marked));
    }
    if (info->array.order == IO_ORDER_UNSET && stored->producer) {
        info->array.order = IO_COLUMN_MAJOR;
        io_format(rule, sizeof info->order_rule, "written by %s", stored->producer);
    } else if (info->array.order == IO_ORDER_UNSET) {
        info->array.order = IO_ROW_MAJOR;
        io_format(rule, sizeof info->order_rule, "the default, as there is no tag");
    }
    return AXFOLD_OK;
}

/* Takes the dataset as a flat buffer of that shape. */
static axfold_status reshape(const io_stored *stored, int rank, const int64_t *shape,
                             const char *source, const char *argument, io_info *info,
                             axfold_error *error) {
    int64_t count = io_product(stored->rank, stored->dims);
    if (!io_shape_is_sound(rank, shape)) {
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, argument,
                           "%s must be at most %d whole numbers, none negative, whose product is "
                           "%" PRId64,
                           source, AXFOLD_MAX_RANK, count);
    }
    if (io_product(rank, shape) != count) {
        char text[IO_SHAPE_SIZE];
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, argument,
                           "%s %s has %" PRId64 " elements, but the dataset has %" PRId64, source,
                           io_shape_text(rank, shape, text), io_product(rank, shape), count);
    }
    info->array.rank = rank;
    memcpy(info->array.shape, shape, (size_t)rank * sizeof *shape);
    io_append(info->order_rule, sizeof info->order_rule, "; shape from %s", source);
    return AXFOLD_OK;
}

/* Some programs tag a column-major buffer that they store under its own, unreversed shape. */
static axfold_status check_dimensions(hid_t dataset, const io_stored *stored, axfold_error *error) {
    char given[48];
    char unreversed[48];
    const int64_t *dims = stored->dims;
    io_format(unreversed, sizeof unreversed, "%" PRId64 "x%" PRId64, dims[0], dims[1]);
    if (dims[0] == dims[1] || !io_attribute_word(dataset, "dimensions", given, sizeof given) ||
        strcmp(given, unreversed) != 0) {
        return AXFOLD_OK;
    }
    char derived[IO_SHAPE_SIZE];
    return IO_FAIL(error, AXFOLD_BAD_INPUT,
                   "read as column_major its shape is %s, but its dimensions attribute says %s; "
                   "choose with the order or shape option",
                   reading(stored, IO_COLUMN_MAJOR, derived), given);
}

axfold_status io_decide_shape(const io_input *input, hid_t file, const io_place *place,
                              const io_stored *stored, io_info *info, axfold_error *error) {
    axfold_status status = decide_order(input, file, place, stored, info, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    if (input->has_shape) {
        return reshape(stored, input->rank, input->shape, "the shape option", "shape", info, error);
    }
    io_array *array = &info->array;
    array->rank = stored->rank;
    io_reorder(array->order, stored->rank, stored->dims, array->shape);
    if (!io_has_attribute(place->object, IO_SHAPE_TAG)) {
        bool by_tag = array->order == IO_COLUMN_MAJOR && input->order == IO_ORDER_UNSET;
        return by_tag && stored->rank == 2 ? check_dimensions(place->object, stored, error)
                                           : AXFOLD_OK;
    }
    int64_t shape[AXFOLD_MAX_RANK];
    int rank = io_attribute_integers(place->object, IO_SHAPE_TAG, shape);
    bool agrees = io_same_shape(array->rank, array->shape, rank, shape);
    if (agrees || (stored->rank >= 2 && input->order != IO_ORDER_UNSET)) {
        return AXFOLD_OK;
    }
    if (stored->rank < 2 || rank < 0) {
        return reshape(stored, rank, shape, "the " IO_SHAPE_TAG " attribute", NULL, info, error);
    }
    char derived[IO_SHAPE_SIZE];
    char tagged[IO_SHAPE_SIZE];
    return IO_FAIL(error, AXFOLD_BAD_INPUT,
                   "read as %s (%s) its shape is %s, but its " IO_SHAPE_TAG " attribute says %s; "
                   "choose with the order or shape option",
                   io_order_name(array->order), info->order_rule,
                   reading(stored, array->order, derived), io_shape_text(rank, shape, tagged));
}
