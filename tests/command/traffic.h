/* What a command reads, as the kernel counts it. A chunk that is decoded again is read again. */
#ifndef TESTS_TRAFFIC_H
#define TESTS_TRAFFIC_H

#include "command/command.h"

typedef struct traffic {
    long long bytes; /* read */
    long long calls; /* that read or write */
    outcome outcome;
} traffic;

/* That of this process and its finished children. Skips the test if the kernel keeps no count. */
static inline traffic traffic_so_far(void) {
    traffic total = {0};
    FILE *file = fopen("/proc/self/io", "r");
    char line[80];
    while (file && fgets(line, sizeof line, file)) {
        long long number = strtoll(line + strcspn(line, " "), NULL, 10);
        total.bytes += strncmp(line, "rchar", 5) == 0 ? number : 0;
        total.calls += strncmp(line, "sysc", 4) == 0 ? number : 0;
    }
    if (!file || fclose(file) != 0 || total.bytes == 0) {
        skip();
    }
    return total;
}

static inline traffic traffic_of(const char *words) {
    traffic before = traffic_so_far();
    outcome got = expect_success(words);
    traffic after = traffic_so_far();
    return (traffic){after.bytes - before.bytes, after.calls - before.calls, got};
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
