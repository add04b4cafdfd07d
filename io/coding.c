/* From stored numbers to values. However many numbers are declared missing, the values have one. */
#include "io/coding.h"

#include "io/boxes.h"

#include <math.h>

void io_start_coding(axfold_dtype stored, io_coding *coding) {
    /* Adding -0 changes no number, not even a zero. */
    *coding = (io_coding){.stored = stored, .shift = -0.0, .scale = 1, .offset = -0.0};
}

bool io_is_plain_coding(const io_coding *coding) {
    return !coding->count && !coding->packed && !coding->paired && !coding->other_sign;
}

static bool has_sieve(const io_coding *coding, io_sieve sieve) {
    bool found = false;
    for (int i = 0; i < coding->count; i++) {
        found = found || io_same_sieve(coding->sieves[i], sieve);
    }
    return found;
}

bool io_same_coding(const io_coding *a, const io_coding *b) {
    bool same = axfold_same_dtype(a->stored, b->stored) && a->other_sign == b->other_sign &&
                a->count == b->count && a->paired == b->paired &&
                a->pairs_first == b->pairs_first && a->packed == b->packed &&
                a->shift == b->shift && a->scale == b->scale && a->offset == b->offset;
    for (int i = 0; same && i < a->count; i++) {
        same = has_sieve(b, a->sieves[i]);
    }
    return same;
}

static bool is_missing(const io_coding *coding, uint64_t bits) {
    bool found = false;
    for (int i = 0; i < coding->count; i++) {
        found = found || io_catches(coding->sieves[i], coding->stored, bits);
    }
    return found;
}

/* ---- The type and the fill value ------------------------------------------------------------- */

static bool is_missing_in_all(const io_coding *codings, int64_t count, uint64_t bits) {
    bool everywhere = true;
    for (int64_t i = 0; everywhere && i < count; i++) {
        everywhere = is_missing(&codings[i], bits);
    }
    return everywhere;
}

axfold_status io_choose_values(const io_coding *codings, int64_t count, io_array *values,
                               axfold_error *error) {
    axfold_dtype stored = codings->stored;
    bool packed = false;
    bool declared = false;
    for (int64_t i = 0; i < count; i++) {
        packed = packed || codings[i].packed;
        declared = declared || codings[i].count > 0;
    }
    values->dtype = packed ? axfold_dtype_named("float64")
                    : codings->paired
                        ? (axfold_dtype){AXFOLD_TYPE_COMPLEX, (uint8_t)(2 * stored.bits), 1}
                        : stored;
    values->fill = (io_fill){declared, declared ? codings->fill : 0};
    if (!declared || (!packed && is_missing_in_all(codings, count, codings->fill))) {
        return AXFOLD_OK;
    }
    if (values->dtype.code == AXFOLD_TYPE_FLOAT) {
        /* NA keeps the missing elements apart from the NaNs that are values. */
        bool has_nans =
            io_is_inexact(stored) && !is_missing_in_all(codings, count, io_nan_bits(stored));
        values->fill.bits = (has_nans ? io_na_bits : io_nan_bits)(values->dtype);
        return AXFOLD_OK;
    }
    if (stored.bits == 64 || io_is_inexact(stored)) {
        return IO_FAIL(error, AXFOLD_UNSUPPORTED,
                       "its files declare different missing values, and %s has no room for one "
                       "that serves them all; reduce each with partial=true and merge, or take the "
                       "stored numbers with raw=true",
                       axfold_dtype_name(stored));
    }
    values->dtype.bits *= 2;
    values->fill.bits = (stored.code == AXFOLD_TYPE_INT ? io_top_bit : io_all_bits)(values->dtype);
    return AXFOLD_OK;
}

/* ---- Decoding -------------------------------------------------------------------------------- */

IO_INLINE double half_value(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x7fff) << 13;
    bits |= bits >= 0x0f800000 ? 0x7f800000 : 0;
    bits |= (uint32_t)(half & 0x8000) << 16;
    float x;
    memcpy(&x, &bits, sizeof x);
    return (double)x * 0x1p112;
}

#define UNPACK_AS(T, value_of)                                                                     \
    for (int64_t i = 0; i < count; i++) {                                                          \
        double x = value_of(((const T *)from)[i]);                                                 \
        to[i] = fma((x == hole ? (double)NAN : x) + shift, scale, offset);                         \
    }
#define UNPACK_SIGNED(n) UNPACK_AS(int##n##_t, (double))
#define UNPACK_UNSIGNED(n) UNPACK_AS(uint##n##_t, (double))

/* A stored number that equals `hole` becomes NaN. */
IO_VECTORISED(unpack,
              (const io_coding *coding, const void *from, int64_t count, double hole,
               double *restrict to),
              (coding, from, count, hole, to)) {
    double shift = coding->shift;
    double scale = coding->scale;
    double offset = coding->offset;
    int size = io_word_size(coding->stored);
    if (coding->stored.code == AXFOLD_TYPE_INT) {
        IO_BY_WIDTH(size, UNPACK_SIGNED)
    } else if (coding->stored.code != AXFOLD_TYPE_FLOAT) {
        IO_BY_WIDTH(size, UNPACK_UNSIGNED)
    } else if (size == 2) {
        UNPACK_AS(uint16_t, half_value)
    } else if (size == 4) {
        UNPACK_AS(float, (double))
    } else {
        UNPACK_AS(double, (double))
    }
}

