/* Kills, signals, rivals and a full disk. */
#include "command/command.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static process start(const char *words) {
    return start_program(AXFOLD_PROGRAM, words, CAPTURED, CAPTURED);
}

static void wait_for_file(const char *file) {
    for (int waited = 0; access(file, F_OK) != 0; waited++) {
        require(waited < 30000);
        usleep(1000);
    }
}

/* ---- Kills ----------------------------------------------------------------------------------- */

enum { FILES = 8, KILLS = SANITIZED ? 10 : 100, KILLS_BEFORE_A_RERUN = 10, MOST_BYTES = 1 << 16 };

static const char *output_name(const char *folder, int output) {
    static char name[32];
    snprintf(name, sizeof name, "%s/%d.%s", folder, output / 2, output % 2 ? "mat" : "h5");
    return name;
}

static ssize_t load(const char *file, char bytes[MOST_BYTES]) {
    int descriptor = open(file, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? -1 : read(descriptor, bytes, MOST_BYTES);
    require(length < MOST_BYTES && (descriptor < 0 || close(descriptor) == 0));
    return length;
}

/* Gives how many of the outputs there are. Each has the very bytes of the undisturbed run's. */
static int count_whole_outputs(void) {
    static char got[MOST_BYTES];
    static char wanted[MOST_BYTES];
    int count = 0;
    for (int output = 0; output < 2 * FILES; output++) {
        ssize_t length = load(output_name("out", output), got);
        if (length >= 0) {
            assert_int_equal(length, load(output_name("calm", output), wanted));
            assert_memory_equal(got, wanted, (size_t)length);
            count++;
        }
    }
    return count;
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* Returns whether the batch was still running. */
static bool kill_batch(process running, bool workers_too) {
    pid_t workers[MOST_CHILDREN];
    kill(running.id, SIGSTOP);
    for (int i = workers_too ? find_children(running, workers) : 0; i > 0; i--) {
        kill(workers[i - 1], SIGKILL);
    }
    kill(running.id, SIGKILL);
    bool landed = finish_program(running).signal == SIGKILL;
    while (wait(NULL) > 0) {
    }
    return landed;
}

static void a_rerun_after_kills_gives_the_bytes_of_an_undisturbed_run(void **state) {
    (void)state;
    write_text_file("flow.yaml",
                    "steps:\n"
                    "- {name: s, op: scan, x: '${input}:/x', output: '${stem}.h5:/s'}\n"
                    "- {op: sum, x: s, output: '${stem}.h5:/t'}\n"
                    "- {op: mean, x: s, output: '${stem}.mat:/m'}\n");
    for (int i = 0; i < FILES; i++) {
        write_three(output_name("in", 2 * i), i);
    }
#define BATCH "batch flow.yaml in/0.h5 in/1.h5 in/2.h5 in/3.h5 in/4.h5 in/5.h5 in/6.h5 in/7.h5 "
    double span = -microseconds();
    expect_success(BATCH "--threads 2 --out calm");
    span += microseconds();
    assert_true(number_at("calm/7.h5", "/t") == 7 + 15 + 24);

    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    unsigned seed = 1;
    for (int kills = 0; kills < KILLS;) {
        for (int output = 0; output < 2 * FILES; output++) {
            if (rand_r(&seed) % 3 == 0) {
                remove(output_name("out", output));
            }
        }
        process running =
            start(kills % 2 ? BATCH "--threads 2 --out out --redo" : BATCH "--threads 2 --out out");
        usleep((useconds_t)(span * rand_r(&seed) / RAND_MAX));
        bool landed = kill_batch(running, kills % 5 != 0);
        span *= landed ? 1.02 : 0.8; /* it follows the load of the machine */
        kills += landed;
        count_whole_outputs();
        if (landed && kills % KILLS_BEFORE_A_RERUN == 0) {
            expect_success(BATCH "--out out");
            assert_int_equal(count_whole_outputs(), 2 * FILES);
            assert_int_equal(count_entries("out"), 2 * FILES);
        }
    }
}

static int hold(const char *file) {
    int descriptor = open(file, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    require(fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
    return descriptor;
}

static void litter_is_cleared_beside_an_output_that_is_up_to_date(void **state) {
    (void)state;
    write_three("a.h5", 0);
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: '${input}:/x', output: 's.h5:/s'}\n");
    expect_success("batch flow.yaml a.h5");
    int in_use = hold(".s.h5.axfold-0");
    write_text_file(".s.h5.axfold-notes", "");
    static const char *const commands[] = {"batch flow.yaml a.h5",
                                           "run flow.yaml --set input=a.h5"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        write_text_file(".s.h5.axfold-3", "half");
        write_text_file(".s.h5.axfold-lock", "");
        expect_success("check flow.yaml --set input=a.h5");
        assert_int_equal(count_entries("."), 7);
        assert_contains(expect_success(commands[i]).err, i ? "is up to date" : "1 up to date");
        assert_int_equal(count_entries("."), 5);
    }
    assert_int_equal(access(".s.h5.axfold-0", F_OK), 0);
    close(in_use);
}

static void litter_is_cleared_beside_new_outputs(void **state) {
    (void)state;
    write_three("a.h5", 0);
    write_three("b.h5", 1);
    write_text_file(".s.h5.axfold-15", "half");
    expect_success("sum x=a.h5:/x -o s.h5:/s");
    assert_int_equal(count_entries("."), 3);
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: '${input}:/x', output: '${stem}.s:/s'}\n");
    write_text_file(".b.s.axfold-40", "half");
    expect_success("batch flow.yaml a.h5 b.h5");
    assert_int_equal(count_entries("."), 6);
}

/* ---- Signals --------------------------------------------------------------------------------- */

static void expect_death(process running, int number) {
    assert_int_equal(kill(running.id, number), 0);
    assert_int_equal(finish_program(running).signal, number);
}

static void a_signal_stops_a_batch_and_all_its_workers(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: 1, output: '${stem}.h5:/s'}\n"
                                 "- {op: work, forever: '${stem}'}\n");
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        process running = start("batch flow.yaml no yes on 0 --threads 2 --out out" WITH_GUEST);
        wait_for_file("out/no.h5");
        wait_for_file("out/.yes.h5.axfold-0");
        wait_for_file("out/.on.h5.axfold-0");
        pid_t workers[MOST_CHILDREN];
        int count = find_children(running, workers);
        expect_death(running, signals[i]);
        assert_int_equal(count_entries("out"), 1);
        assert_true(count >= 2);
        while (count > 0) {
            assert_int_equal(kill(workers[--count], 0), -1);
        }
    }
}

