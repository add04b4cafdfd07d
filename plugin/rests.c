#include "plugin/rests.h"

#include <sys/mman.h>

enum { FIRST_ROWS = 128, MAPPED_ROWS = 1 << 15 };

static axfold_status new_rows(axfold_context *context, size_t bytes, axf_storage **storage,
                              axfold_error *error) {
    axf_place place = axf_choose_place(context, axf_host_memory, bytes);
    return axf_new_storage(context, NULL, place, bytes, storage, error);
}

/* Rows are only ever taken in turn, so a scratch file's pages can leave memory as they are passed.
 */
static axf_rest *row_at(const axf_storage *storage, int64_t number) {
    if (number % MAPPED_ROWS == MAPPED_ROWS - 1 && storage->scratch_file >= 0) {
        (void)madvise(storage->data, storage->bytes, MADV_DONTNEED);
    }
    return (axf_rest *)storage->data + number;
}

axfold_status axf_append_rests(axfold_context *context, axf_rests *rests, const axf_rest *rows,
                               int count, axfold_error *error) {
    axf_storage *old = rests->storage;
    if (!old || (size_t)(rests->count + count) * sizeof *rows > old->bytes) {
        size_t bytes = old ? 2 * old->bytes : FIRST_ROWS * sizeof *rows;
        AXF_TRY(new_rows(context, bytes, &rests->storage, error));
        if (old) {
            for (int64_t i = 0; i < rests->count; i++) {
                *row_at(rests->storage, i) = *row_at(old, i);
            }
            axf_free_storage(old);
        }
    }
    for (int i = 0; i < count; i++) {
        *row_at(rests->storage, rests->count++) = rows[i];
    }
    return AXFOLD_OK;
}

/* Where the rows stop rising. */
static int64_t run_end(const axf_rests *rests, int64_t at) {
    const axf_rest *rows = rests->storage->data;
    while (++at < rests->count && rows[at - 1].index <= row_at(rests->storage, at)->index) {
    }
    return axf_min(at, rests->count);
}

static void merge_runs_in_pairs(const axf_rests *rests, const axf_storage *into) {
    const axf_rest *rows = rests->storage->data;
    for (int64_t at = 0; at < rests->count;) {
        int64_t middle = run_end(rests, at);
        int64_t end = run_end(rests, middle);
        for (int64_t a = at, b = middle; at < end; at++) {
            bool first = b == end || (a < middle && rows[a].index <= rows[b].index);
            *row_at(into, at) = *row_at(rests->storage, first ? a++ : b++);
        }
    }
}

/* qsort would take a copy beyond the budget, and is not stable. */
axfold_status axf_sort_rests(axfold_context *context, axf_rests *rests, axfold_error *error) {
    axf_storage *spare = NULL;
    while (rests->count > 0 && run_end(rests, 0) < rests->count) {
        AXF_TRY(spare ? AXFOLD_OK
                      : new_rows(context, (size_t)rests->count * sizeof(axf_rest), &spare, error));
        merge_runs_in_pairs(rests, spare);
        axf_storage *merged = spare;
        spare = rests->storage;
        rests->storage = merged;
    }
    if (spare) {
        axf_free_storage(spare);
    }
    return AXFOLD_OK;
}
