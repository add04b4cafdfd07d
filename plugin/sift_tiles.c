/* Sifting a matrix that comes in tiles. The workers read a tile each, and the kernels turn each
 * into a piece: its entries, with their places in it. The first pass counts, and keeps the pieces
 * that the budget has room for. The second reads the others again, and puts all in their places. */
#include "backends/common/pieces.h"
#include "plugin/boxes.h"
#include "plugin/sift.h"

typedef struct piece {
    int64_t entries;
    void *table; /* while it is kept */
} piece;

typedef struct slot {
    axf_queue *queue;
    void *staging;
    void *tile;     /* the same for the kernels, which on the host it is */
    int64_t number; /* of the tile to read */
} slot;

typedef struct stream {
    axf_step *step;
    const axf_sifting *what;
    const axf_tiles *tiles;
    int64_t tile_count;
    bool staged;
    axf_sift_axes axes; /* split after those that number the strands */
    int64_t strand_strides[AXFOLD_MAX_RANK];
    int64_t minor_strides[AXFOLD_MAX_RANK];
    int64_t strands;
    bool in_order;  /* the pieces follow each other in the result */
    int index_size; /* in a piece */

    slot *slots;
    piece *pieces;
    axf_piece_job job;

    /* Bytes. Once the result is known not to fit, the tiles are only counted. */
    double room;
    double fixed; /* the tiles and the cursors */
    double kept;
    double largest; /* piece */
    bool fits;
} stream;

void axf_plan_sift_tiles(const axf_step *step, const axf_sifting *what, axf_tiles *tiles) {
    const axf_array *input = what->input;
    axf_sift_axes axes = axf_order_axes(what);
    bool minor[AXFOLD_MAX_RANK] = {0};
    for (int k = axes.split; k < axes.rank; k++) {
        minor[axes.axis[k]] = true;
    }
    /* Only the calling thread may move boxes on a device. */
    int workers = axf_on_host(input->device) ? (int)step->context->options.threads : 1;
    axf_tile_request request = {
        .array = input, .reduced = minor, .staged = true, .workers = workers};
    axf_plan_tiles(step->context, step->engine, &request, tiles);
}

/* A strand takes in the axes of which each tile holds one unbroken run. */
static void find_strands(stream *s) {
    const io_array *form = &s->tiles->form;
    const int64_t *extent = s->tiles->extent;
    const int *axis = s->axes.axis;
    int cut = s->axes.rank - 1;
    while (cut > 0 && extent[axis[cut]] == form->shape[axis[cut]]) {
        cut--;
    }
    s->in_order = form->rank <= 2 || form->order == IO_ROW_MAJOR;
    for (int k = 0; k < cut; k++) {
        s->in_order = s->in_order && extent[axis[k]] == 1;
    }
    int split = s->in_order ? s->axes.split : (int)axf_max(cut, s->axes.split);
    s->strands = s->job.fold = s->job.strand_length = 1;
    for (int k = s->axes.rank - 1; k >= 0; k--) {
        int64_t *count = k < split ? &s->strands : &s->job.strand_length;
        (k < split ? s->strand_strides : s->minor_strides)[axis[k]] = *count;
        *count *= form->shape[axis[k]];
        s->job.fold *= k < split && k >= s->axes.split ? form->shape[axis[k]] : 1;
    }
    s->axes.split = split;
}

static void find_box(const stream *s, int64_t number, io_box *box) {
    axf_tile_box(s->tiles, number / s->tiles->steps, number % s->tiles->steps, box);
}

static axfold_status open_slots(stream *s) {
    axf_step *step = s->step;
    axf_engine *engine = step->engine;
    size_t bytes = (size_t)s->tiles->tile_bytes;
    for (int i = 0; i < s->tiles->workers; i++) {
        slot *own = &s->slots[i];
        AXF_TRY(axf_worker_queue(step->context, engine, i, false, &own->queue, step->error));
        AXF_TRY(engine->table->staging(own->queue, bytes, &own->staging, step->error));
        own->tile = own->staging;
        if (!axf_on_host(engine->info.device)) {
            AXF_TRY(axf_kernel_table(step, bytes, &own->tile));
        }
    }
    return AXFOLD_OK;
}

static axfold_status read_tile(void *user, int worker, int64_t task, axfold_error *error) {
    (void)worker;
    const stream *s = user;
    const slot *own = &s->slots[task];
    const axf_array *input = s->what->input;
    io_box box;
    find_box(s, own->number, &box);
    AXF_TRY(axf_read_box(s->step->context, input, &box, own->staging, error));
    int64_t bytes = axf_product(input->form.rank, box.count) * axf_item_size(input->form.dtype);
    return own->tile == own->staging
               ? AXFOLD_OK
               : s->step->engine->table->upload(own->queue, own->tile, own->staging, (size_t)bytes,
                                                error);
}