static void a_signal_ends_the_wait_for_a_lock(void **state) {
    (void)state;
    int rival = hold(".s.h5.axfold-lock");
    process running = start("sum x=1 -o s.h5:/s");
    wait_for_file(".s.h5.axfold-0");
    usleep(50000);
    expect_death(running, SIGINT);
    assert_int_equal(count_entries("."), 1);
    assert_int_equal(access(".s.h5.axfold-lock", F_OK), 0);
    close(rival);
}

/* Here the step is stuck in writing a warning to a pipe that nobody reads. */
static void a_signal_stops_work_that_never_looks_up(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: 1, output: 's.h5:/s'}\n- {op: work}\n");
    int ends[2];
    require(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
    while (write(ends[1], "full", 4) > 0) {
    }
    require(fcntl(ends[1], F_SETFL, 0) == 0);
    process running = start_program(AXFOLD_PROGRAM, "run flow.yaml" WITH_GUEST, CAPTURED, ends[1]);
    wait_for_file(".s.h5.axfold-0");
    usleep(100000);
    expect_death(running, SIGTERM);
    assert_int_equal(count_entries("."), 1);
    close(ends[0]);
    close(ends[1]);
}

/* ---- Rivals and the disk --------------------------------------------------------------------- */

static void shards_that_add_to_one_file_lose_nothing(void **state) {
    (void)state;
    write_text_file("flow.yaml",
                    "steps:\n- {op: sum, x: '${input}:/x', output: 'all.h5:/${stem}'}\n");
    for (int i = 0; i < FILES; i++) {
        write_three(output_name("in", 2 * i), i);
    }
    process shards[] = {start(BATCH "--shard 0/4"), start(BATCH "--shard 1/4"),
                        start(BATCH "--shard 2/4"), start(BATCH "--shard 3/4")};
    for (size_t i = 0; i < COUNT_OF(shards); i++) {
        assert_int_equal(finish_program(shards[i]).code, 0);
    }
    for (int i = 0; i < FILES; i++) {
        assert_true(number_at("all.h5", (char[]){(char)('0' + i), 0}) == 3 * i + 3);
    }
    assert_int_equal(count_entries("."), 3);
}

/* The last test, as it leaves the process with mounts of its own. */
static void a_full_disk_leaves_the_old_file_or_the_new(void **state) {
    (void)state;
    require(mkdir("disk", 0777) == 0);
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "disk", "tmpfs", 0, "size=2m") != 0) {
        print_message("this process may not mount a small file system\n");
        skip();
    }
    write_spin_numbers(20000);
    static const char *const commands[] = {
        "scan x=in.h5:/j -o disk/ours.h5:/new",
        "scan x=in.h5:/j -o disk/theirs.h5:/new output.compression=gzip --force",
        "batch flow.yaml in.h5 --out disk"};
    static const char *const files[] = {"disk/ours.h5", "disk/theirs.h5", "disk/in.h5"};
    write_text_file("flow.yaml", "steps:\n- {op: scan, x: '${input}:/j', output: 'in.h5:/new'}\n");
    expect_success("sum x=7 -o disk/ours.h5:/old");
    expect_success("sum x=7 -o disk/in.h5:/old");
    write_dataset(files[1], "/old", H5T_NATIVE_INT, 0, NULL, NULL, (int[]){7});
    int filler = open("disk/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    static int64_t sums[20000];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct statvfs disk;
        require(ftruncate(filler, 0) == 0 && statvfs("disk", &disk) == 0);
        off_t all = (off_t)(disk.f_bfree * disk.f_frsize);
        require(posix_fallocate(filler, 0, all) == 0);
        int code = 5;
        for (off_t left = 0; code != 0; left += 4096 + left) {
            require(left < all && ftruncate(filler, all - left) == 0);
            outcome got = axfold(commands[i]);
            code = got.code;
            if (code != 0 || left == 0) {
                assert_int_equal(code, 5);
                assert_contains(got.err, "No space left on device");
            }
            assert_true(number_at(files[i], "/old") == 7);
            assert_int_equal(count_entries("disk"), 4);
        }
        read_dataset(files[i], "/new", H5T_NATIVE_INT64, 20000, sums);
        assert_int_equal(sums[19999], 19999 * 10000);
    }
    close(filler);
    require(umount("disk") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_rerun_after_kills_gives_the_bytes_of_an_undisturbed_run),
        scratch_test(litter_is_cleared_beside_an_output_that_is_up_to_date),
        scratch_test(litter_is_cleared_beside_new_outputs),
        scratch_test(a_signal_stops_a_batch_and_all_its_workers),
        scratch_test(a_signal_ends_the_wait_for_a_lock),
        scratch_test(a_signal_stops_work_that_never_looks_up),
        scratch_test(shards_that_add_to_one_file_lose_nothing),
        scratch_test(a_full_disk_leaves_the_old_file_or_the_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
