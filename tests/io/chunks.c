/* Chunks that we decode ourselves. HDF5 writes the files, with its own filters, with installed
 * plugins, or with encoders that call the compression libraries. */
#include "tests/io/counts.h"
#include "tests/io/encoders.h"
#include "tests/io/lz4_blocks.h"
#include "tests/io/support.h"

#include <lzf.h>
#include <pthread.h>
#include <unistd.h>
#include <zstd.h>

/* Set only under the sanitizer. */
void lsan_disable(void) __asm__("__lsan_disable") __attribute__((weak));
void lsan_enable(void) __asm__("__lsan_enable") __attribute__((weak));

enum { THREADS = 4 };

/* Noise, then runs that compress, then ones and zeros, which are the checksum's extremes. */
static const char *mixed_bytes(size_t bytes) {
    static char data[6 << 20];
    require(bytes <= sizeof data);
    uint64_t state = bytes;
    for (size_t i = 0; i < bytes; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        size_t quarter = 4 * i / bytes;
        data[i] = (char)(quarter == 0 ? state >> 56 : quarter == 1 ? i / 40 : 255 * (3 - quarter));
    }
    return data;
}

static axfold_status read_all(io_dataset *dataset) {
    static char buffer[6 << 20];
    io_box box = whole_box(&io_describe(dataset)->array);
    return io_read(dataset, &box, buffer, &failure);
}

static int without_plugins(void **state) {
    H5PLset_loading_state(0);
    return set_up(state);
}

/* Blosc's plugin never frees its context, which is a leak once it is unloaded. */
static int with_plugins(void **state) {
    if (lsan_disable) {
        lsan_disable();
    }
    H5PLset_loading_state(H5PL_ALL_PLUGIN);
    return set_up(state);
}

static int after_plugins(void **state) {
    if (lsan_enable) {
        lsan_enable();
    }
    return tear_down(state);
}

/* ---- Right numbers --------------------------------------------------------------------------- */

static void every_pipeline_and_size_of_element(void **state) {
    (void)state;
    static const char *const pipelines[] = {"s",   "d",   "c",  "f",  "4",   "z",
                                            "sd",  "sf",  "s4", "sz", "sdc", "csd",
                                            "sfc", "scz", "ds", "zd", "f4c"};
    hid_t pair = pair_type(H5T_NATIVE_DOUBLE, "r", "i");
    hid_t types[] = {H5T_NATIVE_UINT8, H5T_NATIVE_INT16, H5T_NATIVE_FLOAT, H5T_NATIVE_INT64, pair};
    for (size_t p = 0; p < COUNT_OF(pipelines); p++) {
        for (size_t t = 0; t < COUNT_OF(types); t++) {
            size_t bytes = (size_t)130 * 301 * H5Tget_size(types[t]);
            remove("a.h5");
            /* Chunks of an odd size, which go straight to their place or, in pairs, do not. */
            hid_t creation = with_filters(chunked(DIMS(15, (p + t) % 2 ? 301 : 201)), pipelines[p]);
            write_packed("a.h5", "/x", types[t], DIMS(130, 301), creation, mixed_bytes(bytes));
            expect_bytes(INPUT("a.h5", "/x", ), mixed_bytes(bytes), bytes);
        }
    }
    H5Tclose(pair);
}

static void swapped_bytes(void **state) {
    (void)state;
    static uint32_t swapped[5000];
    for (uint32_t i = 0; i < COUNT_OF(swapped); i++) {
        swapped[i] = htobe32(i);
    }
    write_packed("a.h5", "/x", H5T_STD_I32BE, DIMS(5000), with_filters(chunked(DIMS(999)), "sz"),
                 swapped);
    expect_bytes(INPUT("a.h5", "/x", ), counting(5000), sizeof swapped);
}

/* Large enough for its chunks to be read from their addresses. */
static void write_large(const char *file, hid_t creation) {
    write_packed(file, "/x", H5T_NATIVE_INT32, DIMS(1500, 1001), creation,
                 mixed_bytes((size_t)1500 * 4004));
}

