// How threads are laid over a reduction, and how they find their elements.
#pragma once

#include "backends/common/layout.h"

#include <type_traits>

// axf_offset without divisions, which a GPU does in software. The offset of n is
// n * stride + the sum of quotient[d] * jump[d], each quotient being the last one over an extent.
struct walker {
    int quotients;
    int64_t stride;
    uint64_t magic[AXF_MAX_DIMS - 1];
    int64_t jump[AXF_MAX_DIMS - 1];
    uint8_t shift[AXF_MAX_DIMS - 1];

    template <int COUNT>
    __device__ __forceinline__ void offsets(int64_t first, int64_t step, int64_t *out) const {
        uint64_t rest[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            rest[i] = first + i * step;
            out[i] = first * stride + i * (step * stride);
        }
#pragma unroll 1
        for (int d = 0; d < quotients; d++) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                rest[i] = __umul64hi(rest[i], magic[d]) >> shift[d];
                out[i] += (int64_t)rest[i] * jump[d];
            }
        }
    }

    // The same in this array and in another with the same extents, which shares the quotients.
    template <int COUNT>
    __device__ __forceinline__ void offsets_with(const walker &other, int64_t first, int64_t step,
                                                 int64_t *out, int64_t *others) const {
        uint64_t rest[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            rest[i] = first + i * step;
            out[i] = first * stride + i * (step * stride);
            others[i] = first * other.stride + i * (step * other.stride);
        }
#pragma unroll 1
        for (int d = 0; d < quotients; d++) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                rest[i] = __umul64hi(rest[i], magic[d]) >> shift[d];
                out[i] += (int64_t)rest[i] * jump[d];
                others[i] += (int64_t)rest[i] * other.jump[d];
            }
        }
    }

    __device__ __forceinline__ int64_t offset(int64_t number) const {
        int64_t out;
        offsets<1>(number, 0, &out);
        return out;
    }
};

// Numbers the dims in packs of `pack` elements along the first axis.
inline walker make_walker(axf_dims dims, int pack) {
    dims.extent[0] /= pack;
    dims.stride[0] *= pack;
    int first = dims.rank > 1 && dims.extent[0] == 1;
    walker w = {};
    w.stride = dims.stride[first];
    for (int d = first; d + 1 < dims.rank; d++, w.quotients++) {
        // Exact for numbers below 2^63, with 2^(bits - 1) < extent <= 2^bits.
        uint64_t extent = dims.extent[d];
        int bits = 64 - __builtin_clzll(extent - 1);
        w.magic[w.quotients] =
            (uint64_t)((((unsigned __int128)1 << (63 + bits)) + extent - 1) / extent);
        w.shift[w.quotients] = (uint8_t)(bits - 1);
        w.jump[w.quotients] = dims.stride[d + 1] - dims.extent[d] * dims.stride[d];
    }
    return w;
}

// A block's threads are numbered x fastest, then y, then z. Each (z, x) has a column, which is an
// output or a pack of them, and the y threads share its terms. Taking x and y as the memory has
// them makes neighbouring threads read neighbouring elements, whatever the shape. Where that gives
// too few blocks, the terms are also split among blocks.
struct tiling {
    int x;
    int y;
    int z;
    int64_t columns;
    int64_t length; // terms, or packs of them, in a column
    int64_t span;   // of those in a split
    int64_t splits;
    int64_t blocks_across;

    int threads() const {
        return x * y * z;
    }
    int64_t blocks() const {
        return blocks_across * splits;
    }

    // Aims at `blocks` in all, with a thread taking from `least` to `most` terms.
    void split(int64_t blocks, int64_t least, int64_t most) {
        blocks_across = axf_pieces(columns, (int64_t)x * z);
        int64_t each = axf_pieces(length, y);
        int64_t taken = axf_pieces(each, axf_max(1, blocks / blocks_across));
        span = axf_clamp(taken, least, most) * y;
        splits = axf_pieces(length, span);
    }
};

