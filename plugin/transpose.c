#include "plugin/transpose.h"

#include "backends/common/transpose.h"

/* A span's counters are about as much work as its entries, at the most, and leave room for the
 * result. */
static int64_t affordable_spans(const axf_step *step, const axf_listing *listing) {
    const axf_entries *entries = &listing->entries;
    double lines = (double)entries->minors + 1.0;
    double result = (double)entries->count * (listing->mirror == AXF_NO_MIRROR ? 1.0 : 2.0) *
                    (8.0 + (double)axf_item_size(listing->dtype));
    double counters =
        fmin((axf_room_left(step) - result) / 8.0 - 3.0 * lines, (double)entries->count);
    return (int64_t)(counters / fmax(lines - 1.0, 1.0));
}

bool axf_transposing_pays(const axf_step *step, const axf_listing *listing,
                          const axf_rewrite *rewrite, const axf_sparse *result) {
    bool across = listing->major_axis != (result->format == AXF_CSC);
    /* Sorting does about four times the work, but on every thread. */
    return axf_has_long_ranges(step) && listing->entries.lines.pointers &&
           result->format != AXF_COO && !rewrite->drop_zeros &&
           (listing->distinct || rewrite->duplicates == AXF_KEEP_APART) &&
           (listing->mirror == AXF_NO_MIRROR ? across : listing->sorted[0]) &&
           4 * affordable_spans(step, listing) >= step->context->options.threads;
}

axfold_status axf_write_transposed(axf_step *step, const axf_listing *listing,
                                   const axf_rewrite *rewrite, axf_sparse *result) {
    const axf_entries *entries = &listing->entries;
    int64_t lines = entries->minors;
    axf_transpose_job job = {
        .entries = *entries,
        .spans = axf_min(affordable_spans(step, listing), step->context->options.threads),
        .mirror = listing->mirror != AXF_NO_MIRROR,
        .past_diagonal = listing->past_diagonal,
        .base = result->base};
    job.span = axf_pieces(entries->count, job.spans);
    if (listing->mirror == AXF_HERMITIAN) {
        bool across = listing->major_axis != (result->format == AXF_CSC);
        *(across ? &job.stored_flip : &job.transposed_flip) = axf_sign_bit(entries->type);
    }

    AXF_TRY(axf_kernel_integers(step, job.spans * lines, &job.places));
    AXF_TRY(axf_kernel_integers(step, lines + 1, &job.pointers));
    int64_t total = 0;
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_count_minors, &job, job.spans));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_total_minors, &job, lines));
    AXF_TRY(axf_prefix(step, job.pointers, lines, &total));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_place_minors, &job, lines));

    AXF_TRY(axf_place_rewrite(step, rewrite, listing->dtype, total, result));
    job.minors = result->members[AXF_MINOR].data;
    job.index_size = (int)axf_item_size(result->members[AXF_MINOR].form.dtype);
    job.values = result->members[AXF_DATA].data;
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_transpose, &job, job.spans));
    axf_add_pointers_job based = {job.pointers, NULL, result->base,
                                  (int64_t *)result->members[AXF_MAJOR].data};
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_add_pointers, &based, lines + 1));
    axf_free_table(step, job.pointers);
    axf_free_table(step, job.places);
    axf_free_listing(step, listing);
    return AXFOLD_OK;
}
