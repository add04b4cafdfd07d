// The CUDA backend's queues and memory.
#include "backends/cuda/queue.cuh"
#include "backends/cuda/walk.cuh"

#include <initializer_list>
#include <pthread.h>
#include <stdlib.h>

axfold_status cuda_check(cudaError_t code, axfold_error *error) {
    if (code == cudaSuccess) {
        return AXFOLD_OK;
    }
    cudaGetLastError(); // so that the next launch is not blamed for it
    axfold_status status = code == cudaErrorMemoryAllocation ? AXFOLD_NO_MEMORY : AXFOLD_INTERNAL;
    return AXFOLD_FAIL(error, status, nullptr, "CUDA: %s", cudaGetErrorString(code));
}

axfold_status cuda_finish(axf_queue *queue, axfold_error *error) {
    CUDA_TRY(cudaGetLastError());
    return cuda_check(cudaStreamSynchronize(queue->stream), error);
}

axfold_status cuda_collect(axf_queue *queue, tallies *taken, axfold_error *error) {
    *taken = {};
    AXF_TRY(cuda_finish(queue, error));
    if (!*queue->tallied) {
        return AXFOLD_OK;
    }
    *queue->tallied = 0;
    CUDA_TRY(cudaMemcpyAsync(queue->fetched, queue->tally, sizeof *taken, cudaMemcpyDeviceToHost,
                             queue->stream));
    CUDA_TRY(cudaMemsetAsync(queue->tally, 0, sizeof *taken, queue->stream));
    AXF_TRY(cuda_finish(queue, error));
    *taken = *queue->fetched;
    return AXFOLD_OK;
}

axfold_status cuda_reserve(axf_queue *queue, buffer *space, size_t size, axfold_error *error) {
    if (space->size < size) {
        if (space->data) {
            cudaFreeAsync(space->data, queue->stream);
        }
        *space = {};
        CUDA_TRY(cudaMallocFromPoolAsync(&space->data, size, queue->pool, queue->stream));
        space->size = size;
    }
    return AXFOLD_OK;
}

namespace {

constexpr int MAX_DEVICES = 64;

// cudaMalloc takes as long as summing a gigabyte, so memory comes from a pool that keeps some back.
// It is our own, to leave the settings of the host's default pool alone.
axfold_status find_pool(int device, size_t total, cudaMemPool_t *pool, axfold_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudaMemPool_t pools[MAX_DEVICES];
    cudaError_t code = cudaSuccess;
    pthread_mutex_lock(&lock);
    if (!pools[device]) {
        cudaMemPoolProps properties = {};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location = {cudaMemLocationTypeDevice, device};
        code = cudaMemPoolCreate(&pools[device], &properties);
        uint64_t kept = total / 4;
        if (code == cudaSuccess) {
            code = cudaMemPoolSetAttribute(pools[device], cudaMemPoolAttrReleaseThreshold, &kept);
        }
    }
    *pool = pools[device];
    pthread_mutex_unlock(&lock);
    return cuda_check(code, error);
}

axfold_status choose_device(int wanted, int *device, cudaDeviceProp *card, axfold_error *error) {
    int driver = 0;
    int count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, nullptr, "no NVIDIA driver is installed");
    }
    CUDA_TRY(cudaGetDeviceCount(&count));
    *device = wanted;
    if (wanted < 0) {
        CUDA_TRY(cudaGetDevice(device));
    }
    if (*device >= count || *device >= MAX_DEVICES) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, nullptr, "there is no CUDA device %d",
                           *device);
    }
    CUDA_TRY(cudaGetDeviceProperties(card, *device));
    if (card->major * 10 + card->minor < 75 || !card->memoryPoolsSupported) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, nullptr,
                           "%s is sm_%d%d; it takes sm_75 or newer, with memory pools", card->name,
                           card->major, card->minor);
    }
    return AXFOLD_OK;
}

axfold_status start(axf_queue *queue, int wanted, axf_device_info *info, axfold_error *error) {
    cudaDeviceProp card;
    AXF_TRY(choose_device(wanted, &queue->device, &card, error));
    on_device scope(queue->device);
    queue->processors = card.multiProcessorCount;
    CUDA_TRY(cudaStreamCreateWithFlags(&queue->stream, cudaStreamNonBlocking));

    AXF_TRY(find_pool(queue->device, card.totalGlobalMem, &queue->pool, error));
    CUDA_TRY(cudaMallocFromPoolAsync(&queue->tally, sizeof(tallies), queue->pool, queue->stream));
    CUDA_TRY(cudaMemsetAsync(queue->tally, 0, sizeof(tallies), queue->stream));
    CUDA_TRY(cudaHostAlloc((void **)&queue->fetched, sizeof(tallies) + sizeof(int),
                           cudaHostAllocMapped));
    queue->tallied = (int *)(queue->fetched + 1);
    *queue->tallied = 0;
    info->device = {AXFOLD_DEVICE_CUDA, queue->device};
    info->memory = card.totalGlobalMem;
    snprintf(info->detail, sizeof info->detail, "%.128s, sm_%d%d, %zu GiB", card.name, card.major,
             card.minor, card.totalGlobalMem >> 30);
    return AXFOLD_OK;
}

