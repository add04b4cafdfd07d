/* The one exported symbol, and the table behind it. */
#include "plugin/copy.h"
#include "plugin/files.h"
#include "plugin/registry.h"

static const void *extension(const char *name) {
    return name && strcmp(name, AXFOLD_FILES_EXTENSION) == 0 ? &axf_files : NULL;
}

static const axfold_plugin table = {
    .struct_size = sizeof table,
    .abi_version = AXFOLD_ABI_VERSION,
    .name = "axfold",
    .version = AXFOLD_VERSION,
    .create_context = axf_create_context,
    .destroy_context = axf_destroy_context,
    .copy = axf_copy_operand,
    .backends = axf_list_backends,
    .extension = extension,
};

__attribute__((visibility("default"))) axfold_status
axfold_entry(const axfold_host *given, const axfold_plugin **plugin, axfold_error *error) {
    axfold_host host;
    axf_adopt(&host, sizeof host, given);
    if (!plugin || host.struct_size == 0) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "the entry call needs a host with its struct_size, and a place for the "
                           "plugin's table");
    }
    *plugin = NULL;
    if (host.abi_version >> 16 != AXFOLD_ABI_MAJOR || host.abi_version > AXFOLD_ABI_VERSION) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL,
                           "the host asks for interface version %u.%u, and Axfold " AXFOLD_VERSION
                           " serves %d.0 to %d.%d",
                           host.abi_version >> 16, host.abi_version & 0xffff, AXFOLD_ABI_MAJOR,
                           AXFOLD_ABI_MAJOR, AXFOLD_ABI_MINOR);
    }
    axf_locate_modules();

#define ADDRESS(name) &(name),
    static const axfold_operation *const operations[] = {AXF_EACH_OPERATION(ADDRESS) NULL};
    for (int i = 0; operations[i] && host.register_operation; i++) {
        axfold_status status = host.register_operation(host.user, operations[i]);
        if (status != AXFOLD_OK) {
            return AXFOLD_FAIL(error, status, NULL, "the host refused the operation '%s'",
                               operations[i]->name);
        }
    }
    *plugin = &table;
    return AXFOLD_OK;
}
