#include "io/types.h"

#include <byteswap.h>

static const char *const part_names[2][2] = {{"r", "i"}, {"real", "imag"}};

static axfold_dtype dtype_of(int code, size_t size) {
    return (axfold_dtype){(uint8_t)code, (uint8_t)(8 * size), 1};
}

static hid_t native_integer(bool is_signed, size_t size) {
    hid_t type = H5Tcopy(size == 1   ? H5T_NATIVE_INT8
                         : size == 2 ? H5T_NATIVE_INT16
                         : size == 4 ? H5T_NATIVE_INT32
                                     : H5T_NATIVE_INT64);
    H5Tset_sign(type, is_signed ? H5T_SGN_2 : H5T_SGN_NONE);
    return type;
}

static hid_t native_float(size_t size) {
    hid_t type = H5Tcopy(size == 8 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT);
    if (size == 2) { /* not predefined before HDF5 1.14.4 */
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}

static hid_t native_complex(size_t part_size, const char *const names[2]) {
    hid_t part = native_float(part_size);
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * part_size);
    H5Tinsert(type, names[0], 0, part);
    H5Tinsert(type, names[1], part_size, part);
    io_release(part);
    return type;
}

static hid_t native_bool(void) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

hid_t io_native_type(axfold_dtype dtype, bool matlab) {
    size_t size = io_element_size(dtype);
    switch (dtype.code) {
    case AXFOLD_TYPE_FLOAT:
        return native_float(size);
    case AXFOLD_TYPE_COMPLEX:
        return native_complex(size / 2, part_names[matlab]);
    case AXFOLD_TYPE_BOOL:
        return matlab ? native_integer(false, 1) : native_bool();
    default:
        return native_integer(dtype.code == AXFOLD_TYPE_INT, size);
    }
}

/* Describes a stored integer or float that dtype holds exactly. */
static void describe_number(hid_t stored, axfold_dtype dtype, io_type *type) {
    hid_t native = io_native_type(dtype, false);
    hid_t in_stored_order = H5Tcopy(native);
    H5T_order_t order = H5Tget_order(stored);
    *type = (io_type){.dtype = dtype, .memory = native};
    type->plain = (order == H5T_ORDER_LE || order == H5T_ORDER_BE) &&
                  H5Tset_order(in_stored_order, order) >= 0 &&
                  H5Tequal(in_stored_order, stored) > 0;
    if (type->plain && dtype.bits > 8 && order != H5Tget_order(native)) {
        type->swap = io_element_size(dtype);
    }
    io_release(in_stored_order);
}

static axfold_status describe_integer(hid_t stored, io_type *type, axfold_error *error) {
    size_t bytes = H5Tget_size(stored);
    if (bytes > 8) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it holds integers of %zu bits; 64 is the most",
                       8 * bytes);
    }
    size_t size = 1;
    while (size < bytes) {
        size *= 2;
    }
    int code = H5Tget_sign(stored) == H5T_SGN_NONE ? AXFOLD_TYPE_UINT : AXFOLD_TYPE_INT;
    describe_number(stored, dtype_of(code, size), type);
    return AXFOLD_OK;
}

/* Takes the smallest IEEE type, of at least min_size bytes, that loses nothing. */
static axfold_status describe_float(hid_t stored, size_t min_size, io_type *type,
                                    axfold_error *error) {
    static const struct {
        size_t size, exponent, mantissa;
    } formats[] = {{2, 5, 10}, {4, 8, 23}, {8, 11, 52}};
    size_t position = 0;
    size_t exponent = 0;
    size_t mantissa = 0;
    H5Tget_fields(stored, &position, &position, &exponent, &position, &mantissa);
    for (size_t i = 0; i < IO_COUNT_OF(formats); i++) {
        if (formats[i].size >= min_size && exponent >= 5 && exponent <= formats[i].exponent &&
            mantissa <= formats[i].mantissa &&
            H5Tget_ebias(stored) == ((size_t)1 << (exponent - 1)) - 1) {
            describe_number(stored, dtype_of(AXFOLD_TYPE_FLOAT, formats[i].size), type);
            return AXFOLD_OK;
        }
    }
    return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                   "it holds %zu-bit floats that are not float16, float32 or float64",
                   8 * H5Tget_size(stored));
}

static bool has_member_value(hid_t stored, const char *name, int8_t expected) {
    int8_t value = -1;
    return H5Tenum_valueof(stored, name, &value) >= 0 && value == expected;
}

static axfold_status describe_enum(hid_t stored, io_type *type, axfold_error *error) {
    hid_t base = H5Tget_super(stored);
    axfold_status status = describe_integer(base, type, error);
    io_release(base);
    if (status == AXFOLD_OK && H5Tget_size(stored) == 1 && H5Tget_nmembers(stored) == 2 &&
        has_member_value(stored, "FALSE", 0) && has_member_value(stored, "TRUE", 1)) {
        io_type_to_bool(type);
    }
    return status;
}

