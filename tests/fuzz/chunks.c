/* The input is a pipeline, a size and a chunk. The chunk is decoded as it is, which may fail but
 * must stay in bounds. It is also encoded by the libraries and must then come back the same. */
#include "fuzz.h"

#include "io/decode.h"
#include "tests/io/lz4_blocks.h"

#include <libdeflate.h>
#include <lzf.h>
#include <string.h>
#include <zstd.h>

enum { FILTERS = 4, HEADER = FILTERS + 4, LARGEST = 4096, ROOM = 4 * LARGEST };

/* By its definition: one's complement sums of big-endian words, stored little-endian. */
static size_t add_checksum(const uint8_t *from, size_t size, uint8_t *to) {
    uint32_t first = 0;
    uint32_t second = 0;
    for (size_t i = 0; i < size; i += 2) {
        first += 256U * from[i] + (i + 1 < size ? from[i + 1] : 0);
        first = (first & 0xffff) + (first >> 16);
        second += first;
        second = (second & 0xffff) + (second >> 16);
    }
    memcpy(to, from, size);
    put_big_endian((char *)to + size, __builtin_bswap32(second << 16 | first), 4);
    return size + 4;
}

/* 0 if the filter declines. */
static size_t encode(io_filter filter, const uint8_t *from, size_t size, uint8_t *to) {
    static struct libdeflate_compressor *deflate;
    static ZSTD_CCtx *zstd;
    deflate = deflate ? deflate : libdeflate_alloc_compressor(1);
    zstd = zstd ? zstd : ZSTD_createCCtx();
    size_t words = size / filter.word;
    switch (filter.id) {
    case IO_DEFLATE:
        return libdeflate_zlib_compress(deflate, from, size, to, ROOM);
    case IO_FLETCHER32:
        return add_checksum(from, size, to);
    case IO_LZF:
        return lzf_compress(from, (unsigned)size, to, (unsigned)size);
    case IO_ZSTD:
        return ZSTD_compressCCtx(zstd, to, ROOM, from, size, 1);
    case IO_LZ4: {
        size_t packed = pack_lz4((const char *)from, size, (char *)to);
        return packed < 16 + size ? packed : 0;
    }
    default:
        for (size_t i = 0; i < size; i++) {
            to[i < words * filter.word ? i % filter.word * words + i / filter.word : i] = from[i];
        }
        return size;
    }
}

/* The chunk has a block of its own, so that the sanitizer sees its ends. */
static bool decodes_to(const io_pipeline *pipeline, uint32_t skipped, const uint8_t *stored,
                       size_t stored_size, const uint8_t *expected, size_t size, bool in_place) {
    io_decoder decoder = {0};
    axfold_error error = {0};
    char *own = in_place ? malloc(size) : NULL;
    char *chunk = own;
    memcpy(io_decoder_input(&decoder, stored_size, size), stored, stored_size);
    axfold_status status =
        io_decode(&decoder, pipeline, skipped, stored_size, size, &chunk, &error);
    insist(status == AXFOLD_OK || (status == AXFOLD_BAD_INPUT && error.message[0]),
           "refused, but not as damaged", error.message);
    bool same = status == AXFOLD_OK && expected && memcmp(chunk, expected, size) == 0;
    free(own);
    io_free_decoder(&decoder);
    return same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int ids[] = {IO_DEFLATE, IO_SHUFFLE, IO_FLETCHER32, IO_LZF, IO_LZ4, IO_ZSTD};
    if (size <= HEADER || size > LARGEST) {
        return 0;
    }
    io_pipeline pipeline = {0};
    for (int i = 0; i < FILTERS; i++) {
        if (data[i] % 8 < 6) {
            pipeline.filters[pipeline.count++] = (io_filter){ids[data[i] % 8], 1 + data[i] / 8U};
        }
    }
    uint32_t skipped = data[FILTERS] % 16;
    bool in_place = data[FILTERS] & 16;
    size_t claimed = 1 + (data[FILTERS + 1] + 256U * data[FILTERS + 2]);
    size_t damaged = data[FILTERS + 3];
    const uint8_t *chunk = data + HEADER;
    size -= HEADER;
    decodes_to(&pipeline, skipped, chunk, size, NULL, claimed, in_place);

    static uint8_t stored[ROOM];
    static uint8_t next[ROOM];
    size_t stored_size = size;
    memcpy(stored, chunk, size);
    for (int i = 0; i < pipeline.count; i++) {
        size_t made = skipped >> i & 1 ? 0 : encode(pipeline.filters[i], stored, stored_size, next);
        skipped |= (uint32_t)(made == 0) << i;
        stored_size = made ? made : stored_size;
        memcpy(stored, next, made);
    }
    insist(decodes_to(&pipeline, skipped, stored, stored_size, chunk, size, in_place),
           "a chunk did not come back", NULL);
    decodes_to(&pipeline, skipped, stored, stored_size, NULL, claimed, in_place);
    stored[damaged % stored_size] ^= (uint8_t)claimed;
    decodes_to(&pipeline, skipped, stored, stored_size, NULL, size, in_place);
    return 0;
}
