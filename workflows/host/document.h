/* Reads a workflow file into a tree. */
#ifndef HOST_DOCUMENT_H
#define HOST_DOCUMENT_H

#include "node.h"

/* Aliases and merge keys are resolved; variables are not yet put in. */
const node *document_read(scope *s, const char *file);

#endif
