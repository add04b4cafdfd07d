/* A member of a result's group that is a line of text. */
#ifndef AXFOLD_IO_TEXT_MEMBER_H
#define AXFOLD_IO_TEXT_MEMBER_H

#include "io/io.h"

/* Stages it below a group that the set has staged: as a scalar string, or for MATLAB as a row of
 * char, which must be ASCII. Compression and chunks do not apply. */
axfold_status io_write_text_member(io_outputs *outputs, const io_output *output, const char *text,
                                   const io_recipe *recipe, axfold_error *error);

#endif