static void addresses_are_right_in_every_format(void **state) {
    (void)state;
    size_t bytes = (size_t)1500 * 4004;
    for (int variant = 0; variant < 6; variant++) {
        hid_t access = H5Pcreate(H5P_FILE_ACCESS);
        hid_t header = H5Pcreate(H5P_FILE_CREATE);
        H5Pset_libver_bounds(access, variant < 2 ? H5F_LIBVER_EARLIEST : H5F_LIBVER_LATEST,
                             H5F_LIBVER_LATEST);
        H5Pset_userblock(header, variant % 3 ? 512 : 0);
        hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, header, access);
        hid_t creation = with_filters(chunked(DIMS(64, 300)), variant % 2 ? "sc" : "");
        if (variant == 5) {
            H5Pset_chunk_opts(creation, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
        }
        hsize_t limits[] = {variant == 4 ? H5S_UNLIMITED : 1500,
                            variant == 3 || variant == 4 ? H5S_UNLIMITED : 1001};
        hid_t space = H5Screate_simple(DIMS(1500, 1001), limits);
        hid_t x =
            H5Dcreate2(file, "/x", H5T_NATIVE_INT32, space, H5P_DEFAULT, creation, H5P_DEFAULT);
        assert_true(
            H5Dwrite(x, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, mixed_bytes(bytes)) >= 0);
        hid_t ids[] = {x, space, creation, file, header, access};
        for (size_t i = 0; i < COUNT_OF(ids); i++) {
            H5Idec_ref(ids[i]);
        }
        expect_bytes(INPUT("a.h5", "/x", ), mixed_bytes(bytes), bytes);
    }
    hid_t file = open_to_edit("link.h5");
    H5Lcreate_external("a.h5", "/x", file, "/y", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    expect_bytes(INPUT("link.h5", "/y", ), mixed_bytes(bytes), bytes);
}

static void chunks_that_were_never_written(void **state) {
    (void)state;
    enum { COUNT = 1500000, WRITTEN = 1400000 };
    int32_t *expected =
        memcpy(malloc(sizeof(int32_t[COUNT])), counting(COUNT), sizeof(int32_t[COUNT]));
    hid_t creation = with_filters(chunked(DIMS(30000)), "c");
    H5Pset_fill_value(creation, H5T_NATIVE_INT32, &(int32_t){-7});
    write_packed("a.h5", "/x", H5T_NATIVE_INT32, DIMS(COUNT), creation, NULL);
    hid_t file = open_to_edit("a.h5");
    hid_t x = H5Dopen2(file, "/x", H5P_DEFAULT);
    hid_t space = H5Dget_space(x);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0}, NULL, (hsize_t[]){WRITTEN}, NULL);
    assert_true(H5Dwrite(x, H5T_NATIVE_INT32, space, space, H5P_DEFAULT, expected) >= 0);
    H5Sclose(space);
    H5Dclose(x);
    H5Fclose(file);
    for (int i = WRITTEN; i < COUNT; i++) {
        expected[i] = -7;
    }
    expect_bytes(INPUT("a.h5", "/x", ), expected, sizeof(int32_t[COUNT]));
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    for (int i = 0; i < 2; i++) {
        int32_t some[2] = {0};
        expect_ok(io_read(dataset, &(io_box){{COUNT - 5}, {2}}, some, &failure));
        assert_true(some[0] == -7 && some[1] == -7);
    }
    io_close(dataset);
    free(expected);
}

/* HDF5 runs a pipeline that has a filter which we lack, and lacks the others itself. */
static void our_decoders_are_lent_to_hdf5(void **state) {
    (void)state;
    static const char *const pipelines[] = {"of", "o4", "oz"};
    static int32_t data[200000];
    for (size_t i = 0; i < COUNT_OF(data); i++) {
        data[i] = i < 100000 ? (int32_t)i / 1000 : 500000 * (int32_t)(i == 100000);
    }
    for (size_t p = 0; p < COUNT_OF(pipelines); p++) {
        remove("a.h5");
        write_packed("a.h5", "/x", H5T_NATIVE_INT32, DIMS(200000),
                     with_filters(chunked(DIMS(100000)), pipelines[p]), data);
        expect_bytes(INPUT("a.h5", "/x", ), data, sizeof data);
    }
}