// One thread's share of a tiling.
struct share {
    int y;
    int64_t column;
    int64_t split;
    int64_t begin;
    int64_t end; // not above begin for a thread with no column

    __device__ __forceinline__ explicit share(const tiling &t) {
        unsigned row = threadIdx.x / t.x;
        unsigned across = blockIdx.x % (unsigned)t.blocks_across;
        y = row % t.y;
        column = ((int64_t)across * t.z + row / t.y) * t.x + threadIdx.x % t.x;
        split = blockIdx.x / (unsigned)t.blocks_across;
        begin = split * t.span + y;
        end = column < t.columns ? axf_min((split + 1) * t.span, t.length) : 0;
    }
};

inline int power_of_two_below(int64_t limit) {
    return 1 << (63 - __builtin_clzll(axf_clamp(limit, 1, 1024)));
}

// COUNT elements that load as one. All zeros adds nothing to a sum.
template <axf_type TYPE, int COUNT> struct alignas(AXF_TYPE_SIZE(TYPE) * COUNT) pack {
    static constexpr int SIZE = AXF_TYPE_SIZE(TYPE);
    using whole = std::conditional_t<
        SIZE == 1, uint8_t,
        std::conditional_t<SIZE == 2, uint16_t, std::conditional_t<SIZE == 4, uint32_t, uint64_t>>>;
    std::conditional_t<TYPE == AXF_F32, float, std::conditional_t<TYPE == AXF_F64, double, whole>>
        elements[COUNT];

    __device__ __forceinline__ static pack at(const void *data, int64_t offset, bool wanted) {
        using raw = std::conditional_t<
            sizeof(pack) == 16, uint4,
            std::conditional_t<sizeof(pack) == 8, uint2,
                               std::conditional_t<sizeof(pack) == 4, uint32_t, whole>>>;
        raw bits = wanted ? __ldg((const raw *)axf_element(TYPE, data, offset)) : raw{};
        pack loaded;
        memcpy(&loaded, &bits, sizeof loaded);
        return loaded;
    }
};

// Calls take(pack, offset) for a thread's share of a column, in batches whose loads are all under
// way before the first is used, and done() after each batch. The last is filled up with zeros,
// whose offset is negative.
template <typename Pack, int BATCH, typename Take, typename Done>
__device__ __forceinline__ void for_each_pack(const void *data, const walker &walk, int64_t first,
                                              int64_t end, int step, Take take, Done done) {
    // Evenly spaced terms need neither bounds nor divisions.
    int64_t jump = step * walk.stride;
    for (int64_t at = first * walk.stride; walk.quotients == 0 && first + (BATCH - 1) * step < end;
         first += BATCH * step, at += BATCH * jump) {
        Pack got[BATCH];
#pragma unroll
        for (int u = 0; u < BATCH; u++) {
            got[u] = Pack::at(data, at + u * jump, true);
        }
#pragma unroll
        for (int u = 0; u < BATCH; u++) {
            take(got[u], at + u * jump);
        }
        done();
    }
    // Offsets take registers too.
    constexpr int FEWER = BATCH > 4 ? BATCH / 2 : BATCH;
    for (; first < end; first += FEWER * step) {
        int64_t at[FEWER];
        walk.offsets<FEWER>(first, step, at);
        int left = (int)axf_min(end - first, FEWER * step);
        Pack got[FEWER];
#pragma unroll
        for (int u = 0; u < FEWER; u++) {
            got[u] = Pack::at(data, at[u], u * step < left);
        }
#pragma unroll
        for (int u = 0; u < FEWER; u++) {
            take(got[u], u * step < left ? at[u] : -1);
        }
        done();
    }
}

// Calls work(std::integral_constant<axf_type, type>).
template <typename Work> void with_type(axf_type type, Work work) {
    switch (type) {
#define AXF_CASE(name)                                                                             \
    case name:                                                                                     \
        return work(std::integral_constant<axf_type, name>());
        AXF_EACH_TYPE(AXF_CASE)
#undef AXF_CASE
    }
}
