#include "plugin/faults.h"

#include "backends/common/entries.h"
#include "plugin/boxes.h"
#include "plugin/resident.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NUMBER = 32 };

axfold_status axf_peek_index(axf_step *step, const axf_array *array, const int64_t *place, int base,
                             int64_t *index, char *text, size_t size) {
    io_box box = {{0}, {0}};
    for (int i = 0; i < array->form.rank; i++) {
        box.start[i] = place[i];
        box.count[i] = 1;
    }
    void *element = NULL;
    AXF_TRY(axf_host_table(step, sizeof(int64_t), &element));
    AXF_TRY(axf_read_box(step->context, array, &box, element, step->error));
    axf_type type = axf_kernel_type(array->form.dtype);
    *index = axf_load_index(&(axf_indexes){.data = element, .type = type, .base = base}, 0);
    if (axf_is_float(type)) {
        snprintf(text, size, "%.17g", axf_load_float(type, element, 0));
    } else if (type == AXF_U64) {
        snprintf(text, size, "%" PRIu64, (uint64_t)axf_load_integer(type, element, 0));
    } else {
        snprintf(text, size, "%" PRId64, axf_load_integer(type, element, 0));
    }
    return AXFOLD_OK;
}

static axfold_status peek(axf_step *step, const axf_sparse *sparse, int member, int64_t at,
                          int64_t *index, char *text) {
    return axf_peek_index(step, &sparse->members[member], &at, sparse->base, index, text, NUMBER);
}

/* For the text of axf_peek_index. */
static bool is_whole(const char *text) {
    double x = strtod(text, NULL);
    return axf_finite(x) && x == floor(x);
}

const char *axf_index_fault(const char *text) {
    return is_whole(text) ? "out of range" : "not a whole number";
}

axfold_status axf_report_pointer(axf_step *step, const axf_sparse *sparse, int64_t index) {
    const axf_array *pointers = &sparse->members[AXF_MAJOR];
    int64_t pointer = 0;
    int64_t before = 0;
    char text[NUMBER];
    char text_before[NUMBER] = "";
    AXF_TRY(peek(step, sparse, AXF_MAJOR, index, &pointer, text));
    AXF_TRY(index ? peek(step, sparse, AXF_MAJOR, index - 1, &before, text_before) : AXFOLD_OK);

    char why[256];
    axf_type type = axf_kernel_type(pointers->form.dtype);
    if (!is_whole(text)) {
        snprintf(why, sizeof why, "pointers are whole numbers");
    } else if (index == 0 && pointer != 0) {
        snprintf(why, sizeof why, "pointers must start at %d%s", sparse->base,
                 pointer == 1 && !sparse->base ? ", or at 1 with the option base=1" : "");
    } else if (pointer < before && !axf_is_float(type) &&
               (uint64_t)(sparse->entries + sparse->base) > axf_largest(type)) {
        snprintf(why, sizeof why,
                 "it falls from %s: the pointers have wrapped, as %s cannot count %" PRId64
                 " entries",
                 text_before, axfold_dtype_name(pointers->form.dtype), sparse->entries);
    } else if (pointer < before && strtod(text, NULL) < 0x1p62) {
        snprintf(why, sizeof why,
                 "the one before is %s, and pointers never fall; they may "
                 "have wrapped",
                 text_before);
    } else {
        snprintf(why, sizeof why, "with %" PRId64 " entries the pointers must end at %" PRId64,
                 sparse->entries, sparse->entries + sparse->base);
    }
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, sparse->argument, "%s[%" PRId64 "] is %s; %s",
                       sparse->labels[AXF_MAJOR], index, text, why);
}

axfold_status axf_report_entry(axf_step *step, const axf_sparse *sparse, int64_t entry,
                               int64_t line) {
    bool by_columns = sparse->format == AXF_CSC;
    int64_t place[2] = {line, line};
    for (int member = sparse->format == AXF_COO ? AXF_MAJOR : AXF_MINOR; member <= AXF_MINOR;
         member++) {
        int axis = (member == AXF_MINOR) != by_columns;
        char text[NUMBER];
        AXF_TRY(peek(step, sparse, member, entry, &place[axis], text));
        if (!axf_is_below(place[axis], sparse->shape[axis])) {
            return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, sparse->argument,
                               "%s[%" PRId64 "] is %s, which is %s: the matrix has "
                               "%" PRId64 " %s, numbered from %d",
                               sparse->labels[member], entry, text, axf_index_fault(text),
                               sparse->shape[axis], axis ? "columns" : "rows", sparse->base);
        }
    }
    bool diagonal = place[0] == place[1];
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, sparse->argument,
                       "%s[%" PRId64 "], at row %" PRId64 " and column %" PRId64 ", %s",
                       sparse->labels[diagonal ? AXF_DATA : AXF_MINOR], entry,
                       place[0] + sparse->base, place[1] + sparse->base,
                       diagonal ? "is on the diagonal of a Hermitian matrix, and is not real"
                       : place[0] > place[1]
                           ? "is below the diagonal, in what is otherwise an upper triangle"
                           : "is above the diagonal, in what is otherwise a lower triangle");
}
