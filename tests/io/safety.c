/* Outputs appear whole or not at all, whatever happens to the run. */
#include "io/temporary.h"
#include "tests/io/support.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int wait_for(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void nothing_appears_before_commit(void **state) {
    (void)state;
    io_outputs *outputs = begin(false);
    expect_ok(stage_number(outputs, "o.h5", "/x", 1));
    assert_int_equal(access("o.h5", F_OK), -1);
    io_discard(outputs);
    assert_int_equal(count_entries("."), 0);
}

static axfold_status give_up(void *user, const io_box *box, void *buffer, axfold_error *error) {
    (void)user;
    (void)box;
    (void)buffer;
    return AXFOLD_FAIL(error, AXFOLD_CANCELLED, NULL, "cancelled");
}

static void a_failed_write_is_never_committed(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/x", 1, false));
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(10), NULL)->read = give_up;
    io_outputs *outputs = begin(false);
    assert_int_equal(io_write(outputs, OUTPUT("o.h5", "/x", ), &x.result, NULL, &failure),
                     AXFOLD_CANCELLED);
    assert_string_equal(failure.message, "cancelled");
    expect_failure(io_commit(outputs, &failure), AXFOLD_NO_OUTPUT, "nothing is written");
    assert_int_equal(stored_number("o.h5", "/x"), 1);
    assert_int_equal(count_entries("."), 1);
}

static void a_missing_folder_is_found_at_claim(void **state) {
    (void)state;
    io_outputs *outputs = begin(false);
    bool up_to_date = true;
    expect_failure(
        io_claim(outputs, OUTPUT("no/such/o.h5", "/x", ), NULL, NULL, &up_to_date, &failure),
        AXFOLD_NO_OUTPUT, "the folder no/such does not exist");
    assert_false(up_to_date);
    io_discard(outputs);
}

static void mode_and_symbolic_links_are_kept(void **state) {
    (void)state;
    struct stat info;
    mkdir("real", 0777);
    mkdir("links", 0777);
    assert_int_equal(symlink("../real/o.h5", "links/o.h5"), 0);
    mode_t mask = umask(027);
    expect_ok(save_number("links/o.h5", "/x", 1, false));
    umask(mask);
    require(stat("real/o.h5", &info) == 0);
    assert_int_equal(info.st_mode & 0777, 0640);

    chmod("real/o.h5", 0606);
    expect_ok(save_number("links/o.h5", "/y", 2, false));
    require(stat("real/o.h5", &info) == 0);
    assert_int_equal(info.st_mode & 0777, 0606);
    require(lstat("links/o.h5", &info) == 0);
    assert_true(S_ISLNK(info.st_mode));
    assert_int_equal(stored_number("real/o.h5", "/y"), 2);
    assert_int_equal(count_entries("real") + count_entries("links"), 2);
}

static void a_read_only_file_stays(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/x", 1, false));
    assert_int_equal(chmod("o.h5", 0444), 0);
    assert_int_equal(chmod(".", 0777), 0);
    /* Nothing is read-only to root, so root plays another user. */
    char folder[PATH_MAX];
    require(getcwd(folder, sizeof folder));
    uid_t user = geteuid();
    bool can_test =
        (user != 0 || seteuid(65534) == 0) && faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0;
    axfold_status status = can_test ? save_number("o.h5", "/x", 2, true) : AXFOLD_OK;
    assert_int_equal(seteuid(user), 0);
    if (!can_test) {
        skip();
    }
    expect_failure(status, AXFOLD_NO_OUTPUT, "cannot write the file");
    assert_int_equal(stored_number("o.h5", "/x"), 1);
}

static void the_longest_file_name_works(void **state) {
    (void)state;
    char name[256] = "";
    memset(name, 'n', sizeof name - 1);
    expect_ok(save_number(name, "/x", 1, false));
    assert_int_equal(stored_number(name, "/x"), 1);
}

