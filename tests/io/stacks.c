/* Patterns, and the stacks of their matches. */
#include "tests/io/support.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

enum { FILES = 150, LENGTH = 6, THREADS = 12 };

#define STACK(...) INPUT("run*.h5", "/x", .glob = true, __VA_ARGS__)

/* The stack counts up. Its files are in turn contiguous, big-endian and chunked. */
static void write_run(int number) {
    char file[32];
    int32_t data[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        data[i] = number * LENGTH + i;
    }
    hid_t type = number % 3 == 1 ? H5T_STD_I32BE : H5T_NATIVE_INT32;
    H5Tconvert(H5T_NATIVE_INT32, type, LENGTH, data, NULL, H5P_DEFAULT);
    (void)snprintf(file, sizeof file, "run%d.h5", number);
    write_dataset(file, "/x", type, DIMS(LENGTH), number % 3 == 2 ? (hsize_t[]){4} : NULL, data);
}

static void write_runs(int count) {
    for (int i = 0; i < count; i++) {
        write_run(i);
    }
}

static void matches_come_in_natural_order(void **state) {
    (void)state;
    static const char *const names[] = {"r",
                                        "r007",
                                        "r7",
                                        "r7a2",
                                        "r7a10",
                                        "r08",
                                        "r10",
                                        "r99999999999999999999",
                                        "r100000000000000000000",
                                        "rA",
                                        "ra"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_text_file(names[i * 7 % COUNT_OF(names)], "");
    }
    write_text_file(".r1", "");
    io_matches matches;
    expect_ok(io_match("*r*", &matches, &failure));
    assert_int_equal(matches.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(matches.files[i], names[i]);
    }
    io_free_matches(&matches);
}

typedef struct job {
    io_dataset *dataset;
    int64_t column;
    bool right;
} job;

static void *read_column(void *user) {
    job *j = user;
    int32_t buffer[FILES];
    j->right =
        io_read(j->dataset, &(io_box){{0, j->column}, {FILES, 1}}, buffer, NULL) == AXFOLD_OK;
    for (int i = 0; j->right && i < FILES; i++) {
        j->right = buffer[i] == (int64_t)i * LENGTH + j->column;
    }
    return NULL;
}

static void threads_share_more_files_than_may_be_open(void **state) {
    (void)state;
    write_runs(FILES);
    struct rlimit usual;
    require(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    rlim_t few = (rlim_t)count_entries("/proc/self/fd") + 16;
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){few, usual.rlim_max}) == 0);
    io_dataset *dataset = open_input(STACK());
    pthread_t threads[THREADS];
    job jobs[THREADS];
    for (int t = 0; t < THREADS; t++) {
        jobs[t] = (job){dataset, t % LENGTH, false};
        assert_int_equal(pthread_create(&threads[t], NULL, read_column, &jobs[t]), 0);
    }
    for (int t = 0; t < THREADS; t++) {
        pthread_join(threads[t], NULL);
    }
    require(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    for (int t = 0; t < THREADS; t++) {
        assert_true(jobs[t].right);
    }
    expect_ok(io_verify(dataset, &failure));
    io_close(dataset);
}

static void a_file_that_does_not_fit_is_named(void **state) {
    (void)state;
    expect_refusal(STACK(), AXFOLD_BAD_INPUT, "no file matches run*.h5");
    write_runs(3);
    expect_refusal(INPUT("run*.h5", "/x", ), AXFOLD_BAD_INPUT, "cannot open the file");
    write_counting("run10.h5", "/y", DIMS(LENGTH), H5P_DEFAULT);
    expect_refusal(STACK(), AXFOLD_BAD_INPUT, "run10.h5:/x: ");
    write_counting("run10.h5", "/x", DIMS(2, 3), H5P_DEFAULT);
    expect_refusal(STACK(), AXFOLD_BAD_INPUT,
                   "run10.h5:/x: it is int32 [2, 3], but in run0.h5 it is int32 [6]");
    expect_array(STACK(.has_shape = true, .rank = 2, .shape = {3, 2}, .order = IO_COLUMN_MAJOR),
                 "int32", IO_COLUMN_MAJOR, SHAPE(4, 3, 2));
    write_dataset("run9.h5", "/x", H5T_NATIVE_FLOAT, DIMS(LENGTH), NULL, NULL);
    expect_refusal(STACK(), AXFOLD_BAD_INPUT, "run9.h5:/x: it is float32 [6]");
    write_text_file("run8.h5", "notes");
    expect_refusal(STACK(), AXFOLD_BAD_INPUT, "run8.h5:/x: not an HDF5 file");
}

static void a_change_is_noticed_before_and_after_the_read(void **state) {
    (void)state;
    write_runs(3);
    for (int64_t number = 1; number <= 2; number++) {
        char file[32];
        char message[128];
        int32_t buffer[3 * LENGTH];
        (void)snprintf(file, sizeof file, "run%d.h5", (int)number);
        (void)snprintf(message, sizeof message, "%s:/x: the file changed while", file);
        io_dataset *early = open_input(STACK());
        io_dataset *late = open_input(STACK());
        expect_ok(io_read(early, &(io_box){{0}, {3, LENGTH}}, buffer, &failure));
        overwrite(file, file_size(file), "", 1);
        expect_failure(io_verify(early, &failure), AXFOLD_BAD_INPUT, message);
        expect_ok(io_read(late, &(io_box){{0}, {1, LENGTH}}, buffer, &failure));
        expect_failure(io_read(late, &(io_box){{0}, {3, LENGTH}}, buffer, &failure),
                       AXFOLD_BAD_INPUT, message);
        io_close(early);
        io_close(late);
    }
}

static void a_slice_opens_only_its_own_files(void **state) {
    (void)state;
    write_runs(5);
    io_dataset *dataset = open_input(STACK());
    expect_ok(
        io_slice(&dataset, (io_range[]){{4, -2, 2}, {1, 1, 1}}, (bool[]){false, true}, &failure));
    assert_int_equal(remove("run3.h5"), 0);
    int32_t buffer[2];
    expect_ok(io_read(dataset, &(io_box){{0}, {2}}, buffer, &failure));
    assert_memory_equal(buffer, ((int32_t[]){4 * LENGTH + 1, 2 * LENGTH + 1}), sizeof buffer);
    io_close(dataset);
}

static void the_identity_follows_the_files_and_their_set(void **state) {
    (void)state;
    io_info seen[4];
    write_runs(3);
    seen[0] = describe(STACK());
    seen[1] = describe(STACK());
    assert_string_equal(seen[0].identity, seen[1].identity);
    overwrite("run2.h5", file_size("run2.h5"), "", 1);
    seen[1] = describe(STACK());
    write_run(3);
    seen[2] = describe(STACK());
    assert_int_equal(rename("run0.h5", "run4.h5"), 0);
    seen[3] = describe(STACK());
    for (size_t i = 1; i < COUNT_OF(seen); i++) {
        assert_string_not_equal(seen[i].identity, seen[i - 1].identity);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(matches_come_in_natural_order),
        io_test(threads_share_more_files_than_may_be_open),
        io_test(a_file_that_does_not_fit_is_named),
        io_test(a_change_is_noticed_before_and_after_the_read),
        io_test(a_slice_opens_only_its_own_files),
        io_test(the_identity_follows_the_files_and_their_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
