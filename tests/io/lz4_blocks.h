/* LZ4 as HDF5's plugin stores it. It needs neither HDF5 nor CMocka, so the fuzzer has it too. */
#ifndef TESTS_IO_LZ4_BLOCKS_H
#define TESTS_IO_LZ4_BLOCKS_H

#include <lz4.h>
#include <string.h>

static inline void put_big_endian(char *to, size_t number, int bytes) {
    for (int i = 0; i < bytes; i++) {
        to[i] = (char)(number >> 8 * (bytes - 1 - i));
    }
}

/* In blocks that do not divide a chunk. One that does not shrink is stored as it is. */
static inline size_t pack_lz4(const char *from, size_t bytes, char *to) {
    enum { BLOCK = 5000 };
    put_big_endian(to, bytes, 8);
    put_big_endian(to + 8, BLOCK, 4);
    size_t at = 12;
    for (size_t done = 0; done < bytes; done += BLOCK) {
        int block = (int)(bytes - done < BLOCK ? bytes - done : BLOCK);
        int packed = LZ4_compress_default(from + done, to + at + 4, block, block - 1);
        if (packed == 0) {
            packed = block;
            memcpy(to + at + 4, from + done, (size_t)block);
        }
        put_big_endian(to + at, (size_t)packed, 4);
        at += 4 + (size_t)packed;
    }
    return at;
}

#endif
