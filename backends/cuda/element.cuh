// An element of a dense matrix that is being sifted, as its bits.
#pragma once

#include "backends/common/sift.h"

#include <type_traits>

constexpr int WARP = 32;
constexpr unsigned EVERY_LANE = 0xffffffff;

template <int SIZE, int PARTS> struct element {
    using real = std::conditional_t<
        SIZE == 1, uint8_t,
        std::conditional_t<SIZE == 2, uint16_t, std::conditional_t<SIZE == 4, uint32_t, uint64_t>>>;
    static constexpr int REGISTERS = (SIZE * PARTS + 3) / 4;
    real part[PARTS];

    static __device__ __forceinline__ element load(const element *from) {
        element x;
#pragma unroll
        for (int p = 0; p < PARTS; p++) {
            x.part[p] = __ldg(&from->part[p]);
        }
        return x;
    }

    // With a narrow stride and a constant k, the address is a single instruction.
    static __device__ __forceinline__ element load(const element *from, int stride, int k) {
        return load((const element *)((const char *)from + (int64_t)stride * (k * SIZE * PARTS)));
    }

    __device__ __forceinline__ bool is_kept(const axf_sieve &sieve) const {
        return axf_passes(&sieve, SIZE, part[0]) || axf_passes(&sieve, SIZE, part[PARTS - 1]);
    }
};
