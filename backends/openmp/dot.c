/* The OpenMP backend's fast path for products. An item takes both parts of a complex column. */
#include "backends/openmp/dot.h"
#include "backends/openmp/outlet.h"

typedef struct multiplying {
    omp_products walk;
    omp_outlet out;
} multiplying;

typedef struct parts {
    axf_enclosure real;
    axf_enclosure imaginary;
} parts;

#pragma omp declare target

/* A device hides the wait for memory only if several loads are under way before the first add. */
#define ADD_BATCHES(size)                                                                          \
    for (; s.count >= (size);                                                                      \
         s.count -= (size), s.a += (size)*s.a_stride, s.b += (size)*s.b_stride) {                  \
        axf_number a[size];                                                                        \
        axf_number b[size];                                                                        \
        OMP_PRAGMA(GCC unroll size)                                                                \
        for (int64_t i = 0; i < (size); i++) {                                                     \
            a[i] = axf_load_number(kind.a_type, kind.a_parts, a_data, s.a + i * s.a_stride);       \
            b[i] = axf_load_number(kind.b_type, kind.b_parts, b_data, s.b + i * s.b_stride);       \
        }                                                                                          \
        OMP_PRAGMA(GCC unroll size)                                                                \
        for (int i = 0; i < (size); i++) {                                                         \
            axf_lane_add_part(method, kind, negated, &real, a[i], b[i], 0);                        \
            if (kind.parts == 2) {                                                                 \
                axf_lane_add_part(method, kind, negated, &imaginary, a[i], b[i], 1);               \
            }                                                                                      \
        }                                                                                          \
    }

/* batch is 1, 4, 8 or 16. */
AXF_INLINE parts add_products(axf_dot_method method, axf_dot_kind kind, int batch,
                              const omp_products *walk, omp_cursor cursor) {
    const void *a_data = walk->products.a.data;
    const void *b_data = walk->products.b.data;
    unsigned negated = walk->products.negated;
    axf_lane real = axf_empty_lane();
    axf_lane imaginary = axf_empty_lane();
    while (cursor.row < cursor.end) {
        omp_stretch s = omp_next_stretch(walk, cursor.column, &cursor);
        if (batch == 16) {
            ADD_BATCHES(16)
        } else if (batch == 8) {
            ADD_BATCHES(8)
        } else if (batch == 4) {
            ADD_BATCHES(4)
        }
        ADD_BATCHES(1)
    }
    return (parts){axf_enclose_products(method, &real), axf_enclose_products(method, &imaginary)};
}

AXF_INLINE void multiply_item(multiplying *job, int64_t item) {
    const omp_products *walk = &job->walk;
    const axf_products *p = &walk->products;
    omp_cursor cursor = omp_start(&walk->a, item);
    parts sums;
    if (!p->precise && axf_is_like_dot(p, AXF_F32, 1)) {
        sums = add_products(AXF_DOT_QUICK, axf_like_dot(p, AXF_F32, 1), 16, walk, cursor);
    } else if (!p->precise && axf_is_like_dot(p, AXF_F32, 2)) {
        sums = add_products(AXF_DOT_QUICK, axf_like_dot(p, AXF_F32, 2), 8, walk, cursor);
    } else if (axf_is_like_dot(p, AXF_F64, 1)) {
        sums = add_products(AXF_DOT_WIDE, axf_like_dot(p, AXF_F64, 1), 8, walk, cursor);
    } else if (axf_is_like_dot(p, AXF_F64, 2)) {
        sums = add_products(AXF_DOT_WIDE, axf_like_dot(p, AXF_F64, 2), 4, walk, cursor);
    } else {
        sums = add_products(AXF_DOT_WIDE, axf_any_dot(p), 1, walk, cursor);
    }
    omp_emit(&job->out, cursor.column * p->parts, cursor.part, sums.real);
    if (p->parts == 2) {
        omp_emit(&job->out, 2 * cursor.column + 1, cursor.part, sums.imaginary);
    }
}

#pragma omp end declare target

OMP_KERNEL(launch_products, multiplying, multiply_item)

void omp_plan_products(const axf_queue *queue, const axf_products *products, int64_t columns,
                       omp_products *walk) {
    axf_terms first = axf_as_terms(products, &products->a);
    walk->products = *products;
    omp_plan_spread(queue, &first, columns, &walk->a);
    walk->b = walk->a;
    omp_lay_rows(&products->b.reduced, &walk->b);
}

static axfold_status multiply(axf_queue *queue, const axf_products *products, omp_outlet *out,
                              axfold_error *error) {
    multiplying job;
    omp_plan_products(queue, products, products->columns, &job.walk);
    AXF_TRY(omp_open_parts(queue, job.walk.a.parts, out, &job.out, error));
    AXF_TRY(launch_products(queue, &job, job.walk.a.items, error));
    return omp_close_parts(queue, job.walk.a.parts, &job.out, out, error);
}

axfold_status omp_sum_products(axf_queue *queue, const axf_products *products,
                               const axf_result *result, axf_doubts *doubts, axfold_error *error) {
    omp_outlet out;
    AXF_TRY(omp_open_outlet(queue, result, &out, error));
    AXF_TRY(multiply(queue, products, &out, error));
    omp_close_outlet(&out, doubts);
    return AXFOLD_OK;
}

axfold_status omp_enclose_products(axf_queue *queue, const axf_products *products,
                                   double *enclosures, axfold_error *error) {
    omp_outlet out = {.use = OMP_MERGE,
                      .enclosures = enclosures,
                      .result.outputs = products->columns * products->parts};
    return multiply(queue, products, &out, error);
}
