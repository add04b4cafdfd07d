#include "plugin/extreme_walks.h"

enum {
    /* Rows of a lane that make up for the cost of its candidate. */
    WORTHWHILE = 64,
    /* From here on, finding the best within a vector costs less than gathering lanes would. */
    LONG_RUN = 24,
    /* Unbroken bytes that make a row of lanes worth a visit. */
    WIDE_BYTES = 256,
    VECTOR_BYTES = 64,
    /* With few rows, a strip should stay in the first-level cache until its results are stored. */
    FEW_ROWS = 12,
    TASK_BYTES = 256 << 10,
    TASKS_A_THREAD = 8,
    /* A task cannot be cancelled. */
    MOST_TASK_BYTES = 256 << 20,
    /* What an OpenMP device runs at once, and how many of those read together. */
    DEVICE_LANES = 1 << 15,
    WARP = 32,
    SHORT_RUN = 1024
};

/* Whether neighbouring terms lie closer together than neighbouring outputs. */
static bool runs_along_terms(const axf_extremes_job *job) {
    return job->contest.outputs == 1 ||
           axf_distance(job->rows.memory.stride[0]) < axf_distance(job->kept.stride[0]);
}

/* Lets `count` lanes share an axis, and puts the rows in logical order. */
static void share_axis(axf_extremes_job *job, int axis, int64_t count) {
    axf_rows *rows = &job->rows;
    int64_t extent = rows->memory.extent[axis];
    int64_t step = rows->logical.stride[axis];
    int64_t turns = axf_pieces(extent, count);
    job->slots =
        (axf_slots){count, rows->memory.stride[axis], step, extent - (turns - 1) * count, turns, 1};
    for (int d = 0; d < rows->logical.rank; d++) {
        job->slots.below *= rows->logical.stride[d] < step ? rows->logical.extent[d] : 1;
    }
    rows->count = rows->count / extent * turns;
    rows->memory.extent[axis] = rows->logical.extent[axis] = turns;
    if (turns == 1) {
        axf_swap_axes(&rows->memory, 0, axis);
        axf_swap_axes(&rows->logical, 0, axis);
        axf_drop_first_axis(&rows->memory);
        axf_drop_first_axis(&rows->logical);
    } else {
        rows->memory.stride[axis] *= count;
        rows->logical.stride[axis] *= count;
    }
    axf_sort_rows(rows, &rows->logical);
}

static int64_t split_rows(const axf_walkers *walkers, axf_extremes_job *job, int64_t wanted,
                          int64_t least_span) {
    int64_t most = walkers->most_parts / (job->contest.outputs * job->slots.count);
    int64_t splits = axf_clamp(wanted, 1, most);
    job->span = axf_max(axf_pieces(job->rows.count, splits), least_span);
    return axf_pieces(job->rows.count, job->span);
}

/* ---- An item for each lane ------------------------------------------------------------------- */

static int64_t plan_lanes(const axf_walkers *walkers, axf_extremes_job *job, int64_t *parts) {
    int64_t outputs = job->contest.outputs;
    int64_t run = job->rows.memory.extent[0];
    int64_t width = runs_along_terms(job) ? 1 : job->kept.extent[0];
    int64_t slots = 1;
    /* A host thread runs its lanes one after another, so slots would read the memory many times.
     * What fits the cache keeps them, which lets a machine without a device test them. */
    bool cached = walkers->kind == AXF_HOST_LANES && job->rows.count * outputs < 1 << 16;
    if (width < WARP && (walkers->kind == AXF_DEVICE_LANES || cached)) {
        int64_t most = axf_min(job->rows.count / WORTHWHILE, walkers->most_parts / outputs);
        /* A short run that comes many times is taken whole. */
        slots = run <= axf_min(most, SHORT_RUN) ? run : axf_clamp(most, 1, axf_min(run, WARP));
    }
    job->walk = AXF_LANE_EACH;
    job->across = slots > 1 ? width : outputs;
    share_axis(job, 0, slots);
    int64_t lanes = walkers->kind == AXF_DEVICE_LANES ? DEVICE_LANES
                    : walkers->kind == AXF_HOST_LANES ? walkers->threads * WARP
                                                      : 0;
    *parts = slots * split_rows(walkers, job, lanes / (outputs * slots), WORTHWHILE);
    return *parts * outputs;
}

/* ---- Strips ---------------------------------------------------------------------------------- */

