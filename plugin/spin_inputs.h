/* The shapes that the inputs of all spin operations may have. */
#ifndef AXF_SPIN_INPUTS_H
#define AXF_SPIN_INPUTS_H

#include "plugin/planes.h"

/* If it is not given, the array's type has no bits. The caller closes it, also after a failure. */
axfold_status axf_open_spin_input(axf_step *step, const axfold_port *port, bool may_be_complex,
                                  axf_array *array);

bool axf_is_given(const axf_array *array);
/* Nx1 and 1xN are too, and so is the 0x0 that MATLAB saves for []. */
bool axf_is_vector(const axf_array *array);
/* The axis that the items of a vector, or of a matrix with that many columns, run along. */
int axf_item_axis(const axf_array *array, int64_t columns);
/* A scalar or 1x1 stands for as many copies as are needed, and one that is not given is a scalar.
 */
bool axf_is_scalar(const axf_array *array);
/* The planes of an input that has a row of `columns` for each spin, or is a scalar. */
axf_plane_input axf_spin_planes(const axf_array *array, int64_t columns, int parts,
                                double otherwise);

/* The number of spins or of steps, which the first input that is not a scalar sets. */
typedef struct axf_extent {
    const char *noun;
    int64_t count;
    const char *from;
    const char *dim;
} axf_extent;

axfold_status axf_refuse_shape(axf_step *step, const axfold_port *port, const axf_array *array,
                               const char *wanted);
/* That an input has that many along an axis. */
axfold_status axf_agree(axf_step *step, const axfold_port *port, const axf_array *array, int axis,
                        axf_extent *e);
/* For a scalar, or an input with a row for each spin or step. why says what its columns are. */
axfold_status axf_agree_by_rows(axf_step *step, const axfold_port *port, const axf_array *array,
                                int64_t columns, const char *why, axf_extent *e);

#endif
