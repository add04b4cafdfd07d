#include "plugin/listing.h"

#include "backends/common/inspect.h"
#include "backends/common/terms.h"
#include "plugin/faults.h"

#include <inttypes.h>

axf_indexes axf_indexes_of(const axf_array *resident, int axis, int base) {
    return (axf_indexes){resident->data, axf_kernel_type(resident->form.dtype), base,
                         resident->strides[axis], axis ? resident->strides[0] : 0};
}

void axf_take_values(axf_listing *listing, const axf_array *resident, int axis) {
    axf_entries *entries = &listing->entries;
    listing->dtype = resident->form.dtype;
    entries->values = resident->data;
    entries->type = axf_kernel_type(listing->dtype);
    entries->parts = axf_is_complex(listing->dtype) ? 2 : 1;
    entries->value_stride = resident->strides[axis];
    entries->value_line_step = axis ? resident->strides[0] : 0;
}

axfold_status axf_guide_lines(axf_step *step, axf_lines *lines, int64_t entries) {
    int64_t length = entries ? ((entries - 1) >> AXF_GUIDE_SHIFT) + 2 : 0;
    axf_make_guide_job job = {lines->pointers, lines->count, NULL};
    AXF_TRY(axf_kernel_integers(step, length, &job.guide));
    lines->guide = job.guide;
    return axf_run_kernel(step, AXF_KERNEL_make_guide, &job, length);
}

axfold_status axf_fetch_index(axf_step *step, const axf_indexes *indexes, int64_t at,
                              int64_t *index) {
    int32_t narrow = 0;
    bool wide = indexes->type != AXF_I32;
    AXF_TRY(axf_fetch(step, wide ? (void *)index : &narrow,
                      axf_element(indexes->type, indexes->data, at),
                      (size_t)axf_size(indexes->type)));
    *index = wide ? *index : narrow;
    return AXFOLD_OK;
}

axfold_status axf_find_line(axf_step *step, const axf_lines *lines, int64_t entry, int64_t *line) {
    *line = 0;
    for (int64_t high = lines->pointers ? lines->count - 1 : 0; *line < high;) {
        int64_t middle = high - (high - *line) / 2;
        int64_t pointer = 0;
        AXF_TRY(axf_fetch(step, &pointer, lines->pointers + middle, sizeof pointer));
        *line = pointer <= entry ? middle : *line;
        high = pointer <= entry ? high : middle - 1;
    }
    return AXFOLD_OK;
}

axfold_status axf_inspect_listing(axf_step *step, axf_listing *listing, bool either_side,
                                  int64_t *bad) {
    axf_entries *entries = &listing->entries;
    bool in_lines = entries->lines.pointers != NULL;
    entries->rank_bits = axf_bits_below(listing->longest);
    AXF_TRY(in_lines ? axf_guide_lines(step, &entries->lines, entries->count) : AXFOLD_OK);

    int64_t first[AXF_ENTRY_TALLIES];
    for (int i = 0; i < AXF_ENTRY_TALLIES; i++) {
        first[i] = AXF_NONE_FOUND;
    }
    axf_inspect_job job = {*entries, listing->mirror != AXF_NO_MIRROR,
                           listing->mirror == AXF_HERMITIAN && entries->parts == 2, NULL};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_inspect, &job, axf_strip_items(entries->count),
                            &job.tallies, first, AXF_ENTRY_TALLIES));
    *bad = axf_min(first[AXF_OUT_OF_RANGE], first[AXF_UNREAL_DIAGONAL]);
    if (listing->mirror != AXF_NO_MIRROR) {
        if (either_side) {
            listing->past_diagonal = first[AXF_PAST_DIAGONAL] <= first[AXF_BEFORE_DIAGONAL];
        }
        *bad =
            axf_min(*bad, first[listing->past_diagonal ? AXF_BEFORE_DIAGONAL : AXF_PAST_DIAGONAL]);
    }
    listing->rises[0] = first[AXF_MAJOR_FALLS] == AXF_NONE_FOUND;
    listing->rises[1] = !in_lines && first[AXF_MINOR_FALLS] == AXF_NONE_FOUND;
    listing->sorted[0] = listing->rises[0] && first[AXF_MINOR_FALLS_IN_LINE] == AXF_NONE_FOUND;
    listing->sorted[1] = listing->rises[1] && first[AXF_MAJOR_FALLS_IN_LINE] == AXF_NONE_FOUND;
    listing->distinct =
        (listing->sorted[0] || listing->sorted[1]) && first[AXF_SAME_PLACE] == AXF_NONE_FOUND;
    return AXFOLD_OK;
}