/* The default action of SIGXFSZ would end this test. */
static void a_size_limit_leaves_the_old_file_or_the_new(void **state) {
    (void)state;
    enum { COUNT = 50000 };
    static uint32_t noise[COUNT];
    for (uint32_t i = 1; i < COUNT; i++) {
        noise[i] = noise[i - 1] * 1664525U + 1013904223U;
    }
    memory_result x;
    in_memory(&x, "uint32", IO_ROW_MAJOR, SHAPE(COUNT), noise);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    for (int kind = 0; kind < 4; kind++) {
        remove("o.h5");
        if (kind == 1) {
            expect_ok(save(OUTPUT("o.h5", "/old", ), &x.result, NULL, false));
        } else if (kind > 1) {
            write_dataset("o.h5", "/old", H5T_NATIVE_UINT32, DIMS(COUNT), NULL, noise);
        }
        io_output output = {"o.h5", "/new", kind == 3 ? "gzip" : NULL, kind == 3, {50}};
        axfold_status status = AXFOLD_NO_OUTPUT;
        for (rlim_t limit = 0; status != AXFOLD_OK; limit += 1000 + limit / 8) {
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, usual.rlim_max});
            status = save(&output, &x.result, NULL, true);
            setrlimit(RLIMIT_FSIZE, &usual);
            if (status != AXFOLD_OK || limit == 0) {
                expect_failure(status, AXFOLD_NO_OUTPUT, "File too large");
            }
            assert_int_equal(count_entries("."), kind > 0 || status == AXFOLD_OK);
            if (kind > 0) {
                expect_bytes(INPUT("o.h5", "/old", ), noise, sizeof noise);
            }
        }
        expect_bytes(INPUT("o.h5", "/new", ), noise, sizeof noise);
    }
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGXFSZ));
}

static void litter_is_cleared_but_work_in_progress_is_not(void **state) {
    (void)state;
    io_outputs *live = begin(false);
    expect_ok(stage_number(live, "o.h5", "/live", 1));
    pid_t child = fork();
    if (child == 0) {
        stage_number(begin(false), "o.h5", "/killed", 2);
        raise(SIGKILL);
    }
    assert_true(WIFSIGNALED(wait_for(child)));
    assert_int_equal(count_entries("."), 2);
    expect_ok(save_number("o.h5", "/later", 3, false));
    expect_ok(io_commit(live, &failure));
    assert_int_equal(count_entries("."), 1);
    assert_int_equal(stored_number("o.h5", "/live"), 1);
    assert_int_equal(stored_number("o.h5", "/later"), 3);
}

static void litter_is_found_beyond_free_slots(void **state) {
    (void)state;
    expect_ok(save_number("old.h5", "/x", 1, false));
    write_text_file(".old.h5.axfold-15", "");
    expect_ok(save_number("old.h5", "/x", 2, false));
    /* Having found some, it is as thorough with a new file. */
    write_text_file(".a.h5.axfold-15", "");
    expect_ok(save_number("a.h5", "/x", 3, false));
    expect_ok(save_number("b.h5", "/x", 4, false));
    write_text_file(".c.h5.axfold-1", "");
    write_text_file(".c.h5.axfold-16", "");
    expect_ok(save_number("c.h5", "/x", 5, false));
    assert_int_equal(count_entries("."), 4);
}

static void a_kill_at_any_moment_leaves_a_whole_file(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(COUNT), counting(COUNT));
    write_dataset("o.h5", "/theirs", H5T_NATIVE_INT32, DIMS(COUNT), NULL, x.data);
    expect_ok(save(OUTPUT("o.h5", "/x", ), &x.result, NULL, true));
    for (useconds_t delay = 0; delay < 12000; delay += 400) {
        pid_t child = fork();
        require(child >= 0);
        if (child == 0) {
            while (save(OUTPUT("o.h5", "/x", ), &x.result, NULL, true) == AXFOLD_OK) {
            }
            _exit(1);
        }
        usleep(delay);
        kill(child, SIGKILL);
        assert_true(WIFSIGNALED(wait_for(child)));
        expect_bytes(INPUT("o.h5", "/theirs", ), x.data, COUNT * sizeof(int32_t));
        expect_bytes(INPUT("o.h5", "/x", ), x.data, COUNT * sizeof(int32_t));
    }
    expect_ok(save_number("o.h5", "/y", 1, true));
    assert_int_equal(count_entries("."), 1);
}

