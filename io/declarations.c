/* Attributes under which the stored numbers are not the values. */
#include "io/attributes.h"
#include "io/coding.h"

#include <math.h>

axfold_status io_refuse_coding(const char *problem, const char *name, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                   "it declares %s (%s); the option raw=true takes the stored numbers as they are",
                   problem, name);
}

static bool is_true(hid_t dataset, const char *name) {
    char word[8];
    double number = 0;
    return io_attribute_word(dataset, name, word, sizeof word)
               ? word[0] == 't' || word[0] == 'T' || word[0] == '1'
               : io_attribute_number(dataset, name, &number) && number != 0;
}

static bool is_false(hid_t dataset, const char *name) {
    char word[8];
    return io_attribute_word(dataset, name, word, sizeof word) &&
           (word[0] == 'f' || word[0] == 'F');
}

static axfold_status read_factor(hid_t dataset, const char *name, io_coding *coding, double *factor,
                                 axfold_error *error) {
    if (!io_has_attribute(dataset, name)) {
        return AXFOLD_OK;
    }
    if (!io_attribute_number(dataset, name, factor) || !isfinite(*factor)) {
        return io_refuse_coding("scaling that is not one finite number", name, error);
    }
    coding->packed = true;
    return AXFOLD_OK;
}

static void describe_packing(io_coding *coding) {
    const char *type = axfold_dtype_name(coding->stored);
    char *text = coding->packing;
    char number[32];
    if (coding->shift != 0) {
        io_format(text, sizeof coding->packing, "(%s %c %s)", type, coding->shift < 0 ? '-' : '+',
                  io_number_text(fabs(coding->shift), false, number));
    } else {
        io_format(text, sizeof coding->packing, "%s", type);
    }
    io_append(text, sizeof coding->packing, " * %s", io_number_text(coding->scale, false, number));
    if (coding->offset != 0) {
        io_append(text, sizeof coding->packing, " %c %s", coding->offset < 0 ? '-' : '+',
                  io_number_text(fabs(coding->offset), false, number));
    }
}

static axfold_status read_packing(const io_site *site, const io_stored *stored, io_coding *coding,
                                  axfold_error *error) {
    hid_t dataset = site->place->object;
    axfold_status status = io_read_nexus(site, stored, coding, error);
    if (status == AXFOLD_OK && coding->packed &&
        (io_has_attribute(dataset, "scale_factor") || io_has_attribute(dataset, "add_offset"))) {
        return io_refuse_coding("two kinds of scaling", "netCDF's and NeXus's", error);
    }
    if (status == AXFOLD_OK) {
        status = read_factor(dataset, "scale_factor", coding, &coding->scale, error);
    }
    if (status == AXFOLD_OK) {
        status = read_factor(dataset, "add_offset", coding, &coding->offset, error);
    }
    if (coding->packed) {
        describe_packing(coding);
    }
    return status;
}

static axfold_status read_pairing(const io_stored *stored, io_coding *coding, axfold_error *error) {
    if (coding->stored.code != AXFOLD_TYPE_FLOAT || coding->stored.bits < 32 || stored->rank == 0 ||
        stored->dims[stored->rank - 1] != 2) {
        return io_refuse_coding("complex numbers, but its last axis is no pair of floats",
                                "__complex__", error);
    }
    if (!io_is_plain_coding(coding)) {
        return io_refuse_coding("complex numbers with missing or packed parts", "__complex__",
                                error);
    }
    coding->paired = true;
    io_format(coding->packing, sizeof coding->packing, "pairs of %s",
              axfold_dtype_name(coding->stored));
    return AXFOLD_OK;
}

/* netCDF renames a variable that has a dimension's name and is not its coordinate. */
static axfold_status refuse_dimension(const io_place *place, axfold_error *error) {
    char other[2 * IO_NAME_SIZE];
    io_format(other, sizeof other, "_nc4_non_coord_%s", io_last_name(place->path));
    bool renamed = io_link_type(place->parent, other) != H5L_TYPE_ERROR;
    return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it is a netCDF dimension and has no values%s%s",
                   renamed ? "; the variable of that name is stored as " : "",
                   renamed ? other : "");
}

axfold_status io_read_coding(const io_site *site, const io_stored *stored, io_coding *coding,
                             axfold_error *error) {
    hid_t dataset = site->place->object;
    axfold_dtype dtype = stored->type.dtype;
    io_start_coding(dtype, coding);
    if (H5Aexists(dataset, "_FillValue") < 0) {
        return IO_FAIL(
            error, AXFOLD_BAD_INPUT,
            "its attributes are damaged or need a newer HDF5 (%s); the options order and "
            "raw=true together do without them",
            io_cause());
    }
    char name[64];
    if (io_attribute_word(dataset, "NAME", name, sizeof name) &&
        io_starts_with(name, "This is a netCDF dimension but not a netCDF variable")) {
        return refuse_dimension(site->place, error);
    }
    /* A truth value leaves no number over to be the missing one, but its byte does. */
    bool is_truth = dtype.code == AXFOLD_TYPE_BOOL;
    if (is_truth || (dtype.code == AXFOLD_TYPE_INT && is_true(dataset, "_Unsigned"))) {
        coding->stored.code = AXFOLD_TYPE_UINT;
        coding->other_sign = true;
    } else if (dtype.code == AXFOLD_TYPE_UINT && is_false(dataset, "_Unsigned")) {
        coding->stored.code = AXFOLD_TYPE_INT;
        coding->other_sign = true;
    }
    axfold_status status = read_packing(site, stored, coding, error);
    if (status == AXFOLD_OK && coding->packed && dtype.code == AXFOLD_TYPE_COMPLEX) {
        return io_refuse_coding("scaling of complex numbers", coding->packing, error);
    }
    if (status == AXFOLD_OK) {
        status = io_read_missing(site->place, stored->rank, coding, error);
    }
    if (is_truth && !coding->count && !coding->packed) {
        coding->stored = dtype;
        coding->other_sign = false;
    }
    return status == AXFOLD_OK && dtype.code != AXFOLD_TYPE_COMPLEX &&
                   is_true(dataset, "__complex__")
               ? read_pairing(stored, coding, error)
               : status;
}
