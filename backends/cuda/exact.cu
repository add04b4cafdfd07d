// The CUDA backend's exact fallback. Each thread has an accumulator in shared memory.
#include "backends/cuda/dot.cuh"
#include "backends/cuda/queue.cuh"

namespace {

// As many as fit the 48 KiB of shared memory that every card grants a block.
__host__ __device__ constexpr int exact_threads(axf_type type) {
    return type == AXF_PRODUCTS ? 32 : type == AXF_F64 ? 64 : 256;
}

constexpr int IN_FLIGHT = 16;

// An empty accumulator for each thread, interleaved with those of the block.
template <axf_type TYPE> __device__ __forceinline__ int64_t *own_words() {
    constexpr int PITCH = exact_threads(TYPE);
    __shared__ int64_t all_words[AXF_WORDS(TYPE) * PITCH];
    int64_t *words = all_words + threadIdx.x;
    for (int i = 0; i < AXF_WORDS(TYPE); i++) {
        words[i * PITCH] = 0;
    }
    return words;
}

// Adds those of the block to the totals of their columns.
template <axf_type TYPE>
__device__ __forceinline__ void share_words(const tiling &t, const share &mine, int64_t *words,
                                            int64_t *totals) {
    constexpr int PITCH = exact_threads(TYPE);
    constexpr int WORDS = AXF_WORDS(TYPE);
    axf_fixed_carry(TYPE, words, PITCH);
    __syncthreads();

    // A column's y threads share out its words, so that few atomics are left.
    const int64_t *column = words - mine.y * t.x;
    for (int i = mine.y; i < WORDS && mine.column < t.columns; i += t.y) {
        int64_t total = 0;
        // Each starts at its own, or all would wait for one bank. t.y is a power of two.
        for (int y = 0; y < t.y; y++) {
            total += column[i * PITCH + (y ^ mine.y) * t.x];
        }
        if (total != 0) {
            atomicAdd((unsigned long long *)totals + mine.column * WORDS + i, total);
        }
    }
}

struct exact_reduction {
    const void *data;
    bool paired;
    axf_picks picks;
    int64_t *words;
    tiling threads;
    walker kept;
    walker reduced;
};

template <axf_type TYPE, bool SKIP_NAN>
__global__ __launch_bounds__(exact_threads(TYPE)) void add_kernel(
    const __grid_constant__ exact_reduction job) {
    constexpr int PITCH = exact_threads(TYPE);
    using piece = pack<TYPE, 1>;
    int64_t *words = own_words<TYPE>();

    const tiling &t = job.threads;
    share mine(t);
    int64_t output = mine.end > 0 ? axf_pick(&job.picks, mine.column) : 0;
    const void *data = axf_element(TYPE, job.data, job.kept.offset(output));
    int partner = axf_partner(job.paired, output);
    auto add = [&](piece got, int64_t at) {
        if (SKIP_NAN && at >= 0 && axf_is_nan(TYPE, data, at, partner)) {
            words[(AXF_LIMBS(TYPE) + AXF_SKIPPED) * PITCH]++;
        } else {
            axf_fixed_add(TYPE, words, PITCH, got.elements, 0);
        }
    };
    int batches = 0;
    auto carry = [&] {
        if (++batches == axf_carry_period(TYPE) / IN_FLIGHT) {
            axf_fixed_carry(TYPE, words, PITCH);
            batches = 0;
        }
    };
    for_each_pack<piece, IN_FLIGHT>(data, job.reduced, mine.begin, mine.end, t.y, add, carry);
    share_words<TYPE>(t, mine, words, job.words);
}

struct exact_products {
    product_walk walk;
    axf_picks picks;
    int64_t *words;
    tiling threads;
};

template <typename Loader, axf_type ACCUMULATOR>
__global__ __launch_bounds__(exact_threads(ACCUMULATOR)) void multiply_kernel(
    const __grid_constant__ exact_products job) {
    constexpr int PITCH = exact_threads(ACCUMULATOR);
    constexpr int BATCH = Loader::GENERAL ? 1 : IN_FLIGHT / 2;
    int64_t *words = own_words<ACCUMULATOR>();
    share mine(job.threads);
    axf_dot_kind kind = Loader::kind(job.walk);
    // Only the part counts here, so one kernel serves a complex result and its real part.
    int64_t output = mine.end > 0 ? axf_pick(&job.picks, mine.column) : 0;
    int is_complex = job.walk.kind.parts - 1;
    int since_carry = 0;
    auto add = [&](const typename Loader::pair &got) {
        axf_fixed_add_part(kind, job.walk.negated, words, PITCH, Loader::first(got, 0),
                           Loader::second(got, 0), (int)output & is_complex);
    };
    auto carry = [&] {
        if (++since_carry >= axf_dot_carry_period(kind) / BATCH) {
            axf_fixed_carry(ACCUMULATOR, words, PITCH);
            since_carry = 0;
        }
    };
    for_each_pair<Loader, BATCH>(job.walk, output >> is_complex, mine.begin, mine.end,
                                 job.threads.y, add, carry);
    share_words<ACCUMULATOR>(job.threads, mine, words, job.words);
}

auto multiply_kernel_for(const axf_products *p) {
    return axf_is_like_dot(p, AXF_F32, 1)   ? multiply_kernel<loader<AXF_F32, 1, 1, 1>, AXF_F64>
           : axf_is_like_dot(p, AXF_F32, 2) ? multiply_kernel<loader<AXF_F32, 2, 2, 2>, AXF_F64>
           : axf_is_like_dot(p, AXF_F64, 1)
               ? multiply_kernel<loader<AXF_F64, 1, 1, 1>, AXF_PRODUCTS>
           : axf_accumulator_for(p->a.type, p->b.type) == AXF_F64
               ? multiply_kernel<any_loader, AXF_F64>
               : multiply_kernel<any_loader, AXF_PRODUCTS>;
}

// A thread takes at least `least` terms, to make up for clearing and sharing its words.
tiling exact_tiling(const axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                    axf_type accumulator, int least) {
    int threads = exact_threads(accumulator);
    tiling t = {};
    t.columns = picks->count;
    t.length = terms->terms;
    t.x = axf_runs_along_terms(terms) ? 1 : (int)axf_min(t.columns, 32);
    t.y = power_of_two_below(axf_min(t.length / IN_FLIGHT, threads / t.x));
    t.z = threads / (t.x * t.y);
    t.split(queue->processors * 24, least, t.length);
    return t;
}

struct exact_settling {
    axf_type type;
    axf_picks picks;
    int64_t *words;
    axf_result result;
    axf_indices indices;
    tallies *tally;
    volatile int *tallied;
};

// Fewer where their accumulators would not fit.
constexpr int SETTLE_THREADS = 64;
constexpr int SETTLE_WORDS = SETTLE_THREADS * AXF_WORDS(AXF_F64);

__global__
__launch_bounds__(SETTLE_THREADS) void settle_kernel(const __grid_constant__ exact_settling job) {
    // Rounding goes over the words several times, so the block first fetches them in one sweep.
    __shared__ int64_t words[SETTLE_WORDS];
    int size = axf_words(job.type);
    int64_t first = (int64_t)blockIdx.x * blockDim.x;
    int count = (int)axf_min(job.picks.count - first, blockDim.x);
    for (int i = threadIdx.x; i < count * size; i += blockDim.x) {
        words[i] = job.words[first * size + i];
    }
    __syncthreads();
    if ((int)threadIdx.x >= count) {
        return;
    }
    int64_t output = axf_pick(&job.picks, first + threadIdx.x);
    if (!axf_fixed_settle(job.type, words + threadIdx.x * size, &job.result, output)) {
        int64_t index = job.indices.first + axf_offset(&job.indices.dims, output);
        if (atomicMax(&job.tally->overflow, AXF_NO_OVERFLOW - index) == 0) {
            *job.tallied = 1;
        }
    }
}

} // namespace

