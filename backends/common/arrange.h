/* Kernels that put the checked entries of a sparse matrix in order. Entries stay where they are
 * while their tickets are sorted, and are then fetched once, by the item that writes them. */
#ifndef AXF_COMMON_ARRANGE_H
#define AXF_COMMON_ARRANGE_H

#include "backends/common/entries.h"
#include "backends/common/layout.h"
#include "backends/common/rounding.h"

/* Some of the entries, in some order. */
typedef struct axf_order {
    int64_t count;
    const void *tickets; /* NULL: all of them, as they are stored */
    int ticket_size;
    bool by_minor;           /* the minor index is the one that rises */
    bool mirrored;           /* the values off the diagonal are to be conjugated */
    const int64_t *pointers; /* where each value of the rising index starts, if that is needed */
} axf_order;

/* A ticket holds an entry's line and its rank there, which spares a search; in COO, its number. */
AXF_INLINE uint64_t axf_ticket_of(const axf_entries *entries, axf_spot spot) {
    const int64_t *pointers = entries->lines.pointers;
    if (!pointers) {
        return (uint64_t)spot.at;
    }
    int64_t rank = entries->padded ? spot.at : spot.at - pointers[spot.line];
    return (uint64_t)spot.line << entries->rank_bits | (uint64_t)rank;
}

AXF_INLINE axf_spot axf_redeem(const axf_entries *entries, const axf_order *order, int64_t i) {
    uint64_t ticket = axf_load_word(order->ticket_size, order->tickets, i);
    if (!entries->lines.pointers) {
        return axf_next_spot(entries, -1, (int64_t)ticket);
    }
    axf_spot spot = {(int64_t)(ticket >> entries->rank_bits),
                     (int64_t)(ticket & (((uint64_t)1 << entries->rank_bits) - 1))};
    spot.at += entries->padded ? 0 : entries->lines.pointers[spot.line];
    return spot;
}

/* A CPU thread asks early for the entry of a later ticket, as its loops are too long for the
 * processor to overlap those cache misses itself. */
AXF_INLINE void axf_look_ahead(const axf_entries *entries, const axf_order *order, int64_t i,
                               int64_t end, bool major, bool minor, bool value) {
#if !defined(__CUDACC__) && !defined(_OPENMP)
    enum { AHEAD = 24 };
    if (!order->tickets || i + AHEAD >= end) {
        return;
    }
    axf_spot spot =
        entries->lines.pointers
            ? axf_redeem(entries, order, i + AHEAD)
            : (axf_spot){0, (int64_t)axf_load_word(order->ticket_size, order->tickets, i + AHEAD)};
    if (major && !entries->lines.pointers) {
        __builtin_prefetch(
            axf_element(entries->major.type, entries->major.data, spot.at * entries->major.stride));
    }
    if (minor) {
        const axf_indexes *own = &entries->minor;
        __builtin_prefetch(
            axf_element(own->type, own->data, spot.line * own->line_step + spot.at * own->stride));
    }
    if (value) {
        __builtin_prefetch(
            axf_element(entries->type, entries->values, axf_value_at(entries, spot)));
    }
#else
    (void)entries, (void)order, (void)i, (void)end, (void)major, (void)minor, (void)value;
#endif
}

/* For a loop over rising i. line is that of the last spot, or -1 at first. */
AXF_INLINE axf_spot axf_spot_in(const axf_entries *entries, const axf_order *order, int64_t line,
                                int64_t i) {
    return order->tickets ? axf_redeem(entries, order, i) : axf_next_spot(entries, line, i);
}

/* Writes a key for each entry of the order, and its ticket unless the order has those already. */
typedef struct axf_make_keys_job {
    axf_entries entries;
    axf_order order;
    bool minor;
    bool without_diagonal; /* which gets a key past all others */
    axf_pairs pairs;
} axf_make_keys_job;

AXF_INLINE void axf_make_keys(const axf_make_keys_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    axf_spot spot = {-1, 0};
    for (int64_t i = begin; i < end; i++) {
        axf_look_ahead(entries, &job->order, i, end, true, job->minor, false);
        spot = axf_spot_in(entries, &job->order, spot.line, i);
        int64_t key = job->minor ? axf_minor_at(entries, spot) : spot.line;
        key = job->without_diagonal && key == spot.line ? entries->minors : key;
        axf_store_word(job->pairs.key_size, job->pairs.keys, i, (uint64_t)key);
        if (!job->order.tickets) {
            axf_store_word(job->pairs.ticket_size, job->pairs.tickets, i,
                           axf_ticket_of(entries, spot));
        }
    }
}

/* Pointer i is the number of keys below i. */
typedef struct axf_find_pointers_job {
    axf_indexes keys;
    int64_t count;
    const int64_t *chosen; /* which of the keys, or NULL for all; they rise */
    int64_t *pointers;
} axf_find_pointers_job;

AXF_INLINE bool axf_key_is_below(const axf_find_pointers_job *job, int64_t i, int64_t line) {
    return axf_load_index(&job->keys, (job->chosen ? job->chosen[i] : i) * job->keys.stride) < line;
}

AXF_INLINE void axf_find_pointers(const axf_find_pointers_job *job, int64_t begin, int64_t end) {
    int64_t low = 0;
    for (int64_t line = begin; line < end; line++) {
        int64_t reach = line == begin ? job->count : 8;
        while (low + reach < job->count && axf_key_is_below(job, low + reach, line)) {
            low += reach + 1;
            reach *= 2;
        }
        int64_t high = axf_min(low + reach, job->count);
        while (low < high) {
            int64_t middle = low + ((high - low) >> 1);
            bool below = axf_key_is_below(job, middle, line);
            low = below ? middle + 1 : low;
            high = below ? high : middle;
        }
        job->pointers[line] = low;
    }
}

