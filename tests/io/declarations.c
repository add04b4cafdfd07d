/* The missing and packed values of netCDF, R, NeXus and TRIQS. */
#include "tests/io/support.h"

#include <math.h>

static void write_real(const char *file, const char *path, const char *name, double x) {
    write_attribute(file, path, name, H5T_NATIVE_DOUBLE, &x);
}

#define VALUES(type, ...) ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__})

static void expect_fill(const io_input *input, const char *dtype, uint64_t bits) {
    io_array array = describe(input).array;
    assert_string_equal(axfold_dtype_name(array.dtype), dtype);
    assert_true(array.fill.declared);
    assert_int_equal(array.fill.bits, bits);
}

static void expect_needs_raw(const char *path, const char *text) {
    expect_refusal(INPUT("a.h5", path, ), AXFOLD_UNSUPPORTED, text);
    assert_contains(failure.message, "raw=true");
    expect_bytes(INPUT("a.h5", path, .raw = true), counting(6), 24);
}

static void all_that_is_missing_takes_the_fill_value(void **state) {
    (void)state;
    write_counting("a.h5", "/x", DIMS(8), H5P_DEFAULT);
    write_integers_attribute("a.h5", "/x", "_FillValue", SHAPE(-1));
    write_numbers_attribute("a.h5", "/x", "missing_value", H5T_NATIVE_DOUBLE,
                            LIST(double, 2, 3.5, 4, 1e20, NAN));
    write_real("a.h5", "/x", "valid_min", 0.5);
    write_integers_attribute("a.h5", "/x", "valid_max", SHAPE(6));
    expect_fill(INPUT("a.h5", "/x", ), "int32", UINT32_MAX);
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(int32_t, -1, 1, -1, 3, -1, 5, 6, -1));
    expect_bytes(INPUT("a.h5", "/x", .raw = true), counting(8), 32);
    assert_false(describe(INPUT("a.h5", "/x", .raw = true)).array.fill.declared);
}

static void a_wider_attribute_is_rounded_to_the_stored_type(void **state) {
    (void)state;
    write_dataset("a.h5", "/x", H5T_NATIVE_FLOAT, DIMS(4), NULL, (float[]){1e20F, 0.1F, NAN, 0.2F});
    write_real("a.h5", "/x", "missing_value", 1e20);
    write_real("a.h5", "/x", "valid_max", 0.1);
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(float, 1e20F, 0.1F, NAN, 1e20F));
    hid_t half = half_type();
    write_dataset("a.h5", "/h", half, DIMS(1), NULL, NULL);
    H5Tclose(half);
    write_real("a.h5", "/h", "_FillValue", -0.1);
    expect_fill(INPUT("a.h5", "/h", ), "float16", 0xae66);
}

/* netCDF4-python and xarray mask just these elements too. */
static void a_narrower_attribute_stands_for_its_exact_number(void **state) {
    (void)state;
    write_dataset("a.h5", "/x", H5T_NATIVE_DOUBLE, DIMS(2), NULL, (double[]){1e20, (double)1e20F});
    write_real("a.h5", "/x", "_FillValue", -1);
    write_attribute("a.h5", "/x", "missing_value", H5T_NATIVE_FLOAT, &(float){1e20F});
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(double, 1e20, -1));
}

static void unsigned_numbers_may_be_declared_signed(void **state) {
    (void)state;
    write_dataset("a.h5", "/x", H5T_NATIVE_UINT8, DIMS(4), NULL, (uint8_t[]){1, 200, 255, 128});
    write_text_attribute("a.h5", "/x", "_Unsigned", "false");
    expect_array(INPUT("a.h5", "/x", ), "int8", IO_ROW_MAJOR, SHAPE(4));
    expect_array(INPUT("a.h5", "/x", .raw = true), "uint8", IO_ROW_MAJOR, SHAPE(4));
    write_attribute("a.h5", "/x", "_FillValue", H5T_NATIVE_UINT8, &(uint8_t){255});
    write_numbers_attribute("a.h5", "/x", "valid_range", H5T_NATIVE_UINT8, LIST(uint8_t, 156, 100));
    write_real("a.h5", "/x", "scale_factor", 0.5);
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(double, 0.5, -28, NAN, NAN));

    /* netCDF's default fill is that of the file's type. */
    write_dataset("a.h5", "/w", H5T_NATIVE_UINT16, DIMS(1), NULL, NULL);
    write_text_attribute("a.h5", "/w", "_Unsigned", "False");
    write_integers_attribute("a.h5", "/w", "_Netcdf4Dimid", SHAPE(0));
    expect_fill(INPUT("a.h5", "/w", ), "int16", 0xffff);
}

