#include "plugin/engines.h"

#include "plugin/values.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

static const struct {
    const char *name;
    const char *not_built; /* the build's reason for leaving it out, or empty */
} backends[AXF_BACKENDS] = {
    [AXF_CPU] = {"cpu", ""},
    [AXF_CUDA] = {"cuda", AXF_CUDA_NOT_BUILT},
    [AXF_OPENMP] = {"openmp", AXF_OPENMP_NOT_BUILT},
};

static char module_folder[PATH_MAX];

static void find_own_folder(void) {
    Dl_info self;
    char *slash = NULL;
    if (dladdr(module_folder, &self) && realpath(self.dli_fname, module_folder)) {
        slash = strrchr(module_folder, '/');
    }
    *(slash ? slash + 1 : module_folder) = '\0';
}

void axf_locate_modules(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_own_folder);
}

/* Of the whole process. */
enum { UNTRIED, STARTING, NO_DEVICE, ON_DEVICE, LOST };
static atomic_int drivers[AXF_BACKENDS];

static void lose_drivers(void) {
    for (int i = 0; i < AXF_BACKENDS; i++) {
        if (drivers[i] == STARTING || drivers[i] == ON_DEVICE) {
            drivers[i] = LOST;
        }
    }
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(NULL, NULL, lose_drivers);
}

bool axf_lost_in_fork(axf_backend_id id) {
    return drivers[id] == LOST;
}

static axfold_status load_module(axf_backend_id id, const axf_backend **table,
                                 axfold_error *error) {
    if (id == AXF_CPU) {
        *table = axf_cpu_backend();
        return AXFOLD_OK;
    }
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%slibaxfold_%s.so", module_folder, backends[id].name);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, AXF_MODULE_SYMBOL) : NULL;
    if (!symbol) {
        const char *why = dlerror();
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL, "%s",
                           backends[id].not_built[0] ? backends[id].not_built : why);
    }
    const axf_backend *(*get_table)(void);
    memcpy(&get_table, &symbol, sizeof symbol);
    *table = get_table();
    if (strcmp((*table)->version, AXFOLD_VERSION) != 0) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL,
                           "%s is from version %s, and the plugin from " AXFOLD_VERSION, path,
                           (*table)->version);
    }
    return AXFOLD_OK;
}

axfold_status axf_parse_backend(const char *name, axf_backend_id otherwise, axf_backend_id *id,
                                axfold_error *error) {
    *id = name ? AXF_AUTO : otherwise;
    if (!name || strcasecmp(name, "auto") == 0) {
        return AXFOLD_OK;
    }
    for (int i = 0; i < AXF_BACKENDS; i++) {
        if (strcasecmp(name, backends[i].name) == 0) {
            *id = (axf_backend_id)i;
            return AXFOLD_OK;
        }
    }
    return AXFOLD_FAIL(error, AXFOLD_INVALID, "backend",
                       "there is no backend '%s'; choose auto, cpu, cuda or openmp", name);
}

axf_backend_id axf_backend_of(axfold_device device) {
    return device.device_type == AXFOLD_DEVICE_CUDA     ? AXF_CUDA
           : device.device_type == AXFOLD_DEVICE_OPENMP ? AXF_OPENMP
                                                        : AXF_CPU;
}

static void stop_engine(axfold_context *context, axf_backend_id id) {
    axf_engine *engine = &context->engines[id];
    bool open = engine->queue && !axf_lost_in_fork(id);
    for (uint32_t i = 0; open && engine->workers && i < context->options.threads; i++) {
        if (engine->workers[i]) {
            engine->table->close(engine->workers[i]);
        }
    }
    if (open) {
        engine->table->close(engine->queue);
    }
    free(engine->workers);
    *engine = (axf_engine){0};
}

void axf_stop_engines(axfold_context *context) {
    for (int i = 0; i < AXF_BACKENDS; i++) {
        stop_engine(context, (axf_backend_id)i);
    }
}

static axf_queue_setup queue_setup(const axfold_context *context, int device) {
    return (axf_queue_setup){.device = device,
                             .threads = 1,
                             .simd = context->simd[0] ? context->simd : NULL,
                             .run_tasks = axf_pool_run};
}

