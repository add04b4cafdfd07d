/* Axfold's contract with hosts. docs/plugin.md walks through it.
 *
 * A host opens a plugin with dlopen(path, RTLD_NOW | RTLD_LOCAL), looks up AXFOLD_ENTRY_SYMBOL and
 * calls it. The plugin registers its operations in the host's table and returns its own.
 *
 * Rules for everything below:
 *  - A struct that begins with struct_size only ever grows at its end. Whoever fills it in sets
 *    struct_size to its own sizeof, the reader touches only the fields that both sides know, and
 *    zero always means the default. So copy another's struct by its struct_size, not by assignment.
 *  - Later versions add constants, operations, optional ports, choices, members of results and
 *    backends, so find each by name. An unknown status is a failure, and an unknown grade is NONE.
 *    Log levels rise with their weight. An unknown port flag is ignored, and an unknown port type
 *    makes only that port unusable. An unknown kind, dtype or device is refused, except in meta.
 *  - Arguments are borrowed for the call. Tables and descriptions of operations are static. A value
 *    that a call returns belongs to the caller until it calls that value's release.
 *  - A context serves one thread at a time; contexts are independent of each other. Callbacks run
 *    on the thread that made the call. A call's work is finished when it returns.
 *  - A CUDA array must be ready on the call's stream; where a slot takes none, on the default one.
 *  - Text is UTF-8 and ends in a NUL. File names are the system's bytes.
 *  - A plugin never prints, exits, aborts, or installs a signal handler.
 */
#ifndef AXFOLD_AXFOLD_H
#define AXFOLD_AXFOLD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A new major version breaks hosts; a new minor version only appends. */
#define AXFOLD_ABI_MAJOR 1
#define AXFOLD_ABI_MINOR 0
#define AXFOLD_ABI_VERSION (((uint32_t)AXFOLD_ABI_MAJOR << 16) | (uint32_t)AXFOLD_ABI_MINOR)

#define AXFOLD_ENTRY_SYMBOL "axfold_entry"
#define AXFOLD_MAX_RANK 32

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef int32_t axfold_status;
enum {
    AXFOLD_OK = 0,
    AXFOLD_INTERNAL = 1,    /* a fault of the plugin or of a device */
    AXFOLD_INVALID = 2,     /* the call is wrong: a name, a type, an axis */
    AXFOLD_BAD_INPUT = 3,   /* the data is missing or damaged, or has no answer */
    AXFOLD_UNAVAILABLE = 4, /* the named backend or version is not there */
    AXFOLD_NO_OUTPUT = 5,   /* the output could not, or may not, be written */
    AXFOLD_UNSUPPORTED = 6, /* sound data of a kind that this version does not handle */
    AXFOLD_NO_MEMORY = 7,   /* an allocation failed; worth retrying */
    AXFOLD_BUSY = 8,        /* another process holds a file; worth retrying */
    AXFOLD_CANCELLED = 9
};

/* Owned by the caller and filled in when a call fails. Every call accepts NULL in its place. */
typedef struct axfold_error {
    uint32_t struct_size;
    axfold_status status;
    char argument[64];  /* the argument at fault ("axes", "x.order"), or empty */
    char message[2048]; /* one line that names the cause */
} axfold_error;

/* ---- Arrays: field for field DLPack's DLDevice, DLDataType and DLTensor ---------------------- */

enum {
    AXFOLD_DEVICE_CPU = 1,
    AXFOLD_DEVICE_CUDA = 2,
    AXFOLD_DEVICE_CUDA_HOST = 3, /* pinned host memory */
    AXFOLD_DEVICE_OPENMP = 12,   /* from omp_target_alloc; DLPack's kDLExtDev */
    AXFOLD_DEVICE_CUDA_MANAGED = 13
};

typedef struct axfold_device {
    int32_t device_type;
    int32_t device_id;
} axfold_device;

enum {
    AXFOLD_TYPE_INT = 0,
    AXFOLD_TYPE_UINT = 1,
    AXFOLD_TYPE_FLOAT = 2,
    AXFOLD_TYPE_COMPLEX = 5, /* bits counts both parts */
    AXFOLD_TYPE_BOOL = 6     /* one byte; anything but 0 is true */
};

typedef struct axfold_dtype {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes; /* always 1 */
} axfold_dtype;

/* Axes are logical: storage order is nothing but the strides. They count elements and may be
 * negative or zero; NULL means row-major. data + byte_offset is aligned to one real number. */
typedef struct axfold_tensor {
    void *data;
    axfold_device device;
    int32_t ndim;
    axfold_dtype dtype;
    int64_t *shape;
    int64_t *strides;
    uint64_t byte_offset;
} axfold_tensor;

/* ---- Values: every operand, parameter and result --------------------------------------------- */

