// The Bloch gradient: a thread undoes the steps of a few spins, and the block sums their terms.
#include "backends/common/bloch.h"
#include "backends/cuda/queue.cuh"
#include "backends/cuda/spin_sums.cuh"

namespace {

constexpr int SEED_THREADS = 128;
constexpr int SPINS = AXF_BLOCH_CUDA_SPINS;
// On a processor at once, which limits the registers. A map of b1 needs more of those.
constexpr int BLOCKS = 4;
constexpr int MAPPED_BLOCKS = 3;

// With constants in place of these fields, the loops do not test them.
template <bool SIMULTANEOUS, bool MAPPED>
__device__ __forceinline__ axf_bloch_pulse specialised(axf_bloch_pulse pulse) {
    pulse.simultaneous = SIMULTANEOUS;
    pulse.mapped = MAPPED;
    return pulse;
}

template <bool SIMULTANEOUS, bool MAPPED>
__global__
__launch_bounds__(SEED_THREADS) void seed(const __grid_constant__ axf_bloch_gradient_job job) {
    int64_t spin = (int64_t)blockIdx.x * SEED_THREADS + threadIdx.x;
    if (spin < job.pass.spins) {
        axf_seed_spin(&job, specialised<SIMULTANEOUS, MAPPED>(job.pulse), spin);
    }
}

template <bool SIMULTANEOUS, bool MAPPED>
__global__ __launch_bounds__(AXF_CUDA_SPIN_THREADS, MAPPED ? MAPPED_BLOCKS : BLOCKS) void undo(
    const __grid_constant__ axf_bloch_gradient_job job) {
    const axf_spin_pass &pass = job.pass;
    const axf_bloch_pulse pulse = specialised<SIMULTANEOUS, MAPPED>(job.pulse);
    spin_sums<SPINS> sums(pass);
    bloch_spin spins[SPINS];
    bloch_vector torques[SPINS];
#pragma unroll
    for (int i = 0; i < SPINS; i++) {
        spins[i] = bloch_spin_at(&pulse, pass.inputs + sums.spin(i), pass.input_pitch, 1);
        torques[i] = sums.has(i) ? axf_get_torque(&pass, sums.spin(i)) : bloch_vector{};
    }
    for (int64_t turn = pass.first; turn < pass.stop; turn++) {
        const double *row = axf_row_of_turn(&pulse, turn);
        bloch_vector slopes[SPINS];
#pragma unroll
        for (int i = 0; i < SPINS; i++) {
            bloch_undone undone = bloch_undo(&pulse, row, &spins[i], torques[i]);
            torques[i] = undone.torque;
            slopes[i] = undone.slope;
        }
        double terms[SPINS];
#pragma unroll 1
        for (int64_t coil = 0; coil < pulse.coils; coil++) {
            double imaginary[SPINS];
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                bloch_complex term = bloch_rf_term(&pulse, &spins[i], coil, slopes[i]);
                terms[i] = term.re;
                imaginary[i] = term.im;
            }
            sums.add(terms);
            sums.add(imaginary);
        }
#pragma unroll 1
        for (int axis = 0; axis < (int)(pass.sums - 2 * pulse.coils); axis++) {
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                terms[i] = bloch_waveform_term(&spins[i], axis, slopes[i]);
            }
            sums.add(terms);
        }
    }
    sums.finish();
#pragma unroll
    for (int i = 0; i < SPINS; i++) {
        if (sums.has(i)) {
            axf_put_torque(&pass, sums.spin(i), torques[i]);
        }
    }
}

template <bool SIMULTANEOUS, bool MAPPED>
void launch(axf_queue *queue, const axf_bloch_gradient_job &job, int64_t groups) {
    if (job.pass.first == 0) {
        unsigned blocks = (unsigned)axf_pieces(job.pass.spins, SEED_THREADS);
        seed<SIMULTANEOUS, MAPPED><<<blocks, SEED_THREADS, 0, queue->stream>>>(job);
    }
    undo<SIMULTANEOUS, MAPPED><<<(unsigned)groups, AXF_CUDA_SPIN_THREADS, 0, queue->stream>>>(job);
}

} // namespace

bool cuda_bloch_gradient(axf_queue *queue, const axf_bloch_gradient_job &job, int64_t items) {
    const axf_bloch_pulse &pulse = job.pulse;
    auto chosen = pulse.simultaneous ? (pulse.mapped ? launch<true, true> : launch<true, false>)
                                     : (pulse.mapped ? launch<false, true> : launch<false, false>);
    chosen(queue, job, items);
    return true;
}
