/* Joining the entries that were sifted from the tiles of a matrix. An item is an entry of a piece.
 *
 * A strand is a line of the result or, where tiles cut a line into parts that interleave, one of
 * `fold` equal parts of it. Each strand gets its entries from one tile after another. */
#ifndef AXF_COMMON_PIECES_H
#define AXF_COMMON_PIECES_H

#include "backends/common/sift.h"

typedef struct axf_piece_job {
    axf_found piece; /* with the tile's own strands as its majors, from 0 */
    int64_t entries;
    axf_cell cell;
    axf_dims strand_dims; /* from those to the matrix's */
    int64_t first_strand;
    int64_t first_minor;
    int64_t fold;
    int64_t strand_length;

    /* For each strand, its count or its next place. NULL where pieces follow each other. */
    int64_t *cursors;
    int64_t start; /* and then this one's place */
    axf_found found;
    int64_t room; /* for entries there */
} axf_piece_job;
typedef axf_piece_job axf_tally_piece_job;
typedef axf_piece_job axf_place_piece_job;

AXF_INLINE int64_t axf_piece_strand(const axf_found *piece, int64_t entry) {
    return (int64_t)axf_load_word(piece->index_size, piece->majors, entry);
}

/* The first entry with the same strand. It is usually near. */
AXF_INLINE int64_t axf_strand_start(const axf_found *piece, int64_t entry) {
    int64_t strand = axf_piece_strand(piece, entry);
    int64_t leap = 1;
    for (; leap <= entry && axf_piece_strand(piece, entry - leap) == strand; leap *= 2) {
        entry -= leap;
    }
    while (leap /= 2) {
        entry -= leap <= entry && axf_piece_strand(piece, entry - leap) == strand ? leap : 0;
    }
    return entry;
}

/* Adds each strand's entries to its cursor. The item with the last of them does it. */
AXF_INLINE void axf_tally_piece(const axf_piece_job *job, int64_t begin, int64_t end) {
    int64_t first = -1;
    for (int64_t entry = begin; entry < end; entry++) {
        int64_t own = axf_piece_strand(&job->piece, entry);
        if (entry + 1 == job->entries || axf_piece_strand(&job->piece, entry + 1) != own) {
            first = first < 0 ? axf_strand_start(&job->piece, entry) : first;
            job->cursors[job->first_strand + axf_offset(&job->strand_dims, own)] +=
                entry + 1 - first;
            first = entry + 1;
        }
    }
}

AXF_INLINE void axf_place_piece_as(const axf_piece_job *job, axf_cell cell, int64_t begin,
                                   int64_t end) {
    const axf_found *piece = &job->piece;
    int64_t first = job->cursors ? axf_strand_start(piece, begin) : 0;
    for (int64_t entry = begin; entry < end; first = entry) {
        int64_t own = axf_piece_strand(piece, entry);
        int64_t strand = job->first_strand + axf_offset(&job->strand_dims, own);
        int64_t line = job->fold == 1 ? strand : strand / job->fold;
        int64_t shift = job->first_minor + (strand - line * job->fold) * job->strand_length;
        int64_t to = job->cursors ? job->cursors[strand] + entry - first : job->start + entry;
        for (; entry < end && axf_piece_strand(piece, entry) == own; entry++, to++) {
            /* A file may have changed since its entries were counted. */
            if (to < job->room) {
                int64_t minor = (int64_t)axf_load_word(piece->index_size, piece->minors, entry);
                axf_store_place(&job->found, to, line, minor + shift);
                axf_move_cell(cell, job->found.values, to, piece->values, entry);
            }
        }
    }
}

AXF_INLINE void axf_place_piece(const axf_piece_job *job, int64_t begin, int64_t end) {
    axf_place_piece_as(job, job->cell, begin, end);
}

#endif
