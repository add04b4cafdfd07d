/* A strided copy, tile by tile. A tile's runs go into a buffer, are reordered into another, and go
 * out as runs again. Memory then sees only runs, and strides that are powers of two cannot make a
 * tile's rows evict each other. */
#include "backends/common/permute.h"
#include "backends/common/tile_shape.h"
#include "backends/cpu/shuffle.h"
#include "backends/cpu/vector.h"

enum {
    LINE = 64,
    /* A buffer's rows are an odd number of lines apart, if they are at least this long. */
    PADDED_ROW = 8 * LINE,
    BUFFER_BYTES = AXF_PERMUTE_TILE_BYTES + AXF_PERMUTE_TILE_BYTES / PADDED_ROW * LINE,
    /* So many runs at once the hardware follows by itself. */
    FEW_RUNS = 4,
    /* Runs that both sides share need no buffer from this length. */
    LONG_RUN = 1024,
    /* How far ahead reads are asked for. */
    AHEAD_BYTES = 2048,
    /* A result of this size would only flush the caches, so it goes around them. */
    STREAMED_BYTES = 16 << 20,
    /* Offsets in a table. */
    TABLE = 512
};

#define FOR_SIZE(size, function, ...)                                                              \
    ((size) == 1   ? function(1, __VA_ARGS__)                                                      \
     : (size) == 2 ? function(2, __VA_ARGS__)                                                      \
     : (size) == 4 ? function(4, __VA_ARGS__)                                                      \
     : (size) == 8 ? function(8, __VA_ARGS__)                                                      \
                   : function(16, __VA_ARGS__))

/* Appends an axis, as a part of the last one if it continues that on both sides. */
static void add_axis(block *b, struct block_axis axis) {
    struct block_axis *last = &b->axis[b->rank ? b->rank - 1 : 0];
    if (b->rank && axis.from == last->from * last->extent && axis.to == last->to * last->extent) {
        last->extent *= axis.extent;
    } else {
        b->axis[b->rank++] = axis;
    }
}

/* ---- Runs ------------------------------------------------------------------------------------ */

AXF_INLINE void copy_run(char *target, const char *source, int64_t bytes, bool streamed) {
    if (bytes < (int64_t)sizeof(lanes)) {
        memcpy(target, source, (size_t)bytes);
        return;
    }
#ifdef X86
    int64_t head = (int64_t)(-(uintptr_t)target % LINE);
    if (streamed && bytes >= head + 2L * LINE) {
        int64_t end = bytes - (bytes - head) % LINE;
        if (head) {
            memcpy(target, source, (size_t)head);
        }
        for (int64_t i = head; i < end; i += (int64_t)sizeof(lanes)) {
            _mm256_stream_si256((void *)(target + i),
                                _mm256_loadu_si256((const void *)(source + i)));
        }
        if (end < bytes) {
            memcpy(target + end, source + end, (size_t)(bytes - end));
        }
        return;
    }
#endif
    (void)streamed;
    int64_t last = bytes - (int64_t)sizeof(lanes);
    for (int64_t i = 0; i < last; i += (int64_t)sizeof(lanes)) {
        memcpy(target + i, source + i, sizeof(lanes));
    }
    memcpy(target + last, source + last, sizeof(lanes));
}

AXF_INLINE void copy_strided(int size, char *target, const char *source, struct block_axis axis) {
    for (int64_t i = 0; i < axis.extent; i++) {
        memcpy(target + i * axis.to, source + i * axis.from, (size_t)size);
    }
}

enum { FROM_MEMORY = 1, TO_MEMORY = 2, STREAMED = 4 };

/* Copies along the first axis. */
static void move_runs(int size, const block *b, const char *source, char *target, int how) {
    struct block_axis run = b->axis[0];
    int64_t bytes = run.extent * size;
    bool unbroken = run.from == size && run.to == size;
    cursor at;
    cursor ahead;
    start_cursor(b, &at);
    start_cursor(b, &ahead);
    bool asking = unbroken;
    for (int64_t lead = 0; asking && lead < AHEAD_BYTES; lead += axf_max(bytes, LINE)) {
        asking = advance(b, 1, &ahead);
    }
    do {
        if (asking) {
            for (int64_t i = 0; how & FROM_MEMORY && i < axf_min(bytes, AHEAD_BYTES); i += LINE) {
                __builtin_prefetch(source + ahead.from + i);
            }
            if (how & FROM_MEMORY) {
                __builtin_prefetch(source + ahead.from + bytes - 1);
            }
            /* Lines that a run covers only in part are never streamed. */
            char *next = target + ahead.to;
            for (int64_t i = 0; how & TO_MEMORY && i < axf_min(bytes, AHEAD_BYTES); i += LINE) {
                __builtin_prefetch(next + i, 1);
            }
            if (how & STREAMED && (uintptr_t)next % LINE) {
                __builtin_prefetch(next, 1);
            }
            if (how & (STREAMED | TO_MEMORY) && (uintptr_t)(next + bytes) % LINE) {
                __builtin_prefetch(next + bytes - 1, 1);
            }
            asking = advance(b, 1, &ahead);
        }
        if (unbroken) {
            copy_run(target + at.to, source + at.from, bytes, how & STREAMED);
        } else {
            FOR_SIZE(size, copy_strided, target + at.to, source + at.from, run);
        }
    } while (advance(b, 1, &at));
}

