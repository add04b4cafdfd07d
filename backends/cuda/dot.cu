// The CUDA backend's fast path for products. Threads lie over the first operand as over the terms
// of a sum, and the second follows.
#include "backends/cuda/dot.cuh"
#include "backends/cuda/few.cuh"
#include "backends/cuda/outlet.cuh"

namespace {

// These leave a thread 80 registers. With a sum's 64, the compiler starts half of the loads late.
constexpr int DOT_THREADS = 256;
constexpr int DOT_RESIDENT = 768;
// The bytes of both operands that a thread has in flight. A broadcast or repeated one comes from
// the cache, so it takes twice a sum's 64 to keep the memory busy; cascades lack the registers.
constexpr int INTERVAL_BYTES = 128;
constexpr int CASCADE_BYTES = 96;
constexpr int MOST_LOADS = 8;
// The threads along a row, where rows share the second operand: a block then takes several rows,
// and all but one find it in the first-level cache.
constexpr int SHARING_DEPTH = 128;
// With that much in flight the last blocks keep the memory busy, and fewer leave less to merge.
constexpr int COLUMN_WAVES = 1;

template <typename Loader> __host__ __device__ constexpr int batch_of(axf_dot_method method) {
    int batch =
        (method == AXF_DOT_QUICK ? INTERVAL_BYTES : CASCADE_BYTES) / sizeof(typename Loader::pair);
    int most = Loader::COUNT > 1 || method != AXF_DOT_QUICK ? MOST_LOADS / 2 : MOST_LOADS;
    return batch < most ? batch : most;
}

// Few products sum exactly, so the short cut is the usual test with a constant type.
template <axf_type TYPE>
__device__ __forceinline__ void emit_rounded(const outlet &out, int64_t output, int64_t split,
                                             axf_enclosure e) {
    const axf_result &result = out.result;
    uint64_t bits = 0;
    if (out.use == outlet::SETTLE && axf_is_plain_sum(&result, TYPE) &&
        axf_certify(e, TYPE, false, 0.0, &bits)) {
        axf_store_bits(AXF_TYPE_SIZE(TYPE), result.data, output * result.place.stride[0], bits);
    } else {
        emit(out, output, split, e);
    }
}

struct dot_job {
    product_walk walk;
    tiling threads;
    outlet out;
};

// With ACROSS, the elements of a load belong to neighbouring columns, and otherwise to one.
template <typename Loader, axf_dot_method METHOD, bool ACROSS>
__global__ __launch_bounds__(DOT_THREADS,
                             DOT_RESIDENT /
                                 DOT_THREADS) void dot_kernel(const __grid_constant__ dot_job job) {
    constexpr int COLUMNS = ACROSS ? Loader::COUNT : 1;
    constexpr int PARTS = Loader::MOST_PARTS;
    axf_dot_kind kind = Loader::kind(job.walk);
    share mine(job.threads);
    axf_lane lanes[COLUMNS * PARTS];
#pragma unroll
    for (int i = 0; i < COLUMNS * PARTS; i++) {
        lanes[i] = axf_empty_lane();
    }

    auto add = [&](const typename Loader::pair &got) {
#pragma unroll
        for (int i = 0; i < Loader::COUNT * PARTS; i++) {
            if (i % PARTS < kind.parts) {
                axf_lane_add_part(METHOD, kind, job.walk.negated, &lanes[i % (COLUMNS * PARTS)],
                                  Loader::first(got, i / PARTS), Loader::second(got, i / PARTS),
                                  i % PARTS);
            }
        }
    };
    for_each_pair<Loader, batch_of<Loader>(METHOD)>(job.walk, mine.column, mine.begin, mine.end,
                                                    job.threads.y, add, [] {});

#pragma unroll
    for (int i = 0; i < COLUMNS * PARTS; i++) {
        if (i % PARTS < kind.parts) {
            axf_enclosure e =
                merge_column(job.threads, mine.y, axf_enclose_products(METHOD, &lanes[i]));
            if (mine.y == 0 && mine.column < job.threads.columns) {
                emit(job.out, mine.column * COLUMNS * kind.parts + i, mine.split, e);
            }
        }
    }
}

struct short_job {
    product_walk walk;
    int terms;
    int64_t a_offsets[FEW_TERMS + 1]; // in whole batches
    int64_t b_offsets[FEW_TERMS + 1];
    outlet out;
};

__host__ __device__ constexpr int products_at_once(axf_type type) {
    return type == AXF_F64 ? 1 : 2;
}

// For real factors with few terms.
template <axf_type TYPE, axf_dot_method METHOD>
__global__ __launch_bounds__(SHORT_THREADS, RESIDENT_THREADS / SHORT_THREADS) void short_dot_kernel(
    const __grid_constant__ short_job job) {
    constexpr int OUTPUTS = products_at_once(TYPE);
    using Loader = loader<TYPE, 1, 1, 1>;
    const product_walk &walk = job.walk;
    int64_t first = (int64_t)blockIdx.x * (OUTPUTS * SHORT_THREADS) + threadIdx.x;
    int left = (int)axf_min(job.out.result.outputs - first, OUTPUTS * SHORT_THREADS);
    int64_t a_starts[OUTPUTS];
    int64_t b_starts[OUTPUTS];
    walk.a_kept.offsets_with<OUTPUTS>(walk.b_kept, first, SHORT_THREADS, a_starts, b_starts);
    axf_lane lanes[OUTPUTS];
#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        lanes[o] = axf_empty_lane();
    }

#pragma unroll 1
    for (int from = 0; from < job.terms; from += SHORT_TERMS) {
        typename Loader::pair got[SHORT_TERMS * OUTPUTS];
#pragma unroll
        for (int i = 0; i < SHORT_TERMS * OUTPUTS; i++) {
            int t = from + i / OUTPUTS;
            int o = i % OUTPUTS;
            got[i] = Loader::load(walk, walk.a, a_starts[o] + job.a_offsets[t], walk.b,
                                  b_starts[o] + job.b_offsets[t],
                                  t < job.terms && o * SHORT_THREADS < left);
        }
#pragma unroll
        for (int i = 0; i < SHORT_TERMS * OUTPUTS; i++) {
            axf_lane_add_product(METHOD, &lanes[i % OUTPUTS], got[i].a.elements[0],
                                 got[i].b.elements[0]);
        }
    }

#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        if (o * SHORT_THREADS < left) {
            emit_rounded<TYPE>(job.out, first + o * SHORT_THREADS, 0,
                               axf_enclose_products(METHOD, &lanes[o]));
        }
    }
}

