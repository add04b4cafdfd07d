/* What the plugin leaves in the process: nothing. */
#include "plugin/guest/guest.h"
#include "support/fixtures.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t heap_bytes(void) {
    size_t (*sanitizers)(void) = NULL;
    void *symbol = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    memcpy(&sanitizers, &symbol, sizeof symbol);
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(sanitizers ? sanitizers() : heap.uordblks + heap.hblkhd);
}

/* A thread that has been joined may still be listed for a moment. */
static int settled_threads(int expected) {
    for (int i = 0; i < 5000 && count_entries("/proc/self/task") > expected; i++) {
        usleep(1000);
    }
    return count_entries("/proc/self/task");
}

/* The thread ends after the dlclose, and with it what the libraries keep for a thread. */
static void *load_call_unload(void *user) {
    const trial *t = user;
    outcome got = perform_once(*t);
    unload_plugin();
    return is_expected(t, &got) ? user : NULL;
}

static void cycle(size_t times) {
    for (size_t i = 0; i < times; i++) {
        trial t = trial_number(i);
        pthread_t thread;
        void *succeeded = NULL;
        require(pthread_create(&thread, NULL, load_call_unload, &t) == 0);
        pthread_join(thread, &succeeded);
        if (!succeeded) {
            fail_msg("%s, in setting %d", t.call->text, t.setting);
        }
    }
}

void loading_500_times_leaves_nothing_behind(void **state) {
    (void)state;
    enum { TIMES = 500 };
    int threads = count_entries("/proc/self/task");
    /* HDF5 keeps what it has freed for later, so the first round does grow. */
    cycle(trial_count());
    settled_threads(threads);
    int descriptors = count_entries("/proc/self/fd");
    int64_t before = heap_bytes();
    cycle(TIMES);
    assert_in_range(settled_threads(threads), 1, threads);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    int64_t grown = heap_bytes() - before;
    print_message("the heap grew by %lld bytes\n", (long long)grown);
    /* Less than the smallest block for each time. A GPU's driver has caches of its own. */
    assert_true(grown < (strcmp(target, "pretend") != 0 && has_device() ? 4 << 20 : TIMES * 32));
}

typedef struct surroundings {
    struct {
        void (*handler)(int);
        int flags;
        int blocked;
    } signals[32];
    char folder[4096];
    uint64_t environment;
    mode_t mask;
} surroundings;

static void look_around(surroundings *now) {
    memset(now, 0, sizeof *now);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 1; i < (int)COUNT_OF(now->signals); i++) {
        struct sigaction action = {0};
        sigaction(i, NULL, &action);
        now->signals[i].handler = action.sa_handler;
        now->signals[i].flags = action.sa_flags;
        now->signals[i].blocked = sigismember(&blocked, i);
    }
    require(getcwd(now->folder, sizeof now->folder));
    for (char **variable = environ; *variable; variable++) {
        now->environment = now->environment * 31 + (uintptr_t)*variable;
    }
    now->mask = umask(0);
    umask(now->mask);
}

void it_prints_nothing_and_changes_nothing(void **state) {
    (void)state;
    surroundings before;
    surroundings after;
    FILE *heard = tmpfile();
    require(heard);
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    fflush(NULL);
    dup2(fileno(heard), STDOUT_FILENO);
    dup2(fileno(heard), STDERR_FILENO);
    look_around(&before);
    size_t as_expected = 0;
    FOR_EACH_TRIAL(t) {
        outcome got = perform_once(t);
        as_expected += is_expected(&t, &got);
    }
    look_around(&after);
    fflush(NULL);
    for (int i = 0; i < 2; i++) {
        dup2(saved[i], STDOUT_FILENO + i);
        close(saved[i]);
    }
    assert_int_equal(lseek(fileno(heard), 0, SEEK_END), 0);
    fclose(heard);
    assert_int_equal(as_expected, trial_count());
    assert_memory_equal(&before, &after, sizeof before);
}
