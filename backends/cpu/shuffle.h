/* Reordering a block that is in the cache. Sizes are constants wherever these are inlined. */
#ifndef AXF_CPU_SHUFFLE_H
#define AXF_CPU_SHUFFLE_H

#include "backends/cpu/vector.h"

/* Strides count bytes. */
typedef struct block {
    int rank;
    struct block_axis {
        int64_t extent;
        int64_t from;
        int64_t to;
    } axis[AXF_MAX_DIMS];
} block;

/* A place among a block's axes from `first` on. */
typedef struct cursor {
    int64_t from;
    int64_t to;
    int64_t index[AXF_MAX_DIMS];
} cursor;

AXF_INLINE void start_cursor(const block *b, cursor *at) {
    at->from = at->to = 0;
    memset(at->index, 0, (size_t)b->rank * sizeof *at->index);
}

/* False after the last place. */
AXF_INLINE bool advance(const block *b, int first, cursor *at) {
    for (int d = first; d < b->rank; d++) {
        const struct block_axis *axis = &b->axis[d];
        at->from += axis->from;
        at->to += axis->to;
        if (++at->index[d] < axis->extent) {
            return true;
        }
        at->index[d] = 0;
        at->from -= axis->extent * axis->from;
        at->to -= axis->extent * axis->to;
    }
    return false;
}

/* ---- Squares in registers -------------------------------------------------------------------- */

/* A vector is SQUARES lanes of 16 bytes, each with a square of its own. */
#ifdef X86
enum { SQUARES = 2 };
typedef __m256i lanes;

AXF_INLINE lanes load_lanes(const char *source, const int64_t *rows, int apart) {
    return _mm256_loadu2_m128i((const void *)(source + rows[apart]),
                               (const void *)(source + rows[0]));
}

/* Interleaves the low or the high halves of each lane. */
AXF_INLINE lanes zip(int size, bool high, lanes a, lanes b) {
    switch (size) {
    case 1:
        return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    case 2:
        return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    case 4:
        return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    default:
        return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
    }
}
#else
enum { SQUARES = 1 };
typedef uint8_t lanes __attribute__((vector_size(16)));

AXF_INLINE lanes load_lanes(const char *source, const int64_t *rows, int apart) {
    (void)apart;
    lanes x;
    memcpy(&x, source + rows[0], sizeof x);
    return x;
}

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (lanes){__VA_ARGS__})
#endif
/* Where byte i of the result is in a and b, taken end to end. */
#define ZIPPED(s, h, i) ((i) / (s) % 2 * 16 + (h)*8 + (i) / (s) / 2 * (s) + (i) % (s))
#define FOUR(s, h, i)                                                                              \
    ZIPPED(s, h, i), ZIPPED(s, h, (i) + 1), ZIPPED(s, h, (i) + 2), ZIPPED(s, h, (i) + 3)
#define ZIP(s, h) PICK(a, b, FOUR(s, h, 0), FOUR(s, h, 4), FOUR(s, h, 8), FOUR(s, h, 12))

AXF_INLINE lanes zip(int size, bool high, lanes a, lanes b) {
    switch (size) {
    case 1:
        return high ? ZIP(1, 1) : ZIP(1, 0);
    case 2:
        return high ? ZIP(2, 1) : ZIP(2, 0);
    case 4:
        return high ? ZIP(4, 1) : ZIP(4, 0);
    default:
        return high ? ZIP(8, 1) : ZIP(8, 0);
    }
}
#endif

/* Takes 16 bytes from each of the first rows, and gives a vector to each of the first columns. */
AXF_INLINE void turn_squares(int size, const char *source, const int64_t *rows, char *target,
                             const int64_t *columns) {
    const int side = 16 / size;
    lanes x[16];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) {
        x[i] = load_lanes(source, rows + i, side);
    }
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        lanes y[16];
#pragma GCC unroll 16
        for (int i = 0; i < side; i++) {
            y[i] = zip(size, i % 2, x[i / 2], x[i / 2 + side / 2]);
        }
#pragma GCC unroll 16
        for (int i = 0; i < side; i++) {
            x[i] = y[i];
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) {
        memcpy(target + columns[i], &x[i], sizeof *x);
    }
}

/* Element j of row i becomes element i of column j. The last squares overlap their neighbours. */
AXF_INLINE void turn_plane(int size, const char *source, const int64_t *rows, int64_t row_count,
                           char *target, const int64_t *columns, int64_t column_count) {
    const int64_t side = 16 / size;
    for (int64_t next_row = 0; next_row < row_count; next_row += SQUARES * side) {
        int64_t i = axf_min(next_row, row_count - SQUARES * side);
        for (int64_t next_column = 0; next_column < column_count; next_column += side) {
            int64_t j = axf_min(next_column, column_count - side);
            turn_squares(size, source + j * size, rows + i, target + i * size, columns + j);
        }
    }
}

/* ---- A few channels, which the compiler vectorises ------------------------------------------- */

/* Between `count` groups of so many channels, and a line for each channel, `apart` bytes apart. */
AXF_INLINE void move_channels(int size, bool split, int channels, const char *restrict source,
                              char *restrict target, int64_t apart, int64_t count) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 4
        for (int c = 0; c < channels; c++) {
            if (split) {
                axf_store_bits(size, target + c * apart, i,
                               axf_load_bits(size, source, i * channels + c));
            } else {
                axf_store_bits(size, target, i * channels + c,
                               axf_load_bits(size, source + c * apart, i));
            }
        }
    }
}

#endif
