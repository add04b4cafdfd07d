/* How a wide sum is cut into panels, tiles and items. */
#include "plugin/resident.h"
#include "plugin/wide.h"

enum {
    /* Counts repay their clearing and settling from about this many bytes of a segment on. */
    LONG_BYTES = 8192,
    LEAST_LONG_ROWS = 64,
    MOST_LONG_ROWS = 1024,
    /* Larger tables would save next to no time, and take some to come by. */
    HOST_TABLES = 32 << 20,
    DEVICE_TABLES = 1 << 30,
    /* How far a tile of whole rows may exceed the usual size, to keep the runs of its reads. */
    GROWTH = 8,

    /* What a host thread takes at once. */
    TASK_BYTES = 256 << 10,
    TASK_ROWS = 1024,
    /* On a device: the items that keep it busy, and the least that is worth one. */
    COUNT_ITEMS = 1 << 15,
    ITEM_ROWS = 64,
    SETTLE_ITEMS = 1 << 13,
    PIECE_LIMBS = 256,
    WARP = 32
};

/* Short segments need tiles of whole rows. */
static void widen_tiles(const axf_step *step, const axf_wide *what, int64_t room,
                        axf_wide_plan *plan) {
    axf_tiles *tiles = &plan->tiles;
    const int64_t *shape = tiles->form.shape;
    if (tiles->extent[1] == shape[1]) {
        return;
    }
    const io_info *info = what->input->dataset ? io_describe(what->input->dataset) : NULL;
    io_grid grains = axf_grains_of(info, 0);
    int64_t grain = axf_min(axf_pieces(grains.cell, grains.step), tiles->extent[0]);
    int64_t usual = step->context->tile_bytes ? tiles->tile_bytes : GROWTH * tiles->tile_bytes;
    int64_t rows = axf_clamp(usual / shape[1], grain, tiles->extent[0]);
    rows = plan->staged ? axf_clamp(room / shape[1], 1, rows) : rows;
    if (rows < tiles->extent[0]) {
        grains.cell *= rows / grain;
        tiles->grid[0] = rows < grain ? (io_grid){rows, 1, 0} : grains;
        tiles->extent[0] = rows < grain ? rows : rows / grain * grain;
    }
    tiles->grid[1] = (io_grid){shape[1], 1, 0};
    tiles->extent[1] = shape[1];
    tiles->tile_bytes = tiles->extent[0] * shape[1];
}

/* Tiles take up to half of the budget. */
static void plan_tiles(const axf_step *step, const axf_wide *what, int64_t budget,
                       axf_wide_plan *plan) {
    static const bool reduced[] = {true, false};
    const axf_array *input = what->input;
    axf_tiles *tiles = &plan->tiles;
    plan->staged = !axf_is_within_reach(input, step->engine->info.device);
    bool threaded = plan->staged && axf_on_host(input->device);
    axf_tile_request request = {.array = input,
                                .reduced = reduced,
                                .staged = plan->staged,
                                .workers = threaded ? (int)step->context->options.threads : 1,
                                .element_bytes = plan->staged};
    axf_plan_tiles(step->context, step->engine, &request, tiles);
    int64_t overhead = input->dataset ? (int64_t)io_describe(input->dataset)->read_overhead : 0;
    if (plan->long_rows) {
        widen_tiles(step, what, axf_max(budget / 2 - overhead, tiles->tile_bytes), plan);
    }
    plan->bands = axf_max(axf_cells_in(tiles->grid[0], input->form.shape[0]), 1);
    tiles->worker_bytes = plan->staged ? tiles->tile_bytes + overhead : 0;
    tiles->workers =
        (int)axf_clamp(budget / 2 / axf_max(tiles->worker_bytes, 1), 1, tiles->workers);
}

/* A GPU thread is slow, so where a launch has few totals, several threads share each. */
static void plan_pieces(const axf_step *step, const axf_wide *what, axf_wide_plan *plan) {
    const int64_t *shape = what->input->form.shape;
    int64_t limbs = axf_wide_all_limbs(shape[1], what->totals->form.shape[1]);
    int64_t launches = plan->long_rows ? plan->bands : 1;
    int64_t at_once = axf_max(what->totals->form.shape[0] / launches, 1);
    int64_t pieces = axf_has_long_ranges(step) ? 1 : axf_pieces(SETTLE_ITEMS, at_once);
    plan->piece_limbs = axf_pieces(axf_pieces(limbs, pieces), PIECE_LIMBS) * PIECE_LIMBS;
    plan->pieces = axf_pieces(limbs, plan->piece_limbs);
}

/* What the tables other than the counts take for each segment of a window. */
static int64_t segment_bytes(const axf_step *step, const axf_wide *what,
                             const axf_wide_plan *plan) {
    axfold_device device = step->engine->info.device;
    int64_t bytes = plan->pieces > 1 ? plan->pieces * (int64_t)sizeof(axf_wide_note) : 0;
    bytes += axf_is_within_reach(what->totals, device) ? 0 : what->totals->form.shape[1];
    bytes += axf_is_within_reach(what->flags, device) ? 0 : 1;
    if (what->offsets) {
        bytes += plan->converted || (plan->bands > 1 && !axf_on_host(device)) ? 8 : 0;
        bytes += axf_is_within_reach(what->offsets, device)
                     ? 0
                     : axf_item_size(what->offsets->form.dtype);
    }
    return bytes;
}

