/* Puts variables into a parsed workflow. */
#ifndef HOST_VARIABLES_H
#define HOST_VARIABLES_H

#include "node.h"

/* Gives the tree with each ${name} replaced, and leaves the original as it is. declared is the
 * workflow's vars, or NULL. given is the map of --set values: they win, and stay as they are. */
const node *fill_variables(scope *s, const node *tree, const node *declared, const node *given);

#endif
