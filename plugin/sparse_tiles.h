/* Taking a sparse matrix through the kernels in tiles that fit the budget, wherever it lives.
 *
 * Pointers come in runs of lines, and a run's entries in tiles of whole chunks. Each worker reads a
 * tile into its own buffers and runs a kernel on its own queue. */
#ifndef AXF_SPARSE_TILES_H
#define AXF_SPARSE_TILES_H

#include "backends/common/sparse_sum.h"
#include "plugin/primitives.h"

typedef struct axf_tile_reader axf_tile_reader;

typedef struct axf_sparse_tiles {
    axf_step *step;
    const axf_sparse *sparse;
    int64_t run_lines;
    int64_t tile_entries;
    int64_t phase; /* how far into a chunk the entries of a window start */
    int workers;   /* may be lowered before opening */
    int64_t worker_bytes;
    int64_t pointer_bytes;

    /* Once opened. */
    axf_tile_reader *readers;
    int64_t *pointers;
    void *stored_pointers;
} axf_sparse_tiles;

static inline int64_t axf_major_extent(const axf_sparse *sparse) {
    return sparse->shape[sparse->format == AXF_CSC];
}

/* Takes about half of the budget for tiles at most. */
void axf_plan_sparse_tiles(axf_step *step, const axf_sparse *sparse, axf_sparse_tiles *tiles);
/* Close them whether this succeeds or not. */
axfold_status axf_open_sparse_tiles(axf_sparse_tiles *tiles);
void axf_close_sparse_tiles(axf_sparse_tiles *tiles);

/* Runs a kernel that checks the tile's entries, and sets its fault if one is bad. */
typedef axfold_status (*axf_tile_visitor)(void *user, int worker, axf_queue *queue,
                                          const axf_entry_tile *tile, axfold_error *error);

/* These report what is bad, and count the entries as progress. */
axfold_status axf_visit_pointers(axf_sparse_tiles *tiles);
/* The entries of some lines, with their pointers. The lines before them have been visited. */
axfold_status axf_visit_lines(axf_sparse_tiles *tiles, int64_t first, int64_t count,
                              axf_tile_visitor visit, void *user);
/* All entries, without reading any pointers. */
axfold_status axf_visit_entries(axf_sparse_tiles *tiles, axf_tile_visitor visit, void *user);

#endif