void axf_plan_wide(const axf_step *step, const axf_wide *what, axf_wide_plan *plan) {
    axfold_device device = step->engine->info.device;
    const axf_array *offsets = what->offsets;
    int64_t rows = what->input->form.shape[0];
    int64_t width = what->input->form.shape[1];
    int64_t segments = what->totals->form.shape[0];
    int64_t budget = axf_tile_budget(step->context, device);

    *plan = (axf_wide_plan){0};
    int64_t long_rows = axf_clamp(LONG_BYTES / width, LEAST_LONG_ROWS, MOST_LONG_ROWS);
    plan->long_rows = segments > 1 && segments > rows / long_rows ? long_rows : 0;
    plan->converted =
        offsets && (axf_kernel_type(offsets->form.dtype) != AXF_I64 || offsets->base ||
                    (axf_is_within_reach(offsets, device) && offsets->strides[0] != 1));
    plan_tiles(step, what, budget, plan);
    plan_pieces(step, what, plan);

    int64_t tile_bytes = plan->tiles.workers * plan->tiles.worker_bytes;
    int64_t room = axf_min(axf_max(budget - tile_bytes, budget / 4),
                           axf_on_host(device) ? HOST_TABLES : DEVICE_TABLES);
    int64_t each = segment_bytes(step, what, plan);
    int64_t slot_bytes = 8 * (width + 1);
    if (plan->long_rows) {
        int64_t cells = rows / long_rows + plan->bands;
        plan->window = axf_clamp(each ? room / 2 / each : segments, 1, segments);
        plan->slots = axf_clamp(room / 2 / slot_bytes, 1, axf_min(cells, plan->window));
    } else {
        plan->window = plan->slots = axf_clamp(room / (each + slot_bytes), 1, segments);
    }
    plan->working_bytes = tile_bytes + plan->window * each + plan->slots * slot_bytes;
}

bool axf_wide_rereads(const axf_wide *what, const axf_wide_plan *plan) {
    const axf_array *input = what->input;
    int64_t rows = input->form.shape[0];
    if (!input->dataset || rows == 0) {
        return false;
    }
    const io_info *info = io_describe(input->dataset);
    io_grid grains = axf_grains_of(info, 0);
    int64_t chunk_rows = axf_min(axf_pieces(grains.cell, grains.step), rows);
    if (info->sequential && input->form.order == IO_COLUMN_MAJOR && !info->stacked) {
        chunk_rows = rows;
    }
    /* The rows that are read together, if the segments are alike. */
    int64_t panels = axf_pieces(what->totals->form.shape[0], plan->window);
    int64_t together = axf_pieces(rows, axf_max(panels, 1));
    if (plan->long_rows) {
        together = axf_min(together, plan->tiles.extent[0]);
        if (plan->slots < plan->window) {
            together = axf_min(together, plan->slots * plan->long_rows);
        }
    }
    return 2 * together <= chunk_rows;
}

int64_t axf_spread_count(const axf_step *step, axf_wide_count_job *job) {
    const axf_wide_tile *tile = &job->tile;
    int64_t rows = tile->end_row - tile->first_row;
    int64_t pitch = axf_wide_pitch(tile);
    bool by_columns = pitch < tile->column_stride;
    bool by_vectors = axf_has_long_ranges(step) && !by_columns;
    job->strip = axf_min(by_vectors ? AXF_WIDE_MOST_STRIP : 8, tile->columns);
    int64_t strips = axf_pieces(tile->columns, job->strip);
    if (axf_on_host(step->engine->info.device)) {
        job->lanes = 1;
        job->span = axf_max(TASK_BYTES / (by_columns ? job->strip : tile->columns), TASK_ROWS);
    } else {
        job->lanes = by_columns ? WARP : axf_max(WARP / strips, 1);
        int64_t spans = axf_max(COUNT_ITEMS / (strips * job->lanes), 1);
        job->span = axf_clamp(axf_pieces(rows, spans), ITEM_ROWS * job->lanes, AXF_WIDE_LONG_SUM);
    }
    job->span = pitch == 0 && job->segments.count == 1 ? rows : job->span;
    return axf_pieces(rows, job->span) * strips * job->lanes;
}

int64_t axf_spread_settle(const axf_step *step, axf_wide_settle_job *job) {
    job->bundle = 1;
    if (axf_has_long_ranges(step) && job->entries > 0) {
        int64_t rows = (job->tile.end_row - job->tile.first_row) / job->entries;
        int64_t depth = job->of_slots ? 8 : axf_clamp(rows, 1, job->segments.long_rows);
        job->bundle = axf_max(TASK_BYTES / (depth * job->segments.width + job->totals.width), 1);
    }
    return axf_pieces(job->entries, job->bundle) * job->pieces;
}
