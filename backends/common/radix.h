/* One pass of a stable radix sort, for a backend without a library for it. Item i is span i of the
 * pairs. Its time does not depend on how the keys are distributed. */
#ifndef AXF_COMMON_RADIX_H
#define AXF_COMMON_RADIX_H

#include "backends/common/layout.h"

typedef struct axf_radix_count_job {
    axf_pairs pairs;
    int shift;
    int64_t digits; /* a power of two */
    int64_t span;
    int64_t spans;
    int64_t *table;   /* [digits, spans]: counts, and after their prefix sum first places */
    int64_t *running; /* [spans, digits], so that threads share no cache line while they count */
} axf_radix_count_job;
typedef axf_radix_count_job axf_radix_move_job;

AXF_INLINE void axf_radix_count(const axf_radix_count_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t *counts = job->running + item * job->digits;
        for (int64_t d = 0; d < job->digits; d++) {
            counts[d] = 0;
        }
        int64_t stop = axf_min((item + 1) * job->span, job->pairs.count);
        for (int64_t i = item * job->span; i < stop; i++) {
            uint64_t key = axf_load_word(job->pairs.key_size, job->pairs.keys, i);
            counts[key >> job->shift & (uint64_t)(job->digits - 1)]++;
        }
        for (int64_t d = 0; d < job->digits; d++) {
            job->table[d * job->spans + item] = counts[d];
        }
    }
}

AXF_INLINE void axf_radix_move(const axf_radix_move_job *job, int64_t begin, int64_t end) {
    const axf_pairs *pairs = &job->pairs;
    for (int64_t item = begin; item < end; item++) {
        int64_t *places = job->running + item * job->digits;
        for (int64_t d = 0; d < job->digits; d++) {
            places[d] = job->table[d * job->spans + item];
        }
        int64_t stop = axf_min((item + 1) * job->span, pairs->count);
        for (int64_t i = item * job->span; i < stop; i++) {
            uint64_t key = axf_load_word(pairs->key_size, pairs->keys, i);
            int64_t place = places[key >> job->shift & (uint64_t)(job->digits - 1)]++;
            axf_store_word(pairs->key_size, pairs->spare_keys, place, key);
            axf_store_word(pairs->ticket_size, pairs->spare_tickets, place,
                           axf_load_word(pairs->ticket_size, pairs->tickets, i));
        }
    }
}

#endif
