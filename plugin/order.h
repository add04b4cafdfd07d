/* Sorting the entries of a listing, without moving them. */
#ifndef AXF_ORDER_H
#define AXF_ORDER_H

#include "backends/common/arrange.h"
#include "plugin/listing.h"

typedef struct axf_order_request {
    bool by_minor;
    bool without_diagonal; /* only by the minor index, and with pointers */
    bool pointers;
} axf_order_request;

/* The entries by one index and then the other; those at one place keep their stored order. */
axfold_status axf_order_entries(axf_step *step, const axf_listing *listing,
                                axf_order_request request, axf_order *order);
/* Gives pointers to an order of COO that rises, and whose tickets, if it has any, are int64. */
axfold_status axf_point_at_lines(axf_step *step, const axf_entries *entries, axf_order *order);
void axf_free_order(axf_step *step, const axf_entries *entries, const axf_order *order);

#endif
