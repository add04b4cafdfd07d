#include "plugin/sparse_lines.h"

#include "plugin/boxes.h"
#include "plugin/faults.h"
#include "plugin/sparse_tiles.h"

#include <stdlib.h>

enum {
    LINE_BYTES = 32, /* its stored pointer, and its three numbers in a run */
    LEAST_SPAN = 1 << 10,
    CACHED_SPAN = 1 << 18,
    HOST_GAP = 1 << 11,
    DEVICE_GAP = 1 << 17
};

typedef struct reading {
    axf_step *step;
    const axf_sparse *stored;
    io_range lines;
    int64_t span; /* the most stored lines from a run's first to its last */
    void *buffer;
    axf_line_run run;
} reading;

int64_t axf_chunk_length(const axf_array *member) {
    return member->dataset ? axf_max(io_describe(member->dataset)->grain[0], 1) : 1;
}

/* Unwanted elements up to this many cost less to read than to step over. */
static int64_t bridged_gap(const axf_array *member) {
    int64_t chunk = axf_chunk_length(member);
    return chunk > 1 ? chunk - 1 : axf_on_host(member->device) ? HOST_GAP : DEVICE_GAP;
}

/* For a triangle that unfolds: an entry or its image is wanted only if its line and its minor
 * index are in a range each, and one of the two is never the larger. */
static io_range lines_of(const axf_selection *selection) {
    const axf_sparse *stored = selection->stored;
    if (!selection->unfolds) {
        return selection->of[AXF_MAJOR];
    }
    bool past_diagonal = (stored->triangle == AXF_UPPER) != (stored->format == AXF_CSC);
    int64_t low[2];
    int64_t high[2];
    for (int i = 0; i < 2; i++) {
        io_range range = selection->of[i];
        if (range.count == 0) {
            return range;
        }
        int64_t last = range.start + (range.count - 1) * range.step;
        low[i] = axf_min(range.start, last);
        high[i] = axf_max(range.start, last);
    }
    int64_t first = past_diagonal ? axf_min(low[0], low[1]) : axf_max(low[0], low[1]);
    int64_t last = past_diagonal ? axf_min(high[0], high[1]) : axf_max(high[0], high[1]);
    return (io_range){first, 1, last - first + 1};
}

static axfold_status read_pointers(const reading *r, int64_t first, int64_t count,
                                   axf_indexes *loaded) {
    const axf_array *pointers = &r->stored->members[AXF_MAJOR];
    *loaded =
        (axf_indexes){r->buffer, axf_kernel_type(pointers->form.dtype), r->stored->base, 1, 0};
    return axf_read_box(r->step->context, pointers, &(io_box){{first}, {count}}, r->buffer,
                        r->step->error);
}

/* Reports the first bad pointer from this one on, given that there is one. */
static axfold_status report_from(const reading *r, int64_t start) {
    int64_t lines = axf_major_extent(r->stored);
    int64_t before = 0;
    for (int64_t first = start; first <= lines; first += r->span) {
        int64_t count = axf_min(r->span, lines + 1 - first);
        axf_indexes loaded;
        AXF_TRY(read_pointers(r, first, count, &loaded));
        for (int64_t i = 0; i < count; i++) {
            int64_t pointer = axf_load_index(&loaded, i);
            if (!axf_is_sound_pointer(pointer, before, first + i, lines, r->stored->entries)) {
                return axf_report_pointer(r->step, r->stored, first + i);
            }
            before = pointer;
        }
    }
    return AXFOLD_FAIL(r->step->error, AXFOLD_BAD_INPUT, r->stored->argument,
                       "%s changed while it was being read", r->stored->labels[AXF_MAJOR]);
}

/* edge is where the entries of the lines before leave off. */
static axfold_status load_run(reading *r, int64_t *edge) {
    const axf_line_run *run = &r->run;
    int64_t lines = axf_major_extent(r->stored);
    int64_t entries = r->stored->entries;
    bool rising = run->step > 0;
    int64_t reach = (run->count - 1) * llabs(run->step);
    int64_t lowest = rising ? run->first : run->first - reach;
    axf_indexes loaded;
    AXF_TRY(read_pointers(r, lowest, reach + 2, &loaded));
    for (int64_t k = 0; k < run->count; k++) {
        int64_t line = run->first + k * run->step;
        int64_t begin = run->begins[k] = axf_load_index(&loaded, line - lowest);
        int64_t end = run->ends[k] = axf_load_index(&loaded, line - lowest + 1);
        if (!axf_is_sound_pointer(begin, rising ? *edge : 0, line, lines, entries) ||
            !axf_is_sound_pointer(end, begin, line + 1, lines, rising ? entries : *edge)) {
            io_range all = r->lines;
            return report_from(r, all.start + (rising ? 0 : (all.count - 1) * all.step));
        }
        *edge = rising ? end : begin;
    }
    return AXFOLD_OK;
}