enum {
    AXFOLD_NONE = 0,    /* as if the argument had not been given */
    AXFOLD_BOOL = 1,    /* integer, 0 or 1 */
    AXFOLD_INTEGER = 2, /* integer */
    AXFOLD_REAL = 3,    /* real */
    AXFOLD_TEXT = 4,    /* text */
    AXFOLD_ARRAY = 5,   /* array; in a description its data is NULL */
    AXFOLD_FILE = 6,    /* an HDF5 location: text is the file, dataset the path inside it */
    AXFOLD_LIST = 7,    /* count items */
    AXFOLD_RECORD = 8   /* count items, and as many names */
};

/* A sparse matrix is a FILE that names a sparse group, or a RECORD of just these members:
 *   data, indices,  ARRAY    vectors, as which Nx1 and 1xN serve too; COO has data, row and col.
 *   indptr          or FILE  Indices and pointers have any real type but bool
 *   shape           LIST     two INTEGER extents, each below 2^53
 *   format          TEXT     "csr", "csc" or "coo"; the last may be left out
 *   base            INTEGER  what indices and pointers count from: 0, the default, or 1
 *   structure       TEXT     only if one triangle stands for both: "symmetric_upper",
 *                            "symmetric_lower", "hermitian_upper" or "hermitian_lower" */

/* A partial state is a FILE that names its group, or a RECORD as docs/partial.md defines it. */

typedef struct axfold_value axfold_value;
struct axfold_value {
    uint32_t struct_size;
    uint32_t kind;
    int64_t integer;
    double real;
    const char *text;
    const char *dataset;
    axfold_tensor array;
    uint64_t count;
    const axfold_value *const *items;
    const char *const *names;

    /* A record of what the user asks of this operand or output, or NULL. An unknown name is an
     * error. axfold_files lists the known ones. */
    const axfold_value *options;

    /* A record of facts about the value, or NULL. Readers pass over names that they do not know,
     * so a new fact that changes what the elements mean goes only to a host that asks for it.
     *   order           TEXT     "row_major" or "column_major"
     *   order_rule      TEXT     what decided the order of a dataset
     *   dims            LIST     a TEXT name for each axis, empty where it has none
     *   fill_value      ARRAY    of rank 0 and the array's type, in host memory: elements with this
     *                            value are missing. A host hands it on with the array, as it does
     *                            order and dims. docs/missing.md has the rules, those for NaN too
     *   missing,        TEXT     for people: which stored numbers a dataset declares missing, and
     *   packing                  how the others become its values
     *   bounded_axes    LIST     in a description, the axes whose extent depends on the data; the
     *                            shape holds an upper bound for them
     *   layout, filters TEXT     how a dataset is stored
     *   chunks          LIST     a dataset's chunk shape, in logical axes
     *   files           INTEGER  how many a pattern matches
     *   identity        TEXT     changes whenever a dataset or a sparse group may have changed
     *   producer        TEXT     the program whose layout a sparse group has
     *   backend         TEXT     on a result: the backend that ran, or in a plan will run
     *   backend_reason  TEXT     why that one
     *   host_bytes,     INTEGER  in a plan: the memory for the step's tiles and result; the exact
     *   device_bytes             fallback may take more, within the budget
     *   skipped         INTEGER  on a result: the number of elements that were left out
     *   recomputed      INTEGER  on a result: the number of outputs that took the exact fallback
     *   spilled         BOOL     the array exceeds the budget and maps a scratch file */
    const axfold_value *meta;

    /* Set on a value that a call returned, and on none of its members. Frees it and all that it
     * points to. Call it once, from any thread, before or after the context is destroyed. */
    void (*release)(axfold_value *self);
    void *owner; /* the producer's own */
};

/* ---- Contexts -------------------------------------------------------------------------------- */

enum { AXFOLD_LOG_DEBUG = 0, AXFOLD_LOG_INFO = 1, AXFOLD_LOG_WARNING = 2 };

typedef struct axfold_context axfold_context;

typedef struct axfold_options {
    uint32_t struct_size;
    uint32_t threads;             /* 0: as many as the process may use */
    const char *backend;          /* "auto" (or NULL), "cpu", "cuda" or "openmp" */
    uint64_t memory;              /* bytes of host buffers; 0: the plugin chooses */
    uint64_t device_memory;       /* bytes of device buffers; 0: what is free */
    const char *scratch_folder;   /* for results beyond the budget; NULL: $TMPDIR or /var/tmp */
    const axfold_value *settings; /* a record for tests and tuning (docs/plugin.md), or NULL */

    void *user; /* handed to the callbacks, each of which may be NULL */
    void (*log)(void *user, int32_t level, const char *message);
    void (*progress)(void *user, uint64_t done, uint64_t total);
    /* Polled between tiles. Anything but 0 ends the call with AXFOLD_CANCELLED. */
    int32_t (*cancelled)(void *user);
} axfold_options;

