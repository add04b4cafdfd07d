/* The scan kernels with a piece in each lane of the vectors. Pieces that lie side by side in memory
 * are read row by row where they are; any others are turned into such rows, a block at a time. */
#include "backends/common/scan.h"
#include "backends/cpu/vector.h"

enum { WIDEST = 512, NARROW = 16, BLOCK = 2048 /* elements */ };
/* A load waits for an earlier store that is a multiple of 4 KiB away. */
enum { PITCH = WIDEST + 80 };

/* Pieces that follow each other and have the same length. */
typedef struct strip {
    int width;
    _Alignas(64) double sum[PITCH];
    double rest[PITCH];
    double slack[PITCH];
    double probe[PITCH];
    uint64_t whole[PITCH];
    /* Whether a lane has had a fault, in words as wide as the results. */
    uint32_t narrow_faults[PITCH];
    uint64_t wide_faults[PITCH];
    int64_t from[PITCH];
    int64_t to[PITCH];
} strip;

AXF_INLINE axf_running get_lane(axf_scan_method method, const strip *s, int lane) {
    if (method == AXF_WRAPPING) {
        return (axf_running){.whole = s->whole[lane]};
    }
    return (axf_running){s->sum[lane], s->rest[lane], s->slack[lane],
                         method == AXF_TWO_STAGES ? s->probe[lane] : 0.0, 0};
}

AXF_INLINE void put_lane(axf_scan_method method, strip *s, int lane, axf_running r) {
    if (method == AXF_WRAPPING) {
        s->whole[lane] = r.whole;
        return;
    }
    s->sum[lane] = r.sum;
    s->rest[lane] = r.rest;
    s->slack[lane] = r.slack;
    if (method == AXF_TWO_STAGES) {
        s->probe[lane] = r.probe;
    }
}

/* Adds a term to each lane and, with `store`, rounds them all. */
AXF_INLINE void add_row(axf_scan_types types, bool store, strip *restrict s, int width,
                        const void *restrict terms, void *restrict prefixes) {
    for (int lane = 0; lane < width; lane++) {
        axf_running r = get_lane(types.method, s, lane);
        bool sound = axf_add_term(types, &r, terms, lane);
        put_lane(types.method, s, lane, r);
        if (store) {
            uint64_t bits;
            sound &= axf_round_quickly(types, r, &bits);
            axf_store_bits(axf_size(types.result), prefixes, lane, bits);
            if (axf_size(types.result) == 8) {
                s->wide_faults[lane] |= sound ? 0 : UINT64_MAX;
            } else {
                s->narrow_faults[lane] |= sound ? 0 : UINT32_MAX;
            }
        }
    }
}

/* Turns four rows of four elements into columns. */
#define TRANSPOSE(T, from, to)                                                                     \
    do {                                                                                           \
        typedef T four __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T)), may_alias)); \
        four a = *(const four *)(from)[0];                                                         \
        four b = *(const four *)(from)[1];                                                         \
        four c = *(const four *)(from)[2];                                                         \
        four d = *(const four *)(from)[3];                                                         \
        four ab_even = SHUFFLE(a, b, 0, 4, 2, 6);                                                  \
        four ab_odd = SHUFFLE(a, b, 1, 5, 3, 7);                                                   \
        four cd_even = SHUFFLE(c, d, 0, 4, 2, 6);                                                  \
        four cd_odd = SHUFFLE(c, d, 1, 5, 3, 7);                                                   \
        *(four *)(to)[0] = SHUFFLE(ab_even, cd_even, 0, 1, 4, 5);                                  \
        *(four *)(to)[1] = SHUFFLE(ab_odd, cd_odd, 0, 1, 4, 5);                                    \
        *(four *)(to)[2] = SHUFFLE(ab_even, cd_even, 2, 3, 6, 7);                                  \
        *(four *)(to)[3] = SHUFFLE(ab_odd, cd_odd, 2, 3, 6, 7);                                    \
    } while (0)
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (four){__VA_ARGS__})
#endif

/* Moves `depth` elements of each lane between an array and the rows of a block. */
AXF_INLINE void move_block(int size, bool into_block, char *array, const int64_t *offsets,
                           int64_t step, int width, int64_t depth, char *block) {
    int turned_width = step == 1 && depth >= 4 ? width & ~3 : 0;
    int64_t turned_depth = depth & ~3;
    int64_t pitch = (int64_t)width * size;
    for (int lane = 0; lane < turned_width; lane += 4) {
        char *pieces[4] = {array + offsets[lane] * size, array + offsets[lane + 1] * size,
                           array + offsets[lane + 2] * size, array + offsets[lane + 3] * size};
        for (int64_t i = 0; i < turned_depth; i += 4) {
            char *row = block + (i * width + lane) * size;
            char *rows[4] = {row, row + pitch, row + 2 * pitch, row + 3 * pitch};
            char *runs[4] = {pieces[0] + i * size, pieces[1] + i * size, pieces[2] + i * size,
                             pieces[3] + i * size};
            if (size == 4) {
                TRANSPOSE(uint32_t, into_block ? runs : rows, into_block ? rows : runs);
            } else {
                TRANSPOSE(uint64_t, into_block ? runs : rows, into_block ? rows : runs);
            }
        }
    }
    for (int64_t i = turned_width == width ? turned_depth : 0; i < depth; i++) {
        for (int lane = i < turned_depth ? turned_width : 0; lane < width; lane++) {
            char *element = array + (offsets[lane] + i * step) * size;
            char *place = block + (i * width + lane) * size;
            memcpy(into_block ? place : element, into_block ? element : place, (size_t)size);
        }
    }
}

