#include "io/sources.h"

#include "io/boxes.h"
#include "io/conventions.h"
#include "io/filters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* HDF5 takes half a MiB for each open file. The first few and the latest few are held. */
enum { HELD_FILES = 4 };

static const io_source *find_file(const io_sources *sources, const struct stat *stamp) {
    for (size_t i = 0; i < sources->file_count; i++) {
        if (io_same_file(&sources->files[i].stamp, stamp)) {
            return &sources->files[i];
        }
    }
    return NULL;
}

static axfold_status add_file(io_sources *sources, io_source source, const char *name,
                              axfold_error *error) {
    io_source *files = realloc(sources->files, (sources->file_count + 1) * sizeof *files);
    if (!files) {
        return IO_NO_MEMORY(error);
    }
    sources->files = files;
    source.name = strdup(name);
    if (!source.name) {
        return IO_NO_MEMORY(error);
    }
    files[sources->file_count++] = source;
    return AXFOLD_OK;
}

axfold_status io_watch_file(io_sources *sources, hid_t file, axfold_error *error) {
    char name[IO_PATH_SIZE];
    io_source source = {.file = file, .descriptor = io_file_descriptor(file)};
    if (H5Fget_name(file, name, sizeof name) < 0 || fstat(source.descriptor, &source.stamp) != 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "cannot examine the file: %s", strerror(errno));
    }
    if (find_file(sources, &source.stamp)) {
        return AXFOLD_OK;
    }
    axfold_status status = add_file(sources, source, name, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    H5Iinc_ref(file);
    if (sources->file_count > 2 * (size_t)HELD_FILES) {
        io_source *older = &sources->files[sources->file_count - 1 - HELD_FILES];
        older->descriptor = older->file < 0 ? older->descriptor : -1;
        io_release(older->file);
        older->file = H5I_INVALID_HID;
    }
    return AXFOLD_OK;
}

axfold_status io_hold_sources(io_sources *sources, axfold_error *error) {
    for (size_t i = 0; i < sources->file_count; i++) {
        io_source *source = &sources->files[i];
        if (source->descriptor >= 0) {
            continue;
        }
        axfold_status status = io_file_open(source->name, &source->file, error);
        if (status != AXFOLD_OK) {
            return IO_FAIL(error, status, "virtual source %s: %s", source->name, error->message);
        }
        source->descriptor = io_file_descriptor(source->file);
    }
    return AXFOLD_OK;
}

axfold_status io_add_segment(io_sources *sources, io_segment segment, axfold_error *error) {
    io_segment *all = realloc(sources->segments, (sources->segment_count + 1) * sizeof *all);
    if (!all) {
        return IO_NO_MEMORY(error);
    }
    sources->segments = all;
    all[sources->segment_count++] = segment;
    return AXFOLD_OK;
}

axfold_status io_add_stretch(io_sources *sources, const char *name, int64_t offset, int64_t bytes,
                             axfold_error *error) {
    io_source source = {.file = H5I_INVALID_HID,
                        .descriptor = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    axfold_status status =
        source.descriptor >= 0 && fstat(source.descriptor, &source.stamp) == 0
            ? add_file(sources, source, name, error)
            : IO_FAIL(error, AXFOLD_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    if (status != AXFOLD_OK && source.descriptor >= 0) {
        close(source.descriptor);
    }
    return status == AXFOLD_OK
               ? io_add_segment(sources, (io_segment){source.descriptor, offset, bytes}, error)
               : status;
}

axfold_status io_read_segment(io_segment segment, char *to, axfold_error *error) {
    for (int64_t done = 0; done < segment.bytes;) {
        ssize_t got = pread(segment.descriptor, to + done, (size_t)(segment.bytes - done),
                            segment.offset + done);
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "cannot read its data: %s",
                           got ? strerror(errno) : "the file was truncated while being read");
        }
        done += io_max(got, 0);
    }
    return AXFOLD_OK;
}

