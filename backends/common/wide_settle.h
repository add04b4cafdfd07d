/* Settling the carries of wide sums, a limb at a time from the least significant, and storing the
 * totals.
 *
 * A very wide total is cut into pieces that are settled at the same time, in two passes. The first
 * notes what each piece would be with no carry into it. From the notes below it, each then finds
 * its true carry. */
#ifndef AXF_COMMON_WIDE_SETTLE_H
#define AXF_COMMON_WIDE_SETTLE_H

#include "backends/common/wide.h"

typedef struct axf_wide_note {
    uint64_t lowest; /* limb */
    uint64_t others; /* the bits that all its other limbs have */
    int64_t carry;   /* out of it */
} axf_wide_note;

/* Byte k of segment s, from the least significant, is low[s * stride + k * step]. */
typedef struct axf_wide_totals {
    uint8_t *low;
    int64_t stride;
    int64_t step;
    int64_t width;
    uint8_t *flags;
    /* The segments' count less the lowest one that does not fit, or 0. May be NULL. */
    int64_t *overflow;
} axf_wide_totals;

/* An item is one piece of a bundle of entries. Those are slots, or the segments that start in a
 * tile of whole rows, of which the counted ones are left out. */
typedef struct axf_wide_settle_job {
    axf_wide_segments segments;
    axf_wide_tile tile;
    axf_wide_totals totals;
    bool of_slots;
    int64_t first;
    int64_t entries;
    int64_t bundle;

    int64_t pieces;
    int64_t piece_limbs;
    bool noting;
    axf_wide_note *notes; /* `pieces` for each segment */
} axf_wide_settle_job;

/* What an entry has to add up: counts, or else rows. Byte k is at k * step in either. */
typedef struct axf_wide_terms {
    int64_t segment; /* negative if there is nothing to settle */
    int64_t rows;
    const int64_t *counts;
    const uint8_t *low;
    int64_t step;
} axf_wide_terms;

/* The sum of one limb over rows. Only that of the top limb can be negative. */
typedef struct axf_limb_sum {
    uint64_t low;
    int64_t high;
} axf_limb_sum;

typedef struct axf_wide_state {
    int64_t carry;
    /* Bits that were seen where a total that fits has only copies of its sign. */
    uint64_t ones;
    uint64_t zeros;
} axf_wide_state;

AXF_INLINE int64_t axf_limbs_of(int64_t bytes) {
    return (bytes + 7) >> 3;
}

/* Of the exact total, or of the stored one if that is wider. */
AXF_INLINE int64_t axf_wide_all_limbs(int64_t width, int64_t out_width) {
    return axf_max(axf_limbs_of(width) + 1, axf_limbs_of(out_width));
}

AXF_INLINE axf_wide_terms axf_wide_terms_of(const axf_wide_settle_job *job, int64_t entry) {
    const axf_wide_segments *segments = &job->segments;
    const axf_wide_tile *tile = &job->tile;
    int64_t lowest = segments->big_endian ? segments->width - 1 : 0;
    axf_wide_terms terms = {job->first + entry, 0, NULL, NULL, segments->big_endian ? -1 : 1};
    if (job->of_slots) {
        terms.counts = segments->counts + terms.segment * segments->width + lowest;
        terms.segment = segments->owners ? segments->owners[terms.segment] - 1 : terms.segment;
        if (terms.segment < 0) {
            return terms;
        }
    }
    int64_t start = axf_wide_bound(segments, terms.segment);
    int64_t end = axf_wide_bound(segments, terms.segment + 1);
    terms.rows = end - start;
    if (!job->of_slots) {
        terms.segment = axf_wide_is_counted(segments, tile, start, end) ? -1 : terms.segment;
        terms.step *= tile->column_stride;
        terms.low = terms.rows ? tile->data + (start - tile->first_row) * tile->row_stride +
                                     lowest * tile->column_stride
                               : NULL;
    }
    return terms;
}

/* ---- The sum of a limb ----------------------------------------------------------------------- */

AXF_INLINE void axf_add_to_limb(axf_limb_sum *sum, uint64_t low, int64_t high) {
    sum->low += low;
    sum->high += high + (sum->low < low);
}

/* The place of the sign bit in a limb, or a negative number if it is in none or another. */
AXF_INLINE int axf_wide_sign_bit(const axf_wide_segments *segments, int64_t limb) {
    int64_t bytes = segments->width - 8 * limb;
    return segments->is_signed && bytes <= 8 ? 8 * (int)bytes - 1 : -1;
}

AXF_INLINE uint64_t axf_wide_flip(const axf_wide_segments *segments, int64_t limb) {
    int bit = axf_wide_sign_bit(segments, limb);
    return bit < 0 ? 0 : (uint64_t)1 << bit;
}

