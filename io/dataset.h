/* An open dataset. Nothing in it changes once it is handed out, so threads share it freely. It is
 * plain, or a composite of others: a slice, a stack, a decoded or a guarded one. */
#ifndef AXFOLD_IO_DATASET_H
#define AXFOLD_IO_DATASET_H

#include "io/coding.h"
#include "io/sources.h"

typedef enum io_method {
    IO_BY_LIBRARY, /* H5Dread, which reads anything but does all its work under the lock */
    IO_BY_CHUNK,   /* whole chunks, decoded by us, and H5Dread for what is left */
    IO_BY_OFFSET   /* pread from the segments of its sources, without the lock */
} io_method;

enum {
    IO_WINDOW_BYTES = 256 << 10,   /* of the buffer through which short runs are gathered */
    IO_MAX_STAGED_CHUNK = 4 << 20, /* of a raw chunk that is read aside and then copied */
    IO_CHUNKS_PER_CALL = 256       /* H5Dread takes several KiB for each */
};

/* Elements to read and where they go, in logical axes. No range is empty. */
typedef struct io_pick {
    io_range of[AXFOLD_MAX_RANK];
    char *to;
    int64_t strides[AXFOLD_MAX_RANK];
} io_pick;

/* What a dataset that is made of others does for itself. Its errors name their location. */
typedef struct io_composite {
    axfold_status (*read)(io_dataset *dataset, const io_pick *pick, axfold_error *error);
    void (*close)(io_dataset *dataset);
    axfold_status (*verify)(io_dataset *dataset, axfold_error *error); /* NULL with an inner one */
} io_composite;

struct io_dataset {
    io_info info;
    /* Or NULL. A composite starts with this struct, and uses none of the fields after the next. */
    const io_composite *composite;
    io_dataset *inner; /* of a composite that is made of just one; it owns it */

    char *file;
    char *path;
    io_input asked; /* if it may serve that input again once closed; otherwise without a file */
    io_sources sources;
    io_stored stored;
    hid_t id;
    io_coding coding;            /* which a plain dataset's reads do not apply */
    char (*names)[IO_NAME_SIZE]; /* of the dataspace's axes, or NULL */

    int64_t view[AXFOLD_MAX_RANK]; /* the logical shape in storage order */
    bool reshaped;                 /* the view is not the dataspace */
    bool is_virtual;
    io_method method;
    int64_t chunk[AXFOLD_MAX_RANK]; /* on the dataspace's axes */
    int64_t chunk_bytes;            /* 0 if there are no chunks */
    int64_t cache_bytes;            /* of the decoded chunks that are kept */

    struct io_chunks *chunks; /* if it is read by chunk */

    /* Of a member of a sparse matrix, which may also be shorter than its view. */
    bool paired;   /* two stored elements make a complex one */
    bool repeated; /* every element is the first, or zero if there is no id */
};

enum { IO_SUGGEST = 1 /* other datasets, if it is missing */, IO_AS_TRUTH = 2 /* read as bool */ };

/* Opens a dataset of the file that the input names. The caller closes *dataset, even on failure. */
axfold_status io_open_in(const io_input *input, hid_t file, unsigned how, io_dataset **dataset,
                         axfold_error *error);
/* The same for a vector of zeros, which stands for a dataset that its producer leaves out. */
axfold_status io_open_zeros(const io_input *input, hid_t file, axfold_dtype dtype, int64_t length,
                            io_dataset **dataset, axfold_error *error);

/* Opens a plain dataset, without the location in its message. It takes the lock itself. error is
 * not NULL. */
axfold_status io_open_bare(const io_input *input, bool suggest, io_dataset **dataset,
                           axfold_error *error);

/* Closes a plain dataset for good, under the lock. It may be NULL. */
void io_free_plain(io_dataset *dataset);

/* Opens, without HDF5, data that an earlier look found to be contiguous from that offset. It needs
 * no lock, and the caller closes *dataset even on failure. */
axfold_status io_open_contiguous(const io_input *input, const io_array *array, int64_t offset,
                                 size_t swap, io_dataset **dataset, axfold_error *error);

/* method.c: settles how an open dataset is read. It may take the place's handle. */
axfold_status io_plan_reads(io_dataset *dataset, io_place *place, hid_t creation,
                            axfold_error *error);

/* Frees what that took. */
void io_end_reads(io_dataset *dataset);

/* stack.c: io_open for a pattern. error is not NULL. */
axfold_status io_open_stack(const io_input *input, io_dataset **dataset, axfold_error *error);

/* read.c: io_read of a plain dataset, without the location in its message. */
axfold_status io_read_bare(const io_dataset *dataset, const io_box *box, void *buffer,
                           axfold_error *error);

/* Consecutive elements of a dataset that is taken as flat. */
axfold_status io_read_span(const io_dataset *dataset, int64_t offset, int64_t length, void *buffer,
                           axfold_error *error);
/* The longest gap, in elements, that is better read than skipped. */
int64_t io_longest_gap(const io_dataset *dataset);

/* pick.c: reads from a dataset of any kind. Errors name their location. */
axfold_status io_read_pick(io_dataset *dataset, const io_pick *pick, axfold_error *error);
/* What that may allocate beside the overhead of a plain read. */
size_t io_pick_overhead(const io_dataset *dataset);

/* values.c: the description of a plain dataset's values. */
void io_describe_values(const io_dataset *plain, io_info *info);
/* Puts in a plain dataset's place one that reads its values. On failure it stays as it was. */
axfold_status io_apply_coding(io_dataset **dataset, axfold_error *error);
/* Reads a pick of those values, through a function that reads picks of the stored numbers. */
typedef axfold_status (*io_pick_reader)(void *user, const io_pick *pick, axfold_error *error);
axfold_status io_read_values(const io_coding *coding, const io_array *values, const io_pick *pick,
                             io_pick_reader read, void *user, axfold_error *error);
/* Whether a pick's elements go to consecutive places, in any order of its axes. Counts them. */
bool io_fills_a_block(int rank, const io_pick *pick, int64_t *count);

/* list.c: adds to a message a few datasets from the last group along the wanted path. */
void io_suggest_datasets(hid_t file, const char *wanted, axfold_error *error);

#endif
