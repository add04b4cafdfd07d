#include "plugin/sparse_gather.h"

#include "backends/common/inspect.h"
#include "plugin/boxes.h"
#include "plugin/faults.h"
#include "plugin/sparse_lines.h"
#include "plugin/tiles.h"

#include <stdlib.h>

enum { QUEUED_PIECES = 256, LEAST_ENTRIES = 1 << 10 };

typedef enum pass { CHECKING, COUNTING, FILLING } pass;

typedef struct gathering {
    axf_step *step;
    const axf_selection *selection;
    const axf_sparse *stored;
    axf_sparse *slice;
    int first_member; /* of the stored ones that have an element for each entry */
    int64_t most_entries;
    int workers;
    axf_picker *pickers;

    pass doing;
    const axf_line_run *run;
    axf_piece queue[QUEUED_PIECES];
    int queued;
    int64_t *counts; /* of the slice's entries in each piece, which both passes cut alike */
    int64_t room;
    int64_t pieces; /* before those in the queue */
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
    g->workers = (int)axf_clamp(budget / (g->most_entries * each + overhead), 1, workers);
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
    free(g->counts);
}

/* ---- One piece ------------------------------------------------------------------------------- */

static axfold_status read_piece(const gathering *g, const axf_piece *piece, axf_picker *picker,
                                axfold_error *error) {
    bool with_values = g->doing == FILLING || g->stored->mirror == AXF_HERMITIAN;
    io_box box = {{piece->begin}, {piece->end - piece->begin}};
    for (int i = g->first_member; i < (with_values ? AXF_MEMBERS : AXF_DATA); i++) {
        AXF_TRY(
            axf_read_box(g->step->context, &g->stored->members[i], &box, picker->stored[i], error));
    }
    return AXFOLD_OK;
}

static bool takes_whole_lines(const gathering *g) {
    const axf_sparse *stored = g->stored;
    return stored->format != AXF_COO && stored->mirror == AXF_NO_MIRROR &&
           g->selection->of[AXF_MINOR].count == stored->shape[stored->format != AXF_CSC];
}

static axfold_status count_piece(const gathering *g, const axf_piece *piece, axf_picker *picker,
                                 int64_t *count, axfold_error *error) {
    const axf_line_run *run = g->run;
    *count = 0;
    if (g->doing == COUNTING && takes_whole_lines(g)) {
        for (int64_t k = piece->first; k < piece->first + piece->lines; k++) {
            *count += axf_max(
                axf_min(run->ends[k], piece->end) - axf_max(run->begins[k], piece->begin), 0);
        }
        return AXFOLD_OK;
    }
    AXF_TRY(read_piece(g, piece, picker, error));
    *count = axf_count_piece(g->selection, run, piece, picker);
    return AXFOLD_OK;
}

static axfold_status report_change(const gathering *g, axfold_error *error) {
    return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, g->stored->argument,
                       "%s changed while it was being read", g->stored->label);
}

static axfold_status fill_piece(const gathering *g, const axf_piece *piece, axf_picker *picker,
                                int64_t count, axfold_error *error) {
    if (count == 0) {
        for (int64_t k = piece->first + piece->continued; k < piece->first + piece->lines; k++) {
            g->run->pointers[k] = piece->offset + g->stored->base;
        }
        return AXFOLD_OK;
    }
    AXF_TRY(read_piece(g, piece, picker, error));
    if (axf_pick_piece(g->selection, g->run, piece, picker) != count) {
        return picker->fault == AXF_NONE_FOUND ? report_change(g, error) : AXFOLD_OK;
    }
    io_box box = {{piece->offset}, {count}};
    for (int i = g->slice->format == AXF_COO ? AXF_MAJOR : AXF_MINOR; i < AXF_MEMBERS; i++) {
        AXF_TRY(
            axf_write_box(g->step->context, &g->slice->members[i], &box, picker->kept[i], error));
    }
    return AXFOLD_OK;
}

