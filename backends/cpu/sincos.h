/* The sine and cosine of common/sincos.h on vectors, with the same bits in each lane. A file that
 * includes this must include cpu/vector.h itself, to be compiled for each instruction set. */
#ifndef AXF_CPU_SINCOS_H
#define AXF_CPU_SINCOS_H

#include "backends/common/sincos.h"
#include "backends/cpu/vector.h"

AXF_INLINE bool any_lane_above(reals x, double limit) {
#if WIDTH == 8
    return _mm512_cmp_pd_mask(x, broadcast(limit), _CMP_GT_OQ) != 0;
#elif WIDTH == 4
    return _mm256_movemask_pd((reals)(x > limit)) != 0;
#else
    return x[0] > limit || x[1] > limit;
#endif
}

/* The lanes of a where the top bit of `which` is set, and the others of b. */
AXF_INLINE reals pick_lanes(naturals which, reals a, reals b) {
#if WIDTH == 8
    return _mm512_mask_blend_pd(_mm512_movepi64_mask((__m512i)which), b, a);
#elif WIDTH == 4
    return _mm256_blendv_pd(b, a, (reals)which);
#else
    naturals mask = -(which >> 63);
    return (reals)(((naturals)a & mask) | ((naturals)b & ~mask));
#endif
}

/* For |x| <= AXF_SINCOS_SMALL. */
AXF_INLINE void sincos_small(reals x, reals *sine, reals *cosine) {
    AXF_SINCOS_REDUCED(reals, fused, broadcast, x, *sine, *cosine);
}

AXF_INLINE void sincos_turned(reals r, naturals n, reals *sine, reals *cosine) {
    reals s;
    reals c;
    sincos_small(r, &s, &c);
    *sine = (reals)((naturals)pick_lanes(n << 63, c, s) ^ (n >> 1) << 63);
    *cosine = (reals)((naturals)pick_lanes(n << 63, s, c) ^ ((n + 1) >> 1) << 63);
}

/* For |x| < AXF_SINCOS_NEAR. */
AXF_INLINE void sincos_near(reals x, reals *sine, reals *cosine) {
    reals turns;
    reals r;
    AXF_SINCOS_REDUCE(reals, fused, broadcast, x, turns, r);
    sincos_turned(r, (naturals)turns, sine, cosine);
}

/* The sines, then the cosines. */
AXF_OUT_OF_LINE void sincos_by_lane(reals x, double *both) {
    for (int i = 0; i < WIDTH; i++) {
        axf_sincos(x[i], &both[i], &both[WIDTH + i]);
    }
}

AXF_INLINE void sincos_reals(reals x, reals *sine, reals *cosine) {
    if (__builtin_expect(any_lane_above(magnitude(x), AXF_SINCOS_NEAR * (1 - 0x1p-53)), 0)) {
        double both[2 * WIDTH];
        sincos_by_lane(x, both);
        *sine = load_reals(both);
        *cosine = load_reals(both + WIDTH);
    } else {
        sincos_near(x, sine, cosine);
    }
}

#endif