// A call on its way to a kernel.
struct request {
    axf_queue *queue;
    const axf_products &products;
    const outlet &out;
    axfold_error *error;
};

template <axf_type TYPE, axf_dot_method METHOD> axfold_status launch_short(const request &r) {
    const axf_products &p = r.products;
    short_job job = {make_product_walk(p, 1, 1), (int)p.terms, {}, {}, r.out};
    for (int t = 0; t < job.terms; t++) {
        job.a_offsets[t] = axf_offset(&p.a.reduced, t);
        job.b_offsets[t] = axf_offset(&p.b.reduced, t);
    }
    int64_t blocks = axf_pieces(p.columns, products_at_once(TYPE) * SHORT_THREADS);
    short_dot_kernel<TYPE, METHOD><<<(unsigned)blocks, SHORT_THREADS, 0, r.queue->stream>>>(job);
    return AXFOLD_OK;
}

template <typename Loader, axf_dot_method METHOD, bool ACROSS = false>
axfold_status launch(const request &r) {
    const axf_products &p = r.products;
    int across = ACROSS ? Loader::COUNT : 1;
    int along = ACROSS ? 1 : Loader::COUNT;
    bool sharing = p.b.kept.stride[0] == 0 && p.b.kept.extent[0] >= 8 * DOT_THREADS / SHARING_DEPTH;
    tiling t = choose_tiling(r.queue->processors, axf_as_terms(&p, &p.a), across, along,
                             batch_of<Loader>(METHOD),
                             {DOT_THREADS, DOT_RESIDENT, sharing ? SHARING_DEPTH : DOT_THREADS,
                              ACROSS ? COLUMN_WAVES : thread_limits{}.waves});
    dot_job job = {make_product_walk(p, across, along), t, {}};
    AXF_TRY(open_splits(r.queue, t.splits, r.out, &job.out, r.error));
    dot_kernel<Loader, METHOD, ACROSS>
        <<<(unsigned)t.blocks(), t.threads(), 0, r.queue->stream>>>(job);
    close_splits(r.queue, t.splits, job.out, r.out);
    return AXFOLD_OK;
}

