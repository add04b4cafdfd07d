/* Kernels that check a sparse matrix as it is stored, and learn what order it is in. */
#ifndef AXF_COMMON_INSPECT_H
#define AXF_COMMON_INSPECT_H

#include "backends/common/entries.h"

/* These kernels all report to a few tallies, which a GPU thread should not do for every element. So
 * 32 items share a strip of elements, and each takes every 32nd. A range of items is whole strips.
 */
#define AXF_STRIP 512

typedef struct axf_strip {
    int64_t first;
    int64_t stop;
    int64_t step;
} axf_strip;

AXF_INLINE int64_t axf_strip_items(int64_t elements) {
    return axf_pieces(elements, AXF_STRIP) * 32;
}

AXF_INLINE axf_strip axf_strip_of(int64_t begin, int64_t end, int64_t elements) {
    axf_strip strip = {(begin >> 5) * AXF_STRIP + (begin & 31),
                       axf_min(((end + 31) >> 5) * AXF_STRIP, elements), end - begin == 1 ? 32 : 1};
    return strip;
}

enum { AXF_BAD_LINE, AXF_LONGEST_LINE, AXF_LINE_TALLIES };

/* Over the strips of lines + 1 pointers. */
typedef struct axf_check_pointers_job {
    axf_indexes stored;
    int64_t lines;
    int64_t entries;
    int64_t *plain; /* gets them from 0, unless it is NULL */
    int64_t *tallies;
} axf_check_pointers_job;

AXF_INLINE void axf_check_pointers(const axf_check_pointers_job *job, int64_t begin, int64_t end) {
    axf_strip strip = axf_strip_of(begin, end, job->lines + 1);
    int64_t bad = AXF_NONE_FOUND;
    int64_t longest = 0;
    for (int64_t i = strip.first; i < strip.stop; i += strip.step) {
        int64_t pointer = axf_load_index(&job->stored, i * job->stored.stride);
        int64_t before = axf_load_index(&job->stored, (i - (i > 0)) * job->stored.stride);
        if (!axf_is_sound_pointer(pointer, before, i, job->lines, job->entries)) {
            bad = axf_min(bad, i);
        } else {
            longest = axf_max(longest, pointer - before);
        }
        if (job->plain) {
            job->plain[i] = pointer;
        }
    }
    axf_note_first(job->tallies + AXF_BAD_LINE, bad);
    axf_atomic_max(job->tallies + AXF_LONGEST_LINE, longest);
}

/* Over the strips of padded rows. A row with a bad count is taken as empty. */
typedef struct axf_check_counts_job {
    axf_indexes stored;
    int64_t lines;
    int64_t width;
    int64_t *counts;
    int64_t *tallies;
} axf_check_counts_job;

AXF_INLINE void axf_check_counts(const axf_check_counts_job *job, int64_t begin, int64_t end) {
    axf_strip strip = axf_strip_of(begin, end, job->lines);
    int64_t bad = AXF_NONE_FOUND;
    int64_t longest = 0;
    for (int64_t i = strip.first; i < strip.stop; i += strip.step) {
        int64_t count = axf_load_index(&job->stored, i * job->stored.line_step);
        if (!axf_is_below(count, job->width + 1)) {
            bad = axf_min(bad, i);
            count = 0;
        }
        job->counts[i] = count;
        longest = axf_max(longest, count);
    }
    axf_note_first(job->tallies + AXF_BAD_LINE, bad);
    axf_atomic_max(job->tallies + AXF_LONGEST_LINE, longest);
}

typedef struct axf_make_guide_job {
    const int64_t *pointers;
    int64_t lines;
    int64_t *guide;
} axf_make_guide_job;

AXF_INLINE void axf_make_guide(const axf_make_guide_job *job, int64_t begin, int64_t end) {
    int64_t last = job->lines - 1;
    int64_t line = 0;
    for (int64_t i = begin; i < end; i++) {
        int64_t entry = i << AXF_GUIDE_SHIFT;
        int64_t reach = i == begin ? last : 4;
        while (line + reach < last && job->pointers[line + reach] <= entry) {
            line += reach;
            reach *= 2;
        }
        line = axf_search_lines(job->pointers, line, axf_min(line + reach, last), entry);
        job->guide[i] = line;
    }
}

