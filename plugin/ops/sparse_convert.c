/* sparse_convert: any sparse matrix, as a sorted one. */
#include "plugin/ops/sparse_ports.h"
#include "plugin/registry.h"

static const axfold_port x = {AXF_REQUIRED_INPUT_OF("x"),
                              .help =
                                  "A sparse matrix, sorted or not, with or without duplicates."};
static const axfold_port drop_zeros = {
    AXF_PORT_OF("drop_zeros", AXFOLD_PORT_BOOL), .default_text = "false",
    .help = "Leave out the entries that are zero, once duplicates are added up."};

static axfold_status convert(axf_step *step, const axf_sparse *input) {
    axf_sparse result;
    AXF_TRY(axf_read_sparse_form(step, &result));
    axf_rewrite rewrite = {axf_read_duplicates(step), axf_flag(step->call.arguments, &drop_zeros),
                           axf_read_index_type(step), &step->values};
    AXF_TRY(axf_run_where_members_are(step, input));
    return axf_rewrite_sparse(step, input, false, &rewrite, &result);
}

static axfold_status perform(axf_step *step) {
    return axf_with_sparse(step, &x, convert);
}

const axfold_operation axf_sparse_convert_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "sparse_convert",
    .summary = "A sparse matrix in another format, sorted and without duplicates",
    .help = "Checks every pointer and index. An entry that is alone at its place keeps its bits, "
            "and a stored zero stays unless it is dropped. A sum of integer duplicates that does "
            "not fit their type is an error. A stored triangle becomes the full matrix. Input and "
            "result must fit the backend's memory.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters =
        (const axfold_port *const[]){&axf_format_port, &axf_base_port, &axf_index_type_port,
                                     &axf_duplicates_port, &drop_zeros, NULL},
    .results = (const axfold_port *const[]){&axf_matrix_port, NULL},
};
