// What the CUDA backend's files share on the host side.
#pragma once

#include "backends/backend.h"

#include <cuda_runtime.h>

// What kernels tally. It is all zero between calls.
struct tallies {
    unsigned long long doubts;
    unsigned long long skipped;
    unsigned long long overflow; // AXF_NO_OVERFLOW less the lowest index, so that zero means none
};

// A buffer that only grows.
struct buffer {
    void *data;
    size_t size;
};

struct axf_queue {
    int device;
    int processors;
    cudaStream_t stream;

    cudaMemPool_t pool;
    tallies *tally;
    // In host memory. A kernel sets it when it touches the tallies, so that the usual call ends
    // without a copy.
    volatile int *tallied;
    tallies *fetched; // pinned, which makes that copy quicker
    buffer partials;
    buffer doubts;
    buffer staging;
};

axfold_status cuda_check(cudaError_t code, axfold_error *error);
#define CUDA_TRY(call) AXF_TRY(cuda_check(call, error))

// Makes a device current for a scope, and leaves the host's own choice as it was.
class on_device {
  public:
    explicit on_device(int device) {
        changed_ = cudaGetDevice(&before_) == cudaSuccess && before_ != device &&
                   cudaSetDevice(device) == cudaSuccess;
    }
    ~on_device() {
        if (changed_) {
            cudaSetDevice(before_);
        }
    }
    on_device(const on_device &) = delete;
    on_device &operator=(const on_device &) = delete;

  private:
    int before_ = 0;
    bool changed_;
};

// Makes a device buffer at least this large. Its contents are lost.
axfold_status cuda_reserve(axf_queue *queue, buffer *space, size_t size, axfold_error *error);
// Waits for the kernels launched so far.
axfold_status cuda_finish(axf_queue *queue, axfold_error *error);
// The same, and takes their tallies.
axfold_status cuda_collect(axf_queue *queue, tallies *taken, axfold_error *error);

axfold_status cuda_run(axf_queue *queue, axf_kernel kernel, const void *job, int64_t items,
                       axfold_error *error);
axfold_status cuda_prefix(axf_queue *queue, int64_t *counts, int64_t length, axfold_error *error);
axfold_status cuda_sort(axf_queue *queue, axf_pairs *pairs, int bits, axfold_error *error);
axfold_status cuda_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                       axf_doubts *doubts, axfold_error *error);
axfold_status cuda_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                           axfold_error *error);
axfold_status cuda_settle(axf_queue *queue, double *enclosures, int parts, const axf_result *result,
                          axf_doubts *doubts, axfold_error *error);
axfold_status cuda_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                               int64_t *words, axfold_error *error);
axfold_status cuda_sum_products(axf_queue *queue, const axf_products *products,
                                const axf_result *result, axf_doubts *doubts, axfold_error *error);
axfold_status cuda_enclose_products(axf_queue *queue, const axf_products *products,
                                    double *enclosures, axfold_error *error);
axfold_status cuda_add_products_exactly(axf_queue *queue, const axf_products *products,
                                        const axf_picks *picks, int64_t *words,
                                        axfold_error *error);
axfold_status cuda_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                  int64_t *words, const axf_result *result,
                                  const axf_indices *indices, int64_t *overflow,
                                  axfold_error *error);
