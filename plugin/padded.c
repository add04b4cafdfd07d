#include "plugin/padded.h"

#include "backends/common/inspect.h"
#include "plugin/faults.h"

#include <inttypes.h>

enum { NUMBER = 32, NAME = 640 };

static axfold_status open_one(axf_step *step, const char *name, unsigned needs, axf_array *array,
                              char *label, size_t size) {
    const axfold_value *value = axfold_member(step->call.arguments, name);
    AXF_TRY(axf_open_array(value, name, needs | (step->planning ? 0U : AXF_WITH_DATA), array,
                           step->error));
    axf_label_of(value, name, label, size);
    return AXFOLD_OK;
}

axfold_status axf_open_padded(axf_step *step, axf_padded *padded) {
    AXF_TRY(open_one(step, "cols", AXF_AS_INDICES, &padded->cols, padded->cols_label,
                     sizeof padded->cols_label));
    AXF_TRY(
        open_one(step, "vals", 0, &padded->vals, padded->vals_label, sizeof padded->vals_label));
    const axfold_value *described = axfold_member(step->call.arguments, "cols")->meta;
    padded->bounded = axfold_member(described, "bounded_axes") != NULL;
    const io_array *cols = &padded->cols.form;
    const io_array *vals = &padded->vals.form;
    char cols_text[256];
    char vals_text[256];
    axf_form_text(cols, cols_text, sizeof cols_text);
    bool rows = cols->rank == 2 || (cols->rank == 3 && cols->shape[2] == 2);
    if (!rows || cols->shape[1] == 0 || axf_is_complex(cols->dtype) ||
        cols->dtype.code == AXFOLD_TYPE_BOOL) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "cols",
                           "%s is %s; it must be whole numbers, [n, 1+W] or [n, 1+W, 2]",
                           padded->cols_label, cols_text);
    }
    if (vals->rank != 2 || vals->shape[0] != cols->shape[0] || vals->shape[1] != cols->shape[1]) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "vals",
                           "%s is %s, and %s is %s; they must have the same rows and slots",
                           padded->vals_label, axf_form_text(vals, vals_text, sizeof vals_text),
                           padded->cols_label, cols_text);
    }
    return AXFOLD_OK;
}

void axf_close_padded(axf_padded *padded) {
    axf_close_array(&padded->cols);
    axf_close_array(&padded->vals);
}

/* One element of cols. `half` chooses within a pair. */
typedef struct slot {
    char name[NAME];
    char text[NUMBER];
    int64_t index;
} slot;

static axfold_status peek(axf_step *step, const axf_padded *padded, int64_t row, int64_t number,
                          int half, slot *found) {
    const int64_t place[] = {row, number, half};
    snprintf(found->name, sizeof found->name, "%s[%" PRId64 ", %" PRId64 "%s]", padded->cols_label,
             row, number,
             padded->cols.form.rank == 2 ? ""
             : half                      ? ", 1"
                                         : ", 0");
    return axf_peek_index(step, &padded->cols, place, padded->cols.base, &found->index, found->text,
                          sizeof found->text);
}

static axfold_status find_slot(axf_step *step, const axf_listing *listing, int64_t entry,
                               int64_t *row, int64_t *number) {
    int64_t first = 0;
    AXF_TRY(axf_find_line(step, &listing->entries.lines, entry, row));
    AXF_TRY(axf_fetch(step, &first, listing->entries.lines.pointers + *row, sizeof first));
    *number = 1 + entry - first;
    return AXFOLD_OK;
}

static axfold_status locate(axf_step *step, const axf_listing *listing, int64_t entry, char *name,
                            size_t size, int64_t *place) {
    int64_t number = 0;
    slot column;
    AXF_TRY(find_slot(step, listing, entry, &place[0], &number));
    AXF_TRY(peek(step, listing->source, place[0], number, 1, &column));
    snprintf(name, size, "%s", column.name);
    place[1] = column.index;
    return AXFOLD_OK;
}