AXF_INLINE void run_through_blocks(axf_scan_types types, bool store, const axf_scan_job *job,
                                   strip *s, int width, int64_t count) {
    _Alignas(64) char terms[BLOCK * 8];
    _Alignas(64) char prefixes[BLOCK * 8];
    int in = axf_size(types.terms);
    int out = axf_size(types.result);
    int64_t most = axf_min(BLOCK / width, 32);
    for (int64_t first = 0; first < count; first += most) {
        int64_t depth = axf_min(most, count - first);
        move_block(in, true, (char *)job->source + first * job->from.step * in, s->from,
                   job->from.step, width, depth, terms);
        for (int64_t i = 0; i < depth; i++) {
            add_row(types, store, s, width, terms + i * width * in, prefixes + i * width * out);
        }
        if (store) {
            move_block(out, false, (char *)job->target + first * job->to.step * out, s->to,
                       job->to.step, width, depth, prefixes);
        }
    }
}

/* How many lines from this one on lie at equal distances. */
static int64_t even_run(const axf_line_map *map, int64_t line) {
    return map->lines.extent[0] - line % map->lines.extent[0];
}

static bool lie_side_by_side(const axf_scan_job *job) {
    return axf_scans_across(job) && job->from.lines.stride[0] == 1 &&
           job->to.lines.stride[0] == 1 && job->to.lines.extent[0] >= 8;
}

static int64_t even_pieces(const axf_scan_job *job, axf_piece first, int64_t most) {
    return axf_min(axf_min(even_run(&job->from, first.line), even_run(&job->to, first.line)), most);
}

/* Takes the pieces from `first` on, `most` of them at most. */
static void lay_strip(const axf_scan_job *job, axf_piece first, int64_t most, bool in_place,
                      strip *s) {
    int64_t from_stride = job->from.lines.stride[0];
    int64_t to_stride = job->to.lines.stride[0];
    s->width = 0;
    for (axf_piece piece = first; piece.count == first.count;) {
        int64_t run = even_pieces(job, piece, most - s->width);
        for (int64_t i = 0; i < run; i++) {
            s->from[s->width + i] = piece.from + i * from_stride;
            s->to[s->width + i] = piece.to + i * to_stride;
        }
        s->width += (int)run;
        if (in_place || s->width == most) {
            break;
        }
        piece = axf_find_piece(job, first.number + s->width);
    }
}

/* A piece with a fault goes through the common kernel, which looks closer. */
__attribute__((noinline)) static void redo_piece(const axf_scan_job *job, int64_t number) {
    axf_prefixes_of_piece(job->types, job, axf_find_piece(job, number));
}

AXF_INLINE void finish_strip(axf_scan_types types, const axf_scan_job *job, axf_piece first,
                             const strip *s) {
    bool plain = !job->ends && !job->leading_zero;
    if (plain && types.method != AXF_WRAPPING) {
        memset(job->doubts + first.number, 0, (size_t)s->width);
    }
    axf_piece piece = first;
    for (int lane = 0; lane < s->width; lane++, piece.number++, piece.line++) {
        if (piece.line == job->lines) {
            piece.line = 0;
            piece.first += job->span;
        }
        if (axf_size(types.result) == 8 ? s->wide_faults[lane] : s->narrow_faults[lane]) {
            redo_piece(job, piece.number);
        } else if (!plain) {
            piece.to = s->to[lane];
            axf_finish_piece(types, job, piece, get_lane(types.method, s, lane), -1);
        }
    }
}

AXF_INLINE void run_strip(axf_scan_types types, bool store, const axf_scan_job *job,
                          axf_piece first, bool in_place, strip *s) {
    int width = s->width;
    const void *starts = store ? job->starts : NULL;
    for (int lane = 0; lane < width; lane++) {
        put_lane(types.method, s, lane, axf_get_running(types.method, starts, first.number + lane));
        s->narrow_faults[lane] = 0;
        s->wide_faults[lane] = 0;
    }
    if (in_place) {
        for (int64_t i = 0; i < first.count; i++) {
            add_row(types, store, s, width,
                    axf_element(types.terms, job->source, first.from + i * job->from.step),
                    (char *)job->target + (first.to + i * job->to.step) * axf_size(types.result));
        }
    } else if (types.method != AXF_WRAPPING && width == NARROW) {
        run_through_blocks(types, store, job, s, NARROW, first.count);
    } else if (types.method != AXF_WRAPPING) {
        run_through_blocks(types, store, job, s, width, first.count);
    }
    if (store) {
        finish_strip(types, job, first, s);
        return;
    }
    for (int lane = 0; lane < width; lane++) {
        axf_put_running(types.method, job->starts, first.number + lane,
                        get_lane(types.method, s, lane));
    }
}