enum { ADDERS = 4, ADDITIONS = 10 };

/* Half of the adders name the two files in the other order. */
static bool add_numbers(int adder) {
    static const char *const files[] = {"a.h5", "b.h5"};
    bool good = true;
    for (int n = adder * ADDITIONS; good && n < (adder + 1) * ADDITIONS; n++) {
        char path[16];
        snprintf(path, sizeof path, "/g/%d", n);
        io_outputs *outputs = begin(true);
        good = stage_number(outputs, files[adder % 2], path, n) == AXFOLD_OK &&
               stage_number(outputs, files[1 - adder % 2], path, n) == AXFOLD_OK &&
               io_commit(outputs, &failure) == AXFOLD_OK;
    }
    return good;
}

static void processes_that_add_to_one_file_lose_nothing(void **state) {
    (void)state;
    write_group("b.h5", "/theirs");
    pid_t children[ADDERS];
    for (int adder = 0; adder < ADDERS; adder++) {
        children[adder] = fork();
        if (children[adder] == 0) {
            _exit(!add_numbers(adder));
        }
    }
    for (int adder = 0; adder < ADDERS; adder++) {
        assert_int_equal(wait_for(children[adder]), 0);
    }
    for (int n = 0; n < ADDERS * ADDITIONS; n++) {
        char path[16];
        snprintf(path, sizeof path, "/g/%d", n);
        assert_int_equal(stored_number("a.h5", path), n);
        assert_int_equal(stored_number("b.h5", path), n);
    }
    assert_int_equal(count_entries("."), 2);
}

static axfold_status cancel_at_zero(void *user, axfold_error *error) {
    return --*(int *)user ? AXFOLD_OK : AXFOLD_FAIL(error, AXFOLD_CANCELLED, NULL, "cancelled");
}

static axfold_status add_and_cancel(int polls) {
    io_outputs *outputs = begin(true);
    expect_ok(stage_number(outputs, "o.h5", "/x", 1));
    io_set_poll(outputs, (io_poll){cancel_at_zero, &polls});
    return io_commit(outputs, &failure);
}

static void a_commit_can_be_cancelled_while_it_waits_or_copies(void **state) {
    (void)state;
    write_group("o.h5", "/theirs");
    io_temporary rival = {0};
    expect_ok(io_lock_destination("./o.h5", (io_poll){0}, &rival, &failure));
    assert_int_equal(add_and_cancel(3), AXFOLD_CANCELLED);
    assert_int_equal(count_entries("."), 2);
    io_remove_temporary(&rival);
    assert_int_equal(add_and_cancel(1), AXFOLD_CANCELLED);
    assert_int_equal(count_entries("."), 1);
    expect_refusal(INPUT("o.h5", "/x", ), AXFOLD_BAD_INPUT, "no such dataset");
    expect_ok(add_and_cancel(100));
    assert_int_equal(stored_number("o.h5", "/x"), 1);
}

static axfold_status put_rival_in_place(void *user, axfold_error *error) {
    (void)user;
    (void)error;
    rename("rival.h5", "o.h5");
    return AXFOLD_OK;
}

/* The poll comes while the large result is synced. One file alone goes without the lock. */
static void a_file_that_appears_during_the_commit_is_joined(void **state) {
    (void)state;
    enum { COUNT = 5 << 20 };
    int32_t *zeros = calloc(COUNT, sizeof *zeros);
    require(zeros);
    for (int files = 1; files <= 2; files++) {
        memory_result x;
        in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(COUNT), zeros);
        expect_ok(save_number("rival.h5", "/first", files, false));
        io_outputs *outputs = begin(false);
        expect_ok(io_write(outputs, OUTPUT("o.h5", "/x", ), &x.result, NULL, &failure));
        if (files == 2) {
            expect_ok(stage_number(outputs, "p.h5", "/y", 3));
        }
        io_set_poll(outputs, (io_poll){put_rival_in_place, NULL});
        expect_ok(io_commit(outputs, &failure));
        assert_int_equal(count_entries("."), files);
        assert_int_equal(stored_number("o.h5", "/first"), files);
        expect_bytes(INPUT("o.h5", "/x", ), zeros, COUNT * sizeof *zeros);
        assert_int_equal(unlink("o.h5"), 0);
    }
    free(zeros);
}

