#include "io/temporary.h"

#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* Temporaries are numbered, so that litter is found without reading a folder of many results. */
enum { FIRST_SLOTS = 2, SWEPT_SLOTS = 16, MAX_SLOTS = 4096 };
enum { MAX_PLAIN_NAME = 200, COPY_BYTES = 1 << 20 };
/* Between two polls. */
enum { STRETCH_BYTES = 16 << 20, LONGEST_NAP_NS = 20000000 };

static axfold_status ask(io_poll poll, axfold_error *error) {
    return poll.ask ? poll.ask(poll.user, error) : AXFOLD_OK;
}

axfold_status io_system_failure(const char *action, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_NO_OUTPUT, "cannot %s: %s", action, strerror(errno));
}

/* ".NAME.axfold-SLOT", or ".NAME.axfold-lock" for a negative slot. */
static bool hidden_name(const char *destination, int slot, char path[IO_PATH_SIZE]) {
    const char *name = io_last_name(destination);
    io_format(path, IO_PATH_SIZE, "%.*s.%.*s", (int)(name - destination), destination,
              MAX_PLAIN_NAME, name);
    if (strlen(name) > MAX_PLAIN_NAME) {
        io_append(path, IO_PATH_SIZE, "%016" PRIx64, io_hash(IO_HASH_START, name));
    }
    errno = ENAMETOOLONG;
    return slot < 0 ? io_append(path, IO_PATH_SIZE, ".axfold-lock")
                    : io_append(path, IO_PATH_SIZE, ".axfold-%d", slot);
}

/* The lock belongs to the open file, so it also excludes threads, and outlasts HDF5's close. */
static bool take_lock(int descriptor) {
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    int outcome = 0;
    do {
        outcome = fcntl(descriptor, F_OFD_SETLK, &whole);
    } while (outcome != 0 && errno == EINTR);
    return outcome == 0;
}

/* Takes the lock unless it is. Any other failure is a file system without locks. */
static bool is_taken(int descriptor) {
    return !take_lock(descriptor) && (errno == EAGAIN || errno == EACCES);
}

static bool still_named(const char *path, int descriptor) {
    struct stat named;
    struct stat held;
    return lstat(path, &named) == 0 && fstat(descriptor, &held) == 0 && io_same_file(&named, &held);
}

/* Returns whether there was such a file, in use or not. */
static bool sweep_file(const char *path) {
    int descriptor = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) {
        if (take_lock(descriptor) && still_named(path, descriptor)) {
            unlink(path);
        }
        close(descriptor);
    }
    return descriptor >= 0;
}

/* Looks at `reach` slots, and further once it finds a file. Returns whether it has found any. */
static bool sweep(const char *destination, int reach) {
    /* Nearly always there is nothing, so the names are made and looked up as cheaply as can be. */
    char path[IO_PATH_SIZE];
    if (!hidden_name(destination, -1, path)) {
        return false;
    }
    char *number = strrchr(path, '-') + 1; /* in the place of "lock", which has room for any */
    bool found = false;
    for (int slot = -1; slot < reach && slot < MAX_SLOTS; slot++) {
        struct stat file;
        if (slot >= 0) {
            io_format(number, sizeof "lock", "%d", slot);
        }
        if (lstat(path, &file) == 0 && sweep_file(path)) {
            found = true;
            reach = (slot < 0 ? 0 : slot) + SWEPT_SLOTS;
        }
    }
    return found;
}

void io_sweep(const char *destination) {
    sweep(destination, SWEPT_SLOTS);
}

static axfold_status adopt(const char *path, int descriptor, io_temporary *temporary,
                           axfold_error *error) {
    *temporary = (io_temporary){.name = strdup(path), .descriptor = descriptor};
    if (!temporary->name) {
        unlink(path);
        close(descriptor);
        return IO_NO_MEMORY(error);
    }
    return AXFOLD_OK;
}

