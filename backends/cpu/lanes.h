/* The cpu backend's inner loops. Their files are compiled once for each instruction set. */
#ifndef AXF_CPU_LANES_H
#define AXF_CPU_LANES_H

#include "backends/common/enclosure.h"

/* The most lanes that are summed side by side. */
#define CPU_LANES 4096
/* A whole vector may be touched past the last lane. The odd pitch also keeps the fields of a lane
 * out of one cache set. */
#define CPU_PITCH ((int64_t)CPU_LANES + 40)

/* Running sums while terms are added, and after `enclose` an array of CPU_PITCH enclosures. */
typedef struct cpu_lanes {
    _Alignas(64) double fields[(AXF_ENCLOSURE_FIELDS + 1) * CPU_PITCH];
} cpu_lanes;

/* Lane i takes the elements at i * lane_stride + row * row_stride. */
typedef struct cpu_block {
    const void *data;
    int64_t width;
    int64_t lane_stride;
    int64_t rows; /* at least 1 */
    int64_t row_stride;
    bool fresh;  /* the lanes start from zero */
    bool paired; /* the lanes take real and imaginary parts in turn */
} cpu_block;

typedef void (*cpu_adder)(const cpu_block *block, double *lanes);

struct cpu_dot_block;

typedef struct cpu_simd {
    const char *name;
    int step; /* the adders work on this many lanes at once */

    /* The adders of float16 and float32 must run with rounding toward minus infinity. Those that
     * add a part of a vector leave the rest of it as it was, or zero if it is fresh. */
    cpu_adder (*adder)(axf_type type, bool skip_nan);
    /* Turns running sums into enclosures, in place. */
    void (*enclose)(axf_type type, bool skip_nan, double *lanes, int64_t count);
    void (*merge)(double *into, int64_t into_length, const double *from, int64_t from_length,
                  int64_t count);
    /* Stores `count` consecutive outputs of a float32 or 64-bit result. Returns false if any is
     * in doubt. */
    bool (*round)(const double *enclosures, int64_t length, int64_t count, const axf_result *result,
                  void *out);
    /* A short cut from the terms to consecutive outputs of their own type, float32 or float64, for
     * at least two rows of whole steps. Returns false unless every sum was exact. */
    bool (*sum_few)(axf_type type, const cpu_block *block, void *out);
    void (*items)(axf_kernel kernel, const void *job, int64_t begin, int64_t end);
    /* See dot.h. */
    void (*add_products)(const struct cpu_dot_block *block, double *lanes);
    void (*enclose_products)(const struct cpu_dot_block *block, double *lanes, int64_t count,
                             double *joined);
} cpu_simd;

extern const cpu_simd cpu_simd_portable;
extern const cpu_simd cpu_simd_avx2;
extern const cpu_simd cpu_simd_avx512;

#endif
