#include "io/library.h"

#include <pthread.h>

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

axfold_status io_check_library(axfold_error *error) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    pthread_mutex_lock(&mutex);
    H5get_libversion(&major, &minor, &release);
    pthread_mutex_unlock(&mutex);
    /* Before 2.0, each minor version had an ABI of its own. */
    if (major != H5_VERS_MAJOR || (major < 2 && minor != H5_VERS_MINOR)) {
        return IO_FAIL(error, AXFOLD_UNAVAILABLE,
                       "Axfold was built for HDF5 %d.%d, but this process has loaded %u.%u.%u; "
                       "rebuild it, or open it with RTLD_DEEPBIND",
                       H5_VERS_MAJOR, H5_VERS_MINOR, major, minor, release);
    }
    return AXFOLD_OK;
}

void io_lock(void) {
    pthread_mutex_lock(&mutex);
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
    pthread_mutex_unlock(&mutex);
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
