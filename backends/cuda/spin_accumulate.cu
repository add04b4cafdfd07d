// spin_accumulate with several spins in each thread's registers.
#include "backends/common/spin_accumulate.h"
#include "backends/cuda/queue.cuh"
#include "backends/cuda/spin_sums.cuh"

namespace {

constexpr int SPINS = AXF_ACCUMULATE_CUDA_SPINS;

// Blocks on each processor, which limits the registers of a thread.
constexpr int resident_blocks(int parts) {
    return parts == 2 ? 4 : 3;
}

template <int F_PARTS, int R_PARTS>
__global__
__launch_bounds__(AXF_CUDA_SPIN_THREADS, resident_blocks(F_PARTS + R_PARTS)) void accumulate(
    const __grid_constant__ axf_spin_accumulate_job job) {
    const axf_spin_pass &pass = job.pass;
    spin_sums<SPINS> sums(pass);
    axf_spin spins[SPINS];
    double largest_x = 0.0;
#pragma unroll
    for (int i = 0; i < SPINS; i++) {
        spins[i] = axf_load_spin(&pass, F_PARTS, R_PARTS, sums.spin(i));
        largest_x = fmax(largest_x, fabs(spins[i].x));
    }
    // The whole warp then takes the same way to its sines.
    for (int apart = 16; apart > 0; apart /= 2) {
        largest_x = fmax(largest_x, __shfl_xor_sync(0xffffffff, largest_x, apart));
    }

    axf_spin_turn next = axf_spin_turn_of(&job, R_PARTS, pass.first);
    for (int64_t n = pass.first; n < pass.stop; n++) {
        const axf_spin_turn turn = next;
        next = axf_spin_turn_of(&job, R_PARTS, axf_min(n + 1, pass.stop - 1));
        double real[SPINS];
        double imag[SPINS];
        auto take_step = [&](auto sincos) {
#pragma unroll
            for (int i = 0; i < SPINS; i++) {
                double sine;
                double cosine;
                sincos(AXF_SPIN_ANGLE(fma, AXF_SCALAR, spins[i].x, turn), &sine, &cosine);
                axf_spin_number term;
                AXF_SPIN_STEP(double, fma, AXF_SCALAR, F_PARTS, R_PARTS, turn, sine, cosine,
                              spins[i].f, spins[i].r, term);
                real[i] = term.real;
                imag[i] = term.imag;
            }
        };
        double largest = fabs(largest_x * turn.half_g);
        if (largest <= AXF_SINCOS_SMALL) {
            take_step([](double h, double *s, double *c) { axf_sincos_small(h, s, c); });
        } else if (largest < AXF_SINCOS_NEAR) {
            take_step([](double h, double *s, double *c) { axf_sincos_near(h, s, c); });
        } else {
            take_step([](double h, double *s, double *c) { axf_sincos(h, s, c); });
        }
        sums.add(real);
        if (F_PARTS + R_PARTS > 2) {
            sums.add(imag);
        }
    }
    sums.finish();

#pragma unroll
    for (int i = 0; i < SPINS; i++) {
        if (pass.stop < pass.turns && sums.has(i)) {
            axf_save_spin(&pass, F_PARTS, R_PARTS, sums.spin(i), spins[i]);
        }
    }
}

} // namespace

bool cuda_spin_accumulate(axf_queue *queue, const axf_spin_accumulate_job &job, int64_t items) {
    auto kernel = job.f_parts == 1 ? (job.r_parts == 1 ? accumulate<1, 1> : accumulate<1, 2>)
                                   : (job.r_parts == 1 ? accumulate<2, 1> : accumulate<2, 2>);
    kernel<<<(unsigned)items, AXF_CUDA_SPIN_THREADS, 0, queue->stream>>>(job);
    return true;
}
