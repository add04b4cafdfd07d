/* Settling short segments in the order that suits a cache. */
#include "backends/common/wide_settle.h"
#include "backends/cpu/vector.h"

enum {
    /* Limbs that one loop over a segment's rows sums. */
    ABREAST = 4,
    /* Segments that are settled a limb at a time, where the rows are broken. */
    BATCH = 256
};

AXF_INLINE void finish(const axf_wide_settle_job *job, int64_t segment, axf_wide_state *state) {
    int64_t width = job->segments.width;
    axf_wide_flag(job, segment,
                  axf_wide_extend(job, AXF_BY_WORDS, segment, axf_limbs_of(width),
                                  axf_wide_all_limbs(width, job->totals.width), 1, state->carry,
                                  state));
}

AXF_INLINE void settle_words(const axf_wide_settle_job *job, const axf_wide_terms *terms,
                             int64_t step, int64_t limb, int count, axf_wide_state *state) {
    axf_limb_sum sums[ABREAST] = {{0, 0}};
    uint64_t flip = axf_wide_flip(&job->segments, limb + count - 1);
    for (int64_t row = 0; row < terms->rows; row++) {
        const uint8_t *low = terms->low + row * job->tile.row_stride + 8 * limb * step;
#pragma GCC unroll 4
        for (int k = 0; k < count; k++) {
            uint64_t value = axf_load_limb(AXF_BY_WORDS, low + 8 * step * k, step, 8);
            axf_add_to_limb(&sums[k], k == count - 1 ? value ^ flip : value, 0);
        }
    }
    axf_wide_unflip(&job->segments, limb + count - 1, terms->rows, &sums[count - 1]);
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
        axf_wide_put(job, AXF_BY_WORDS, terms->segment, limb + k, axf_wide_carry(sums[k], state),
                     state);
    }
}

/* A top limb of fewer than 8 bytes is the upper part of the row's last word. */
AXF_INLINE axf_limb_sum sum_top(const axf_wide_settle_job *job, const axf_wide_terms *terms,
                                int64_t step) {
    int64_t width = job->segments.width;
    uint64_t flip = axf_wide_flip(&job->segments, width / 8);
    axf_limb_sum sum = {0, 0};
    for (int64_t row = 0; row < terms->rows; row++) {
        const uint8_t *low = terms->low + row * job->tile.row_stride + (width - 8) * step;
        uint64_t word = axf_load_limb(AXF_BY_WORDS, low, step, 8);
        axf_add_to_limb(&sum, word >> (64 - 8 * (width & 7)) ^ flip, 0);
    }
    axf_wide_unflip(&job->segments, width / 8, terms->rows, &sum);
    return sum;
}

AXF_INLINE void settle_rows(const axf_wide_settle_job *job, int64_t step, int64_t begin,
                            int64_t end) {
    int64_t words = job->segments.width / 8;
    for (int64_t entry = begin; entry < end; entry++) {
        axf_wide_terms terms = axf_wide_terms_of(job, entry);
        if (terms.segment < 0) {
            continue;
        }
        axf_wide_state state = {0, 0, 0};
        int64_t limb = 0;
        for (; limb + ABREAST <= words; limb += ABREAST) {
            settle_words(job, &terms, step, limb, ABREAST, &state);
        }
        for (; limb < words; limb++) {
            settle_words(job, &terms, step, limb, 1, &state);
        }
        if (8 * words < job->segments.width) {
            axf_limb_sum sum =
                words ? sum_top(job, &terms, step) : axf_wide_limb(job, &terms, 0, 0, 0);
            uint64_t value = axf_wide_carry(sum, &state);
            axf_wide_put(job, AXF_BY_WORDS, terms.segment, limb, value, &state);
        }
        finish(job, terms.segment, &state);
    }
}

/* Reads 8 columns at a time, since all of them at once would evict each other. */
AXF_INLINE void settle_columns(const axf_wide_settle_job *job, int64_t begin, int64_t end) {
    axf_wide_terms terms[BATCH];
    axf_wide_state states[BATCH];
    int count = 0;
    for (int64_t entry = begin; entry < end; entry++) {
        terms[count] = axf_wide_terms_of(job, entry);
        states[count] = (axf_wide_state){0, 0, 0};
        count += terms[count].segment >= 0;
    }
    for (int64_t limb = 0; limb < axf_limbs_of(job->segments.width); limb++) {
        for (int i = 0; i < count; i++) {
            uint64_t value = axf_wide_carry(axf_wide_limb(job, &terms[i], limb, 0, 0), &states[i]);
            axf_wide_put(job, AXF_BY_WORDS, terms[i].segment, limb, value, &states[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        finish(job, terms[i].segment, &states[i]);
    }
}

bool FOR_PATH(cpu_wide_settle)(const axf_wide_settle_job *job, int64_t begin, int64_t end) {
    /* No store of a total can change a copy, so its fields stay in registers. */
    const axf_wide_settle_job own = *job;
    if (own.of_slots || own.pieces != 1) {
        return false;
    }
    int64_t first = begin * own.bundle;
    int64_t last = axf_min(end * own.bundle, own.entries);
    if (own.tile.column_stride != 1) {
        for (; first < last; first += BATCH) {
            settle_columns(&own, first, axf_min(first + BATCH, last));
        }
    } else if (own.segments.big_endian) {
        settle_rows(&own, -1, first, last);
    } else {
        settle_rows(&own, 1, first, last);
    }
    return true;
}
