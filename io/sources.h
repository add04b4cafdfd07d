/* Everything that a dataset's numbers come from. HDF5 reads a missing or short source as zeros and
 * reports success, so each one is checked beforehand and watched until the end. */
#ifndef AXFOLD_IO_SOURCES_H
#define AXFOLD_IO_SOURCES_H

#include "io/place.h"

typedef struct io_source {
    /* Held open, which keeps writers out; negative for a raw data file. Of many, only a few are
     * held and the others are watched by name. */
    hid_t file;
    int descriptor; /* HDF5's own, unless it is a raw data file; -1 if it is not held */
    char *name;
    struct stat stamp;
} io_source;

/* A stretch of a file that holds the next bytes of a dataset. */
typedef struct io_segment {
    int descriptor;
    int64_t offset;
    int64_t bytes;
} io_segment;

typedef struct io_sources {
    io_source *files;
    size_t file_count;
    io_object_id *objects;
    size_t object_count;
    uint64_t routes;     /* a hash of the routes by which they were reached */
    H5D_layout_t layout; /* of the last dataset that was added at depth 0 */

    /* Set beforehand if the caller will read the segments of external storage itself. The raw data
     * files may then lie beside the HDF5 file, where HDF5 does not look. */
    bool wants_segments;
    io_segment *segments;
    size_t segment_count;

    /* Of a virtual dataset whose sources we read ourselves, or NULL. */
    struct io_mosaic *mosaic;

    /* Of the first chunked dataset among them; a rank of 0 if there is none. */
    int chunk_rank;
    int64_t chunk[AXFOLD_MAX_RANK];
    size_t chunk_element; /* its bytes, as stored */

    /* What a buffer is filled with before H5Dread, which may leave parts of it as they are. */
    char blank[sizeof(double[2])];
} io_sources;

axfold_status io_watch_file(io_sources *sources, hid_t file, axfold_error *error);
/* Adds the object and, for a dataset, checks and adds all that it draws on. depth starts at 0. */
axfold_status io_add_source(io_sources *sources, const io_place *place, int depth,
                            axfold_error *error);
axfold_status io_add_segment(io_sources *sources, io_segment segment, axfold_error *error);
bool io_has_source(const io_sources *sources, const io_object_id *id);
/* Holds every file, for a dataset whose sources HDF5 will open: it takes one that a writer has
 * locked for a missing one. */
axfold_status io_hold_sources(io_sources *sources, axfold_error *error);
void io_release_sources(io_sources *sources);

/* These need no lock. */
/* Opens a file as raw data, and adds a segment of it. */
axfold_status io_add_stretch(io_sources *sources, const char *name, int64_t offset, int64_t bytes,
                             axfold_error *error);
axfold_status io_read_segment(io_segment segment, char *to, axfold_error *error);
void io_sources_identity(const io_sources *sources, char *identity, size_t size);
axfold_status io_verify_sources(const io_sources *sources, axfold_error *error);
/* Fails. name is the source's, or NULL for the dataset's own file. */
axfold_status io_report_change(const char *name, axfold_error *error);

/* virtual.c: the part of io_add_source for a virtual dataset. */
axfold_status io_add_virtual_sources(io_sources *sources, const io_place *place, hid_t creation,
                                     int depth, axfold_error *error);

#endif