/* Fills in the descriptor of the segment. */
static axfold_status open_raw_file(io_sources *sources, const char *path, io_segment *segment,
                                   axfold_error *error) {
    io_source source = {.file = H5I_INVALID_HID,
                        .descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (source.descriptor < 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "cannot open its external data file %s: %s; HDF5_EXTFILE_PREFIX can name "
                       "its folder",
                       path, strerror(errno));
    }
    axfold_status status = AXFOLD_OK;
    if (fstat(source.descriptor, &source.stamp) != 0 || !S_ISREG(source.stamp.st_mode) ||
        source.stamp.st_size - segment->offset < segment->bytes) {
        status = IO_FAIL(error, AXFOLD_BAD_INPUT,
                         "its external data file %s is too short for %" PRId64
                         " bytes from offset %" PRId64,
                         path, segment->bytes, segment->offset);
    }
    const io_source *known = find_file(sources, &source.stamp);
    known = known && known->descriptor >= 0 ? known : NULL;
    segment->descriptor = known ? known->descriptor : source.descriptor;
    if (status == AXFOLD_OK && !known) {
        status = add_file(sources, source, path, error);
    }
    if (status != AXFOLD_OK || known) {
        close(source.descriptor);
    }
    return status;
}

/* A file beside the one that names it comes first. HDF5 looks only in the working directory, so
 * unless we read it ourselves, that must be the same file. */
static axfold_status locate_raw_file(hid_t file, const char *name, bool as_segment, char *path,
                                     axfold_error *error) {
    const char *prefix = getenv("HDF5_EXTFILE_PREFIX");
    struct stat beside;
    struct stat here;
    if ((prefix && prefix[0]) || !io_join_prefix(file, "${ORIGIN}", name, path) ||
        stat(path, &beside) != 0) {
        return io_join_prefix(file, prefix ? prefix : "", name, path)
                   ? AXFOLD_OK
                   : IO_FAIL(error, AXFOLD_BAD_INPUT, "the name of its external data is too long");
    }
    if (!as_segment && (stat(name, &here) != 0 || !io_same_file(&here, &beside))) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT,
                       "HDF5 would look for its external data file %s in the working directory; "
                       "set HDF5_EXTFILE_PREFIX='${ORIGIN}'",
                       path);
    }
    return AXFOLD_OK;
}

static axfold_status add_raw_files(io_sources *sources, const io_place *place, hid_t creation,
                                   bool as_segments, axfold_error *error) {
    int rank = 0;
    int64_t dims[AXFOLD_MAX_RANK];
    axfold_status status = io_read_dims(place->object, &rank, dims, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    hid_t type = H5Dget_type(place->object);
    uint64_t left = (uint64_t)io_product(rank, dims) * H5Tget_size(type);
    io_release(type);

    for (unsigned i = 0; status == AXFOLD_OK && left > 0; i++) {
        char name[IO_PATH_SIZE] = "";
        char path[IO_PATH_SIZE];
#if H5_VERS_MAJOR >= 2
        HDoff_t offset = 0;
#else
        off_t offset = 0;
#endif
        hsize_t size = 0;
        if (H5Pget_external(creation, i, sizeof name - 1, name, &offset, &size) < 0 || offset < 0) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "its list of external data files is damaged");
        }
        io_segment segment = {.offset = offset, .bytes = (int64_t)(size < left ? size : left)};
        left -= (uint64_t)segment.bytes;
        status = locate_raw_file(place->file, name, as_segments, path, error);
        if (status == AXFOLD_OK) {
            status = open_raw_file(sources, path, &segment, error);
        }
        if (status == AXFOLD_OK && as_segments) {
            status = io_add_segment(sources, segment, error);
        }
    }
    return status;
}

static axfold_status add_chunked(io_sources *sources, hid_t dataset, hid_t creation, int depth,
                                 axfold_error *error) {
    hsize_t chunk[H5S_MAX_RANK];
    if (sources->chunk_rank == 0) {
        int rank = H5Pget_chunk(creation, H5S_MAX_RANK, chunk);
        for (int axis = 0; axis < rank && axis < AXFOLD_MAX_RANK; axis++) {
            sources->chunk[axis] = (int64_t)chunk[axis];
        }
        if (!io_shape_is_sound(rank, sources->chunk) || io_product(rank, sources->chunk) == 0) {
            return IO_FAIL(error, AXFOLD_BAD_INPUT, "its chunk shape is damaged");
        }
        sources->chunk_rank = rank;
        hid_t type = H5Dget_type(dataset);
        sources->chunk_element = H5Tget_size(type);
        io_release(type);
    }
    char names[8];
    axfold_status status = io_name_filters(creation, names, sizeof names, error);
    return status == AXFOLD_OK && depth > 0 ? io_lend_filters(creation, error) : status;
}

