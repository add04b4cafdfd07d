/* Putting dense operands and results wherever they may live, and comparing results bit for bit. */
#ifndef TESTS_CONFORMANCE_RIG_H
#define TESTS_CONFORMANCE_RIG_H

#include "conformance/oracle.h"
#include "conformance/target.h"
#include "conformance/values.h"

#include <hdf5.h>

typedef enum source { IN_HOST_MEMORY, IN_BACKEND_MEMORY, IN_FILE, IN_CHUNKS, IN_FLAT_FILE } source;
typedef enum sink { TO_HANDLE, TO_HOST_BUFFER, TO_BACKEND_BUFFER } sink;

/* A strided view of a buffer. Offsets count real numbers, strides whole elements. */
typedef struct view {
    axfold_dtype dtype;
    int rank;
    int64_t shape[AXFOLD_MAX_RANK];
    int64_t strides[AXFOLD_MAX_RANK];
    int64_t start;
    int64_t length; /* of the buffer */
} view;

/* Lays a shape out densely, or with its axes permuted, reversed and spaced at random. */
void lay_out_densely(view *v, bool column_major, int64_t start);
void lay_out_at_random(view *v, random_state *random, bool broadcast);

/* The caller closes it. */
hid_t hdf5_type(axfold_dtype dtype);

int64_t parts_of(axfold_dtype dtype);
size_t buffer_bytes(const view *v);
/* A buffer for the view, filled with a byte that shows where nothing was written. */
char *poisoned_buffer(const view *v);

/* The offsets of all the elements along some axes, a bit for each, in row-major order. */
typedef struct offsets {
    int64_t count;
    int64_t *at; /* the caller frees it */
} offsets;

offsets offsets_along(const view *v, uint64_t axes);

/* A view of a buffer as an operand. value points into the struct, which so must stay in place. */
typedef struct placed {
    view v;
    char *buffer;
    axfold_value value;
    axfold_value *held; /* the buffer's copy on the backend, which the caller releases; or NULL */
} placed;

/* v and buffer are set. For a file, the view must be dense in that order, and it goes to file:/x.
 */
void place_operand(placed *p, axfold_context *context, random_state *random, source from,
                   bool column_major, const char *file);
/* v has the result's type and shape. Returns the call's destination, which may be NULL. */
const axfold_value *place_result(placed *p, axfold_context *context, random_state *random, sink to);
/* What is wrong with it, or NULL. expected has the bits of its real numbers in row-major order. */
const char *fault_of_result(placed *p, axfold_context *context, const axfold_value *result,
                            const uint64_t *expected);
void free_placed(placed *p);

#endif