/* Turning the sign bit and taking it away again extends it. */
#define WIDEN(n, wide)                                                                             \
    for (int64_t i = 0; i < count; i++) {                                                          \
        ((uint##wide##_t *)to)[i] =                                                                \
            (uint##wide##_t)((((const uint##n##_t *)from)[i] ^ sign) - sign);                      \
    }

IO_VECTORISED(widen, (int size, uint64_t sign, const void *from, int64_t count, void *restrict to),
              (size, sign, from, count, to)) {
    if (size == 1) {
        WIDEN(8, 16)
    } else if (size == 2) {
        WIDEN(16, 32)
    } else {
        WIDEN(32, 64)
    }
}

static bool converts(const io_coding *coding, const io_array *values) {
    return coding->packed || !axfold_same_dtype(coding->stored, values->dtype);
}

static bool is_na(const io_array *values) {
    return values->fill.declared && values->dtype.code == AXFOLD_TYPE_FLOAT &&
           io_catches(io_sieve_of(values->dtype, io_na_bits(values->dtype)), values->dtype,
                      values->fill.bits);
}

bool io_needs_decoding(const io_coding *coding, const io_array *values) {
    io_sieve own = io_sieve_of(values->dtype, values->fill.bits);
    return !coding->paired &&
           (converts(coding, values) ||
            (values->fill.declared && (coding->count != 1 || !has_sieve(coding, own))));
}

char *io_stored_place(const io_coding *coding, const io_array *values, char *buffer,
                      int64_t count) {
    return buffer + count * ((values->dtype.bits - coding->stored.bits) / 8);
}

/* A NaN that is a value must not pass for the fill value. */
static void clear_stray_na(const io_array *values, char *block, int64_t count) {
    if (is_na(values)) {
        io_put_caught(io_sieve_of(values->dtype, values->fill.bits), values->dtype, block, count,
                      io_nan_bits(values->dtype));
    }
}

static void convert_block(const io_coding *coding, const io_array *values, const char *from,
                          int64_t count, char *to) {
    /* The values of the last blocks take the place of their own stored numbers. */
    uint64_t stored[IO_BLOCK];
    int size = io_word_size(coding->stored);
    memcpy(stored, from, (size_t)(count * size));
    /* Most packed numbers are small integers, which compare exactly as doubles. */
    if (values->dtype.code == AXFOLD_TYPE_FLOAT && !io_is_inexact(coding->stored) && size < 8) {
        uint64_t sign = coding->stored.code == AXFOLD_TYPE_INT ? io_top_bit(coding->stored) : 0;
        double hole = coding->count ? (double)(coding->fill ^ sign) - (double)sign : (double)NAN;
        for (int i = coding->sieves[0].span == 0; i < coding->count; i++) {
            io_put_caught(coding->sieves[i], coding->stored, stored, count, coding->fill);
        }
        unpack(coding, stored, count, hole, (double *)to);
        return;
    }
    uint8_t marks[IO_BLOCK] = {0};
    for (int i = 0; i < coding->count; i++) {
        io_mark(coding->sieves[i], coding->stored, stored, count, marks);
    }
    if (values->dtype.code == AXFOLD_TYPE_FLOAT) {
        unpack(coding, stored, count, (double)NAN, (double *)to);
        clear_stray_na(values, to, count);
    } else {
        bool is_signed = coding->stored.code == AXFOLD_TYPE_INT;
        widen(size, is_signed ? io_top_bit(coding->stored) : 0, stored, count, to);
    }
    if (memchr(marks, 1, (size_t)count)) {
        io_put_marked(values->dtype, to, count, marks, values->fill.bits);
    }
}

static void unify_block(const io_coding *coding, const io_array *values, char *block,
                        int64_t count) {
    io_sieve own = io_sieve_of(values->dtype, values->fill.bits);
    if (!is_missing(coding, values->fill.bits)) {
        clear_stray_na(values, block, count);
    }
    for (int i = 0; i < coding->count; i++) {
        if (!io_same_sieve(coding->sieves[i], own)) {
            io_put_caught(coding->sieves[i], values->dtype, block, count, values->fill.bits);
        }
    }
}

void io_make_values(const io_coding *coding, const io_array *values, char *buffer, int64_t count) {
    if (!io_needs_decoding(coding, values)) {
        return;
    }
    const char *stored = io_stored_place(coding, values, buffer, count);
    for (int64_t first = 0; first < count; first += IO_BLOCK) {
        int64_t length = io_min(IO_BLOCK, count - first);
        char *block = buffer + first * (values->dtype.bits / 8);
        if (converts(coding, values)) {
            convert_block(coding, values, stored + first * (coding->stored.bits / 8), length,
                          block);
        } else {
            unify_block(coding, values, block, length);
        }
    }
}
