/* Signed integer keys under which the wanted extreme of any real type is the largest.
 *
 * A float's bits are in order once the magnitude of the negative ones is inverted, with -0 below +0
 * and half of the NaNs at each end. Inverting all bits turns a minimum into a maximum. Then an
 * addition that wraps round brings all NaNs to one end: the top if they win, and the bottom if they
 * are skipped. Keys at or above the ceiling count as equal, as do those at or below the floor.
 *
 * An element and these constants lie at the top of their word, so that any word wide enough will
 * do. */
#ifndef AXF_COMMON_RANKING_H
#define AXF_COMMON_RANKING_H

#include "backends/common/rounding.h"

typedef struct axf_ranking {
    int size;
    bool has_nan;
    bool skips; /* NaNs, which are then the keys at or below the floor */
    uint64_t fold;
    uint64_t flip;
    uint64_t turn;
    int64_t floor;
    int64_t ceiling;
    int64_t nan_key; /* one of those two */
    uint64_t nan;
} axf_ranking;

/* For unsigned words and vectors alike. negative has all ones where the top bit of x is set. A key
 * is the folded and flipped bits plus the turn; folding twice changes nothing. */
#define AXF_FOLDED(x, negative, fold) ((x) ^ ((negative) & (fold)))

AXF_INLINE axf_ranking axf_rank(axf_type type, bool lowest, bool skip_nan) {
    int below = 64 - 8 * axf_size(type);
    uint64_t unit = (uint64_t)1 << below;
    uint64_t sign = (uint64_t)1 << 63;
    uint64_t top = sign - unit;
    axf_ranking r = {axf_size(type), axf_is_float(type), false, 0, 0, 0, INT64_MIN, 0, 0, 0};
    r.flip = lowest ? 0 - unit : 0;
    r.ceiling = (int64_t)top;
    if (r.has_nan) {
        r.nan = axf_nan_bits(type) << below;
        uint64_t quiet = r.nan & (0 - r.nan);
        uint64_t nans = 2 * quiet - unit; /* of each sign */
        r.skips = skip_nan;
        r.fold = top;
        r.turn = skip_nan ? nans : 0 - nans;
        r.nan_key = (int64_t)(skip_nan ? sign + 2 * nans - unit : sign - 2 * nans);
        *(skip_nan ? &r.floor : &r.ceiling) = r.nan_key;
    } else if (!axf_is_signed(type)) {
        r.flip ^= sign;
    }
    /* Every byte but 0 is true. */
    if (type == AXF_BOOL) {
        *(lowest ? &r.floor : &r.ceiling) = (int64_t)(unit ^ r.flip);
    }
    return r;
}

/* Keys that are not yet brought within the floor and the ceiling. */
AXF_INLINE int64_t axf_key(const axf_ranking *r, uint64_t x) {
    return (int64_t)((AXF_FOLDED(x, (uint64_t)((int64_t)x >> 63), r->fold) ^ r->flip) + r->turn);
}

AXF_INLINE int32_t axf_narrow_key(const axf_ranking *r, uint32_t x) {
    uint32_t folded = AXF_FOLDED(x, (uint32_t)((int32_t)x >> 31), (uint32_t)(r->fold >> 32));
    return (int32_t)((folded ^ (uint32_t)(r->flip >> 32)) + (uint32_t)(r->turn >> 32));
}

/* The element that has this key, as axf_store_bits takes it. */
AXF_INLINE uint64_t axf_bits_of_key(const axf_ranking *r, int size, int64_t key) {
    uint64_t x = ((uint64_t)key - r->turn) ^ r->flip;
    x = AXF_FOLDED(x, (uint64_t)((int64_t)x >> 63), r->fold);
    return (r->has_nan && key == r->nan_key ? r->nan : x) >> (64 - 8 * size);
}

/* The best of some terms: a key within the floor and the ceiling, and the logical index of its
 * first occurrence. Where only values are wanted, the index means nothing. */
typedef struct axf_candidate {
    int64_t key;
    int64_t index;
} axf_candidate;

/* A total order, so candidates may meet in any sequence. */
AXF_INLINE axf_candidate axf_better(axf_candidate a, axf_candidate b) {
    return b.key > a.key || (b.key == a.key && b.index < a.index) ? b : a;
}

/* To or from the form in memory, where zeros are a candidate that any other beats. */
AXF_INLINE axf_candidate axf_recoded(axf_candidate c) {
    axf_candidate other = {c.key ^ INT64_MIN, c.index ^ INT64_MAX};
    return other;
}

#endif
