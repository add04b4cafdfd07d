/* Outputs appear whole or not at all, whatever happens to the run. */
#include "tests/io/support.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void a_result_larger_than_the_disk_is_not_tried(void **state) {
    (void)state;
    memory_result x;
    in_memory(&x, "int32", IO_ROW_MAJOR, SHAPE(INT64_C(1) << 56), NULL)->read = give_up;
    expect_failure(save(OUTPUT("o.h5", "/x", ), &x.result, NULL, false), AXFOLD_NO_OUTPUT,
                   "are free");
    assert_int_equal(count_entries("."), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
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
        io_test(a_result_larger_than_the_disk_is_not_tried),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
