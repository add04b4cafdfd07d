/* The peer on the CPU: an ordinary threaded SIMD sum, which rounds at every step. sums.py compiles
 * it for the machine at hand, with REAL as float or double.
 *
 * The array is `slabs` matrices of rows x columns. Each adds into the output at its own offset,
 * either along its rows or down its columns. */
#include <omp.h>
#include <stdint.h>
#include <string.h>

#ifndef REAL
#define REAL float
#endif

enum { LANES = 128 / sizeof(REAL), NARROW = 4, PIECE = 1 << 16 };

#define INLINE static inline __attribute__((always_inline))

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

INLINE REAL sum_run(const REAL *x, int64_t count) {
    REAL total = 0;
    int64_t i = 0;
    if (count >= 8L * LANES) {
        REAL lanes[LANES] = {0};
        for (; i + LANES <= count; i += LANES) {
            for (int j = 0; j < LANES; j++) {
                lanes[j] += x[i + j];
            }
        }
        for (int j = 0; j < LANES; j++) {
            total += lanes[j];
        }
    }
#pragma omp simd reduction(+ : total)
    for (int64_t j = i; j < count; j++) {
        total += x[j];
    }
    return total;
}

INLINE void add_narrow_columns(const REAL *x, int64_t rows, int64_t columns, REAL *out) {
    REAL lanes[NARROW * LANES] = {0};
    int64_t i = 0;
    for (; i + LANES <= rows; i += LANES) {
        for (int64_t j = 0; j < columns * LANES; j++) {
            lanes[j] += x[i * columns + j];
        }
    }
    for (int64_t j = 0; j < columns * LANES; j++) {
        out[j % columns] += lanes[j] + (i * columns + j < rows * columns ? x[i * columns + j] : 0);
    }
}

static void add_columns(const REAL *restrict x, int64_t rows, int64_t columns, int64_t pitch,
                        REAL *restrict out) {
    int64_t i = 0;
    for (; i + 4 <= rows; i += 4, x += 4 * pitch) {
        for (int64_t j = 0; j < columns; j++) {
            out[j] += (x[j] + x[pitch + j]) + (x[2 * pitch + j] + x[3 * pitch + j]);
        }
    }
    for (; i < rows; i++, x += pitch) {
        for (int64_t j = 0; j < columns; j++) {
            out[j] += x[j];
        }
    }
}

/* With three terms each, outputs are written once and never read. */
void plain_row_triples(const REAL *restrict x, int64_t outputs, REAL *restrict out, int threads) {
#pragma omp parallel for simd num_threads(threads)
    for (int64_t i = 0; i < outputs; i++) {
        out[i] = x[3 * i] + x[3 * i + 1] + x[3 * i + 2];
    }
}

void plain_column_triples(const REAL *restrict x, int64_t outputs, REAL *restrict out,
                          int threads) {
#pragma omp parallel for simd num_threads(threads)
    for (int64_t i = 0; i < outputs; i++) {
        out[i] = x[i] + x[outputs + i] + x[2 * outputs + i];
    }
}

/* spare holds a copy of the outputs for each thread. */
void plain_sum(const REAL *x, int64_t slabs, const int64_t *offsets, int64_t rows, int64_t columns,
               int along_rows, REAL *out, int64_t outputs, REAL *spare, int threads) {
    int64_t width = along_rows ? least(columns, PIECE) : columns;
    int64_t height = least(rows, PIECE / width > 4 ? PIECE / width / 4 * 4 : 4);
    int64_t across = (columns + width - 1) / width;
    int64_t down = (rows + height - 1) / height;
#pragma omp parallel num_threads(threads)
    {
        REAL *own = spare + omp_get_thread_num() * (outputs + LANES);
        memset(own, 0, (size_t)outputs * sizeof *own);
#pragma omp for schedule(static)
        for (int64_t task = 0; task < slabs * down * across; task++) {
            int64_t slab = task / across / down;
            int64_t row = task / across % down * height;
            int64_t column = task % across * width;
            int64_t count = least(height, rows - row);
            const REAL *piece = x + (slab * rows + row) * columns + column;
            REAL *sums = own + offsets[slab];
            if (along_rows) {
                for (int64_t i = 0; i < count; i++) {
                    sums[row + i] += sum_run(piece + i * columns, least(width, columns - column));
                }
            } else if (columns == 3) {
                add_narrow_columns(piece, count, 3, sums);
            } else {
                add_columns(piece, count, columns, columns, sums);
            }
        }
#pragma omp for
        for (int64_t i = 0; i < outputs; i++) {
            out[i] = 0;
            for (int64_t t = 0; t < omp_get_num_threads(); t++) {
                out[i] += spare[t * (outputs + LANES) + i];
            }
        }
    }
}
