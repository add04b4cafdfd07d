/* The one exported symbol, and the table behind it. */
#include "plugin/copy.h"
#include "plugin/engines.h"
#include "plugin/files.h"
#include "plugin/registry.h"
#include "plugin/values.h"

/* Defines guarded_SLOT: a slot of the file services, between axf_enter and axf_leave. */
#define GUARD(slot, parameters, ...)                                                               \
    static axfold_status guarded_##slot parameters {                                               \
        fenv_t saved;                                                                              \
        axf_enter(&saved);                                                                         \
        axfold_status status = axf_files.slot(__VA_ARGS__);                                        \
        axf_leave(&saved);                                                                         \
        return axf_unless_short(status, e);                                                        \
    }

/* clang-format off */
GUARD(unchanged, (axfold_context *c, const char *file, const char *workflow, int32_t *answer,
                  axfold_error *e),
      c, file, workflow, answer, e)
GUARD(describe, (axfold_context *c, const axfold_value *at, axfold_value **to, axfold_error *e),
      c, at, to, e)
GUARD(list, (axfold_context *c, const axfold_value *at, axfold_value **to, axfold_error *e),
      c, at, to, e)
GUARD(read, (axfold_context *c, const axfold_value *at, axfold_value **to, axfold_error *e),
      c, at, to, e)
GUARD(begin, (axfold_context *c, uint64_t flags, axfold_outputs **set, axfold_error *e),
      c, flags, set, e)
GUARD(protect, (axfold_outputs *set, const axfold_value *at, axfold_error *e), set, at, e)
GUARD(claim, (axfold_outputs *set, const axfold_value *at, const axfold_value *value,
              const axfold_value *recipe, int32_t *up_to_date, axfold_error *e),
      set, at, value, recipe, up_to_date, e)
GUARD(write, (axfold_outputs *set, const axfold_value *at, const axfold_value *value,
              const axfold_value *recipe, axfold_error *e),
      set, at, value, recipe, e)
/* clang-format on */

static axfold_status guarded_commit(axfold_outputs *set, axfold_error *error) {
    fenv_t saved;
    axf_enter(&saved);
    axfold_status status = axf_files.commit(set, error);
    axf_leave(&saved);
    axfold_status if_failed = axf_unless_short(status, status == AXFOLD_OK ? NULL : error);
    return status == AXFOLD_OK ? status : if_failed; /* what is in place stays there */
}

static void guarded_discard(axfold_outputs *set) {
    fenv_t saved;
    axf_enter(&saved);
    axf_files.discard(set);
    axf_leave(&saved);
}

/* In order and without names, so that the compiler notices a slot that is left out. */
static const axfold_files files = {sizeof files,     0,
                                   guarded_describe, guarded_list,
                                   guarded_read,     guarded_begin,
                                   guarded_protect,  guarded_claim,
                                   guarded_write,    guarded_commit,
                                   guarded_discard,  guarded_unchanged};

static const void *extension(const char *name) {
    return name && strcmp(name, AXFOLD_FILES_EXTENSION) == 0 ? &files : NULL;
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
    .limits = axf_context_limits,
};

__attribute__((visibility("default"))) axfold_status
axfold_entry(const axfold_host *given, const axfold_plugin **plugin, axfold_error *error) {
    axfold_host host;
    axfold_adopt(&host, sizeof host, given);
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
