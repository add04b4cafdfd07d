/* Moving boxes between arrays, wherever they live, and host buffers that are dense in their order.
 *
 * Any thread may move boxes of an array on the host. For one on a device these use the queue of the
 * context's own thread. */
#ifndef AXF_BOXES_H
#define AXF_BOXES_H

#include "plugin/array.h"

/* The address of a box's first element. */
char *axf_box_start(const axf_array *array, const io_box *box);

axfold_status axf_read_box(axfold_context *context, const axf_array *array, const io_box *box,
                           void *buffer, axfold_error *error);
axfold_status axf_write_box(axfold_context *context, const axf_array *array, const io_box *box,
                            const void *buffer, axfold_error *error);

/* Fails if a dataset has changed since it was opened. Call it after the last read. */
axfold_status axf_verify_array(const axf_array *array, axfold_error *error);

/* Copies between two arrays of one form, through the engine's staging buffer. Unless `reported`, it
 * is a part of other work, and leaves the progress alone. */
axfold_status axf_copy_array(axfold_context *context, const axf_engine *engine,
                             const axf_array *from, const axf_array *to, bool reported,
                             axfold_error *error);

#endif
