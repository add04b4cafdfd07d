#include "plugin/canonical.h"

#include "plugin/line_sums.h"
#include "plugin/order.h"
#include "plugin/transpose.h"

#include <inttypes.h>

enum { SMALL_TABLES = 128 << 10 };

/* A sorted matrix that is still to be written. */
typedef struct draft {
    axf_listing listing;
    axf_order first;
    axf_order second; /* with a mirror */
    bool merging;     /* the first's tickets then start runs of entries, which are to be added up */
    bool mirrored;    /* the input was one triangle */
    bool upper;
} draft;

static axfold_status place_members(axf_step *step, axf_values *owner, axf_sparse *result) {
    axf_place place = axf_engines_place(step);
    for (int i = 0; i < AXF_MEMBERS; i++) {
        AXF_TRY(axf_create_array(step->context, step->engine, place, step->planning, owner,
                                 &result->members[i], step->error));
    }
    return AXFOLD_OK;
}

double axf_most_rewrite_bytes(const int64_t *shape, axf_format format, axfold_dtype dtype,
                              int64_t entries, bool both) {
    /* With duplicates and zeros, two copies as COO exist at once, and marks and tickets for them.
     * Sorting takes less. Pointers exist for both orders, and for the result. */
    double index = axf_max(shape[0], shape[1]) <= INT32_MAX ? 4.0 : 8.0;
    double entry = 2.0 * (2.0 * index + (double)axf_item_size(dtype)) + 24.0;
    double lines = both || format != AXF_COO ? (double)shape[format == AXF_CSC] + 1.0 : 0.0;
    return (double)entries * (both ? 2.0 : 1.0) * entry + 32.0 * lines + SMALL_TABLES;
}

axfold_status axf_check_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                int64_t entries, double input_bytes, axf_sparse *result) {
    result->entries = entries;
    AXF_TRY(axf_shape_sparse(result, dtype, rewrite->index_type, step->error));
    return axf_check_room(step, input_bytes + axf_sparse_bytes(result));
}

axfold_status axf_place_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                int64_t entries, axf_sparse *result) {
    AXF_TRY(axf_check_rewrite(step, rewrite, dtype, entries, 0.0, result));
    return place_members(step, rewrite->owner, result);
}

axfold_status axf_describe_rewrite(axf_step *step, const axf_rewrite *rewrite, axfold_dtype dtype,
                                   int64_t entries, axf_sparse *result) {
    double places = (double)result->shape[0] * (double)result->shape[1];
    result->entries = (int64_t)fmin(fmin((double)entries, places), 0x1p53 - 1);
    result->bounded = true;
    AXF_TRY(axf_shape_sparse(result, dtype, rewrite->index_type, step->error));
    return place_members(step, rewrite->owner, result);
}

static axfold_status draft_listing(axf_step *step, const axf_listing *listing, int axis,
                                   bool pointers, draft *d) {
    bool by_minor = axis != listing->major_axis;
    *d = (draft){.listing = *listing,
                 .mirrored = listing->mirror != AXF_NO_MIRROR,
                 .upper = listing->past_diagonal == (listing->major_axis == 0)};
    if (listing->mirror == AXF_NO_MIRROR) {
        return axf_order_entries(step, listing, (axf_order_request){by_minor, false, pointers},
                                 &d->first);
    }
    /* Each line is the stored line, and beyond the diagonal the same line of the transpose. */
    axf_order *stored = listing->past_diagonal ? &d->second : &d->first;
    axf_order *transposed = listing->past_diagonal ? &d->first : &d->second;
    AXF_TRY(axf_order_entries(step, listing, (axf_order_request){false, false, true}, stored));
    AXF_TRY(axf_order_entries(step, listing, (axf_order_request){true, true, true}, transposed));
    (by_minor ? stored : transposed)->mirrored = listing->mirror == AXF_HERMITIAN;
    return AXFOLD_OK;
}

static axfold_status find_repeat(axf_step *step, const draft *d, int64_t *entry) {
    bool second = d->listing.mirror != AXF_NO_MIRROR && d->listing.past_diagonal;
    axf_find_repeat_job job = {d->listing.entries, second ? d->second : d->first, NULL};
    return axf_run_tallied(step, AXF_KERNEL_find_repeat, &job, axf_max(job.order.count - 1, 0),
                           &job.first, entry, 1);
}

static axfold_status report_repeat(axf_step *step, const axf_listing *listing, int64_t entry) {
    char name[768];
    int64_t place[2];
    AXF_TRY(listing->locate(step, listing, entry, name, sizeof name, place));
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, listing->argument,
                       "%s is a duplicate: an earlier entry is also at row %" PRId64
                       " and column %" PRId64,
                       name, place[0] + listing->base, place[1] + listing->base);
}

