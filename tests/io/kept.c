/* Inputs that a set of outputs keeps open. */
#include "tests/io/support.h"

static int64_t first_extent(const io_input *input) {
    io_dataset *dataset = NULL;
    expect_ok(io_open(input, &dataset, &failure));
    int64_t extent = io_describe(dataset)->array.shape[0];
    io_close(dataset);
    return extent;
}

static void a_protected_input_is_opened_as_each_reader_asks(void **state) {
    (void)state;
    write_dataset("in.h5", "/x", H5T_NATIVE_INT32, DIMS(2, 3), NULL, counting(6));
    write_dataset("in.h5", "/y", H5T_NATIVE_INT32, DIMS(5), NULL, counting(5));
    io_outputs *outputs = begin(false);
    expect_ok(io_protect(outputs, "in.h5", "/x", &failure));
    assert_int_equal(first_extent(INPUT("in.h5", "/x", )), 2);
    assert_int_equal(first_extent(INPUT("in.h5", "/x", )), 2);
    assert_int_equal(first_extent(INPUT("in.h5", "/x", .order = IO_COLUMN_MAJOR)), 3);
    assert_int_equal(first_extent(INPUT("in.h5", "/x", )), 2);
    for (int64_t rows = 1; rows <= 6; rows += 5) {
        assert_int_equal(first_extent(INPUT("in.h5", "/x", .has_shape = true, .rank = 2,
                                            .shape = {rows, 6 / rows})),
                         rows);
    }
    assert_int_equal(first_extent(INPUT("in.h5", "/x", )), 2);
    assert_int_equal(first_extent(INPUT("in.h5", "/y", )), 5);
    io_discard(outputs);
}

/* As cp does it: the same file, with other bytes. */
static void a_protected_input_that_is_rewritten_is_read_afresh(void **state) {
    (void)state;
    static char bytes[1 << 14];
    write_dataset("in.h5", "/x", H5T_NATIVE_INT32, DIMS(2), NULL, (int32_t[]){1, 2});
    write_dataset("new.h5", "/x", H5T_NATIVE_INT32, DIMS(3), NULL, (int32_t[]){7, 8, 9});
    io_outputs *outputs = begin(false);
    expect_ok(io_protect(outputs, "in.h5", "/x", &failure));
    expect_bytes(INPUT("in.h5", "/x", ), (int32_t[]){1, 2}, 8);
    FILE *from = fopen("new.h5", "r");
    FILE *to = fopen("in.h5", "w");
    require(from && to);
    fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, from), to);
    fclose(from);
    fclose(to);
    expect_bytes(INPUT("in.h5", "/x", ), (int32_t[]){7, 8, 9}, 12);
    io_discard(outputs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(a_protected_input_is_opened_as_each_reader_asks),
        io_test(a_protected_input_that_is_rewritten_is_read_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