/* Takes off what flipping the sign bits has added. */
AXF_INLINE void axf_wide_unflip(const axf_wide_segments *segments, int64_t limb, int64_t rows,
                                axf_limb_sum *sum) {
    int bit = axf_wide_sign_bit(segments, limb);
    if (bit > 0) {
        axf_add_to_limb(sum, (uint64_t)-rows << bit, -rows >> (64 - bit));
    }
}

AXF_INLINE axf_limb_sum axf_sum_limbs(axf_wide_access access, const uint8_t *low, int64_t step,
                                      int bytes, int64_t stride, int64_t rows, uint64_t flip) {
    axf_limb_sum sum = {0, 0};
    int64_t i = 0;
    /* A GPU needs several loads in flight. */
    for (; access == AXF_BY_ALIGNED_WORDS && i + 4 <= rows; i += 4) {
        uint64_t a = axf_load_limb(access, low + i * stride, step, bytes);
        uint64_t b = axf_load_limb(access, low + (i + 1) * stride, step, bytes);
        uint64_t c = axf_load_limb(access, low + (i + 2) * stride, step, bytes);
        uint64_t d = axf_load_limb(access, low + (i + 3) * stride, step, bytes);
        axf_add_to_limb(&sum, a ^ flip, 0);
        axf_add_to_limb(&sum, b ^ flip, 0);
        axf_add_to_limb(&sum, c ^ flip, 0);
        axf_add_to_limb(&sum, d ^ flip, 0);
    }
    for (; i < rows; i++) {
        axf_add_to_limb(&sum, axf_load_limb(access, low + i * stride, step, bytes) ^ flip, 0);
    }
    return sum;
}

/* The share of one of 2^lane_bits lanes, which take the rows in turn. Counts have one lane. */
AXF_INLINE axf_limb_sum axf_wide_limb(const axf_wide_settle_job *job, const axf_wide_terms *terms,
                                      int64_t limb, int lane, int lane_bits) {
    int bytes = (int)axf_min(job->segments.width - 8 * limb, 8);
    int64_t step = terms->step;
    int64_t rows = (terms->rows - lane + (1 << lane_bits) - 1) >> lane_bits;
    axf_limb_sum sum = {0, 0};
    if (job->of_slots) {
        for (int k = 0; k < 8; k++) {
            int64_t count = k < bytes ? terms->counts[(8 * limb + k) * step] : 0;
            axf_add_to_limb(&sum, (uint64_t)count << 8 * k, count >> 1 >> (63 - 8 * k));
        }
    } else if (rows > 0) {
        const uint8_t *low = terms->low + lane * job->tile.row_stride + 8 * limb * step;
        int64_t stride = job->tile.row_stride * (1 << lane_bits);
        uint64_t flip = axf_wide_flip(&job->segments, limb);
        sum = axf_is_aligned_limb(low, step, bytes, job->tile.row_stride)
                  ? axf_sum_limbs(AXF_BY_ALIGNED_WORDS, low, step, 8, stride, rows, flip)
                  : axf_sum_limbs(AXF_BY_BYTES, low, step, bytes, stride, rows, flip);
    }
    axf_wide_unflip(&job->segments, limb, rows, &sum);
    return sum;
}

/* ---- Carries --------------------------------------------------------------------------------- */

/* Returns the limb of the total. */
AXF_INLINE uint64_t axf_wide_carry(axf_limb_sum sum, axf_wide_state *state) {
    axf_add_to_limb(&sum, (uint64_t)state->carry, 0);
    state->carry = sum.high;
    return sum.low;
}

/* The true carry into a piece: that which the one below has noted, and 1 more if what comes into
 * that one runs through all of it. */
AXF_INLINE int64_t axf_wide_carry_into(const axf_wide_note *notes, int64_t piece) {
    if (piece == 0) {
        return 0;
    }
    for (int64_t p = piece - 1; p > 0 && notes[p].others == UINT64_MAX; p--) {
        uint64_t lowest = notes[p].lowest + (uint64_t)notes[p - 1].carry;
        if (lowest != UINT64_MAX) {
            return notes[piece - 1].carry + (lowest < notes[p].lowest);
        }
    }
    return notes[piece - 1].carry;
}

/* ---- Totals ---------------------------------------------------------------------------------- */

/* Stores as much of a limb as the total has room for, and looks at the rest. */
AXF_INLINE void axf_wide_put(const axf_wide_settle_job *job, axf_wide_access words, int64_t segment,
                             int64_t limb, uint64_t value, axf_wide_state *state) {
    const axf_wide_totals *totals = &job->totals;
    int64_t room = totals->width - 8 * limb;
    if (room > 0) {
        int64_t step = totals->step;
        int bytes = (int)axf_min(room, 8);
        uint8_t *low = totals->low + segment * totals->stride + 8 * limb * step;
        if (words == AXF_BY_WORDS ? bytes == 8 && (step == 1 || step == -1)
                                  : axf_is_aligned_limb(low, step, bytes, 0)) {
            axf_store_limb(words, low, step, 8, value);
        } else {
            axf_store_limb(AXF_BY_BYTES, low, step, bytes, value);
        }
    }
    int64_t digits = 8 * room - job->segments.is_signed;
    if (digits < 64) {
        uint64_t beyond = UINT64_MAX << axf_max(digits, 0);
        state->ones |= value & beyond;
        state->zeros |= ~value & beyond;
    }
}

