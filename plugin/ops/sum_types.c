#include "plugin/ops/sum_types.h"

#include <inttypes.h>

static const char *const all_types[] = {"int8",    "int16",     "int32",      "int64",   "uint8",
                                        "uint16",  "uint32",    "uint64",     "float16", "float32",
                                        "float64", "complex64", "complex128", NULL};
static const char *const inexact_types[] = {"float16",   "float32",    "float64",
                                            "complex64", "complex128", NULL};

const axfold_port axf_sum_dtype = {
    AXF_PORT_OF("dtype", AXFOLD_PORT_CHOICE), .choices = all_types,
    .help = "The type that the exact sum is rounded to. Default: the input's if it is "
            "floating-point, uint64 if it is unsigned, and otherwise int64."};
const axfold_port axf_mean_dtype = {
    AXF_PORT_OF("dtype", AXFOLD_PORT_CHOICE), .choices = inexact_types,
    .help = "The type that the exact mean is rounded to. Default: the input's if it is "
            "floating-point, and otherwise float64."};
const axfold_port axf_dot_dtype = {
    AXF_PORT_OF("dtype", AXFOLD_PORT_CHOICE), .choices = all_types,
    .help =
        "The type that the exact sum is rounded to. Default: that of NumPy's product, or with "
        "`real` of its real part; for two integer types int64, or uint64 if both are unsigned."};

static bool is_inexact(axfold_dtype dtype) {
    return axf_is_float(axf_kernel_type(dtype));
}

/* The bits of the narrowest floating-point type that NumPy takes to hold it. */
static int float_bits(axfold_dtype dtype) {
    axf_type type = axf_kernel_type(dtype);
    return (int)axf_min((int64_t)axf_size(type) * (axf_is_float(type) ? 8 : 16), 64);
}

axfold_dtype axf_product_dtype(axfold_dtype a, axfold_dtype b) {
    if (!axf_is_float(axf_kernel_type(a)) && !axf_is_float(axf_kernel_type(b))) {
        bool natural = a.code == AXFOLD_TYPE_UINT && b.code == AXFOLD_TYPE_UINT;
        return axfold_dtype_named(natural ? "uint64" : "int64");
    }
    int bits = (int)axf_max(float_bits(a), float_bits(b));
    return axf_is_complex(a) || axf_is_complex(b)
               ? (axfold_dtype){AXFOLD_TYPE_COMPLEX, (uint8_t)(2 * bits), 1}
               : (axfold_dtype){AXFOLD_TYPE_FLOAT, (uint8_t)bits, 1};
}

static bool has_parameter(const axfold_operation *operation, const char *name) {
    for (const axfold_port *const *port = operation->parameters; *port; port++) {
        if (strcmp((*port)->name, name) == 0) {
            return true;
        }
    }
    return false;
}

axfold_status axf_choose_sum_dtype(const axf_step *step, axfold_dtype input, bool mean,
                                   axfold_dtype *output) {
    const char *name = axf_choice(step->call.arguments, mean ? &axf_mean_dtype : &axf_sum_dtype);
    if (!name) {
        name = is_inexact(input)                ? axfold_dtype_name(input)
               : mean                           ? "float64"
               : input.code == AXFOLD_TYPE_UINT ? "uint64"
                                                : "int64";
    }
    *output = axfold_dtype_named(name);
    if (axf_is_complex(*output) == axf_is_complex(input) &&
        (is_inexact(*output) || !is_inexact(input))) {
        return AXFOLD_OK;
    }
    bool may_be_real = axf_is_complex(input) && has_parameter(step->operation, "real");
    return AXFOLD_FAIL(step->error, AXFOLD_INVALID, "dtype",
                       "the %s of %s cannot be %s; choose %s type%s", step->operation->name,
                       axfold_dtype_name(input), name,
                       axf_is_complex(input) ? "a complex"
                       : is_inexact(input)   ? "a real floating-point"
                                             : "a real",
                       may_be_real ? ", or take the real part with real=true" : "");
}

axfold_status axf_report_overflow(const axf_step *step, const axfold_port *input,
                                  const io_array *form, int64_t index) {
    const axfold_port *factor = step->operation->inputs[1];
    bool products = factor && (factor->flags & AXFOLD_REQUIRED);
    char place[768];
    axf_place_text(form, index, place, sizeof place);
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, input->name,
                       "%s%s%s: the sum%s does not fit %s; dtype=float64 would round it instead",
                       axf_input_label(step, input).text, products ? " * " : "",
                       products ? axf_input_label(step, factor).text : "", place,
                       axfold_dtype_name(form->dtype));
}
