#include "plugin/sparse_gather.h"

#include "plugin/boxes.h"
#include "plugin/faults.h"
#include "plugin/sparse_lines.h"
#include "plugin/tiles.h"

#include <stdlib.h>

enum { QUEUED_PIECES = 256, LEAST_ENTRIES = 1 << 10 };

typedef enum pass { CHECKING, COUNTING, FILLING } pass;

/* What a piece has of the slice. */
typedef struct yield {
    int64_t count;
    char *saved; /* its part of each member, end to end, if there was room; pointers from 0 */
} yield;

typedef struct gathering {
    axf_step *step;
    const axf_selection *selection;
    const axf_sparse *stored;
    axf_sparse *slice;
    int first_member; /* of the stored ones that have an element for each entry */
    int64_t most_entries;
    int workers;
    axf_picker *pickers;
    int64_t spare_bytes; /* of the budget, for what is saved */

    pass doing;
    const axf_line_run *run;
    axf_piece queue[QUEUED_PIECES];
    int queued;
    yield *yields; /* for each piece, as both passes cut them alike */
    int64_t room;
    int64_t pieces_cut; /* in the first pass */
    int64_t pieces;     /* before those in the queue */
    int64_t entries;
} gathering;

static int64_t item_size(const gathering *g, int member) {
    return axf_item_size(g->stored->members[member].form.dtype);
}

/* ---- Buffers --------------------------------------------------------------------------------- */

static void plan_pieces(gathering *g) {
    const axfold_context *context = g->step->context;
    int64_t read = 0;
    int64_t chunk = 1;
    int64_t overhead = 0;
    bool on_host = true; /* only the calling thread may use a device */
    for (int i = 0; i < AXF_MEMBERS; i++) {
        const axf_array *member = &g->stored->members[i];
        on_host = on_host && axf_on_host(member->device);
        read += i >= g->first_member ? item_size(g, i) : 0;
        if (i >= g->first_member && member->dataset) {
            chunk = axf_max(chunk, axf_chunk_length(member));
            overhead = axf_max(overhead, (int64_t)io_describe(member->dataset)->read_overhead);
        }
    }
    int64_t each = read + (1 + g->selection->unfolds) * (24 + item_size(g, AXF_DATA));
    int64_t budget = axf_tile_budget(context, axf_host_memory) / 4 * 3;
    int64_t workers = on_host ? context->options.threads : 1;
    /* Where the members' chunks do not line up, each end of a piece costs one read twice. */
    int64_t wanted = axf_max((on_host ? AXF_HOST_TILE / 2 : AXF_DEVICE_TILE) / read, 4 * chunk);
    int64_t entries = context->tile_bytes
                          ? context->tile_bytes / read
                          : axf_clamp((budget / workers - overhead) / each, LEAST_ENTRIES, wanted);
    g->most_entries = axf_clamp(axf_max(entries / chunk, 1) * chunk, 1, g->stored->entries);
    workers = axf_min(workers, axf_pieces(g->stored->entries, g->most_entries));
    int64_t worker_bytes = g->most_entries * each + overhead;
    g->workers = (int)axf_clamp(budget / worker_bytes, 1, workers);
    g->spare_bytes = budget - g->workers * worker_bytes;
}

static axfold_status equip(gathering *g) {
    plan_pieces(g);
    g->pickers = calloc((size_t)g->workers, sizeof *g->pickers);
    bool enough = g->pickers != NULL;
    size_t most = (size_t)g->most_entries;
    size_t most_kept = g->selection->unfolds ? 2 * most : most;
    for (int w = 0; enough && w < g->workers; w++) {
        axf_picker *picker = &g->pickers[w];
        picker->fault = AXF_NONE_FOUND;
        picker->origins = malloc(most_kept * sizeof *picker->origins);
        enough = picker->origins != NULL;
        for (int i = 0; i < AXF_MEMBERS; i++) {
            size_t size = (size_t)item_size(g, i);
            picker->stored[i] = malloc(i >= g->first_member ? most * size : 1);
            picker->kept[i] = malloc(most_kept * (i == AXF_DATA ? size : sizeof(int64_t)));
            enough = enough && picker->stored[i] && picker->kept[i];
        }
        if (g->slice) {
            picker->index_size = (int)axf_item_size(g->slice->members[AXF_MINOR].form.dtype);
        }
    }
    return enough ? AXFOLD_OK : AXF_OUT_OF_MEMORY(g->step->error);
}

static void release(gathering *g) {
    for (int w = 0; g->pickers && w < g->workers; w++) {
        for (int i = 0; i < AXF_MEMBERS; i++) {
            free(g->pickers[w].stored[i]);
            free(g->pickers[w].kept[i]);
        }
        free(g->pickers[w].origins);
    }
    free(g->pickers);
    for (int64_t i = 0; i < g->pieces_cut; i++) {
        free(g->yields[i].saved);
    }
    free(g->yields);
}