static axfold_status open_engine(axfold_context *context, axf_backend_id id, int device,
                                 axfold_error *error) {
    axf_engine *engine = &context->engines[id];
    engine->name = backends[id].name;
    AXF_TRY(load_module(id, &engine->table, error));
    axf_queue_setup setup = queue_setup(context, device);
    setup.pool = context->pool;
    setup.threads = (int)context->options.threads;
    return engine->table->open(&setup, &engine->queue, &engine->info, error);
}

static axfold_status start(axfold_context *context, axf_backend_id id, axfold_device near,
                           axfold_error *error) {
    axf_engine *engine = &context->engines[id];
    if (axf_lost_in_fork(id)) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL,
                           "this process was forked from one that had started it, and a GPU's "
                           "driver does not survive that; fork earlier, or start a new program");
    }
    bool own = id != AXF_CPU && axf_backend_of(near) == id;
    if (engine->queue && (!own || axf_same_device(engine->info.device, near))) {
        return AXFOLD_OK;
    }
    stop_engine(context, id);
    atomic_compare_exchange_strong(&drivers[id], &(int){UNTRIED},
                                   id == AXF_CPU ? NO_DEVICE : STARTING);
    axfold_status status = open_engine(context, id, own ? near.device_id : -1, error);
    if (status == AXFOLD_OK && !axf_on_host(engine->info.device)) {
        drivers[id] = ON_DEVICE;
    }
    atomic_compare_exchange_strong(&drivers[id], &(int){STARTING}, NO_DEVICE);
    AXF_TRY(status);
    bool on_host = id != AXF_CPU && axf_on_host(engine->info.device);
    axf_log(context, on_host ? AXFOLD_LOG_INFO : AXFOLD_LOG_DEBUG, "backend %s: %s", engine->name,
            engine->info.detail);
    return AXFOLD_OK;
}

axfold_status axf_start_engine(axfold_context *context, axf_backend_id id, axfold_device near,
                               axf_engine **engine, axfold_error *error) {
    axfold_status status = start(context, id, near, error);
    if (status == AXFOLD_UNAVAILABLE && error) {
        axfold_set_error(error, status, "backend", "the %s backend is not available: %s",
                         backends[id].name, error->message);
    }
    *engine = &context->engines[id];
    return status;
}

axfold_status axf_worker_queue(axfold_context *context, axf_engine *engine, int worker, bool alone,
                               axf_queue **queue, axfold_error *error) {
    if (alone) {
        *queue = engine->queue;
        return AXFOLD_OK;
    }
    if (!engine->workers) {
        engine->workers = calloc(context->options.threads, sizeof(axf_queue *));
    }
    if (!engine->workers) {
        return AXF_OUT_OF_MEMORY(error);
    }
    if (!engine->workers[worker]) {
        axfold_device device = engine->info.device;
        axf_queue_setup setup = queue_setup(context, axf_on_host(device) ? -1 : device.device_id);
        axf_device_info info;
        AXF_TRY(engine->table->open(&setup, &engine->workers[worker], &info, error));
    }
    *queue = engine->workers[worker];
    return AXFOLD_OK;
}

axfold_status axf_list_backends(axfold_context *context, axfold_value **result,
                                axfold_error *error) {
    AXF_TRY(axf_check_call(context, result, error));
    fenv_t saved;
    axf_enter(&saved);
    axf_values values = {0};
    axfold_value list = axfold_value_of_kind(AXFOLD_LIST);
    for (int i = 0; i < AXF_BACKENDS; i++) {
        axfold_error why = {.struct_size = sizeof why};
        axfold_status status = start(context, (axf_backend_id)i, axf_host_memory, &why);
        bool started = status == AXFOLD_OK;
        /* A card that is full is worth a line in the list; a host that is full is not. */
        values.out_of_memory |= status == AXFOLD_NO_MEMORY && i != AXF_CUDA;
        const axf_device_info *info = &context->engines[i].info;
        axfold_value entry = axfold_value_of_kind(AXFOLD_RECORD);
        axf_put(&values, &entry, "name", axfold_text(backends[i].name));
        axf_put(&values, &entry, "available", axfold_bool(started));
        axf_put(&values, &entry, "on_device", axfold_bool(started && !axf_on_host(info->device)));
        axf_put(&values, &entry, "detail", axfold_text(started ? info->detail : why.message));
        axf_put(&values, &list, NULL, entry);
    }
    axf_leave(&saved);
    return axf_hand_over(&values, AXFOLD_OK, list, result, error);
}
