// For a recurrence's own walk on the cuda backend: see common/spin_sums.h.
//
// A block of AXF_CUDA_SPIN_THREADS threads is a group, and each thread has SPINS spins in its
// registers. Every thread of the block hands its terms to spin_sums::add, output after output, and
// calls finish at the end.
//
// A warp rounds its terms to two fixed-point windows below the largest of them, which takes six
// operations a term, and then adds integers across its lanes, which takes an instruction each. Lane
// n keeps the outcome for the n-th output, so that the block merges its warps once in 32 outputs.
#pragma once

#include "backends/common/spin_sums.h"

template <int SPINS> class spin_sums {
    static constexpr int THREADS = AXF_CUDA_SPIN_THREADS;
    static constexpr unsigned ALL = 0xffffffff;

    // Terms are below 2^(e + 1) if e is the largest exponent. A window that starts at 1.5 times
    // 2^(e + HEADROOM) then keeps its exponent, whatever a thread adds to it.
    static constexpr int HEADROOM = SPINS <= 1 ? 3 : SPINS <= 3 ? 4 : SPINS <= 7 ? 5 : 6;
    static_assert(SPINS <= 15, "the windows need more headroom");
    // What the first window leaves of a term is at most 2^-53 of its own power of two.
    static constexpr int APART = 54 - HEADROOM;
    // The exponent field from which the sum of a warp's terms could overflow.
    static constexpr int TOO_LARGE = 2047 - 16;
    // A window's count is below 2^51, so 32 of either half of it fit an int.
    static constexpr int HALF = 26;

  public:
    __device__ explicit spin_sums(const axf_spin_pass &pass)
        : pass_(pass), first_((int64_t)blockIdx.x * (THREADS * SPINS) + threadIdx.x),
          live_((int)axf_clamp((pass.spins - first_ + THREADS - 1) / THREADS, 0, SPINS)),
          whole_(((int64_t)blockIdx.x + 1) * (THREADS * SPINS) <= pass.spins) {}

    // Whether the thread has an i-th spin. The terms of those that it lacks are ignored.
    __device__ bool has(int i) const {
        return i < live_;
    }
    // That spin's number in the launch; or if it lacks one, that of the block's first. Store no
    // state before finish, which waits until the whole block has read its own.
    __device__ int64_t spin(int i) const {
        return has(i) ? first_ + i * THREADS : first_ - threadIdx.x;
    }

    __device__ __forceinline__ void add(const double (&terms)[SPINS]) {
        if (!pass_.enclosures) {
            keep(terms);
        } else if (whole_) {
            enclose(terms);
        } else {
            double own[SPINS];
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                own[i] = has(i) ? terms[i] : 0.0;
            }
            enclose(own);
        }
        taken_++;
        if (taken_ % 32 == 0 && pass_.enclosures) {
            merge_warps(pass_, kept_, taken_ - 32, 32);
        }
    }

    __device__ void finish() {
        if (taken_ % 32 != 0 && pass_.enclosures) {
            merge_warps(pass_, kept_, taken_ - taken_ % 32, taken_ % 32);
        }
        __syncthreads();
    }

  private:
    // A warp's sum.
    struct windows {
        int field;     // the exponent field of the largest term
        int counts[4]; // the high and low halves of each window's count
        int lost;      // some term had bits below the second window
    };
    // In place of `lost`, where the field is too large.
    enum { PLUS_INFINITY = 1, MINUS_INFINITY = 2 };

    static __device__ __forceinline__ int warp_sum(int x) {
#if __CUDA_ARCH__ >= 800
        return __reduce_add_sync(ALL, x);
#else
        for (int apart = 16; apart > 0; apart /= 2) {
            x += __shfl_xor_sync(ALL, x, apart);
        }
        return x;
#endif
    }

    static __device__ __forceinline__ unsigned warp_max(unsigned x) {
#if __CUDA_ARCH__ >= 800
        return __reduce_max_sync(ALL, x);
#else
        for (int apart = 16; apart > 0; apart /= 2) {
            x = max(x, __shfl_xor_sync(ALL, x, apart));
        }
        return x;
#endif
    }

    // The exponent field of a window. The lowest counts single subnormals, and so loses nothing.
    static __device__ __forceinline__ int window_field(int field, int window) {
        return max(field + HEADROOM - window * APART, 1);
    }

    static __device__ __forceinline__ double window_start(int field, int window) {
        return __hiloint2double(window_field(field, window) << 20 | 1 << 19, 0);
    }

    // The worth of one count.
    static __device__ double window_unit(int field, int window) {
        return __hiloint2double(window_field(field, window) << 20, 0) * 0x1p-52;
    }

    static __device__ __forceinline__ void count(double end, double start, int *halves) {
        long long units = __double_as_longlong(end) - __double_as_longlong(start);
        halves[0] = warp_sum((int)(units >> HALF));
        halves[1] = warp_sum((int)units & ((1 << HALF) - 1));
    }

    __device__ __forceinline__ void enclose(const double (&terms)[SPINS]) {
        unsigned top = 0;
#pragma unroll
        for (int i = 0; i < SPINS; i++) {
            top = max(top, (unsigned)__double2hiint(terms[i]) << 1);
        }
        windows w = {(int)(warp_max(top) >> 21), {}, 0};
        if (w.field < TOO_LARGE) {
            const double high_start = window_start(w.field, 0);
            const double low_start = window_start(w.field, 1);
            double high = high_start;
            double low = low_start;
            bool lost = false;
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                double next_high = __dadd_rn(high, terms[i]);
                double left = __dsub_rn(terms[i], next_high - high);
                double next_low = low + left;
                lost |= next_low - low != left;
                high = next_high;
                low = next_low;
            }
            count(high, high_start, w.counts);
            count(low, low_start, w.counts + 2);
            w.lost = __any_sync(ALL, lost) != 0;
        } else {
            int plus = 0;
            int minus = 0;
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                plus |= !(terms[i] <= DBL_MAX);
                minus |= !(terms[i] >= -DBL_MAX);
            }
            w.lost = (__any_sync(ALL, plus) ? PLUS_INFINITY : 0) |
                     (__any_sync(ALL, minus) ? MINUS_INFINITY : 0);
        }
        if (threadIdx.x % 32 == taken_ % 32) {
            kept_ = w;
        }
    }

    static __device__ axf_enclosure enclosure_of(const windows &w) {
        axf_enclosure e = {};
        if (w.field >= TOO_LARGE) {
            e.sum = (w.lost & PLUS_INFINITY ? (double)INFINITY : 0.0) -
                    (w.lost & MINUS_INFINITY ? (double)INFINITY : 0.0);
            e.slack = (double)NAN;
            return e;
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            double units = (double)w.counts[i] * (i % 2 ? 1 : 1 << HALF);
            double worth = units * window_unit(w.field, i / 2);
            AXF_CASCADE(double, fabs, e.sum, e.rest, e.slack, worth);
        }
        // Each term lost at most half a unit.
        e.slack += w.lost ? 16 * SPINS * window_unit(w.field, 1) : 0.0;
        return e;
    }

    static __device__ __noinline__ void merge_warps(const axf_spin_pass &pass, windows kept,
                                                    unsigned first_output, unsigned outputs) {
        __shared__ double fields[AXF_ENCLOSURE_FIELDS * THREADS];
        axf_enclosure e = enclosure_of(kept);
        __syncthreads();
        axf_put_enclosure(fields, THREADS, threadIdx.x, e);
        __syncthreads();
        if (threadIdx.x < outputs) {
            for (int other = threadIdx.x + 32; other < THREADS; other += 32) {
                e = axf_merge(e, axf_get_enclosure(fields, THREADS, other));
            }
            axf_put_spin_enclosure(&pass, blockIdx.x, first_output + threadIdx.x, e);
        }
    }

    __device__ __forceinline__ void keep(const double (&terms)[SPINS]) const {
        double *row = axf_spin_row(&pass_, pass_.first * pass_.sums + taken_);
        if (row) {
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                if (has(i)) {
                    row[first_ + i * THREADS] = terms[i];
                }
            }
        }
    }

    const axf_spin_pass &pass_; // in a __grid_constant__ job
    const int64_t first_;
    const int live_;
    const bool whole_;
    unsigned taken_ = 0;
    windows kept_ = {};
};
