/* Adding one partial state's numbers to the sums of those before it. */
#ifndef AXF_COMMON_MERGE_H
#define AXF_COMMON_MERGE_H

#include "backends/common/bits.h"
#include "backends/common/terms.h"

/* An item is an output. Both are arrays of enclosures. */
typedef struct axf_merge_heads_job {
    double *sums;
    const double *heads;
    int64_t outputs;
} axf_merge_heads_job;

AXF_INLINE void axf_merge_heads(const axf_merge_heads_job *job, int64_t begin, int64_t end) {
    for (int64_t o = begin; o < end; o++) {
        axf_put_enclosure(job->sums, job->outputs, o,
                          axf_merge(axf_get_enclosure(job->sums, job->outputs, o),
                                    axf_get_enclosure(job->heads, job->outputs, o)));
    }
}

/* digits * 2^exponent more for an accumulator of the type AXF_PRODUCTS, or for one of its counts.
 */
typedef struct axf_addend {
    int64_t pick;
    int64_t digits;   /* below 2^53 in magnitude */
    int32_t exponent; /* if count is negative */
    int32_t count;
} axf_addend;

/* An item is an addend. */
typedef struct axf_merge_addends_job {
    const axf_addend *addends;
    int64_t *words;
} axf_merge_addends_job;

/* No limb gets more than 2^32, so it can take 2^31 of them without a carry. */
AXF_INLINE void axf_merge_addends(const axf_merge_addends_job *job, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        axf_addend addend = job->addends[i];
        int64_t *words = job->words + addend.pick * axf_words(AXF_PRODUCTS);
        if (addend.count >= 0) {
            axf_atomic_add(words + axf_limbs(AXF_PRODUCTS) + addend.count, addend.digits);
            continue;
        }
        int position = addend.exponent - axf_fixed_unit(AXF_PRODUCTS);
        int64_t sign = addend.digits < 0 ? -1 : 1;
        int64_t size = sign * addend.digits;
        words += position >> 5;
        int64_t limb = axf_low_half((int64_t)((uint64_t)size << (position & 31)));
        for (size >>= 32 - (position & 31); limb != 0 || size != 0; size >>= 32) {
            axf_atomic_add(words++, sign * limb);
            limb = axf_low_half(size);
        }
    }
}

#endif
