/* Element types, in each way that a dataset can be read. */
#include "tests/io/support.h"

enum { REPEATS = 4096 }; /* enough for chunks that are fetched raw */

static char *repeat(const void *pattern, size_t bytes) {
    char *all = malloc(bytes * REPEATS);
    require(all);
    for (size_t i = 0; i < REPEATS; i++) {
        memcpy(all + i * bytes, pattern, bytes);
    }
    return all;
}

/* Stores `count` elements as they are given, and closes the type. */
static void expect_reads_as(hid_t type, hsize_t count, const void *stored, const char *dtype,
                            const void *expected) {
    size_t bytes = count * axfold_dtype_named(dtype).bits / 8;
    char *all_stored = repeat(stored, count * H5Tget_size(type));
    char *all_expected = repeat(expected, bytes);
    hid_t plain = chunked(DIMS(REPEATS, count));
    hid_t packed = chunked(DIMS(1000, 1));
    H5Pset_deflate(packed, 1);
    hid_t creations[] = {H5P_DEFAULT, plain, packed};
    for (size_t i = 0; i < COUNT_OF(creations); i++) {
        remove("a.h5");
        write_dataset_with("a.h5", "/x", type, DIMS(REPEATS, count), creations[i], all_stored);
        expect_array(INPUT("a.h5", "/x", ), dtype, IO_ROW_MAJOR, SHAPE(REPEATS, (int64_t)count));
        expect_bytes(INPUT("a.h5", "/x", ), all_expected, bytes * REPEATS);
    }
    H5Pclose(plain);
    H5Pclose(packed);
    H5Tclose(type);
    free(all_stored);
    free(all_expected);
}

static void integers_of_every_width_and_byte_order(void **state) {
    (void)state;
    static const unsigned char bytes[] = {0x81, 2, 3, 4, 5, 6, 7, 0xf8};
    const struct {
        const char *name;
        hid_t native;
    } types[] = {{"int8", H5T_NATIVE_INT8},   {"uint8", H5T_NATIVE_UINT8},
                 {"int16", H5T_NATIVE_INT16}, {"uint16", H5T_NATIVE_UINT16},
                 {"int32", H5T_NATIVE_INT32}, {"uint32", H5T_NATIVE_UINT32},
                 {"int64", H5T_NATIVE_INT64}, {"uint64", H5T_NATIVE_UINT64}};
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++) {
        hid_t type = H5Tcopy(types[i / 2].native);
        H5Tset_order(type, i % 2 ? H5T_ORDER_BE : H5T_ORDER_LE);
        size_t count = sizeof bytes / H5Tget_size(type);
        uint64_t expected = 0;
        memcpy(&expected, bytes, sizeof bytes);
        H5Tconvert(type, types[i / 2].native, count, &expected, NULL, H5P_DEFAULT);
        expect_reads_as(type, count, bytes, types[i / 2].name, &expected);
    }
}

static void odd_integers_are_widened(void **state) {
    (void)state;
    hid_t type = H5Tcopy(H5T_STD_I32LE);
    H5Tset_precision(type, 24);
    H5Tset_size(type, 3);
    expect_reads_as(type, 2, "\xff\xff\xff\x01\x00\x01", "int32", (int32_t[]){-1, 65537});
    type = H5Tcopy(H5T_STD_U16LE);
    H5Tset_precision(type, 12); /* the bits above are padding */
    expect_reads_as(type, 1, "\x01\xf1", "uint16", &(uint16_t){0x101});
}

static void floats_keep_their_bits(void **state) {
    (void)state;
    expect_reads_as(H5Tcopy(H5T_IEEE_F32BE), 2, "\x3f\xc0\0\0\x80\0\0\0", "float32",
                    (float[]){1.5F, -0.0F});
    expect_reads_as(H5Tcopy(H5T_IEEE_F64BE), 1, "\0\0\0\0\0\0\0\1", "float64",
                    &(double){0x1p-1074});
    static const uint16_t halves[] = {0x3c00, 0x0001, 0x7e01, 0xfc00};
    expect_reads_as(half_type(), 4, "\0\x3c\1\0\1\x7e\0\xfc", "float16", halves);
    hid_t type = half_type();
    H5Tset_order(type, H5T_ORDER_BE);
    expect_reads_as(type, 4, "\x3c\0\0\1\x7e\1\xfc\0", "float16", halves);
}

