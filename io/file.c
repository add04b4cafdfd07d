#include "io/file.h"

#include "io/kept.h"
#include "io/matlab.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

hid_t io_file_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_sec2(access);
    /* A chunk index takes many times its accounted size in memory. */
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Pget_mdc_config(access, &cache) >= 0) {
        cache.set_initial_size = true;
        cache.initial_size = cache.min_size = cache.max_size = (size_t)1 << 20;
        H5Pset_mdc_config(access, &cache);
    }
    return access;
}

static io_header read_header(int descriptor) {
    char start[64] = {0};
    if (pread(descriptor, start, sizeof start - 1, 0) < 4) {
        return IO_HEADER_NONE;
    }
    if (io_starts_with(start, IO_MATLAB_SIGNATURE)) {
        return IO_HEADER_MATLAB;
    }
    if (io_starts_with(start, "MATLAB ")) {
        return IO_HEADER_OLD_MATLAB;
    }
    if (io_starts_with(start, "HDF5-based Julia Data Format") ||
        io_starts_with(start, "Julia data file (HDF5)")) {
        return IO_HEADER_JLD2;
    }
    bool is_netcdf = io_starts_with(start, "CDF") && start[3] >= 1 && start[3] <= 5;
    return is_netcdf ? IO_HEADER_CLASSIC_NETCDF : IO_HEADER_NONE;
}

io_header io_file_header(hid_t file) {
    return read_header(io_file_descriptor(file));
}

static axfold_status held_by_writer(axfold_error *error) {
    return IO_FAIL(error, AXFOLD_BUSY,
                   "the file is locked because a program has it open for writing; close it there "
                   "or try again later");
}

static axfold_status explain_failure(const char *name, const char *cause, axfold_error *error) {
    if (strstr(cause, "unable to lock") && strstr(cause, strerror(EWOULDBLOCK))) {
        return held_by_writer(error);
    }
    if (strstr(cause, "unable to lock")) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "%s; on a file system without locks, set HDF5_USE_FILE_LOCKING=FALSE",
                       cause);
    }
    if (strstr(cause, "already open for write")) {
        return IO_FAIL(error, AXFOLD_BUSY,
                       "the file is marked as open for writing; try again later or, if its writer "
                       "has died, run h5clear -s on it");
    }
    if (strstr(cause, "close degree doesn't match")) {
        return IO_FAIL(error, AXFOLD_BUSY,
                       "this program has the file open with a close degree that HDF5 does not let "
                       "others share; close it there first");
    }
    if (strstr(cause, "truncated file")) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "the file is truncated: it is shorter than its header says");
    }
    int descriptor = open(name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    }
    io_header header = read_header(descriptor);
    close(descriptor);
    if (header == IO_HEADER_OLD_MATLAB) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "a MATLAB file older than v7.3 is not HDF5; save it again with "
                       "save(..., '-v7.3')");
    }
    if (header == IO_HEADER_CLASSIC_NETCDF) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "a classic netCDF file is not HDF5; convert it with nccopy -k nc4");
    }
    if (header == IO_HEADER_NONE && strstr(cause, "signature not found")) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "not an HDF5 file");
    }
    return IO_FAIL(error, AXFOLD_BAD_INPUT, "the file is damaged or truncated (%s)", cause);
}

axfold_status io_file_open(const char *name, hid_t *file, axfold_error *error) {
    *file = H5I_INVALID_HID;
    struct stat info;
    if (stat(name, &info) != 0) {
        const char *hint = name[0] == '~' ? "; only a shell expands '~', so give the full name"
                           : errno == ENOENT && strpbrk(name, "*?[")
                               ? "; a name is a pattern only with the option glob"
                               : "";
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "cannot open the file: %s%s", strerror(errno),
                       hint);
    }
    if (!S_ISREG(info.st_mode)) { /* opening a pipe would wait for ever */
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "%s, not an HDF5 file",
                       S_ISDIR(info.st_mode) ? "a folder" : "a device or pipe");
    }
    hid_t known = io_find_kept(name, &info);
    if (known >= 0 && H5Iinc_ref(known) >= 0) {
        *file = known;
        return AXFOLD_OK;
    }
    static io_shared_list reading = {.name = "axfold reading", .make = io_file_access};
    hid_t access = io_share_list(&reading);
    hid_t id = H5Fopen(name, IO_READ_ONLY, access);
    axfold_status status = id < 0 ? explain_failure(name, io_cause(), error) : AXFOLD_OK;
    io_release(access);
    if (status != AXFOLD_OK) {
        return status;
    }
    /* If the host is writing the file through our copy of HDF5, we get its handle and no error. */
    unsigned intent = 0;
    if (H5Fget_intent(id, &intent) >= 0 && (intent & IO_READ_WRITE)) {
        io_release(id);
        return held_by_writer(error);
    }
    io_close_on_exec(id);
    *file = id;
    return AXFOLD_OK;
}

