#include "plugin/slice.h"

#include <inttypes.h>
#include <stdlib.h>

/* start, stop and step, as far as they are written. */
typedef struct item {
    int fields;
    bool given[3];
    int64_t value[3];
} item;

static const char *past_spaces(const char *at) {
    return at + strspn(at, " \t");
}

/* Returns where the item ends, or NULL if it is none. */
static const char *read_item(const char *at, item *read) {
    *read = (item){0};
    while (read->fields < 3) {
        at = past_spaces(at);
        char *end = NULL;
        /* No extent comes near these limits, and arithmetic within them cannot overflow. */
        read->value[read->fields] = axf_clamp(strtoll(at, &end, 10), -INT64_MAX / 4, INT64_MAX / 4);
        read->given[read->fields++] = end != at;
        at = past_spaces(end);
        if (*at != ':') {
            return read->fields > 1 || read->given[0] ? at : NULL;
        }
        at++;
    }
    return NULL;
}

static int64_t bound_of(const item *written, int field, int64_t extent, bool backwards) {
    if (!written->given[field]) {
        return (field == 0) == backwards ? extent - backwards : -backwards;
    }
    int64_t value = written->value[field];
    return axf_clamp(value < 0 ? value + extent : value, -backwards, extent - backwards);
}

static io_range range_of(const item *written, int64_t extent) {
    int64_t step = written->given[2] ? written->value[2] : 1;
    int64_t start = bound_of(written, 0, extent, step < 0);
    int64_t span = bound_of(written, 1, extent, step < 0) - start;
    int64_t count = axf_pieces(axf_max(step < 0 ? -span : span, 0), llabs(step));
    return (io_range){count ? start : 0, count > 1 ? step : 1, count};
}

static int count_items(const char *text) {
    int count = 1;
    for (; *text && count <= AXFOLD_MAX_RANK + 1; text++) {
        count += *text == ',';
    }
    return count;
}

axfold_status axf_read_slice(const char *text, int rank, const int64_t *shape, const char *owner,
                             axf_slice *slice, axfold_error *error) {
    char name[64];
    snprintf(name, sizeof name, "%s.slice", owner);
    *slice = (axf_slice){0};
    for (int i = 0; i < rank; i++) {
        slice->of[i] = (io_range){0, 1, shape[i]};
    }
    const char *dots = strstr(text, "...");
    int named = count_items(text) - (dots != NULL);
    if (named > rank) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, name,
                           "%s, '%s', has more ranges than the %d ax%cs of %s", name, text, rank,
                           rank == 1 ? 'i' : 'e', owner);
    }
    const char *at = text;
    for (int axis = 0;; at++) {
        item written = {0};
        bool skips = past_spaces(at) == dots;
        at = skips ? past_spaces(dots + 3) : read_item(at, &written);
        if (!at || (*at && *at != ',') || (!skips && axis == rank)) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, name,
                               "%s is '%s'; it takes ranges such as 0:100,:,::2", name, text);
        }
        if (written.given[2] && written.value[2] == 0) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, name, "%s, '%s', has a step of 0", name,
                               text);
        }
        if (written.fields == 1) {
            int64_t index = written.value[0];
            if (index < -shape[axis] || index >= shape[axis]) {
                return AXFOLD_FAIL(error, AXFOLD_INVALID, name,
                                   "%s: index %" PRId64 " is out of range: axis %d has %" PRId64,
                                   name, index, axis, shape[axis]);
            }
            slice->of[axis] = (io_range){index < 0 ? index + shape[axis] : index, 1, 1};
            slice->dropped[axis] = true;
        } else if (!skips) {
            slice->of[axis] = range_of(&written, shape[axis]);
        }
        axis += skips ? rank - named : 1;
        if (!*at) {
            return AXFOLD_OK;
        }
    }
}
