/* A dataset that is those of many files, along a new first axis. */
#include "io/boxes.h"
#include "io/members.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Reading this much takes a few times as long as opening a file with HDF5. */
    LEAST_RUN = 2 << 20,
    /* Files that are chunked across each other are not read in grains larger than this. */
    MOST_GRAIN_BYTES = 16 << 20,
    /* Where a buffer interleaves the files, several are read aside and copied together. A spare
     * cache line after each keeps them from all falling into one set of the cache. */
    LINE = 64,
    ASIDE_BYTES = 16 * ((256 << 10) + LINE)
};

typedef struct stack {
    io_dataset self;
    io_members *members;
    io_coding *codings; /* one for each run of files that agree */
    int64_t *starts;    /* the first file of each run */
    int64_t runs;
    char names[AXFOLD_MAX_RANK][IO_NAME_SIZE];
} stack;

/* ---- Reading --------------------------------------------------------------------------------- */

/* The pick of each member, but for where it goes. */
static int64_t member_pick(int rank, const io_pick *pick, io_pick *own, int64_t *count) {
    for (int axis = 0; axis < rank; axis++) {
        own->of[axis] = pick->of[axis + 1];
        own->strides[axis] = pick->strides[axis + 1];
        count[axis] = own->of[axis].count;
    }
    return io_product(rank, count);
}

static bool interleaves(int rank, const io_pick *pick) {
    bool inside = false;
    for (int axis = 1; axis < rank; axis++) {
        inside |= pick->of[axis].count > 1 && llabs(pick->strides[axis]) > llabs(pick->strides[0]);
    }
    return inside;
}

typedef struct visit {
    io_members *members;
    int64_t number;
} visit;

static axfold_status read_stored(void *user, const io_pick *pick, axfold_error *error) {
    const visit *v = user;
    return io_read_member(v->members, v->number, pick, error);
}

static axfold_status read_member(const stack *s, int64_t number, const io_pick *pick,
                                 axfold_error *error) {
    int64_t run = 0;
    for (int64_t end = s->runs; end - run > 1;) {
        int64_t middle = (run + end) / 2;
        *(s->starts[middle] <= number ? &run : &end) = middle;
    }
    io_array values = s->self.info.array;
    values.rank--;
    return io_read_values(&s->codings[run], &values, pick, read_stored,
                          &(visit){s->members, number}, error);
}

static axfold_status read_stack(io_dataset *dataset, const io_pick *pick, axfold_error *error) {
    const io_array *array = &dataset->info.array;
    const io_range files = pick->of[0];
    int rank = array->rank - 1;
    int64_t size = (int64_t)io_element_size(array->dtype);
    io_pick own;
    int64_t shape[AXFOLD_MAX_RANK];
    int64_t pitch = member_pick(rank, pick, &own, shape) * size + LINE;
    int64_t batch = interleaves(array->rank, pick) ? io_min(files.count, ASIDE_BYTES / pitch) : 0;
    char *aside = batch > 1 ? malloc((size_t)(batch * pitch)) : NULL;

    /* The copy from there, with its axes in the order of that memory. */
    int64_t count[AXFOLD_MAX_RANK + 1];
    int64_t to[AXFOLD_MAX_RANK + 1] = {pick->strides[0]};
    int64_t from[AXFOLD_MAX_RANK + 1] = {pitch / size};
    if (aside) {
        io_reorder(array->order, rank, shape, count + 1);
        io_reorder(array->order, rank, own.strides, to + 1);
        io_dense_strides(rank, count + 1, from + 1);
        io_strides_in(array->order, rank, shape, own.strides);
    }
    axfold_status status = AXFOLD_OK;
    for (int64_t first = 0; status == AXFOLD_OK && first < files.count; first += count[0]) {
        char *place = pick->to + first * pick->strides[0] * size;
        count[0] = aside ? io_min(batch, files.count - first) : 1;
        for (int64_t i = 0; status == AXFOLD_OK && i < count[0]; i++) {
            own.to = aside ? aside + i * pitch : place;
            status =
                read_member((stack *)dataset, files.start + (first + i) * files.step, &own, error);
        }
        if (status == AXFOLD_OK && aside) {
            io_copy_block(array->rank, count, (size_t)size, place, to, aside, from);
        }
    }
    free(aside);
    return status;
}

static axfold_status verify_stack(io_dataset *dataset, axfold_error *error) {
    return io_verify_members(((stack *)dataset)->members, error);
}