/* An integer add is too quick to repay turning the memory round. Returns the pieces done. */
AXF_INLINE int64_t run_one_by_one(axf_scan_types types, bool store, const axf_scan_job *job,
                                  axf_piece piece, int64_t most) {
    int64_t count = even_pieces(job, piece, most);
    for (int64_t i = 0; i < count; i++, piece.number++, piece.line++) {
        if (store) {
            axf_prefixes_of_piece(types, job, piece);
        } else {
            axf_total_of_piece(types, job, piece);
        }
        piece.from += job->from.lines.stride[0];
        piece.to += job->to.lines.stride[0];
    }
    return count;
}

/* A total takes its terms in any order, so consecutive ones serve as rows. */
AXF_INLINE void total_in_rows(axf_scan_types types, const axf_scan_job *job, axf_piece piece,
                              strip *s) {
    axf_running total = axf_no_terms();
    for (int lane = 0; lane < NARROW; lane++) {
        put_lane(types.method, s, lane, total);
    }
    int64_t i = 0;
    for (; i + NARROW <= piece.count; i += NARROW) {
        add_row(types, false, s, NARROW, axf_element(types.terms, job->source, piece.from + i),
                NULL);
    }
    for (; i < piece.count; i++) {
        axf_add_term(types, &total, job->source, piece.from + i);
    }
    for (int lane = 0; lane < NARROW; lane++) {
        total = axf_join(types.method, total, get_lane(types.method, s, lane));
    }
    axf_put_running(types.method, job->starts, piece.number, total);
}

AXF_INLINE bool walk(axf_scan_types types, bool store, const axf_scan_job *shared, int64_t begin,
                     int64_t end, strip *s) {
    const axf_scan_job own = *shared; /* which no store can alias */
    const axf_scan_job *job = &own;
    bool in_place = lie_side_by_side(job);
    int64_t stop = axf_first_piece(job, end);
    for (int64_t number = axf_first_piece(job, begin); number < stop;) {
        axf_piece first = axf_find_piece(job, number);
        if (types.method == AXF_WRAPPING && !in_place) {
            number += run_one_by_one(types, store, job, first, stop - number);
        } else if (!store && job->from.step == 1 && first.count >= WIDEST) {
            total_in_rows(types, job, first, s);
            number++;
        } else {
            int64_t most = in_place ? WIDEST : first.count <= NARROW ? BLOCK / NARROW : NARROW;
            lay_strip(job, first, axf_min(most, stop - number), in_place, s);
            run_strip(types, store, job, first, in_place, s);
            number += s->width;
        }
    }
    return true;
}

/* The pairs of types that have a walk. */
/* clang-format off */
#define EACH_PAIR(X) \
    X(F32, F32) X(F32, F64) X(F64, F64) \
    X(BOOL, I64) X(I8, I64) X(I16, I64) X(I32, I64) X(I64, I64) X(I32, I32) \
    X(U8, U64) X(U16, U64) X(U32, U64) X(U64, U64)
/* clang-format on */

#define DEFINE_WALK(from, to)                                                                      \
    __attribute__((noinline)) static bool walk_##from##_##to(bool store, const axf_scan_job *job,  \
                                                             int64_t begin, int64_t end) {         \
        axf_scan_types types = axf_scan_types_of(AXF_##from, AXF_##to);                            \
        strip s;                                                                                   \
        return store ? walk(types, true, job, begin, end, &s)                                      \
                     : walk(types, false, job, begin, end, &s);                                    \
    }
EACH_PAIR(DEFINE_WALK)

static bool choose_walk(bool store, const axf_scan_job *job, int64_t begin, int64_t end) {
#define TRY_PAIR(from, to)                                                                         \
    if (job->types.terms == AXF_##from && job->types.result == AXF_##to) {                         \
        return walk_##from##_##to(store, job, begin, end);                                         \
    }
    EACH_PAIR(TRY_PAIR)
    return false;
}

bool FOR_PATH(cpu_scan_totals)(const axf_scan_job *job, int64_t begin, int64_t end) {
    return choose_walk(false, job, begin, end);
}

bool FOR_PATH(cpu_scan_prefixes)(const axf_scan_job *job, int64_t begin, int64_t end) {
    return choose_walk(true, job, begin, end);
}
