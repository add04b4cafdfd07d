/* The loaded plugins and the operations that they have registered. */
#ifndef HOST_PLUGINS_H
#define HOST_PLUGINS_H

#include "names.h"

typedef struct plugin {
    struct plugin *next;
    const char *file;
    void *library;
    axfold_plugin table; /* with NULL in the slots that it is too old for */
    axfold_context *context;
} plugin;

typedef struct operation {
    axfold_operation about; /* with no NULL for a text or a list of ports */
    const axfold_operation *registered;
    const plugin *owner;
} operation;

typedef struct registry {
    plugin *builtin; /* Axfold's own, first in the list; it serves files to all the others */
    const axfold_files *files;
    name_list names;
    name_table *operations;
} registry;

/* Loads Axfold's plugin and the extra ones, and gives each a context. Call registry_close even if
 * this fails. */
bool registry_open(scope *s, registry *r, const name_list *extra, const axfold_options *options);
void registry_close(registry *r);

/* Begins a set of outputs, with the flags that these plugins call for. */
axfold_status registry_begin(const registry *r, bool force, axfold_outputs **outputs,
                             axfold_error *error);

/* NULL if there is none of that name. */
const operation *registry_find(const registry *r, const char *name);
/* The same in any letter case, and an unknown name is a mistake. */
const operation *registry_need(scope *s, const registry *r, const char *name, place where);

#endif
