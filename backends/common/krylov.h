/* Kernels on the long vectors of a Krylov method, whose bits do not depend on the walk.
 *
 * A vector is a run of doubles, cut into blocks of AXF_KRYLOV_ROWS rows of AXF_KRYLOV_LANES. A dot
 * product has one partial sum for each lane of each block, which takes its rows in turn, by fma. So
 * a warp reads whole rows, and so do a CPU's vector registers. A complex vector is its parts in
 * turn, and i times it serves as one more real vector. */
#ifndef AXF_COMMON_KRYLOV_H
#define AXF_COMMON_KRYLOV_H

#include "backends/common/bits.h"
#include "backends/common/types.h"

/* Changing any of the first three changes the results' bits. */
enum {
    AXF_KRYLOV_LANES = 32,
    AXF_KRYLOV_ROWS = 32,
    AXF_KRYLOV_FOLDS = 1024, /* the most partial sums that the host adds */
    AXF_KRYLOV_BLOCK = AXF_KRYLOV_LANES * AXF_KRYLOV_ROWS,
    AXF_KRYLOV_TERMS = 8
};

typedef struct axf_summand {
    const double *vector;
    double factor;
    bool turned; /* it stands for i times the vector */
} axf_summand;

/* An item is a lane of a block, and makes that partial sum.
 *   krylov_dots     sum t is the dot product of term t, without its factor, and the target.
 *   krylov_combine  the target becomes the sum of the terms, taken in turn, and sum 0 its squared
 *                   norm. It may be among them, unless turned. */
typedef struct axf_krylov_dots_job {
    double *target;
    int64_t length;
    axf_summand terms[AXF_KRYLOV_TERMS];
    int count;
    double *partials; /* [sum][item] */
    int64_t items;
} axf_krylov_dots_job;

typedef axf_krylov_dots_job axf_krylov_combine_job;

AXF_INLINE int64_t axf_lane_start(int64_t item) {
    return item / AXF_KRYLOV_LANES * AXF_KRYLOV_BLOCK + item % AXF_KRYLOV_LANES;
}

/* A lane's next four elements, so that a GPU thread has as many loads in flight. */
typedef struct axf_four {
    double a, b, c, d;
} axf_four;

/* Past the end they are zero. */
AXF_INLINE axf_four axf_load_four(const double *vector, bool turned, int64_t at, int64_t length) {
    const int64_t row = AXF_KRYLOV_LANES;
    int64_t from = turned ? at ^ 1 : at;
    axf_four x = {vector[from], from + row < length ? vector[from + row] : 0.0,
                  from + 2 * row < length ? vector[from + 2 * row] : 0.0,
                  from + 3 * row < length ? vector[from + 3 * row] : 0.0};
    axf_four negated = {-x.a, -x.b, -x.c, -x.d};
    return turned && at % 2 == 0 ? negated : x;
}

AXF_INLINE double axf_add_four(axf_four x, axf_four y, double sum) {
    return fma(x.d, y.d, fma(x.c, y.c, fma(x.b, y.b, fma(x.a, y.a, sum))));
}

AXF_INLINE void axf_krylov_dots(const axf_krylov_dots_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t first = axf_lane_start(item);
        int64_t stop = axf_min(first + AXF_KRYLOV_BLOCK, job->length);
        for (int t = 0; t < job->count; t++) {
            const axf_summand *term = &job->terms[t];
            double sum = 0.0;
            for (int64_t at = first; at < stop; at += (int64_t)4 * AXF_KRYLOV_LANES) {
                sum = axf_add_four(axf_load_four(term->vector, term->turned, at, job->length),
                                   axf_load_four(job->target, false, at, job->length), sum);
            }
            job->partials[t * job->items + item] = sum;
        }
    }
}