static axfold_status visit_runs(reading *r, int64_t most, axf_run_visitor visit, void *user) {
    const axf_sparse *stored = r->stored;
    /* Pointers that have wrapped look sound in most ranges. */
    axf_type type = axf_kernel_type(stored->members[AXF_MAJOR].form.dtype);
    if (!axf_is_float(type) && (uint64_t)(stored->entries + stored->base) > axf_largest(type)) {
        return report_from(r, 0);
    }
    int64_t edge = r->lines.step > 0 ? 0 : stored->entries;
    for (int64_t done = 0; done < r->lines.count; done += most) {
        r->run.first = r->lines.start + done * r->lines.step;
        r->run.count = axf_min(most, r->lines.count - done);
        AXF_TRY(load_run(r, &edge));
        AXF_TRY(visit(user, &r->run, done));
        AXF_TRY(axf_poll_host(r->step->context, r->step->error));
    }
    return axf_verify_array(&stored->members[AXF_MAJOR], r->step->error);
}

axfold_status axf_visit_selected_lines(axf_step *step, const axf_selection *selection,
                                       axf_run_visitor visit, void *user) {
    const axf_sparse *stored = selection->stored;
    if (stored->format == AXF_COO) {
        int64_t numbers[] = {0, stored->entries, 0};
        return visit(user, &(axf_line_run){0, 1, 1, numbers, numbers + 1, numbers + 2}, 0);
    }
    const axfold_context *context = step->context;
    const axf_array *pointers = &stored->members[AXF_MAJOR];
    reading r = {.step = step, .stored = stored, .lines = lines_of(selection)};
    int64_t fitting = axf_tile_budget(context, axf_host_memory) / 4 / LINE_BYTES;
    r.span = context->tile_bytes ? context->tile_bytes / LINE_BYTES
                                 : axf_clamp(fitting, LEAST_SPAN,
                                             axf_max(CACHED_SPAN, 4 * axf_chunk_length(pointers)));
    r.span = axf_clamp(r.span, 1, axf_major_extent(stored));
    int64_t stride = llabs(r.lines.step);
    int64_t most = stride - 2 > bridged_gap(pointers) ? 1 : axf_pieces(r.span, stride);

    int64_t *numbers = malloc((size_t)(3 * most + r.span + 1) * sizeof *numbers);
    if (!numbers) {
        return AXF_OUT_OF_MEMORY(step->error);
    }
    r.run = (axf_line_run){0, r.lines.step, 0, numbers, numbers + most, numbers + 2 * most};
    r.buffer = numbers + 3 * most;
    axfold_status status = visit_runs(&r, most, visit, user);
    free(numbers);
    return status;
}

/* Whether one read may take in the unwanted entries between two lines. It never takes in a chunk
 * for their sake alone. */
static bool bridges(const axf_sparse *stored, int64_t from, int64_t to) {
    for (int i = AXF_MINOR; i < AXF_MEMBERS; i++) {
        const axf_array *member = &stored->members[i];
        if (from < to && to - from > bridged_gap(member)) {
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
axfold_status axf_cut_run(const axf_sparse *stored, const axf_line_run *run, int64_t most,
                          axf_piece_taker take, void *user) {
    bool rising = run->step > 0;
    int64_t limit = 0;
    axf_piece piece = {0};
    for (int64_t k = 0; k < run->count; k++) {
        int64_t end = run->ends[k];
        for (int64_t at = run->begins[k]; at < end;) {
            bool continued = at > run->begins[k];
            bool joins = !continued &&
                         (rising ? at < limit && bridges(stored, piece.end, at)
                                 : piece.end - at <= most && bridges(stored, end, piece.begin));
            if (piece.begin < piece.end && !joins) {
                piece.lines = k + continued - piece.first;
                AXF_TRY(take(user, piece));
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
    return take(user, piece);
}
