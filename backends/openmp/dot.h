/* How the OpenMP backend's items find the factors of their products. */
#ifndef AXF_OPENMP_DOT_H
#define AXF_OPENMP_DOT_H

#include "backends/common/dot.h"
#include "backends/openmp/queue.h"

/* One spread, laid over each operand. */
typedef struct omp_products {
    axf_products products;
    omp_spread a;
    omp_spread b;
} omp_products;

void omp_plan_products(const axf_queue *queue, const axf_products *products, int64_t columns,
                       omp_products *walk);

/* Terms that are evenly spaced in both. */
typedef struct omp_stretch {
    int64_t count;
    int64_t a;
    int64_t b;
    int64_t a_stride;
    int64_t b_stride;
} omp_stretch;

#pragma omp declare target

AXF_INLINE omp_stretch omp_next_stretch(const omp_products *walk, int64_t column, omp_cursor *at) {
    omp_cursor same = *at;
    int64_t a;
    int64_t b;
    omp_advance(&walk->b, &same, &b);
    int64_t count = omp_advance(&walk->a, at, &a);
    return (omp_stretch){count, a + axf_offset(&walk->products.a.kept, column),
                         b + axf_offset(&walk->products.b.kept, column), walk->a.rows.stride[0],
                         walk->b.rows.stride[0]};
}

#pragma omp end declare target

#endif
