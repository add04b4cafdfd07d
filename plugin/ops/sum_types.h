/* The types that sums, means, products and prefix sums are rounded to. */
#ifndef AXF_OPS_SUM_TYPES_H
#define AXF_OPS_SUM_TYPES_H

#include "plugin/step.h"

/* The `dtype` parameter of operations that add, and of those that also divide or multiply. */
extern const axfold_port axf_sum_dtype;
extern const axfold_port axf_mean_dtype;
extern const axfold_port axf_dot_dtype;

/* NumPy's type for a product, but for two integer types int64, or uint64 if both are unsigned. */
axfold_dtype axf_product_dtype(axfold_dtype a, axfold_dtype b);
axfold_status axf_choose_sum_dtype(const axf_step *step, axfold_dtype input, bool mean,
                                   axfold_dtype *output);
/* The error for the integer at this row-major index of a result, which does not fit its type. */
axfold_status axf_report_overflow(const axf_step *step, const axfold_port *input,
                                  const io_array *form, int64_t index);

#endif