/* ---- Reordering ------------------------------------------------------------------------------ */

/* Multiplies a table of offsets out by another axis. */
static int64_t extend(int64_t *table, int64_t count, int64_t extent, int64_t stride) {
    for (int64_t i = count; i < count * extent; i++) {
        table[i] = table[i - count] + stride;
    }
    return count * extent;
}

AXF_INLINE void channels_of_size(int size, bool split, int64_t channels, const char *source,
                                 char *target, int64_t apart, int64_t count) {
#define CHANNELS(n)                                                                                \
    (split ? move_channels(size, true, n, source, target, apart, count)                            \
           : move_channels(size, false, n, source, target, apart, count))
    if (size < 16) {
        channels == 2 ? CHANNELS(2) : channels == 3 ? CHANNELS(3) : CHANNELS(4);
    }
}

/* Where a short axis and a long one change places, as between pixels and planes of colour. */
static bool reorder_channels(int size, const block *b, const char *source, char *target) {
    struct block_axis down = b->axis[0];
    for (int d = 1; d < b->rank && size < 16 && down.to == size; d++) {
        struct block_axis across = b->axis[d];
        bool split = across.extent <= 4 && down.extent >= 32 && down.from == across.extent * size;
        bool join = down.extent <= 4 && across.extent >= 32 && across.to == down.extent * size;
        if (across.from == size && (split || join)) {
            block rest = *b;
            rest.axis[d].extent = 1;
            cursor at;
            start_cursor(&rest, &at);
            do {
                FOR_SIZE(size, channels_of_size, split, split ? across.extent : down.extent,
                         source + at.from, target + at.to, split ? across.to : down.from,
                         split ? down.extent : across.extent);
            } while (advance(&rest, 1, &at));
            return true;
        }
    }
    return false;
}

/* The axes that continue one run of the source make the columns of a plane, and others that do so
 * in the target its rows. The shorter of the two chooses first. */
static bool reorder_squares(int size, const block *b, const char *source, char *target) {
    int64_t rows[TABLE] = {0};
    int64_t columns[TABLE] = {0};
    int64_t row_count = 1;
    int64_t column_count = 1;
    block rest = *b;
    for (bool grown = true; grown;) {
        int row = -1;
        int column = -1;
        for (int d = 0; d < rest.rank; d++) {
            struct block_axis axis = rest.axis[d];
            row = axis.to == row_count * size && axis.extent * row_count <= TABLE ? d : row;
            column = axis.from == column_count * size && axis.extent * column_count <= TABLE
                         ? d
                         : column;
        }
        grown = row >= 0 || column >= 0;
        if (row >= 0 && (column < 0 || row_count <= column_count)) {
            row_count = extend(rows, row_count, rest.axis[row].extent, rest.axis[row].from);
            rest.axis[row] = rest.axis[--rest.rank];
        } else if (column >= 0) {
            column_count =
                extend(columns, column_count, rest.axis[column].extent, rest.axis[column].to);
            rest.axis[column] = rest.axis[--rest.rank];
        }
    }
    if (row_count * size < (int64_t)sizeof(lanes) || column_count * size < 16 ||
        column_count == 1) {
        return false;
    }
    cursor at;
    start_cursor(&rest, &at);
    do {
        FOR_SIZE(size, turn_plane, source + at.from, rows, row_count, target + at.to, columns,
                 column_count);
    } while (advance(&rest, 0, &at));
    return true;
}

AXF_INLINE void pick_elements(int size, const char *source, const int64_t *table, char *target,
                              int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        memcpy(target + i * size, source + table[i], (size_t)size);
    }
}

/* Any block whose target begins with a run: a table says where the elements of that are. */
static void reorder_elements(int size, const block *b, const char *source, char *target) {
    int64_t table[TABLE] = {0};
    int64_t count = 1;
    int d = 0;
    for (; d < b->rank && b->axis[d].to == count * size && count * b->axis[d].extent <= TABLE;
         d++) {
        count = extend(table, count, b->axis[d].extent, b->axis[d].from);
    }
    /* The table also takes a part of the next axis. */
    struct block_axis last = {1, 0, 0};
    if (d < b->rank && b->axis[d].to == count * size) {
        last = b->axis[d++];
    }
    int64_t part = axf_min(TABLE / count, last.extent);
    extend(table, count, part, last.from);
    cursor at;
    start_cursor(b, &at);
    do {
        for (int64_t i = 0; i < last.extent; i += part) {
            FOR_SIZE(size, pick_elements, source + at.from + i * last.from, table,
                     target + at.to + i * last.to, count * axf_min(part, last.extent - i));
        }
    } while (advance(b, d, &at));
}

