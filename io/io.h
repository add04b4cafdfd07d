/* HDF5 sources and sinks. The rest of the plugin sees logical shapes and boxes, never HDF5.
 *
 * Any function may be called from any thread. Errors name the file and the dataset, and HDF5 never
 * prints. */
#ifndef AXFOLD_IO_H
#define AXFOLD_IO_H

#include <axfold/axfold.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum io_order { IO_ORDER_UNSET, IO_ROW_MAJOR, IO_COLUMN_MAJOR } io_order;

/* "row_major" or "column_major". */
const char *io_order_name(io_order order);
/* Takes every accepted spelling; IO_ORDER_UNSET for anything else. */
io_order io_parse_order(const char *text);

/* The one value that an array's missing elements have, by the rules of docs/missing.md. */
typedef struct io_fill {
    bool declared;
    uint64_t bits; /* of a real number; those of a complex fill's parts, which are NaN */
} io_fill;

/* An array as its user sees it. A buffer that holds it, or a box of it, is dense in `order`. */
typedef struct io_array {
    axfold_dtype dtype;
    io_order order;
    int rank;
    int64_t shape[AXFOLD_MAX_RANK];
    io_fill fill;
} io_array;

/* A block of an array, in logical axes. */
typedef struct io_box {
    int64_t start[AXFOLD_MAX_RANK];
    int64_t count[AXFOLD_MAX_RANK];
} io_box;

/* The arrays of a sparse matrix: pointers, indices and values, or for COO rows, columns and values.
 */
enum { IO_MAJOR, IO_MINOR, IO_DATA, IO_MEMBERS };

typedef struct io_sparse_form {
    const char *format;    /* "csr", "csc" or "coo" */
    const char *structure; /* "symmetric_upper" and its like if one triangle is stored, or NULL */
    int64_t shape[2];
    int base;
} io_sparse_form;

/* ---- Reading --------------------------------------------------------------------------------- */

/* The indices start, start + step, ... of an axis. step may be negative. */
typedef struct io_range {
    int64_t start;
    int64_t step;
    int64_t count;
} io_range;

typedef struct io_input {
    const char *file;
    const char *dataset;
    io_order order; /* overrides the tag, unless unset */
    bool has_shape; /* the dataset is a flat buffer of this logical shape */
    int rank;
    int64_t shape[AXFOLD_MAX_RANK];
    bool raw; /* ignore declared fill values and scaling */
    /* file is a pattern. Its matches, each read with the options above, lie along a new first axis.
     * The order is the first one's. */
    bool glob;
} io_input;

/* Where the chunks fall along an axis of a slice: index i is in chunk (phase + i * step) / cell. */
typedef struct io_grid {
    int64_t cell; /* 0 if they start at the multiples of the grain */
    int64_t step; /* from 1 to cell - 1 */
    int64_t phase;
} io_grid;

enum { IO_NAME_SIZE = 257 /* holds any name of netCDF's */, IO_NOTE_SIZE = 160 };

typedef struct io_info {
    io_array array; /* of the values: unpacked, and with one fill value for all that is missing */
    const char *dims[AXFOLD_MAX_RANK]; /* the dataset's own, or NULL for an axis without a name */
    char missing[IO_NOTE_SIZE];        /* these two for people; empty if nothing is declared */
    char packing[IO_NOTE_SIZE];
    char order_rule[256]; /* what decided the order, for people */
    const char *layout;   /* "contiguous", "chunked", "compact", "virtual" or "external" */
    char filters[128];    /* "shuffle, deflate"; empty if there are none */
    char identity[160];   /* changes whenever the data may have changed */

    /* Boxes read fastest when they are made of whole grains: the chunk shape, or else all ones. */
    bool chunked;
    int64_t grain[AXFOLD_MAX_RANK];
    io_grid grid[AXFOLD_MAX_RANK];
    /* The chunks do not line up with the logical axes (a reshaped dataset), so boxes should be
     * unbroken runs of the storage order, read in turn. */
    bool sequential;
    /* What one io_read may allocate beside the caller's buffer. */
    size_t read_overhead;

    int64_t files; /* that the pattern of a stack matches; otherwise 0 */
    bool stacked;  /* axis 0 goes from file to file, so it is the slowest in either order */
    bool mixed;    /* some of those files are stored in the other order */
    /* The bytes of one file that repay opening it again, or 0 if that costs next to nothing. */
    int64_t least_run;
} io_info;

