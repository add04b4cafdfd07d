#include "tests/io/encoders.h"

#include "support/check.h"
#include "support/fixtures.h"
#include "tests/io/lz4_blocks.h"

#include <lzf.h>
#include <zstd.h>

/* As h5py's does, LZF fails on what does not shrink, and HDF5 then skips it for that chunk. */
static size_t encode(unsigned flags, size_t count, const unsigned *values, size_t bytes,
                     size_t *size, void **buffer) {
    require(count == 1 && !(flags & H5Z_FLAG_REVERSE));
    size_t room = 2 * bytes + 100;
    char *to = H5allocate_memory(room, false);
    size_t packed = values[0] == LZF   ? lzf_compress(*buffer, (unsigned)bytes, to, (unsigned)bytes)
                    : values[0] == LZ4 ? pack_lz4(*buffer, bytes, to)
                                       : ZSTD_compress(to, room, *buffer, bytes, 1);
    H5free_memory(packed ? *buffer : to);
    *buffer = packed ? to : *buffer;
    *size = packed ? room : *size;
    return packed;
}

void register_encoders(bool wanted) {
    static const int ids[] = {LZF, LZ4, ZSTD};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        H5Z_class2_t encoder = {H5Z_CLASS_T_VERS, ids[i], 1, 1, "test", NULL, NULL, encode};
        assert_true((wanted ? H5Zregister(&encoder) : H5Zunregister(ids[i])) >= 0);
    }
}

hid_t with_filters(hid_t creation, const char *letters) {
    for (; *letters; letters++) {
        unsigned id = *letters == 'f' ? LZF : *letters == '4' ? LZ4 : ZSTD;
        herr_t added = *letters == 's'   ? H5Pset_shuffle(creation)
                       : *letters == 'd' ? H5Pset_deflate(creation, 1)
                       : *letters == 'c' ? H5Pset_fletcher32(creation)
                       : *letters == 'o'
                           ? H5Pset_scaleoffset(creation, H5Z_SO_INT, 0)
                           : H5Pset_filter(creation, (int)id, H5Z_FLAG_OPTIONAL, 1, &id);
        assert_true(added >= 0);
    }
    return creation;
}

void write_packed(const char *file, const char *path, hid_t type, int rank, const hsize_t *dims,
                  hid_t creation, const void *data) {
    register_encoders(true);
    write_dataset_with(file, path, type, rank, dims, creation, data);
    register_encoders(false);
    H5Pclose(creation);
}
