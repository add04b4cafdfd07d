#include "plugin/ops/sparse_ports.h"

#include <inttypes.h>

const axfold_port axf_format_port = {
    AXF_PORT_OF("format", AXFOLD_PORT_CHOICE), .choices = axf_format_names, .default_text = "csr",
    .help = "CSR and COO are sorted by row and then column, CSC by column and then row."};
const axfold_port axf_base_port = {
    AXF_PORT_OF("base", AXFOLD_PORT_INTEGER), .default_text = "0",
    .help = "What the result's indices and pointers start from: 0, or 1 for Fortran and MATLAB."};
const axfold_port axf_index_type_port = {
    AXF_PORT_OF("index_type", AXFOLD_PORT_CHOICE),
    .choices = (const char *const[]){"int32", "int64", NULL},
    .help = "The type of the indices; pointers are always int64. Default: int32 if the shape "
            "allows it."};
const axfold_port axf_duplicates_port = {
    AXF_PORT_OF("duplicates", AXFOLD_PORT_CHOICE),
    .choices = (const char *const[]){"sum", "error", NULL}, .default_text = "sum",
    .help = "Entries at the same place become their exact sum, rounded once (for bool: whether any "
            "is true), or are an error."};
const axfold_port axf_matrix_port = {
    AXF_PORT_OF("matrix", AXFOLD_PORT_OPERAND),
    .help = "A sparse matrix, sorted and without duplicates: data, indices and indptr, or for COO "
            "data, row and col."};

axfold_status axf_read_sparse_form(axf_step *step, axf_sparse *result) {
    const char *format = axf_choice(step->call.arguments, &axf_format_port);
    int64_t base = axfold_member_integer(step->call.arguments, axf_base_port.name);
    if (step->call.destination) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, "destination",
                           "the result of %s is sparse, so it takes no destination",
                           step->operation->name);
    }
    if (base != 0 && base != 1) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, axf_base_port.name,
                           "base is %" PRId64 "; it must be 0 or 1", base);
    }
    *result = (axf_sparse){.base = (int)base};
    while (strcmp(axf_format_names[result->format], format) != 0) {
        result->format++;
    }
    return AXFOLD_OK;
}

const char *axf_read_index_type(const axf_step *step) {
    return axf_choice(step->call.arguments, &axf_index_type_port);
}

axf_duplicates axf_read_duplicates(const axf_step *step) {
    return strcmp(axf_choice(step->call.arguments, &axf_duplicates_port), "sum") == 0 ? AXF_ADD_UP
                                                                                      : AXF_REFUSE;
}