static axfold_status report_overflow(axf_step *step, const draft *d, int64_t run) {
    const axf_listing *listing = &d->listing;
    int64_t entry = 0;
    int64_t place[2] = {0, 0};
    AXF_TRY(axf_fetch(step, &entry, (const int64_t *)d->first.tickets + run, sizeof entry));
    AXF_TRY(axf_fetch_index(step, &listing->entries.major, entry, &place[listing->major_axis]));
    AXF_TRY(axf_fetch_index(step, &listing->entries.minor, entry, &place[!listing->major_axis]));
    /* Name the place where they are stored, and not its mirror image. */
    int row = d->mirrored && (place[0] < place[1]) != d->upper;
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, listing->argument,
                       "%s: the sum of the duplicates at row %" PRId64 " and column %" PRId64
                       " does not fit %s",
                       listing->label, place[row] + listing->base, place[!row] + listing->base,
                       axfold_dtype_name(listing->dtype));
}

/* A lone entry has been copied, so it keeps its bits. */
static axfold_status add_up_runs(axf_step *step, const draft *d, void *values) {
    axf_line_sums_job job = {.entries = d->listing.entries, .width = d->listing.entries.parts};
    job.entries.lines = (axf_lines){d->first.count, d->first.tickets, NULL};
    job.y = (axf_block){values, job.entries.type, job.entries.parts, job.entries.parts, 0};
    axf_line_faults faults;
    AXF_TRY(axf_sum_lines(step, &job, job.entries.count - d->first.count + 1, &faults));
    return faults.overflow == AXF_NONE_FOUND ? AXFOLD_OK
                                             : report_overflow(step, d, faults.overflow);
}

static axfold_status add_pointers(axf_step *step, axf_add_pointers_job job, int64_t lines) {
    return axf_run_kernel(step, AXF_KERNEL_add_pointers, &job, lines + 1);
}

static axfold_status fill_both(axf_step *step, axf_fill_job *job, int64_t *pointers,
                               int64_t entries) {
    int64_t lines = job->entries.majors;
    int64_t *own = NULL;
    if (!pointers) {
        AXF_TRY(axf_kernel_integers(step, lines + 1, &own));
        pointers = own;
    }
    AXF_TRY(add_pointers(
        step, (axf_add_pointers_job){job->first.pointers, job->second.pointers, 0, pointers},
        lines));
    job->lines = (axf_lines){lines, pointers, NULL};
    AXF_TRY(axf_guide_lines(step, &job->lines, entries));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_fill_both, job, entries));
    axf_free_table(step, job->lines.guide);
    axf_free_table(step, own);
    return AXFOLD_OK;
}

/* Frees the draft. */
static axfold_status write_draft(axf_step *step, const draft *d, const axf_rewrite *rewrite,
                                 axf_sparse *result) {
    const axf_entries *entries = &d->listing.entries;
    axf_array *members = result->members;
    AXF_TRY(axf_place_rewrite(step, rewrite, d->listing.dtype, d->first.count + d->second.count,
                              result));
    int64_t *pointers = result->format == AXF_COO ? NULL : (int64_t *)members[AXF_MAJOR].data;
    axf_fill_job job = {.entries = *entries,
                        .first = d->first,
                        .second = d->second,
                        .majors = pointers ? NULL : members[AXF_MAJOR].data,
                        .minors = members[AXF_MINOR].data,
                        .index_size = (int)axf_item_size(members[AXF_MINOR].form.dtype),
                        .base = result->base,
                        .values = members[AXF_DATA].data};
    bool both = d->listing.mirror != AXF_NO_MIRROR;
    AXF_TRY(both ? fill_both(step, &job, pointers, result->entries)
                 : axf_run_kernel(step, AXF_KERNEL_fill, &job, result->entries));
    if (pointers && (!both || result->base)) {
        axf_add_pointers_job last = {both ? pointers : d->first.pointers, NULL, result->base,
                                     pointers};
        AXF_TRY(add_pointers(step, last, members[AXF_MAJOR].form.shape[0] - 1));
    }
    AXF_TRY(d->merging ? add_up_runs(step, d, job.values) : AXFOLD_OK);
    axf_free_order(step, entries, &d->first);
    axf_free_order(step, entries, &d->second);
    axf_free_listing(step, &d->listing);
    return AXFOLD_OK;
}

/* Writes a draft out as COO, and replaces it by a draft of the first entry at each place of that,
 * or of those that are not zero. */
