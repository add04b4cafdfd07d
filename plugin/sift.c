#include "plugin/sift.h"

#include "plugin/axes.h"

#include <stdlib.h>

/* Lines shorter than this would leave most of a segment across empty. */
enum { SHORT_LINE = 16 };

axf_sift_axes axf_order_axes(const axf_sifting *what) {
    int rank = what->input->form.rank;
    bool by_columns = what->result->format == AXF_CSC;
    axf_sift_axes axes = {.rank = rank, .split = rank == 0 ? 0 : by_columns ? 1 : rank - 1};
    for (int k = 0; k < rank; k++) {
        axes.axis[k] = by_columns ? (k + rank - 1) % rank : k;
    }
    return axes;
}

int64_t axf_number_axes(const axf_sift_axes *axes, int first, int stop, const int64_t *extents,
                        const int64_t *strides, axf_dims *dims) {
    axf_axes some = {0};
    for (int k = stop - 1; k >= first; k--) {
        if (extents[axes->axis[k]] != 1) {
            some.axis[some.count] = axes->axis[k];
            some.extent[some.count++] = extents[axes->axis[k]];
        }
    }
    axf_map_axes(&some, strides, (axf_parts){1, false}, dims);
    return axf_product(some.count, some.extent);
}

void axf_plan_sift(const axf_sifting *what, const axf_sift_axes *axes, const void *data,
                   const int64_t *extents, const int64_t *strides, axf_sift *sift) {
    axfold_dtype dtype = what->input->form.dtype;
    axf_sift_job *job = &sift->job;
    *job = (axf_sift_job){.data = data, .cell = axf_cell_of(dtype), .sieve = what->sieve};
    job->lines = axf_number_axes(axes, 0, axes->split, extents, strides, &job->line_dims);
    job->minors =
        axf_number_axes(axes, axes->split, axes->rank, extents, strides, &job->minor_dims);
    int64_t line_stride = llabs(job->line_dims.stride[0]);
    sift->across = job->lines > 1 && job->minors >= SHORT_LINE && line_stride > 0 &&
                   line_stride < llabs(job->minor_dims.stride[0]);
    int64_t words = 0;
    if (sift->across) {
        int64_t line_words = axf_pieces(job->minors, AXF_MARKS);
        job->span = axf_min(axf_min(AXF_ACROSS_SPAN, AXF_ACROSS_BYTES / axf_item_size(dtype)),
                            line_words * AXF_MARKS);
        job->segments = axf_pieces(job->minors, job->span);
        sift->items = job->lines * job->segments;
        words = job->lines * line_words;
    } else {
        job->span = AXF_ALONG_SPAN;
        sift->items = axf_pieces(job->lines * job->minors, job->span);
        words = sift->items * (AXF_ALONG_SPAN / AXF_MARKS);
    }
    sift->table_bytes =
        (sift->items + 1) * (int64_t)sizeof *job->counts + words * (int64_t)sizeof *job->mask;
}

axfold_status axf_count_entries(axf_step *step, axf_sift *sift) {
    void *table = NULL;
    AXF_TRY(axf_kernel_table(step, (size_t)sift->table_bytes, &table));
    sift->job.counts = table;
    sift->job.mask = (uint32_t *)(sift->job.counts + sift->items + 1);
    /* Marks along do not depend on where lines end, so lines that continue each other are one. */
    axf_sift_job job = sift->job;
    if (!sift->across && axf_has_plain_strides(&job)) {
        if (job.minors == 1) {
            job.minor_dims = job.line_dims;
        }
        if (job.line_dims.stride[0] == job.minors * job.minor_dims.stride[0]) {
            job.minors *= job.lines;
            job.lines = 1;
        }
    }
    AXF_TRY(axf_run_kernel(step, sift->across ? AXF_KERNEL_mark_across : AXF_KERNEL_mark_along,
                           &job, sift->items));
    return axf_prefix(step, job.counts, sift->items, &sift->entries);
}

axfold_status axf_fill_entries(axf_step *step, axf_sift *sift, axf_found found) {
    sift->job.found = found;
    return axf_run_kernel(step, sift->across ? AXF_KERNEL_fill_across : AXF_KERNEL_fill_along,
                          &sift->job, sift->entries ? sift->items : 0);
}

axfold_status axf_size_result(axf_step *step, const axf_sifting *what, int64_t entries) {
    what->result->entries = entries;
    return axf_shape_sparse(what->result, what->input->form.dtype, what->index_type, step->error);
}

axfold_status axf_place_members(axf_step *step, axf_sparse *result, axf_found *found) {
    axf_array *members = result->members;
    for (int i = 0; i < AXF_MEMBERS; i++) {
        AXF_TRY(members[i].data ? AXFOLD_OK : axf_place_resident(step, &members[i]));
    }
    *found = (axf_found){result->format == AXF_COO ? members[AXF_MAJOR].data : NULL,
                         members[AXF_MINOR].data, members[AXF_DATA].data,
                         (int)axf_item_size(members[AXF_MINOR].form.dtype), result->base};
    return AXFOLD_OK;
}

axfold_status axf_sift_whole(axf_step *step, const axf_sifting *what, axf_sift *sift) {
    const axf_sift_job *job = &sift->job;
    axf_sparse *result = what->result;
    axfold_context *context = step->context;
    axf_start_progress(context, 2);
    context->progress.span = 1;
    AXF_TRY(axf_count_entries(step, sift));
    context->progress.done = 1;

    axf_found found;
    AXF_TRY(axf_size_result(step, what, sift->entries));
    AXF_TRY(axf_check_room(step, axf_sparse_bytes(result)));
    AXF_TRY(axf_place_members(step, result, &found));
    AXF_TRY(axf_fill_entries(step, sift, found));
    context->progress.done = 2;
    context->progress.span = 0;
    if (result->format == AXF_COO) {
        return axf_poll_host(context, step->error);
    }
    axf_point_lines_job pointing = {job->counts, sift->across ? NULL : job->mask,
                                    sift->across ? job->segments : job->minors,
                                    (int64_t *)result->members[AXF_MAJOR].data, result->base};
    return axf_run_kernel(step, AXF_KERNEL_point_lines, &pointing, job->lines + 1);
}