static axfold_status add_storage(io_sources *sources, const io_place *place, int depth,
                                 axfold_error *error) {
    hid_t creation = H5Dget_create_plist(place->object);
    if (creation < 0) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "its layout is damaged (%s)", io_cause());
    }
    axfold_status status = AXFOLD_OK;
    H5D_layout_t layout = H5Pget_layout(creation);
    sources->layout = depth == 0 ? layout : sources->layout;
    if (layout == H5D_CHUNKED) {
        status = add_chunked(sources, place->object, creation, depth, error);
    } else if (layout == H5D_VIRTUAL) {
        status = io_add_virtual_sources(sources, place, creation, depth, error);
    } else if (H5Pget_external_count(creation) > 0) {
        status =
            add_raw_files(sources, place, creation, sources->wants_segments && depth == 0, error);
    }
    io_release(creation);
    return status;
}

bool io_has_source(const io_sources *sources, const io_object_id *id) {
    for (size_t i = 0; i < sources->object_count; i++) {
        if (memcmp(&sources->objects[i], id, sizeof *id) == 0) {
            return true;
        }
    }
    return false;
}

axfold_status io_add_source(io_sources *sources, const io_place *place, int depth,
                            axfold_error *error) {
    sources->routes = 31 * sources->routes + place->route;
    io_object_facts facts;
    axfold_status status = io_examine(place->file, place->object, &facts, error);
    if (status != AXFOLD_OK || io_has_source(sources, &facts.id)) {
        return status;
    }
    status = io_watch_file(sources, place->file, error);
    if (status == AXFOLD_OK && io_is_dataset(place->object)) {
        status = add_storage(sources, place, depth, error);
    }
    /* Listed last, so that a dataset which draws on itself runs into the limit on depth. */
    io_object_id *objects =
        realloc(sources->objects, (sources->object_count + 1) * sizeof *objects);
    if (!objects) {
        return IO_NO_MEMORY(error);
    }
    sources->objects = objects;
    objects[sources->object_count++] = facts.id;
    return status;
}

void io_release_sources(io_sources *sources) {
    for (size_t i = 0; i < sources->file_count; i++) {
        if (sources->files[i].file < 0 && sources->files[i].descriptor >= 0) {
            close(sources->files[i].descriptor);
        }
        io_release(sources->files[i].file);
        free(sources->files[i].name);
    }
    free(sources->files);
    free(sources->objects);
    free(sources->segments);
    *sources = (io_sources){0};
}

void io_sources_identity(const io_sources *sources, char *identity, size_t size) {
    uint64_t hash = IO_HASH_START ^ sources->routes;
    for (size_t i = 0; i < sources->file_count; i++) {
        hash = io_hash_stamp(hash, &sources->files[i].stamp);
    }
    const struct stat *first = &sources->files[0].stamp;
    io_format(identity, size, "size=%jd mtime=%jd.%09ld stamp=%016" PRIx64,
              (intmax_t)first->st_size, (intmax_t)first->st_mtim.tv_sec, first->st_mtim.tv_nsec,
              hash);
}

axfold_status io_report_change(const char *name, axfold_error *error) {
    return IO_FAIL(error, AXFOLD_BAD_INPUT, "%s changed while it was being read",
                   name ? name : "the file");
}

axfold_status io_verify_sources(const io_sources *sources, axfold_error *error) {
    for (size_t i = 0; i < sources->file_count; i++) {
        const io_source *source = &sources->files[i];
        struct stat now;
        int failed =
            source->descriptor < 0 ? stat(source->name, &now) : fstat(source->descriptor, &now);
        if (failed || !io_unchanged(&source->stamp, &now)) {
            return io_report_change(i ? source->name : NULL, error);
        }
    }
    return AXFOLD_OK;
}