// Takes packs along the axis that a has together, if b has it together too or is broadcast there.
template <axf_type TYPE, axf_dot_method METHOD, int A_PARTS, int B_PARTS, int PARTS,
          axf_type B_TYPE = TYPE>
axfold_status choose_fetch(const request &r) {
    using packs = loader<TYPE, A_PARTS, B_PARTS, PARTS, fetch::PACKS, B_TYPE>;
    using pack_of_a = loader<TYPE, A_PARTS, B_PARTS, PARTS, fetch::PACK_OF_A, B_TYPE>;
    constexpr int COUNT = packs::COUNT;
    // A precise float32 sum is too rare to be worth more kernels.
    if constexpr (METHOD != AXF_DOT_FINE) {
        axf_terms a = axf_as_terms(&r.products, &r.products.a);
        axf_terms b = axf_as_terms(&r.products, &r.products.b);
        bool across = !axf_runs_along_terms(&a);
        auto aligned = [&](const axf_terms &x, int parts) {
            return packs_align(x, across ? x.kept : x.reduced, across ? x.reduced : x.kept, COUNT,
                               parts);
        };
        if (aligned(a, A_PARTS) && aligned(b, B_PARTS)) {
            return across ? launch<packs, METHOD, (COUNT > 1)>(r) : launch<packs, METHOD>(r);
        }
        if constexpr (COUNT > 1) {
            if (aligned(a, A_PARTS) && (across ? b.kept : b.reduced).stride[0] == 0) {
                return across ? launch<pack_of_a, METHOD, true>(r) : launch<pack_of_a, METHOD>(r);
            }
        }
    }
    return launch<loader<TYPE, A_PARTS, B_PARTS, PARTS, fetch::SINGLE, B_TYPE>, METHOD>(r);
}

template <axf_type TYPE, axf_dot_method METHOD> axfold_status choose_parts(const request &r) {
    const axf_products &p = r.products;
    if (p.a.parts == 1) {
        return p.terms <= FEW_TERMS ? launch_short<TYPE, METHOD>(r)
                                    : choose_fetch<TYPE, METHOD, 1, 1, 1>(r);
    }
    return p.b.parts == 1 ? choose_fetch<TYPE, METHOD, 2, 1, 2>(r)
           : p.parts == 1 ? choose_fetch<TYPE, METHOD, 2, 2, 1>(r)
                          : choose_fetch<TYPE, METHOD, 2, 2, 2>(r);
}

// For float32 data with float64 weights, which is what a literal is.
template <int A_PARTS> axfold_status launch_weighted(const request &r) {
    return choose_fetch<AXF_F32, AXF_DOT_WIDE, A_PARTS, 1, A_PARTS, AXF_F64>(r);
}

axfold_status choose_kernel(const request &r) {
    const axf_products &p = r.products;
    if (p.a.type == AXF_F32 && p.b.type == AXF_F64 && p.b.parts == 1 && p.parts == p.a.parts) {
        return p.a.parts == 1 ? launch_weighted<1>(r) : launch_weighted<2>(r);
    }
    if (p.a.type != p.b.type || p.a.type < AXF_F32 || p.a.parts < p.b.parts) {
        return launch<any_loader, AXF_DOT_WIDE>(r);
    }
    return p.a.type == AXF_F64 ? choose_parts<AXF_F64, AXF_DOT_WIDE>(r)
           : p.precise         ? choose_parts<AXF_F32, AXF_DOT_FINE>(r)
                               : choose_parts<AXF_F32, AXF_DOT_QUICK>(r);
}

} // namespace

axfold_status cuda_sum_products(axf_queue *queue, const axf_products *products,
                                const axf_result *result, axf_doubts *doubts, axfold_error *error) {
    on_device scope(queue->device);
    outlet out;
    AXF_TRY(open_outlet(queue, *result, &out, error));
    AXF_TRY(choose_kernel({queue, *products, out, error}));
    return close_outlet(queue, out, doubts, error);
}

axfold_status cuda_enclose_products(axf_queue *queue, const axf_products *products,
                                    double *enclosures, axfold_error *error) {
    on_device scope(queue->device);
    outlet out = merging_outlet(enclosures, products->columns * products->parts);
    AXF_TRY(choose_kernel({queue, *products, out, error}));
    return cuda_finish(queue, error);
}