static axfold_status locate(axf_step *step, const axf_listing *listing, int64_t entry, char *name,
                            size_t size, int64_t *place) {
    const axf_sparse *sparse = listing->source;
    int64_t *major = &place[listing->major_axis];
    char text[32];
    snprintf(name, size, "%s[%" PRId64 "]", sparse->labels[AXF_MINOR], entry);
    AXF_TRY(sparse->format == AXF_COO ? axf_peek_index(step, &sparse->members[AXF_MAJOR], &entry,
                                                       sparse->base, major, text, sizeof text)
                                      : axf_find_line(step, &listing->entries.lines, entry, major));
    return axf_peek_index(step, &sparse->members[AXF_MINOR], &entry, sparse->base,
                          &place[!listing->major_axis], text, sizeof text);
}

static bool has_plain_pointers(const axf_sparse *sparse, const axf_array *pointers) {
    return !axf_fits_double(axf_kernel_type(pointers->form.dtype)) && sparse->base == 0 &&
           pointers->strides[0] == 1;
}

double axf_listing_bytes(const axf_step *step, const axf_sparse *sparse) {
    const axf_array *major = &sparse->members[AXF_MAJOR];
    double bytes = axf_copy_bytes(step, &sparse->members[AXF_MINOR]) +
                   axf_copy_bytes(step, &sparse->members[AXF_DATA]);
    return bytes + (sparse->format == AXF_COO || has_plain_pointers(sparse, major)
                        ? axf_copy_bytes(step, major)
                        : 8.0 * (double)major->form.shape[0]);
}

static axfold_status take_pointers(axf_step *step, const axf_sparse *sparse,
                                   const axf_array *stored, axf_listing *listing) {
    axf_entries *entries = &listing->entries;
    axf_check_pointers_job job = {.stored = axf_indexes_of(stored, 0, sparse->base),
                                  .lines = entries->majors,
                                  .entries = entries->count};
    if (!has_plain_pointers(sparse, stored)) {
        AXF_TRY(axf_kernel_integers(step, job.lines + 1, &job.plain));
    }
    int64_t tallies[AXF_LINE_TALLIES] = {[AXF_BAD_LINE] = AXF_NONE_FOUND};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_check_pointers, &job, axf_strip_items(job.lines + 1),
                            &job.tallies, tallies, AXF_LINE_TALLIES));
    if (tallies[AXF_BAD_LINE] != AXF_NONE_FOUND) {
        return axf_report_pointer(step, sparse, tallies[AXF_BAD_LINE]);
    }
    entries->lines = (axf_lines){job.lines, job.plain ? job.plain : job.stored.data, NULL};
    listing->longest = tallies[AXF_LONGEST_LINE];
    axf_free_table(step, job.plain ? stored->data : NULL);
    return AXFOLD_OK;
}

axfold_status axf_list_lines(axf_step *step, const axf_sparse *sparse, axf_listing *listing) {
    int axis = sparse->format == AXF_CSC;
    *listing = (axf_listing){.entries = {.count = sparse->entries,
                                         .majors = sparse->shape[axis],
                                         .minors = sparse->shape[!axis]},
                             .major_axis = axis,
                             .mirror = sparse->mirror,
                             .past_diagonal = (sparse->triangle == AXF_UPPER) == (axis == 0),
                             .argument = sparse->argument,
                             .label = sparse->label,
                             .base = sparse->base,
                             .source = sparse,
                             .locate = locate};
    axf_array resident;
    AXF_TRY(axf_make_resident(step, &sparse->members[AXF_MAJOR], &resident));
    if (sparse->format == AXF_COO) {
        listing->entries.major = axf_indexes_of(&resident, 0, sparse->base);
    } else {
        AXF_TRY(take_pointers(step, sparse, &resident, listing));
    }
    AXF_TRY(axf_make_resident(step, &sparse->members[AXF_MINOR], &resident));
    listing->entries.minor = axf_indexes_of(&resident, 0, sparse->base);
    AXF_TRY(axf_make_resident(step, &sparse->members[AXF_DATA], &resident));
    axf_take_values(listing, &resident, 0);
    return AXFOLD_OK;
}

axfold_status axf_list_sparse(axf_step *step, const axf_sparse *sparse, bool triangle,
                              axf_listing *listing) {
    AXF_TRY(axf_list_lines(step, sparse, listing));
    bool either_side = triangle && sparse->mirror == AXF_NO_MIRROR;
    listing->mirror = either_side ? AXF_HERMITIAN : listing->mirror;
    int64_t bad = 0;
    AXF_TRY(axf_inspect_listing(step, listing, either_side, &bad));
    if (bad == AXF_NONE_FOUND) {
        return AXFOLD_OK;
    }
    int64_t line = 0;
    AXF_TRY(axf_find_line(step, &listing->entries.lines, bad, &line));
    return axf_report_entry(step, sparse, bad, line);
}

void axf_free_listing(axf_step *step, const axf_listing *listing) {
    const axf_entries *entries = &listing->entries;
    axf_free_table(step, entries->lines.pointers);
    axf_free_table(step, entries->lines.guide);
    axf_free_table(step, entries->major.data);
    axf_free_table(step, entries->minor.data);
    axf_free_table(step, entries->values);
}
