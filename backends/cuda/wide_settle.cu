// Settling with neighbouring threads on neighbouring limbs, whose carries one addition resolves.
#include "backends/common/wide_settle.h"
#include "backends/cuda/queue.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int RESIDENT_BLOCKS = 4;
// Threads share a segment's rows if that leaves each of them this many, on average.
constexpr int ROWS_EACH = 4;

constexpr int WARP_BITS = 5;
constexpr unsigned ALL = ~0U;

// A group of threads within a warp takes a piece of an entry: 2^limb_bits limbs at a time, each
// shared by 2^lane_bits lanes. With several pieces a group is a whole warp, so all the threads of a
// warp always go round the loop together.
//
// PLAIN is for short segments in one piece, where there can be so many that registers count.
template <bool PLAIN>
__global__ __launch_bounds__(THREADS, PLAIN ? RESIDENT_BLOCKS : 1) void settle(
    const __grid_constant__ axf_wide_settle_job job, int limb_bits, int lane_bits) {
    if (PLAIN && (job.of_slots || job.noting || job.pieces != 1)) {
        return; // which tells the compiler that the rest is not so
    }
    int abreast = 1 << limb_bits;
    int size = abreast << lane_bits;
    int x = threadIdx.x & (abreast - 1);
    int lane = (threadIdx.x & (size - 1)) >> limb_bits;
    int leader = threadIdx.x % 32 & -size;
    auto votes = [&](bool vote) {
        return (uint64_t)(__ballot_sync(ALL, vote) >> leader & ALL >> (32 - abreast));
    };

    int64_t entry = ((int64_t)blockIdx.x * THREADS + threadIdx.x) >> (limb_bits + lane_bits);
    int64_t number = 0;
    if (job.pieces > 1) {
        number = entry % job.pieces;
        entry /= job.pieces;
    }
    axf_wide_terms terms = {-1, 0, nullptr, nullptr, 0};
    if (entry < job.entries) {
        terms = axf_wide_terms_of(&job, entry);
    }
    int64_t segment = terms.segment;
    if (__ballot_sync(ALL, segment >= 0) == 0) {
        return;
    }
    bool stores = segment >= 0 && lane == 0;

    axf_wide_piece piece = axf_wide_piece_of(&job, number);
    axf_wide_state state = {0, 0, 0};
    axf_wide_note note = {0, UINT64_MAX, 0};
    if (number > 0 && !job.noting && piece.first < piece.middle) {
        state.carry = axf_wide_carry_into(job.notes + segment * job.pieces, number);
    }
    for (int64_t first = piece.first; first < piece.middle; first += abreast) {
        int limbs = (int)axf_min(piece.middle - first, abreast);
        axf_limb_sum sum = {0, 0};
        if (segment >= 0 && x < limbs) {
            sum = axf_wide_limb(&job, &terms, first + x, lane, lane_bits);
        }
        for (int apart = abreast; apart < size; apart *= 2) {
            uint64_t low = __shfl_xor_sync(ALL, sum.low, apart);
            axf_add_to_limb(&sum, low, __shfl_xor_sync(ALL, sum.high, apart));
        }
        // Once each limb has the high part of the one below, only single bits are left to carry.
        int64_t below = __shfl_up_sync(ALL, sum.high, 1, abreast);
        uint64_t value = sum.low + (uint64_t)(x > 0 ? below : state.carry);
        uint64_t makes = votes(value < sum.low);
        uint64_t passes = votes(value == UINT64_MAX);
        uint64_t carries = ((makes | passes) + makes) ^ passes;
        value += carries >> x & 1;
        state.carry = __shfl_sync(ALL, sum.high, limbs - 1, abreast) + (carries >> limbs & 1);
        if (!stores || x >= limbs) {
            continue;
        }
        if (!job.noting) {
            axf_wide_put(&job, AXF_BY_ALIGNED_WORDS, segment, first + x, value, &state);
        } else if (first + x == piece.first) {
            note.lowest = value;
        } else {
            note.others &= value;
        }
    }

    if (job.noting) {
        note.others = votes(note.others != UINT64_MAX) ? 0 : UINT64_MAX;
        note.carry = state.carry;
        if (stores && x == 0) {
            axf_wide_keep_note(&job, segment, number, note);
        }
        return;
    }
    int64_t top = job.pieces > 1 ? axf_wide_noted_top(&job, segment) : state.carry;
    bool overflowed =
        votes(stores && axf_wide_extend(&job, AXF_BY_ALIGNED_WORDS, segment, piece.middle + x,
                                        piece.end, abreast, top, &state)) != 0;
    if (stores && x == 0) {
        axf_wide_flag(&job, segment, overflowed);
    }
}

} // namespace

bool cuda_wide_settle(axf_queue *queue, const axf_wide_settle_job &job, int64_t) {
    // A total that is far wider than its terms is mostly stores.
    int64_t limbs = axf_limbs_of(axf_max(job.segments.width, job.totals.width / 4));
    int limb_bits = job.pieces > 1 ? WARP_BITS : (int)axf_min(axf_bits_below(limbs), WARP_BITS);
    int64_t rows = job.of_slots ? 0 : (job.tile.end_row - job.tile.first_row) / job.entries;
    int lane_bits = 0;
    while (limb_bits + lane_bits < WARP_BITS && rows >> (lane_bits + 1) >= ROWS_EACH) {
        lane_bits++;
    }
    int64_t threads = job.entries * job.pieces << (limb_bits + lane_bits);
    unsigned blocks = (unsigned)axf_pieces(threads, THREADS);
    auto kernel = job.of_slots || job.pieces > 1 ? settle<false> : settle<true>;
    kernel<<<blocks, THREADS, 0, queue->stream>>>(job, limb_bits, lane_bits);
    return true;
}
