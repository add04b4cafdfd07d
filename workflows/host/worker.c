#include "worker.h"

#include "console.h"
#include "report.h"
#include "wire.h"

#include <axfold/helpers.h>

#include <malloc.h>
#include <time.h>
#include <unistd.h>

/* A file is large if it has this much data. */
#define LARGE_BYTES 0x1p25
/* The most work that an interruption loses, when files are committed together. */
#define GROUP_SECONDS 2.0
/* The most that such files keep in memory, to print it. */
#define GROUP_BYTES 0x1p20

typedef struct worker {
    batch b; /* with this process's own plugins */
    int socket;
    share allowed;
    atomic_bool *planned;
    size_t file;     /* the one in hand */
    double deadline; /* in processor time, or 0 */
    double checked_at;
    double told_at;
    bool overran;
} worker;

static void tell(const worker *w, frame_kind kind, size_t number, const char *text) {
    frame head = {.kind = kind, .file = w->file, .number = number};
    head.length = text ? strlen(text) : 0;
    wire_send(w->socket, head, text);
}

static void tell_failure(const worker *w, const scope *s) {
    frame head = {.kind = FRAME_FAILED,
                  .file = w->file,
                  .number = (size_t)s->status,
                  .where = s->where,
                  .length = strlen(s->message)};
    wire_send(w->socket, head, s->message);
}

/* ---- The plugins' callbacks ------------------------------------------------------------------ */

static void on_log(void *user, int32_t level, const char *message) {
    if (level >= AXFOLD_LOG_INFO) {
        scope s = {0};
        tell(user, FRAME_NOTE, 0,
             scope_format(&s, "%s%s", level >= AXFOLD_LOG_WARNING ? "warning: " : "", message));
        scope_free(&s);
    }
}

static void on_progress(void *user, uint64_t done, uint64_t total) {
    worker *w = user;
    if (!w->allowed.threads && done < total && seconds_now() - w->told_at > 0.1) {
        w->told_at = seconds_now();
        tell(w, FRAME_PROGRESS, (size_t)(1000 * (double)done / (double)total), NULL);
    }
}

/* Not the wall's, so that a slow disk or a busy machine makes no file large. */
static double processor_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static int32_t on_cancelled(void *user) {
    worker *w = user;
    /* That clock takes a system call. */
    if (w->deadline > 0 && seconds_now() - w->checked_at > 0.05) {
        w->checked_at = seconds_now();
        w->overran = processor_seconds() > w->deadline;
    }
    return interrupted() || w->overran;
}

/* ---- One file -------------------------------------------------------------------------------- */

/* A file from its plan to its report. Starts as {0}. */
typedef struct attempt {
    scope s;
    job j;
} attempt;

static void attempt_end(attempt *a) {
    if (a->j.flow) {
        job_end(&a->j);
    }
    scope_free(&a->s);
}

static bool make_output_folders(scope *s, const workflow *flow) {
    bool ok = true;
    for (size_t i = 0; ok && i < flow->count; i++) {
        const step *st = &flow->steps[i];
        ok = !st->makes_folders || make_folders(s, folder_of(s, st->output->text));
    }
    return ok;
}

static bool plan(worker *w, attempt *a, axfold_outputs *shared) {
    const workflow *flow = batch_workflow(&a->s, &w->b, w->b.files[w->file]);
    /* A step's own auto would override a small worker's cpu, and start the GPU in each of them. */
    for (size_t i = 0; flow && w->allowed.threads && i < flow->count; i++) {
        flow->steps[i].backend = "cpu";
    }
    job_rules rules = {.force = w->b.line->force, .redo = w->b.line->redo, .shared = shared};
    return flow && make_output_folders(&a->s, flow) && job_plan(&a->s, &a->j, flow, rules);
}

static double bytes_of(const axfold_value *value) {
    double bytes = value->kind == AXFOLD_ARRAY ? value->array.dtype.bits / 8.0 : 0;
    for (int axis = 0; value->kind == AXFOLD_ARRAY && axis < value->array.ndim; axis++) {
        bytes *= (double)value->array.shape[axis];
    }
    bool has_items = value->kind == AXFOLD_LIST || value->kind == AXFOLD_RECORD;
    for (uint64_t i = 0; has_items && i < value->count; i++) {
        bytes += bytes_of(value->items[i]);
    }
    return bytes;
}

/* By what its steps read and make: a small file may hold a virtual dataset, or a packed one. */
static bool is_large(const worker *w, const job *j) {
    double bytes = 0;
    for (size_t i = 0; i < j->flow->count; i++) {
        const stage *own = &j->stages[i];
        const step *st = &j->flow->steps[i];
        for (size_t k = 0; own->runs && k < st->operand_count; k++) {
            bytes += st->operands[k].from ? 0 : bytes_of(own->inputs[k]);
        }
        bytes += own->runs ? bytes_of(own->outcome) : 0;
    }
    return bytes > LARGE_BYTES || bytes > (double)w->allowed.memory / 2;
}

static ssize_t send_printed(void *user, const char *text, size_t length) {
    const worker *w = user;
    for (size_t at = 0; at < length; at += MOST_FRAME_TEXT) {
        frame head = {.kind = FRAME_PRINT, .file = w->file, .length = length - at};
        wire_send(w->socket, head, text + at);
    }
    return (ssize_t)length;
}