static void files_from_installed_plugins(void **state) {
    (void)state;
    static const int ids[] = {LZF, LZ4, BLOSC, BITSHUFFLE};
    register_encoders(true);
    register_encoders(false);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (H5Zfilter_avail(ids[i]) <= 0) {
            require(!getenv("AXFOLD_REQUIRE_TOOLS"));
            skip();
        }
        hid_t creation = chunked(DIMS(7000));
        /* Bitshuffle's last value asks for LZ4 after it. */
        H5Pset_filter(creation, ids[i], H5Z_FLAG_MANDATORY, ids[i] == BITSHUFFLE ? 2 : 0,
                      (unsigned[]){0, 2});
        static int32_t data[50000];
        for (size_t k = 0; k < COUNT_OF(data); k++) {
            data[k] = (int32_t)(k / 16);
        }
        remove("a.h5");
        write_dataset_with("a.h5", "/x", H5T_NATIVE_INT32, DIMS(50000), creation, data);
        H5Pclose(creation);
        assert_true(file_size("a.h5") < (int64_t)sizeof data / 2);
        assert_true(H5Zunregister(ids[i]) >= 0);
        expect_bytes(INPUT("a.h5", "/x", ), data, sizeof data);
    }
}

/* ---- Each chunk once ------------------------------------------------------------------------- */

typedef struct pass {
    io_dataset *dataset;
    int64_t rows;
    char *buffer;
    _Atomic int64_t next;
    _Atomic bool failed;
} pass;

static void *take_slabs(void *user) {
    pass *p = user;
    io_box box = whole_box(&io_describe(p->dataset)->array);
    int64_t extent = box.count[0];
    while ((box.start[0] = p->rows * p->next++) < extent) {
        box.count[0] = p->rows < extent - box.start[0] ? p->rows : extent - box.start[0];
        if (io_read(p->dataset, &box, p->buffer + 4 * box.start[0] * box.count[1], NULL)) {
            p->failed = true;
        }
    }
    return NULL;
}

static void threads_that_cut_chunks_decode_each_once(void **state) {
    (void)state;
    size_t bytes = (size_t)1500 * 4004;
    write_large("a.h5", with_filters(chunked(DIMS(250, 40)), "s"));
    pass p = {open_input(INPUT("a.h5", "/x", .has_shape = true, .rank = 2, .shape = {3003, 500})),
              37, .buffer = malloc(bytes)};
    int64_t before = counts_so_far().bytes_read;
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        assert_int_equal(pthread_create(&threads[t], NULL, take_slabs, &p), 0);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], NULL);
    }
    int64_t traffic = counts_so_far().bytes_read - before;
    io_close(p.dataset);
    assert_false(p.failed);
    assert_memory_equal(p.buffer, mixed_bytes(bytes), bytes);
    free(p.buffer);
    /* A thread that sleeps before it begins a slab can come back to a layer that has gone. */
    assert_in_range(traffic, bytes, file_size("a.h5") * 3 / 2);
}

static void a_dataset_that_is_read_again_keeps_what_it_may(void **state) {
    (void)state;
    write_large("a.h5", with_filters(chunked(DIMS(250, 1001)), "s"));
    for (int64_t room = 0; room <= 6 << 20; room += 6 << 20) {
        io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
        io_keep(dataset, room, true);
        expect_ok(read_all(dataset));
        int64_t before = counts_so_far().bytes_read;
        expect_ok(read_all(dataset));
        assert_int_equal((counts_so_far().bytes_read - before) / 1001000, room ? 0 : 6);
        io_close(dataset);
    }
}

