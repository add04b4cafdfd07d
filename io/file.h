/* Opening a file for reading, and saying why when that fails. */
#ifndef AXFOLD_IO_FILE_H
#define AXFOLD_IO_FILE_H

#include "io/library.h"

#include <sys/stat.h>

/* What the first bytes of a file say about its writer. */
typedef enum io_header {
    IO_HEADER_NONE,
    IO_HEADER_MATLAB,
    IO_HEADER_JLD2,
    IO_HEADER_OLD_MATLAB,
    IO_HEADER_CLASSIC_NETCDF
} io_header;

/* A new access list for the one driver whose descriptor we can use, with a bounded cache. */
hid_t io_file_access(void);
/* AXFOLD_BUSY if a writer holds the file, otherwise AXFOLD_BAD_INPUT on failure. */
axfold_status io_file_open(const char *name, hid_t *file, axfold_error *error);
/* HDF5's own descriptor, or -1. */
int io_file_descriptor(hid_t file);
/* For each file that is opened, or a child would keep it locked. False on failure. */
bool io_close_on_exec(hid_t file);
io_header io_file_header(hid_t file);

/* Expands a leading ${ORIGIN} to the folder of the file, and puts the name below the prefix. */
bool io_join_prefix(hid_t file, const char *prefix, const char *name, char path[IO_PATH_SIZE]);
/* Opens a file that another one names, looking where HDF5 does: along the list of folders in the
 * environment variable, beside the first file, and in the working directory. */
axfold_status io_file_open_named(hid_t file, const char *name, const char *variable, hid_t *named,
                                 axfold_error *error);

/* These need no lock. */
/* For one input of many files: a fraction of the limit, as a step may have several. */
int64_t io_descriptors_to_spare(void);
bool io_same_file(const struct stat *a, const struct stat *b);
bool io_unchanged(const struct stat *before, const struct stat *after);
/* Carries a hash on over all that changes when a file does. */
uint64_t io_hash_stamp(uint64_t hash, const struct stat *stamp);

#endif