void close_queue(axf_queue *queue) {
    if (queue->stream) {
        on_device scope(queue->device);
        for (void *memory : {(void *)queue->tally, queue->partials.data, queue->doubts.data}) {
            if (memory) {
                cudaFreeAsync(memory, queue->stream);
            }
        }
        cudaStreamSynchronize(queue->stream);
        cudaFreeHost(queue->fetched);
        cudaFreeHost(queue->staging.data);
        if (queue->pool) {
            cudaMemPoolTrimTo(queue->pool, 0);
        }

        cudaStreamDestroy(queue->stream);
        cudaGetLastError();
    }
    free(queue);
}

axfold_status open_queue(const axf_queue_setup *setup, axf_queue **opened, axf_device_info *info,
                         axfold_error *error) {
    axf_queue *queue = (axf_queue *)calloc(1, sizeof *queue);
    if (!queue) {
        return AXF_OUT_OF_MEMORY(error);
    }
    axfold_status status = start(queue, setup->device, info, error);
    if (status != AXFOLD_OK) {
        close_queue(queue);
        status = status == AXFOLD_INTERNAL ? AXFOLD_UNAVAILABLE : status;
        if (error) {
            error->status = status;
        }
        return status;
    }
    *opened = queue;
    return AXFOLD_OK;
}

axfold_status follow(axf_queue *queue, void *stream, axfold_error *error) {
    on_device scope(queue->device);
    return cuda_check(cudaStreamSynchronize((cudaStream_t)stream), error);
}

axfold_status allocate(axf_queue *queue, size_t bytes, void **memory, axfold_error *error) {
    on_device scope(queue->device);
    CUDA_TRY(cudaMallocFromPoolAsync(memory, bytes ? bytes : 1, queue->pool, queue->stream));
    return cuda_finish(queue, error);
}

void free_memory(axfold_device device, void *memory) {
    on_device scope(device.device_id);
    cuda_check(cudaFreeAsync(memory, cudaStreamLegacy), nullptr);
}

axfold_status staging(axf_queue *queue, size_t bytes, void **memory, axfold_error *error) {
    on_device scope(queue->device);
    if (queue->staging.size < bytes) {
        cudaFreeHost(queue->staging.data);
        queue->staging = {};
        CUDA_TRY(cudaHostAlloc(&queue->staging.data, bytes, cudaHostAllocDefault));
        queue->staging.size = bytes;
    }
    *memory = queue->staging.data;
    return AXFOLD_OK;
}

axfold_status move(axf_queue *queue, void *target, const void *source, size_t bytes,
                   axfold_error *error) {
    on_device scope(queue->device);
    CUDA_TRY(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, queue->stream));
    return cuda_finish(queue, error);
}

axfold_status clear(axf_queue *queue, void *memory, size_t bytes, axfold_error *error) {
    on_device scope(queue->device);
    CUDA_TRY(cudaMemsetAsync(memory, 0, bytes, queue->stream));
    return cuda_finish(queue, error);
}

__global__ void copy_kernel(const void *source, void *target, int size, int64_t count,
                            const __grid_constant__ walker from,
                            const __grid_constant__ walker to) {
    int64_t step = (int64_t)gridDim.x * blockDim.x;
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
        axf_store_bits(size, target, to.offset(i), axf_load_bits(size, source, from.offset(i)));
    }
}

axfold_status copy_elements(axf_queue *queue, const axf_copy *copy, axfold_error *error) {
    on_device scope(queue->device);
    unsigned blocks = (unsigned)axf_min(axf_pieces(copy->count, 256), 1 << 20);
    copy_kernel<<<blocks, 256, 0, queue->stream>>>(copy->source, copy->target, copy->size,
                                                   copy->count, make_walker(copy->from, 1),
                                                   make_walker(copy->to, 1));
    return cuda_finish(queue, error);
}

} // namespace

const axf_backend *axfold_backend_module(void) {
    static const axf_backend table = {AXFOLD_VERSION,
                                      open_queue,
                                      close_queue,
                                      follow,
                                      allocate,
                                      free_memory,
                                      staging,
                                      move,
                                      move,
                                      clear,
                                      copy_elements,
                                      cuda_sum,
                                      cuda_enclose,
                                      cuda_settle,
                                      cuda_add_exactly,
                                      cuda_settle_exactly,
                                      cuda_run,
                                      cuda_prefix,
                                      cuda_sort,
                                      cuda_sum_products,
                                      cuda_enclose_products,
                                      cuda_add_products_exactly};
    return &table;
}
