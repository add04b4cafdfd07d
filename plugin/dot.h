/* The products of two broadcast arrays as the terms of a reduction. */
#ifndef AXF_DOT_H
#define AXF_DOT_H

#include "plugin/reduce.h"

/* With no second operand in the sweep, the first is both factors. */
typedef struct axf_dot {
    axf_adders adders; /* first, so that the rest goes with every copy of the reduction */
    bool swapped;      /* the sweep's first operand is b */
    bool precise;      /* see axf_products */
} axf_dot;

/* Gives a reduction, whose operands are set, its adders and accumulator. dot must outlive it. */
void axf_sum_products(axf_dot *dot, axf_reduction *what);

#endif
