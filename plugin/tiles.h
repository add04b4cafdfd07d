/* Cutting an array into tiles that fit the budget.
 *
 * A panel is a block of outputs. Its terms come in steps, one tile each. */
#ifndef AXF_TILES_H
#define AXF_TILES_H

#include "plugin/array.h"

enum {
    /* A tile on the host should still be in its core's cache when the kernel reads it. One for a
     * device has a transfer and a launch to pay for. */
    AXF_HOST_TILE = 1 << 20,
    AXF_DEVICE_TILE = 8 << 20,
    /* More readers than this cannot feed a device faster, and pinning their buffers takes time. */
    AXF_DEVICE_WORKERS = 8
};

typedef struct axf_tile_request {
    const axf_array *array;
    const io_info *info;  /* in place of its dataset's, or NULL */
    const bool *reduced;  /* for each axis */
    bool crossed;         /* tiles also serve an array in the other order */
    bool staged;          /* tiles pass through a buffer; otherwise kernels read the array itself */
    int workers;          /* at most */
    int64_t output_bytes; /* of buffer for each output of a panel, if results pass through one */
    int64_t element_bytes; /* the same for each element of a tile */
    int64_t carry_bytes;   /* for each output of a panel with several steps, beside its enclosure */
    int64_t most_bytes;    /* of a worker, if not 0 and the budget would allow more */
} axf_tile_request;

typedef struct axf_tiles {
    io_array form;
    bool reduced[AXFOLD_MAX_RANK];
    /* Of a whole tile, and the shape's only if one tile spans the axis. Tiles of a slice end where
     * its chunks do, so any of them may be smaller. */
    int64_t extent[AXFOLD_MAX_RANK];
    io_grid grid[AXFOLD_MAX_RANK]; /* with a tile for a cell */
    bool stacked;                  /* axis 0 is the slowest in either order */
    int64_t panels;
    int64_t steps; /* in each panel; 0 if the outputs have no terms */
    int64_t tile_bytes;
    int64_t panel_outputs; /* in a whole panel; a complex one counts twice */
    int workers;
    int64_t worker_bytes; /* all the memory of one worker; above the budget if a chunk is */
} axf_tiles;

/* Where the chunks fall along an axis; info may be NULL. With the cell multiplied by n, these are
 * tiles of at most n grains that cut no chunk. */
io_grid axf_grains_of(const io_info *info, int axis);
int64_t axf_cells_in(io_grid grid, int64_t extent);
/* The extent, for a number beyond the last. */
int64_t axf_cell_start(io_grid grid, int64_t number, int64_t extent);

/* Adds what suits a dataset's reads to a request's info, which starts as zeros. The dataset's axis
 * 0 is first_axis there. */
void axf_join_reads(io_info *joined, const io_info *info, int first_axis);
void axf_plan_tiles(const axfold_context *context, const axf_engine *engine,
                    const axf_tile_request *request, axf_tiles *tiles);
/* Tells the host if a dataset's chunks make the tiles larger than the budget. */
void axf_warn_of_large_tiles(axfold_context *context, const axf_engine *engine,
                             const axf_array *array, int64_t worker_bytes);
/* Tiles are numbered in storage order. Where there are no steps, this gives one element's box
 * along the reduced axes. */
void axf_tile_box(const axf_tiles *tiles, int64_t panel, int64_t step, io_box *box);

/* A tile in a buffer for kernels that take any strides. It is dense in the array's order, except
 * that the files of a stack lie end to end, which spares column-major ones a transposition. */
void axf_tile_strides(const axf_array *array, const int64_t *extents, int64_t *strides);
axfold_status axf_read_tile(axfold_context *context, const axf_array *array, const io_box *box,
                            void *buffer, axfold_error *error);

#endif
