#include "plugin/order.h"

static axfold_status find_pointers(axf_step *step, const axf_entries *entries, axf_indexes keys,
                                   const int64_t *chosen, axf_order *order) {
    int64_t lines = order->by_minor ? entries->minors : entries->majors;
    axf_find_pointers_job job = {keys, order->count, chosen, NULL};
    AXF_TRY(axf_check_room(step, 8.0 * (double)(lines + 1)));
    AXF_TRY(axf_kernel_integers(step, lines + 1, &job.pointers));
    order->pointers = job.pointers;
    return axf_run_kernel(step, AXF_KERNEL_find_pointers, &job, lines + 1);
}

axfold_status axf_point_at_lines(axf_step *step, const axf_entries *entries, axf_order *order) {
    return find_pointers(step, entries, order->by_minor ? entries->minor : entries->major,
                         order->tickets, order);
}

static axfold_status make_pairs(axf_step *step, const axf_entries *entries, axf_pairs *pairs) {
    int ticket_bits = entries->lines.pointers ? axf_bits_below(entries->majors) + entries->rank_bits
                                              : axf_bits_below(entries->count);
    if (ticket_bits > 64) {
        return AXFOLD_FAIL(step->error, AXFOLD_UNSUPPORTED, NULL,
                           "a matrix's lines times its longest line must stay below 2^62");
    }
    *pairs = (axf_pairs){.count = entries->count};
    pairs->key_size = axf_max(entries->majors, entries->minors) <= UINT32_MAX ? 4 : 8;
    pairs->ticket_size = ticket_bits <= 32 ? pairs->key_size : 8;
    size_t key_bytes = (size_t)pairs->count * (size_t)pairs->key_size;
    size_t ticket_bytes = (size_t)pairs->count * (size_t)pairs->ticket_size;
    AXF_TRY(axf_check_room(step, 2.0 * ((double)key_bytes + (double)ticket_bytes)));
    AXF_TRY(axf_kernel_table(step, key_bytes, &pairs->keys));
    AXF_TRY(axf_kernel_table(step, ticket_bytes, &pairs->tickets));
    AXF_TRY(axf_kernel_table(step, key_bytes, &pairs->spare_keys));
    return axf_kernel_table(step, ticket_bytes, &pairs->spare_tickets);
}

static axfold_status sort_by(axf_step *step, const axf_entries *entries, bool minor,
                             bool without_diagonal, axf_pairs *pairs, axf_order *order) {
    axf_make_keys_job job = {*entries, *order, minor, without_diagonal, *pairs};
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_make_keys, &job, order->count));
    int64_t bound = (minor ? entries->minors : entries->majors) + without_diagonal;
    AXF_TRY(axf_sort_pairs(step, pairs, axf_bits_below(bound)));
    order->tickets = pairs->tickets;
    order->ticket_size = pairs->ticket_size;
    return AXFOLD_OK;
}

axfold_status axf_order_entries(axf_step *step, const axf_listing *listing,
                                axf_order_request request, axf_order *order) {
    const axf_entries *entries = &listing->entries;
    bool minor = request.by_minor;
    *order = (axf_order){.count = entries->count, .by_minor = minor};
    if (listing->sorted[minor] && !request.without_diagonal) {
        order->pointers = entries->lines.pointers;
        return request.pointers && !order->pointers ? axf_point_at_lines(step, entries, order)
                                                    : AXFOLD_OK;
    }

    /* A stable sort by one index leaves the other rising, if it rose before. */
    axf_pairs pairs;
    AXF_TRY(make_pairs(step, entries, &pairs));
    if (!listing->rises[!minor]) {
        AXF_TRY(sort_by(step, entries, !minor, false, &pairs, order));
    }
    AXF_TRY(sort_by(step, entries, minor, request.without_diagonal, &pairs, order));
    axf_free_table(step, pairs.spare_keys);
    axf_free_table(step, pairs.spare_tickets);
    if (request.pointers) {
        axf_indexes keys = {pairs.keys, pairs.key_size == 4 ? AXF_U32 : AXF_I64, 0, 1, 0};
        AXF_TRY(find_pointers(step, entries, keys, NULL, order));
    }
    axf_free_table(step, pairs.keys);
    return request.without_diagonal
               ? axf_fetch(step, &order->count, order->pointers + entries->minors, sizeof(int64_t))
               : AXFOLD_OK;
}

void axf_free_order(axf_step *step, const axf_entries *entries, const axf_order *order) {
    axf_free_table(step, order->tickets);
    axf_free_table(step, order->pointers != entries->lines.pointers ? order->pointers : NULL);
}
