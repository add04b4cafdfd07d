#include "plugin/dot.h"

#include <stdlib.h>

/* Which products have a minus sign: from i * i, and from the conjugate. */
static unsigned signs_of(const axf_products *p, bool conj_a, bool conj_b) {
    unsigned negated = 0;
    for (int part = 0; part < p->parts; part++) {
        for (int k = 0; k < (p->a.parts + p->b.parts) / 2; k++) {
            bool a = axf_takes_imaginary_a(p->a.parts, part, k);
            bool b = axf_takes_imaginary_b(p->a.parts, p->b.parts, part, k);
            negated |= (unsigned)((a && b) ^ (a && conj_a) ^ (b && conj_b)) << (2 * part + k);
        }
    }
    return negated;
}

static int64_t nearest_step(const axf_axes *axes, const int64_t *strides) {
    return axes->count ? llabs(strides[axes->axis[0]]) : 0;
}

/* Terms may come in any order. Where the first operand has its outputs together, their order hardly
 * matters to it, so a second one that has its terms together gets its own. */
static void order_terms(const axf_reduction *what, const axf_panel *panel, const axf_tile *tile,
                        const int64_t *a, const int64_t *b, axf_axes *axes) {
    int rank = what->sweep.input->form.rank;
    axf_axes own;
    axf_sort_axes(rank, tile->box.count, a, what->sweep.reduced, true, axes);
    axf_sort_axes(rank, tile->box.count, b, what->sweep.reduced, true, &own);
    if (nearest_step(&panel->kept, a) == 1 && nearest_step(&panel->kept, b) > 1 &&
        nearest_step(&own, b) == 1) {
        *axes = own;
    }
}

static const axf_array *operand_of(const axf_reduction *what, int i) {
    return what->sweep.operands[what->sweep.operands[i] ? i : 0];
}

static void describe_products(const axf_reduction *what, const axf_panel *panel,
                              const axf_tile *tile, axf_products *p) {
    const axf_dot *dot = (const axf_dot *)what;
    const axf_view *views[] = {&tile->of[0], &tile->of[what->sweep.operands[1] != NULL]};
    const int64_t *strides[] = {views[0]->strides, views[1]->strides};
    axf_axes axes;
    int64_t columns_start[2];
    int64_t terms_start[2];
    order_terms(what, panel, tile, strides[0], strides[1], &axes);
    axf_map_jointly(&panel->kept, 2, strides, (axf_dims *[]){&p->a.kept, &p->b.kept},
                    columns_start);
    axf_map_jointly(&axes, 2, strides, (axf_dims *[]){&p->a.reduced, &p->b.reduced}, terms_start);

    bool both_complex = axf_is_complex(operand_of(what, 0)->form.dtype) &&
                        axf_is_complex(operand_of(what, 1)->form.dtype);
    for (int i = 0; i < 2; i++) {
        axf_factors *x = i ? &p->b : &p->a;
        axfold_dtype dtype = operand_of(what, i)->form.dtype;
        int scale = axf_is_complex(dtype) ? 2 : 1;
        x->type = axf_kernel_type(dtype);
        x->data = axf_element(x->type, views[i]->data, (columns_start[i] + terms_start[i]) * scale);
        /* Beside a real factor, the real part of a product needs only real parts. */
        x->parts = what->real && !both_complex ? 1 : scale;
        for (int d = 0; d < x->kept.rank; d++) {
            x->kept.stride[d] *= scale;
        }
        for (int d = 0; d < x->reduced.rank; d++) {
            x->reduced.stride[d] *= scale;
        }
    }
    p->parts = axf_result_parts(what);
    p->negated = signs_of(p, what->conj_b && dot->swapped, what->conj_b && !dot->swapped);
    p->precise = dot->precise;
    p->columns = panel->count;
    p->terms = axf_product(axes.count, axes.extent);
}

static axfold_status sum(const axf_reduction *what, const axf_panel *panel, const axf_tile *tile,
                         const axf_result *result, axf_doubts *doubts, axfold_error *error) {
    axf_products products;
    describe_products(what, panel, tile, &products);
    return panel->table->sum_products(tile->queue, &products, result, doubts, error);
}

static axfold_status enclose(const axf_reduction *what, const axf_panel *panel,
                             const axf_tile *tile, double *enclosures, axfold_error *error) {
    axf_products products;
    describe_products(what, panel, tile, &products);
    return panel->table->enclose_products(tile->queue, &products, enclosures, error);
}

static axfold_status add_exactly(const axf_reduction *what, const axf_panel *panel,
                                 const axf_tile *tile, const axf_picks *picks, int64_t *words,
                                 axfold_error *error) {
    axf_products products;
    describe_products(what, panel, tile, &products);
    return panel->table->add_products_exactly(tile->queue, &products, picks, words, error);
}

void axf_set_up_dot(axf_dot *dot) {
    static const axf_adders adders = {sum, enclose, add_exactly};
    axf_reduction *what = &dot->reduction;
    what->adders = &adders;
    what->accumulator = axf_accumulator_for(axf_kernel_type(operand_of(what, 0)->form.dtype),
                                            axf_kernel_type(operand_of(what, 1)->form.dtype));
}
