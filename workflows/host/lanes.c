#include "lanes.h"

#include <sched.h>

enum { LEAST_SHARE_BYTES = 16 << 20, AMPLE_SHARE_BYTES = 256 << 20, MOST_EXTRA_LANES = 4 };

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* A core would be idle while a file is handed over, or waits for its folder. So a few more files
 * compute at once, where that can take no more cores than allowed and leaves ample memory. */
static size_t extra_lanes(size_t count, uint32_t threads, uint64_t memory) {
    cpu_set_t cores;
    size_t extra = least(count, MOST_EXTRA_LANES);
    bool has_all_cores =
        sched_getaffinity(0, sizeof cores, &cores) == 0 && (uint32_t)CPU_COUNT(&cores) <= threads;
    return has_all_cores && memory / (count + extra) >= AMPLE_SHARE_BYTES ? extra : 0;
}

bool lanes_divide(scope *s, const batch *b, lanes *divided) {
    const plugin *builtin = b->plugins->builtin;
    uint32_t threads = 0;
    uint64_t memory = 0;
    axfold_error error = NO_ERROR;
    if (!succeeded(s, builtin->table.limits(builtin->context, &threads, &memory, &error), &error,
                   NOWHERE)) {
        return false;
    }
    size_t count = least(least(threads, MOST_LANES), least(b->count, memory / LEAST_SHARE_BYTES));
    count = count ? count : 1;
    size_t extra = b->line->options.threads ? 0 : extra_lanes(count, threads, memory);
    divided->count = count + least(extra, b->count > count ? b->count - count : 0);
    divided->workers = count + SPARE_WORKERS;
    divided->each = (share){(uint32_t)(threads / count), memory / divided->count};
    return true;
}
