/* The descriptor of a Binsparse 0.1 group. */
#include "io/attributes.h"
#include "io/json.h"
#include "io/sparse.h"

#include <stdlib.h>

enum { WORD_SIZE = 64 };

static axfold_status lacks(const char *what, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_BAD_INPUT, "its Binsparse descriptor has no valid %s", what);
}

static axfold_status take_format(const char *descriptor, io_layout *layout, axfold_error *error) {
    static const struct {
        const char *theirs, *ours, *major, *minor;
    } formats[] = {{"CSR", "csr", "pointers_to_1", "indices_1"},
                   {"CSC", "csc", "pointers_to_1", "indices_1"},
                   {"COO", "coo", "indices_0", "indices_1"},
                   {"COOR", "coo", "indices_0", "indices_1"},
                   {"COOC", "coo", "indices_1", "indices_0"}};
    char word[WORD_SIZE];
    io_json_word(io_json_member(descriptor, "format"), word, sizeof word);
    for (size_t i = 0; i < IO_COUNT_OF(formats); i++) {
        if (strcmp(word, formats[i].theirs) == 0) {
            layout->form.format = formats[i].ours;
            layout->names[IO_MAJOR] = formats[i].major;
            layout->names[IO_MINOR] = formats[i].minor;
            layout->names[IO_DATA] = "values";
            return AXFOLD_OK;
        }
    }
    if (!word[0] && !io_json_member(descriptor, "format") &&
        !io_json_member(descriptor, "custom") && !io_json_member(descriptor, "tensor")) {
        return lacks("format", error);
    }
    bool dense = io_starts_with(word, "DMAT") || strcmp(word, "DVEC") == 0;
    return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                   "its Binsparse format is %s; only CSR, CSC, COO, COOR and COOC are read%s",
                   word[0] ? word : "a custom one",
                   dense ? ", but its dataset values can be, with the options shape and order"
                         : "");
}

/* From a name such as "iso[complex[float32]]". */
static axfold_status take_value_type(const char *descriptor, io_layout *layout,
                                     axfold_error *error) {
    char word[WORD_SIZE];
    io_json_word(io_json_member(io_json_member(descriptor, "data_types"), "values"), word,
                 sizeof word);
    if (!word[0]) {
        return lacks("type for its values", error);
    }
    char bare[WORD_SIZE];
    const char *type = word;
    layout->iso = io_starts_with(type, "iso[");
    type += layout->iso ? strlen("iso[") : 0;
    layout->paired = io_starts_with(type, "complex[");
    type += layout->paired ? strlen("complex[") : 0;
    io_format(bare, sizeof bare, "%.*s", (int)strcspn(type, "]"), type);
    layout->truth_values = strcmp(bare, "bint8") == 0;
    return layout->truth_values || axfold_dtype_named(bare).bits
               ? AXFOLD_OK
               : IO_FAIL(error, AXFOLD_UNSUPPORTED, "its values have the unknown Binsparse type %s",
                         word);
}

static axfold_status check_fill(hid_t group, const char *descriptor, axfold_error *error) {
    char word[WORD_SIZE];
    io_json_word(io_json_member(descriptor, "fill"), word, sizeof word);
    if (strcmp(word, "true") != 0) {
        return AXFOLD_OK;
    }
    if (io_link_type(group, "fill_value") == H5L_TYPE_ERROR) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "it declares a fill_value, but has none");
    }
    int64_t parts[AXFOLD_MAX_RANK] = {0};
    int count = io_member_integers(group, "fill_value", parts);
    return (count == 1 || count == 2) && parts[0] == 0 && parts[1] == 0
               ? AXFOLD_OK
               : IO_FAIL(error, AXFOLD_UNSUPPORTED,
                         "its fill_value is not 0, and Axfold takes every absent entry for 0");
}

static axfold_status read_descriptor(hid_t group, const char *root, io_layout *layout,
                                     axfold_error *error) {
    if (!root) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "its binsparse attribute is not a JSON object");
    }
    const char *nested = io_json_member(root, "binsparse");
    const char *descriptor = nested ? nested : root;
    char word[WORD_SIZE];
    io_json_word(io_json_member(descriptor, "version"), word, sizeof word);
    if (word[0] && !io_starts_with(word, "0.")) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                       "it is of Binsparse version %s, and only versions 0.x are read", word);
    }
    axfold_status status = take_format(descriptor, layout, error);
    if (status == AXFOLD_OK) {
        status = take_value_type(descriptor, layout, error);
    }
    if (status == AXFOLD_OK) {
        status = check_fill(group, descriptor, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    if (!io_json_pair(io_json_member(descriptor, "shape"), layout->form.shape)) {
        return lacks("shape of two extents", error);
    }
    const char *entries = io_json_member(descriptor, "number_of_stored_values");
    if (entries && !io_json_count(entries, &layout->entries)) {
        return lacks("number_of_stored_values", error);
    }
    const char *structure = io_json_member(descriptor, "structure");
    io_json_word(structure, word, sizeof word);
    return structure && !word[0] ? lacks("structure", error)
                                 : io_take_structure(word, layout, error);
}

axfold_status io_read_binsparse(hid_t group, io_layout *layout, axfold_error *error) {
    layout->producer = "Binsparse";
    char *text = io_attribute_text(group, "binsparse");
    axfold_status status = read_descriptor(group, io_json_object(text), layout, error);
    free(text);
    return status;
}
