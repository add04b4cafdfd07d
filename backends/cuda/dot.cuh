// How threads find and load the factors of their products.
#pragma once

#include "backends/common/dot.h"
#include "backends/cuda/walk.cuh"

#include <algorithm>

struct product_walk {
    const void *a;
    const void *b;
    axf_dot_kind kind;
    unsigned negated;
    walker a_kept;
    walker b_kept;
    walker a_reduced;
    walker b_reduced;
};

// Numbers the columns in packs of `across`, and the terms in packs of `along`.
inline product_walk make_product_walk(const axf_products &p, int across, int along) {
    return {p.a.data,
            p.b.data,
            axf_any_dot(&p),
            p.negated,
            make_walker(p.a.kept, across),
            make_walker(p.b.kept, across),
            make_walker(p.a.reduced, along),
            make_walker(p.b.reduced, along)};
}

enum class fetch {
    SINGLE,   // an element of each, a number at a time
    PACKS,    // 16 aligned bytes of the wider, and as many elements of the other
    PACK_OF_A // the same of a, all for one element of b
};

// A loader brings a pair of COUNT elements from each operand, or zeros, which add nothing. Element
// e of them is first(pair, e) times second(pair, e). This one is for types known beforehand.
template <axf_type TYPE, int A_PARTS, int B_PARTS, int PARTS, fetch HOW = fetch::SINGLE,
          axf_type B_TYPE = TYPE>
struct loader {
    static constexpr bool GENERAL = false;
    static constexpr int MOST_PARTS = PARTS;
    static constexpr int WIDEST =
        std::max(AXF_TYPE_SIZE(TYPE) * A_PARTS, AXF_TYPE_SIZE(B_TYPE) * B_PARTS);
    static constexpr int COUNT = HOW == fetch::SINGLE ? 1 : 16 / WIDEST;
    static constexpr int B_COUNT = HOW == fetch::PACKS ? COUNT : 1;
    struct pair {
        pack<TYPE, COUNT * A_PARTS> a;
        pack<B_TYPE, B_COUNT * B_PARTS> b;
    };

    template <axf_type OF, int NUMBERS, bool ALIGNED>
    __device__ __forceinline__ static pack<OF, NUMBERS> numbers(const void *data, int64_t at,
                                                                bool wanted) {
        if constexpr (ALIGNED) {
            return pack<OF, NUMBERS>::at(data, at, wanted);
        } else {
            pack<OF, NUMBERS> got;
#pragma unroll
            for (int i = 0; i < NUMBERS; i++) {
                got.elements[i] = pack<OF, 1>::at(data, at + i, wanted).elements[0];
            }
            return got;
        }
    }
    __device__ __forceinline__ static axf_dot_kind kind(const product_walk &) {
        return {TYPE, B_TYPE, A_PARTS, B_PARTS, PARTS};
    }
    __device__ __forceinline__ static pair load(const product_walk &, const void *a, int64_t a_at,
                                                const void *b, int64_t b_at, bool wanted) {
        return {numbers<TYPE, COUNT * A_PARTS, HOW != fetch::SINGLE>(a, a_at, wanted),
                numbers<B_TYPE, B_COUNT * B_PARTS, HOW == fetch::PACKS>(b, b_at, wanted)};
    }
    __device__ __forceinline__ static axf_number first(const pair &got, int e) {
        return axf_load_number(TYPE, A_PARTS, got.a.elements, e * A_PARTS);
    }
    __device__ __forceinline__ static axf_number second(const pair &got, int e) {
        return axf_load_number(B_TYPE, B_PARTS, got.b.elements, e % B_COUNT * B_PARTS);
    }
};

// For any two types.
struct any_loader {
    static constexpr bool GENERAL = true;
    static constexpr int MOST_PARTS = 2;
    static constexpr int COUNT = 1;
    struct pair {
        axf_number a;
        axf_number b;
    };

    __device__ __forceinline__ static axf_dot_kind kind(const product_walk &walk) {
        return walk.kind;
    }
    __device__ __forceinline__ static pair load(const product_walk &walk, const void *a,
                                                int64_t a_at, const void *b, int64_t b_at,
                                                bool wanted) {
        if (!wanted) {
            return {};
        }
        return {axf_load_number(walk.kind.a_type, walk.kind.a_parts, a, a_at),
                axf_load_number(walk.kind.b_type, walk.kind.b_parts, b, b_at)};
    }
    __device__ __forceinline__ static axf_number first(const pair &got, int) {
        return got.a;
    }
    __device__ __forceinline__ static axf_number second(const pair &got, int) {
        return got.b;
    }
};

// As for_each_pack: calls take(pair) for a thread's share of a column, and done() after each batch.
template <typename Loader, int BATCH, typename Take, typename Done>
__device__ __forceinline__ void for_each_pair(const product_walk &walk, int64_t column,
                                              int64_t first, int64_t end, int step, Take take,
                                              Done done) {
    using pair = typename Loader::pair;
    axf_dot_kind kind = Loader::kind(walk);
    int64_t a_start;
    int64_t b_start;
    walk.a_kept.offsets_with<1>(walk.b_kept, column, 0, &a_start, &b_start);
    const void *a = axf_element(kind.a_type, walk.a, a_start);
    const void *b = axf_element(kind.b_type, walk.b, b_start);

    if (!Loader::GENERAL && walk.a_reduced.quotients == 0) {
        int64_t a_jump = step * walk.a_reduced.stride;
        int64_t b_jump = step * walk.b_reduced.stride;
        const void *a_next = axf_element(kind.a_type, a, first * walk.a_reduced.stride);
        const void *b_next = axf_element(kind.b_type, b, first * walk.b_reduced.stride);
#pragma unroll 1
        for (; first + (BATCH - 1) * step < end; first += BATCH * step) {
            pair got[BATCH];
#pragma unroll
            for (int u = 0; u < BATCH; u++) {
                got[u] = Loader::load(walk, a_next, 0, b_next, 0, true);
                a_next = axf_element(kind.a_type, a_next, a_jump);
                b_next = axf_element(kind.b_type, b_next, b_jump);
            }
#pragma unroll
            for (int u = 0; u < BATCH; u++) {
                take(got[u]);
            }
            done();
        }
    }
    // Offsets take registers too.
    constexpr int FEWER = BATCH > 4 ? BATCH / 2 : BATCH;
#pragma unroll 1
    for (; first < end; first += FEWER * step) {
        int64_t a_at[FEWER];
        int64_t b_at[FEWER];
        walk.a_reduced.offsets_with<FEWER>(walk.b_reduced, first, step, a_at, b_at);
        int left = (int)axf_min(end - first, FEWER * step);
        pair got[FEWER];
#pragma unroll
        for (int u = 0; u < FEWER; u++) {
            got[u] = Loader::load(walk, a, a_at[u], b, b_at[u], u * step < left);
        }
#pragma unroll
        for (int u = 0; u < FEWER; u++) {
            take(got[u]);
        }
        done();
    }
}
