/* `axfold show` and `axfold devices`. */
#ifndef HOST_INSPECT_H
#define HOST_INSPECT_H

#include "plugins.h"

/* target is FILE or FILE:/path. */
bool show_file(scope *s, const registry *plugins, const char *target, bool as_json);
bool show_devices(scope *s, const registry *plugins, bool as_json);

#endif
