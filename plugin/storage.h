/* The memory behind results. Half of each budget is for them, and half for tiles in flight. */
#ifndef AXF_STORAGE_H
#define AXF_STORAGE_H

#include "plugin/engines.h"

typedef enum axf_place { AXF_ON_DEVICE, AXF_ON_HOST, AXF_IN_SCRATCH } axf_place;

typedef struct axf_storage {
    struct axf_storage *next;
    void *data;
    size_t bytes;
    axfold_device device;
    const axf_backend *table;
    axf_ledger *ledger;
    /* Or -1. data then maps the file for hosts; the plugin reads and writes the file itself, which
     * keeps its pages out of the process's resident memory. */
    int scratch_file;
    struct axf_storage *next_scratch;
} axf_storage;

/* The first place that has room in its budget: the device, the host, a scratch file. */
axf_place axf_choose_place(const axfold_context *context, axfold_device device, size_t bytes);
axfold_status axf_new_storage(axfold_context *context, const axf_engine *engine, axf_place place,
                              size_t bytes, axf_storage **created, axfold_error *error);
void axf_free_storage(axf_storage *storage);

/* The scratch file whose mapping holds this address, or NULL. A host may pass any view of a result.
 */
const axf_storage *axf_scratch_at(const void *data);

/* The bytes that a call on this device may spend on tiles. */
int64_t axf_tile_budget(const axfold_context *context, axfold_device device);

#endif