/* The closest axis that has this many terms, or else the longest. */
static int axis_to_share(const axf_dims *memory, int64_t enough) {
    int axis = 0;
    for (int d = 1; d < memory->rank && memory->extent[axis] < enough; d++) {
        axis = memory->extent[d] > memory->extent[axis] ? d : axis;
    }
    return axis;
}

/* Enough to fill a vector, and more while each keeps enough rows. */
static int64_t slots_for(const axf_extremes_job *job, int axis, int64_t lanes) {
    int64_t extent = job->rows.memory.extent[axis];
    int64_t size = job->contest.ranking.size;
    int64_t slots = 1;
    while (
        slots < extent && 2 * slots * job->strip <= lanes &&
        (slots * job->strip * size < VECTOR_BYTES || 2 * slots * WORTHWHILE <= job->rows.count)) {
        slots *= 2;
    }
    return axf_min(slots, extent);
}

static void choose_lanes(axf_extremes_job *job) {
    const axf_dims *memory = &job->rows.memory;
    int size = job->contest.ranking.size;
    int64_t width = job->kept.extent[0];
    int64_t apart = job->kept.stride[0];
    bool deep = job->rows.count >= LONG_RUN;
    bool interleaved = deep && memory->stride[0] == width * apart && memory->extent[0] >= 4;
    int axis = 0;
    int64_t slots = 1;
    job->walk = AXF_STRIPS_OF_LANES;
    if (interleaved && width * size < WIDE_BYTES) {
        job->across = job->strip = width;
        slots = slots_for(job, 0, apart == 1 ? AXF_STRIP_LANES / 4 : AXF_GATHERED_LANES);
    } else if (apart == 1 && width * size >= WIDE_BYTES / 2) {
        job->across = width;
        job->strip = axf_min(AXF_STRIP_BYTES / size, AXF_STRIP_LANES);
        job->strip /= job->rows.count > FEW_ROWS ? 1 : 4;
    } else if (deep && job->contest.outputs < WORTHWHILE) {
        job->across = job->strip = job->contest.outputs;
        axis = axis_to_share(memory, LONG_RUN);
        slots = slots_for(job, axis, AXF_GATHERED_LANES / 4);
    } else {
        job->across = width >= AXF_GATHERED_LANES / 2 ? width : job->contest.outputs;
        job->strip = AXF_GATHERED_LANES / (deep ? 4 : 1);
    }
    share_axis(job, axis, slots);
}

static void choose_runs(axf_extremes_job *job) {
    int64_t run = job->rows.memory.extent[0];
    int64_t bytes = run * job->contest.ranking.size;
    job->walk = AXF_STRIPS_OF_RUNS;
    job->slots = (axf_slots){1, 0, 0, 1, 1, 1};
    job->across = job->contest.outputs;
    /* The runs of a strip's outputs are read one after another, as they often lie. */
    job->strip = axf_clamp(TASK_BYTES / bytes, 1, AXF_GATHERED_LANES);
}

static int64_t plan_strips(const axf_walkers *walkers, axf_extremes_job *job, int64_t *parts) {
    int64_t each = job->rows.count * job->contest.ranking.size;
    bool in_runs = runs_along_terms(job) && job->rows.memory.extent[0] >= LONG_RUN;
    (in_runs ? choose_runs : choose_lanes)(job);
    axf_merge_alone(&job->rows.logical);

    int64_t strips_across = axf_pieces(job->across, job->strip);
    int64_t strips = job->contest.outputs / job->across * strips_across;
    job->strip = axf_min(job->strip, job->across);
    int64_t bytes = each * job->strip;
    job->bundle = axf_max(1, TASK_BYTES / bytes);
    int64_t shared = walkers->threads > 1 ? (int64_t)walkers->threads * TASKS_A_THREAD / strips : 1;
    int64_t wanted = axf_max(axf_min(shared, bytes / TASK_BYTES), bytes / MOST_TASK_BYTES);
    *parts = split_rows(walkers, job, wanted, 4 * (int64_t)WORTHWHILE);
    return *parts * axf_pieces(strips, job->bundle);
}

int64_t axf_plan_extremes_walk(const axf_walkers *walkers, axf_extremes_job *job, int64_t *parts) {
    return (walkers->kind == AXF_CPU_THREADS ? plan_strips : plan_lanes)(walkers, job, parts);
}
