#include "io/library.h"

#include "io/binding.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* Not every build of HDF5 is thread-safe. The mutex also guards the variables below. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char cause[512];

/* The error handler of the thread that holds the lock. */
static struct {
    H5E_auto2_t current;
#ifndef H5_NO_DEPRECATED_SYMBOLS
    unsigned is_current;
    H5E_auto1_t old;
#endif
    void *data;
} handler;

/* Files that are open for writing while the lock is free. */
static io_pause *pauses;

static _Atomic(pthread_t) holder;
static bool taken_for_fork;

static void take_mutex(void) {
    pthread_mutex_lock(&mutex);
    atomic_store_explicit(&holder, pthread_self(), memory_order_relaxed);
}

static void free_mutex(void) {
    atomic_store_explicit(&holder, (pthread_t)0, memory_order_relaxed);
    pthread_mutex_unlock(&mutex);
}

/* A crash handler that starts a debugger forks on the very thread that holds the lock. */
static void before_fork(void) {
    if (!pthread_equal(holder, pthread_self())) {
        take_mutex();
        taken_for_fork = true;
    }
}

static void after_fork(void) {
    if (taken_for_fork) {
        taken_for_fork = false;
        free_mutex();
    }
}

/* The child would keep such a file locked, and HDF5 would write to it when the child exits. */
static void start_child(void) {
    for (; pauses; pauses = pauses->next) {
        int stand_in = pauses->descriptor < 0 ? -1 : memfd_create("axfold", MFD_CLOEXEC);
        if (stand_in >= 0) {
            dup3(stand_in, pauses->descriptor, O_CLOEXEC);
            close(stand_in);
        }
    }
    after_fork();
}

/* A fork waits for the lock, so that the child finds HDF5 between two of our calls. */
__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(before_fork, after_fork, start_child);
}

static bool is_our_series(unsigned version[3]) {
    H5get_libversion(&version[0], &version[1], &version[2]);
    /* Before 2.0, each minor version had an ABI of its own. */
    return version[0] == H5_VERS_MAJOR && (version[0] >= 2 || version[1] == H5_VERS_MINOR);
}

static bool secure_library(unsigned version[3]) {
    /* A global HDF5 that we are bound to stays ahead of any that the host loads later. Otherwise
     * even asking for the version could stray into another. */
    if ((uintptr_t)io_global_symbol("H5get_libversion") != (uintptr_t)H5get_libversion) {
        io_bind_own_hdf5(true);
    }
    if (!is_our_series(version)) {
        io_bind_own_hdf5(false);
    }
    return is_our_series(version);
}

axfold_status io_check_library(axfold_error *error) {
    static bool ours;
    unsigned version[3] = {0};
    take_mutex();
    ours = ours || secure_library(version);
    bool usable = ours;
    free_mutex();
    return usable ? AXFOLD_OK
                  : IO_FAIL(error, AXFOLD_UNAVAILABLE,
                            "Axfold was built for HDF5 %d.%d, but this process has loaded "
                            "%u.%u.%u in its place; rebuild it for that one",
                            H5_VERS_MAJOR, H5_VERS_MINOR, version[0], version[1], version[2]);
}

void io_lock(void) {
    take_mutex();
#ifndef H5_NO_DEPRECATED_SYMBOLS
    /* Asking for a handler of the wrong generation fails. */
    handler.is_current = 1;
    H5Eauto_is_v2(H5E_DEFAULT, &handler.is_current);
    if (!handler.is_current) {
        H5Eget_auto1(&handler.old, &handler.data);
        H5Eset_auto1(NULL, NULL);
        return;
    }
#endif
    H5Eget_auto2(H5E_DEFAULT, &handler.current, &handler.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static void restore_handler(void) {
#ifndef H5_NO_DEPRECATED_SYMBOLS
    if (!handler.is_current) {
        H5Eset_auto1(handler.old, handler.data);
        return;
    }
#endif
    H5Eset_auto2(H5E_DEFAULT, handler.current, handler.data);
}

void io_unlock(void) {
    /* Errors left on the stack of a thread that ends keep HDF5 from shutting down quietly. */
    H5Eclear2(H5E_DEFAULT);
    restore_handler();
    free_mutex();
}

void io_pause_writing(int descriptor, io_pause *pause) {
    *pause = (io_pause){descriptor, pauses};
    pauses = pause;
    io_unlock();
}

void io_resume_writing(const io_pause *pause) {
    io_lock();
    io_pause **link = &pauses;
    while (*link && *link != pause) {
        link = &(*link)->next;
    }
    *link = *link ? pause->next : NULL;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *user) {
    (void)user;
    if (depth == 0 && entry->desc) {
        /* A failed system call comes with a dump of its arguments. Its message is enough. */
        static const char marker[] = "error message = '";
        const char *system = strstr(entry->desc, marker);
        if (system) {
            system += strlen(marker);
            io_format(cause, sizeof cause, "%.*s: %.*s", (int)strcspn(entry->desc, ":,"),
                      entry->desc, (int)strcspn(system, "'"), system);
        } else {
            io_format(cause, sizeof cause, "%s", entry->desc);
        }
    }
    return 0;
}

const char *io_cause(void) {
    io_format(cause, sizeof cause, "HDF5 gives no reason");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, NULL);
    return cause;
}

void io_release(hid_t id) {
    if (id >= 0) {
        H5Idec_ref(id);
    }
}

hid_t io_share_list(io_shared_list *list) {
    /* After a host's H5close the id may have gone to another list, so ours carries its name. */
    if (list->id <= 0 || H5Iis_valid(list->id) <= 0 || H5Pexist(list->id, list->name) <= 0) {
        list->id = list->make();
        if (H5Pinsert2(list->id, list->name, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL) < 0) {
            io_release(list->id);
            list->id = H5I_INVALID_HID;
        }
    }
    return H5Iinc_ref(list->id) < 0 ? H5I_INVALID_HID : list->id;
}
