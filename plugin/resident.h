/* For operations whose arrays lie whole in their backend's memory while they run. */
#ifndef AXF_RESIDENT_H
#define AXF_RESIDENT_H

#include "plugin/step.h"

/* For work that needs next to no input: `auto` takes CUDA if there is one and the work, in simple
 * operations, repays starting it. */
axfold_status axf_run_where_it_pays(axf_step *step, double work);

/* Whether a thread of the engine takes long ranges of items, as on the cpu backend, or single ones.
 */
static inline bool axf_has_long_ranges(const axf_step *step) {
    return step->engine == &step->context->engines[AXF_CPU];
}

/* The bytes of the engine's memory that the budget and the hardware leave beside those in use. */
double axf_room_left(const axf_step *step);
/* Refuses work that needs more than that, and says what it needs. */
axfold_status axf_check_room(axf_step *step, double bytes);
/* Lets such a refusal also name a budget that is sure to do: this much more than is in use now. */
void axf_note_enough(axf_step *step, double bytes);
/* Where the engine's own memory is. */
axf_place axf_engines_place(const axf_step *step);
/* Gives a result, whose form is set, memory there; in a plan, only its place. */
axfold_status axf_place_resident(axf_step *step, axf_array *result);
/* Tables that last until the step ends: room on the host, room for the kernels, and a copy
 * for them. */
axfold_status axf_kernel_table(axf_step *step, size_t bytes, void **table);
axfold_status axf_host_table(axf_step *step, size_t bytes, void **table);
axfold_status axf_send_table(axf_step *step, const void *table, size_t bytes, void **copy);

axfold_status axf_kernel_integers(axf_step *step, int64_t count, int64_t **table);
axfold_status axf_kernel_doubles(axf_step *step, int64_t count, double **table);
/* Frees a table early. Does nothing to NULL, or to memory that is not one. */
void axf_free_table(axf_step *step, const void *table);

/* Makes an array, whose form is set, a dense one in such a table, or refuses for lack of room. */
axfold_status axf_place_temporary(axf_step *step, axf_array *array);
/* The array itself if the kernels can address it, and else a dense copy that is such a table. */
axfold_status axf_make_resident(axf_step *step, const axf_array *array, axf_array *resident);
/* The bytes of that copy, or 0. */
double axf_copy_bytes(const axf_step *step, const axf_array *array);

/* An input of a few numbers, as doubles on the host. */
typedef struct axf_numbers {
    const char *name;
    bool given;
    io_array form;
    int64_t count; /* of elements */
    int base;      /* of indices */
    /* Row-major, with two parts to a complex element, all finite. NULL in a plan. */
    const double *values;
} axf_numbers;

/* indices says whether it takes the option `base`. */
axfold_status axf_read_numbers(axf_step *step, const axfold_port *port, bool indices,
                               axf_numbers *numbers);

#endif
