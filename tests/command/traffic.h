/* What a command reads, as the kernel counts it. A chunk that is decoded again is read again. */
#ifndef TESTS_TRAFFIC_H
#define TESTS_TRAFFIC_H

#include "command/command.h"
#include "tests/io/counts.h"

typedef struct traffic {
    long long bytes; /* read */
    long long calls; /* that read or write */
    outcome outcome;
} traffic;

static inline traffic traffic_of(const char *words) {
    counts before = counts_so_far();
    outcome got = expect_success(words);
    counts after = counts_so_far();
    return (traffic){after.bytes_read - before.bytes_read,
                     after.reads + after.writes - before.reads - before.writes, got};
}

/* With a filter that leaves the chunks their size. */
static inline void write_filtered(const char *file, const char *path, hid_t type, int rank,
                                  const hsize_t *dims, const hsize_t *chunks, const void *data) {
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, rank, chunks);
    H5Pset_shuffle(creation);
    write_dataset_with(file, path, type, rank, dims, creation, data);
    H5Pclose(creation);
}

#endif
