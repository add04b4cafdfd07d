/* The OpenMP backend's queues and memory. */
#include "backends/openmp/queue.h"

#include <omp.h>
#include <stdlib.h>

/* clang has these only in the library that comes with an offload target. */
#ifndef AXF_OFFLOADS
#define omp_target_alloc(bytes, device) ((void)(device), malloc(bytes))
#define omp_target_free(memory, device) ((void)(device), free(memory))
#define omp_target_memcpy(target, source, bytes, target_at, source_at, to, from)                   \
    ((void)(to), (void)(from), memcpy(target, source, bytes), 0)
#endif

/* A runtime without its GPU plugin runs target regions on the host in silence, so ask inside one.
 */
static bool runs_on_device(int device) {
    int initial = 1;
#pragma omp target device(device) map(from : initial)
    initial = omp_is_initial_device();
    return !initial;
}

static axfold_status open_queue(const axf_queue_setup *setup, axf_queue **opened,
                                axf_device_info *info, axfold_error *error) {
#ifdef AXF_OFFLOADS
    int devices = omp_get_num_devices();
    const char *lack = "the OpenMP runtime found no device";
#else
    int devices = 0;
    const char *lack = "there was no offload compiler at build time (./dev offload installs one)";
#endif
    int device = setup->device >= 0 ? setup->device : devices ? omp_get_default_device() : 0;
    bool on_device = device >= 0 && device < devices && runs_on_device(device);
    if (setup->device >= 0 && !on_device) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL, "there is no OpenMP device %d", device);
    }
    axf_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        return AXF_OUT_OF_MEMORY(error);
    }
    queue->on_device = on_device;
    queue->device = on_device ? device : omp_get_initial_device();
    queue->host = *setup;
    if (on_device) {
        info->device = (axfold_device){AXFOLD_DEVICE_OPENMP, device};
        snprintf(info->detail, sizeof info->detail, "target regions run on device %d of %d", device,
                 devices);
    } else {
        info->device = (axfold_device){AXFOLD_DEVICE_CPU, 0};
        info->call_bytes = 256 << 20;
        snprintf(info->detail, sizeof info->detail, "target regions run on the host: %s", lack);
    }
    *opened = queue;
    return AXFOLD_OK;
}

static void close_queue(axf_queue *queue) {
    omp_target_free(queue->partials.data, queue->device);
    omp_target_free(queue->doubts.data, queue->device);
    free(queue->staging.data);
    free(queue);
}

static axfold_status allocate(axf_queue *queue, size_t bytes, void **memory, axfold_error *error) {
    *memory = omp_target_alloc(bytes ? bytes : 1, queue->device);
    return *memory ? AXFOLD_OK
                   : AXFOLD_FAIL(error, AXFOLD_NO_MEMORY, NULL,
                                 "OpenMP: out of memory for %zu bytes", bytes);
}

static void free_memory(axfold_device device, void *memory) {
    bool on_device = device.device_type == AXFOLD_DEVICE_OPENMP;
    omp_target_free(memory, on_device ? device.device_id : omp_get_initial_device());
}

axfold_status omp_reserve(axf_queue *queue, omp_buffer *buffer, size_t size, axfold_error *error) {
    if (buffer->size < size) {
        omp_target_free(buffer->data, queue->device);
        buffer->size = 0;
        AXF_TRY(allocate(queue, size, &buffer->data, error));
        buffer->size = size;
    }
    return AXFOLD_OK;
}

static axfold_status staging(axf_queue *queue, size_t bytes, void **memory, axfold_error *error) {
    omp_buffer *buffer = &queue->staging;
    if (buffer->size < bytes) {
        free(buffer->data);
        buffer->data = malloc(bytes);
        buffer->size = buffer->data ? bytes : 0;
    }
    *memory = buffer->data;
    return *memory ? AXFOLD_OK : AXF_OUT_OF_MEMORY(error);
}

static axfold_status move(void *target, int to, const void *source, int from, size_t bytes,
                          axfold_error *error) {
    return omp_target_memcpy(target, (void *)source, bytes, 0, 0, to, from) == 0
               ? AXFOLD_OK
               : AXFOLD_FAIL(error, AXFOLD_INTERNAL, NULL, "OpenMP: a copy of %zu bytes failed",
                             bytes);
}

static axfold_status upload(axf_queue *queue, void *target, const void *source, size_t bytes,
                            axfold_error *error) {
    return move(target, queue->device, source, omp_get_initial_device(), bytes, error);
}

static axfold_status download(axf_queue *queue, void *target, const void *source, size_t bytes,
                              axfold_error *error) {
    return move(target, omp_get_initial_device(), source, queue->device, bytes, error);
}

typedef struct clearing {
    uint64_t *words;
} clearing;

#pragma omp declare target

AXF_INLINE void clear_item(const clearing *job, int64_t item) {
    job->words[item] = 0;
}

AXF_INLINE void copy_item(const axf_copy *job, int64_t item) {
    axf_store_bits(job->size, job->target, axf_offset(&job->to, item),
                   axf_load_bits(job->size, job->source, axf_offset(&job->from, item)));
}

#pragma omp end declare target

OMP_KERNEL(launch_clear, clearing, clear_item)
OMP_KERNEL(launch_copy, axf_copy, copy_item)

static axfold_status clear(axf_queue *queue, void *memory, size_t bytes, axfold_error *error) {
    clearing job = {memory};
    return launch_clear(queue, &job, (int64_t)(bytes / sizeof *job.words), error);
}

static axfold_status copy_elements(axf_queue *queue, const axf_copy *copy, axfold_error *error) {
    axf_copy job = *copy;
    return launch_copy(queue, &job, job.count, error);
}

const axf_backend *axfold_backend_module(void) {
    static const axf_backend table = {
        .version = AXFOLD_VERSION,
        .open = open_queue,
        .close = close_queue,
        .allocate = allocate,
        .free = free_memory,
        .staging = staging,
        .upload = upload,
        .download = download,
        .clear = clear,
        .copy = copy_elements,
        .sum = omp_sum,
        .enclose = omp_enclose,
        .settle = omp_settle,
        .add_exactly = omp_add_exactly,
        .settle_exactly = omp_settle_exactly,
        .run = omp_run,
        .sum_products = omp_sum_products,
        .enclose_products = omp_enclose_products,
        .add_products_exactly = omp_add_products_exactly,
    };
    return &table;
}
