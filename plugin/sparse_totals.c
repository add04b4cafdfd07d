#include "plugin/sparse_totals.h"

#include "plugin/primitives.h"

/* Makes the backend's memory readable here, until axf_free_table of *copy. */
static axfold_status reach(axf_step *step, const void **data, int64_t words, void **copy) {
    *copy = NULL;
    if (axf_on_host(step->engine->info.device)) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_host_table(step, (size_t)words * 8, copy));
    AXF_TRY(axf_fetch(step, *copy, *data, (size_t)words * 8));
    *data = *copy;
    return AXFOLD_OK;
}

axfold_status axf_put_enclosed(axf_step *step, axf_block *block, axf_type type,
                               const double *enclosures, int replicas, axf_picks *doubts) {
    int64_t outputs = block->outputs;
    *doubts = (axf_picks){NULL, 0, outputs};
    if (step->context->always_exact || step->engine->info.loose) {
        return AXFOLD_OK;
    }
    const void *data = enclosures;
    void *copy = NULL;
    void *table = NULL;
    AXF_TRY(reach(step, &data, replicas * outputs * AXF_ENCLOSURE_FIELDS, &copy));
    AXF_TRY(axf_host_table(step, (size_t)outputs * sizeof(int64_t), &table));
    int64_t *list = table;
    int64_t count = 0;
    for (int64_t o = 0; o < outputs; o++) {
        axf_total total;
        axf_start_total(&total, type);
        bool exact = true;
        for (int r = 0; r < replicas && exact; r++) {
            const double *fields = (const double *)data + r * outputs * AXF_ENCLOSURE_FIELDS;
            axf_enclosure e = axf_get_enclosure(fields, outputs, o);
            exact = axf_is_exact(e);
            if (exact) {
                axf_add_exact_enclosure(&total, e);
            }
        }
        if (exact) {
            AXF_TRY(axf_put_total(block, o, &total, step->error));
        } else {
            list[count++] = o;
        }
    }
    void *sent = NULL;
    AXF_TRY(count ? axf_send_table(step, list, (size_t)count * sizeof *list, &sent) : AXFOLD_OK);
    *doubts = (axf_picks){sent, 0, count};
    axf_free_table(step, copy);
    axf_free_table(step, sent == table ? NULL : table);
    return AXFOLD_OK;
}

axfold_status axf_put_picks(axf_step *step, axf_block *block, axf_type type, const axf_picks *picks,
                            const int64_t *words) {
    const void *data = words;
    const void *list = picks->list ? picks->list + picks->first : NULL;
    void *copies[2] = {NULL, NULL};
    AXF_TRY(reach(step, &data, picks->count * axf_words(type), &copies[0]));
    AXF_TRY(list ? reach(step, &list, picks->count, &copies[1]) : AXFOLD_OK);
    for (int64_t i = 0; i < picks->count; i++) {
        axf_total total;
        axf_start_total(&total, type);
        axf_add_words(&total, (const int64_t *)data + i * axf_words(type));
        int64_t output = list ? ((const int64_t *)list)[i] : picks->first + i;
        AXF_TRY(axf_put_total(block, output, &total, step->error));
    }
    axf_free_table(step, copies[0]);
    axf_free_table(step, copies[1]);
    return AXFOLD_OK;
}
