#include "io/members.h"

#include "io/boxes.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_OPEN = 32,
    /* What the files that HDF5 holds open may take, and what each does beside its chunks. */
    MOST_HELD_BYTES = 8 << 20,
    OPEN_FILE_BYTES = 1 << 20
};

/* A file that a member draws on, as it was at the first look. */
typedef struct watch {
    char *name;
    struct stat stamp;
} watch;

typedef struct member {
    watch *watches; /* its own file first */
    size_t watch_count;
    io_order order;
    /* Where contiguous data starts, which can be opened again without HDF5; otherwise -1. */
    int64_t offset;
    size_t swap;
} member;

typedef struct slot {
    int64_t number;      /* of its member, or -1 */
    io_dataset *dataset; /* NULL while its one user opens it */
    int users;
    uint64_t last_use;
} slot;

struct io_members {
    io_input input;
    char *path;
    io_matches matches;
    member *all;
    io_array array;  /* of each, but for the order */
    bool by_library; /* some are read through HDF5 */
    int slot_count;

    pthread_mutex_t mutex; /* for what follows */
    pthread_cond_t changed;
    slot slots[MOST_OPEN];
    uint64_t clock;
};

/* ---- The first look -------------------------------------------------------------------------- */

static axfold_status remember(io_members *members, member *m, const io_dataset *dataset,
                              axfold_error *error) {
    const io_sources *sources = &dataset->sources;
    bool direct =
        dataset->method == IO_BY_OFFSET && sources->file_count == 1 && sources->segment_count == 1;
    *m = (member){.watches = calloc(sources->file_count, sizeof *m->watches),
                  .order = dataset->info.array.order,
                  .offset = direct ? sources->segments[0].offset : -1,
                  .swap = dataset->stored.type.swap};
    for (size_t i = 0; i < sources->file_count; i++) {
        char *name = m->watches ? strdup(sources->files[i].name) : NULL;
        if (!name) {
            return IO_NO_MEMORY(error);
        }
        m->watches[m->watch_count++] = (watch){name, sources->files[i].stamp};
    }
    int64_t most = io_descriptors_to_spare() / (int64_t)io_max(1, (int64_t)sources->file_count);
    if (!direct) {
        int64_t held = OPEN_FILE_BYTES + dataset->cache_bytes;
        most = io_min(most, io_max(2, MOST_HELD_BYTES / held));
    }
    members->slot_count = (int)io_max(1, io_min(members->slot_count, most));
    members->by_library = members->by_library || !direct;
    members->array = dataset->info.array;
    return AXFOLD_OK;
}

static axfold_status look_at(io_members *members, int64_t number, io_member_visitor visit,
                             void *user, axfold_error *error) {
    io_input input = members->input;
    input.file = members->matches.files[number];
    io_dataset *dataset = NULL;
    axfold_status status = io_open_bare(&input, true, &dataset, error);
    if (status == AXFOLD_OK) {
        status = visit(user, number, dataset, error);
    } else if (io_names_sparse(input.file, input.dataset)) {
        status = IO_FAIL(error, AXFOLD_UNSUPPORTED,
                         "it is a sparse matrix, and glob stacks only dense arrays");
    }
    if (status == AXFOLD_OK) {
        status = remember(members, &members->all[number], dataset, error);
    }
    io_close(dataset);
    return io_blame(status, input.file, input.dataset, error);
}

