/* The stored numbers that the attributes of netCDF and R make missing. */
#include "io/attributes.h"
#include "io/coding.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds any stored number");

/* The numbers of one attribute. */
typedef struct numbers {
    int count;
    long double of[IO_MOST_NUMBERS];
    bool inexact;
    /* If they have the dataset's own floating-point type, their bits too, for a NaN's payload. */
    bool alike;
    unsigned char bits[16 * IO_MOST_NUMBERS];
} numbers;

static axfold_status read_numbers(hid_t dataset, const char *name, axfold_dtype stored, numbers *n,
                                  axfold_error *error) {
    *n = (numbers){0};
    if (!io_has_attribute(dataset, name)) {
        return AXFOLD_OK;
    }
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    hid_t own = H5Aget_type(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    io_type type;
    bool good = io_type_of(own, &type, NULL) == AXFOLD_OK && count >= 0 && count <= IO_MOST_NUMBERS;
    if (good && count > 0) {
        n->count = (int)count;
        n->inexact = io_is_inexact(type.dtype);
        n->alike = n->inexact && axfold_same_dtype(type.dtype, stored);
        good = (!n->alike || H5Aread(attribute, type.memory, n->bits) >= 0) &&
               (n->alike && stored.code == AXFOLD_TYPE_COMPLEX
                    ? true
                    : H5Aread(attribute, H5T_NATIVE_LDOUBLE, n->of) >= 0);
        io_swap_bytes(n->bits, sizeof n->bits, type.swap);
    }
    io_release(type.memory);
    io_release(own);
    io_release(space);
    io_release(attribute);
    return good ? AXFOLD_OK
                : io_refuse_coding(count > IO_MOST_NUMBERS ? "more than 16 missing values"
                                                           : "missing values that are not numbers",
                                   name, error);
}

/* ---- Numbers as the dataset stores them ------------------------------------------------------ */

static uint64_t half_bits(long double x) {
    long double size = fabsl(x);
    uint64_t sign = signbit(x) ? 0x8000 : 0;
    if (!(size < 65520)) {
        return sign | (isnan(x) ? 0x7e00 : 0x7c00);
    }
    int exponent = size < 0x1p-14L ? -14 : ilogbl(size);
    return sign |
           (((uint64_t)(exponent + 14) << 10) + (uint64_t)rintl(ldexpl(size, 10 - exponent)));
}

/* Of the nearest number of a floating-point type. */
static uint64_t float_bits(axfold_dtype dtype, long double x) {
    return isnan(x)           ? io_nan_bits(dtype)
           : dtype.bits == 16 ? half_bits(x)
           : dtype.bits == 32 ? io_word_at(dtype, &(float){(float)x}, 0)
                              : io_word_at(dtype, &(double){(double)x}, 0);
}

static long double least_of(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_INT ? -(long double)io_top_bit(dtype) : 0;
}

static long double most_of(axfold_dtype dtype) {
    return least_of(dtype) + (long double)io_all_bits(dtype);
}

static uint64_t integer_bits(axfold_dtype dtype, long double x) {
    return (x < 0 ? 0 - (uint64_t)-x : (uint64_t)x) & io_all_bits(dtype);
}

/* Where a dataset is declared to have the other sign, its attributes have that of its type. */
static long double as_declared(const io_coding *coding, long double x) {
    if (!coding->other_sign) {
        return x;
    }
    long double half = (long double)io_top_bit(coding->stored);
    if (coding->stored.code == AXFOLD_TYPE_INT) {
        return x >= half && x < 2 * half ? x - 2 * half : x;
    }
    return x < 0 && x >= -half ? x + 2 * half : x;
}

const char *io_number_text(double x, bool narrow, char text[32]) {
    for (int digits = 6; digits <= 17; digits++) {
        io_format(text, 32, "%.*g", digits, x);
        if (narrow ? strtof(text, NULL) == (float)x : strtod(text, NULL) == x) {
            break;
        }
    }
    return text;
}

static const char *stored_text(axfold_dtype dtype, uint64_t bits, char text[32]) {
    uint64_t top = io_top_bit(dtype);
    if (!io_is_inexact(dtype)) {
        bool negative = dtype.code == AXFOLD_TYPE_INT && bits & top;
        io_format(text, 32, "%s%" PRIu64, negative ? "-" : "",
                  negative ? (0 - bits) & io_all_bits(dtype) : bits);
        return text;
    }
    uint64_t size = bits & (top - 1);
    if (size > io_infinity_bits(dtype)) {
        return io_means_any_nan(dtype, bits) ? "nan" : "NA";
    }
    int fraction = __builtin_ctzll(io_infinity_bits(dtype));
    int field = (int)(size >> fraction);
    int bias = (int)(io_infinity_bits(dtype) >> fraction) / 2;
    uint64_t digits = size - ((uint64_t)(field - (field > 0)) << fraction);
    double x = size == io_infinity_bits(dtype)
                   ? (double)INFINITY
                   : ldexp((double)digits, field + (field == 0) - bias - fraction);
    return io_number_text(bits & top ? -x : x, dtype.bits <= 32, text);
}

/* ---- Sieves ---------------------------------------------------------------------------------- */

/* example is a number that it catches. Returns whether it is new. */
static bool add_sieve(io_coding *coding, io_sieve sieve, uint64_t example) {
    for (int i = 0; i < coding->count; i++) {
        if (io_same_sieve(coding->sieves[i], sieve)) {
            return false;
        }
    }
    coding->fill = coding->count ? coding->fill : example;
    coding->sieves[coding->count++] = sieve;
    return true;
}

static void note(io_coding *coding, const char *relation, uint64_t bits, const char *source) {
    char text[32];
    io_append(coding->missing, sizeof coding->missing, "%s%s%s (%s)",
              coding->missing[0] ? ", " : "", relation, stored_text(coding->stored, bits, text),
              source);
}

void io_add_missing(io_coding *coding, const char *source, uint64_t bits) {
    if (add_sieve(coding, io_sieve_of(coding->stored, bits), bits)) {
        note(coding, "", bits, source);
    }
}

/* A number that the type cannot hold makes nothing missing. */
static axfold_status add_value(io_coding *coding, const char *name, const numbers *n, int i,
                               axfold_error *error) {
    axfold_dtype dtype = coding->stored;
    long double x = as_declared(coding, n->of[i]);
    if (dtype.code == AXFOLD_TYPE_COMPLEX) {
        uint64_t nan = io_nan_bits(dtype);
        if (n->alike
                ? !io_catches(io_sieve_of(dtype, nan), dtype, io_word_at(dtype, n->bits, 2L * i))
                : !isnan(x)) {
            return io_refuse_coding("a complex missing value other than NaN", name, error);
        }
        io_add_missing(coding, name, nan);
    } else if (dtype.code == AXFOLD_TYPE_FLOAT) {
        uint64_t bits = n->alike ? io_word_at(dtype, n->bits, i) : float_bits(dtype, x);
        if (!isfinite((double)x) || (bits & (io_top_bit(dtype) - 1)) != io_infinity_bits(dtype)) {
            io_add_missing(coding, name, bits);
        }
    } else if (x >= least_of(dtype) && x <= most_of(dtype) && x == floorl(x)) {
        io_add_missing(coding, name, integer_bits(dtype, x));
    }
    return AXFOLD_OK;
}

static void add_float_bound(io_coding *coding, const char *name, long double x, bool upper) {
    axfold_dtype dtype = coding->stored;
    uint64_t sign = io_top_bit(dtype);
    uint64_t infinity = io_infinity_bits(dtype);
    uint64_t bits = float_bits(dtype, x);
    uint64_t size = bits & (sign - 1);
    uint64_t outer = upper ? 0 : sign; /* the sign of the infinity beyond the bound */
    bool crosses = size > 0 && (bits & sign) != outer;
    uint64_t first = crosses ? 0 : size + 1;
    if (first > infinity) {
        return;
    }
    /* An infinity would be a poor fill value, as it is easily taken for a result. */
    if (coding->count == 0) {
        add_sieve(coding, io_sieve_of(dtype, io_na_bits(dtype)), io_na_bits(dtype));
    }
    add_sieve(coding, (io_sieve){io_all_bits(dtype), outer | first, infinity - first}, 0);
    if (crosses) {
        add_sieve(coding, (io_sieve){io_all_bits(dtype), outer ^ sign, size - 1}, 0);
    }
    note(coding, upper ? "above " : "below ", bits, name);
}

static void add_integer_bound(io_coding *coding, const char *name, long double x, bool upper) {
    axfold_dtype dtype = coding->stored;
    long double first = upper ? fmaxl(floorl(x) + 1, least_of(dtype)) : least_of(dtype);
    long double last = upper ? most_of(dtype) : fminl(ceill(x) - 1, most_of(dtype));
    if (first <= last) {
        io_sieve sieve = {io_all_bits(dtype), integer_bits(dtype, first), (uint64_t)(last - first)};
        add_sieve(coding, sieve, integer_bits(dtype, upper ? last : first));
        note(coding, upper ? "from " : "up to ", integer_bits(dtype, upper ? first : last), name);
    }
}

static long double bound_of(const io_coding *coding, const numbers *n, int i) {
    return coding->packed && n->inexact ? n->of[i] : as_declared(coding, n->of[i]);
}

static void add_bound(io_coding *coding, const char *name, const numbers *n, int i, bool upper) {
    long double x = bound_of(coding, n, i);
    if (isnan(x)) {
        return;
    }
    if (coding->stored.code == AXFOLD_TYPE_FLOAT) {
        add_float_bound(coding, name, x, upper);
    } else if (coding->packed && n->inexact && coding->scale != 0) {
        /* A bound of packed integers that is not one itself is in the units of the values. */
        add_integer_bound(coding, name, rintl((x - coding->offset) / coding->scale - coding->shift),
                          upper != (coding->scale < 0));
    } else {
        add_integer_bound(coding, name, x, upper);
    }
}

/* ---- Producers ------------------------------------------------------------------------------- */

static axfold_status read_cf(hid_t dataset, io_coding *coding, axfold_error *error) {
    static const struct {
        const char *name;
        int bounds;
        bool upper;
    } attributes[] = {{"_FillValue", 0, false},
                      {"missing_value", 0, false},
                      {"valid_range", 2, false},
                      {"valid_min", 1, false},
                      {"valid_max", 1, true}};
    axfold_status status = AXFOLD_OK;
    for (size_t a = 0; status == AXFOLD_OK && a < IO_COUNT_OF(attributes); a++) {
        const char *name = attributes[a].name;
        int bounds = attributes[a].bounds;
        numbers n;
        status = read_numbers(dataset, name, coding->stored, &n, error);
        if (status == AXFOLD_OK && bounds && n.count &&
            (n.count != bounds || coding->stored.code == AXFOLD_TYPE_COMPLEX ||
             (bounds == 2 && bound_of(coding, &n, 0) > bound_of(coding, &n, 1)))) {
            return io_refuse_coding("a valid range that makes no sense", name, error);
        }
        for (int i = 0; status == AXFOLD_OK && i < n.count; i++) {
            if (bounds) {
                add_bound(coding, name, &n, i, attributes[a].upper || i == 1);
            } else {
                status = add_value(coding, name, &n, i, error);
            }
        }
    }
    return status;
}

static bool is_netcdf_file(hid_t file) {
    return H5Aexists_by_name(file, "/", "_NCProperties", H5P_DEFAULT) > 0;
}

static bool has_hdf5_fill(hid_t dataset, long double x) {
    long double own = 0;
    hid_t creation = H5Dget_create_plist(dataset);
    bool same = H5Pget_fill_value(creation, H5T_NATIVE_LDOUBLE, &own) >= 0 && own == x;
    io_release(creation);
    return same;
}

/* Others attach dimension scales too, and a scalar has no mark at all. HDF5's fill value then tells
 * that netCDF wrote it, but a variable that is not filled beforehand has none. */
static bool is_netcdf_variable(const io_place *place, int rank, long double default_fill) {
    hid_t dataset = place->object;
    if (rank == 0) {
        return has_hdf5_fill(dataset, default_fill) && is_netcdf_file(place->file);
    }
    return io_has_attribute(dataset, "_Netcdf4Dimid") ||
           (io_has_attribute(dataset, "DIMENSION_LIST") &&
            (is_netcdf_file(place->file) || has_hdf5_fill(dataset, default_fill)));
}

/* What netCDF leaves where nothing was written, and writes for a masked element. It makes no byte
 * missing. */
static void read_default_fill(const io_place *place, int rank, io_coding *coding) {
    axfold_dtype dtype = coding->stored;
    if (dtype.bits == 8 || dtype.code == AXFOLD_TYPE_COMPLEX ||
        (dtype.code == AXFOLD_TYPE_FLOAT && dtype.bits == 16) ||
        io_has_attribute(place->object, "_FillValue")) {
        return;
    }
    bool is_signed = (dtype.code == AXFOLD_TYPE_INT) != coding->other_sign;
    long double inside = dtype.bits == 64;
    long double usual = dtype.code == AXFOLD_TYPE_FLOAT ? 0x1.ep122L
                        : is_signed ? 1 + inside - (long double)io_top_bit(dtype)
                                    : (long double)io_all_bits(dtype) - inside;
    if (is_netcdf_variable(place, rank, usual)) {
        io_add_missing(coding, "netCDF's default",
                       (dtype.code == AXFOLD_TYPE_FLOAT ? float_bits : integer_bits)(dtype, usual));
    }
}

/* rhdf5 marks all that it writes, but only these types have a number that stands for NA. */
static void read_r(hid_t dataset, io_coding *coding) {
    axfold_dtype dtype = coding->stored;
    char mode[16];
    io_attribute_word(dataset, "storage.mode", mode, sizeof mode);
    bool marked = io_has_attribute(dataset, "rhdf5-NA.OK");
    if (dtype.code == AXFOLD_TYPE_INT &&
        (strcmp(mode, "logical") == 0 || (marked && dtype.bits >= 32))) {
        io_add_missing(coding, "R", io_top_bit(dtype));
    } else if (marked && dtype.code == AXFOLD_TYPE_FLOAT && dtype.bits == 64) {
        io_add_missing(coding, "R", io_na_bits(dtype));
    }
}

axfold_status io_read_missing(const io_place *place, int rank, io_coding *coding,
                              axfold_error *error) {
    axfold_status status = read_cf(place->object, coding, error);
    read_default_fill(place, rank, coding);
    read_r(place->object, coding);
    return status;
}
