/* Finding an object: where it really lies, once soft and external links have been followed. */
#ifndef AXFOLD_IO_PLACE_H
#define AXFOLD_IO_PLACE_H

#include "io/file.h"

typedef struct io_place {
    hid_t file; /* the one that holds the object */
    hid_t object;
    hid_t parent; /* negative for the root */
    char path[IO_PATH_SIZE];
    uint64_t route; /* a hash of the files that external links led through; 0 if none did */
} io_place;

/* Leave the place whatever the outcome. *absent, unless NULL, tells whether the failure was that
 * the path names nothing. */
axfold_status io_find(hid_t file, const char *path, io_place *place, bool *absent,
                      axfold_error *error);
void io_leave(io_place *place);
/* Whether the path by which it was found led through no link. False also if that is not clean. */
bool io_is_direct(const io_place *place, const char *path);

/* The kind of a link, without following it. H5L_TYPE_ERROR if there is none. */
H5L_type_t io_link_type(hid_t group, const char *path);
bool io_is_group(hid_t object);
bool io_is_dataset(hid_t object);

/* The same for every name of an object and of its file. Compare with memcmp. */
typedef struct io_object_id {
    uint64_t device;
    uint64_t inode;
    unsigned char address[16];
} io_object_id;

typedef struct io_object_facts {
    io_object_id id;
    unsigned links;
    uint64_t attributes;
} io_object_facts;

axfold_status io_examine(hid_t file, hid_t object, io_object_facts *facts, axfold_error *error);

#endif
