/* Filters that let HDF5 write LZF, LZ4 and zstd without its plugins. */
#ifndef TESTS_IO_ENCODERS_H
#define TESTS_IO_ENCODERS_H

#include <hdf5.h>

#include <stdbool.h>

enum { LZF = 32000, BLOSC = 32001, LZ4 = 32004, BITSHUFFLE = 32008, ZSTD = 32015 };

/* Only while a file is written, as they cannot decode. */
void register_encoders(bool wanted);
/* Adds filters by their letters: shuffle, deflate, checksum, scale-offset, LZF, LZ4 and zstd are s,
 * d, c, o, f, 4 and z. Returns the list. */
hid_t with_filters(hid_t creation, const char *letters);
/* write_dataset_with, and the encoders around it. Closes the list. */
void write_packed(const char *file, const char *path, hid_t type, int rank, const hsize_t *dims,
                  hid_t creation, const void *data);

#endif