/* Describes the complex number that has two parts of this type. */
static axfold_status describe_parts(hid_t part, io_type *type, axfold_error *error) {
    if (H5Tget_class(part) != H5T_FLOAT) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                       "it holds complex numbers whose parts are not floats");
    }
    axfold_status status = describe_float(part, 4, type, error);
    if (status == AXFOLD_OK) {
        io_release(type->memory);
        type->memory = H5I_INVALID_HID;
        type->dtype = dtype_of(AXFOLD_TYPE_COMPLEX, 2 * io_element_size(type->dtype));
    }
    return status;
}

/* HDF5 matches members by name, and silently skips those that the memory type names otherwise. */
static axfold_status describe_compound(hid_t stored, io_type *type, axfold_error *error) {
    for (size_t i = 0; i < IO_COUNT_OF(part_names) && H5Tget_nmembers(stored) == 2; i++) {
        int real = H5Tget_member_index(stored, part_names[i][0]);
        int imaginary = H5Tget_member_index(stored, part_names[i][1]);
        if (real < 0 || imaginary < 0) {
            continue;
        }
        hid_t part = H5Tget_member_type(stored, (unsigned)real);
        hid_t other = H5Tget_member_type(stored, (unsigned)imaginary);
        axfold_status status = H5Tequal(part, other) > 0
                                   ? describe_parts(part, type, error)
                                   : IO_FAIL(error, AXFOLD_UNSUPPORTED,
                                             "its real and imaginary parts are of different types");
        io_release(part);
        io_release(other);
        if (status == AXFOLD_OK) {
            size_t size = io_element_size(type->dtype);
            type->memory = native_complex(size / 2, part_names[i]);
            type->plain = type->plain && H5Tget_size(stored) == size &&
                          H5Tget_member_offset(stored, (unsigned)real) == 0 &&
                          H5Tget_member_offset(stored, (unsigned)imaginary) == size / 2;
        }
        return status;
    }
    return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                   "it holds records; the only compound type that is read is a complex number, "
                   "with members r, i or real, imag");
}

static axfold_status describe(hid_t stored, io_type *type, axfold_error *error) {
    switch (H5Tget_class(stored)) {
    case H5T_INTEGER:
        return describe_integer(stored, type, error);
    case H5T_FLOAT:
        return describe_float(stored, 2, type, error);
    case H5T_ENUM:
        return describe_enum(stored, type, error);
    case H5T_COMPOUND:
        return describe_compound(stored, type, error);
#if H5_VERS_MAJOR >= 2
    case H5T_COMPLEX: {
        hid_t part = H5Tget_super(stored);
        axfold_status status = describe_parts(part, type, error);
        io_release(part);
        if (status == AXFOLD_OK) {
            hid_t native = native_float(io_element_size(type->dtype) / 2);
            type->memory = H5Tcomplex_create(native);
            io_release(native);
        }
        return status;
    }
#endif
    case H5T_BITFIELD:
        if (H5Tget_size(stored) != 1) {
            return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it holds bit fields wider than a bool");
        }
        *type = (io_type){.dtype = dtype_of(AXFOLD_TYPE_BOOL, 1),
                          .memory = H5Tcopy(H5T_NATIVE_B8),
                          .plain = H5Tget_precision(stored) == 8};
        return AXFOLD_OK;
    case H5T_STRING:
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it holds text, not numbers");
    case H5T_REFERENCE:
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "it holds references, not numbers");
    case H5T_ARRAY:
    case H5T_VLEN:
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "its elements are arrays, not single numbers");
    default:
        return IO_FAIL(error, AXFOLD_UNSUPPORTED, "its elements are not numbers");
    }
}

axfold_status io_type_of(hid_t stored, io_type *type, axfold_error *error) {
    *type = (io_type){.memory = H5I_INVALID_HID};
    axfold_status status = describe(stored, type, error);
    if (status == AXFOLD_OK && type->plain) {
        /* HDF5 then converts nothing, and the swap runs outside its lock. */
        io_release(type->memory);
        type->memory = H5Tcopy(stored);
    } else {
        type->swap = 0;
    }
    return status;
}

void io_type_to_bool(io_type *type) {
    if (type->dtype.bits != 8) {
        io_release(type->memory);
        *type = (io_type){.memory = native_integer(false, 1)};
    }
    type->dtype = dtype_of(AXFOLD_TYPE_BOOL, 1);
}

bool io_widen_integers(axfold_dtype dtype, int64_t count, void *data) {
    if (dtype.code != AXFOLD_TYPE_INT && dtype.code != AXFOLD_TYPE_UINT) {
        return false;
    }
    hid_t type = io_native_type(dtype, false);
    bool good = H5Tconvert(type, H5T_NATIVE_INT64, (size_t)count, data, NULL, H5P_DEFAULT) >= 0;
    io_release(type);
    return good;
}

#define SWAP_ALL(bits)                                                                             \
    for (size_t at = 0; at < bytes; at += (bits) / 8) {                                            \
        uint##bits##_t value;                                                                      \
        memcpy(&value, (char *)data + at, sizeof value);                                           \
        value = bswap_##bits(value);                                                               \
        memcpy((char *)data + at, &value, sizeof value);                                           \
    }

void io_swap_bytes(void *data, size_t bytes, size_t word) {
    if (word == 2) {
        SWAP_ALL(16)
    } else if (word == 4) {
        SWAP_ALL(32)
    } else if (word == 8) {
        SWAP_ALL(64)
    }
}