AXF_INLINE void axf_krylov_combine(const axf_krylov_combine_job *job, int64_t begin, int64_t end) {
    const int64_t row = AXF_KRYLOV_LANES;
    for (int64_t item = begin; item < end; item++) {
        int64_t first = axf_lane_start(item);
        int64_t stop = axf_min(first + AXF_KRYLOV_BLOCK, job->length);
        double squares = 0.0;
        for (int64_t at = first; at < stop; at += 4 * row) {
            axf_four sum = {0.0, 0.0, 0.0, 0.0};
            for (int t = 0; t < job->count; t++) {
                const axf_summand *term = &job->terms[t];
                axf_four x = axf_load_four(term->vector, term->turned, at, job->length);
                sum.a = fma(term->factor, x.a, sum.a);
                sum.b = fma(term->factor, x.b, sum.b);
                sum.c = fma(term->factor, x.c, sum.c);
                sum.d = fma(term->factor, x.d, sum.d);
            }
            job->target[at] = sum.a;
            if (at + row < stop) {
                job->target[at + row] = sum.b;
            }
            if (at + 2 * row < stop) {
                job->target[at + 2 * row] = sum.c;
            }
            if (at + 3 * row < stop) {
                job->target[at + 3 * row] = sum.d;
            }
            squares = axf_add_four(sum, sum, squares);
        }
        job->partials[item] = squares;
    }
}

/* An item is one of the AXF_KRYLOV_FOLDS of a sum, and adds every so-manyth partial in turn. */
typedef struct axf_krylov_fold_job {
    const double *partials;
    int64_t count; /* for each sum */
    double *folds;
} axf_krylov_fold_job;

AXF_INLINE void axf_krylov_fold(const axf_krylov_fold_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        const double *partials = job->partials + item / AXF_KRYLOV_FOLDS * job->count;
        double sum = 0.0;
#ifdef __CUDA_ARCH__
#pragma unroll 16
#endif
        for (int64_t i = item % AXF_KRYLOV_FOLDS; i < job->count; i += AXF_KRYLOV_FOLDS) {
            sum += partials[i];
        }
        job->folds[item] = sum;
    }
}

/* SplitMix64's output function. */
AXF_INLINE uint64_t axf_scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/* An item is a double, which becomes a random one between -1 and 1, and never 0. */
typedef struct axf_krylov_draw_job {
    double *target;
    uint64_t key;
} axf_krylov_draw_job;

AXF_INLINE void axf_krylov_draw(const axf_krylov_draw_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        uint64_t bits = axf_scramble(job->key + (uint64_t)item * 0x9e3779b97f4a7c15U);
        job->target[item] = (double)(((int64_t)bits >> 11) | 1) * 0x1p-52;
    }
}

/* An item is an element of any type, which becomes `parts` doubles, times a power of two. */
typedef struct axf_krylov_widen_job {
    const void *source;
    axf_type type;
    int source_parts;
    int64_t stride; /* in elements */
    double *target;
    int parts;
    double factor;
} axf_krylov_widen_job;

AXF_INLINE void axf_krylov_widen(const axf_krylov_widen_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        for (int part = 0; part < job->parts; part++) {
            int64_t at = item * job->stride * job->source_parts + part;
            double x =
                part < job->source_parts ? axf_load_rounded(job->type, job->source, at) : 0.0;
            job->target[item * job->parts + part] = x * job->factor;
        }
    }
}

/* An item is an element, whose size is its magnitude, or the square of that if it is complex. */
enum {
    AXF_PEAK_SIZE,  /* the bits of the largest size */
    AXF_PEAK_FIRST, /* the first element whose size is not below the bar */
    AXF_PEAK_TALLIES
};

typedef struct axf_krylov_peak_job {
    const double *vector;
    int parts;
    double bar;
    int64_t *tallies;
} axf_krylov_peak_job;

AXF_INLINE void axf_krylov_peak(const axf_krylov_peak_job *job, int64_t begin, int64_t end) {
    int64_t largest = 0;
    int64_t first = AXF_NONE_FOUND;
    for (int64_t item = begin; item < end; item++) {
        const double *x = job->vector + item * job->parts;
        double size = fabs(job->parts == 2 ? fma(x[0], x[0], fma(x[1], x[1], 0.0)) : x[0]);
        largest = axf_max(largest, (int64_t)axf_double_bits(size));
        first = size < job->bar ? first : axf_min(first, item);
    }
    axf_atomic_max(&job->tallies[AXF_PEAK_SIZE], largest);
    axf_note_first(&job->tallies[AXF_PEAK_FIRST], first);
}

#endif