static void big_endian_unsigned_numbers_are_masked_and_then_unpacked(void **state) {
    (void)state;
    write_dataset("a.h5", "/x", H5T_STD_I16BE, DIMS(3), NULL, (uint8_t[]){255, 254, 128, 3, 0, 7});
    write_text_attribute("a.h5", "/x", "_Unsigned", "true");
    write_attribute("a.h5", "/x", "_FillValue", H5T_STD_I16BE, (uint8_t[]){255, 254});
    expect_fill(INPUT("a.h5", "/x", ), "uint16", 65534);
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(uint16_t, 65534, 32771, 7));
    write_attribute("a.h5", "/x", "scale_factor", H5T_NATIVE_FLOAT, &(float){0.5F});
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(double, NAN, 16385.5, 3.5));
    write_real("a.h5", "/x", "scale_factor", 0.1);
    write_real("a.h5", "/x", "add_offset", -0.7);
    /* With the product rounded first, the last would be 2^-53. */
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(double, NAN, fma(32771, 0.1, -0.7), 0x1.8p-54));
    assert_string_equal(describe(INPUT("a.h5", "/x", )).packing, "uint16 * 0.1 - 0.7");
    /* A floating-point bound of packed integers is in the values' units. */
    write_real("a.h5", "/x", "valid_min", 100);
    expect_bytes(INPUT("a.h5", "/x", ), VALUES(double, NAN, fma(32771, 0.1, -0.7), NAN));
}

static void what_netcdf_never_wrote_is_missing(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(2));
    H5Pset_fill_value(creation, H5T_NATIVE_FLOAT, &(float){9.9692099683868690e+36F});
    write_dataset_with("a.h5", "/x", H5T_NATIVE_FLOAT, DIMS(4), creation, NULL);
    H5Pset_layout(creation, H5D_CONTIGUOUS);
    write_dataset_with("a.h5", "/scalar", H5T_NATIVE_FLOAT, 0, NULL, creation, NULL);
    H5Pclose(creation);
    assert_false(describe(INPUT("a.h5", "/x", )).array.fill.declared);
    write_integers_attribute("a.h5", "/x", "_Netcdf4Dimid", SHAPE(0));
    expect_fill(INPUT("a.h5", "/x", ), "float32", 0x7cf00000);

    /* A scalar has no attribute, and a variable without prefilling has no fill value in HDF5. */
    write_dataset("a.h5", "/unfilled", H5T_NATIVE_INT16, DIMS(2), NULL, NULL);
    write_integers_attribute("a.h5", "/unfilled", "DIMENSION_LIST", SHAPE(0));
    write_dataset("a.h5", "/other", H5T_NATIVE_INT16, 0, NULL, NULL, NULL);
    assert_false(describe(INPUT("a.h5", "/scalar", )).array.fill.declared);
    assert_false(describe(INPUT("a.h5", "/unfilled", )).array.fill.declared);
    write_text_attribute("a.h5", "/", "_NCProperties", "version=2");
    expect_fill(INPUT("a.h5", "/scalar", ), "float32", 0x7cf00000);
    expect_fill(INPUT("a.h5", "/unfilled", ), "int16", 0x8001);
    assert_false(describe(INPUT("a.h5", "/other", )).array.fill.declared);
}

static void a_dimension_points_to_the_variable_of_its_name(void **state) {
    (void)state;
    write_counting("a.h5", "/g/x", DIMS(2), H5P_DEFAULT);
    write_counting("a.h5", "/g/_nc4_non_coord_x", DIMS(2, 2), H5P_DEFAULT);
    write_text_attribute("a.h5", "/g/x", "NAME",
                         "This is a netCDF dimension but not a netCDF variable.");
    expect_refusal(INPUT("a.h5", "/g/x", ), AXFOLD_UNSUPPORTED, "stored as _nc4_non_coord_x");
}

static void r_has_an_na_for_each_type(void **state) {
    (void)state;
    static const char *const paths[] = {"/i", "/l", "/d", "/raw"};
    const hid_t types[] = {H5T_NATIVE_INT32, H5T_NATIVE_INT64, H5T_NATIVE_DOUBLE, H5T_NATIVE_INT8};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_dataset("a.h5", paths[i], types[i], DIMS(2), NULL, NULL);
        write_integers_attribute("a.h5", paths[i], "rhdf5-NA.OK", SHAPE(1));
    }
    expect_fill(INPUT("a.h5", "/i", ), "int32", 0x80000000);
    expect_fill(INPUT("a.h5", "/l", ), "int64", 0x8000000000000000);
    expect_fill(INPUT("a.h5", "/d", ), "float64", 0x7ff80000000007a2);
    assert_false(describe(INPUT("a.h5", "/raw", )).array.fill.declared);
    write_text_attribute("a.h5", "/raw", "storage.mode", "logical");
    expect_fill(INPUT("a.h5", "/raw", ), "int8", 0x80);
}

