/* One running sum in registers, for the backends that give each thread its own: up to AXF_MAX_RUN
 * terms of one type, then an enclosure. Fields that a type does not use are optimised away. */
#ifndef AXF_COMMON_LANE_H
#define AXF_COMMON_LANE_H

#include "backends/common/enclosure.h"

typedef struct axf_lane {
    double sum;
    double rest; /* or, with directed rounding, the upper end of an interval that starts at sum */
    double slack;
    double probe;
    int64_t low;
    int64_t high;
    int32_t skipped;
} axf_lane;

AXF_INLINE axf_lane axf_empty_lane(void) {
    axf_lane lane = {0.0, 0.0, 0.0, 0.0, 0, 0, 0};
    return lane;
}

AXF_INLINE void axf_lane_add_float(axf_type type, axf_lane *lane, double x) {
    if (type == AXF_F64) {
        AXF_CASCADE(double, fabs, lane->sum, lane->rest, lane->slack, x);
        lane->probe = fma(x, AXF_PROBE_SCALE, lane->probe);
        return;
    }
#ifdef __CUDA_ARCH__
    lane->sum = __dadd_rd(lane->sum, x);
    lane->rest = __dadd_ru(lane->rest, x);
#else
    /* A double holds narrower terms almost always exactly, so one stage of the cascade will do. */
    double lost;
    AXF_TWO_SUM(double, lane->sum, x, lost);
    lane->slack += fabs(lost);
#endif
}

AXF_INLINE void axf_lane_add_integer(axf_type type, axf_lane *lane, int64_t x) {
    if (axf_size(type) == 8) {
        lane->low += axf_low_half(x);
        lane->high += axf_high_half(type, x);
    } else {
        lane->low += x;
    }
}

AXF_INLINE void axf_lane_add(axf_type type, axf_lane *lane, const void *data, int64_t at) {
    if (axf_is_float(type)) {
        axf_lane_add_float(type, lane, axf_load_float(type, data, at));
    } else {
        axf_lane_add_integer(type, lane, axf_load_integer(type, data, at));
    }
}

AXF_INLINE void axf_lane_add_unless_nan(axf_type type, axf_lane *lane, const void *data, int64_t at,
                                        int partner) {
    bool skip = axf_is_nan(type, data, at, partner);
    lane->skipped += skip;
    axf_lane_add_float(type, lane, skip ? 0.0 : axf_load_float(type, data, at));
}

AXF_INLINE axf_enclosure axf_lane_enclosure(axf_type type, const axf_lane *lane) {
    if (!axf_is_float(type)) {
        return axf_enclose_halves((double)lane->high, (double)lane->low);
    }
    axf_enclosure e = {lane->sum, lane->rest, lane->slack, (double)lane->skipped};
    if (type == AXF_F64) {
        return axf_enclose_cascade(e, lane->probe);
    }
#ifdef __CUDA_ARCH__
    return axf_enclose_interval(lane->sum, lane->rest, e.skipped);
#else
    return e;
#endif
}

#endif