/* ---- One piece ------------------------------------------------------------------------------- */

static axfold_status read_member(const gathering *g, const axf_piece *piece, int member,
                                 axf_picker *picker, axfold_error *error) {
    io_box box = {{piece->begin}, {piece->end - piece->begin}};
    return axf_read_box(g->step->context, &g->stored->members[member], &box, picker->stored[member],
                        error);
}

/* Reads values only to keep some, or to check a Hermitian diagonal. */
static axfold_status pick(const gathering *g, const axf_piece *piece, axf_picker *picker,
                          bool keeping, int64_t *count, axfold_error *error) {
    bool hermitian = g->stored->mirror == AXF_HERMITIAN;
    for (int i = g->first_member; i < (hermitian ? AXF_MEMBERS : AXF_DATA); i++) {
        AXF_TRY(read_member(g, piece, i, picker, error));
    }
    *count = (keeping ? axf_pick_indices : axf_count_piece)(g->selection, g->run, piece, picker);
    if (keeping && *count > 0) {
        AXF_TRY(hermitian ? AXFOLD_OK : read_member(g, piece, AXF_DATA, picker, error));
        axf_pick_values(g->selection, picker, *count);
    }
    return AXFOLD_OK;
}

static bool takes_whole_lines(const gathering *g) {
    const axf_sparse *stored = g->stored;
    return stored->format != AXF_COO && stored->mirror == AXF_NO_MIRROR &&
           g->selection->of[AXF_MINOR].count == stored->shape[stored->format != AXF_CSC];
}

static bool is_pointers(const gathering *g, int member) {
    return member == AXF_MAJOR && g->slice->format != AXF_COO;
}

/* Those of the lines that begin in it. */
static int64_t *pointers_of(const gathering *g, const axf_piece *piece) {
    return g->run->pointers + piece->first + piece->continued;
}

static int64_t part_bytes(const gathering *g, const axf_piece *piece, int member, int64_t count) {
    return (is_pointers(g, member) ? piece->lines - piece->continued : count) *
           axf_item_size(g->slice->members[member].form.dtype);
}

static void save(gathering *g, const axf_piece *piece, const axf_picker *picker, yield *found) {
    int64_t starts[AXF_MEMBERS + 1] = {0};
    for (int i = 0; i < AXF_MEMBERS; i++) {
        starts[i + 1] = starts[i] + part_bytes(g, piece, i, found->count);
    }
    if (__atomic_sub_fetch(&g->spare_bytes, starts[AXF_MEMBERS], __ATOMIC_RELAXED) >= 0) {
        found->saved = malloc((size_t)starts[AXF_MEMBERS]);
    }
    for (int i = 0; found->saved && i < AXF_MEMBERS; i++) {
        memcpy(found->saved + starts[i],
               is_pointers(g, i) ? pointers_of(g, piece) : picker->kept[i],
               (size_t)(starts[i + 1] - starts[i]));
    }
}

static axfold_status count_piece(gathering *g, const axf_piece *piece, axf_picker *picker,
                                 yield *found, axfold_error *error) {
    const axf_line_run *run = g->run;
    if (g->doing == COUNTING && takes_whole_lines(g)) {
        for (int64_t k = piece->first; k < piece->first + piece->lines; k++) {
            found->count += axf_max(
                axf_min(run->ends[k], piece->end) - axf_max(run->begins[k], piece->begin), 0);
        }
        return AXFOLD_OK;
    }
    bool keeping = g->doing == COUNTING && __atomic_load_n(&g->spare_bytes, __ATOMIC_RELAXED) > 0;
    AXF_TRY(pick(g, piece, picker, keeping, &found->count, error));
    if (keeping && found->count > 0) {
        save(g, piece, picker, found);
    }
    return AXFOLD_OK;
}

static axfold_status report_change(const gathering *g, axfold_error *error) {
    return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, g->stored->argument,
                       "%s changed while it was being read", g->stored->label);
}

static axfold_status fill_piece(const gathering *g, const axf_piece *piece, axf_picker *picker,
                                const yield *found, axfold_error *error) {
    int64_t *pointers = pointers_of(g, piece);
    int64_t lines = piece->lines - piece->continued;
    if (found->count == 0) {
        memset(pointers, 0, (size_t)lines * sizeof *pointers);
    } else if (!found->saved) {
        int64_t count = 0;
        AXF_TRY(pick(g, piece, picker, true, &count, error));
        if (count != found->count) {
            return picker->fault == AXF_NONE_FOUND ? report_change(g, error) : AXFOLD_OK;
        }
    }
    io_box box = {{piece->offset}, {found->count}};
    int64_t start = 0;
    for (int i = 0; i < AXF_MEMBERS; i++) {
        int64_t bytes = part_bytes(g, piece, i, found->count);
        if (!is_pointers(g, i)) {
            AXF_TRY(axf_write_box(g->step->context, &g->slice->members[i], &box,
                                  found->saved ? found->saved + start : picker->kept[i], error));
        } else if (found->saved) {
            memcpy(pointers, found->saved, (size_t)bytes);
        }
        start += bytes;
    }
    for (int64_t k = 0; is_pointers(g, AXF_MAJOR) && k < lines; k++) {
        pointers[k] += piece->offset + g->stored->base;
    }
    return AXFOLD_OK;
}

