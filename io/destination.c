/* An output file: finding it, opening it, and editing the temporaries that will replace it. */
#include "io/boxes.h"
#include "io/matlab.h"
#include "io/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SYMBOLIC_LINKS = 40, EMPTY_FILE_BYTES = 4 << 10, SLACK_BYTES = 64 << 10 };

/* Not realpath, which fails for a link to a file that is yet to be written. */
static bool follow_links(const char *name, char path[IO_PATH_SIZE]) {
    errno = ENAMETOOLONG;
    bool fits = io_format(path, IO_PATH_SIZE, "%s", name);
    for (int followed = 0; fits && followed < MAX_SYMBOLIC_LINKS; followed++) {
        char target[IO_PATH_SIZE] = "";
        if (readlink(path, target, sizeof target - 1) < 0) {
            return true;
        }
        path[target[0] == '/' ? 0 : io_last_name(path) - path] = '\0';
        fits = io_append(path, IO_PATH_SIZE, "%s", target);
        errno = fits ? ELOOP : ENAMETOOLONG;
    }
    return false;
}

axfold_status io_resolve_destination(const char *name, char path[IO_PATH_SIZE],
                                     axfold_error *error) {
    char target[IO_PATH_SIZE];
    char folder[IO_PATH_SIZE];
    char real[PATH_MAX];
    if (!follow_links(name, target)) {
        return io_system_failure("follow its name", error);
    }
    io_format(folder, sizeof folder, "%s", target);
    if (!io_to_parent(folder)) {
        io_format(folder, sizeof folder, ".");
    }
    if (!realpath(folder, real)) {
        return errno == ENOENT
                   ? IO_FAIL(error, AXFOLD_NO_OUTPUT, "the folder %s does not exist", folder)
                   : io_system_failure("reach its folder", error);
    }
    if (!io_format(path, IO_PATH_SIZE, "%s/%s", real[1] ? real : "", io_last_name(target))) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "the file name is too long");
    }
    return AXFOLD_OK;
}

axfold_status io_open_destination(const io_destination *destination, hid_t *file,
                                  axfold_error *error) {
    *file = H5I_INVALID_HID;
    if (access(destination->path, F_OK) != 0) {
        return errno == ENOENT ? AXFOLD_OK : io_system_failure("reach the file", error);
    }
    axfold_status status = io_file_open(destination->path, file, error);
    if (status == AXFOLD_BAD_INPUT) {
        return IO_FAIL(error, AXFOLD_NO_OUTPUT, "what is there already is never replaced: %s",
                       error->message);
    }
    return status;
}

axfold_status io_check_writable(const io_destination *destination, axfold_error *error) {
    char folder[IO_PATH_SIZE];
    io_format(folder, sizeof folder, "%s", destination->path);
    io_to_parent(folder);
    if (faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) != 0) {
        return io_system_failure("write in its folder", error);
    }
    /* A rename would go through, but whoever made the file read-only meant it to stay. */
    if (faccessat(AT_FDCWD, destination->path, W_OK, AT_EACCESS) != 0 && errno != ENOENT) {
        return io_system_failure("write the file", error);
    }
    return AXFOLD_OK;
}

axfold_status io_write_failure(axfold_error *error) {
    return IO_FAIL(error, AXFOLD_NO_OUTPUT, "cannot write it (%s)", io_cause());
}

static hid_t temporary_access(H5F_libver_t oldest_format) {
    hid_t access = io_file_access();
    /* It would read and rewrite 64 KiB around each run of a transposed box. */
    H5Pset_sieve_buf_size(access, 0);
    H5Pset_libver_bounds(access, oldest_format, H5F_LIBVER_LATEST);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERSION_GE(1, 10, 7))
    /* On NFS, HDF5's lock would collide with the one that we hold. */
    H5Pset_file_locking(access, false, true);
#endif
    return access;
}

hid_t io_editing_access(void) {
    /* Attributes of more than 64 KiB need the format of HDF5 1.8. */
    return temporary_access(H5F_LIBVER_V18);
}

static axfold_status create_empty(const io_destination *destination, axfold_error *error) {
    const io_temporary *staged = &destination->staged;
    axfold_status status = io_reserve(staged, EMPTY_FILE_BYTES, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    /* The superblock and the root are of the oldest format, as in MATLAB's own files. */
    hid_t access = temporary_access(H5F_LIBVER_EARLIEST);
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, destination->matlab ? IO_MATLAB_HEADER_SIZE : 0);
    hid_t file = H5Fcreate(staged->name, IO_TRUNCATE, creation, access);
    status = file < 0 ? io_write_failure(error) : io_finish_edit(file, AXFOLD_OK, error);
    io_release(creation);
    io_release(access);
    if (status == AXFOLD_OK && destination->matlab && !io_write_matlab_header(staged->descriptor)) {
        return io_system_failure("write it", error);
    }
    return status;
}

axfold_status io_start_staging(io_destination *destination, axfold_error *error) {
    /* Every empty file is the same, and HDF5 takes as long over one as over a small result. */
    static char empty[EMPTY_FILE_BYTES];
    static ssize_t empty_size;
    io_temporary *staged = &destination->staged;
    axfold_status status = io_create_temporary(destination->path, staged, error);
    bool plain = status == AXFOLD_OK && !destination->matlab;
    if (plain && empty_size > 0 &&
        pwrite(staged->descriptor, empty, (size_t)empty_size, 0) == empty_size) {
        return AXFOLD_OK;
    }
    status = status == AXFOLD_OK ? create_empty(destination, error) : status;
    if (plain && status == AXFOLD_OK) {
        ssize_t got = pread(staged->descriptor, empty, sizeof empty, 0);
        empty_size = got == lseek(staged->descriptor, 0, SEEK_END) ? got : 0;
    }
    return status;
}

static axfold_status open_temporary(const io_temporary *temporary, unsigned mode, hid_t *file,
                                    axfold_error *error) {
    axfold_status status = io_check_temporary(temporary, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    hid_t access = io_editing_access();
    *file = H5Fopen(temporary->name, mode, access);
    status = *file < 0 || !io_close_on_exec(*file) ? io_write_failure(error) : AXFOLD_OK;
    io_release(access);
    return status;
}

axfold_status io_open_temporary(const io_temporary *temporary, hid_t *file, axfold_error *error) {
    return open_temporary(temporary, IO_READ_ONLY, file, error);
}

axfold_status io_edit(const io_temporary *temporary, int64_t bytes, hid_t *file,
                      axfold_error *error) {
    /* One more link can double the heap that holds the names of a group. */
    int64_t size = lseek(temporary->descriptor, 0, SEEK_END);
    int64_t slack = SLACK_BYTES + io_min(2 * size, (4 << 20) + size / 16);
    /* Before the open, so that HDF5 knows the length, and on closing cuts off what is unused. */
    axfold_status status = io_reserve(temporary, bytes + slack, error);
    return status == AXFOLD_OK ? open_temporary(temporary, IO_READ_WRITE, file, error) : status;
}

axfold_status io_finish_edit(hid_t file, axfold_status status, axfold_error *error) {
    /* After a failed close the id still looks valid, but a second close crashes. */
    if (file >= 0 && H5Fclose(file) < 0 && status == AXFOLD_OK) {
        return io_write_failure(error);
    }
    return status;
}
