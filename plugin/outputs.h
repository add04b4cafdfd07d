/* The writing half of the file services: see axfold_files. */
#ifndef AXF_OUTPUTS_H
#define AXF_OUTPUTS_H

#include <axfold/axfold.h>

/* That a value names a file and a path in it. */
axfold_status axf_check_location(const axfold_value *location, const char *name,
                                 axfold_error *error);

axfold_status axf_begin_outputs(axfold_context *context, uint64_t flags, axfold_outputs **created,
                                axfold_error *error);
axfold_status axf_protect_input(axfold_outputs *outputs, const axfold_value *location,
                                axfold_error *error);
axfold_status axf_claim_output(axfold_outputs *outputs, const axfold_value *location,
                               const axfold_value *description, const axfold_value *recipe,
                               int32_t *up_to_date, axfold_error *error);
axfold_status axf_write_output(axfold_outputs *outputs, const axfold_value *location,
                               const axfold_value *value, const axfold_value *recipe,
                               axfold_error *error);
axfold_status axf_commit_outputs(axfold_outputs *outputs, axfold_error *error);
void axf_discard_outputs(axfold_outputs *outputs);

#endif