axfold_status io_create_temporary(const char *destination, io_temporary *temporary,
                                  axfold_error *error) {
    struct stat old;
    bool exists = stat(destination, &old) == 0;
    /* A whole sweep takes a twelfth of a small file's time. Litter lies beyond two free slots only
     * if three runs wrote the file at once, so a series of new files is spared the rest. */
    static atomic_bool last_was_clean;
    last_was_clean = !sweep(destination, !exists && last_was_clean ? FIRST_SLOTS : SWEPT_SLOTS);
    /* The copy of a private file must not be open to others meanwhile. */
    mode_t mode = exists ? (old.st_mode & 0666) | 0600 : 0666;
    char path[IO_PATH_SIZE];
    for (int slot = 0; slot < MAX_SLOTS && hidden_name(destination, slot, path); slot++) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor < 0 && errno != EEXIST) {
            break;
        }
        if (descriptor < 0) {
            continue;
        }
        /* A sweep may have got there first. */
        if (!is_taken(descriptor) && still_named(path, descriptor)) {
            return adopt(path, descriptor, temporary, error);
        }
        close(descriptor);
    }
    return io_system_failure("create a temporary file beside it", error);
}

/* In naps, as a blocking wait could not be cancelled. */
static axfold_status wait_for_lock(int descriptor, io_poll poll, axfold_error *error) {
    axfold_status status = AXFOLD_OK;
    for (long nap = 100000; status == AXFOLD_OK && is_taken(descriptor);) {
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        nap = nap < LONGEST_NAP_NS ? 2 * nap : nap;
        status = ask(poll, error);
    }
    return status;
}

axfold_status io_lock_destination(const char *destination, io_poll poll, io_temporary *lock,
                                  axfold_error *error) {
    char path[IO_PATH_SIZE];
    while (hidden_name(destination, -1, path)) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor < 0) {
            break;
        }
        fchmod(descriptor, 0666); /* for the others who share the folder; it stays empty */
        /* Without locks, the check just before the rename is all that there is. */
        axfold_status status = wait_for_lock(descriptor, poll, error);
        /* The last holder removes the file, so those who waited for it start again. */
        if (status == AXFOLD_OK && still_named(path, descriptor)) {
            return adopt(path, descriptor, lock, error);
        }
        close(descriptor);
        if (status != AXFOLD_OK) {
            return status;
        }
    }
    return io_system_failure("create a lock file beside it", error);
}

bool io_has_lock_file(const char *destination) {
    char path[IO_PATH_SIZE];
    struct stat lock;
    return !hidden_name(destination, -1, path) || lstat(path, &lock) == 0 || errno != ENOENT;
}

static void forget(io_temporary *temporary) {
    /* A child that was forked meanwhile shares the open file, and would keep it locked. */
    struct flock whole = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
    fcntl(temporary->descriptor, F_OFD_SETLK, &whole);
    close(temporary->descriptor);
    free(temporary->name);
    temporary->name = NULL;
}

void io_remove_temporary(io_temporary *temporary) {
    if (temporary->name) {
        if (still_named(temporary->name, temporary->descriptor)) {
            unlink(temporary->name);
        }
        forget(temporary);
    }
}

axfold_status io_check_temporary(const io_temporary *temporary, axfold_error *error) {
    if (!still_named(temporary->name, temporary->descriptor)) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "another program removed the temporary file %s",
                       temporary->name);
    }
    return AXFOLD_OK;
}

axfold_status io_reserve(const io_temporary *temporary, int64_t bytes, axfold_error *error) {
    /* An attempt that cannot succeed would fill the disk for everyone before it failed. */
    struct statvfs disk;
    if (fstatvfs(temporary->descriptor, &disk) == 0 && disk.f_blocks > 0 && disk.f_frsize > 0 &&
        (uint64_t)bytes / disk.f_frsize > disk.f_bfree) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT,
                       "cannot reserve %" PRId64 " bytes for it: %s (%ju are free)", bytes,
                       strerror(ENOSPC), (uintmax_t)disk.f_bavail * disk.f_frsize);
    }
    off_t end = lseek(temporary->descriptor, 0, SEEK_END);
    int failure = end < 0 ? errno : EINTR;
    while (failure == EINTR) {
        failure = posix_fallocate(temporary->descriptor, end, bytes);
    }
    if (failure) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "cannot reserve %" PRId64 " bytes for it: %s",
                       (int64_t)end + bytes, strerror(failure));
    }
    return AXFOLD_OK;
}