typedef struct io_dataset io_dataset;

/* Reads no array. Refuses whatever would later read as wrong numbers. */
axfold_status io_open(const io_input *input, io_dataset **dataset, axfold_error *error);
const io_info *io_describe(const io_dataset *dataset);
/* Fills the buffer with a box of native elements. Many threads may read one dataset at once. */
axfold_status io_read(io_dataset *dataset, const io_box *box, void *buffer, axfold_error *error);
/* The same for a buffer with these strides, which count elements. */
axfold_status io_read_strided(io_dataset *dataset, const io_box *box, void *buffer,
                              const int64_t *strides, axfold_error *error);
/* Before any read: lets it keep that many more bytes of decoded chunks, for boxes that cut them or,
 * with `again`, come back to them. */
void io_keep(io_dataset *dataset, int64_t bytes, bool again);
/* Fails if the file has changed since io_open. Call it after the last read. */
axfold_status io_verify(io_dataset *dataset, axfold_error *error);
void io_close(io_dataset *dataset);

/* Puts in a dataset's place one that has only a range of each axis, and lacks the dropped axes,
 * whose ranges have one index. It reads only the chunks that those touch. On failure the dataset
 * stays as it was. */
axfold_status io_slice(io_dataset **dataset, const io_range *ranges, const bool *dropped,
                       axfold_error *error);

typedef struct io_matches {
    int64_t count; /* at least 1 */
    const char *const *files;
    void *owner;
} io_matches;

/* The files that a shell pattern matches, in natural order: run2 before run10. None is an error. */
axfold_status io_match(const char *pattern, io_matches *matches, axfold_error *error);
void io_free_matches(io_matches *matches);

typedef struct io_sparse {
    io_sparse_form form;
    const char *producer; /* NULL if none has left its mark */
    char identity[160];   /* changes whenever any member may have changed */
    /* Vectors, which the caller closes. Neither their contents nor the shape, nor how their lengths
     * fit it, have been checked. */
    io_dataset *members[IO_MEMBERS];
    char paths[IO_MEMBERS][4096];
} io_sparse;

/* Whether a path names a group that is meant as a sparse matrix. False if it cannot be opened. */
bool io_names_sparse(const char *file, const char *path);
/* Of the options only raw applies. Reads no array, but for the last pointer of MATLAB and Octave.
 */
axfold_status io_open_sparse(const io_input *input, io_sparse *sparse, axfold_error *error);

enum { IO_FACT_SIZE = 3072 };

/* An attribute of a group that stands for a record. */
typedef struct io_fact {
    const char *name;
    uint32_t kind; /* AXFOLD_INTEGER or AXFOLD_TEXT; after a read, AXFOLD_NONE if it is neither */
    int64_t integer;
    char text[IO_FACT_SIZE];
} io_fact;

/* Reads the named attributes of a group; a dataset has none. *place tells the groups of a file
 * apart. */
axfold_status io_read_facts(const char *file, const char *path, io_fact *facts, int count,
                            uint64_t *place, axfold_error *error);

/* FNV-1a, carried on from an earlier hash or from IO_HASH_START. */
#define IO_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t io_hash(uint64_t hash, const char *text);

/* Gets info, or the reason why the dataset cannot be read, or neither for a sparse matrix. A status
 * but AXFOLD_OK stops. */
typedef axfold_status (*io_visitor)(void *user, const char *path, const io_info *info,
                                    const char *problem);
