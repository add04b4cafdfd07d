/* Slices of every layout. Each dataset counts up, so an element's value is its position. */
#include "tests/io/counts.h"
#include "tests/io/support.h"

#include <stdio.h>

static const bool none[AXFOLD_MAX_RANK];

static int64_t random_below(uint64_t *seed, int64_t bound) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((*seed >> 33) % (uint64_t)bound);
}

static io_range random_range(uint64_t *seed, int64_t extent) {
    int64_t step = 1 + random_below(seed, random_below(seed, 4) ? 3 : extent);
    int64_t start = random_below(seed, 2) ? 0 : random_below(seed, extent);
    int64_t count = (extent - 1 - start) / step + 1;
    count -= random_below(seed, 2) ? 0 : random_below(seed, count);
    return random_below(seed, 3) ? (io_range){start, step, count}
                                 : (io_range){extent - 1 - start, -step, count};
}

/* Reads the slice, without its first `skipped` indices along each axis that has more. */
static void check_slice(const io_input *input, const io_range *ranges, int64_t skipped) {
    io_dataset *dataset = open_input(input);
    const io_array whole = io_describe(dataset)->array;
    expect_ok(io_slice(&dataset, ranges, none, &failure));
    io_box box = whole_box(&io_describe(dataset)->array);
    for (int axis = 0; axis < whole.rank; axis++) {
        assert_int_equal(box.count[axis], ranges[axis].count);
        box.start[axis] = box.count[axis] > skipped ? skipped : 0;
        box.count[axis] -= box.start[axis];
    }
    int64_t count = box_size(&whole, &box);
    int32_t *buffer = malloc((size_t)count * sizeof *buffer);
    require(buffer);
    expect_ok(io_read(dataset, &box, buffer, &failure));
    for (int64_t i = 0; i < count; i++) {
        int64_t position = 0;
        int64_t stride = 1;
        for (int64_t k = 0, left = i; k < whole.rank; k++) {
            int64_t axis = whole.order == IO_COLUMN_MAJOR ? k : whole.rank - 1 - k;
            int64_t index = box.start[axis] + left % box.count[axis];
            position += (ranges[axis].start + index * ranges[axis].step) * stride;
            left /= box.count[axis];
            stride *= whole.shape[axis];
        }
        require(buffer[i] == position);
    }
    free(buffer);
    expect_ok(io_verify(dataset, &failure));
    io_close(dataset);
}

/* /x is 21 x 150 x 140, which is more than any window holds. */
static void check_every_view(const char *file) {
    uint64_t seed = 5;
    for (int i = 0; i < 48; i++) {
        const io_input views[] = {{.rank = 3},
                                  {.has_shape = true, .rank = 1, .shape = {441000}},
                                  {.has_shape = true, .rank = 4, .shape = {5, 98, 3, 300}}};
        io_input input = views[i % 4 % 3];
        input.file = file;
        input.dataset = "/x";
        input.order = i / 4 % 2 ? IO_COLUMN_MAJOR : IO_ROW_MAJOR;
        io_array array = describe(&input).array;
        io_range ranges[AXFOLD_MAX_RANK] = {{0}};
        for (int axis = 0; axis < array.rank; axis++) {
            ranges[axis] = i < 8 ? (io_range){array.shape[axis] - 1, -1, array.shape[axis]}
                                 : random_range(&seed, array.shape[axis]);
        }
        check_slice(&input, ranges, random_below(&seed, 3));
    }
}

/* Closes the list. */
static void check_layout(hid_t creation) {
    (void)remove("a.h5");
    write_counting("a.h5", "/x", DIMS(21, 150, 140), creation);
    H5Pclose(creation);
    check_every_view("a.h5");
}

static void of_contiguous_and_chunked_data(void **state) {
    (void)state;
    check_layout(H5Pcreate(H5P_DATASET_CREATE));
    check_layout(chunked(DIMS(8, 16, 32)));
    check_layout(chunked(DIMS(2, 7, 60)));
    hid_t creation = chunked(DIMS(20, 150, 100));
    H5Pset_fletcher32(creation);
    check_layout(creation);
}

static void of_swapped_bytes(void **state) {
    (void)state;
    static int32_t swapped[441000];
    for (size_t i = 0; i < COUNT_OF(swapped); i++) {
        swapped[i] = (int32_t)i;
    }
    H5Tconvert(H5T_NATIVE_INT32, H5T_STD_I32BE, COUNT_OF(swapped), swapped, NULL, H5P_DEFAULT);
    write_dataset("a.h5", "/x", H5T_STD_I32BE, DIMS(21, 150, 140), NULL, swapped);
    check_every_view("a.h5");
}