/* Gives the kind of the frame that is still to end it. */
static frame_kind tell_results(worker *w, attempt *a) {
    for (size_t i = 0; i < a->j.flow->count; i++) {
        const char *note = skipped_note(&a->s, &a->j, i);
        if (note) {
            tell(w, FRAME_NOTE, 0, note);
        }
    }
    FILE *out = fopencookie(w, "w", (cookie_io_functions_t){.write = send_printed});
    if (!out) {
        out_of_memory();
    }
    report_file(&a->s, out, &a->j, w->b.files[w->file]->name, w->b.line->json);
    fclose(out);
    return job_has_work(&a->j) ? FRAME_DONE : FRAME_UP_TO_DATE;
}

static bool left_the_cpu(const job *j) {
    for (size_t i = 0; i < j->flow->count; i++) {
        if (j->stages[i].backend && strcmp(j->stages[i].backend, "cpu") != 0) {
            return true;
        }
    }
    return false;
}

/* Gives the number for FRAME_IDLE. */
static size_t do_file(worker *w, double patience) {
    size_t success = 0;
    attempt a = {0};
    bool is_small = w->allowed.threads > 0;
    bool ok = plan(w, &a, NULL);
    bool passes_on = is_small && ok && is_large(w, &a.j);
    if (ok && !passes_on) {
        *w->planned = true;
        w->deadline = is_small ? processor_seconds() + patience * w->allowed.threads : 0;
        ok = job_run(&a.s, &a.j);
        w->deadline = 0;
    }
    /* Too small a budget is told by these statuses, among other things. */
    passes_on |= is_small && !ok &&
                 (w->overran || a.s.status == AXFOLD_BAD_INPUT || a.s.status == AXFOLD_NO_MEMORY);
    bool overran = w->overran;
    w->overran = false;
    if (ok && !passes_on) {
        tell(w, FRAME_COMMITTING, left_the_cpu(&a.j), NULL);
        ok = job_commit(&a.s, &a.j);
    }
    if (passes_on) {
        tell(w, FRAME_TOO_LARGE, overran, NULL);
    } else if (ok) {
        success = tell_results(w, &a);
    } else if (!interrupted()) {
        tell_failure(w, &a.s);
    }
    attempt_end(&a);
    return success;
}

/* ---- Files that write to one file ------------------------------------------------------------ */

/* Frees what a failed file still holds. Gives the bytes that a good one has yet to print. */
static double settle(attempt *a) {
    if (!a->j.flow) {
        return 0;
    }
    if (a->s.status != AXFOLD_OK) {
        job_end(&a->j);
        return 0;
    }
    double bytes = 0;
    for (size_t i = 0; i < a->j.flow->count; i++) {
        bytes += a->j.stages[i].printable ? bytes_of(a->j.stages[i].printable) : 0;
    }
    return bytes;
}

/* A commit rewrites the file, so one for each input would take time in the square of their number.
 * If a failure spoils what was staged, this reports nothing, and the files come again singly. */
static void do_together(worker *w, size_t first, size_t count) {
    const registry *plugins = w->b.plugins;
    axfold_outputs *shared = NULL;
    if (registry_begin(plugins, w->b.line->force, &shared, NULL) != AXFOLD_OK) {
        return;
    }
    scope s = {0};
    attempt *all = scope_alloc(&s, count, sizeof *all);
    size_t tried = 0;
    bool spoilt = false;
    double held = 0;
    double end = seconds_now() + GROUP_SECONDS;
    do {
        w->file = first + tried;
        attempt *a = &all[tried++];
        spoilt = !(plan(w, a, shared) && job_run(&a->s, &a->j)) && a->j.has_staged;
        held += settle(a);
    } while (tried < count && !spoilt && !interrupted() && held < GROUP_BYTES &&
             seconds_now() < end);
    if (spoilt || interrupted()) {
        plugins->files->discard(shared);
    } else if (plugins->files->commit(shared, NULL) == AXFOLD_OK) {
        for (w->file = first; w->file < first + tried; w->file++) {
            attempt *a = &all[w->file - first];
            if (a->s.status == AXFOLD_OK) {
                tell(w, tell_results(w, a), 0, NULL);
            } else {
                tell_failure(w, &a->s);
            }
        }
    }
    for (size_t i = 0; i < tried; i++) {
        attempt_end(&all[i]);
    }
    scope_free(&s);
}

/* ---- The process ----------------------------------------------------------------------------- */

void worker_main(const batch *b, int socket, share allowed, atomic_bool *planned) {
    static char text[MOST_FRAME_TEXT + 1];
    registry plugins;
    worker w = {.b = *b, .socket = socket, .allowed = allowed};
    w.b.plugins = &plugins;
    w.planned = planned;
    axfold_options options = b->line->options;
    options.user = &w;
    options.log = on_log;
    options.progress = on_progress;
    options.cancelled = on_cancelled;
    if (allowed.threads) {
        options.threads = allowed.threads;
        options.memory = allowed.memory;
        options.backend = "cpu";
#ifdef M_TRIM_THRESHOLD
        /* HDF5 takes half a megabyte for each file, which would go back to the system each time. */
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
        mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
    }
    scope s = {0};
    bool opened = registry_open(&s, &plugins, &b->line->plugins, &options);
    for (frame task; wire_receive(socket, &task, text);) {
        catch_interrupts(WORK_GRACE_MS);
        w.file = task.file;
        size_t success = 0;
        if (!opened) {
            tell_failure(&w, &s);
        } else if (task.number > 1) {
            do_together(&w, task.file, task.number);
        } else {
            success = do_file(&w, task.patience);
        }
        /* The signal is about to end this process, but the file's outputs are in place. */
        if (success && interrupted()) {
            tell(&w, (frame_kind)success, 0, NULL);
            success = 0;
        }
        release_interrupts();
        tell(&w, FRAME_IDLE, success, NULL);
    }
    registry_close(&plugins);
    scope_free(&s);
    /* The streams and the exit handlers are the parent's. */
    _exit(0);
}
