/* An input with options, beside a plain array of the elements that it must stand for. */
#ifndef TESTS_CONFORMANCE_VIEW_TRIAL_H
#define TESTS_CONFORMANCE_VIEW_TRIAL_H

#include "conformance/rig.h"

/* Random elements, dense in an order. The caller frees the buffer. */
placed random_dense(random_state *random, view shape, bool column_major);
/* Writes a random slice of the view as text, and narrows the view to it by Python's rules. */
void slice_at_random(random_state *random, view *v, char text[256]);
/* Fails unless a description, a copy, a sum, a scan, a transposition and a sifting of the operand
 * are those of the view of the buffer. what names the trial. */
void expect_same_array(axfold_context *context, random_state *random, const axfold_value *operand,
                       const view *v, const char *buffer, const char *what);

#endif
