/* What the parts of io_store share. */
#ifndef AXFOLD_IO_STORE_H
#define AXFOLD_IO_STORE_H

#include "io/outputs.h"

enum { IO_NO_COMPRESSION = -1 };

/* A result as it will be stored. */
typedef struct io_plan {
    const io_result *result;
    bool matlab;
    bool transposed; /* the source has the other order */
    io_role role;
    io_array array; /* MATLAB's is column-major, of rank 2 or more, and never float16 */
    int64_t count;
    int64_t dims[AXFOLD_MAX_RANK];
    int level;
    bool chunked;
    int64_t chunk[AXFOLD_MAX_RANK]; /* on the dataspace's axes; all ones unless chunked */
} io_plan;

/* ---- store_plan.c ---- */

/* The options have been checked. */
void io_make_plan(const io_output *output, const io_item *item, bool matlab, io_plan *p);
int64_t io_planned_chunk_bytes(const io_plan *p);
/* The most that the data, its index and its labels can take. */
int64_t io_planned_bytes(const io_plan *p);
/* A cell of at most `limit` grains. If it is transposed, its runs are as long in the source, which
 * may be a file too, as in the dataspace. */
void io_plan_cell(const io_plan *p, const int64_t *grain, int64_t limit, int64_t *cell);

/* ---- store_data.c ---- */

/* Runs without the lock, which the source may need. */
axfold_status io_write_data(hid_t dataset, const io_plan *p, bool *from_source,
                            axfold_error *error);

#endif
