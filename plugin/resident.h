/* For operations whose arrays lie whole in their backend's memory while they run. */
#ifndef AXF_RESIDENT_H
#define AXF_RESIDENT_H

#include "plugin/step.h"

/* For work that needs next to no input: `auto` takes CUDA if there is one and the work, in simple
 * operations, repays starting it. */
axfold_status axf_run_where_it_pays(axf_step *step, double work);

/* Refuses a result that could not fit the engine's memory, and says what it needs. */
axfold_status axf_check_room(axf_step *step, double bytes);
/* Gives a result, whose form is set, memory there; in a plan, only its place. */
axfold_status axf_place_resident(axf_step *step, axf_array *result);
/* Small tables that last until the step ends: room on the host, room for the kernels, and a copy
 * for them. */
axfold_status axf_kernel_table(axf_step *step, size_t bytes, void **table);
axfold_status axf_host_table(axf_step *step, size_t bytes, void **table);
axfold_status axf_send_table(axf_step *step, const void *table, size_t bytes, void **copy);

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