static axfold_status do_piece(void *user, int worker, int64_t task, axfold_error *error) {
    const gathering *g = user;
    const axf_piece *piece = &g->queue[task];
    axf_picker *picker = &g->pickers[worker];
    int64_t *count = &g->counts[g->pieces + task];
    if (picker->fault < piece->begin) {
        return AXFOLD_OK;
    }
    AXF_TRY(g->doing == FILLING ? fill_piece(g, piece, picker, *count, error)
                                : count_piece(g, piece, picker, count, error));
    return g->workers > 1 ? AXFOLD_OK : axf_poll_host(g->step->context, error);
}

/* ---- Cutting lines into pieces --------------------------------------------------------------- */

static axfold_status run_queue(gathering *g) {
    AXF_TRY(axf_pool_run(g->workers > 1 ? g->step->context->pool : NULL, g->workers, g->queued,
                         do_piece, g, g->step->error));
    g->pieces += g->queued;
    g->queued = 0;
    return AXFOLD_OK;
}

static axfold_status enqueue(gathering *g, axf_piece piece) {
    int64_t number = g->pieces + g->queued;
    if (g->doing == FILLING) {
        if (number == g->room) {
            return report_change(g, g->step->error);
        }
        piece.offset = g->entries;
        g->entries += g->counts[number];
    } else if (number == g->room) {
        g->room = 2 * number + QUEUED_PIECES;
        int64_t *counts = realloc(g->counts, (size_t)g->room * sizeof *counts);
        if (!counts) {
            return AXF_OUT_OF_MEMORY(g->step->error);
        }
        g->counts = counts;
    }
    g->queue[g->queued++] = piece;
    return g->queued == QUEUED_PIECES ? run_queue(g) : AXFOLD_OK;
}

/* Whether one read may take in the unwanted entries between two lines. It never takes in a chunk
 * for their sake alone. */
static bool bridges(const gathering *g, int64_t from, int64_t to) {
    for (int i = AXF_MINOR; i < AXF_MEMBERS; i++) {
        const axf_array *member = &g->stored->members[i];
        if (from < to && to - from > axf_bridged_gap(member)) {
            int64_t chunk = axf_chunk_length(member);
            if (chunk == 1 || axf_pieces(from, chunk) < to / chunk) {
                return false;
            }
        }
    }
    return true;
}

/* Rising lines are cut where the chunks are. Falling ones stay whole unless they are too long, as
 * the entries of a piece must be neighbours in the slice. */
static axfold_status cut_run(gathering *g, const axf_line_run *run) {
    bool rising = run->step > 0;
    int64_t most = g->most_entries;
    int64_t limit = 0;
    axf_piece piece = {0};
    for (int64_t k = 0; k < run->count; k++) {
        int64_t end = run->ends[k];
        for (int64_t at = run->begins[k]; at < end;) {
            bool continued = at > run->begins[k];
            bool joins =
                !continued && (rising ? at < limit && bridges(g, piece.end, at)
                                      : piece.end - at <= most && bridges(g, end, piece.begin));
            if (piece.begin < piece.end && !joins) {
                piece.lines = k + continued - piece.first;
                AXF_TRY(enqueue(g, piece));
                piece = (axf_piece){.first = k, .continued = continued};
            }
            if (piece.begin == piece.end) {
                piece.begin = piece.end = at;
                limit = rising || continued || end - at > most ? (at / most + 1) * most : end;
            }
            piece.begin = axf_min(piece.begin, at);
            at = axf_min(end, limit);
            piece.end = axf_max(piece.end, at);
        }
    }
    piece.lines = run->count - piece.first;
    return enqueue(g, piece);
}

static axfold_status do_run(void *user, const axf_line_run *run, int64_t done) {
    gathering *g = user;
    g->run = run;
    AXF_TRY(cut_run(g, run));
    AXF_TRY(run_queue(g));
    if (g->doing != FILLING || g->slice->format == AXF_COO) {
        return AXFOLD_OK;
    }
    return axf_write_box(g->step->context, &g->slice->members[AXF_MAJOR],
                         &(io_box){{done}, {run->count}}, run->pointers, g->step->error);
}

/* ---- Passes ---------------------------------------------------------------------------------- */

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
        entries += g->counts[i];
    }
    g->room = g->pieces;
    AXF_TRY(place(g->step, entries, g->slice));
    AXF_TRY(do_pass(g, FILLING));
    return g->pieces == g->room ? AXFOLD_OK : report_change(g, g->step->error);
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
