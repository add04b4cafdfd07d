/* scan: the correctly rounded prefix sums along an axis. */
#include "plugin/scan.h"
#include "plugin/ops/sum_types.h"
#include "plugin/registry.h"

static const axfold_port x = {AXF_REQUIRED_INPUT_OF("x"),
                              .help = "The array, of any element type, with at least one axis."};
static const axfold_port axis = {
    AXF_PORT_OF("axis", AXFOLD_PORT_AXES),
    .help = "The one logical axis to sum along, from 0; a negative one counts from the end. A "
            "vector needs none, nor does an array with only one extent other than 1, such as Nx1 "
            "or 1xN. Any other array must name it."};
static const axfold_port mode = {
    AXF_PORT_OF("mode", AXFOLD_PORT_CHOICE),
    .choices = (const char *const[]){"inclusive", "exclusive", "offsets", NULL},
    .default_text = "inclusive",
    .help = "[2,0,3] gives [2,2,5] if inclusive, [0,2,2] if exclusive, and [0,2,2,5] as offsets, "
            "which are one longer along the axis."};
static const axfold_port prefixes = {AXF_PORT_OF("scan", AXFOLD_PORT_OPERAND),
                                     .help = "The prefix sums, in the input's storage order."};

static axfold_status choose_axis(axf_step *step, const axf_array *input, int *chosen) {
    const io_array *form = &input->form;
    bool given = axfold_member(step->call.arguments, axis.name) != NULL;
    bool named[AXFOLD_MAX_RANK];
    AXF_TRY(axf_read_axes(step, &axis, input, named));
    int count = 0;
    *chosen = 0;
    for (int i = 0; i < form->rank; i++) {
        if (given ? named[i] : form->shape[i] != 1) {
            *chosen = i;
            count++;
        }
    }
    char text[256];
    if (form->rank == 0) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, x.name,
                           "the input, %s, has no axis to sum along",
                           axf_form_text(form, text, sizeof text));
    }
    if (given && count != 1) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, axis.name,
                           "scan sums along one axis, and axis names %d", count);
    }
    if (count > 1) {
        return AXFOLD_FAIL(step->error, AXFOLD_INVALID, axis.name,
                           "the input, %s, is not a vector: give the axis to sum along, 0 to %d",
                           axf_form_text(form, text, sizeof text), form->rank - 1);
    }
    return AXFOLD_OK;
}

static axfold_status scan_array(axf_step *step, const axf_array *input) {
    const char *kind = axf_choice(step->call.arguments, &mode);
    axf_array result = {.form = input->form};
    axf_scan what = {input, &result, .leading_zero = strcmp(kind, "inclusive") != 0};
    AXF_TRY(choose_axis(step, input, &what.axis));
    AXF_TRY(axf_choose_sum_dtype(step, input->form.dtype, false, &result.form.dtype));
    memcpy(result.dims, input->dims, sizeof result.dims);
    result.form.shape[what.axis] += strcmp(kind, "offsets") == 0;
    AXF_TRY(axf_check_shape(&result.form, x.name, step->error));
    AXF_TRY(axf_run_where_data_is(step, input));
    AXF_TRY(axf_place_result(step, &result));

    axf_tiles tiles;
    axf_plan_scan(step, &what, &tiles);
    if (!step->planning) {
        axf_scanned outcome;
        AXF_TRY(axf_run_scan(step, &what, &tiles, &outcome));
        if (outcome.overflow != AXF_NO_OVERFLOW) {
            return axf_report_overflow(step, &x, &result.form, outcome.overflow);
        }
        axf_put(&step->values, &step->meta, "recomputed", axfold_integer(outcome.recomputed));
    }
    axf_return_array(step, &result, tiles.workers * tiles.worker_bytes);
    return AXFOLD_OK;
}

static axfold_status perform(axf_step *step) {
    return axf_with_array(step, &x, scan_array);
}

const axfold_operation axf_scan_operation = {
    AXF_OPERATION_OF(perform),
    .grade = AXFOLD_GRADE_EXACT,
    .name = "scan",
    .summary = "The correctly rounded prefix sums along an axis",
    .help = "Each prefix is the exact sum of its terms, rounded once to nearest, ties to even; a "
            "complex one part by part. A prefix that overflows does not harm the later ones. One "
            "of no terms, or that cancels exactly, is +0. From a NaN term on, or once both "
            "infinities have come, they are NaN. Integer prefixes are exact, and one that does not "
            "fit its type is an error.",
    .inputs = (const axfold_port *const[]){&x, NULL},
    .parameters = (const axfold_port *const[]){&axis, &mode, &axf_sum_dtype, NULL},
    .results = (const axfold_port *const[]){&prefixes, NULL},
};
