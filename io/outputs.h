/* The writer.
 *
 * New results are staged in a temporary file that holds nothing else. Only at commit, under the
 * destination's lock, are they joined with what it holds by then; the outcome is renamed over it.
 * HDF5 never opens a destination for writing, and never writes where space is not reserved, because
 * it does not survive a failed write. */
#ifndef AXFOLD_IO_OUTPUTS_H
#define AXFOLD_IO_OUTPUTS_H

#include "io/seal.h"
#include "io/sources.h"
#include "io/temporary.h"

/* The mark of a result, and the version of the stored format. */
#define IO_FORMAT_TAG "axfold_format"
#define IO_PATH_TAG "axfold_path"
enum { IO_FORMAT_VERSION = 1 };

/* What a destination holds. */
typedef struct io_survey {
    bool done;
    struct stat stamp; /* of the file that was surveyed */
    bool foreign;      /* something in it is not Axfold's */
    bool referenced;   /* its results have been given references, which a rebuild would break */
    io_names results;  /* complete unless it is foreign */
} io_survey;

typedef struct io_destination {
    char *name; /* as the user gave it */
    char *path; /* absolute, with symbolic links resolved */
    bool matlab;
    io_survey survey;

    io_names claimed;
    io_names written; /* results, without the members of groups */
    io_names groups;  /* those of them that are groups */
    io_names members;
    io_temporary staged;

    /* During commit. */
    io_temporary lock;
    bool replaced;
    hid_t old; /* held open, which keeps other programs from writing it; negative if it is new */
} io_destination;

struct io_outputs {
    bool force;
    bool broken; /* a write failed halfway */
    io_poll poll;
    io_seal seal;
    int64_t inputs_settle; /* see io_stamp_settles */
    io_object_id *inputs;
    size_t input_count;
    io_destination *destinations;
    size_t destination_count;
};

typedef enum io_role {
    IO_AS_ITSELF,
    IO_AS_MATLAB_TEXT,
    IO_IN_MATLAB_SPARSE /* the group of such a variable, or one of its bare vectors */
} io_role;

/* One object to write. */
typedef struct io_item {
    const io_result *result;        /* NULL for a group */
    const io_sparse_result *sparse; /* for the group of a sparse matrix */
    const io_fact *facts;           /* for the group of a record */
    int fact_count;
    io_role role;
    axfold_dtype stored; /* what the result is converted to, unless it has 0 bits */
} io_item;

/* ---- outputs.c ---- */

/* Both take the lock themselves, and put the location in their messages. */
axfold_status io_locate_output(io_outputs *outputs, const io_output *output, const io_array *array,
                               bool *matlab, axfold_error *error);
axfold_status io_stage(io_outputs *outputs, const io_output *output, const io_item *item,
                       const io_recipe *recipe, axfold_error *error);

/* ---- sparse_store.c ---- */

/* Writes the attributes of a sparse matrix on its group. False on failure. */
bool io_mark_sparse(hid_t group, const io_item *item, bool matlab);

/* ---- record.c ---- */

/* The same for the facts of a record. */
bool io_mark_record(hid_t group, const io_item *item);

/* ---- destination.c ---- */

/* Follows symbolic links to where the file is or would be. */
axfold_status io_resolve_destination(const char *name, char path[IO_PATH_SIZE],
                                     axfold_error *error);
/* *file is negative if there is none yet. */
axfold_status io_open_destination(const io_destination *destination, hid_t *file,
                                  axfold_error *error);
axfold_status io_check_writable(const io_destination *destination, axfold_error *error);
/* Makes destination->staged an HDF5 file with nothing in it. */
axfold_status io_start_staging(io_destination *destination, axfold_error *error);
/* A new access list for a temporary. */
hid_t io_editing_access(void);
axfold_status io_open_temporary(const io_temporary *temporary, hid_t *file, axfold_error *error);
/* Opens a temporary for writing, with room for that many more bytes and for HDF5's own needs. */
axfold_status io_edit(const io_temporary *temporary, int64_t bytes, hid_t *file,
                      axfold_error *error);
/* Closes it, and returns the status of the edit unless that was good and the close is not. */
axfold_status io_finish_edit(hid_t file, axfold_status status, axfold_error *error);
/* AXFOLD_NO_OUTPUT, with HDF5's reason. */
axfold_status io_write_failure(axfold_error *error);

/* ---- draft.c ---- */

/* Like io_edit of the staged file, but on a copy in memory, which has no descriptor. Negative if
 * the file or that many more bytes are too large for it, or on any failure. */
hid_t io_open_draft(const io_destination *destination, int64_t bytes);
/* Like io_finish_edit. If the status is good, it writes the copy back first. */
axfold_status io_finish_draft(hid_t file, const io_temporary *staged, axfold_status status,
                              axfold_error *error);

/* ---- rules.c ---- */

/* Checks that a result may be put at that path of the existing file. With up_to_date, one that is
 * there already with this recipe passes, whatever else the file holds. */
axfold_status io_check_rules(const io_outputs *outputs, io_destination *destination, hid_t file,
                             const char *path, const io_recipe *recipe, bool *up_to_date,
                             axfold_error *error);

/* ---- provenance.c ---- */

bool io_is_result(hid_t object);
/* Whether a result is where it was written. If not, it is a copy that someone meant to keep, or
 * their own data under the attributes of a result. */
bool io_is_in_place(hid_t object);
bool io_has_recipe(hid_t object, const io_recipe *recipe);
/* Marks an object as a result. recipe may be NULL. False on failure. */
bool io_write_provenance(hid_t object, const io_recipe *recipe);
int64_t io_provenance_bytes(const io_recipe *recipe);

/* ---- transfer.c ---- */

/* Copies results into a temporary, in place of any of the same name. */
axfold_status io_transfer(hid_t from, const io_names *paths, const io_temporary *to, bool matlab,
                          axfold_error *error);

/* ---- store_plan.c ---- */

/* Checks the options of an output. array may be NULL. Needs no lock. */
axfold_status io_check_options(const io_output *output, const io_array *array, axfold_error *error);

/* ---- store.c ---- */

/* Creates the groups above a path that are missing. False on failure. */
bool io_create_parents(hid_t file, const char *path, bool matlab);
/* What the groups and links of these paths may take. */
int64_t io_paths_bytes(const io_names *paths);
/* Adds to the staged file. Lets go of the lock while it pulls data. *from_source tells whether a
 * failure was that of the result's read. */
axfold_status io_store(const io_destination *destination, const char *path, const io_output *output,
                       const io_item *item, const io_recipe *recipe, bool *from_source,
                       axfold_error *error);

#endif
