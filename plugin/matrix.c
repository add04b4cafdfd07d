#include "plugin/matrix.h"

static bool is_plain(const axf_listing *listing, axf_format format, axf_duplicates duplicates) {
    const axf_entries *entries = &listing->entries;
    const axf_indexes *minor = &entries->minor;
    return entries->lines.pointers && listing->major_axis == (format == AXF_CSC) &&
           listing->mirror == AXF_NO_MIRROR && listing->sorted[0] &&
           (listing->distinct || duplicates == AXF_KEEP_APART) && entries->value_stride == 1 &&
           minor->type == (entries->minors <= INT32_MAX ? AXF_I32 : AXF_I64) && minor->base == 0 &&
           minor->stride == 1;
}

axfold_status axf_load_matrix(axf_step *step, const axf_sparse *sparse, axf_format format,
                              axf_duplicates duplicates, axf_matrix *matrix) {
    axf_listing listing;
    AXF_TRY(axf_check_room(step, axf_listing_bytes(step, sparse)));
    AXF_TRY(axf_list_sparse(step, sparse, false, &listing));
    if (!is_plain(&listing, format, duplicates)) {
        axf_sparse plain = {.format = format, .shape = {sparse->shape[0], sparse->shape[1]}};
        axf_rewrite rewrite = {.duplicates = duplicates, .owner = &step->temporaries};
        AXF_TRY(axf_write_canonical(step, &listing, &rewrite, &plain));
        AXF_TRY(axf_list_lines(step, &plain, &listing));
        AXF_TRY(axf_guide_lines(step, &listing.entries.lines, plain.entries));
    }
    *matrix = (axf_matrix){sparse, listing.entries, listing.longest};
    return AXFOLD_OK;
}

double axf_most_loading_bytes(const axf_step *step, const axf_sparse *sparse) {
    axf_format longer = sparse->shape[0] < sparse->shape[1] ? AXF_CSC : AXF_CSR;
    return axf_listing_bytes(step, sparse) +
           axf_most_rewrite_bytes(sparse->shape, longer, sparse->members[AXF_DATA].form.dtype,
                                  sparse->entries, sparse->mirror != AXF_NO_MIRROR);
}

bool axf_is_ready_for_products(const axf_sparse *sparse) {
    return sparse->format == AXF_CSR && sparse->mirror == AXF_NO_MIRROR;
}

axfold_status axf_load_for_products(axf_step *step, const axf_sparse *sparse, axf_matrix *matrix) {
    if (!axf_is_ready_for_products(sparse)) {
        return axf_load_matrix(step, sparse, AXF_CSR, AXF_KEEP_APART, matrix);
    }
    axf_listing listing;
    AXF_TRY(axf_list_lines(step, sparse, &listing));
    *matrix = (axf_matrix){sparse, listing.entries, listing.longest};
    return AXFOLD_OK;
}
