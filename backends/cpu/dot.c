/* The cpu backend's fast path for products. One operand is walked as the terms of a sum would be,
 * and the other follows it. */
#include "backends/cpu/dot.h"
#include "backends/cpu/strips.h"

#include <stdlib.h>

enum {
    /* Nearly every product widens an interval, by more as the sum grows. */
    RUN = 512,
    /* The lanes of the widest vectors' step. Narrower groups are gathered side by side. */
    FULL_STEP = 16
};

typedef struct operand {
    const axf_factors *factors;
    axf_dims groups;
    axf_dims rows;
    int64_t offsets[CPU_LANES];
} operand;

typedef struct multiplying {
    cpu_strips strips;
    cpu_walk walk; /* in whole elements */
    int parts;     /* lanes for each */
    bool joins_pairs;
    cpu_dot_block block; /* what all blocks have in common */
    operand a;
    operand b;
} multiplying;

/* Adds rows [begin, end) to running sums that start from zero. */
static void add_rows(const multiplying *job, const cpu_strip *s, int64_t begin, int64_t end,
                     double *running) {
    const cpu_walk *walk = &job->walk;
    const operand *a = &job->a;
    const operand *b = &job->b;
    cpu_dot_block block = job->block;
    int64_t blocks = walk->joined ? 1 : s->groups;
    int64_t width = s->groups / blocks * walk->fold * walk->period * job->parts;
    int64_t run = walk->rows.extent[0];
    int64_t a_start = axf_offset(&a->groups, s->group);
    int64_t b_start = axf_offset(&b->groups, s->group);
    for (int64_t row = begin; row < end;) {
        int64_t left = run - row % run;
        int64_t rows = axf_min(left, end - row);
        int64_t a_at = a_start + axf_offset(&a->rows, row);
        int64_t b_at = b_start + axf_offset(&b->rows, row);
        for (int64_t i = 0; i < blocks; i++) {
            block.a.data =
                axf_element(block.a.type, a->factors->data, a_at + i * a->groups.stride[0]);
            block.b.data =
                axf_element(block.b.type, b->factors->data, b_at + i * b->groups.stride[0]);
            block.width = width;
            block.rows = rows;
            block.fresh = row == begin;
            job->strips.simd->add_products(&block, running + i * width);
            if (rows == left && walk->tail) {
                block.a.data = axf_element(block.a.type, block.a.data, rows * block.a.row_stride);
                block.b.data = axf_element(block.b.type, block.b.data, rows * block.b.row_stride);
                block.width = walk->tail * job->parts;
                block.rows = 1;
                block.fresh = false;
                job->strips.simd->add_products(&block, running + i * width);
            }
        }
        row += rows;
    }
}

static void enclose_rows(const cpu_strips *what, const cpu_strip *s, int64_t begin, int64_t end,
                         double *lanes, double *spare) {
    const multiplying *job = (const multiplying *)what;
    bool interval = job->block.method == AXF_DOT_QUICK;
    if (interval) {
        cpu_round_down(true);
    }
    add_rows(job, s, begin, end, job->joins_pairs ? spare : lanes);
    if (interval) {
        cpu_round_down(false);
    }
    if (job->joins_pairs) {
        what->simd->enclose_products(&job->block, spare, 2 * s->lanes, lanes);
    } else {
        what->simd->enclose_products(&job->block, lanes, s->lanes, NULL);
    }
}