/* ---- Operations ------------------------------------------------------------------------------ */

/* What a port takes. A host that holds text converts it to the value named here. */
enum {
    AXFOLD_PORT_OPERAND = 0,  /* ARRAY, FILE or RECORD */
    AXFOLD_PORT_OPERANDS = 1, /* a LIST of operands, or one alone */
    AXFOLD_PORT_BOOL = 2,
    AXFOLD_PORT_INTEGER = 3,
    AXFOLD_PORT_REAL = 4, /* an INTEGER serves too */
    AXFOLD_PORT_TEXT = 5,
    AXFOLD_PORT_CHOICE = 6,   /* TEXT: one of choices, in any letter case */
    AXFOLD_PORT_INTEGERS = 7, /* a LIST of INTEGER, or one alone */
    AXFOLD_PORT_AXES = 8      /* a LIST of INTEGER axes or TEXT dimension names, or one alone */
};

enum {
    AXFOLD_REQUIRED = 1,
    AXFOLD_TAKES_FILES = 2, /* without it, the host reads a FILE into memory first */
    AXFOLD_TAKES_DEVICE = 4 /* without it, the host moves a device array to host memory first */
};

/* An input, a parameter or a result of an operation. */
typedef struct axfold_port {
    uint32_t struct_size;
    uint32_t type;
    uint64_t flags;
    const char *name;
    const char *help;
    const char *default_text;   /* as a user would type it; NULL: none, or help describes it */
    const char *const *choices; /* ends in NULL */
} axfold_port;

typedef struct axfold_call {
    uint32_t struct_size;
    uint32_t flags;                /* none is defined; any but 0 is refused */
    const axfold_value *arguments; /* a record of inputs and parameters */
    const char *backend;           /* overrides the context's, unless NULL */
    /* The host's own buffer for the result, or NULL: an ARRAY with the planned type and shape and
     * any strides, which overlaps neither itself nor an input. A failed run leaves it undefined. */
    const axfold_value *destination;
    void *stream; /* the CUDA stream on which device operands are ready; NULL: the default one */
} axfold_call;

enum {
    AXFOLD_GRADE_NONE = 0,
    AXFOLD_GRADE_REPRODUCIBLE = 1, /* the same bits on every backend, thread count and budget */
    AXFOLD_GRADE_EXACT = 2         /* the correctly rounded result of the inputs */
};

typedef struct axfold_operation axfold_operation;

/* Sets *result to a new value on success and to NULL on failure. An operation with one result
 * returns it as it is; one with several returns a record of them. */
typedef axfold_status (*axfold_step)(const axfold_operation *operation, axfold_context *context,
                                     const axfold_call *call, axfold_value **result,
                                     axfold_error *error);

struct axfold_operation {
    uint32_t struct_size;
    uint32_t grade;
    const char *name;
    const char *summary; /* one line */
    const char *help;
    const axfold_port *const *inputs; /* each of the three lists ends in NULL */
    const axfold_port *const *parameters;
    const axfold_port *const *results;

    /* Checks the call and describes its result without reading any array. Inputs may themselves
     * be descriptions, so that a whole workflow can be checked before it runs. */
    axfold_step plan;
    /* The result stays where it was computed, which may be a device. */
    axfold_step run;
    const void *owner; /* the plugin's own */
};

/* ---- The two tables -------------------------------------------------------------------------- */

typedef struct axfold_host {
    uint32_t struct_size;
    /* The oldest version with all that the host needs; AXFOLD_ABI_VERSION is always enough. The
     * plugin's table tells how much more it has. */
    uint32_t abi_version;
    void *user;
    /* Called once for each operation, during the entry call only. A status other than AXFOLD_OK
     * ends that call with the same status. */
    axfold_status (*register_operation)(void *user, const axfold_operation *operation);
} axfold_host;

/* Any slot after version may be NULL in a plugin that has no use for it. Without create_context,
 * the plugin's operations get a NULL context. */
typedef struct axfold_plugin {
    uint32_t struct_size;
    uint32_t abi_version; /* the newest that the plugin serves */
    const char *name;
    const char *version;

    /* Cheap: threads and devices start on first use. options may be NULL. Any thread. */
    axfold_status (*create_context)(const axfold_options *options, axfold_context **context,
                                    axfold_error *error);
    void (*destroy_context)(axfold_context *context);

    /* Copies an operand into the memory of a backend; NULL or "cpu" is host memory. The copy is
     * dense and keeps the operand's storage order. A record is copied with all its members. An
     * array keeps its fill_value; a dataset with missing elements is refused. */
    axfold_status (*copy)(axfold_context *context, const axfold_value *operand, const char *backend,
                          axfold_value **result, axfold_error *error);

    /* A LIST with a record for each backend: name (TEXT), available (BOOL), on_device (BOOL) and
     * detail (TEXT: the hardware, or what is missing and why). Starts every backend. */
    axfold_status (*backends)(axfold_context *context, axfold_value **result, axfold_error *error);

    /* An optional table by name and revision, or NULL. Any thread. */
    const void *(*extension)(const char *name);

    /* The context's threads and bytes of host buffers, with the defaults filled in, for a host that
     * divides them among workers. Starts no thread and no device. */
    axfold_status (*limits)(axfold_context *context, uint32_t *threads, uint64_t *memory,
                            axfold_error *error);
} axfold_plugin;

