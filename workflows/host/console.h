/* All that goes to stderr, and the signals that stop a run. */
#ifndef HOST_CONSOLE_H
#define HOST_CONSOLE_H

#include "scope.h"

/* First of all: makes a failed write an error that can be reported, instead of a signal. */
void console_open(void);
void console_set_quiet(bool quiet);
/* Points the log, progress and cancelled callbacks here. */
void console_attach(axfold_options *options);

/* A line that --quiet drops. */
void console_note(const char *text);
void console_error(const scope *s);

/* Names the progress bar; NULL takes it off the screen. */
void console_activity(const char *label);

/* From here on SIGINT, SIGTERM and SIGHUP only ask the work to stop. */
void catch_interrupts(void);
bool interrupted(void);
/* Dies by the signal that was caught, if any, and otherwise lets the next one kill. */
void release_interrupts(void);

#endif
