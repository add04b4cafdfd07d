#include "io/parts.h"

#include "io/boxes.h"
#include "io/chunks.h"

#include <search.h>
#include <stdlib.h>

enum {
    MOST_IDLE = 32,
    MOST_IDLE_BYTES = 64 << 20,
    /* Those that need no HDF5 take little but a descriptor. */
    MOST_IDLE_CONTIGUOUS = 1024
};

/* Open parts that nobody uses. The first has waited longest. */
typedef struct line {
    TAILQ_HEAD(, io_part) parts;
    int64_t count;
    int64_t most;
    int64_t bytes;
} line;

struct io_parts {
    hid_t file; /* the virtual dataset's */
    void *tree;
    line by_library;
    line contiguous;
};

io_parts *io_new_parts(const io_place *place) {
    io_parts *parts = calloc(1, sizeof *parts);
    if (parts) {
        parts->file = place->file;
        H5Iinc_ref(parts->file);
        int64_t spare = io_descriptors_to_spare();
        parts->by_library.most = io_min(spare, MOST_IDLE);
        parts->contiguous.most = io_min(spare, MOST_IDLE_CONTIGUOUS);
        TAILQ_INIT(&parts->by_library.parts);
        TAILQ_INIT(&parts->contiguous.parts);
    }
    return parts;
}

static void close_source(io_dataset *source) {
    if (source) {
        io_unlock();
        io_close(source);
        io_lock();
    }
}

static void free_part(void *item) {
    io_part *part = item;
    close_source(part->open);
    free(part->name);
    free(part->path);
    free(part->file);
    free(part);
}

void io_free_parts(io_parts *parts) {
    if (parts) {
        tdestroy(parts->tree, free_part);
        io_release(parts->file);
        free(parts);
    }
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* The caller closes *source, even on failure. */
static axfold_status open_by_library(const io_parts *parts, const io_part *part,
                                     io_dataset **source, axfold_error *error) {
    hid_t file = parts->file;
    axfold_status status = AXFOLD_OK;
    if (strcmp(part->name, ".") == 0) {
        H5Iinc_ref(file);
    } else if (part->file) {
        status = io_file_open(part->file, &file, error);
    } else {
        status = io_file_open_named(parts->file, part->name, "HDF5_VDS_PREFIX", &file, error);
    }
    if (status == AXFOLD_OK) {
        char name[IO_PATH_SIZE] = "";
        H5Fget_name(file, name, sizeof name);
        io_input input = {.file = name, .dataset = part->path, .order = IO_ROW_MAJOR, .raw = true};
        status = io_open_in(&input, file, 0, source, error);
    }
    io_release(file);
    return status;
}

static bool is_stored_as(const io_dataset *source, hid_t type) {
    hid_t own = H5Dget_type(source->id);
    bool same = !source->reshaped && source->info.array.order == IO_ROW_MAJOR &&
                H5Tequal(type, own) > 0 &&
                H5Tget_size(type) == io_element_size(source->info.array.dtype);
    io_release(own);
    return same;
}

static axfold_status describe_part(const io_dataset *source, io_part *part, axfold_error *error) {
    const io_sources *sources = &source->sources;
    const char *file = source->file;
    for (size_t i = 0; sources->segment_count == 1 && i < sources->file_count; i++) {
        if (sources->files[i].descriptor == sources->segments[0].descriptor) {
            file = sources->files[i].name;
            part->offset = sources->segments[0].offset;
        }
    }
    part->array = source->info.array;
    part->swap = source->stored.type.swap;
    part->overhead = source->info.read_overhead + io_pick_overhead(source);
    memcpy(part->chunk, source->chunk, sizeof part->chunk);
    part->file = strdup(file);
    return part->file ? AXFOLD_OK : IO_NO_MEMORY(error);
}

static int compare_parts(const void *first, const void *second) {
    const io_part *a = first;
    const io_part *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->path, b->path);
}

axfold_status io_find_part(io_parts *parts, const char *name, const char *path, hid_t type,
                           io_part **part, axfold_error *error) {
    io_part *added = malloc(sizeof *added);
    if (!added) {
        return IO_NO_MEMORY(error);
    }
    *added = (io_part){.name = strdup(name), .path = strdup(path), .offset = -1};
    io_part *const *found =
        added->name && added->path ? (io_part **)tsearch(added, &parts->tree, compare_parts) : NULL;
    *part = found ? *found : NULL;
    if (*part != added) {
        free_part(added);
        return found ? AXFOLD_OK : IO_NO_MEMORY(error);
    }
    io_dataset *source = NULL;
    axfold_status status = open_by_library(parts, added, &source, error);
    if (status == AXFOLD_OK) {
        status =
            is_stored_as(source, type) ? describe_part(source, added, error) : AXFOLD_UNSUPPORTED;
    }
    if (status != AXFOLD_OK || added->offset >= 0) {
        close_source(source);
        return status;
    }
    added->open = source;
    added->users = 1;
    io_leave_part(parts, added);
    return AXFOLD_OK;
}

/* Nothing held the file meanwhile. The check at the end finds any change; this one only keeps a
 * read within its buffer. The caller closes *source, even on failure. */
static axfold_status reopen(const io_parts *parts, const io_part *part, io_dataset **source,
                            axfold_error *error) {
    const io_array *was = &part->array;
    if (part->offset >= 0) {
        io_input input = {.file = part->file, .dataset = part->path};
        return io_open_contiguous(&input, was, part->offset, part->swap, source, error);
    }
    axfold_status status = open_by_library(parts, part, source, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    const io_array *now = &(*source)->info.array;
    if (!axfold_same_dtype(now->dtype, was->dtype) ||
        !io_same_shape(now->rank, now->shape, was->rank, was->shape)) {
        return io_report_change(NULL, error);
    }
    if (part->cut) {
        io_keep_layer(*source);
    }
    return AXFOLD_OK;
}

/* ---- Use ------------------------------------------------------------------------------------- */

static line *line_of(io_parts *parts, const io_part *part) {
    return part->offset >= 0 ? &parts->contiguous : &parts->by_library;
}

static void leave_line(line *idle, io_part *part) {
    TAILQ_REMOVE(&idle->parts, part, in_line);
    idle->count--;
    idle->bytes -= part->idle_bytes;
}

axfold_status io_hold_part(io_parts *parts, io_part *part, axfold_error *error) {
    while (!part->open) {
        io_dataset *source = NULL;
        axfold_status status = reopen(parts, part, &source, error);
        /* A source that is virtual itself lets the lock go, so another thread may have won. */
        if (status == AXFOLD_OK && !part->open) {
            part->open = source;
            part->users = 1;
            return AXFOLD_OK;
        }
        close_source(source);
        if (status != AXFOLD_OK) {
            return io_blame(status, part->file, part->path, error);
        }
    }
    if (part->users++ == 0) {
        leave_line(line_of(parts, part), part);
    }
    return AXFOLD_OK;
}

void io_leave_part(io_parts *parts, io_part *part) {
    if (--part->users > 0) {
        return;
    }
    line *idle = line_of(parts, part);
    TAILQ_INSERT_TAIL(&idle->parts, part, in_line);
    idle->count++;
    part->idle_bytes = part->open->cache_bytes;
    idle->bytes += part->idle_bytes;
    while (idle->count > 1 && (idle->count > idle->most || idle->bytes > MOST_IDLE_BYTES)) {
        io_part *oldest = TAILQ_FIRST(&idle->parts);
        io_dataset *source = oldest->open;
        leave_line(idle, oldest);
        oldest->open = NULL;
        close_source(source);
    }
}