static void bfloat16_is_not_taken_for_float16(void **state) {
    (void)state;
    hid_t type = H5Tcopy(H5T_IEEE_F32LE);
    H5Tset_fields(type, 15, 7, 8, 0, 7);
    H5Tset_size(type, 2);
    expect_reads_as(type, 2, "\xc0\x3f\0\xff", "float32", (float[]){1.5F, -0x1p127F});
}

static void complex_parts_are_matched_by_name(void **state) {
    (void)state;
    static const double z[] = {1, 2};
    static const float small[] = {1, 2};
    expect_reads_as(pair_type(H5T_NATIVE_DOUBLE, "r", "i"), 1, z, "complex128", z);
    expect_reads_as(pair_type(H5T_NATIVE_FLOAT, "real", "imag"), 1, small, "complex64", small);
    expect_reads_as(pair_type(H5T_NATIVE_DOUBLE, "i", "r"), 1, z, "complex128", (double[]){2, 1});
    expect_reads_as(pair_type(H5T_IEEE_F32BE, "r", "i"), 1, "\x3f\x80\0\0\x40\0\0\0", "complex64",
                    small);
    expect_reads_as(pair_type(H5T_IEEE_F32BE, "imag", "real"), 1, "\x40\0\0\0\x3f\x80\0\0",
                    "complex64", small);
    hid_t padded = H5Tcreate(H5T_COMPOUND, 12);
    H5Tinsert(padded, "r", 0, H5T_NATIVE_FLOAT);
    H5Tinsert(padded, "i", 8, H5T_NATIVE_FLOAT);
    expect_reads_as(padded, 1, (float[]){1, 9, 2}, "complex64", small);
#if H5_VERS_MAJOR >= 2
    expect_reads_as(H5Tcomplex_create(H5T_NATIVE_DOUBLE), 1, z, "complex128", z);
#endif
}

static void bools_and_enums(void **state) {
    (void)state;
    expect_reads_as(bool_type(), 3, "\1\0\1", "bool", "\1\0\1");
    expect_reads_as(H5Tcopy(H5T_STD_B8LE), 3, "\1\0\1", "bool", "\1\0\1");
    hid_t one_bit = H5Tcopy(H5T_STD_B8LE);
    H5Tset_precision(one_bit, 1);
    expect_reads_as(one_bit, 2, "\1\2", "bool", "\1\0");
    hid_t colours = H5Tenum_create(H5T_STD_I16BE);
    H5Tenum_insert(colours, "RED", "\1\2");
    expect_reads_as(colours, 1, "\1\2", "int16", &(int16_t){0x102});
}

static void other_types_are_refused(void **state) {
    (void)state;
    hid_t wide = H5Tcopy(H5T_STD_I64LE);
    H5Tset_size(wide, 16);
    hid_t quad = H5Tcopy(H5T_IEEE_F64LE);
    H5Tset_size(quad, 16);
    H5Tset_precision(quad, 128);
    H5Tset_fields(quad, 127, 112, 15, 0, 112);
    const struct {
        hid_t type;
        const char *text;
    } cases[] = {{H5Tcopy(H5T_C_S1), "text"},
                 {pair_type(H5T_NATIVE_DOUBLE, "x", "y"), "records"},
                 {pair_type(H5T_NATIVE_DOUBLE, "r", "imag"), "records"},
                 {pair_type(H5T_NATIVE_INT16, "real", "imag"), "not floats"},
                 {H5Tcopy(H5T_STD_B16LE), "bit fields"},
                 {H5Tcopy(H5T_STD_REF_OBJ), "references"},
                 {H5Tarray_create2(H5T_NATIVE_INT, 1, &(hsize_t){3}), "arrays"},
                 {wide, "integers of 128 bits"},
                 {quad, "128-bit floats"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char path[] = {(char)('a' + i), '\0'};
        write_dataset("a.h5", path, cases[i].type, DIMS(2), NULL, NULL);
        H5Tclose(cases[i].type);
        expect_refusal(INPUT("a.h5", path, ), AXFOLD_UNSUPPORTED, cases[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(integers_of_every_width_and_byte_order),
        io_test(odd_integers_are_widened),
        io_test(floats_keep_their_bits),
        io_test(bfloat16_is_not_taken_for_float16),
        io_test(complex_parts_are_matched_by_name),
        io_test(bools_and_enums),
        io_test(other_types_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