static void close_stack(io_dataset *dataset) {
    stack *s = (stack *)dataset;
    io_free_members(s->members);
    free(s->codings);
    free(s->starts);
    free(s);
}

/* ---- Opening --------------------------------------------------------------------------------- */

typedef struct survey {
    stack *made;
    io_info *info;
    io_array stored; /* of the first file */
    char first[IO_PATH_SIZE];
    uint64_t hash;
} survey;

static axfold_status take_first(survey *s, const io_dataset *dataset, const io_info *own,
                                axfold_error *error) {
    io_info *info = s->info;
    if (own->array.rank == AXFOLD_MAX_RANK) {
        return IO_FAIL(error, AXFOLD_BAD_INPUT, "it has %d axes, and a stack can have no more",
                       AXFOLD_MAX_RANK);
    }
    io_format(s->first, sizeof s->first, "%s", dataset->file);
    *info = (io_info){.array = {.dtype = own->array.dtype,
                                .order = own->array.order,
                                .rank = own->array.rank + 1},
                      .layout = own->layout,
                      .stacked = true};
    memcpy(info->array.shape + 1, own->array.shape, (size_t)own->array.rank * sizeof(int64_t));
    s->stored = dataset->info.array;
    for (int axis = 0; axis < own->array.rank; axis++) {
        io_format(s->made->names[axis], IO_NAME_SIZE, "%s", own->dims[axis] ? own->dims[axis] : "");
        info->dims[axis + 1] = own->dims[axis] ? s->made->names[axis] : NULL;
    }
    memcpy(info->missing, own->missing, sizeof info->missing);
    memcpy(info->packing, own->packing, sizeof info->packing);
    memcpy(info->order_rule, own->order_rule, sizeof info->order_rule);
    for (int axis = 0; axis < AXFOLD_MAX_RANK; axis++) {
        info->grain[axis] = 1;
    }
    return AXFOLD_OK;
}

static axfold_status check_alike(const survey *s, const io_dataset *dataset, axfold_error *error) {
    const io_array *own = &dataset->info.array;
    const io_array *all = &s->stored;
    const io_coding *first = s->made->codings;
    char has[IO_SHAPE_SIZE];
    char needs[IO_SHAPE_SIZE];
    if (axfold_same_dtype(own->dtype, all->dtype) &&
        io_same_shape(own->rank, own->shape, all->rank, all->shape) &&
        dataset->coding.paired == first->paired &&
        dataset->coding.pairs_first == first->pairs_first) {
        return AXFOLD_OK;
    }
    return IO_FAIL(
        error, AXFOLD_BAD_INPUT,
        "it is %s %s%s, but in %s it is %s %s%s; the files of a stack must have one type "
        "and shape",
        axfold_dtype_name(own->dtype), io_shape_text(own->rank, own->shape, has),
        dataset->coding.paired ? " in pairs" : "", s->first, axfold_dtype_name(all->dtype),
        io_shape_text(all->rank, all->shape, needs), first->paired ? " in pairs" : "");
}

/* An axis keeps the first file's name unless another calls it otherwise. */
static axfold_status compare_names(const survey *s, const io_info *own, axfold_error *error) {
    for (int axis = 0; axis < own->array.rank; axis++) {
        const char *name = own->dims[axis];
        if (!name || strcmp(name, s->made->names[axis]) == 0) {
            continue;
        }
        s->info->dims[axis + 1] = NULL;
        for (int other = 0; other < own->array.rank; other++) {
            if (strcmp(name, s->made->names[other]) == 0) {
                return IO_FAIL(error, AXFOLD_BAD_INPUT,
                               "its axis %d is '%s', but in %s that is axis %d; the files of a "
                               "stack must have their dimensions in one order",
                               axis, name, s->first, other);
            }
        }
    }
    return AXFOLD_OK;
}

static void compare_notes(char all[IO_NOTE_SIZE], const char *own) {
    if (strcmp(all, own) != 0) {
        io_format(all, IO_NOTE_SIZE, "as each file declares");
    }
}

static axfold_status keep_coding(stack *made, int64_t number, const io_coding *coding,
                                 axfold_error *error) {
    int64_t runs = made->runs;
    if (runs > 0 && io_same_coding(coding, &made->codings[runs - 1])) {
        return AXFOLD_OK;
    }
    if ((runs & (runs - 1)) == 0) {
        size_t room = (size_t)io_max(2 * runs, 1);
        io_coding *codings = realloc(made->codings, room * sizeof *codings);
        made->codings = codings ? codings : made->codings;
        int64_t *starts = realloc(made->starts, room * sizeof *starts);
        made->starts = starts ? starts : made->starts;
        if (!codings || !starts) {
            return IO_NO_MEMORY(error);
        }
    }
    made->codings[runs] = *coding;
    made->starts[made->runs++] = number;
    return AXFOLD_OK;
}

