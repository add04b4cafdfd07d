/* Copies a block between two layouts, bit for bit. */
#ifndef AXF_COMMON_PERMUTE_H
#define AXF_COMMON_PERMUTE_H

#include "backends/common/layout.h"

enum {
    AXF_STRAND = 64,
    /* The most that the cpu backend's buffers hold. */
    AXF_PERMUTE_TILE_BYTES = 64 << 10
};

typedef struct axf_permute_job {
    axf_copy copy; /* its axes are in the target's order */

    /* An item is a strand: up to AXF_STRAND elements along one axis, every interleave-th of them.
     * Items follow the target's order, so that neighbours write neighbouring elements. */
    int along;
    int64_t interleave;

    /* Unless this is 0, an item is so many tiles instead, and elements may have 16 bytes. Only the
     * cpu backend takes such a job. */
    int64_t tiles_in_item;
    int64_t tiles;
    int64_t tile[AXF_MAX_DIMS];
} axf_permute_job;

AXF_INLINE void axf_move_strand(int size, const void *source, int64_t from, int64_t from_step,
                                void *target, int64_t to, int64_t to_step, int count) {
    /* All the loads come first, to be in flight together. */
#define AXF_EIGHT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define AXF_LOAD(i) uint64_t bits##i = axf_load_bits(size, source, from + from_step * (i));
#define AXF_STORE(i) axf_store_bits(size, target, to + to_step * (i), bits##i);
    for (; count >= 8; count -= 8, from += 8 * from_step, to += 8 * to_step) {
        AXF_EIGHT(AXF_LOAD)
        AXF_EIGHT(AXF_STORE)
    }
#undef AXF_EIGHT
#undef AXF_LOAD
#undef AXF_STORE
    for (; count > 0; count--, from += from_step, to += to_step) {
        axf_store_bits(size, target, to, axf_load_bits(size, source, from));
    }
}

AXF_INLINE void axf_permute(const axf_permute_job *job, int64_t begin, int64_t end) {
    const axf_copy *copy = &job->copy;
    int along = job->along;
    int64_t from_step = copy->from.stride[along] * job->interleave;
    int64_t to_step = copy->to.stride[along] * job->interleave;
    for (int64_t item = begin; item < end; item++) {
        int64_t from = 0;
        int64_t to = 0;
        int64_t left = copy->to.extent[along];
        int64_t number = item;
        for (int d = 0; d < copy->to.rank; d++) {
            int64_t extent = d == along ? job->interleave : copy->to.extent[d];
            int64_t rest = number / extent;
            int64_t index = number - rest * extent;
            from += index * copy->from.stride[d];
            to += index * copy->to.stride[d];
            left -= d == along ? index : 0;
            number = rest;
        }
        int64_t first = number * AXF_STRAND;
        int count = (int)axf_min(axf_pieces(left, job->interleave) - first, AXF_STRAND);
        from += first * from_step;
        to += first * to_step;
        switch (copy->size) {
        case 1:
            axf_move_strand(1, copy->source, from, from_step, copy->target, to, to_step, count);
            break;
        case 2:
            axf_move_strand(2, copy->source, from, from_step, copy->target, to, to_step, count);
            break;
        case 4:
            axf_move_strand(4, copy->source, from, from_step, copy->target, to, to_step, count);
            break;
        default:
            axf_move_strand(8, copy->source, from, from_step, copy->target, to, to_step, count);
        }
    }
}

#endif
