/* What the cpu backend's walk over products hands to its inner loops.
 *
 * Where either factor is complex, neighbouring lanes take the two parts of an element, and both
 * take a real factor whole.
 *
 * add_products adds the rows of a block to running sums; under AXF_DOT_QUICK it must run with
 * rounding toward minus infinity. It may add zeros to the rest of the last vector.
 * enclose_products turns `count` running sums into enclosures, in place. Unless `joined` is NULL,
 * it then merges each two into one there. */
#ifndef AXF_CPU_DOT_H
#define AXF_CPU_DOT_H

#include "backends/common/dot.h"

typedef enum cpu_spacing {
    CPU_ADJACENT, /* lane i takes number i */
    CPU_REPEATED, /* all take the same element */
    CPU_LISTED
} cpu_spacing;

/* Lane i takes the number at offsets[i] + row * row_stride. Unless the spacing is CPU_LISTED, only
 * the first vector's offsets are there. */
typedef struct cpu_factors {
    const void *data;
    axf_type type;
    cpu_spacing spacing;
    const int64_t *offsets;
    int64_t row_stride;
    bool by_lane; /* a lane's rows lie closer together than the lanes */
} cpu_factors;

typedef struct cpu_dot_block {
    cpu_factors a;
    cpu_factors b;
    axf_dot_method method;
    bool crosswise;     /* each lane takes a part of the complex product, and not only its own two
                           numbers' */
    bool negated[2][2]; /* for product k, in even and odd lanes */
    int64_t width;
    int64_t rows; /* at least 1 */
    bool fresh;   /* the lanes start from zero */
} cpu_dot_block;

/* An operand as the loops read it. */
typedef struct cpu_stream {
    const char *data;
    bool narrow;
    int64_t lane_bytes; /* 0 if every step takes the same numbers */
    int64_t row_bytes;
    int64_t ahead; /* of the prefetch */
} cpu_stream;

/* Whole vectors of a block. */
typedef struct cpu_patch {
    cpu_stream a;
    cpu_stream b;
    int64_t width;
    int64_t rows;
    bool fresh;
    bool probed; /* its NaNs and infinities are those of the true products */
} cpu_patch;

#endif