typedef struct axf_add_pointers_job {
    const int64_t *first;
    const int64_t *second; /* or NULL */
    int64_t base;
    int64_t *sum;
} axf_add_pointers_job;

AXF_INLINE void axf_add_pointers(const axf_add_pointers_job *job, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        job->sum[i] = job->first[i] + (job->second ? job->second[i] : 0) + job->base;
    }
}

/* Finds the first stored entry that has the place of an earlier one. The order is sorted, stably.
 */
typedef struct axf_find_repeat_job {
    axf_entries entries;
    axf_order order;
    int64_t *first;
} axf_find_repeat_job;

AXF_INLINE void axf_find_repeat(const axf_find_repeat_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    int64_t first = AXF_NONE_FOUND;
    axf_spot last = axf_spot_in(entries, &job->order, -1, begin);
    int64_t last_minor = axf_minor_at(entries, last);
    for (int64_t i = begin; i < end; i++) {
        axf_look_ahead(entries, &job->order, i, end, true, true, false);
        axf_spot spot = axf_spot_in(entries, &job->order, last.line, i + 1);
        int64_t minor = axf_minor_at(entries, spot);
        if (spot.line == last.line && minor == last_minor) {
            first = axf_min(first,
                            spot.at + (entries->padded ? entries->lines.pointers[spot.line] : 0));
        }
        last = spot;
        last_minor = minor;
    }
    axf_note_first(job->first, first);
}

/* Writes entry i of the result. With two orders, each of its lines is a line of the first and then
 * the same line of the second, and its pointers are the sums of theirs: so they cannot disagree. */
typedef struct axf_fill_job {
    axf_entries entries;
    axf_order first;
    axf_order second;
    axf_lines lines; /* the result's; only with two orders */
    void *majors;    /* or NULL */
    void *minors;
    int index_size;
    int base;
    void *values;
} axf_fill_job;

AXF_INLINE void axf_fill_entry(const axf_fill_job *job, const axf_order *order, axf_spot spot,
                               int64_t major, int64_t minor, int64_t i) {
    const axf_entries *entries = &job->entries;
    axf_copy_value(axf_size(entries->type), entries->parts, entries->values,
                   axf_value_at(entries, spot), job->values, i,
                   order->mirrored && major != minor ? axf_sign_bit(entries->type) : 0);
    axf_store_word(job->index_size, job->minors, i, (uint64_t)(minor + job->base));
    if (job->majors) {
        axf_store_word(job->index_size, job->majors, i, (uint64_t)(major + job->base));
    }
}

AXF_INLINE void axf_fill(const axf_fill_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    const axf_order *order = &job->first;
    axf_spot spot = {-1, 0};
    for (int64_t i = begin; i < end; i++) {
        axf_look_ahead(entries, order, i, end, true, true, true);
        spot = axf_spot_in(entries, order, spot.line, i);
        /* Where the minor index rises, only COO has a use for it. */
        int64_t minor = order->by_minor && !job->majors ? -1 : axf_minor_at(entries, spot);
        axf_fill_entry(job, order, spot, order->by_minor ? minor : spot.line,
                       order->by_minor ? spot.line : minor, i);
    }
}

typedef axf_fill_job axf_fill_both_job;

AXF_INLINE void axf_fill_both(const axf_fill_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    int64_t line = -1;
    for (int64_t i = begin; i < end; i++) {
        line = axf_next_line(&job->lines, line, i);
        int64_t first_end = job->first.pointers[line + 1];
        int64_t at = i - job->second.pointers[line];
        const axf_order *order = at < first_end ? &job->first : &job->second;
        at = at < first_end ? at : i - first_end;
        axf_spot spot = {line, at};
        if (order->tickets) {
            spot = axf_redeem(entries, order, at);
        } else if (entries->padded) {
            spot.at -= entries->lines.pointers[line];
        }
        axf_fill_entry(job, order, spot, line,
                       order->by_minor ? spot.line : axf_minor_at(entries, spot), i);
    }
}

/* Of sorted COO, marks with 1 the first entry at each place, or else each that is not zero. */
typedef struct axf_mark_kept_job {
    axf_entries entries;
    bool nonzero;
    int64_t *marks;
    int64_t *kept;
} axf_mark_kept_job;

AXF_INLINE void axf_mark_kept(const axf_mark_kept_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->entries;
    int size = axf_size(entries->type);
    uint64_t sign = axf_is_float(entries->type) ? axf_sign_bit(entries->type) : 0;
    for (int64_t i = begin; i < end; i++) {
        if (job->nonzero) {
            uint64_t bits = axf_load_bits(size, entries->values, i * entries->parts) |
                            axf_load_bits(size, entries->values, (i + 1) * entries->parts - 1);
            job->marks[i] = (bits & ~sign) != 0;
        } else {
            job->marks[i] =
                i == 0 ||
                axf_load_index(&entries->minor, i) != axf_load_index(&entries->minor, i - 1) ||
                axf_load_index(&entries->major, i) != axf_load_index(&entries->major, i - 1);
        }
    }
}

/* After a prefix sum of the marks, lists those entries and then the count. One more item than
 * entries. */
typedef axf_mark_kept_job axf_list_kept_job;

AXF_INLINE void axf_list_kept(const axf_list_kept_job *job, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        if (i == job->entries.count || job->marks[i + 1] != job->marks[i]) {
            job->kept[job->marks[i]] = i;
        }
    }
}

#endif