/* Finds where the lanes of a block lie in an operand. */
static cpu_factors follow_walk(const multiplying *job, const axf_products *products,
                               const axf_factors *factors, operand *x) {
    const cpu_walk *walk = &job->walk;
    axf_terms terms = axf_as_terms(products, factors);
    x->factors = factors;
    cpu_lay_walk(walk, &terms, &x->groups, &x->rows);

    /* A block's lanes as axes, fastest first. */
    int64_t groups = walk->joined ? axf_min(walk->strip, walk->groups.extent[0]) : 1;
    const int64_t extents[] = {job->parts, walk->period, walk->fold, groups};
    const int64_t strides[] = {factors->parts - 1, factors->kept.stride[0],
                               factors->reduced.stride[0], x->groups.stride[0]};
    bool adjacent = true;
    bool repeated = true;
    int64_t nearest = INT64_MAX;
    for (int64_t d = 0, lanes = 1; d < 4; lanes *= extents[d++]) {
        adjacent &= extents[d] == 1 || strides[d] == lanes;
        if (d > 0 && extents[d] > 1 && strides[d] != 0) {
            repeated = false;
            nearest = axf_min(nearest, llabs(strides[d]));
        }
    }
    cpu_spacing spacing = repeated ? CPU_REPEATED : adjacent ? CPU_ADJACENT : CPU_LISTED;
    x->offsets[0] = 0;
    for (int64_t d = 0, lanes = 1; d < 4 && spacing == CPU_LISTED; lanes *= extents[d++]) {
        for (int64_t i = lanes; i < lanes * extents[d]; i++) {
            x->offsets[i] = x->offsets[i - lanes] + strides[d];
        }
    }
    for (int64_t i = 0; i < FULL_STEP && spacing != CPU_LISTED; i++) {
        x->offsets[i] = repeated ? i % factors->parts : i;
    }
    int64_t row_stride = x->rows.stride[0];
    bool by_lane = spacing == CPU_LISTED && row_stride != 0 && llabs(row_stride) < nearest;
    return (cpu_factors){NULL, factors->type, spacing, x->offsets, row_stride, by_lane};
}

/* With operands in opposite orders, the lanes go across the outputs of the one that has those
 * together, and the other is turned block by block. */
static const axf_factors *leader_of(const axf_products *products) {
    const axf_factors *b = &products->b;
    axf_terms first = axf_as_terms(products, &products->a);
    bool across = b->kept.extent[0] >= FULL_STEP && b->kept.stride[0] == b->parts &&
                  b->reduced.stride[0] > b->parts;
    return across && axf_runs_along_terms(&first) ? b : &products->a;
}

static void plan(const axf_queue *queue, const axf_products *products, multiplying *job) {
    const axf_factors *a = &products->a;
    const axf_factors *b = &products->b;
    cpu_walk *walk = &job->walk;
    job->parts = (int)axf_max(a->parts, b->parts);
    job->joins_pairs = products->parts < job->parts;
    axf_terms lead = axf_as_terms(products, leader_of(products));
    cpu_plan_wide_walk(&lead, queue->simd->step, job->parts, walk);
    bool whole_rows = walk->fold == 1 || walk->fold == lead.reduced.extent[0];
    walk->joined |= whole_rows && walk->fold * walk->period * job->parts < FULL_STEP;

    job->block = (cpu_dot_block){.a = follow_walk(job, products, a, &job->a),
                                 .b = follow_walk(job, products, b, &job->b),
                                 .method = axf_dot_method_of(products),
                                 .crosswise = a->parts + b->parts + products->parts == 6};
    for (int k = 0; k < 2; k++) {
        for (int lane = 0; lane < job->parts; lane++) {
            int bit = job->joins_pairs ? lane : 2 * lane + k;
            job->block.negated[k][lane] = products->negated >> bit & 1;
        }
    }

    int64_t bytes = axf_size(a->type) * a->parts + axf_size(b->type) * b->parts;
    job->strips = (cpu_strips){.simd = queue->simd,
                               .walk = *walk,
                               .outputs = products->columns * products->parts,
                               .bytes = products->columns * products->terms * bytes,
                               .run = RUN,
                               .enclose = enclose_rows};
    job->strips.walk.period *= products->parts;
}

axfold_status cpu_enclose_products(axf_queue *queue, const axf_products *products,
                                   double *enclosures, axfold_error *error) {
    AXF_TRY(cpu_reserve(&queue->plan, sizeof(multiplying), error));
    plan(queue, products, queue->plan.data);
    return cpu_enclose_strips(queue, queue->plan.data, enclosures, error);
}

axfold_status cpu_sum_products(axf_queue *queue, const axf_products *products,
                               const axf_result *result, axf_doubts *doubts, axfold_error *error) {
    AXF_TRY(cpu_reserve(&queue->plan, sizeof(multiplying), error));
    plan(queue, products, queue->plan.data);
    return cpu_sum_strips(queue, queue->plan.data, result, doubts, error);
}