/* The chunk is larger than the cache that HDF5 would have by itself, before version 2. */
static void hdf5_keeps_the_chunks_of_a_virtual_dataset_with_another_shape(void **state) {
    (void)state;
    write_large("a.h5", with_filters(chunked(DIMS(1500, 1001)), "s"));
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t space = H5Screate_simple(DIMS(1500, 1001), NULL);
    assert_true(H5Pset_virtual(creation, space, "a.h5", "/x", space) >= 0);
    write_dataset_with("v.h5", "/v", H5T_NATIVE_INT64, DIMS(1500, 1001), creation, NULL);
    H5Sclose(space);
    H5Pclose(creation);
    io_dataset *dataset =
        open_input(INPUT("v.h5", "/v", .has_shape = true, .rank = 2, .shape = {3003, 500}));
    const char *stored = mixed_bytes((size_t)1500 * 4004);
    int64_t before = counts_so_far().bytes_read;
    for (int64_t row = 0; row < 3003; row += 1000) {
        int64_t got = 0;
        int32_t expected = 0;
        expect_ok(io_read(dataset, &(io_box){{row}, {1, 1}}, &got, &failure));
        memcpy(&expected, stored + row * 2000, sizeof expected);
        assert_true(got == expected);
    }
    assert_int_equal((counts_so_far().bytes_read - before) / 6006000, 1);
    io_close(dataset);
}

/* Keeping one takes more than its own bytes, and that counts. */
static void tiny_chunks_are_kept_within_their_room(void **state) {
    (void)state;
    enum { CHUNKS = 3000, BYTES = 8 * CHUNKS };
    write_packed("a.h5", "/x", H5T_NATIVE_INT32, DIMS(BYTES / 4),
                 with_filters(chunked(DIMS(2)), "s"), counting(BYTES / 4));
    for (int ample = 0; ample < 2; ample++) {
        io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
        io_keep(dataset, ample ? 1 << 20 : 2 * BYTES, true);
        expect_ok(read_all(dataset));
        int32_t again[BYTES / 4];
        int64_t before = counts_so_far().bytes_read;
        expect_ok(io_read(dataset, &(io_box){.count = {BYTES / 4}}, again, &failure));
        assert_int_equal(counts_so_far().bytes_read - before < BYTES / 2, ample);
        assert_memory_equal(again, counting(BYTES / 4), BYTES);
        io_close(dataset);
    }
}

/* ---- Damage ---------------------------------------------------------------------------------- */

/* A dataset of 1000 bytes, whose one chunk is stored as these. */
static void expect_damage(const char *letters, const void *stored, size_t bytes, const char *text) {
    remove("a.h5");
    register_encoders(true);
    hid_t creation = with_filters(chunked(DIMS(1000)), letters);
    write_dataset_with("a.h5", "/x", H5T_NATIVE_UINT8, DIMS(1000), creation, NULL);
    H5Pclose(creation);
    hid_t file = open_to_edit("a.h5");
    hid_t x = H5Dopen2(file, "/x", H5P_DEFAULT);
    assert_true(H5Dwrite_chunk(x, H5P_DEFAULT, 0, (hsize_t[]){0}, bytes, stored) >= 0);
    H5Dclose(x);
    H5Fclose(file);
    register_encoders(false);
    io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
    expect_failure(read_all(dataset), AXFOLD_BAD_INPUT,
                   "a.h5:/x: its data is damaged (the chunk stored at [0] ");
    assert_contains(failure.message, text);
    /* Nothing of it stays behind for a read that takes a part. */
    for (int i = 0; i < 2; i++) {
        char some[3];
        expect_failure(io_read(dataset, &(io_box){{1}, {3}}, some, &failure), AXFOLD_BAD_INPUT,
                       text);
    }
    io_close(dataset);
}

