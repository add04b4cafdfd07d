/* Writing a sparse matrix into a dense block: zeros first, and then the entries. */
#ifndef AXF_COMMON_SCATTER_H
#define AXF_COMMON_SCATTER_H

#include "backends/common/entries.h"
#include "backends/common/sift.h"

/* An item is one number of `size` bytes. */
typedef struct axf_blank_job {
    void *data;
    int size;
    axf_dims dims;
} axf_blank_job;

AXF_INLINE void axf_blank(const axf_blank_job *job, int64_t begin, int64_t end) {
    int64_t length = job->dims.extent[0];
    int64_t stride = job->dims.stride[0];
    while (begin < end) {
        int64_t run = axf_min(end - begin, length - (job->dims.rank == 1 ? begin : begin % length));
        int64_t at = axf_offset(&job->dims, begin);
        for (int64_t i = 0; i < run; i++) {
            axf_store_bits(job->size, job->data, at + i * stride, 0);
        }
        begin += run;
    }
}

/* An item is an entry of a matrix as axf_load_matrix gives it, from `first` on. */
typedef struct axf_scatter_job {
    axf_lines lines;
    axf_found entries;
    axf_cell cell;
    int64_t first;
    void *data;
    int64_t origin; /* the offset that the matrix's first element would have in the block */
    int64_t line_stride;
    int64_t minor_stride;
} axf_scatter_job;

AXF_INLINE void axf_scatter_as(const axf_scatter_job *job, axf_cell cell, int64_t begin,
                               int64_t end) {
    const axf_found *entries = &job->entries;
    int64_t line = -1;
    for (int64_t entry = job->first + begin; entry < job->first + end;) {
        line = axf_next_line(&job->lines, line, entry);
        int64_t start = job->origin + line * job->line_stride;
        int64_t stop = axf_min(job->lines.pointers[line + 1], job->first + end);
        for (; entry < stop; entry++) {
            int64_t minor = (int64_t)axf_load_word(entries->index_size, entries->minors, entry);
            axf_move_cell(cell, job->data, start + minor * job->minor_stride, entries->values,
                          entry);
        }
    }
}

AXF_INLINE void axf_scatter(const axf_scatter_job *job, int64_t begin, int64_t end) {
    axf_scatter_as(job, job->cell, begin, end);
}

#endif
