/* Telling the producer of a sparse group, and reading what it declares. */
#include "io/attributes.h"
#include "io/conventions.h"
#include "io/matlab.h"
#include "io/outputs.h"
#include "io/sparse.h"

#include <strings.h>

enum { WORD_SIZE = 64 };

const char *const *io_member_names(const char *format) {
    static const char *const names[2][IO_MEMBERS] = {{"indptr", "indices", "data"},
                                                     {"row", "col", "data"}};
    return names[strcmp(format, "coo") == 0];
}

static bool has_member(hid_t group, const char *name) {
    return io_link_type(group, name) != H5L_TYPE_ERROR;
}

/* "csr" for "csr" and for "csr_matrix". NULL for a format that is not one of the three. */
static const char *format_named(const char *word) {
    static const char *const formats[] = {"csr", "csc", "coo"};
    for (size_t i = 0; i < IO_COUNT_OF(formats); i++) {
        if (strncasecmp(word, formats[i], 3) == 0 &&
            (!word[3] || strcmp(word + 3, "_matrix") == 0)) {
            return formats[i];
        }
    }
    return NULL;
}

static bool is_octave_sparse(hid_t group, char type[WORD_SIZE]) {
    return io_is_octave_variable(group) && io_dataset_word(group, "type", type, WORD_SIZE) &&
           io_starts_with(type, "sparse");
}

static bool is_marked(hid_t group) {
    char word[WORD_SIZE];
    return io_has_attribute(group, IO_MATLAB_SPARSE) || io_has_attribute(group, "binsparse") ||
           io_has_attribute(group, "h5sparse_format") || is_octave_sparse(group, word) ||
           (io_attribute_word(group, "encoding-type", word, sizeof word) && format_named(word)) ||
           (io_attribute_word(group, "format", word, sizeof word) && format_named(word));
}

bool io_is_sparse_matrix(hid_t object) {
    /* The columns of an AnnData table may have any names. */
    return io_is_group(object) &&
           (is_marked(object) ||
            (!io_has_attribute(object, "encoding-type") && has_member(object, "data") &&
             (has_member(object, "indptr") ||
              (has_member(object, "row") && has_member(object, "col")))));
}

bool io_is_sparse_part(hid_t group, const char *name) {
    static const char *const parts[] = {
        "data",      "indices",   "indptr",        "row",       "col", "shape",
        "format",    "base",      "structure",     "ir",        "jc",  "values",
        "indices_0", "indices_1", "pointers_to_1", "fill_value"};
    for (size_t i = 0; i < IO_COUNT_OF(parts); i++) {
        if (strcmp(name, parts[i]) == 0) {
            /* Without a mark or a shape, its datasets may be all that the user meant. */
            return io_is_sparse_matrix(group) && (is_marked(group) || has_member(group, "shape") ||
                                                  io_has_attribute(group, "shape"));
        }
    }
    return false;
}

axfold_status io_take_structure(const char *word, io_layout *layout, axfold_error *error) {
    static const char *const known[] = {"symmetric_upper", "symmetric_lower", "hermitian_upper",
                                        "hermitian_lower"};
    for (size_t i = 0; i < IO_COUNT_OF(known); i++) {
        if (strcmp(word, known[i]) == 0) {
            layout->form.structure = known[i];
            return AXFOLD_OK;
        }
    }
    return !word[0] || strcmp(word, "general") == 0
               ? AXFOLD_OK
               : IO_FAIL(error, AXFOLD_UNSUPPORTED,
                         "its structure is %s; only symmetric_upper, symmetric_lower, "
                         "hermitian_upper and hermitian_lower are read",
                         word);
}

/* The number of columns is left to the length of the pointers. */
static axfold_status read_matlab(hid_t group, io_layout *layout, axfold_error *error) {
    char class_name[WORD_SIZE];
    io_attribute_word(group, IO_MATLAB_CLASS, class_name, sizeof class_name);
    axfold_dtype dtype = io_matlab_dtype(class_name[0] ? class_name : "double");
    int64_t rows[AXFOLD_MAX_RANK];
    if (!dtype.bits) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "a sparse MATLAB %s is not numeric", class_name);
    }
    if (io_attribute_integers(group, IO_MATLAB_SPARSE, rows) != 1) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "its " IO_MATLAB_SPARSE " attribute is not a number of rows");
    }
    *layout = (io_layout){.form = {.format = "csc", .shape = {rows[0]}},
                          .producer = "MATLAB",
                          .names = {"jc", "ir", "data"},
                          .entries = -1,
                          .counts_columns = true,
                          .has_spare_room = true,
                          .absent_values = dtype,
                          .truth_values = dtype.code == AXFOLD_TYPE_BOOL};
    return AXFOLD_OK;
}

static axfold_status read_octave(hid_t group, const char *type, io_layout *layout,
                                 axfold_error *error) {
    bool truth = strstr(type, "bool") != NULL;
    const char *dtype = truth ? "bool" : strstr(type, "complex") ? "complex128" : "float64";
    *layout = (io_layout){.form.format = "csc",
                          .producer = "Octave",
                          .names = {"value/cidx", "value/ridx", "value/data"},
                          .has_spare_room = true,
                          .absent_values = axfold_dtype_named(dtype),
                          .truth_values = truth};
    int64_t *shape = layout->form.shape;
    int64_t numbers[AXFOLD_MAX_RANK];
    if (io_has_attribute(group, "OCTAVE_EMPTY_MATRIX")) {
        if (io_member_integers(group, "value", numbers) != 2 || (numbers[0] && numbers[1])) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT,
                           "it is marked as an empty Octave matrix, but does not hold the shape "
                           "of one");
        }
        memcpy(shape, numbers, sizeof layout->form.shape);
        layout->all_zero = true;
        return AXFOLD_OK;
    }
    static const char *const names[] = {"value/nr", "value/nc", "value/nz"};
    int64_t *const targets[] = {&shape[0], &shape[1], &layout->entries};
    for (size_t i = 0; i < IO_COUNT_OF(names); i++) {
        if (io_member_integers(group, names[i], numbers) != 1 || numbers[0] < 0) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "its %s is missing or is not a count",
                           names[i]);
        }
        *targets[i] = numbers[0];
    }
    return AXFOLD_OK;
}

