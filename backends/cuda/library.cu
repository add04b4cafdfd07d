// Prefix sums and sorts, from CUB.
#include "backends/cuda/queue.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

namespace {

// CUB is called twice: to learn the working memory that it needs, and with that.
template <typename Call> axfold_status with_room(axf_queue *queue, Call call, axfold_error *error) {
    on_device scope(queue->device);
    size_t bytes = 0;
    CUDA_TRY(call(nullptr, bytes));
    AXF_TRY(cuda_reserve(queue, &queue->partials, bytes + 1, error));
    CUDA_TRY(call(queue->partials.data, bytes));
    return cuda_finish(queue, error);
}

template <typename Key, typename Ticket>
axfold_status sort(axf_queue *queue, axf_pairs *pairs, int bits, axfold_error *error) {
    cub::DoubleBuffer<Key> keys((Key *)pairs->keys, (Key *)pairs->spare_keys);
    cub::DoubleBuffer<Ticket> tickets((Ticket *)pairs->tickets, (Ticket *)pairs->spare_tickets);
    auto call = [&](void *room, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(room, bytes, keys, tickets, pairs->count, 0, bits,
                                               queue->stream);
    };
    AXF_TRY(with_room(queue, call, error));
    if (keys.selector) {
        axf_swap_pairs(pairs);
    }
    return AXFOLD_OK;
}

} // namespace

axfold_status cuda_prefix(axf_queue *queue, int64_t *counts, int64_t length, axfold_error *error) {
    auto call = [&](void *room, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(room, bytes, counts, counts, length, queue->stream);
    };
    return with_room(queue, call, error);
}

axfold_status cuda_sort(axf_queue *queue, axf_pairs *pairs, int bits, axfold_error *error) {
    if (pairs->key_size == 8) {
        return sort<uint64_t, uint64_t>(queue, pairs, bits, error);
    }
    return pairs->ticket_size == 8 ? sort<uint32_t, uint64_t>(queue, pairs, bits, error)
                                   : sort<uint32_t, uint32_t>(queue, pairs, bits, error);
}