/* The first entry of each kind, or AXF_NONE_FOUND. */
enum {
    AXF_OUT_OF_RANGE,
    AXF_PAST_DIAGONAL, /* its minor index is the larger */
    AXF_BEFORE_DIAGONAL,
    AXF_UNREAL_DIAGONAL,
    /* Beside the entry before it: */
    AXF_SAME_PLACE,
    AXF_MAJOR_FALLS,
    AXF_MINOR_FALLS,
    AXF_MINOR_FALLS_IN_LINE, /* where the major stays */
    AXF_MAJOR_FALLS_IN_LINE,
    AXF_ENTRY_TALLIES
};

/* Over the strips of entries. */
typedef struct axf_inspect_job {
    axf_entries entries;
    bool triangle; /* whether the sides of the diagonal matter */
    bool real_diagonal;
    int64_t *tallies;
} axf_inspect_job;

AXF_INLINE int64_t axf_first_if(int64_t first, bool found, int64_t entry) {
    return found && first == AXF_NONE_FOUND ? entry : first;
}

AXF_INLINE bool axf_is_real(const axf_entries *entries, axf_spot spot) {
    return axf_load_float(entries->type, entries->values, axf_value_at(entries, spot) + 1) == 0.0;
}

AXF_INLINE void axf_inspect(const axf_inspect_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    const int64_t *pointers = entries->lines.pointers;
    axf_strip strip = axf_strip_of(begin, end, entries->count);
    int64_t outside = AXF_NONE_FOUND;
    int64_t past = AXF_NONE_FOUND;
    int64_t before = AXF_NONE_FOUND;
    int64_t unreal = AXF_NONE_FOUND;
    unsigned order = 0; /* where an order first breaks does not matter */
    axf_spot spot = {-1, 0};
    for (int64_t e = strip.first; e < strip.stop; e += strip.step) {
        spot = axf_next_spot(entries, spot.line, e);
        int64_t major = spot.line;
        int64_t minor = axf_minor_at(entries, spot);
        bool sound =
            axf_is_below(minor, entries->minors) && axf_is_below(major, entries->majors) &&
            (!pointers || !entries->major.data || axf_index_at(&entries->major, spot) == major);
        outside = axf_first_if(outside, !sound, e);
        past = axf_first_if(past, minor > major, e);
        before = axf_first_if(before, minor < major, e);
        if (job->real_diagonal && minor == major) {
            unreal = axf_first_if(unreal, !axf_is_real(entries, spot), e);
        }
        if (e > (pointers ? pointers[major] : 0)) {
            axf_spot last = {major, spot.at - 1};
            int64_t last_major = pointers ? major : axf_index_at(&entries->major, last);
            int64_t last_minor = axf_minor_at(entries, last);
            order |=
                (unsigned)(major == last_major && minor == last_minor) << AXF_SAME_PLACE |
                (unsigned)(major < last_major) << AXF_MAJOR_FALLS |
                (unsigned)(minor < last_minor) << AXF_MINOR_FALLS |
                (unsigned)(major == last_major && minor < last_minor) << AXF_MINOR_FALLS_IN_LINE |
                (unsigned)(minor == last_minor && major < last_major) << AXF_MAJOR_FALLS_IN_LINE;
        }
    }
    axf_note_first(job->tallies + AXF_OUT_OF_RANGE, outside);
    axf_note_first(job->tallies + AXF_PAST_DIAGONAL, past);
    axf_note_first(job->tallies + AXF_BEFORE_DIAGONAL, before);
    axf_note_first(job->tallies + AXF_UNREAL_DIAGONAL, unreal);
    for (; order; order &= order - 1) {
        axf_atomic_min(job->tallies + axf_lowest_bit(order), 0);
    }
}

#endif