/* ---- Groups with SciPy's names: AnnData's, 10x Genomics' and ours ---------------------------- */

/* Each of these is an attribute or else a small dataset. */
static bool is_declared(hid_t group, const char *name) {
    return io_has_attribute(group, name) || has_member(group, name);
}

static int declared_integers(hid_t group, const char *name, int64_t values[AXFOLD_MAX_RANK]) {
    return io_has_attribute(group, name) ? io_attribute_integers(group, name, values)
                                         : io_member_integers(group, name, values);
}

/* MATLAB stores text as the numbers of its characters. */
static bool read_letters(hid_t group, const char *name, char word[WORD_SIZE]) {
    int64_t codes[AXFOLD_MAX_RANK];
    int count = io_member_integers(group, name, codes);
    bool good = count > 0;
    for (int i = 0; good && i < count; i++) {
        good = codes[i] > ' ' && codes[i] <= '~';
        word[i] = (char)codes[i];
        word[i + 1] = '\0';
    }
    return good;
}

/* The word is empty if nothing is declared. */
static axfold_status declared_word(hid_t group, const char *name, char word[WORD_SIZE],
                                   axfold_error *error) {
    bool good = io_has_attribute(group, name) ? io_attribute_word(group, name, word, WORD_SIZE)
                                              : io_dataset_word(group, name, word, WORD_SIZE) ||
                                                    read_letters(group, name, word);
    return good || !is_declared(group, name)
               ? AXFOLD_OK
               : IO_FAIL(error, AXFOLD_BAD_INPUT, "its %s is not one string", name);
}

static axfold_status read_format(hid_t group, io_layout *layout, axfold_error *error) {
    static const char *const tags[] = {"encoding-type", "h5sparse_format", "format"};
    const char **format = &layout->form.format;
    for (size_t i = 0; i < IO_COUNT_OF(tags); i++) {
        char word[WORD_SIZE];
        axfold_status status = declared_word(group, tags[i], word, error);
        if (status != AXFOLD_OK) {
            return status;
        }
        const char *named = format_named(word);
        if (word[0] && !named) {
            return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                           "its %s is %s; only csr, csc and coo are read", tags[i], word);
        }
        if (named && *format && named != *format) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT,
                           "its %s is %s, but another of its attributes says %s", tags[i], word,
                           *format);
        }
        *format = named ? named : *format;
        layout->producer = named && i < 2 ? "AnnData" : layout->producer;
    }
    if (!*format && !has_member(group, "indptr")) {
        *format = "coo";
    } else if (!*format && has_member(group, "shape") && has_member(group, "barcodes")) {
        *format = "csc";
        layout->producer = "10x Genomics";
    }
    /* A guess could give the transpose of a square matrix. */
    return *format ? AXFOLD_OK
                   : IO_FAIL(error, AXFOLD_BAD_INPUT,
                             "it has the members of a sparse matrix, but does not say whether by "
                             "rows or by columns; give it the attribute format, csr or csc");
}

static axfold_status read_named(hid_t group, io_layout *layout, axfold_error *error) {
    axfold_status status = read_format(group, layout, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    layout->producer = io_has_attribute(group, IO_FORMAT_TAG) ? "Axfold" : layout->producer;
    memcpy(layout->names, io_member_names(layout->form.format), sizeof layout->names);
    int64_t numbers[AXFOLD_MAX_RANK];
    const char *shape = io_has_attribute(group, "h5sparse_shape") ? "h5sparse_shape" : "shape";
    if (declared_integers(group, shape, numbers) != 2) {
        return is_declared(group, shape)
                   ? IO_FAIL(error, AXFOLD_BAD_INPUT, "its %s is not two whole numbers", shape)
                   : IO_FAIL(error, AXFOLD_BAD_INPUT,
                             "it is a sparse matrix without the attribute shape");
    }
    memcpy(layout->form.shape, numbers, sizeof layout->form.shape);
    if (is_declared(group, "base")) {
        if (declared_integers(group, "base", numbers) != 1 || (uint64_t)numbers[0] > 1) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "its base is neither 0 nor 1");
        }
        layout->form.base = (int)numbers[0];
    }
    char word[WORD_SIZE];
    status = declared_word(group, "structure", word, error);
    return status == AXFOLD_OK ? io_take_structure(word, layout, error) : status;
}

axfold_status io_read_layout(hid_t group, io_layout *layout, axfold_error *error) {
    *layout = (io_layout){.entries = -1};
    char type[WORD_SIZE];
    return io_has_attribute(group, IO_MATLAB_SPARSE) ? read_matlab(group, layout, error)
           : io_has_attribute(group, "binsparse")    ? io_read_binsparse(group, layout, error)
           : is_octave_sparse(group, type)           ? read_octave(group, type, layout, error)
                                                     : read_named(group, layout, error);
}
