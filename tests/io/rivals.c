/* Runs that write one file at the same time. */
#include "io/temporary.h"
#include "tests/io/support.h"

#include <sys/wait.h>
#include <unistd.h>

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
        io_test(processes_that_add_to_one_file_lose_nothing),
        io_test(a_commit_can_be_cancelled_while_it_waits_or_copies),
        io_test(a_file_that_appears_during_the_commit_is_joined),
        io_test(a_link_puts_only_a_new_file_in_place),
        io_test(a_child_does_not_commit_its_parents_draft),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
