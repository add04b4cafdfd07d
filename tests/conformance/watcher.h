/* A host's callbacks that note progress, and cancel once its share is beyond their patience. */
#ifndef TESTS_CONFORMANCE_WATCHER_H
#define TESTS_CONFORMANCE_WATCHER_H

#include <stdint.h>

typedef struct watcher {
    double share;
    double patience;
    int reports;
} watcher;

static inline void note_progress(void *user, uint64_t done, uint64_t total) {
    watcher *w = user;
    w->share = (double)done / (double)total;
    w->reports++;
}

static inline int32_t has_had_enough(void *user) {
    const watcher *w = user;
    return w->share > w->patience;
}

#endif
