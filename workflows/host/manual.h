/* `axfold --help`, and `axfold ops` from the operations' own descriptions. */
#ifndef HOST_MANUAL_H
#define HOST_MANUAL_H

#include "plugins.h"

typedef enum manual_form { MANUAL_TEXT, MANUAL_MARKDOWN, MANUAL_JSON } manual_form;

void print_help(void);
/* One operation in full, or all of them if name is NULL. */
bool print_operations(scope *s, const registry *plugins, const char *name, manual_form form);

#endif
