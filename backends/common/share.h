/* Adding to enclosures and fixed-point accumulators that other threads add to as well, in any order
 * and without locks. `alone` says that no other thread does. */
#ifndef AXF_COMMON_SHARE_H
#define AXF_COMMON_SHARE_H

#include "backends/common/bits.h"
#include "backends/common/enclosure.h"
#include "backends/common/fixed.h"

/* Even 2^63 terms below this cannot overflow a double. */
#define AXF_LARGE_TERM 0x1p900

#ifndef __CUDA_ARCH__
AXF_INLINE double axf_exchange(double *shared, double x) {
    return axf_bits_double(
        __atomic_exchange_n((uint64_t *)shared, axf_double_bits(x), __ATOMIC_RELAXED));
}
#endif

/* Moves e.sum to a shared double, and adds what the rounding lost to e's rest and slack. */
AXF_INLINE axf_enclosure axf_deposit(double *shared, bool alone, axf_enclosure e) {
    while (e.sum != 0.0) {
#ifdef __CUDA_ARCH__
        /* Repeating the add on the value that it found shows its error. */
        (void)alone;
        double held = atomicAdd(shared, e.sum);
        AXF_CASCADE(double, fabs, held, e.rest, e.slack, e.sum);
        e.sum = 0.0;
#else
        /* Takes the value out, and on putting it back takes over what another thread left
         * meanwhile. Unlike a retried compare-and-swap, this merges the threads that collide. */
        double held = alone ? *shared : axf_exchange(shared, 0.0);
        AXF_CASCADE(double, fabs, held, e.rest, e.slack, e.sum);
        if (alone) {
            *shared = held;
        }
        e.sum = alone ? 0.0 : axf_exchange(shared, held);
#endif
    }
    return e;
}

/* Merges e into an array of enclosures. Its finite terms are all below AXF_LARGE_TERM. */
AXF_INLINE void axf_share_enclosure(double *fields, int64_t length, int64_t at, bool alone,
                                    axf_enclosure e) {
    e = axf_deposit(fields + at, alone, e);
    axf_enclosure rest = {e.rest, 0.0, e.slack, 0.0};
    rest = axf_deposit(fields + length + at, alone, rest);
    axf_enclosure slack = {rest.slack + fabs(rest.rest), 0.0, 0.0, 0.0};
    (void)axf_deposit(fields + 2 * length + at, alone, slack);
    axf_enclosure skipped = {e.skipped, 0.0, 0.0, 0.0};
    (void)axf_deposit(fields + 3 * length + at, alone, skipped);
}

/* Returns what was there before. */
AXF_INLINE int64_t axf_share_word(int64_t *word, bool alone, int64_t x) {
    return alone ? (*word += x) - x : axf_atomic_add(word, x);
}

/* Whoever finds a limb large passes some of it on. That keeps the value however many do so at once,
 * and the limb far from overflowing however many terms come. */
AXF_INLINE void axf_share_limb(int64_t *limb, bool alone, int64_t x) {
    if (x != 0) {
        int64_t before = axf_share_word(limb, alone, x);
        int64_t large = (int64_t)1 << 40;
        if (before > large || before < -large) {
            int64_t carry = before > 0 ? 64 : -64;
            (void)axf_share_word(limb, alone, -carry * ((int64_t)1 << 32));
            (void)axf_share_word(limb + 1, alone, carry);
        }
    }
}

/* Adds x to an accumulator for terms of this type. It is such a term, or for integers part of one.
 */
AXF_INLINE void axf_share_exactly(axf_type type, int64_t *words, bool alone, double x) {
    if (!axf_finite(x)) {
        int64_t *counts = words + axf_limbs(type);
        (void)axf_share_word(counts + AXF_PLUS_INFINITY, alone, !(x < 0.0));
        (void)axf_share_word(counts + AXF_MINUS_INFINITY, alone, !(x > 0.0));
    } else if (x != 0.0) {
        uint64_t bits = axf_double_bits(x);
        int field = (int)(bits >> 52 & 0x7ff);
        int normal = field != 0;
        uint64_t digits = bits << 12 >> 12 | (uint64_t)normal << 52;
        int position = field - normal + axf_least_exponent(AXF_F64) - axf_fixed_unit(type);
        digits >>= position < 0 ? -position : 0;
        position = position < 0 ? 0 : position;

        int64_t sign = x < 0.0 ? -1 : 1;
        int64_t upper = (int64_t)(digits >> (32 - (position & 31)));
        int64_t *limb = words + (position >> 5);
        axf_share_limb(limb, alone, sign * axf_low_half((int64_t)(digits << (position & 31))));
        axf_share_limb(limb + 1, alone, sign * axf_low_half(upper));
        axf_share_limb(limb + 2, alone, sign * (upper >> 32));
    }
}

#endif