/* The one exported symbol. It may be called any number of times, from any thread. A plugin that
 * cannot serve host->abi_version returns AXFOLD_UNAVAILABLE and names the versions that it can. */
typedef axfold_status (*axfold_entry_function)(const axfold_host *host,
                                               const axfold_plugin **plugin, axfold_error *error);

/* ---- Extension: file services, so that a host needs no HDF5 of its own ----------------------- */

#define AXFOLD_FILES_EXTENSION "axfold.files/1"

/* A set of outputs that appear together at commit, each file whole or not at all. */
typedef struct axfold_outputs axfold_outputs;

enum {
    AXFOLD_FORCE = 1, /* allow adding to an HDF5 file that holds more than Axfold's results */
    /* The workflow's text does not decide the results, as when another plugin takes part, so
     * `unchanged` must never vouch for them. */
    AXFOLD_NO_SEAL = 2
};

/* A location is a FILE value.
 * Options of an input:   order (TEXT), shape (LIST of INTEGER), slice (TEXT), glob (BOOL), raw
 * (BOOL); for an input of indices also base (INTEGER). A sparse matrix takes only base, slice and
 * raw, and a partial state only glob. Options of an output:  compression (TEXT), chunks (LIST of
 * INTEGER). A recipe is a record of the TEXT fields step, inputs and workflow. It is stored with
 * the result, as are the plugin's version and the backend in the result's meta. */
typedef struct axfold_files {
    uint32_t struct_size;
    uint32_t reserved;

    /* The description of a dataset, or of an array with its options applied. That of a sparse
     * matrix or a partial state is its record, with descriptions for arrays, and that of a pattern
     * of states a list of them. Reads no array. */
    axfold_status (*describe)(axfold_context *context, const axfold_value *location,
                              axfold_value **result, axfold_error *error);
    /* A record of every dataset and sparse group at or below the location, named by its path: a
     * description, or a TEXT that says why it cannot be read. Takes no options. */
    axfold_status (*list)(axfold_context *context, const axfold_value *location,
                          axfold_value **result, axfold_error *error);
    /* A whole dataset, or the record of a sparse group, in host memory. Packed values are unpacked,
     * and missing elements are refused. */
    axfold_status (*read)(axfold_context *context, const axfold_value *location,
                          axfold_value **result, axfold_error *error);

    /* The set must end, by commit or by discard, before its context does. */
    axfold_status (*begin)(axfold_context *context, uint64_t flags, axfold_outputs **outputs,
                           axfold_error *error);
    /* Declares a dataset or a sparse group that the run reads, which no output may then replace.
     * Its file may stay open for reading, and so closed to writers, until the set ends. */
    axfold_status (*protect)(axfold_outputs *outputs, const axfold_value *location,
                             axfold_error *error);
    /* Checks, changing nothing on disk, that a result of this description may be written there
     * beside the set's earlier claims. *up_to_date tells whether the location already holds a
     * result with this recipe and version. */
    axfold_status (*claim)(axfold_outputs *outputs, const axfold_value *location,
                           const axfold_value *description, const axfold_value *recipe,
                           int32_t *up_to_date, axfold_error *error);
    /* Stages an operand, claimed or not, from wherever it lives. recipe may be NULL. */
    axfold_status (*write)(axfold_outputs *outputs, const axfold_value *location,
                           const axfold_value *value, const axfold_value *recipe,
                           axfold_error *error);
    /* Both free the set, whatever the outcome. */
    axfold_status (*commit)(axfold_outputs *outputs, axfold_error *error);
    void (*discard)(axfold_outputs *outputs);

    /* A shortcut to claim that opens no file. *unchanged is 1 if the file was committed under this
     * name by this version, in a set that wrote all it had claimed there and whose recipes all had
     * this workflow, and neither it nor a file that the set protected has changed since. 0 means
     * only that claim must decide. It knows nothing of files that a pattern has come to match. */
    axfold_status (*unchanged)(axfold_context *context, const char *file, const char *workflow,
                               int32_t *unchanged, axfold_error *error);
} axfold_files;

#ifdef __cplusplus
}
#endif

#endif