/* Like copy_file_range, for the file systems that lack it. */
static ssize_t copy_by_hand(int source, int target, off_t offset, char *buffer) {
    ssize_t got = pread(source, buffer, COPY_BYTES, offset);
    return got <= 0 ? got : pwrite(target, buffer, (size_t)got, offset);
}

axfold_status io_copy_into(const io_temporary *temporary, int source, io_poll poll,
                           axfold_error *error) {
    char *buffer = malloc(COPY_BYTES);
    if (!buffer) {
        return IO_NO_MEMORY(error);
    }
    ssize_t copied = 1;
    axfold_status status = AXFOLD_OK;
    for (off_t done = 0; status == AXFOLD_OK && copied != 0;) {
        off_t from = done;
        off_t to = done;
        copied = copy_file_range(source, &from, temporary->descriptor, &to, STRETCH_BYTES, 0);
        if (copied <= 0) {
            copied = copy_by_hand(source, temporary->descriptor, done, buffer);
        }
        done += copied > 0 ? copied : 0;
        status = copied < 0 && errno != EINTR
                     ? io_system_failure("copy the file to add to it", error)
                     : ask(poll, error);
    }
    free(buffer);
    return status;
}

axfold_status io_sync_temporary(const io_temporary *temporary, io_poll poll, axfold_error *error) {
    /* No signal ends an fsync, so a large file goes first in stretches, two at a time. */
    int file = temporary->descriptor;
    off_t size = lseek(file, 0, SEEK_END);
    axfold_status status = AXFOLD_OK;
    for (off_t at = 0; status == AXFOLD_OK && at + STRETCH_BYTES < size; at += STRETCH_BYTES) {
        if (sync_file_range(file, at, 2L * STRETCH_BYTES, SYNC_FILE_RANGE_WRITE) != 0 ||
            sync_file_range(file, at, STRETCH_BYTES, SYNC_FILE_RANGE_WAIT_BEFORE) != 0) {
            /* A failed write is told only once. */
            if (errno != ENOSYS && errno != EINVAL && errno != ENOTSUP && errno != EPERM) {
                return io_system_failure("write it", error);
            }
            break;
        }
        status = ask(poll, error);
    }
    return status == AXFOLD_OK && fsync(file) != 0 ? io_system_failure("write it", error) : status;
}

axfold_status io_rename_temporary(io_temporary *temporary, const char *destination,
                                  axfold_error *error) {
    axfold_status status = io_check_temporary(temporary, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    if (rename(temporary->name, destination) != 0) {
        return io_system_failure("move the new file into place", error);
    }
    forget(temporary);
    return AXFOLD_OK;
}

bool io_rename_to_new(io_temporary *temporary, const char *destination) {
    bool moved = still_named(temporary->name, temporary->descriptor) &&
                 renameat2(AT_FDCWD, temporary->name, AT_FDCWD, destination, RENAME_NOREPLACE) == 0;
    if (moved) {
        forget(temporary);
    }
    return moved;
}

bool io_link_to_new(io_temporary *temporary, const char *destination) {
    /* NFS may report the failure of a link that it has made. */
    bool linked = still_named(temporary->name, temporary->descriptor) &&
                  (link(temporary->name, destination) == 0 ||
                   still_named(destination, temporary->descriptor));
    if (linked) {
        io_remove_temporary(temporary);
    }
    return linked;
}

static sigset_t size_signal(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    return set;
}

void io_block_size_signal(sigset_t *before) {
    sigset_t set = size_signal();
    pthread_sigmask(SIG_BLOCK, &set, before);
}

void io_restore_size_signal(const sigset_t *before) {
    sigset_t set = size_signal();
    if (!sigismember(before, SIGXFSZ)) {
        while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) {
        }
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
}