static axfold_status do_piece(void *user, int worker, int64_t task, axfold_error *error) {
    gathering *g = user;
    const axf_piece *piece = &g->queue[task];
    axf_picker *picker = &g->pickers[worker];
    yield *found = &g->yields[g->pieces + task];
    if (picker->fault < piece->begin) {
        return AXFOLD_OK;
    }
    AXF_TRY(g->doing == FILLING ? fill_piece(g, piece, picker, found, error)
                                : count_piece(g, piece, picker, found, error));
    return g->workers > 1 ? AXFOLD_OK : axf_poll_host(g->step->context, error);
}

/* ---- Passes ---------------------------------------------------------------------------------- */

static axfold_status run_queue(gathering *g) {
    AXF_TRY(axf_pool_run(axf_pool_for(g->step->context, g->workers), g->workers, g->queued,
                         do_piece, g, g->step->error));
    g->pieces += g->queued;
    g->queued = 0;
    return AXFOLD_OK;
}

static axfold_status add_yield(gathering *g) {
    if (g->pieces_cut == g->room) {
        g->room = 2 * g->room + QUEUED_PIECES;
        yield *yields = realloc(g->yields, (size_t)g->room * sizeof *yields);
        if (!yields) {
            return AXF_OUT_OF_MEMORY(g->step->error);
        }
        g->yields = yields;
    }
    g->yields[g->pieces_cut++] = (yield){0};
    return AXFOLD_OK;
}

static axfold_status enqueue(void *user, axf_piece piece) {
    gathering *g = user;
    int64_t number = g->pieces + g->queued;
    if (g->doing != FILLING) {
        AXF_TRY(add_yield(g));
    } else if (number == g->pieces_cut) {
        return report_change(g, g->step->error);
    }
    piece.offset = g->entries;
    g->entries += g->yields[number].count;
    g->queue[g->queued++] = piece;
    return g->queued == QUEUED_PIECES ? run_queue(g) : AXFOLD_OK;
}

static axfold_status do_run(void *user, const axf_line_run *run, int64_t done) {
    gathering *g = user;
    g->run = run;
    AXF_TRY(axf_cut_run(g->stored, run, g->most_entries, enqueue, g));
    AXF_TRY(run_queue(g));
    if (g->doing != FILLING || g->slice->format == AXF_COO) {
        return AXFOLD_OK;
    }
    return axf_write_box(g->step->context, &g->slice->members[AXF_MAJOR],
                         &(io_box){{done}, {run->count}}, run->pointers, g->step->error);
}

/* A bad entry does not end the walk, since a bad pointer or a lower entry may still come. */
static axfold_status do_pass(gathering *g, pass doing) {
    g->doing = doing;
    g->pieces = 0;
    AXF_TRY(axf_visit_selected_lines(g->step, g->selection, do_run, g));
    const axf_picker *worst = g->pickers;
    for (int w = 1; w < g->workers; w++) {
        worst = g->pickers[w].fault < worst->fault ? &g->pickers[w] : worst;
    }
    for (int i = g->first_member; i < AXF_MEMBERS; i++) {
        AXF_TRY(axf_verify_array(&g->stored->members[i], g->step->error));
    }
    return worst->fault == AXF_NONE_FOUND
               ? AXFOLD_OK
               : axf_report_entry(g->step, g->stored, worst->fault, worst->fault_line);
}

static axfold_status gather(gathering *g, axf_slice_placer place) {
    AXF_TRY(equip(g));
    if (!place) {
        return do_pass(g, CHECKING);
    }
    AXF_TRY(do_pass(g, COUNTING));
    int64_t entries = 0;
    for (int64_t i = 0; i < g->pieces; i++) {
        entries += g->yields[i].count;
    }
    AXF_TRY(place(g->step, entries, g->slice));
    AXF_TRY(do_pass(g, FILLING));
    return g->pieces == g->pieces_cut ? AXFOLD_OK : report_change(g, g->step->error);
}

axfold_status axf_gather_slice(axf_step *step, const axf_selection *selection,
                               axf_slice_placer place, axf_sparse *slice) {
    const axf_sparse *stored = selection->stored;
    gathering g = {.step = step,
                   .selection = selection,
                   .stored = stored,
                   .slice = slice,
                   .first_member = stored->format == AXF_COO ? AXF_MAJOR : AXF_MINOR};
    axfold_status status = gather(&g, place);
    release(&g);
    return status;
}

axfold_status axf_check_selection(axf_step *step, const axf_selection *selection) {
    return axf_gather_slice(step, selection, NULL, NULL);
}
