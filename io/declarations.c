/* Attributes under which a sum of the stored numbers would be wrong. */
#include "io/attributes.h"
#include "io/boxes.h"
#include "io/conventions.h"

static axfold_status refuse(const char *what, const char *name, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                   "it declares %s (%s), which this version does not apply; the option raw=true "
                   "takes the stored numbers as they are",
                   what, name);
}

/* rhdf5 marks all that it writes, but only these types have a number that stands for NA. */
static const char *r_marker(hid_t dataset, axfold_dtype dtype) {
    char mode[16];
    if (dtype.code != AXFOLD_TYPE_INT) {
        return NULL;
    }
    if (io_attribute_word(dataset, "storage.mode", mode, sizeof mode) &&
        strcmp(mode, "logical") == 0) {
        return "storage.mode";
    }
    return dtype.bits >= 32 && io_has_attribute(dataset, "rhdf5-NA.OK") ? "rhdf5-NA.OK" : NULL;
}

static bool has_foreign_strides(hid_t dataset, const io_stored *stored) {
    int64_t declared[AXFOLD_MAX_RANK];
    int64_t dense[AXFOLD_MAX_RANK];
    io_dense_strides(stored->rank, stored->dims, dense);
    return io_attribute_integers(dataset, "stride", declared) == stored->rank &&
           !io_same_shape(stored->rank, declared, stored->rank, dense);
}

/* NXdata may keep the scaling of a field in datasets beside it. */
static axfold_status check_nexus_siblings(const io_place *place, axfold_error *error) {
    static const char *const kinds[] = {"scaling_factor", "offset"};
    const char *name = io_last_name(place->path);
    char signal[256];
    io_attribute_word(place->parent, "signal", signal, sizeof signal);
    bool is_signal = strcmp(signal, name) == 0 || io_has_attribute(place->object, "signal");
    for (size_t i = 0; i < IO_COUNT_OF(kinds); i++) {
        char sibling[IO_PATH_SIZE];
        io_format(sibling, sizeof sibling, "%s_%s", name, kinds[i]);
        if (io_link_type(place->parent, sibling) != H5L_TYPE_ERROR) {
            return refuse("scaling", sibling, error);
        }
        if (is_signal && io_link_type(place->parent, kinds[i]) != H5L_TYPE_ERROR) {
            return refuse("scaling", kinds[i], error);
        }
    }
    return AXFOLD_OK;
}

static axfold_status check_nexus(const io_place *place, const io_stored *stored,
                                 axfold_error *error) {
    /* Outside NeXus, a lone number called stride or offset can mean anything. */
    char class_name[32];
    bool is_nexus = io_attribute_word(place->parent, "NX_class", class_name, sizeof class_name);
    if ((is_nexus || stored->rank >= 2) && has_foreign_strides(place->object, stored)) {
        return refuse("a NeXus storage order other than C's", "stride", error);
    }
    double offset = 0;
    if (is_nexus && io_attribute_number(place->object, "offset", &offset) && offset != 0) {
        return refuse("scaling", "offset", error);
    }
    return strcmp(class_name, "NXdata") == 0 ? check_nexus_siblings(place, error) : AXFOLD_OK;
}

axfold_status io_check_declarations(const io_place *place, const io_stored *stored,
                                    axfold_error *error) {
    static const struct {
        const char *name, *what;
    } declarations[] = {
        {"_FillValue", "missing values"},
        {"missing_value", "missing values"},
        {"valid_min", "a valid range"},
        {"valid_max", "a valid range"},
        {"valid_range", "a valid range"},
        {"scale_factor", "scaling"},
        {"add_offset", "scaling"},
        {"scaling_factor", "scaling"},
        {"_Unsigned", "a change of sign"},
        {"__complex__", "its last axis to be the parts of a TRIQS complex number"},
    };
    char name[64];
    if (io_attribute_word(place->object, "NAME", name, sizeof name) &&
        io_starts_with(name, "This is a netCDF dimension but not a netCDF variable")) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it is a netCDF dimension and has no values");
    }
    for (size_t i = 0; i < IO_COUNT_OF(declarations); i++) {
        if (io_has_attribute(place->object, declarations[i].name)) {
            return refuse(declarations[i].what, declarations[i].name, error);
        }
    }
    const char *marker = r_marker(place->object, stored->type.dtype);
    return marker ? refuse("R's NA values", marker, error) : check_nexus(place, stored, error);
}