axfold_status cuda_add_exactly(axf_queue *queue, const axf_terms *terms, const axf_picks *picks,
                               int64_t *words, axfold_error *error) {
    on_device scope(queue->device);
    tiling t = exact_tiling(queue, terms, picks, terms->type, 8 * IN_FLIGHT);
    exact_reduction job = {terms->data,
                           terms->paired,
                           *picks,
                           words,
                           t,
                           make_walker(terms->kept, 1),
                           make_walker(terms->reduced, 1)};
    with_type(terms->type, [&](auto type) {
        auto kernel =
            terms->skip_nan ? add_kernel<type(), type() >= AXF_F16> : add_kernel<type(), false>;
        kernel<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(job);
    });
    return cuda_finish(queue, error);
}

axfold_status cuda_add_products_exactly(axf_queue *queue, const axf_products *products,
                                        const axf_picks *picks, int64_t *words,
                                        axfold_error *error) {
    on_device scope(queue->device);
    axf_terms first = axf_as_terms(products, &products->a);
    // A few doubts are usual among products, and then only the wait counts.
    tiling t = exact_tiling(queue, &first, picks,
                            axf_accumulator_for(products->a.type, products->b.type), IN_FLIGHT);
    exact_products job = {make_product_walk(*products, 1, 1), *picks, words, t};
    multiply_kernel_for(products)<<<(unsigned)t.blocks(), t.threads(), 0, queue->stream>>>(job);
    return cuda_finish(queue, error);
}

axfold_status cuda_settle_exactly(axf_queue *queue, axf_type type, const axf_picks *picks,
                                  int64_t *words, const axf_result *result,
                                  const axf_indices *indices, int64_t *overflow,
                                  axfold_error *error) {
    on_device scope(queue->device);
    exact_settling job = {type, *picks, words, *result, *indices, queue->tally, queue->tallied};
    int threads = (int)axf_min(SETTLE_THREADS, SETTLE_WORDS / axf_words(type));
    unsigned blocks = (unsigned)axf_pieces(picks->count, threads);
    settle_kernel<<<blocks, threads, 0, queue->stream>>>(job);
    tallies taken;
    AXF_TRY(cuda_collect(queue, &taken, error));
    *overflow = AXF_NO_OVERFLOW - (int64_t)taken.overflow;
    return AXFOLD_OK;
}