static axfold_status count_tile(const stream *s, const slot *own, axf_sift *sift) {
    const axf_array *input = s->what->input;
    io_box box;
    int64_t dense[AXFOLD_MAX_RANK];
    find_box(s, own->number, &box);
    axf_dense_strides(&input->form, box.count, dense);
    axf_plan_sift(s->what, &s->axes, s->staged ? own->tile : axf_box_start(input, &box), box.count,
                  s->staged ? dense : input->strides, sift);
    return axf_count_entries(s->step, sift);
}

static int64_t piece_bytes(const stream *s, const piece *p) {
    return p->entries * (2L * s->index_size + axf_item_size(s->tiles->form.dtype));
}

static axf_found open_piece(const stream *s, const piece *p) {
    char *table = p->table;
    int64_t bytes = p->entries * s->index_size;
    return (axf_found){table, table + bytes, table + 2 * bytes, s->index_size, 0};
}

static axfold_status make_piece(stream *s, axf_sift *sift, piece *p) {
    AXF_TRY(axf_kernel_table(s->step, (size_t)piece_bytes(s, p), &p->table));
    s->kept += (double)piece_bytes(s, p);
    return axf_fill_entries(s->step, sift, open_piece(s, p));
}

static void drop_piece(stream *s, piece *p) {
    if (p->table) {
        axf_free_table(s->step, p->table);
        s->kept -= (double)piece_bytes(s, p);
        p->table = NULL;
    }
}

static axfold_status run_piece(stream *s, axf_kernel kernel, int64_t number) {
    axf_piece_job *job = &s->job;
    io_box box;
    find_box(s, number, &box);
    job->piece = open_piece(s, &s->pieces[number]);
    job->entries = s->pieces[number].entries;
    job->first_strand = job->first_minor = 0;
    for (int i = 0; i < s->axes.rank; i++) {
        job->first_strand += box.start[i] * s->strand_strides[i];
        job->first_minor += box.start[i] * s->minor_strides[i];
    }
    axf_number_axes(&s->axes, 0, s->axes.split, box.count, s->strand_strides, &job->strand_dims);
    return axf_run_kernel(s->step, kernel, job, job->entries);
}

/* All that the second pass needs if no piece is kept. */
static double least_bytes(const stream *s) {
    return axf_sparse_bytes(s->what->result) + s->fixed + s->largest;
}

static axfold_status visit_first(stream *s, int64_t number, const slot *own) {
    piece *p = &s->pieces[number];
    axf_sift sift;
    AXF_TRY(count_tile(s, own, &sift));
    p->entries = sift.entries;
    s->largest = fmax(s->largest, (double)piece_bytes(s, p));
    AXF_TRY(axf_size_result(s->step, s->what, s->what->result->entries + p->entries));
    s->fits = least_bytes(s) <= s->room;
    /* Reading an array in place again costs no more than keeping its pieces would. */
    bool keep = s->staged && least_bytes(s) + s->kept + (double)piece_bytes(s, p) <= s->room;
    if (s->fits && p->entries && (keep || s->job.cursors)) {
        AXF_TRY(make_piece(s, &sift, p));
        AXF_TRY(s->job.cursors ? run_piece(s, AXF_KERNEL_tally_piece, number) : AXFOLD_OK);
    }
    if (!keep) {
        drop_piece(s, p);
    }
    axf_free_table(s->step, sift.job.counts);
    return AXFOLD_OK;
}

static axfold_status visit_again(stream *s, int64_t number, const slot *own) {
    piece *p = &s->pieces[number];
    if (own) {
        axf_sift sift;
        AXF_TRY(count_tile(s, own, &sift));
        if (sift.entries != p->entries) {
            AXF_TRY(axf_verify_array(s->what->input, s->step->error));
            return AXFOLD_FAIL(s->step->error, AXFOLD_BAD_INPUT, "x",
                               "x changed while it was being read");
        }
        AXF_TRY(make_piece(s, &sift, p));
        axf_free_table(s->step, sift.job.counts);
    }
    if (p->entries) {
        AXF_TRY(run_piece(s, AXF_KERNEL_place_piece, number));
        AXF_TRY(s->job.cursors ? run_piece(s, AXF_KERNEL_tally_piece, number) : AXFOLD_OK);
        s->job.start += p->entries;
    }
    if (own) {
        drop_piece(s, p);
    }
    return AXFOLD_OK;
}

