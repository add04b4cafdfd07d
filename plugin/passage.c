#include "plugin/passage.h"

#include "plugin/tiles.h"

enum {
    /* The bytes of a run beyond which a longer one gains little. */
    FILE_RUN = 256 << 10,
    MEMORY_RUN = 2 << 10,
    CACHE_RUN = 512,
    /* Runs are only the square root of a tile, so fewer workers with this much beat more. */
    USEFUL_TILE = 8 << 20,
    LARGEST_TILE = 128 << 20,
    /* Whatever the budget: less saves next to no memory, and costs a great deal of time. */
    LEAST_TILE = 64 << 10
};

static void take_side(axf_passage *m, int which, const axf_array *array) {
    axf_side *s = &m->sides[which];
    int rank = array->form.rank;
    int *order = m->shaping.order[which];
    *s = (axf_side){*array, {0}, array, !axf_is_within_reach(array, m->engine->info.device)};
    axf_order_by_stride(rank, array->strides, order);
    for (int k = 0; k < rank; k++) {
        if (array->dataset) {
            bool files_last =
                io_describe(array->dataset)->stacked && array->form.order == IO_COLUMN_MAJOR;
            order[k] = files_last ? (k + 1) % rank : axf_axis_by_speed(&array->form, k);
            s->axis[k] = k;
        } else {
            s->axis[k] = order[k];
            s->stored.form.order = IO_COLUMN_MAJOR;
            s->stored.form.shape[k] = array->form.shape[order[k]];
            s->stored.strides[k] = array->strides[order[k]];
        }
    }
    bool in_file = array->spilled || array->dataset;
    m->shaping.wanted[which] = (in_file ? FILE_RUN : MEMORY_RUN) / m->size;
}

int64_t axf_written_run(const axf_passage *m) {
    int open = 0;
    return axf_tile_run(&m->shaping, AXF_WRITE_SIDE, m->tile, &open);
}

/* On the host a slab stays in the cache, and leaves nearly all of a worker's memory to the tile. */
static int64_t shape_slab(axf_passage *m, int64_t bytes) {
    axf_shaping within = m->shaping;
    for (int i = 0; i < within.rank; i++) {
        within.extent[i] = m->tile[i];
        m->slab[i] = 1;
    }
    within.wanted[AXF_READ_SIDE] = CACHE_RUN / m->size;
    within.wanted[AXF_WRITE_SIDE] = axf_min(axf_written_run(m), FILE_RUN / m->size);
    within.least = within.most = axf_max(bytes / m->size, 1);
    return axf_shape_tile(&within, m->slab);
}

/* Gives the tile its grain, so that no chunk is decoded twice. Returns what reading it takes. */
static int64_t respect_chunks(axf_passage *m) {
    const io_dataset *dataset = m->sides[AXF_READ_SIDE].array->dataset;
    const io_info *info = dataset ? io_describe(dataset) : NULL;
    axf_shaping *s = &m->shaping;
    for (int i = 0; i < s->rank; i++) {
        m->grid[i] = axf_grains_of(info, i);
        m->tile[i] = axf_pieces(m->grid[i].cell, m->grid[i].step);
    }
    if (info && info->sequential) {
        s->wanted[AXF_READ_SIDE] = INT64_MAX;
        s->wanted[AXF_WRITE_SIDE] = 1;
    } else if (info && info->chunked) {
        s->wanted[AXF_READ_SIDE] = MEMORY_RUN / m->size;
    }
    if (!info) {
        return 0;
    }
    s->wanted[AXF_READ_SIDE] = axf_max(s->wanted[AXF_READ_SIDE], info->least_run / m->size);
    /* Files in the other order get their runs only from a large tile. */
    s->least = info->mixed ? LARGEST_TILE / m->size : 0;
    return (int64_t)info->read_overhead;
}

/* From the grid of the chunks to that of the tiles. */
static void lay_tiles(axf_passage *m) {
    m->tiles = 1;
    for (int i = 0; i < m->shaping.rank; i++) {
        io_grid *grid = &m->grid[i];
        if (m->tile[i] == m->shaping.extent[i]) {
            *grid = (io_grid){m->tile[i], 1, 0};
        } else {
            grid->cell *= m->tile[i] / axf_pieces(grid->cell, grid->step);
        }
        m->tiles *= axf_cells_in(*grid, m->shaping.extent[i]);
    }
}

void axf_plan_passage(axf_step *step, const axf_array *from, const axf_array *to, axf_passage *m) {
    const axfold_context *context = step->context;
    *m = (axf_passage){step->context, step->engine, .size = axf_item_size(from->form.dtype)};
    axf_shaping *s = &m->shaping;
    s->rank = from->form.rank;
    memcpy(s->extent, from->form.shape, sizeof from->form.shape);
    take_side(m, AXF_READ_SIDE, from);
    take_side(m, AXF_WRITE_SIDE, to);
    int64_t overhead = respect_chunks(m);

    bool reads = m->sides[AXF_READ_SIDE].staged;
    bool writes = m->sides[AXF_WRITE_SIDE].staged;
    bool on_host = axf_on_host(m->engine->info.device);
    bool in_slabs = reads && writes && on_host;
    /* Only the calling thread may move boxes on a device. */
    bool threaded = (reads || writes) && (!reads || axf_on_host(from->device)) &&
                    (!writes || axf_on_host(to->device));
    int64_t workers = threaded ? context->options.threads : 1;
    workers = on_host ? workers : axf_min(workers, AXF_DEVICE_WORKERS);
    int64_t budget = axf_tile_budget(context, m->engine->info.device);

    int64_t most = m->engine->info.call_bytes ? m->engine->info.call_bytes : INT64_MAX;
    int64_t least = most;
    int64_t slab_bytes = 0;
    if (reads || writes) {
        int64_t room = axf_max(budget / workers, axf_min(budget, USEFUL_TILE + overhead));
        room = axf_max(room - overhead, LEAST_TILE);
        slab_bytes = in_slabs ? axf_min(room / 8, AXF_HOST_TILE) : 0;
        least = on_host ? AXF_HOST_TILE : AXF_DEVICE_TILE;
        most = in_slabs ? room - slab_bytes : room / (reads + writes);
        /* Every worker should have a few tiles. */
        most = axf_min(
            most, axf_clamp(axf_array_bytes(&from->form) / (4 * workers), least, LARGEST_TILE));
    }
    most = context->tile_bytes ? axf_min(most, context->tile_bytes) : most;
    s->least = axf_max(s->least, least / m->size);
    s->most = most / m->size;
    int64_t tile_bytes = axf_shape_tile(s, m->tile) * m->size;
    memcpy(m->slab, m->tile, sizeof m->slab);
    slab_bytes = in_slabs ? shape_slab(m, axf_min(slab_bytes, most)) * m->size : tile_bytes;

    m->buffer_bytes[AXF_READ_SIDE] = reads ? axf_pieces(tile_bytes, 64) * 64 : 0;
    m->buffer_bytes[AXF_WRITE_SIDE] = writes ? slab_bytes : 0;
    m->worker_bytes = m->buffer_bytes[AXF_READ_SIDE] + m->buffer_bytes[AXF_WRITE_SIDE] + overhead;
    lay_tiles(m);
    workers = axf_min(workers, budget / axf_max(m->worker_bytes, 1));
    m->worker_count = (int)axf_max(axf_min(workers, m->tiles), 1);
}
