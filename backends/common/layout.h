/* How the planner tells a kernel where things are. Offsets and strides count elements. */
#ifndef AXF_COMMON_LAYOUT_H
#define AXF_COMMON_LAYOUT_H

#include "backends/common/types.h"

/* An array's 32 axes and the two parts of a complex number. */
#define AXF_MAX_DIMS 33

/* Maps a running number to an offset. The fastest axis comes first, and there is always one. */
typedef struct axf_dims {
    int rank;
    int64_t extent[AXF_MAX_DIMS];
    int64_t stride[AXF_MAX_DIMS];
} axf_dims;

AXF_INLINE int64_t axf_offset(const axf_dims *dims, int64_t number) {
    int64_t offset = 0;
    int last = dims->rank - 1;
    for (int d = 0; d < last; d++) {
        int64_t rest = number / dims->extent[d];
        offset += (number - rest * dims->extent[d]) * dims->stride[d];
        number = rest;
    }
    return offset + number * dims->stride[last];
}

AXF_INLINE void axf_drop_first_axis(axf_dims *dims) {
    dims->extent[0] = 1;
    for (int d = 1; d < dims->rank; d++) {
        dims->extent[d - 1] = dims->extent[d];
        dims->stride[d - 1] = dims->stride[d];
    }
    dims->rank -= dims->rank > 1;
}

/* The terms of many sums: term t of output o is at axf_offset(kept, o) + axf_offset(reduced, t).
 * Strides are never negative, and rise from axis to axis, except that zeros come last. */
typedef struct axf_terms {
    const void *data;
    axf_type type;
    bool skip_nan;
    bool paired;     /* outputs 2k and 2k+1 are the parts of one complex number */
    int64_t outputs; /* at least 1 */
    int64_t terms;   /* of each output; at least 1 */
    axf_dims kept;
    axf_dims reduced;
} axf_terms;

/* Whether neighbouring terms lie closer together than neighbouring outputs. */
AXF_INLINE bool axf_runs_along_terms(const axf_terms *terms) {
    int64_t along = terms->reduced.stride[0];
    int64_t across = terms->kept.stride[0];
    return terms->outputs == 1 || (along > 0 && (along < across || across == 0));
}

/* The distance from an output's terms to their partners, as axf_is_nan takes it. */
AXF_INLINE int axf_partner(bool paired, int64_t output) {
    return paired ? 1 - 2 * (int)(output & 1) : 0;
}

/* What to make of finished sums, and where: output o goes to axf_offset(place, o). */
typedef struct axf_result {
    void *data;
    axf_type type;
    bool mean;
    bool doubt_all; /* trust no enclosure */
    int64_t outputs;
    int64_t terms; /* of each output over all tiles, the skipped ones too */
    axf_dims place;
} axf_result;

/* Some of the outputs, by number: list[first] and on, or without a list first, first + 1, ... */
typedef struct axf_picks {
    const int64_t *list;
    int64_t first;
    int64_t count;
} axf_picks;

AXF_INLINE int64_t axf_pick(const axf_picks *picks, int64_t i) {
    return picks->list ? picks->list[picks->first + i] : picks->first + i;
}

/* One of kernel_list.h's, which only those who name a kernel need include. */
typedef int axf_kernel;

/* Element i goes from axf_offset(from, i) to axf_offset(to, i). Both have the same extents. */
typedef struct axf_copy {
    const void *source;
    void *target;
    int size; /* 1, 2, 4 or 8 bytes */
    int64_t count;
    axf_dims from;
    axf_dims to;
} axf_copy;

/* Keys with a ticket each, and as much room again to sort them through. Sizes are 4 or 8 bytes, and
 * a ticket is no smaller than a key. */
typedef struct axf_pairs {
    int64_t count;
    int key_size;
    int ticket_size;
    void *keys;
    void *tickets;
    void *spare_keys;
    void *spare_tickets;
} axf_pairs;

AXF_INLINE void axf_swap_pairs(axf_pairs *pairs) {
    axf_pairs before = *pairs;
    pairs->keys = before.spare_keys;
    pairs->tickets = before.spare_tickets;
    pairs->spare_keys = before.keys;
    pairs->spare_tickets = before.tickets;
}

#endif