/* Limbs first, first + step, ... before `end`, which all lie above those of the rows. top is the
 * carry out of those. Returns whether they, or what the state has seen, show an overflow. */
AXF_INLINE bool axf_wide_extend(const axf_wide_settle_job *job, axf_wide_access words,
                                int64_t segment, int64_t first, int64_t end, int step, int64_t top,
                                axf_wide_state *state) {
    for (int64_t limb = first; limb < end; limb += step) {
        int64_t value = limb == axf_limbs_of(job->segments.width) ? top : top >> 63;
        axf_wide_put(job, words, segment, limb, (uint64_t)value, state);
    }
    return (top < 0 ? state->zeros : state->ones) != 0;
}

/* With several pieces, the first pass has cleared the flag. */
AXF_INLINE void axf_wide_flag(const axf_wide_settle_job *job, int64_t segment, bool overflowed) {
    if (overflowed) {
        job->totals.flags[segment] = 1;
        if (job->totals.overflow) {
            axf_atomic_max(job->totals.overflow, job->segments.count - segment);
        }
    } else if (job->pieces == 1) {
        job->totals.flags[segment] = 0;
    }
}

/* The limbs of a piece: those from `first` to `middle` have terms, and the rest extend them. */
typedef struct axf_wide_piece {
    int64_t first;
    int64_t middle;
    int64_t end;
} axf_wide_piece;

AXF_INLINE axf_wide_piece axf_wide_piece_of(const axf_wide_settle_job *job, int64_t number) {
    int64_t first = number * job->piece_limbs;
    int64_t end = axf_min(first + job->piece_limbs,
                          axf_wide_all_limbs(job->segments.width, job->totals.width));
    axf_wide_piece piece = {first, axf_clamp(axf_limbs_of(job->segments.width), first, end), end};
    return piece;
}

/* The carry out of the last limb with terms, by the notes. */
AXF_INLINE int64_t axf_wide_noted_top(const axf_wide_settle_job *job, int64_t segment) {
    return axf_wide_carry_into(job->notes + segment * job->pieces,
                               axf_pieces(axf_limbs_of(job->segments.width), job->piece_limbs));
}

AXF_INLINE void axf_wide_keep_note(const axf_wide_settle_job *job, int64_t segment, int64_t number,
                                   axf_wide_note note) {
    job->notes[segment * job->pieces + number] = note;
    if (number == 0) {
        job->totals.flags[segment] = 0;
    }
}

AXF_INLINE void axf_wide_settle_piece(const axf_wide_settle_job *job, const axf_wide_terms *terms,
                                      int64_t number) {
    int64_t segment = terms->segment;
    axf_wide_piece piece = axf_wide_piece_of(job, number);
    axf_wide_state state = {0, 0, 0};
    axf_wide_note note = {0, UINT64_MAX, 0};
    if (number > 0 && !job->noting && piece.first < piece.middle) {
        state.carry = axf_wide_carry_into(job->notes + segment * job->pieces, number);
    }
    for (int64_t limb = piece.first; limb < piece.middle; limb++) {
        uint64_t value = axf_wide_carry(axf_wide_limb(job, terms, limb, 0, 0), &state);
        if (!job->noting) {
            axf_wide_put(job, AXF_BY_ALIGNED_WORDS, segment, limb, value, &state);
        } else if (limb == piece.first) {
            note.lowest = value;
        } else {
            note.others &= value;
        }
    }
    if (job->noting) {
        note.carry = state.carry;
        axf_wide_keep_note(job, segment, number, note);
        return;
    }
    int64_t top = job->pieces > 1 ? axf_wide_noted_top(job, segment) : state.carry;
    axf_wide_flag(job, segment,
                  axf_wide_extend(job, AXF_BY_ALIGNED_WORDS, segment, piece.middle, piece.end, 1,
                                  top, &state));
}

AXF_INLINE void axf_wide_settle(const axf_wide_settle_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item / job->pieces * job->bundle;
        for (int64_t entry = first; entry < axf_min(first + job->bundle, job->entries); entry++) {
            axf_wide_terms terms = axf_wide_terms_of(job, entry);
            if (terms.segment >= 0) {
                axf_wide_settle_piece(job, &terms, item % job->pieces);
            }
        }
    }
}

#endif
