/* Transposing lines straight into the result, where there are few threads: each counts a span of
 * the entries for every line of the result, and then knows where each of them goes. */
#ifndef AXF_COMMON_TRANSPOSE_H
#define AXF_COMMON_TRANSPOSE_H

#include "backends/common/arrange.h"

/* Item i is span i, or for the kernels between the two passes a line of the result. */
typedef struct axf_count_minors_job {
    axf_entries entries; /* checked */
    int64_t span;
    int64_t spans;
    int64_t *places; /* [spans, minors]: counts, and then where the next entry goes */
    /* With a mirror, each line of the result also gets the stored line, which is sorted. */
    bool mirror;
    bool past_diagonal;
    uint64_t stored_flip; /* of an imaginary part off the diagonal */
    uint64_t transposed_flip;
    int64_t *pointers;
    void *minors;
    int index_size;
    int base;
    void *values;
} axf_count_minors_job;
typedef axf_count_minors_job axf_total_minors_job;
typedef axf_count_minors_job axf_place_minors_job;
typedef axf_count_minors_job axf_transpose_job;

/* Takes the entries as constants where they are of a common kind; otherwise size is 0. */
AXF_INLINE void axf_walk_span(const axf_transpose_job *job, int64_t span, bool moving, int size,
                              int parts) {
    const axf_entries *entries = &job->entries;
    const int64_t *pointers = entries->lines.pointers;
    axf_indexes indexes = entries->minor;
    indexes.type = size ? AXF_I32 : indexes.type;
    int index_size = size ? 4 : job->index_size;
    size = size ? size : axf_size(entries->type);

    int64_t *places = job->places + span * entries->minors;
    int64_t entry = span * job->span;
    int64_t stop = axf_min(entry + job->span, entries->count);
    for (int64_t line = -1; entry < stop;) {
        line = axf_next_line(&entries->lines, line, entry);
        int64_t diagonal = job->mirror ? line : -1;
        int64_t shift = !moving || !job->mirror ? 0
                        : job->past_diagonal    ? job->pointers[line + 1] - pointers[line + 1]
                                                : job->pointers[line] - pointers[line];
        axf_spot spot = {line, entries->padded ? entry - pointers[line] : entry};
        for (int64_t end = axf_min(pointers[line + 1], stop); entry < end; entry++, spot.at++) {
            int64_t minor = axf_index_at(&indexes, spot);
            if (!moving) {
                places[minor] += minor != diagonal;
                continue;
            }
            int64_t from = axf_value_at(entries, spot);
            if (job->mirror) {
                axf_copy_value(size, parts, entries->values, from, job->values, entry + shift,
                               minor != diagonal ? job->stored_flip : 0);
                axf_store_word(index_size, job->minors, entry + shift,
                               (uint64_t)(minor + job->base));
            }
            if (minor != diagonal) {
                int64_t to = places[minor]++;
                axf_copy_value(size, parts, entries->values, from, job->values, to,
                               job->transposed_flip);
                axf_store_word(index_size, job->minors, to, (uint64_t)(line + job->base));
            }
        }
    }
}

AXF_INLINE void axf_count_minors(const axf_count_minors_job *job, int64_t begin, int64_t end) {
    for (int64_t span = begin; span < end; span++) {
        memset(job->places + span * job->entries.minors, 0,
               (size_t)job->entries.minors * sizeof *job->places);
        if (job->entries.minor.type == AXF_I32) {
            axf_walk_span(job, span, false, 1, 1);
        } else {
            axf_walk_span(job, span, false, 0, 1);
        }
    }
}

AXF_INLINE int64_t axf_stored_length(const axf_transpose_job *job, int64_t line) {
    const int64_t *pointers = job->entries.lines.pointers;
    return job->mirror ? pointers[line + 1] - pointers[line] : 0;
}

AXF_INLINE void axf_total_minors(const axf_total_minors_job *job, int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; line++) {
        int64_t total = axf_stored_length(job, line);
        for (int64_t span = 0; span < job->spans; span++) {
            total += job->places[span * job->entries.minors + line];
        }
        job->pointers[line] = total;
    }
}

/* After the prefix sum of those totals. */
AXF_INLINE void axf_place_minors(const axf_place_minors_job *job, int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; line++) {
        int64_t next =
            job->pointers[line] + (job->past_diagonal ? 0 : axf_stored_length(job, line));
        for (int64_t span = 0; span < job->spans; span++) {
            int64_t *place = job->places + span * job->entries.minors + line;
            int64_t count = *place;
            *place = next;
            next += count;
        }
    }
}

AXF_INLINE void axf_transpose(const axf_transpose_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    int size = entries->minor.type == AXF_I32 && job->index_size == 4 ? axf_size(entries->type) : 0;
    for (int64_t span = begin; span < end; span++) {
        if (size == 4 && entries->parts == 1) {
            axf_walk_span(job, span, true, 4, 1);
        } else if (size == 8 && entries->parts == 1) {
            axf_walk_span(job, span, true, 8, 1);
        } else if (size == 8) {
            axf_walk_span(job, span, true, 8, 2);
        } else {
            axf_walk_span(job, span, true, 0, entries->parts);
        }
    }
}

#endif