static void of_virtual_data(void **state) {
    (void)state;
    hid_t space = H5Screate_simple(DIMS(21, 150, 140), NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    assert_true(H5Pset_virtual(creation, space, "source.h5", "/x", space) >= 0);
    write_dataset_with("a.h5", "/x", H5T_NATIVE_INT32, DIMS(21, 150, 140), creation, NULL);
    H5Pclose(creation);
    H5Sclose(space);
    for (int i = 0; i < 2; i++) {
        (void)remove("source.h5");
        write_dataset("source.h5", "/x", H5T_NATIVE_INT32, DIMS(21, 150, 140),
                      i ? (hsize_t[]){4, 64, 64} : NULL, counting(441000));
        check_every_view("a.h5");
    }
}

/* Damages every chunk of /x but those that are spared. */
static void damage_chunks(int rank, const hsize_t *chunk, const hsize_t *across,
                          bool (*spared)(const hsize_t *number)) {
    static const char rubbish[16] = "not a chunk";
    hid_t file = open_to_edit("a.h5");
    hid_t dataset = H5Dopen2(file, "/x", H5P_DEFAULT);
    for (hsize_t i = 0; i < across[0] * (rank > 1 ? across[1] : 1); i++) {
        hsize_t number[] = {i % across[0], i / across[0]};
        hsize_t offset[] = {number[0] * chunk[0], number[1] * chunk[rank - 1]};
        if (!spared(number)) {
            require(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, offset, sizeof rubbish, rubbish) >= 0);
        }
    }
    H5Dclose(dataset);
    H5Fclose(file);
}

static bool under_the_grid(const hsize_t *number) {
    return number[0] % 3 == 1 && number[1] >= 2 && number[1] <= 4;
}

static bool every_third(const hsize_t *number) {
    return number[0] % 3 == 0;
}

static void chunks_that_are_not_touched_may_be_damaged(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(10, 8));
    H5Pset_deflate(creation, 1);
    write_counting("a.h5", "/x", DIMS(100, 64), creation);
    damage_chunks(DIMS(10, 8), (hsize_t[]){10, 8}, under_the_grid);
    check_slice(INPUT("a.h5", "/x", ), (io_range[AXFOLD_MAX_RANK]){{13, 30, 3}, {17, 1, 23}}, 0);
    check_slice(INPUT("a.h5", "/x", ), (io_range[AXFOLD_MAX_RANK]){{79, -34, 3}, {39, -2, 12}}, 0);
    check_slice(INPUT("a.h5", "/x", .order = IO_COLUMN_MAJOR),
                (io_range[AXFOLD_MAX_RANK]){{16, 7, 4}, {40, 1, 10}}, 0);

    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    int32_t buffer[2];
    expect_ok(
        io_slice(&dataset, (io_range[AXFOLD_MAX_RANK]){{13, 1, 1}, {39, 1, 2}}, none, &failure));
    expect_failure(io_read(dataset, &(io_box){{0}, {1, 2}}, buffer, &failure), AXFOLD_BAD_INPUT,
                   "a.h5:/x: its data is damaged");
    io_close(dataset);

    (void)remove("a.h5");
    H5Pset_chunk(creation, DIMS(50));
    write_counting("a.h5", "/x", DIMS(3000), creation);
    H5Pclose(creation);
    damage_chunks(DIMS(50), (hsize_t[]){60}, every_third);
    check_slice(INPUT("a.h5", "/x", .has_shape = true, .rank = 2, .shape = {20, 150}),
                (io_range[AXFOLD_MAX_RANK]){{0, 1, 20}, {1, 2, 25}}, 0);
}

static void short_gaps_are_read_and_long_ones_skipped(void **state) {
    (void)state;
    static const struct {
        io_range ranges[2];
        int64_t most_bytes;
    } examples[] = {{{{0, 1, 400000}, {1, 1, 1}}, 5000000},
                    {{{399999, -3, 133334}, {0, 2, 2}}, 5000000},
                    {{{7, 40000, 10}, {0, 2, 2}}, 50000}};
    write_counting("a.h5", "/x", DIMS(400000, 3), H5P_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        counts before = counts_so_far();
        check_slice(INPUT("a.h5", "/x", ), examples[i].ranges, 0);
        counts after = counts_so_far();
        assert_in_range(after.reads - before.reads, 0, 100);
        assert_in_range(after.bytes_read - before.bytes_read, 0, examples[i].most_bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(of_contiguous_and_chunked_data),
        io_test(of_swapped_bytes),
        io_test(of_virtual_data),
        io_test(chunks_that_are_not_touched_may_be_damaged),
        io_test(short_gaps_are_read_and_long_ones_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