static void reorder(int size, const block *b, const char *source, char *target) {
    if (b->axis[0].from == size && b->axis[0].extent * size >= (int64_t)sizeof(lanes)) {
        move_runs(size, b, source, target, 0);
    } else if (!reorder_channels(size, b, source, target) &&
               !reorder_squares(size, b, source, target)) {
        reorder_elements(size, b, source, target);
    }
}

/* ---- Tiles ----------------------------------------------------------------------------------- */

/* Lays one side of a tile out in a buffer, and makes that the tile's side. outer gets the move
 * between the buffer and memory. Returns false, and changes nothing, if that side is a few runs. */
static bool buffer_side(int size, block *tile, bool reading, int64_t few_runs, block *outer) {
    int64_t strides[AXF_MAX_DIMS];
    int64_t inside[AXF_MAX_DIMS];
    int order[AXF_MAX_DIMS];
    for (int d = 0; d < tile->rank; d++) {
        strides[d] = reading ? tile->axis[d].from : tile->axis[d].to;
    }
    axf_order_by_stride(tile->rank, strides, order);
    int64_t bytes = size;
    int64_t runs = 1;
    outer->rank = 0;
    for (int k = 0; k < tile->rank; k++) {
        int d = order[k];
        int64_t extent = tile->axis[d].extent;
        bool broken = runs > 1 || strides[d] != bytes;
        bytes += broken && runs == 1 && bytes >= PADDED_ROW && bytes % (2L * LINE) == 0 ? LINE : 0;
        runs *= broken ? extent : 1;
        inside[d] = bytes;
        add_axis(outer, reading ? (struct block_axis){extent, strides[d], bytes}
                                : (struct block_axis){extent, bytes, strides[d]});
        bytes *= extent;
    }
    for (int d = 0; d < tile->rank && runs > few_runs; d++) {
        *(reading ? &tile->axis[d].from : &tile->axis[d].to) = inside[d];
    }
    return runs > few_runs;
}

static void move_tile(int size, block *tile, const char *source, char *target, bool streamed) {
    _Alignas(LINE) char in[BUFFER_BYTES];
    _Alignas(LINE) char out[BUFFER_BYTES];
    int writing = streamed ? STREAMED : TO_MEMORY;
    const struct block_axis *first = &tile->axis[0];
    if (tile->rank == 1 ||
        (first->from == size && first->to == size && first->extent * size >= LONG_RUN)) {
        move_runs(size, tile, source, target, FROM_MEMORY | writing);
        return;
    }
    block outer;
    if (buffer_side(size, tile, true, FEW_RUNS, &outer)) {
        move_runs(size, &outer, source, in, FROM_MEMORY);
        source = in;
    }
    bool buffered = buffer_side(size, tile, false, first->to == size ? FEW_RUNS : 0, &outer);
    reorder(size, tile, source, buffered ? out : target);
    if (buffered) {
        move_runs(size, &outer, out, target, writing);
    }
}

/* Tiles are numbered in the source's order: a read that continues the last one's page is much
 * faster, while a write hardly cares. */
static void take_tile(const axf_permute_job *job, const int *order, int64_t number) {
    const axf_copy *copy = &job->copy;
    int size = copy->size;
    int64_t starts[AXF_MAX_DIMS] = {0};
    for (int k = 0; k < copy->to.rank; k++) {
        int d = order[k];
        int64_t pieces = axf_pieces(copy->to.extent[d], job->tile[d]);
        starts[d] = number % pieces * job->tile[d];
        number /= pieces;
    }
    const char *source = copy->source;
    char *target = copy->target;
    block tile;
    tile.rank = 0;
    for (int d = 0; d < copy->to.rank; d++) {
        struct block_axis axis = {axf_min(job->tile[d], copy->to.extent[d] - starts[d]),
                                  copy->from.stride[d] * size, copy->to.stride[d] * size};
        source += starts[d] * axis.from;
        target += starts[d] * axis.to;
        if (axis.extent > 1) {
            add_axis(&tile, axis);
        }
    }
    if (tile.rank == 0) {
        add_axis(&tile, (struct block_axis){1, size, size});
    }
    move_tile(size, &tile, source, target, copy->count * size >= STREAMED_BYTES);
}

bool FOR_PATH(cpu_permute)(const axf_permute_job *job, int64_t begin, int64_t end) {
    if (!job->tiles_in_item) {
        return false;
    }
    int order[AXF_MAX_DIMS] = {0};
    axf_order_by_stride(job->copy.from.rank, job->copy.from.stride, order);
    int64_t first = begin * job->tiles_in_item;
    int64_t count = axf_min(end * job->tiles_in_item, job->tiles) - first;
    /* Threads in step would each fault in the same fresh pages, so each starts somewhere else. */
    int64_t shift = (int64_t)((uint32_t)begin * 0x9e3779b1U >> 8);
    for (int64_t i = 0; i < count; i++) {
        take_tile(job, order, first + (i + shift) % count);
    }
#ifdef X86
    _mm_sfence();
#endif
    return true;
}
