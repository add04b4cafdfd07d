// The CUDA backend's fast path.
#include "backends/common/lane.h"
#include "backends/cuda/few.cuh"
#include "backends/cuda/outlet.cuh"

namespace {

template <axf_type TYPE>
__device__ __forceinline__ void emit_quickly(const outlet &out, int64_t output, int64_t split,
                                             axf_enclosure e) {
    const axf_result &result = out.result;
    if (out.use != outlet::SETTLE || !axf_is_plain_sum(&result, TYPE) ||
        !axf_store_if_exact(TYPE, e, result.data, output * result.place.stride[0])) {
        emit(out, output, split, e);
    }
}

// What one load brings.
enum class loads { ONE, TERMS, OUTPUTS, ONE_UNLESS_NAN };

__host__ __device__ constexpr int pack_size(axf_type type, loads kind) {
    int most = 16 / AXF_TYPE_SIZE(type);
    return kind == loads::TERMS ? most : kind == loads::OUTPUTS ? (most < 4 ? most : 4) : 1;
}

struct reduction {
    const void *data;
    bool paired;
    // Each output's terms are one unbroken row of this length that starts anywhere; otherwise 0.
    int64_t ragged;
    tiling threads;
    walker kept;
    walker reduced;
    outlet out;
};

template <axf_type TYPE, loads KIND>
__global__ __launch_bounds__(MAX_THREADS, RESIDENT_THREADS / MAX_THREADS) void sum_kernel(
    const __grid_constant__ reduction job) {
    constexpr int PACK = pack_size(TYPE, KIND);
    constexpr int LANES = KIND == loads::OUTPUTS ? PACK : 1;
    using piece = pack<TYPE, PACK>;
    constexpr int BATCH = batch_size(sizeof(piece));

    share mine(job.threads);
    const void *data = axf_element(TYPE, job.data, job.kept.offset(mine.column));
    axf_lane lanes[LANES];
#pragma unroll
    for (int i = 0; i < LANES; i++) {
        lanes[i] = axf_empty_lane();
    }

    if (KIND == loads::TERMS && job.ragged && mine.end > 0) {
        // The packs cover the aligned middle of the row, and the first split takes its two ends.
        int64_t head = -(uintptr_t)data % sizeof(piece) / axf_size(TYPE);
        int64_t packs = (job.ragged - head) / PACK;
        if (mine.split == 0) {
            for (int64_t i = mine.y; i < job.ragged - packs * PACK; i += job.threads.y) {
                axf_lane_add(TYPE, &lanes[0], data, i < head ? i : i + packs * PACK);
            }
        }
        data = axf_element(TYPE, data, head);
        mine.end = axf_min(mine.end, packs);
    }

    auto add = [&](piece got, int64_t at) {
        if constexpr (KIND == loads::ONE_UNLESS_NAN) {
            piece both[] = {
                got, piece::at(data, at + axf_partner(true, mine.column), job.paired && at >= 0)};
            axf_lane_add_unless_nan(TYPE, &lanes[0], both, 0, 1);
        } else {
#pragma unroll
            for (int i = 0; i < PACK; i++) {
                axf_lane_add(TYPE, &lanes[i % LANES], got.elements, i);
            }
        }
    };
    for_each_pack<piece, BATCH>(data, job.reduced, mine.begin, mine.end, job.threads.y, add, [] {});

#pragma unroll
    for (int i = 0; i < LANES; i++) {
        axf_enclosure e = merge_column(job.threads, mine.y, axf_lane_enclosure(TYPE, &lanes[i]));
        if (mine.y == 0 && mine.column < job.threads.columns) {
            emit_quickly<TYPE>(job.out, mine.column * LANES + i, mine.split, e);
        }
    }
}

struct short_reduction {
    few_terms terms;
    outlet out;
};

template <axf_type TYPE>
__global__ __launch_bounds__(SHORT_THREADS, RESIDENT_THREADS / SHORT_THREADS) void short_kernel(
    const __grid_constant__ short_reduction job) {
    constexpr int OUTPUTS = outputs_at_once(AXF_TYPE_SIZE(TYPE));
    int64_t first = (int64_t)blockIdx.x * (OUTPUTS * SHORT_THREADS) + threadIdx.x;
    int left = (int)axf_min(job.out.result.outputs - first, OUTPUTS * SHORT_THREADS);
    int64_t starts[OUTPUTS];
    job.terms.kept.offsets<OUTPUTS>(first, SHORT_THREADS, starts);
    axf_lane lanes[OUTPUTS];
#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        lanes[o] = axf_empty_lane();
    }

#pragma unroll 1
    for (int from = 0; from < job.terms.count; from += SHORT_TERMS) {
        pack<TYPE, 1> got[SHORT_TERMS][OUTPUTS];
        job.terms.load(starts, left, from, got);
#pragma unroll
        for (int t = 0; t < SHORT_TERMS; t++) {
#pragma unroll
            for (int o = 0; o < OUTPUTS; o++) {
                axf_lane_add(TYPE, &lanes[o], got[t][o].elements, 0);
            }
        }
    }

#pragma unroll
    for (int o = 0; o < OUTPUTS; o++) {
        if (o * SHORT_THREADS < left) {
            emit_quickly<TYPE>(job.out, first + o * SHORT_THREADS, 0,
                               axf_lane_enclosure(TYPE, &lanes[o]));
        }
    }
}