static axfold_status thin_out(axf_step *step, const axf_sparse *result, bool nonzero, bool pointers,
                              draft *d) {
    int axis = result->format == AXF_CSC;
    axf_sparse coo = {.format = AXF_COO, .shape = {result->shape[axis], result->shape[!axis]}};
    AXF_TRY(write_draft(step, d, &(axf_rewrite){.owner = &step->temporaries}, &coo));
    axf_listing *listing = &d->listing;
    listing->mirror = AXF_NO_MIRROR;
    listing->major_axis = axis;
    listing->entries = (axf_entries){.count = coo.entries,
                                     .majors = coo.shape[0],
                                     .minors = coo.shape[1],
                                     .major = axf_indexes_of(&coo.members[AXF_MAJOR], 0, 0),
                                     .minor = axf_indexes_of(&coo.members[AXF_MINOR], 0, 0)};
    axf_take_values(listing, &coo.members[AXF_DATA], 0);

    axf_mark_kept_job job = {.entries = listing->entries, .nonzero = nonzero};
    int64_t kept = 0;
    AXF_TRY(axf_check_room(step, 16.0 * (double)(coo.entries + 1)));
    AXF_TRY(axf_kernel_integers(step, coo.entries + 1, &job.marks));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_mark_kept, &job, coo.entries));
    AXF_TRY(axf_prefix(step, job.marks, coo.entries, &kept));
    AXF_TRY(axf_kernel_integers(step, kept + 1, &job.kept));
    AXF_TRY(axf_run_kernel(step, AXF_KERNEL_list_kept, &job, coo.entries + 1));
    axf_free_table(step, job.marks);
    d->first = (axf_order){.count = kept, .tickets = job.kept, .ticket_size = sizeof *job.kept};
    d->second = (axf_order){0};
    d->merging = !nonzero;
    return pointers ? axf_point_at_lines(step, &listing->entries, &d->first) : AXFOLD_OK;
}

axfold_status axf_write_canonical(axf_step *step, const axf_listing *listing,
                                  const axf_rewrite *rewrite, axf_sparse *result) {
    const axf_entries *entries = &listing->entries;
    int64_t images = listing->mirror != AXF_NO_MIRROR && listing->distinct
                         ? axf_max(entries->count - entries->majors, 0)
                         : 0;
    AXF_TRY(axf_check_rewrite(step, rewrite, listing->dtype, entries->count + images, 0.0, result));
    if (axf_transposing_pays(step, listing, rewrite, result)) {
        return axf_write_transposed(step, listing, rewrite, result);
    }
    bool pointers = result->format != AXF_COO;
    draft d;
    AXF_TRY(draft_listing(step, listing, result->format == AXF_CSC, pointers, &d));
    int64_t repeat = AXF_NONE_FOUND;
    if (rewrite->duplicates != AXF_KEEP_APART && !listing->distinct) {
        AXF_TRY(find_repeat(step, &d, &repeat));
    }
    if (repeat != AXF_NONE_FOUND) {
        AXF_TRY(rewrite->duplicates == AXF_REFUSE
                    ? report_repeat(step, listing, repeat)
                    : thin_out(step, result, false, pointers && !rewrite->drop_zeros, &d));
    }
    AXF_TRY(rewrite->drop_zeros ? thin_out(step, result, true, pointers, &d) : AXFOLD_OK);
    return write_draft(step, &d, rewrite, result);
}

axfold_status axf_rewrite_sparse(axf_step *step, const axf_sparse *input, bool triangle,
                                 const axf_rewrite *rewrite, axf_sparse *result) {
    axfold_dtype dtype = input->members[AXF_DATA].form.dtype;
    bool both = triangle || input->mirror != AXF_NO_MIRROR;
    memcpy(result->shape, input->shape, sizeof result->shape);
    double most = axf_listing_bytes(step, input) +
                  axf_most_rewrite_bytes(input->shape, result->format, dtype, input->entries, both);
    axf_note_enough(step, most);
    AXF_TRY(axf_check_rewrite(step, rewrite, dtype, input->bounded ? 0 : input->entries,
                              input->bounded ? 0.0 : axf_listing_bytes(step, input), result));
    if (step->planning) {
        AXF_TRY(
            axf_describe_rewrite(step, rewrite, dtype, input->entries * (both ? 2 : 1), result));
    } else {
        axf_listing listing;
        AXF_TRY(axf_list_sparse(step, input, triangle, &listing));
        AXF_TRY(axf_write_canonical(step, &listing, rewrite, result));
    }
    axf_return_sparse(step, result, (int64_t)(most - axf_sparse_bytes(result)));
    return AXFOLD_OK;
}