/* Reads as many tiles at once as there are workers, and then visits them in order. */
static axfold_status pass(stream *s, bool first) {
    axfold_context *context = s->step->context;
    for (int64_t number = 0, stop = 0; number < s->tile_count;) {
        int wanted = 0;
        for (; stop < s->tile_count && wanted < s->tiles->workers; stop++) {
            if (first || (s->pieces[stop].entries && !s->pieces[stop].table)) {
                s->slots[wanted++].number = stop;
            }
        }
        if (s->staged && wanted) {
            AXF_TRY(axf_pool_run(axf_pool_for(context, wanted), wanted, wanted, read_tile, s,
                                 s->step->error));
        }
        for (int i = 0; number < stop; number++) {
            const slot *own = i < wanted && s->slots[i].number == number ? &s->slots[i++] : NULL;
            AXF_TRY(first ? visit_first(s, number, own) : visit_again(s, number, own));
            context->progress.done++;
        }
    }
    AXF_TRY(axf_poll_host(context, s->step->error));
    return axf_verify_array(s->what->input, s->step->error);
}

/* Pieces in order need no cursors, and count their lines in the result's pointers if it has any. */
static axfold_status prepare(stream *s) {
    axf_step *step = s->step;
    const axf_engine *engine = step->engine;
    axf_array *pointers = &s->what->result->members[AXF_MAJOR];
    void *table = NULL;
    AXF_TRY(axf_host_table(step, (size_t)s->tiles->workers * sizeof *s->slots, &table));
    s->slots = table;
    AXF_TRY(axf_host_table(step, (size_t)s->tile_count * sizeof *s->pieces, &table));
    s->pieces = memset(table, 0, (size_t)s->tile_count * sizeof *s->pieces);

    size_t cursor_bytes = (size_t)(s->strands + 1) * sizeof *s->job.cursors;
    int64_t tile_bytes = s->staged ? s->tiles->workers * s->tiles->worker_bytes : 0;
    s->room = axf_room_left(step);
    s->fixed = (double)axf_min(tile_bytes, axf_tile_budget(step->context, engine->info.device)) +
               (s->in_order ? 0.0 : (double)cursor_bytes);
    s->fits = least_bytes(s) <= s->room;
    if (s->fits && !s->in_order) {
        AXF_TRY(axf_kernel_integers(step, s->strands + 1, &s->job.cursors));
    } else if (s->fits && s->what->result->format != AXF_COO) {
        AXF_TRY(axf_place_resident(step, pointers));
        s->job.cursors = (int64_t *)pointers->data;
    }
    if (s->job.cursors) {
        AXF_TRY(engine->table->clear(engine->queue, s->job.cursors, cursor_bytes, step->error));
    }
    return s->staged ? open_slots(s) : AXFOLD_OK;
}

static axfold_status place_result(stream *s) {
    axf_step *step = s->step;
    axf_sparse *result = s->what->result;
    const axf_array *pointers = &result->members[AXF_MAJOR];
    for (int64_t i = s->tile_count - 1; i >= 0 && least_bytes(s) + s->kept > s->room; i--) {
        drop_piece(s, &s->pieces[i]);
    }
    if (!s->fits) {
        /* The result's own size, unless it is the rest that is too much. What has been taken since
         * the start is then already counted as in use. */
        double bytes = axf_sparse_bytes(result);
        double taken = s->room - axf_room_left(step);
        return axf_check_room(step, bytes > s->room ? bytes : least_bytes(s) - taken);
    }
    AXF_TRY(axf_place_members(step, result, &s->job.found));
    s->job.room = result->entries;
    AXF_TRY(s->job.cursors ? axf_prefix(step, s->job.cursors, s->strands, NULL) : AXFOLD_OK);
    axf_point_lines_job pointing = {s->job.cursors, NULL, s->job.fold, (int64_t *)pointers->data,
                                    result->base};
    s->job.cursors = s->in_order ? NULL : s->job.cursors;
    return axf_run_kernel(step, AXF_KERNEL_point_lines, &pointing,
                          result->format == AXF_COO ? 0 : pointers->form.shape[0]);
}

axfold_status axf_sift_tiles(axf_step *step, const axf_sifting *what, const axf_tiles *tiles) {
    const io_array *form = &tiles->form;
    stream s = {.step = step,
                .what = what,
                .tiles = tiles,
                .tile_count = tiles->panels * tiles->steps,
                .staged = !axf_is_within_reach(what->input, step->engine->info.device),
                .axes = axf_order_axes(what),
                .index_size = axf_product(form->rank, tiles->extent) <= INT32_MAX ? 4 : 8,
                .job = {.cell = axf_cell_of(form->dtype)}};
    find_strands(&s);
    axf_warn_of_large_tiles(step->context, step->engine, what->input, tiles->worker_bytes);
    AXF_TRY(prepare(&s));
    axf_start_progress(step->context, 2 * (uint64_t)s.tile_count);
    AXF_TRY(pass(&s, true));
    AXF_TRY(place_result(&s));
    return pass(&s, false);
}