static void a_chunk_of_another_size_is_damaged(void **state) {
    (void)state;
    static const char zeros[1001];
    char packed[2000];
    for (size_t size = 999; size <= 1001; size += 2) {
        const char *text = size < 1000 ? "has 999 bytes in place of 1000" : "";
        expect_damage("s", zeros, size, text);
        expect_damage("f", packed, lzf_compress(zeros, (unsigned)size, packed, 2000), text);
        expect_damage("4", packed, pack_lz4(zeros, size, packed), text);
        expect_damage("sz", packed, ZSTD_compress(packed, 2000, zeros, size, 1), text);
    }
}

static void a_chunk_that_is_cut_or_garbled_is_damaged(void **state) {
    (void)state;
    const char *data = mixed_bytes(1000);
    char packed[2000];
    expect_damage("4", packed, pack_lz4(data, 1000, packed) - 1, "does not decompress");
    expect_damage("z", packed, ZSTD_compress(packed, 2000, data, 1000, 1) - 1,
                  "does not decompress");
    expect_damage("f", "\xe0\xff\xff", 3, "does not decompress");
    expect_damage("d", data, 1000, "does not decompress");
    expect_damage("c", data, 3, "fails its checksum");
    expect_damage("c", mixed_bytes(1004), 1004, "fails its checksum");
}

/* The old index stores a size for each chunk, even without filters. */
static void an_index_with_a_wrong_size_is_damaged(void **state) {
    (void)state;
    hid_t creation = chunked(DIMS(4096));
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST);
    hid_t file = H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hid_t space = H5Screate_simple(DIMS(8192), NULL);
    hid_t x = H5Dcreate2(file, "/x", H5T_NATIVE_INT32, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(H5Dwrite(x, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, counting(8192)) >= 0);
    hid_t ids[] = {x, space, file, access, creation};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        H5Idec_ref(ids[i]);
    }
    char start[8192];
    FILE *bytes = fopen("a.h5", "rb");
    require(bytes && fread(start, sizeof start, 1, bytes) == 1 && fclose(bytes) == 0);
    const char *node = memmem(start, sizeof start, "TREE\1", 5);
    require(node);
    static const uint32_t sizes[] = {0, 100, 16383, 16385, 32768};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        overwrite("a.h5", node - start + 24, &(uint32_t){htole32(sizes[i])}, 4);
        io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
        expect_failure(read_all(dataset), AXFOLD_BAD_INPUT, "a.h5:/x: its data is damaged");
        io_close(dataset);
    }
}

static void a_file_cut_short_while_it_is_read(void **state) {
    (void)state;
    for (int filtered = 0; filtered < 2; filtered++) {
        remove("a.h5");
        write_large("a.h5", with_filters(chunked(DIMS(100, 1001)), filtered ? "c" : ""));
        io_dataset *dataset = open_input(INPUT("a.h5", "/x", ));
        expect_ok(read_all(dataset));
        assert_int_equal(truncate("a.h5", file_size("a.h5") - 1000), 0);
        expect_failure(read_all(dataset), AXFOLD_BAD_INPUT,
                       "a.h5:/x: cannot read its data: the file was truncated");
        io_close(dataset);
    }
}

#define bare_test(test) cmocka_unit_test_setup_teardown(test, without_plugins, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        bare_test(every_pipeline_and_size_of_element),
        bare_test(swapped_bytes),
        bare_test(addresses_are_right_in_every_format),
        bare_test(chunks_that_were_never_written),
        bare_test(our_decoders_are_lent_to_hdf5),
        bare_test(threads_that_cut_chunks_decode_each_once),
        bare_test(a_dataset_that_is_read_again_keeps_what_it_may),
        bare_test(hdf5_keeps_the_chunks_of_a_virtual_dataset_with_another_shape),
        bare_test(tiny_chunks_are_kept_within_their_room),
        bare_test(a_chunk_of_another_size_is_damaged),
        bare_test(a_chunk_that_is_cut_or_garbled_is_damaged),
        bare_test(an_index_with_a_wrong_size_is_damaged),
        bare_test(a_file_cut_short_while_it_is_read),
        cmocka_unit_test_setup_teardown(files_from_installed_plugins, with_plugins, after_plugins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