void launch_short(axf_queue *queue, const axf_terms &terms, const outlet &out) {
    short_reduction job = {make_few_terms(terms.data, terms.kept, terms.reduced, terms.terms), out};
    int64_t blocks =
        axf_pieces(terms.outputs, outputs_at_once(axf_size(terms.type)) * SHORT_THREADS);
    with_type(terms.type, [&](auto type) {
        short_kernel<type()><<<(unsigned)blocks, SHORT_THREADS, 0, queue->stream>>>(job);
    });
}

loads choose_loads(const axf_terms &terms, int64_t *ragged) {
    *ragged = 0;
    if (terms.skip_nan) {
        return loads::ONE_UNLESS_NAN;
    }
    if (!axf_runs_along_terms(&terms)) {
        int pack = pack_size(terms.type, loads::OUTPUTS);
        return packs_align(terms, terms.kept, terms.reduced, pack) ? loads::OUTPUTS : loads::ONE;
    }
    int pack = pack_size(terms.type, loads::TERMS);
    if (packs_align(terms, terms.reduced, terms.kept, pack)) {
        return loads::TERMS;
    }
    if (terms.reduced.rank == 1 && terms.reduced.stride[0] == 1 && terms.terms >= 6 * pack) {
        *ragged = terms.terms;
        return loads::TERMS;
    }
    return loads::ONE;
}

template <axf_type TYPE> auto kernel_for(loads kind) {
    if constexpr (TYPE >= AXF_F16) {
        if (kind == loads::ONE_UNLESS_NAN) {
            return sum_kernel<TYPE, loads::ONE_UNLESS_NAN>;
        }
    }
    return kind == loads::TERMS     ? sum_kernel<TYPE, loads::TERMS>
           : kind == loads::OUTPUTS ? sum_kernel<TYPE, loads::OUTPUTS>
                                    : sum_kernel<TYPE, loads::ONE>;
}

axfold_status launch(axf_queue *queue, const axf_terms &terms, const outlet &out,
                     axfold_error *error) {
    if (terms.terms <= FEW_TERMS && !terms.skip_nan) {
        launch_short(queue, terms, out);
        return AXFOLD_OK;
    }
    reduction job = {};
    loads kind = choose_loads(terms, &job.ragged);
    int across = kind == loads::OUTPUTS ? pack_size(terms.type, kind) : 1;
    int along = kind == loads::TERMS ? pack_size(terms.type, kind) : 1;
    job.data = terms.data;
    job.paired = terms.paired;
    job.threads = choose_tiling(queue->processors, terms, across, along,
                                batch_size(across * along * axf_size(terms.type)));
    job.kept = make_walker(terms.kept, across);
    job.reduced = make_walker(terms.reduced, along);

    const tiling &t = job.threads;
    AXF_TRY(open_splits(queue, t.splits, out, &job.out, error));
    with_type(terms.type, [&](auto type) {
        kernel_for<type()>(kind)<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(job);
    });
    close_splits(queue, t.splits, job.out, out);
    return AXFOLD_OK;
}

} // namespace

axfold_status cuda_sum(axf_queue *queue, const axf_terms *terms, const axf_result *result,
                       axf_doubts *doubts, axfold_error *error) {
    on_device scope(queue->device);
    outlet out;
    AXF_TRY(open_outlet(queue, *result, &out, error));
    AXF_TRY(launch(queue, *terms, out, error));
    return close_outlet(queue, out, doubts, error);
}

axfold_status cuda_enclose(axf_queue *queue, const axf_terms *terms, double *enclosures,
                           axfold_error *error) {
    on_device scope(queue->device);
    AXF_TRY(launch(queue, *terms, merging_outlet(enclosures, terms->outputs), error));
    return cuda_finish(queue, error);
}