axfold_status io_survey_members(const io_input *input, io_member_visitor visit, void *user,
                                io_members **members, axfold_error *error) {
    io_members *made = *members = calloc(1, sizeof *made);
    if (!made) {
        return IO_NO_MEMORY(error);
    }
    pthread_mutex_init(&made->mutex, NULL);
    pthread_cond_init(&made->changed, NULL);
    made->slot_count = MOST_OPEN;
    for (int i = 0; i < MOST_OPEN; i++) {
        made->slots[i].number = -1;
    }
    axfold_status status = io_match(input->file, &made->matches, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    made->input = *input;
    made->input.file = NULL;
    made->input.dataset = made->path = strdup(input->dataset);
    made->all = calloc((size_t)made->matches.count, sizeof *made->all);
    if (!made->path || !made->all) {
        return IO_NO_MEMORY(error);
    }
    for (int64_t i = 0; status == AXFOLD_OK && i < made->matches.count; i++) {
        status = look_at(made, i, visit, user, error);
    }
    return status;
}

bool io_members_are_slow_to_revisit(const io_members *members) {
    return members->by_library && members->matches.count > members->slot_count;
}

/* ---- Changes --------------------------------------------------------------------------------- */

static axfold_status check_unchanged(const member *m, axfold_error *error) {
    for (size_t i = 0; i < m->watch_count; i++) {
        struct stat now;
        if (stat(m->watches[i].name, &now) != 0 || !io_unchanged(&m->watches[i].stamp, &now)) {
            return io_report_change(i ? m->watches[i].name : NULL, error);
        }
    }
    return AXFOLD_OK;
}

axfold_status io_verify_members(const io_members *members, axfold_error *error) {
    axfold_status status = AXFOLD_OK;
    for (int64_t i = 0; status == AXFOLD_OK && i < members->matches.count; i++) {
        status = io_blame(check_unchanged(&members->all[i], error), members->matches.files[i],
                          members->path, error);
    }
    return status;
}

static bool is_as_it_was(const io_members *members, const member *m, const io_dataset *dataset) {
    const io_array *array = &dataset->info.array;
    bool same = dataset->sources.file_count == m->watch_count &&
                axfold_same_dtype(array->dtype, members->array.dtype) &&
                io_same_shape(array->rank, array->shape, members->array.rank, members->array.shape);
    for (size_t i = 0; same && i < m->watch_count; i++) {
        same = io_unchanged(&m->watches[i].stamp, &dataset->sources.files[i].stamp);
    }
    return same;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* The caller closes *dataset, even on failure. */
static axfold_status reopen(const io_members *members, int64_t number, io_dataset **dataset,
                            axfold_error *error) {
    const member *m = &members->all[number];
    io_input input = members->input;
    input.file = members->matches.files[number];
    io_array array = members->array;
    array.order = m->order;
    axfold_status status =
        m->offset >= 0 ? io_open_contiguous(&input, &array, m->offset, m->swap, dataset, error)
                       : io_open_bare(&input, false, dataset, error);
    if (status == AXFOLD_OK && !is_as_it_was(members, m, *dataset)) {
        status = io_report_change(NULL, error);
    }
    /* A change explains any other failure. */
    if (status != AXFOLD_OK && check_unchanged(m, error) != AXFOLD_OK) {
        status = AXFOLD_BAD_INPUT;
    }
    return io_blame(status, input.file, input.dataset, error);
}

/* The member's slot, or else the one to give it. NULL if the caller must wait. */
static slot *find_slot(io_members *members, int64_t number) {
    slot *idlest = NULL;
    for (slot *s = members->slots; s < members->slots + members->slot_count; s++) {
        if (s->number == number) {
            return s->dataset ? s : NULL;
        }
        idlest = s->users == 0 && (!idlest || s->last_use < idlest->last_use) ? s : idlest;
    }
    return idlest;
}

/* A thread holds one slot at most, so the wait always ends. Failure too leaves it holding one. */
static axfold_status take_slot(io_members *members, int64_t number, slot **taken,
                               axfold_error *error) {
    pthread_mutex_lock(&members->mutex);
    slot *s = find_slot(members, number);
    for (; !s; s = find_slot(members, number)) {
        pthread_cond_wait(&members->changed, &members->mutex);
    }
    *taken = s;
    s->users++;
    s->last_use = ++members->clock;
    axfold_status status = AXFOLD_OK;
    if (s->number != number) {
        io_dataset *dataset = s->dataset;
        s->number = number;
        s->dataset = NULL;
        pthread_mutex_unlock(&members->mutex);
        io_close(dataset);
        dataset = NULL;
        status = reopen(members, number, &dataset, error);
        if (status != AXFOLD_OK) {
            io_close(dataset);
        }
        pthread_mutex_lock(&members->mutex);
        s->number = status == AXFOLD_OK ? number : -1;
        s->dataset = status == AXFOLD_OK ? dataset : NULL;
        pthread_cond_broadcast(&members->changed);
    }
    pthread_mutex_unlock(&members->mutex);
    return status;
}

axfold_status io_read_member(io_members *members, int64_t number, const io_pick *pick,
                             axfold_error *error) {
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    slot *s = NULL;
    axfold_status status = take_slot(members, number, &s, error);
    if (status == AXFOLD_OK) {
        status = io_read_pick(s->dataset, pick, error);
    }
    pthread_mutex_lock(&members->mutex);
    if (--s->users == 0) {
        pthread_cond_broadcast(&members->changed);
    }
    pthread_mutex_unlock(&members->mutex);
    return status;
}

void io_free_members(io_members *members) {
    if (!members) {
        return;
    }
    for (int i = 0; i < MOST_OPEN; i++) {
        io_close(members->slots[i].dataset);
    }
    for (int64_t i = 0; members->all && i < members->matches.count; i++) {
        for (size_t k = 0; k < members->all[i].watch_count; k++) {
            free(members->all[i].watches[k].name);
        }
        free(members->all[i].watches);
    }
    pthread_cond_destroy(&members->changed);
    pthread_mutex_destroy(&members->mutex);
    io_free_matches(&members->matches);
    free(members->all);
    free(members->path);
    free(members);
}