/* For file systems whose rename cannot refuse to replace. */
static void a_link_puts_only_a_new_file_in_place(void **state) {
    (void)state;
    io_temporary staged = {0};
    expect_ok(save_number("o.h5", "/x", 1, false));
    expect_ok(io_create_temporary("./o.h5", &staged, &failure));
    assert_false(io_link_to_new(&staged, "./o.h5"));
    assert_int_equal(stored_number("o.h5", "/x"), 1);
    assert_int_equal(unlink("o.h5"), 0);
    assert_true(io_link_to_new(&staged, "./o.h5"));
    assert_int_equal(access("o.h5", F_OK), 0);
    assert_int_equal(count_entries("."), 1);
}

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

static void a_result_larger_than_the_disk_is_not_tried(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(INT64_C(1) << 56), NULL)->read = give_up;
    expect_failure(save(OUTPUT("o.h5", "/x", ), &x.result, NULL, false), AXFOLD_NO_OUTPUT,
                   "are free");
    assert_int_equal(count_entries("."), 0);
}

typedef struct late_writer {
    pid_t child;
    int go[2];
} late_writer;

/* Forks while the result is being written. The child writes the same file once it is told to. */
static axfold_status fork_a_writer(void *user, const io_box *box, void *buffer,
                                   axfold_error *error) {
    (void)box, (void)error;
    late_writer *late = user;
    *(int32_t *)buffer = 1;
    late->child = fork();
    if (late->child == 0) {
        _exit(read(late->go[0], &(char){0}, 1) != 1 ||
              save_number("o.h5", "/b", 2, false) != AXFOLD_OK);
    }
    return AXFOLD_OK;
}

static void a_child_does_not_commit_its_parents_draft(void **state) {
    (void)state;
    late_writer late = {0};
    require(pipe(late.go) == 0);
    io_result result = {.array = {axfold_dtype_named("int32"), .order = IO_ROW_MAJOR},
                        .read = fork_a_writer,
                        .user = &late};
    io_outputs *outputs = begin(false);
    expect_ok(io_write(outputs, OUTPUT("o.h5", "/a", ), &result, NULL, &failure));
    io_discard(outputs);
    int status = -1;
    require(write(late.go[1], "", 1) == 1 && waitpid(late.child, &status, 0) == late.child);
    close(late.go[0]);
    close(late.go[1]);
    assert_int_equal(status, 0);
    assert_int_equal(stored_number("o.h5", "/b"), 2);
    assert_int_equal(io_open(INPUT("o.h5", "/a", ), &(io_dataset *){NULL}, NULL), AXFOLD_BAD_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(a_child_does_not_commit_its_parents_draft),
        io_test(nothing_appears_before_commit),
        io_test(a_failed_write_is_never_committed),
        io_test(a_missing_folder_is_found_at_claim),
        io_test(mode_and_symbolic_links_are_kept),
        io_test(a_read_only_file_stays),
        io_test(the_longest_file_name_works),
        io_test(a_size_limit_leaves_the_old_file_or_the_new),
        io_test(litter_is_cleared_but_work_in_progress_is_not),
        io_test(litter_is_found_beyond_free_slots),
        io_test(a_kill_at_any_moment_leaves_a_whole_file),
        io_test(processes_that_add_to_one_file_lose_nothing),
        io_test(a_commit_can_be_cancelled_while_it_waits_or_copies),
        io_test(a_file_that_appears_during_the_commit_is_joined),
        io_test(a_link_puts_only_a_new_file_in_place),
        io_test(a_protected_input_is_opened_as_each_reader_asks),
        io_test(a_protected_input_that_is_rewritten_is_read_afresh),
        io_test(a_result_larger_than_the_disk_is_not_tried),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