static axfold_status report_slot(axf_step *step, const axf_padded *padded, int64_t row,
                                 int64_t number) {
    const io_array *form = &padded->cols.form;
    int base = padded->cols.base;
    slot found;
    if (number > 0 && form->rank == 3) {
        AXF_TRY(peek(step, padded, row, number, 0, &found));
        if (found.index != row) {
            return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "cols",
                               "%s is %s; a pair must start with its own row, %" PRId64, found.name,
                               found.text, row + base);
        }
    }
    AXF_TRY(peek(step, padded, row, number, 1, &found));
    if (number == 0) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "cols",
                           "%s is %s; a row's count must be from 0 to the width, %" PRId64,
                           found.name, found.text, form->shape[1] - 1);
    }
    if (!axf_is_below(found.index, form->shape[0])) {
        return AXFOLD_FAIL(
            step->error, AXFOLD_BAD_INPUT, "cols",
            "%s is %s, which is %s: the matrix has %" PRId64 " columns, numbered from %d",
            found.name, found.text, axf_index_fault(found.text), form->shape[0], base);
    }
    if (found.index < row) {
        return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "cols",
                           "%s is %s, which is below the diagonal; padded rows hold the upper "
                           "triangle",
                           found.name, found.text);
    }
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, "vals",
                       "%s[%" PRId64 ", %" PRId64
                       "] is on the diagonal of a Hermitian matrix, and is not real",
                       padded->vals_label, row, number);
}

static const void *moved(const void *data, axfold_dtype dtype, int64_t elements) {
    return data ? (const char *)data + elements * axf_item_size(dtype) : NULL;
}

/* Points the entries at slot 1, and gives the counts in slot 0. */
static axf_indexes take_arrays(const axf_array *cols, const axf_array *vals, axf_listing *listing) {
    axf_entries *entries = &listing->entries;
    axf_indexes counts = axf_indexes_of(cols, 1, 0);
    entries->minor = axf_indexes_of(cols, 1, cols->base);
    if (cols->form.rank == 3) {
        entries->major = entries->minor;
        entries->major.data = moved(cols->data, cols->form.dtype, cols->strides[1]);
        counts.data = moved(cols->data, cols->form.dtype, cols->strides[2]);
    }
    entries->minor.data = moved(counts.data, cols->form.dtype, cols->strides[1]);
    axf_take_values(listing, vals, 1);
    entries->values = moved(vals->data, vals->form.dtype, vals->strides[1]);
    return counts;
}

axfold_status axf_list_padded(axf_step *step, const axf_padded *padded, axf_listing *listing) {
    int64_t rows = padded->cols.form.shape[0];
    *listing = (axf_listing){.entries = {.majors = rows, .minors = rows, .padded = true},
                             .mirror = AXF_HERMITIAN,
                             .past_diagonal = true,
                             .argument = "cols",
                             .label = padded->cols_label,
                             .base = padded->cols.base,
                             .source = padded,
                             .locate = locate};
    axf_array cols;
    axf_array vals;
    AXF_TRY(axf_make_resident(step, &padded->cols, &cols));
    AXF_TRY(axf_make_resident(step, &padded->vals, &vals));
    axf_check_counts_job job = {.stored = take_arrays(&cols, &vals, listing),
                                .lines = rows,
                                .width = cols.form.shape[1] - 1};
    int64_t tallies[AXF_LINE_TALLIES] = {[AXF_BAD_LINE] = AXF_NONE_FOUND};
    AXF_TRY(axf_kernel_integers(step, rows + 1, &job.counts));
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_check_counts, &job, axf_strip_items(rows),
                            &job.tallies, tallies, AXF_LINE_TALLIES));
    AXF_TRY(axf_prefix(step, job.counts, rows, &listing->entries.count));
    listing->entries.lines = (axf_lines){rows, job.counts, NULL};
    listing->longest = tallies[AXF_LONGEST_LINE];

    int64_t bad = 0;
    int64_t row = AXF_NONE_FOUND;
    int64_t number = 0;
    AXF_TRY(axf_inspect_listing(step, listing, false, &bad));
    AXF_TRY(bad != AXF_NONE_FOUND ? find_slot(step, listing, bad, &row, &number) : AXFOLD_OK);
    if (tallies[AXF_BAD_LINE] < row) {
        return report_slot(step, padded, tallies[AXF_BAD_LINE], 0);
    }
    return bad != AXF_NONE_FOUND ? report_slot(step, padded, row, number) : AXFOLD_OK;
}
