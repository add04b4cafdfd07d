/* The forms in which a step's inputs and its output can be typed. */
#ifndef HOST_OPERAND_H
#define HOST_OPERAND_H

#include "workflow.h"

/* Each adds to the step what it was given, if anything. */
bool operands_read(scope *s, const workflow *w, step *st, const axfold_port *port);
bool output_read(scope *s, step *st);

bool is_input_option(const char *name);
/* Splits "file:/path" at the last ":/". False if the text has none. */
bool split_location(scope *s, const char *text, axfold_value *location);

#endif
