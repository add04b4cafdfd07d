/* What the kernel counts of reads and writes. */
#ifndef TESTS_IO_COUNTS_H
#define TESTS_IO_COUNTS_H

#include "support/check.h"

#include <stdio.h>

typedef struct counts {
    int64_t bytes_read;
    int64_t reads, writes; /* calls */
} counts;

/* Those of this process and its finished children. Skips the test if the kernel keeps none. */
static inline counts counts_so_far(void) {
    counts total = {0};
    FILE *file = fopen("/proc/self/io", "r");
    char line[80];
    while (file && fgets(line, sizeof line, file)) {
        int64_t number = strtoll(line + strcspn(line, " "), NULL, 10);
        total.bytes_read += strncmp(line, "rchar", 5) == 0 ? number : 0;
        total.reads += strncmp(line, "syscr", 5) == 0 ? number : 0;
        total.writes += strncmp(line, "syscw", 5) == 0 ? number : 0;
    }
    if (!file || fclose(file) != 0 || total.bytes_read == 0) {
        skip();
    }
    return total;
}

#endif
