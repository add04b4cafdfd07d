#include "plugin/context.h"

#include "plugin/allowance.h"
#include "plugin/arguments.h"
#include "plugin/engines.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_THREADS = 1024 };

/* What the host had set on this thread when it made the running call. */
typedef struct host_mode {
    fenv_t *environment; /* NULL outside a call */
    locale_t locale;
    int cancel_state;
} host_mode;

static _Thread_local host_mode hosts;

void axf_enter(fenv_t *saved) {
    if (!hosts.environment) {
        fegetenv(saved);
        fesetenv(FE_DFL_ENV);
        hosts.environment = saved;
        hosts.locale = axf_use_c_locale();
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &hosts.cancel_state);
    }
}

void axf_leave(const fenv_t *saved) {
    if (hosts.environment == saved) {
        hosts.environment = NULL;
        fesetenv(saved);
        uselocale(hosts.locale);
        pthread_setcancelstate(hosts.cancel_state, NULL);
    }
}

/* A callback may change its mode, or call the plugin with another context. */
static host_mode before_callback(void) {
    host_mode mode = hosts;
    if (mode.environment) {
        hosts.environment = NULL;
        fesetenv(mode.environment);
        uselocale(mode.locale);
    }
    return mode;
}

static void after_callback(host_mode mode) {
    if (mode.environment) {
        axf_enter(mode.environment);
        hosts.cancel_state = mode.cancel_state;
    }
}

void axf_log(axfold_context *context, int32_t level, const char *format, ...) {
    if (context->options.log) {
        char message[2560];
        va_list values;
        va_start(values, format);
        vsnprintf(message, sizeof message, format, values);
        va_end(values);
        host_mode mode = before_callback();
        context->options.log(context->options.user, level, message);
        after_callback(mode);
    }
}

void axf_start_progress(axfold_context *context, uint64_t total) {
    context->progress.done = 0;
    context->progress.span = 0;
    context->progress.total = total;
    context->progress.reported = 0;
}

static bool poll_host(void *user, int64_t tasks_done, int64_t tasks) {
    axfold_context *context = user;
    const axfold_options *host = &context->options;
    if (!host->progress && !host->cancelled) {
        return false;
    }
    uint64_t done = context->progress.done;
    if (tasks > 0) {
        done += context->progress.span / (uint64_t)tasks * (uint64_t)tasks_done;
    }
    done = done < context->progress.total ? done : context->progress.total;
    host_mode mode = before_callback();
    if (host->progress && done > context->progress.reported) {
        context->progress.reported = done;
        host->progress(host->user, done, context->progress.total);
    }
    bool cancelled = host->cancelled && host->cancelled(host->user);
    after_callback(mode);
    return cancelled;
}

axfold_status axf_poll_host(axfold_context *context, axfold_error *error) {
    return poll_host(context, 0, 0) ? AXFOLD_FAIL(error, AXFOLD_CANCELLED, NULL, "cancelled")
                                    : AXFOLD_OK;
}

static axfold_status read_settings(axfold_context *context, const axfold_value *settings,
                                   axfold_error *error) {
    const char *simd = getenv("AXFOLD_SIMD");
    AXF_TRY(settings ? axf_check_value(settings, "settings", error) : AXFOLD_OK);
    if (settings && settings->kind != AXFOLD_RECORD) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, "settings", "settings must be a record");
    }
    for (uint64_t i = 0; settings && i < settings->count; i++) {
        const char *name = settings->names[i];
        const axfold_value *value = settings->items[i];
        if (strcmp(name, "simd") == 0 && value->kind == AXFOLD_TEXT) {
            simd = value->text;
        } else if (strcmp(name, "tile_bytes") == 0 && value->kind == AXFOLD_INTEGER) {
            context->tile_bytes = axf_max(value->integer, 0);
        } else if (strcmp(name, "always_exact") == 0 && value->kind == AXFOLD_BOOL) {
            context->always_exact = value->integer != 0;
        } else if (value->kind != AXFOLD_NONE) {
            return AXFOLD_FAIL(error, AXFOLD_INVALID, "settings",
                               "'%s' is not a setting, or has the wrong type; there are simd "
                               "(text), tile_bytes (integer) and always_exact (bool)",
                               name);
        }
    }
    snprintf(context->simd, sizeof context->simd, "%s", simd ? simd : "");
    return AXFOLD_OK;
}

static axfold_status set_up(axfold_context *context, axfold_error *error) {
    axfold_options *options = &context->options;
    AXF_TRY(axf_parse_backend(options->backend, AXF_AUTO, &context->backend, error));
    AXF_TRY(read_settings(context, options->settings, error));
    axf_limits limits =
        options->threads && options->memory ? (axf_limits){0} : axf_process_limits();
    uint64_t threads = options->threads ? options->threads : limits.threads;
    options->threads = (uint32_t)axf_min((int64_t)threads, MAX_THREADS);
    /* The other half is for the host, the libraries and the cache of the files. */
    options->memory = options->memory ? options->memory : (limits.memory + 1) / 2;
    options->device_memory = options->device_memory ? options->device_memory : UINT64_MAX;

    /* /tmp is often held in memory, which is what a spill is meant to spare. */
    const char *folder = options->scratch_folder ? options->scratch_folder : getenv("TMPDIR");
    context->scratch_folder = strdup(folder && *folder ? folder : "/var/tmp");
    options->backend = NULL;
    options->scratch_folder = NULL;
    options->settings = NULL;

    context->pool = axf_pool_create((int)options->threads, poll_host, context);
    context->ledger = calloc(1, sizeof *context->ledger);
    if (context->ledger) {
        context->ledger->users = 1;
    }
    return context->scratch_folder && context->pool && context->ledger ? AXFOLD_OK
                                                                       : AXF_OUT_OF_MEMORY(error);
}

axfold_status axf_create_context(const axfold_options *options, axfold_context **created,
                                 axfold_error *error) {
    if (!created || (options && options->struct_size == 0)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "create_context needs a place for the context, and the struct_size of "
                           "the options");
    }
    *created = NULL;
    axfold_context *context = calloc(1, sizeof *context);
    if (!context) {
        return AXF_OUT_OF_MEMORY(error);
    }
    axfold_adopt(&context->options, sizeof context->options, options);
    fenv_t saved;
    axf_enter(&saved);
    axfold_status status = set_up(context, error);
    axf_leave(&saved);
    if (status != AXFOLD_OK) {
        axf_destroy_context(context);
        return status;
    }
    *created = context;
    return AXFOLD_OK;
}

axfold_status axf_context_limits(axfold_context *context, uint32_t *threads, uint64_t *memory,
                                 axfold_error *error) {
    if (!context || !threads || !memory) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "the call needs a context and places for both limits");
    }
    *threads = context->options.threads;
    *memory = context->options.memory;
    return AXFOLD_OK;
}

void axf_leave_ledger(axf_ledger *ledger) {
    if (ledger && atomic_fetch_sub(&ledger->users, 1) == 1) {
        free(ledger);
    }
}

void axf_destroy_context(axfold_context *context) {
    if (context) {
        fenv_t saved;
        axf_enter(&saved);
        axf_stop_engines(context);
        axf_pool_destroy(context->pool);
        axf_leave(&saved);
        axf_leave_ledger(context->ledger);
        free(context->scratch_folder);
        free(context);
    }
}