int io_file_descriptor(hid_t file) {
    void *handle = NULL;
    if (H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) < 0 || !handle) {
        return -1;
    }
    return *(const int *)handle;
}

bool io_close_on_exec(hid_t file) {
    return fcntl(io_file_descriptor(file), F_SETFD, FD_CLOEXEC) == 0;
}

bool io_join_prefix(hid_t file, const char *prefix, const char *name, char path[IO_PATH_SIZE]) {
    static const char origin[] = "${ORIGIN}";
    path[0] = '\0';
    if (name[0] == '/' || !prefix[0]) {
        return io_format(path, IO_PATH_SIZE, "%s", name);
    }
    if (io_starts_with(prefix, origin)) {
        prefix += strlen(origin);
        if (H5Fget_name(file, path, IO_PATH_SIZE) < 0 || !io_to_parent(path)) {
            io_format(path, IO_PATH_SIZE, ".");
        }
    }
    return io_append(path, IO_PATH_SIZE, "%s/%s", prefix, name);
}

static bool exists_below(hid_t file, const char *prefix, const char *name, char *path) {
    return io_join_prefix(file, prefix, name, path) && access(path, F_OK) == 0;
}

static bool locate(hid_t file, const char *name, const char *folders, char *path) {
    if (name[0] == '/') {
        if (exists_below(file, "", name, path)) {
            return true;
        }
        name = io_last_name(name);
    }
    char folder[PATH_MAX];
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        if (io_format(folder, sizeof folder, "%.*s", (int)length, folders) &&
            exists_below(file, folder, name, path)) {
            return true;
        }
        folders += length + (folders[length] == ':');
    }
    if (exists_below(file, "${ORIGIN}", name, path) || exists_below(file, "", name, path)) {
        return true;
    }
    /* Last, beside the file that a symbolic link points to. */
    return H5Fget_name(file, path, IO_PATH_SIZE) >= 0 && realpath(path, folder) &&
           io_to_parent(folder) && exists_below(file, folder, name, path);
}

axfold_status io_file_open_named(hid_t file, const char *name, const char *variable, hid_t *named,
                                 axfold_error *error) {
    char path[IO_PATH_SIZE];
    *named = H5I_INVALID_HID;
    if (!locate(file, name, getenv(variable), path)) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "the file is missing; put it beside the one that names it, or its folder "
                       "in %s",
                       variable);
    }
    return io_file_open(path, named, error);
}

int64_t io_descriptors_to_spare(void) {
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < INT32_MAX;
    return (limited ? (int64_t)limit.rlim_cur : INT32_MAX) / 8;
}

bool io_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool io_unchanged(const struct stat *before, const struct stat *after) {
    return io_same_file(before, after) && before->st_size == after->st_size &&
           before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

uint64_t io_hash_stamp(uint64_t hash, const struct stat *stamp) {
    /* The change time catches a rewrite that restores the modification time. The device is left
     * out, as its number differs between the nodes of a cluster. */
    char text[160];
    io_format(text, sizeof text, "%ju %jd %jd.%ld %jd.%ld;", (uintmax_t)stamp->st_ino,
              (intmax_t)stamp->st_size, (intmax_t)stamp->st_mtim.tv_sec, stamp->st_mtim.tv_nsec,
              (intmax_t)stamp->st_ctim.tv_sec, stamp->st_ctim.tv_nsec);
    return io_hash(hash, text);
}