/* Visits every dataset and sparse matrix at or below path, in order of name. */
axfold_status io_list(const char *file, const char *path, io_visitor visit, void *user,
                      axfold_error *error);

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct io_output {
    const char *file;
    const char *dataset;
    const char *compression; /* NULL: none */
    int chunk_rank;          /* 0: no chunk shape was asked for */
    int64_t chunks[AXFOLD_MAX_RANK];
} io_output;

/* Provenance. A NULL field is not stored. All but the backend decide what is up to date, and a
 * result without a step never is. */
typedef struct io_recipe {
    const char *step;
    const char *inputs;
    const char *workflow;
    const char *version;
    const char *backend;
} io_recipe;

typedef axfold_status (*io_task)(void *user, int worker, int64_t task, axfold_error *error);

/* The caller's threads. run returns when the tasks are done, by workers numbered from 0. */
typedef struct io_crew {
    int threads;
    axfold_status (*run)(void *user, int workers, int64_t tasks, io_task task, void *job,
                         axfold_error *error); /* NULL if there are none */
    void *user;
} io_crew;

/* An array to write. The writer pulls it box by box, on the calling thread. */
typedef struct io_result {
    io_array array;
    const char *const *dims; /* a name for each axis, or NULL */
    bool has_skipped;
    int64_t skipped;
    size_t buffer_bytes; /* the writer's budget */
    axfold_status (*read)(void *user, const io_box *box, void *buffer, axfold_error *error);
    void *user;
    io_crew crew; /* to compress it */
} io_result;

/* The lengths of its members fit each other and the shape. */
typedef struct io_sparse_result {
    io_sparse_form form;
    io_result members[IO_MEMBERS];
} io_sparse_result;

/* Outputs staged in temporary files until commit. One thread at a time. */
typedef struct io_outputs io_outputs;

axfold_status io_begin(uint64_t flags, io_outputs **outputs, axfold_error *error);
/* Declares a dataset or sparse matrix that the run reads: no output may replace it or a member of
 * it, by whatever name or link. */
axfold_status io_protect(io_outputs *outputs, const char *file, const char *dataset,
                         axfold_error *error);
/* Checks without touching the disk that the output may be written beside the earlier claims.
 * array may be NULL, for a group. */
axfold_status io_claim(io_outputs *outputs, const io_output *output, const io_array *array,
                       const io_recipe *recipe, bool *up_to_date, axfold_error *error);
/* Stages a dataset, claimed or not. */
axfold_status io_write(io_outputs *outputs, const io_output *output, const io_result *result,
                       const io_recipe *recipe, axfold_error *error);
/* Stages an empty group for a result with several members, which io_write then puts below it. */
axfold_status io_write_group(io_outputs *outputs, const io_output *output, const io_fact *facts,
                             int count, const io_recipe *recipe, axfold_error *error);
/* Stages a line of text below such a group: as a scalar string, or for MATLAB as a row of char,
 * which must be ASCII. Compression and chunks do not apply. */
axfold_status io_write_text_member(io_outputs *outputs, const io_output *output, const char *text,
                                   const io_recipe *recipe, axfold_error *error);
/* Stages a sparse matrix, claimed or not. */
axfold_status io_write_sparse(io_outputs *outputs, const io_output *output,
                              const io_sparse_result *sparse, const io_recipe *recipe,
                              axfold_error *error);
/* Both free the set, whatever the outcome. */
axfold_status io_commit(io_outputs *outputs, axfold_error *error);
void io_discard(io_outputs *outputs);

/* Asked now and then during a long wait, without the lock. A status but AXFOLD_OK ends it. */
typedef struct io_poll {
    axfold_status (*ask)(void *user, axfold_error *error); /* may be NULL */
    void *user;
} io_poll;

/* For the commit: while it waits for another run, copies a file, or waits for the disk. */
void io_set_poll(io_outputs *outputs, io_poll poll);

/* Whether this workflow and version wrote the file, and neither it nor any file that the run had
 * protected has changed since. It opens none of them, and false means only that it cannot tell. */
bool io_is_sealed(const char *file, const io_recipe *recipe);

#endif
