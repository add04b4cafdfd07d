/* The products of two broadcast arrays as the terms of a reduction. */
#ifndef AXF_DOT_H
#define AXF_DOT_H

#include "plugin/reduce.h"

/* With no second operand in the sweep, the first is both factors. */
typedef struct axf_dot {
    axf_reduction reduction;
    bool swapped; /* the sweep's first operand is b */
    bool precise; /* see axf_products */
} axf_dot;

/* Gives the reduction, whose operands are set, its adders and accumulator. */
void axf_set_up_dot(axf_dot *dot);

#endif