/* A grain that holds a chunk of every file or, if that is too much, the largest chunk. */
static void widen_grain(io_info *info, const io_info *own) {
    int rank = own->array.rank;
    int64_t *grain = info->grain + 1;
    int64_t both[AXFOLD_MAX_RANK];
    double bytes = (double)io_element_size(own->array.dtype);
    for (int axis = 0; axis < rank; axis++) {
        both[axis] = io_max(grain[axis], own->grain[axis]);
        bytes *= (double)both[axis];
    }
    if (bytes <= MOST_GRAIN_BYTES || io_product(rank, own->grain) > io_product(rank, grain)) {
        memcpy(grain, bytes <= MOST_GRAIN_BYTES ? both : own->grain, (size_t)rank * sizeof *grain);
    }
    info->chunked = info->chunked || own->chunked;
}

static axfold_status take_member(void *user, int64_t number, const io_dataset *dataset,
                                 axfold_error *error) {
    survey *s = user;
    io_info *info = s->info;
    io_info values;
    io_describe_values(dataset, &values);
    const io_info *own = &values;
    axfold_status status =
        number == 0 ? take_first(s, dataset, own, error) : check_alike(s, dataset, error);
    if (status == AXFOLD_OK) {
        status = compare_names(s, own, error);
    }
    if (status == AXFOLD_OK) {
        status = keep_coding(s->made, number, &dataset->coding, error);
    }
    if (status != AXFOLD_OK) {
        return status;
    }
    compare_notes(info->missing, own->missing);
    compare_notes(info->packing, own->packing);
    info->array.shape[0] = ++info->files;
    s->hash = io_hash(io_hash(io_hash(s->hash, dataset->file), "\n"), own->identity);
    info->layout = strcmp(info->layout, own->layout) == 0 ? info->layout : "mixed";
    if (!info->filters[0]) {
        memcpy(info->filters, own->filters, sizeof info->filters);
    }
    widen_grain(info, own);
    info->mixed = info->mixed || (own->array.order != info->array.order && own->array.rank > 1);
    info->read_overhead = (size_t)io_max((int64_t)info->read_overhead,
                                         (int64_t)(own->read_overhead + io_pick_overhead(dataset)));
    /* Each visit to a reshaped dataset decodes again the chunks that it starts in. */
    info->least_run = io_max(info->least_run, own->sequential ? 4 * dataset->cache_bytes : 0);
    return AXFOLD_OK;
}

axfold_status io_open_stack(const io_input *input, io_dataset **dataset, axfold_error *error) {
    static const io_composite methods = {read_stack, close_stack, verify_stack};
    stack *made = calloc(1, sizeof *made);
    if (!made) {
        return IO_NO_MEMORY(error);
    }
    made->self.composite = &methods;
    io_info *info = &made->self.info;
    survey s = {.made = made, .info = info, .hash = IO_HASH_START};
    axfold_status status = io_survey_members(input, take_member, &s, &made->members, error);
    if (status == AXFOLD_OK && !io_shape_is_sound(info->array.rank, info->array.shape)) {
        status = io_blame(IO_FAIL(error, AXFOLD_BAD_INPUT, "the stack is too large"), input->file,
                          input->dataset, error);
    }
    if (status == AXFOLD_OK) {
        status = io_blame(io_choose_values(made->codings, made->runs, &info->array, error),
                          input->file, input->dataset, error);
    }
    if (status != AXFOLD_OK) {
        close_stack(&made->self);
        return status;
    }
    io_format(info->identity, sizeof info->identity, "files=%" PRId64 " stamp=%016" PRIx64,
              info->files, s.hash);
    if (io_members_are_slow_to_revisit(made->members)) {
        info->least_run = io_max(info->least_run, LEAST_RUN);
    }
    if (info->array.order == IO_COLUMN_MAJOR) {
        int64_t bytes = io_product(info->array.rank, info->array.shape) *
                        (int64_t)io_element_size(info->array.dtype);
        info->read_overhead += (size_t)io_min(ASIDE_BYTES, bytes + info->files * LINE);
    }
    *dataset = &made->self;
    return AXFOLD_OK;
}
