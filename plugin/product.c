#include "plugin/product.h"

#include "plugin/faults.h"
#include "plugin/line_sums.h"

#include <inttypes.h>

/* At a time, to keep the tree smaller than the matrix. */
enum { COLUMNS_WITH_TREE = 4 };

static axf_block block_of(const axf_vectors *vectors) {
    int parts = axf_is_complex(vectors->dtype) ? 2 : 1;
    return (axf_block){vectors->data, axf_kernel_type(vectors->dtype), parts,
                       vectors->row_step * parts, vectors->column_step * parts};
}

static axf_block from_column(axf_block block, int64_t column) {
    block.data = (void *)axf_element(block.type, block.data, column * block.column_step);
    return block;
}

/* Every number of x is read many times, so it pays to convert it, and to bring a row together. */
static axfold_status widen(axf_step *step, int64_t rows, int64_t columns, axf_block *x) {
    axf_widen_job job = {*x, columns * x->parts, NULL};
    bool ready = x->type == AXF_F64 && (columns == 1 ? x->row_step : x->column_step) == x->parts;
    if (x->data && (ready || !axf_fits_double(x->type))) {
        return AXFOLD_OK;
    }
    void *wide = NULL;
    AXF_TRY(axf_check_room(step, 8.0 * (double)rows * (double)job.width));
    AXF_TRY(axf_kernel_table(step, (size_t)(rows * job.width) * sizeof(double), &wide));
    job.wide = wide;
    *x = (axf_block){wide, AXF_F64, x->parts, job.width, x->parts};
    return axf_run_kernel(step, AXF_KERNEL_widen, &job, rows * job.width);
}

static axfold_status report_overflow(const axf_step *step, const axf_matrix *matrix,
                                     const axf_vectors *y, int64_t index) {
    char column[48] = "";
    if (y->columns > 1) {
        snprintf(column, sizeof column, ", %" PRId64, index % y->columns);
    }
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, matrix->source->argument,
                       "%s: the product at index [%" PRId64 "%s] does not fit %s",
                       matrix->source->label, index / y->columns, column,
                       axfold_dtype_name(y->dtype));
}

axfold_status axf_multiply(axf_step *step, const axf_matrix *matrix, const axf_vectors *x,
                           const axf_vectors *y) {
    axf_block factors = block_of(x);
    AXF_TRY(widen(step, matrix->entries.minors, x->columns, &factors));
    int64_t at_once = axf_needs_tree(step, matrix->entries.count, matrix->longest)
                          ? COLUMNS_WITH_TREE
                          : y->columns;
    int64_t overflow = AXF_NONE_FOUND;
    for (int64_t first = 0; first < y->columns && matrix->entries.majors > 0; first += at_once) {
        axf_line_sums_job job = {.entries = matrix->entries,
                                 .x = from_column(factors, first),
                                 .y = from_column(block_of(y), first)};
        job.width = axf_min(at_once, y->columns - first) * job.y.parts;
        axf_line_faults faults;
        AXF_TRY(axf_sum_lines(step, &job, matrix->longest, &faults));
        step->recomputed += faults.recomputed;
        if (faults.bad_entry != AXF_NONE_FOUND) {
            return axf_report_entry(step, matrix->source, faults.bad_entry, 0);
        }
        if (faults.overflow != AXF_NONE_FOUND) {
            overflow = axf_min(overflow, faults.overflow / job.width * y->columns + first +
                                             faults.overflow % job.width);
        }
    }
    axf_free_table(step, factors.data != x->data ? factors.data : NULL);
    return overflow == AXF_NONE_FOUND ? AXFOLD_OK : report_overflow(step, matrix, y, overflow);
}