static void nexus_adds_before_it_scales(void **state) {
    (void)state;
    static const char *const paths[] = {"/c", "/f", "/d/shifted", "/d/y", "/e/z", "/d/x"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        write_counting("a.h5", paths[i], DIMS(2, 3), H5P_DEFAULT);
    }
    hid_t id = open_to_edit("a.h5");
    H5Lcreate_soft("/e/z", id, "/d/z", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(id);
    write_integers_attribute("a.h5", "/c", "stride", SHAPE(3, 1));
    write_integers_attribute("a.h5", "/c", "offset", SHAPE(7)); /* not in a NeXus group */
    write_integers_attribute("a.h5", "/f", "stride", SHAPE(1, 2));
    write_text_attribute("a.h5", "/d", "NX_class", "NXdata");
    write_text_attribute("a.h5", "/d", "signal", "z");
    write_integers_attribute("a.h5", "/d/shifted", "offset", SHAPE(7));
    write_real("a.h5", "/d/shifted", "scaling_factor", 2);
    write_integers_attribute("a.h5", "/d/x", "offset", SHAPE(0, 0, 1)); /* a translation */
    write_counting("a.h5", "/d/y_offset", DIMS(3), H5P_DEFAULT);
    write_dataset("a.h5", "/d/scaling_factor", H5T_NATIVE_DOUBLE, 0, NULL, NULL, &(double){0.5});
    write_dataset("a.h5", "/d/z_offset", H5T_NATIVE_INT, DIMS(1), NULL, &(int){-1});
    expect_bytes(INPUT("a.h5", "/c", ), counting(6), 24);
    expect_bytes(INPUT("a.h5", "/d/x", ), counting(6), 24);
    expect_bytes(INPUT("a.h5", "/d/shifted", ), VALUES(double, 14, 16, 18, 20, 22, 24));
    expect_bytes(INPUT("a.h5", "/d/z", ), VALUES(double, -0.5, 0, 0.5, 1, 1.5, 2));
    expect_needs_raw("/f", "stride");
    expect_needs_raw("/d/y", "y_offset");
    write_real("a.h5", "/d/shifted", "scale_factor", 2);
    expect_needs_raw("/d/shifted", "two kinds");
}

static void a_dectris_master_file_has_gaps(void **state) {
    (void)state;
    const io_input *frames = INPUT("a.h5", "/entry/data/data_000001", );
    write_dataset("b.h5", "/frames", H5T_NATIVE_UINT32, DIMS(1, 1, 2), NULL, NULL);
    write_counting("a.h5", "/entry/instrument/detector/count_time", 0, NULL, H5P_DEFAULT);
    write_group("a.h5", "/entry/data");
    write_text_attribute("a.h5", "/entry/data", "NX_class", "NXdata");
    hid_t id = open_to_edit("a.h5");
    H5Lcreate_external("b.h5", "/frames", id, frames->dataset, H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(id);
    assert_false(describe(frames).array.fill.declared);
    write_group("a.h5", "/entry/instrument/detector/detectorSpecific");
    expect_fill(frames, "uint32", UINT32_MAX);
    write_dataset("a.h5", "/entry/instrument/detector/bit_depth_image", H5T_NATIVE_INT, 0, NULL,
                  NULL, &(int){16});
    expect_fill(frames, "uint32", UINT16_MAX);
}

static void triqs_pairs_are_complex(void **state) {
    (void)state;
    static const double parts[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    write_dataset("a.h5", "/z", H5T_NATIVE_DOUBLE, DIMS(2, 3, 2), (hsize_t[]){1, 2, 1}, parts);
    write_text_attribute("a.h5", "/z", "__complex__", "1");
    expect_array(INPUT("a.h5", "/z", ), "complex128", IO_ROW_MAJOR, SHAPE(2, 3));
    expect_array(INPUT("a.h5", "/z", .raw = true), "float64", IO_ROW_MAJOR, SHAPE(2, 3, 2));
    expect_array(INPUT("*.h5", "/z", .glob = true), "complex128", IO_ROW_MAJOR, SHAPE(1, 2, 3));
    expect_array(INPUT("a.h5", "/z", .order = IO_COLUMN_MAJOR), "complex128", IO_COLUMN_MAJOR,
                 SHAPE(3, 2));
    expect_bytes(INPUT("a.h5", "/z", ), parts, sizeof parts);
    expect_bytes(INPUT("*.h5", "/z", .glob = true), parts, sizeof parts);
    expect_bytes(INPUT("a.h5", "/z", .order = IO_COLUMN_MAJOR), parts, sizeof parts);
    expect_bytes(INPUT("a.h5", "/z", .has_shape = true, .rank = 1, .shape = {6}), parts,
                 sizeof parts);
}

static void senseless_declarations_need_raw(void **state) {
    (void)state;
    static const char *const names[] = {"_FillValue",    "missing_value", "valid_min",
                                        "valid_range",   "add_offset",    "__complex__",
                                        "scaling_factor"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[] = {(char)('a' + i), '\0'};
        write_counting("a.h5", path, DIMS(3, 2), H5P_DEFAULT);
        write_text_attribute("a.h5", path, names[i], "1");
        expect_needs_raw(path, names[i]);
    }
    write_counting("a.h5", "/x", DIMS(3, 2), H5P_DEFAULT);
    write_integers_attribute("a.h5", "/x", "valid_range", SHAPE(5, 1));
    expect_needs_raw("/x", "valid_range");
    write_counting("a.h5", "/u", DIMS(3, 2), H5P_DEFAULT);
    write_text_attribute("a.h5", "/u", "_Unsigned", "true");
    write_integers_attribute("a.h5", "/u", "valid_range", SHAPE(-1, 5));
    expect_needs_raw("/u", "valid_range");
}

static void each_file_of_a_stack_has_its_own_declarations(void **state) {
    (void)state;
    const io_input *stack = INPUT("*.h5", "/x", .glob = true);
    write_counting("a.h5", "/x", DIMS(2, 2), H5P_DEFAULT);
    write_counting("b.h5", "/x", DIMS(2, 2), H5P_DEFAULT);
    write_integers_attribute("a.h5", "/x", "_FillValue", SHAPE(1));
    write_integers_attribute("b.h5", "/x", "missing_value", SHAPE(2));
    expect_fill(stack, "int64", (uint64_t)INT64_MIN);
    expect_bytes(stack, VALUES(int64_t, 0, INT64_MIN, 2, 3, 0, 1, INT64_MIN, 3));
    write_integers_attribute("b.h5", "/x", "_FillValue", SHAPE(1));
    expect_bytes(stack, VALUES(int32_t, 0, 1, 2, 3, 0, 1, 1, 3));
    write_real("b.h5", "/x", "scale_factor", 0.5);
    expect_bytes(stack, VALUES(double, 0, NAN, 2, 3, 0, NAN, NAN, 1.5));
    assert_string_equal(describe(stack).packing, "as each file declares");
    stack = INPUT("*.h5", "/x", .glob = true, .order = IO_COLUMN_MAJOR);
    expect_bytes(stack, VALUES(double, 0, 0, NAN, NAN, 2, NAN, 3, 1.5));

    /* The NaN of the second file is a value, and stays apart from what is missing. */
    write_dataset("a.h5", "/f", H5T_NATIVE_FLOAT, DIMS(2), NULL, (float[]){NAN, 1});
    write_dataset("b.h5", "/f", H5T_NATIVE_FLOAT, DIMS(2), NULL, (float[]){NAN, 1});
    write_real("a.h5", "/f", "_FillValue", NAN);
    expect_bytes(INPUT("*.h5", "/f", .glob = true),
                 VALUES(uint32_t, 0x7fc007a2, 0x3f800000, 0x7fc00000, 0x3f800000));

    write_dataset("a.h5", "/l", H5T_NATIVE_INT64, DIMS(2), NULL, NULL);
    write_dataset("b.h5", "/l", H5T_NATIVE_INT64, DIMS(2), NULL, NULL);
    write_integers_attribute("b.h5", "/l", "_FillValue", SHAPE(1));
    expect_refusal(INPUT("*.h5", "/l", .glob = true), AXFOLD_UNSUPPORTED, "partial=true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(all_that_is_missing_takes_the_fill_value),
        io_test(a_wider_attribute_is_rounded_to_the_stored_type),
        io_test(a_narrower_attribute_stands_for_its_exact_number),
        io_test(unsigned_numbers_may_be_declared_signed),
        io_test(big_endian_unsigned_numbers_are_masked_and_then_unpacked),
        io_test(what_netcdf_never_wrote_is_missing),
        io_test(a_dimension_points_to_the_variable_of_its_name),
        io_test(r_has_an_na_for_each_type),
        io_test(nexus_adds_before_it_scales),
        io_test(a_dectris_master_file_has_gaps),
        io_test(triqs_pairs_are_complex),
        io_test(senseless_declarations_need_raw),
        io_test(each_file_of_a_stack_has_its_own_declarations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
