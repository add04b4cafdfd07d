/* Living with an HDF5 library that the host may be using too.
 *
 * Every HDF5 call is made between io_lock and io_unlock. The functions of io.h take the lock, and
 * never hold it during a callback; inner functions expect it to be held unless they say otherwise.
 */
#ifndef AXFOLD_IO_LIBRARY_H
#define AXFOLD_IO_LIBRARY_H

#include "io/text.h"

#include <hdf5.h>

/* The values of H5F_ACC_*. Those macros also run a version check, which aborts on a mismatch. */
enum { IO_READ_ONLY = 0, IO_READ_WRITE = 1, IO_TRUNCATE = 2 };

/* Fails if no library of the series that we were compiled for is to be had. Needs no lock, and
 * comes before the first one. */
axfold_status io_check_library(axfold_error *error);

/* The lock also keeps HDF5 from printing on this thread. It is not recursive. */
void io_lock(void);
void io_unlock(void);

/* In place of io_unlock and io_lock while HDF5 has this descriptor open for writing. They keep the
 * file from the child of a fork. */
typedef struct io_pause {
    int descriptor; /* negative for a file in memory */
    struct io_pause *next;
} io_pause;

void io_pause_writing(int descriptor, io_pause *pause);
void io_resume_writing(const io_pause *pause);

/* Why the last HDF5 call failed. Any other HDF5 call forgets it. */
const char *io_cause(void);

/* Closes an id of any kind. Negative ones are passed over. */
void io_release(hid_t id);

/* A property list that is made once, as making it takes longer than most of its uses. */
typedef struct io_shared_list {
    const char *name; /* of no other */
    hid_t (*make)(void);
    hid_t id;
} io_shared_list;

/* Adds a reference, which the caller releases. Negative on failure. */
hid_t io_share_list(io_shared_list *list);

#endif
